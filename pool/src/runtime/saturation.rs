//! What becomes of a task that finds no room.

use std::fmt;
use std::sync::Arc;

use ctlpool_core::Policy;

use super::stats::Stats;
use crate::task::Task;

/// What becomes of a task when the queue is full and the pool cannot grow.
///
/// After shutdown no policy applies: the call returns
/// [`RejectReason::ShutDown`](crate::RejectReason::ShutDown).
#[derive(Clone, Debug, Default)]
pub enum Saturation {
    /// The call returns [`RejectReason::Saturated`](crate::RejectReason::Saturated), with the task.
    #[default]
    Abort,
    /// The caller runs the task, with [`Task::run`]. What that task submits in turn is treated as
    /// under `Block`, so such runs never nest.
    CallerRuns,
    /// The task is dropped.
    Discard,
    /// The oldest waiting task of the lowest priority is dropped to make room. With none
    /// waiting at its own priority or below, the new task is. Timers, and tasks from
    /// [`run`](crate::Handle::run), a scope, a batch or a map, are never dropped.
    DiscardOldest,
    /// The caller waits for room. A task goes beyond the bound if all of its pool's workers wait too.
    Block,
    /// See [`Saturation::custom`].
    Custom(SaturationHandler),
}

impl Saturation {
    /// Gives the task and the pool's stats to `handler`, on the caller's thread. `Ok` says that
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

impl Saturation {
    pub(super) fn policy(&self) -> Policy {
        match self {
            Self::Block => Policy::Block,
            Self::DiscardOldest => Policy::DiscardOldest,
            Self::Abort | Self::CallerRuns | Self::Discard | Self::Custom(_) => Policy::Refuse,
        }
    }
}
