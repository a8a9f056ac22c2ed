//! A pool's settings.

use core::{error::Error, fmt, time::Duration};

use ctlpool_core::{Growth, Policy, Sizes};

use crate::memory::{Deque, Memory};

/// How a pool behaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// How many workers there are, and when the pool starts another.
    pub sizes: Sizes,
    /// How many tasks may wait: 0 for a direct handoff, `usize::MAX` for no bound.
    pub capacity: usize,
    /// How long a surplus worker stays idle.
    pub keep_alive: Duration,
    /// What [`execute`](crate::Pool::execute) does when the queue is full and the pool cannot grow.
    pub policy: Policy,
    /// Whether the capacity only slows submitters down; see [`elastic`](Self::elastic).
    pub is_elastic: bool,
}

impl Config {
    /// A pool in which `capacity` tasks may wait. Its surplus workers leave after 60 s, and its
    /// submitters wait for room.
    pub const fn new(sizes: Sizes, capacity: usize) -> Self {
        Self {
            sizes,
            capacity,
            keep_alive: Duration::from_secs(60),
            policy: Policy::Block,
            is_elastic: false,
        }
    }

    /// A pool on the heap, on which a program finishes if it would on a queue with no bound.
    ///
    /// It grows to max before it queues. At 65,536 waiting tasks it slows submitters down, and gives
    /// way when no room comes. Timeouts and the other policies answer at 65,536.
    pub const fn elastic(sizes: Sizes) -> Self {
        Self {
            is_elastic: true,
            ..Self::new(sizes, 1 << 16)
        }
    }

    /// Sets the keep-alive time.
    #[must_use]
    pub const fn with_keep_alive(self, keep_alive: Duration) -> Self {
        Self { keep_alive, ..self }
    }

    /// Sets the policy.
    #[must_use]
    pub const fn with_policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// `sizes`, with the order of growth that this queue calls for.
    pub(crate) const fn adapt(&self, sizes: Sizes) -> Sizes {
        match self.is_elastic {
            true => sizes.with_growth(Growth::ThreadsFirst),
            false => sizes,
        }
    }

    /// Besides the tasks that wait, the queue holds one for each worker that is about to take it.
    pub(crate) fn check<M: Memory>(&self, sizes: Sizes) -> Result<(), ConfigError> {
        let max = sizes.max() as usize;
        let tasks = match self.is_elastic {
            true => usize::MAX,
            false => self.capacity.saturating_add(max),
        };
        if max > M::Threads::<()>::LIMIT {
            Err(ConfigError::TooFewThreadSlots)
        } else if tasks > M::Tasks::<()>::LIMIT {
            Err(ConfigError::TooFewTaskSlots)
        } else {
            Ok(())
        }
    }
}

/// The settings do not fit a pool's [`Fixed`](crate::Fixed) memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigError {
    /// `THREADS` is below max.
    TooFewThreadSlots,
    /// `TASKS` is below the capacity plus max, or the queue is elastic.
    TooFewTaskSlots,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooFewThreadSlots => "in Fixed<TASKS, THREADS>, THREADS must be at least max",
            Self::TooFewTaskSlots => {
                "in Fixed<TASKS, THREADS>, TASKS must be at least a fixed capacity plus max"
            }
        })
    }
}

impl Error for ConfigError {}
