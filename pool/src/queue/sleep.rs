//! Putting idle workers to sleep, and waking them.
//!
//! # Why no wake-up is lost
//!
//! The core's [`Sleepers`] keeps this true whenever the tail lock is free:
//!
//! ```text
//! a task is queued and a taker sleeps  =>  a taker searches
//! ```
//!
//! It needs three things of this module.
//!
//! 1. A taker that is counted as searching looks at the queue, under the tail lock, before it sleeps
//!    or leaves. It is uncounted in that same section, by [`Sleep::end_search`].
//! 2. A taker falls asleep only in a section in which it found the queue empty.
//! 3. A sleeper that is chosen counts as searching from then on, so a second push wakes no second one.
//!
//! A search begins without the lock. A push that misses that only wakes one sleeper too many.
//!
//! The models in `parking` check this on the pool's source; see `docs/harnesses.md`.

use crossbeam_utils::CachePadded;
use ctlpool_core::{Patience, Sleepers};

use crate::sync::Ordering::Relaxed;
use crate::sync::wait::{Ticket, WaitList, Wake, Wakeups};
use crate::sync::{Atomic, Parker};

#[derive(Default)]
pub(super) struct Sleep {
    searching: CachePadded<Atomic<usize>>,
    /// 1 once the queue is closed. Only a hint, which cuts searches short.
    closed: Atomic<usize>,
}

/// The part of [`Sleep`] that the tail lock guards: parked takers, by whether they can time out.
#[derive(Default)]
pub(super) struct Asleep {
    timed: WaitList,
    untimed: WaitList,
}

impl Asleep {
    #[inline(always)]
    pub(super) fn count(&self) -> usize {
        self.timed.len() + self.untimed.len()
    }

    fn list(&mut self, patience: Patience) -> &mut WaitList {
        match patience {
            Patience::Poll | Patience::KeepAlive => &mut self.timed,
            Patience::Forever => &mut self.untimed,
        }
    }
}

impl Sleep {
    pub(super) fn begin_search(&self) {
        self.searching.fetch_add(1, Relaxed);
    }

    pub(super) fn note_close(&self) {
        self.closed.store(1, Relaxed);
    }

    pub(super) fn looks_closed(&self) -> bool {
        self.closed.load(Relaxed) > 0
    }

    /// Uncounts a taker that is about to look at the queue. `slept` is from its last `fall_asleep`.
    pub(super) fn end_search(
        &self,
        asleep: &mut Asleep,
        patience: Patience,
        slept: Option<Ticket>,
    ) {
        // Whoever took this thread off the list counted it as searching.
        if slept
            .and_then(|ticket| asleep.list(patience).remove(ticket))
            .is_none()
        {
            self.searching.fetch_sub(1, Relaxed);
        }
    }

    /// The caller parks once it has released the lock.
    pub(super) fn fall_asleep(
        &self,
        asleep: &mut Asleep,
        patience: Patience,
        parker: &Parker,
    ) -> Ticket {
        asleep.list(patience).add(Wake::from(parker))
    }

    #[inline(always)]
    pub(super) fn after_push(&self, asleep: &mut Asleep) -> Option<Wake> {
        self.wake_one_if(asleep, Sleepers::wake_after_push)
    }

    /// Follows a search that ended with a task, and left `queued` behind.
    pub(super) fn after_take(&self, asleep: &mut Asleep, queued: usize) -> Option<Wake> {
        self.wake_one_if(asleep, |sleepers| sleepers.wake_after_take(queued))
    }

    pub(super) fn wake_all(&self, asleep: &mut Asleep, wakeups: &mut Wakeups) {
        while let Some(sleeper) = self.choose(asleep) {
            wakeups.add(Some(sleeper));
        }
    }

    #[inline(always)]
    fn wake_one_if(
        &self,
        asleep: &mut Asleep,
        rule: impl FnOnce(Sleepers) -> bool,
    ) -> Option<Wake> {
        let count = asleep.count();
        // With nobody to wake, a push need not fetch the searchers' cache line. The tail lock orders
        // the load after every decrement.
        if count == 0 || !rule(Sleepers::new(count, self.searching.load(Relaxed))) {
            return None;
        }
        self.choose(asleep)
    }

    /// The newest, so that the others can time out. Untimed sleepers come first: they fell asleep
    /// before the pool grew, and would leave all the work to the workers that ought to time out.
    fn choose(&self, asleep: &mut Asleep) -> Option<Wake> {
        let untimed = asleep.untimed.pop_newest();
        let sleeper = untimed.or_else(|| asleep.timed.pop_newest())?;
        self.searching.fetch_add(1, Relaxed);
        Some(sleeper)
    }
}
