//! The choices that shape a pool.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ctlpool_core::{Growth, SizeError, Sizes};

use crate::error::{ConfigError, Invalid};
use crate::stats::Stats;
use crate::task::Task;

/// Where tasks wait for a worker. They start in the order in which they came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    /// Exactly this many tasks may wait. Memory follows the tasks, not the bound.
    Bounded(usize),
    /// Any number may wait. The queue is never full, so under [`Growth::QueueFirst`] the pool
    /// never grows past its core size.
    Unbounded,
    /// None may wait: a task goes to an idle worker or a new one.
    Handoff,
}

impl Default for Queue {
    /// `Bounded(65_536)`.
    fn default() -> Self {
        Self::Bounded(65_536)
    }
}

impl Queue {
    pub(crate) fn capacity(self) -> Result<usize, ConfigError> {
        match self {
            Self::Bounded(0) => Err(Invalid::EmptyQueue.into()),
            Self::Bounded(capacity) => Ok(capacity),
            Self::Unbounded => Ok(usize::MAX),
            Self::Handoff => Ok(0),
        }
    }
}

/// What becomes of a task when the queue is full and the pool cannot grow.
///
/// After shutdown no policy applies: the call returns
/// [`RejectReason::ShutDown`](crate::RejectReason::ShutDown).
#[derive(Clone, Debug, Default)]
pub enum Saturation {
    /// The call returns [`RejectReason::Saturated`](crate::RejectReason::Saturated), with the task.
    #[default]
    Abort,
    /// The caller runs the task, with [`Task::run`].
    CallerRuns,
    /// The task is dropped.
    Discard,
    /// The oldest waiting task is dropped to make room. With none waiting, the new task is.
    DiscardOldest,
    /// The caller waits for room. A worker of this pool runs the task instead, since it might
    /// wait for itself. Where 16 such runs are nested, a task without a handle runs once its
    /// submitter has returned, so that the stack stays bounded.
    Block,
    /// See [`Saturation::custom`].
    Custom(SaturationHandler),
}

impl Saturation {
    /// Gives the task and the pool's figures to `handler`, on the caller's thread. `Ok` says that
    /// it has dealt with the task, and `Err` rejects the task. A panic in it reaches the caller.
    ///
    /// ```
    /// use ctlpool::{Saturation, ThreadPool};
    ///
    /// let spare = ThreadPool::single();
    /// let overflow = spare.handle();
    /// let pool = ThreadPool::builder()
    ///     .on_saturation(Saturation::custom(move |task, stats| {
    ///         eprintln!("overflow with {} tasks queued", stats.queued);
    ///         overflow.execute_task(task).map_err(|rejected| rejected.into_task())
    ///     }))
    ///     .build()?;
    /// # Ok::<(), ctlpool::ConfigError>(())
    /// ```
    pub fn custom(
        handler: impl Fn(Task, &Stats) -> Result<(), Task> + Send + Sync + 'static,
    ) -> Self {
        Self::Custom(SaturationHandler(Arc::new(handler)))
    }
}

type HandlerFn = dyn Fn(Task, &Stats) -> Result<(), Task> + Send + Sync;

/// The closure of [`Saturation::custom`].
#[derive(Clone)]
pub struct SaturationHandler(pub(crate) Arc<HandlerFn>);

impl fmt::Debug for SaturationHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SaturationHandler").finish_non_exhaustive()
    }
}

/// The settings that the worker count follows, as the user gave them.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) core: usize,
    pub(crate) max: usize,
    pub(crate) keep_alive: Duration,
    pub(crate) core_timeout: bool,
    pub(crate) growth: Growth,
}

impl Limits {
    pub(crate) fn validate(self) -> Result<Sizes, ConfigError> {
        let Self { core, max, .. } = self;
        let narrow = |threads: usize| u32::try_from(threads).unwrap_or(u32::MAX);
        let sizes = Sizes::new(narrow(core), narrow(max)).map_err(|error| match error {
            SizeError::MaxIsZero => Invalid::MaxIsZero,
            SizeError::MaxAboveCapacity => Invalid::TooManyThreads { core, max },
            SizeError::MaxBelowCore => Invalid::MaxBelowCore { core, max },
        })?;
        if self.core_timeout && self.keep_alive.is_zero() {
            return Err(Invalid::CoreTimeoutWithoutKeepAlive.into());
        }
        Ok(sizes
            .with_core_timeout(self.core_timeout)
            .with_growth(self.growth))
    }
}
