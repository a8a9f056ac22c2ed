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
    /// How many tasks the running tasks may submit to their own pool, under `policy`.
    pub nested: u8,
    /// How many tasks the running tasks may submit for a scope or a batch.
    pub scoped: u8,
    /// How many times the running tasks may join a task of their own pool.
    pub joins: u8,
    /// Threads that each submit one task to an elastic queue, which may give them extra room at any time.
    pub guests: u8,
    /// Threads that each submit one helper of a scope. The running tasks may submit as many again.
    pub helpers: u8,
    /// Threads that each start one idle worker, up to max.
    pub surplus: u8,
    /// Threads that each defer one task, which later comes due or is given up.
    pub timers: u8,
    /// How many tasks the running tasks may defer.
    pub nested_timers: u8,
    /// Whether a thread drops the pool, which then lets its own tasks finish.
    pub drop: bool,
    /// One thread for each, which makes this the queue's capacity and runs `Resize`.
    pub queue_resizes: Vec<usize>,
    /// Whether the host has only the methods that [`Host`](ctlpool_core::Host) requires, and so
    /// has no holds and no guard.
    pub plain_host: bool,
    /// Whether the host still counts a worker as a taker after a take that found nothing, as
    /// [`BlockingHost::take`](ctlpool_core::BlockingHost::take) allows.
    pub lasting_takers: bool,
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
            nested: 0,
            scoped: 0,
            joins: 0,
            guests: 0,
            helpers: 0,
            surplus: 0,
            timers: 0,
            nested_timers: 0,
            drop: false,
            queue_resizes: Vec::new(),
            plain_host: false,
            lasting_takers: false,
        }
    }

    /// Whether the scenario can be run.
    pub fn validate(&self) -> Result<(), Unsupported> {
        let jdk = self.protocol == Protocol::Jdk;
        if self.resizes.len().max(self.queue_resizes.len()) > u8::MAX.into() {
            Err(Unsupported::TooManyResizes)
        } else if (self.resizes.iter()).any(|sizes| sizes.growth() != self.sizes.growth()) {
            Err(Unsupported::GrowthChanges)
        } else if jdk && self.policy == Policy::Block {
            Err(Unsupported::JdkBlock)
        } else if jdk && self.sizes.growth() == Growth::ThreadsFirst {
            Err(Unsupported::JdkThreadsFirst)
        } else if jdk && !(self.resizes.is_empty() && self.queue_resizes.is_empty()) {
            Err(Unsupported::JdkResize)
        } else if jdk && (self.drop || self.plain_host || self.needs_full_host()) {
            Err(Unsupported::JdkOwnTasks)
        } else if self.plain_host && self.needs_full_host() {
            Err(Unsupported::PlainHost)
        } else {
            Ok(())
        }
    }

    pub(crate) fn has_timers(&self) -> bool {
        self.timers > 0 || self.nested_timers > 0
    }

    fn needs_full_host(&self) -> bool {
        self.lasting_takers
            || self.has_timers()
            || [self.nested, self.scoped, self.joins, self.guests] != [0; 4]
            || [self.helpers, self.surplus] != [0; 2]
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
        write!(f, " --queue {}", capacity_text(self.capacity))?;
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
        for &capacity in &self.queue_resizes {
            write!(f, " --resize-queue {}", capacity_text(capacity))?;
        }
        for (flag, given) in [
            ("drop", self.drop),
            ("plain-host", self.plain_host),
            ("lasting-takers", self.lasting_takers),
        ] {
            if given {
                write!(f, " --{flag}")?;
            }
        }
        for (flag, budget) in [
            ("nested", Budget::UpTo(self.nested)),
            ("scoped", Budget::UpTo(self.scoped)),
            ("joins", Budget::UpTo(self.joins)),
            ("guests", Budget::UpTo(self.guests)),
            ("helpers", Budget::UpTo(self.helpers)),
            ("surplus", Budget::UpTo(self.surplus)),
            ("timers", Budget::UpTo(self.timers)),
            ("nested-timers", Budget::UpTo(self.nested_timers)),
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

/// A capacity as `--queue` takes it.
pub(crate) fn capacity_text(capacity: usize) -> String {
    match capacity {
        Scenario::HANDOFF => "handoff".to_owned(),
        Scenario::UNBOUNDED => "unbounded".to_owned(),
        capacity => capacity.to_string(),
    }
}

/// Why a [`Scenario`] cannot be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
    /// Java has no rules for a pool's own tasks, guests, timers or a drop, and has no host.
    JdkOwnTasks,
    /// A plain host serves only submitters from outside.
    PlainHost,
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooManyResizes => {
                "--resize and --resize-queue may each be given at most 255 times"
            }
            Self::GrowthChanges => "--resize cannot change --growth",
            Self::JdkBlock => "--protocol jdk has no --policy block",
            Self::JdkThreadsFirst => "--protocol jdk has no --growth threads-first",
            Self::JdkResize => "--protocol jdk does not model --resize or --resize-queue",
            Self::JdkOwnTasks => {
                "--protocol jdk has no --nested, --scoped, --joins, --guests, --helpers, \
                 --surplus, --timers, --nested-timers, --drop, --plain-host or --lasting-takers"
            }
            Self::PlainHost => {
                "--plain-host has no --nested, --scoped, --joins, --guests, --helpers, \
                 --surplus, --timers, --nested-timers or --lasting-takers"
            }
        })
    }
}

impl Error for Unsupported {}
