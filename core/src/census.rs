//! The rules that need `ctl` and the queue at one instant.

use crate::{Change, Ctl, Occupancy, Sizes, Terms, Until, Wait, arithmetic};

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
    /// Threads that hold a permit and wait for a task of this pool: in a join, at a scope's end, and so on.
    pub joining: usize,
    /// An elastic queue's [extra room](crate::Elastic::extra). It is 0 for a chosen bound.
    pub extra: usize,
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
            joining: 0,
            extra: 0,
            holds: 0,
            deferred: 0,
        }
    }

    /// The queue as [`Effect::PushOwed`](crate::Effect::PushOwed) finds it: closed only from
    /// `Stop` on. The drain comes after `Stop`, so no task is queued after the drain.
    #[inline]
    pub fn queue_for_owed(self) -> Occupancy {
        Occupancy {
            closed: self.rules().queue_for_owed().closed,
            ..self.queue
        }
    }

    /// Whether [`Effect::CloseIfIdle`](crate::Effect::CloseIfIdle) closes the queue: the pool is
    /// shut down, and no task is left that could submit another.
    #[inline]
    pub fn has_finished(self) -> bool {
        self.rules().has_finished()
    }

    /// Whether [`Effect::GuardedCas`](crate::Effect::GuardedCas) answers `Held`. It must for
    /// [`Change::Tidy`], and it may for [`Change::RemoveWorker`].
    #[inline]
    pub fn holds_back(self, change: Change) -> bool {
        self.rules().holds_back(change)
    }

    /// Whether a thread that holds a permit waits for room, and all the others are blocked or joining.
    #[inline]
    pub fn is_gridlocked(self) -> bool {
        self.rules().is_gridlocked()
    }

    /// The answer with which a wait for room must end now, or `None` if it may go on. It is
    /// [`Wait::Exceed`] in a gridlock, and where the task fits in the extra room.
    #[inline]
    pub fn wait_for_room(self, terms: Terms, until: Until, sizes: Sizes) -> Option<Wait> {
        self.rules().wait_for_room(terms, until, sizes.rules())
    }

    #[inline(always)]
    const fn rules(self) -> arithmetic::Census<Ctl, usize> {
        arithmetic::Census {
            ctl: self.ctl,
            queue: self.queue.rules(),
            blocked: self.blocked,
            joining: self.joining,
            extra: self.extra,
            holds: self.holds,
            deferred: self.deferred,
        }
    }
}
