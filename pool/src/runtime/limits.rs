//! The numbers that shape a pool, and which of them are valid.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use ctlpool_core::{Ctl, Growth, SizeError, Sizes};

/// Where tasks wait for a worker. Those of one priority start in the order in which they came.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Queue {
    /// Submitters slow down when 65,536 tasks wait, and get more room when none comes. So a program that
    /// finishes with no bound finishes with this. Naming it is the same as choosing no queue.
    #[default]
    Elastic,
    /// Exactly this many tasks may wait. Memory follows the tasks, not the bound.
    Bounded(usize),
    /// Any number may wait. The queue is never full, so under [`Growth::QueueFirst`] the pool
    /// never grows past its core size.
    Unbounded,
    /// None may wait: a task goes to an idle worker or a new one.
    Handoff,
}

/// The number of waiting tasks at which an elastic queue slows its submitters down.
pub(crate) const BRAKE: usize = 65_536;

/// The settings that can change in a running pool, as the user gave them.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) core: usize,
    pub(crate) max: usize,
    pub(crate) keep_alive: Duration,
    pub(crate) core_timeout: bool,
    pub(crate) growth: Option<Growth>,
    pub(crate) queue: Queue,
    pub(crate) brake: usize,
    /// Whether the pool has been dropped, and runs on for its own tasks.
    pub(crate) finishing: bool,
}

impl Limits {
    /// How many tasks may wait.
    pub(crate) fn capacity(self) -> usize {
        match self.queue {
            Queue::Elastic => self.brake,
            Queue::Bounded(capacity) => capacity,
            Queue::Unbounded => usize::MAX,
            Queue::Handoff => 0,
        }
    }

    /// Java's order would leave the threads above core unused until 65,536 tasks wait.
    fn growth(self) -> Growth {
        let grows_first = self.queue == Queue::Elastic && self.max > self.core;
        (self.growth).unwrap_or(if grows_first {
            Growth::ThreadsFirst
        } else {
            Growth::QueueFirst
        })
    }

    pub(crate) fn validate(self) -> Result<Sizes, ConfigError> {
        let Self { core, max, .. } = self;
        let narrow = |threads: usize| u32::try_from(threads).unwrap_or(u32::MAX);
        let sizes = Sizes::new(narrow(core), narrow(max)).map_err(|error| match error {
            SizeError::MaxIsZero => Invalid::MaxIsZero,
            SizeError::MaxAboveCapacity => Invalid::TooManyThreads { core, max },
            SizeError::MaxBelowCore => Invalid::MaxBelowCore { core, max },
        })?;
        if self.queue == Queue::Bounded(0) {
            return Err(Invalid::EmptyQueue.into());
        }
        if self.core_timeout && self.keep_alive.is_zero() {
            return Err(Invalid::CoreTimeoutWithoutKeepAlive.into());
        }
        let sizes = if self.finishing {
            sizes.finishing()
        } else {
            sizes
        };
        Ok(sizes
            .with_core_timeout(self.core_timeout)
            .with_growth(self.growth()))
    }
}

/// A setting that no pool can have. The message names it and its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError(Invalid);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Invalid {
    MaxIsZero,
    MaxBelowCore { core: usize, max: usize },
    TooManyThreads { core: usize, max: usize },
    EmptyQueue,
    CoreTimeoutWithoutKeepAlive,
    NulInName(String),
}

impl From<Invalid> for ConfigError {
    fn from(invalid: Invalid) -> Self {
        Self(invalid)
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Invalid::MaxIsZero => f.write_str("max_threads is 0, but must be at least 1"),
            Invalid::MaxBelowCore { core, max } => {
                write!(f, "max_threads is {max}, but must be at least core_threads, which is {core}")
            }
            Invalid::TooManyThreads { core, max } => write!(
                f,
                "core_threads is {core} and max_threads is {max}, but a pool has at most {} threads",
                Ctl::CAPACITY
            ),
            Invalid::EmptyQueue => f.write_str(
                "queue is Bounded(0), but its bound must be at least 1; for no queue, use Queue::Handoff",
            ),
            Invalid::CoreTimeoutWithoutKeepAlive => {
                f.write_str("keep_alive is 0, but must be longer while allow_core_timeout is true")
            }
            Invalid::NulInName(name) => {
                write!(f, "name is {name:?}, but a thread's name cannot hold a NUL")
            }
        }
    }
}

impl Error for ConfigError {}
