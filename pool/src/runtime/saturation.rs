//! What becomes of a task that finds no room.

use std::sync::Arc;
use std::{fmt, mem};

use ctlpool_core::Policy;

use super::stats::Stats;
use crate::sync::Ordering::Relaxed;
use crate::sync::{Atomic, Mutex};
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

/// The policy in force. Every submission reads the core's part of it, and so that takes no lock.
pub(super) struct LiveSaturation {
    policy: Atomic,
    saturation: Mutex<Saturation>,
}

const POLICIES: [Policy; 3] = [Policy::Refuse, Policy::Block, Policy::DiscardOldest];

impl Saturation {
    pub(super) fn policy(&self) -> Policy {
        match self {
            Self::Block => Policy::Block,
            Self::DiscardOldest => Policy::DiscardOldest,
            Self::Abort | Self::CallerRuns | Self::Discard | Self::Custom(_) => Policy::Refuse,
        }
    }
}

impl LiveSaturation {
    pub(super) fn new(saturation: Saturation) -> Self {
        Self {
            policy: Atomic::new(saturation.policy() as u64),
            saturation: Mutex::new(saturation),
        }
    }

    /// A waiter reads it under the queue's locks, which order it after a change that has woken all.
    #[inline(always)]
    pub(super) fn policy(&self) -> Policy {
        POLICIES[self.policy.load(Relaxed) as usize]
    }

    pub(super) fn get(&self) -> Saturation {
        self.saturation.lock().clone()
    }

    pub(super) fn replace(&self, new: Saturation) -> Saturation {
        let mut saturation = self.saturation.lock();
        self.policy.store(new.policy() as u64, Relaxed);
        mem::replace(&mut *saturation, new)
    }
}
