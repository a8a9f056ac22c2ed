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
//!    or leaves. It is uncounted in that same section, by [`Locked::end_search`].
//! 2. A taker falls asleep only in a section in which it found the queue empty.
//! 3. A sleeper that is chosen counts as searching from then on, so a second push wakes no second one.
//!
//! A search begins without the lock. A push that misses that only wakes one sleeper too many.
//!
//! The models in `parking` check this on the pool's source; see `docs/harnesses.md`.

use std::iter;

use ctlpool_core::{Patience, Sleepers};

use super::{Locked, Tail, TaskQueue};
use crate::sync::Ordering::Relaxed;
use crate::sync::{Parker, Ticket, Wake, search_briefly};

/// A sleeper's list, and its entry there.
pub(super) type Bed = (usize, Ticket);

impl Tail {
    pub(super) fn sleepers(&self) -> usize {
        self.asleep[0].len() + self.asleep[1].len()
    }
}

impl TaskQueue {
    /// Counts a taker as searching. If it `lingers`, it waits a moment for a task.
    pub(super) fn search(&self, lingers: bool) {
        self.hints.searching.fetch_add(1, Relaxed);
        if lingers {
            let has_answer = || self.len_hint() > 0 || self.hints.closed.load(Relaxed) > 0;
            search_briefly(has_answer, || self.tail.passed.load(Relaxed));
        }
    }

    #[inline(always)]
    pub(super) fn wake_one_if(
        &self,
        tail: &mut Tail,
        rule: impl FnOnce(Sleepers) -> bool,
    ) -> Option<Wake> {
        // The tail lock orders this load after every decrement.
        let searching = || self.hints.searching.load(Relaxed) as usize;
        // With nobody to wake, a push need not fetch the searchers' cache line.
        let wakes = tail.sleepers() > 0 && rule(Sleepers::new(tail.sleepers(), searching()));
        wakes.then(|| self.choose(tail))?
    }

    /// The newest, so that the others can time out. Untimed sleepers come first: they fell asleep
    /// before the pool grew, and would leave all the work to the workers that ought to time out.
    fn choose(&self, tail: &mut Tail) -> Option<Wake> {
        let [timed, untimed] = &mut tail.asleep;
        let sleeper = untimed.pop_newest().or_else(|| timed.pop_newest())?;
        self.hints.searching.fetch_add(1, Relaxed);
        Some(sleeper)
    }
}

impl Locked<'_> {
    /// Uncounts a taker that is about to look at the queue. `bed` is from its last `fall_asleep`.
    pub(super) fn end_search(&mut self, bed: Option<Bed>) {
        // Whoever took this thread off the list counted it as searching.
        if bed.is_none_or(|(list, ticket)| self.tail.asleep[list].remove(ticket).is_none()) {
            self.queue.hints.searching.fetch_sub(1, Relaxed);
        }
    }

    /// Releases the locks. The caller then parks.
    pub(super) fn fall_asleep(mut self, patience: Patience, parker: &Parker) -> Bed {
        let list = usize::from(patience == Patience::Forever);
        (list, self.tail.asleep[list].add(Wake::of(parker)))
    }

    pub(super) fn wake_takers(&mut self) {
        self.wakeups
            .add(iter::from_fn(|| self.queue.choose(&mut self.tail)));
    }
}
