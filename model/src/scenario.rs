//! What to check: a pool's settings, the threads that race on it, and the faults allowed.

use std::{error::Error, fmt};

use ctlpool_core::{Growth, Policy, Sizes};

/// Whose steps the threads take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Protocol {
    /// The machines of `ctlpool-core`.
    #[default]
    Ctlpool,
    /// Java's own steps; see [`jdk`](crate::jdk).
    Jdk,
}

/// Which shutdowns race with everything else, each on a thread of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Shutdowns {
    /// Neither.
    #[default]
    None,
    /// `shutdown`.
    Graceful,
    /// `shutdown_now`.
    Now,
    /// Both.
    Both,
}

/// How often a fault may happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Budget {
    /// At most this often.
    UpTo(u8),
    /// At every chance. This covers every bound, and finds loops that retry for ever.
    Unlimited,
}

impl Budget {
    /// Never.
    pub const NONE: Self = Self::UpTo(0);

    pub(crate) fn spend(&mut self) {
        if let Self::UpTo(left) = self {
            *left -= 1;
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UpTo(times) => times.fmt(f),
            Self::Unlimited => f.write_str("unlimited"),
        }
    }
}

/// A pool and the threads that call it.
///
/// Every call may come at any moment or never, so a scenario covers all those with fewer calls.
/// It displays as the flags of `ctlpool-check`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scenario {
    /// Whose steps the threads take.
    pub protocol: Protocol,
    /// The sizes that the pool begins with.
    pub sizes: Sizes,
    /// How many tasks may wait: [`HANDOFF`](Self::HANDOFF), a bound, or
    /// [`UNBOUNDED`](Self::UNBOUNDED).
    pub capacity: usize,
    /// What a submitter does when the pool is saturated.
    pub policy: Policy,
    /// Threads that call `execute`.
    pub submitters: u8,
    /// How many tasks each submits.
    pub tasks: u8,
    /// Threads that shut the pool down.
    pub shutdown: Shutdowns,
    /// One thread for each, which stores these sizes and runs `Resize`.
    pub resizes: Vec<Sizes>,
    /// Threads that each prestart one core worker.
    pub prestarts: u8,
    /// Threads that each remove any one queued task, or all, and run `TryTerminate`.
    pub cancels: u8,
    /// How many spawns may be refused.
    pub spawn_failures: Budget,
    /// How many tasks may panic.
    pub panics: Budget,
}

impl Scenario {
    /// The capacity of a direct handoff.
    pub const HANDOFF: usize = 0;
    /// The capacity of a queue with no bound.
    pub const UNBOUNDED: usize = usize::MAX;

    /// One submitter with one task, on an unbounded queue, with no shutdown and no fault.
    pub const fn new(sizes: Sizes) -> Self {
        Self {
            protocol: Protocol::Ctlpool,
            sizes,
            capacity: Self::UNBOUNDED,
            policy: Policy::Refuse,
            submitters: 1,
            tasks: 1,
            shutdown: Shutdowns::None,
            resizes: Vec::new(),
            prestarts: 0,
            cancels: 0,
            spawn_failures: Budget::NONE,
            panics: Budget::NONE,
        }
    }

    /// Whether the scenario can be run.
    pub fn validate(&self) -> Result<(), Unsupported> {
        let jdk = self.protocol == Protocol::Jdk;
        if self.resizes.len() > u8::MAX.into() {
            Err(Unsupported::TooManyResizes)
        } else if (self.resizes.iter()).any(|sizes| sizes.growth() != self.sizes.growth()) {
            Err(Unsupported::GrowthChanges)
        } else if jdk && self.policy == Policy::Block {
            Err(Unsupported::JdkBlock)
        } else if jdk && self.sizes.growth() == Growth::ThreadsFirst {
            Err(Unsupported::JdkThreadsFirst)
        } else if jdk && !self.resizes.is_empty() {
            Err(Unsupported::JdkResize)
        } else {
            Ok(())
        }
    }

    /// Version 0 is the first sizes, and version `n` those of the `n`th resizer.
    pub(crate) fn sizes_at(&self, version: u8) -> Sizes {
        match version.checked_sub(1) {
            None => self.sizes,
            Some(resize) => self.resizes[usize::from(resize)],
        }
    }

    /// Whether one submitter's tasks must start in order.
    pub(crate) fn promises_order(&self) -> bool {
        let mut all_sizes = self.resizes.iter().chain([&self.sizes]);
        self.tasks > 1 && all_sizes.all(|&sizes| sizes.max() == 1)
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.protocol == Protocol::Jdk {
            f.write_str("--protocol jdk ")?;
        }
        write!(f, "--core {} --max {}", self.sizes.core(), self.sizes.max())?;
        if self.sizes.core_timeout() {
            f.write_str(" --core-timeout")?;
        }
        if self.sizes.growth() == Growth::ThreadsFirst {
            f.write_str(" --growth threads-first")?;
        }
        match self.capacity {
            Self::HANDOFF => f.write_str(" --queue handoff")?,
            Self::UNBOUNDED => f.write_str(" --queue unbounded")?,
            capacity => write!(f, " --queue {capacity}")?,
        }
        f.write_str(match self.policy {
            Policy::Refuse => "",
            Policy::Block => " --policy block",
            Policy::DiscardOldest => " --policy discard-oldest",
        })?;
        write!(f, " --submitters {}", self.submitters)?;
        if self.tasks != 1 {
            write!(f, " --tasks {}", self.tasks)?;
        }
        f.write_str(match self.shutdown {
            Shutdowns::None => "",
            Shutdowns::Graceful => " --shutdown graceful",
            Shutdowns::Now => " --shutdown now",
            Shutdowns::Both => " --shutdown both",
        })?;
        for &sizes in &self.resizes {
            write!(f, " --resize {},{}", sizes.core(), sizes.max())?;
            f.write_str(match (self.sizes.core_timeout(), sizes.core_timeout()) {
                (false, true) => ",core-timeout",
                (true, false) => ",no-core-timeout",
                (false, false) | (true, true) => "",
            })?;
        }
        for (flag, budget) in [
            ("prestarts", Budget::UpTo(self.prestarts)),
            ("cancels", Budget::UpTo(self.cancels)),
            ("spawn-failures", self.spawn_failures),
            ("panics", self.panics),
        ] {
            if budget != Budget::NONE {
                write!(f, " --{flag} {budget}")?;
            }
        }
        Ok(())
    }
}

/// Why a [`Scenario`] cannot be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsupported {
    /// There are more than 255 resizes.
    TooManyResizes,
    /// A resize has another order of growth, which is fixed for a pool's life.
    GrowthChanges,
    /// Java has no blocking policy.
    JdkBlock,
    /// Java has one order of growth.
    JdkThreadsFirst,
    /// Java's resizing is not modelled.
    JdkResize,
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooManyResizes => "--resize may be given at most 255 times",
            Self::GrowthChanges => "--resize cannot change --growth",
            Self::JdkBlock => "--protocol jdk has no --policy block",
            Self::JdkThreadsFirst => "--protocol jdk has no --growth threads-first",
            Self::JdkResize => "--protocol jdk does not model --resize",
        })
    }
}

impl Error for Unsupported {}
