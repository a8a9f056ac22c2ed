//! The rules that need `ctl` and the queue at one instant.

use crate::{Admit, Change, Ctl, Occupancy, Push, RunState, Seen, Sizes, Terms, Until, Wait};

/// A pool at one instant. A host takes it by reading `ctl` under the queue's lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Census {
    /// The word.
    pub ctl: Ctl,
    /// The queue.
    pub queue: Occupancy,
    /// Threads that hold a permit and are in [`Effect::WaitOrExceed`](crate::Effect::WaitOrExceed).
    pub blocked: usize,
    /// Workers and shutdowns that have not yet run their last hook.
    pub holds: usize,
    /// Tasks that [`Defer`](crate::Defer) accepted, and that are yet to come or to be given up.
    pub deferred: usize,
}

impl Census {
    /// A pool in which nobody is blocked and nothing is held or deferred.
    #[inline]
    pub const fn new(ctl: Ctl, queue: Occupancy) -> Self {
        Self {
            ctl,
            queue,
            blocked: 0,
            holds: 0,
            deferred: 0,
        }
    }

    /// The queue as [`Effect::PushOwed`](crate::Effect::PushOwed) finds it. `Stop` precedes the
    /// drain, so no task lands behind that.
    #[inline]
    pub fn queue_for_owed(self) -> Occupancy {
        Occupancy {
            closed: self.ctl.run_state() >= RunState::Stop,
            ..self.queue
        }
    }

    /// Whether [`Effect::CloseIfIdle`](crate::Effect::CloseIfIdle) closes the queue: the pool is
    /// shut down, and no task is left that could submit another.
    #[inline]
    pub fn has_finished(self) -> bool {
        self.ctl.run_state() > RunState::Running
            && self.queue.len == 0
            && self.deferred == 0
            && self.ctl.worker_count() as usize <= self.queue.takers
    }

    /// Whether [`Effect::GuardedCas`](crate::Effect::GuardedCas) answers `Held`. It must for
    /// [`Change::Tidy`], and it may for [`Change::RemoveWorker`].
    #[inline]
    pub fn holds_back(self, change: Change) -> bool {
        match change {
            Change::AddWorker => false,
            Change::RemoveWorker => self.queue.len > 0,
            Change::Tidy => self.queue.len > 0 || self.holds > 0 || self.deferred > 0,
        }
    }

    /// Whether every thread that could make room is waiting for room.
    #[inline]
    pub fn is_gridlocked(self) -> bool {
        self.blocked > 0 && self.blocked >= self.ctl.worker_count() as usize
    }

    /// The answer that a wait for room owes now, or `None` if it may go on.
    #[inline]
    pub fn wait_for_room(self, terms: Terms, until: Until, sizes: Sizes) -> Option<Wait> {
        let seen = Seen::new(self.ctl, sizes);
        let queue = if terms.are_owed() {
            self.queue_for_owed()
        } else {
            self.queue
        };
        if !terms.are_accepted(seen)
            || seen.count_is(until.count())
            || queue.push(Admit::IfRoom) != Push::Full
        {
            Some(Wait::Retry)
        } else {
            (terms.hold_permit() && self.is_gridlocked()).then_some(Wait::Exceed)
        }
    }
}
