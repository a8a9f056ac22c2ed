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
const BRAKE: usize = 65_536;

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

impl Default for Limits {
    /// The builder sets the sizes.
    fn default() -> Self {
        Self {
            core: 0,
            max: 0,
            keep_alive: Duration::from_secs(60),
            core_timeout: false,
            growth: None,
            queue: Queue::Elastic,
            brake: BRAKE,
            finishing: false,
        }
    }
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

    pub(super) fn validate(self) -> Result<Sizes, ConfigError> {
        let Self { core, max, .. } = self;
        let narrow = |threads: usize| u32::try_from(threads).unwrap_or(u32::MAX);
        let invalid: String = match Sizes::new(narrow(core), narrow(max)) {
            Err(SizeError::MaxIsZero) => "max_threads is 0, but must be at least 1".into(),
            Err(SizeError::MaxBelowCore) => {
                format!("max_threads is {max}, but must be at least core_threads, which is {core}")
            }
            Err(SizeError::MaxAboveCapacity) => format!(
                "core_threads is {core} and max_threads is {max}, but a pool has at most {} threads",
                Ctl::CAPACITY
            ),
            Ok(_) if self.queue == Queue::Bounded(0) => {
                "queue is Bounded(0), but its bound must be at least 1; for no queue, use Queue::Handoff".into()
            }
            Ok(_) if self.core_timeout && self.keep_alive.is_zero() => {
                "keep_alive is 0, but must be longer while allow_core_timeout is true".into()
            }
            Ok(sizes) if self.finishing => return Ok(self.complete(sizes.finishing())),
            Ok(sizes) => return Ok(self.complete(sizes)),
        };
        Err(ConfigError(invalid))
    }

    fn complete(self, sizes: Sizes) -> Sizes {
        // Java's order would leave the threads above core unused until 65,536 tasks wait.
        let growth = match self.queue == Queue::Elastic && self.max > self.core {
            true => self.growth.unwrap_or(Growth::ThreadsFirst),
            false => self.growth.unwrap_or(Growth::QueueFirst),
        };
        (sizes.with_growth(growth)).with_core_timeout(self.core_timeout)
    }
}

/// A setting that no pool can have. The message names it and its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError(pub(crate) String);

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for ConfigError {}
