//! What a task's handle asks of the pool that has the task.

use std::any::Any;
use std::sync::{Arc, Weak};

use super::{AnyCell, Phase, Snapshot, context};
use crate::sync::wait::WaitList;
use crate::sync::{Instant, Mutex, PoolId, wait_briefly};

/// A pool, as its tasks see it.
pub(crate) trait Owner: Any + Send + Sync {
    fn id(&self) -> PoolId;

    /// Cancels the task and says so, if it is still where it was `seen`.
    fn cancel(self: Arc<Self>, cell: &AnyCell, seen: Snapshot) -> bool;

    /// Runs the task here, if it is still queued as it was `seen` and this thread may run the pool's
    /// tasks. The task counts as interrupted from `deadline` on.
    fn help(self: Arc<Self>, cell: &Arc<AnyCell>, seen: Snapshot, deadline: Instant);

    /// Records that this thread waits for one of the pool's tasks, until the result is dropped.
    fn note_join(self: Arc<Self>) -> Box<dyn Any>;

    /// Whether all of the pool's tasks count as interrupted. Once true, it stays true.
    fn is_interrupting(&self) -> bool;

    /// Tasks in `sleep`, which the pool wakes when `is_interrupting` turns true.
    fn sleeping_tasks(&self) -> &Mutex<WaitList>;
}

/// A task's cell, and the pool that it was given to.
#[derive(Clone, Copy)]
pub(crate) struct Tracked<'a> {
    pub(crate) cell: &'a Arc<AnyCell>,
    pub(crate) first_owner: &'a Weak<dyn Owner>,
}

impl Tracked<'_> {
    /// The pool that had the task when it was `seen`, or a later one.
    fn owner(self, seen: Snapshot) -> Option<Arc<dyn Owner>> {
        if seen.phase() == Phase::Scheduled || seen.tag() == 0 {
            self.first_owner.upgrade()
        } else {
            self.cell.new_owner()?.upgrade()
        }
    }

    /// Drops the closure unless it has started, and says whether it will never start.
    pub(crate) fn cancel(self) -> bool {
        let mut seen = self.cell.expect_cancel();
        while seen.is_pending() {
            let cancelled = match self.owner(seen) {
                Some(owner) => owner.cancel(self.cell, seen),
                None => (self.cell.begin_cancel(seen))
                    .map(|cancel| cancel.complete())
                    .is_some(),
            };
            if cancelled {
                return true;
            }
            seen = self.cell.state();
        }
        seen.is_cancelled()
    }

    /// Runs the task here if it is queued and this thread works for its pool, where waiting for it
    /// could be waiting for oneself. Returns the state that it went by.
    pub(crate) fn help(self, deadline: Instant) -> Snapshot {
        let seen = self.cell.state();
        if seen.phase() == Phase::Queued
            && context::is_inside_any()
            && let Some(owner) = self.owner(seen)
        {
            owner.help(self.cell, seen, deadline);
        }
        seen
    }

    /// Waits until the task is finished, and helps if it is or becomes queued.
    pub(crate) fn complete(self) {
        let place = |state: Snapshot| (state.phase(), state.tag());
        loop {
            let tried = self.help(Instant::NEVER);
            if wait_briefly(|| self.cell.state().is_finished(), |_| false) {
                return;
            }
            let inside = context::is_inside_any();
            let _waiting = inside.then(|| self.owner(tried).map(|owner| owner.note_join()));
            // Woken when the task finishes, and by `wake_joiners`.
            self.cell.park(Instant::NEVER, |now| {
                now.is_finished()
                    || inside && now.phase() == Phase::Queued && place(now) != place(tried)
            });
            if self.cell.state().is_finished() {
                return;
            }
        }
    }
}
