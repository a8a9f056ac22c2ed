//! A pool's settings.

use core::{error::Error, fmt, time::Duration};

use ctlpool_core::{Policy, Sizes};

use crate::Memory;
use crate::memory::Deque;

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
    /// See [`with_patience`](Self::with_patience). `None` for the memory's default.
    pub patience: Option<Duration>,
}

impl Config {
    /// A pool whose surplus workers leave after 60 s, and whose submitters wait for room.
    pub const fn new(sizes: Sizes, capacity: usize) -> Self {
        Self {
            sizes,
            capacity,
            keep_alive: Duration::from_secs(60),
            policy: Policy::Block,
            patience: None,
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

    /// Sets how long, at least, the queue must stand still before a task that waits for room in its own
    /// pool, or in a ring of pools, goes beyond the capacity.
    ///
    /// By default a pool on the heap learns that time, from 25 ms, and one in fixed memory waits 2 s.
    /// With `Duration::MAX`, a task must not submit under a lock that other tasks need.
    #[must_use]
    pub const fn with_patience(self, patience: Duration) -> Self {
        let patience = Some(patience);
        Self { patience, ..self }
    }
}

/// The settings do not fit a pool's [`Fixed`](crate::Fixed) memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigError {
    /// `THREADS` is below max.
    TooFewThreadSlots,
    /// `TASKS` is below the capacity plus max.
    TooFewTaskSlots,
}

impl ConfigError {
    /// Besides the tasks that wait, the queue holds one for each worker that is about to take it.
    pub(crate) fn check<M: Memory>(sizes: Sizes, capacity: usize) -> Result<(), Self> {
        let max = sizes.max() as usize;
        if max > M::Threads::<()>::LIMIT {
            Err(Self::TooFewThreadSlots)
        } else if capacity.saturating_add(max) > M::Tasks::<()>::LIMIT {
            Err(Self::TooFewTaskSlots)
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooFewThreadSlots => "in Fixed<TASKS, THREADS>, THREADS must be at least max",
            Self::TooFewTaskSlots => {
                "in Fixed<TASKS, THREADS>, TASKS must be at least the capacity plus max"
            }
        })
    }
}

impl Error for ConfigError {}
