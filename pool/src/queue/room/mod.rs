//! Submitters that wait for room, and workers that wait for a task.
//!
//! Each slot that comes free wakes the oldest submitter in the [`line`](mod@line), and each returned permit one
//! that could start a worker. The one woken may not use its chance: it may time out, be dropped, or start a worker
//! instead. So when its call ends, it passes the wake-up on. A shutdown or a new setting wakes all.
//!
//! A future that is woken may never be polled again, and then passes nothing on. So while others wait
//! behind it, a [`patrol`] comes by.
//!
//! An elastic queue stretches when no room comes. The oldest parked thread keeps that time, or else the patrol.

mod line;
mod patrol;
mod stalls;
mod stretch;

use std::mem;
use std::time::Duration;

use ctlpool_core::{Admit, Comparison, Occupancy, Push, Terms, Until, Wait};

pub(super) use self::line::Line;
pub(crate) use self::line::Waiter;
use self::line::{ALL, Lists, Turn, UNTIL_BELOW_MAX, UNTIL_NO_WORKERS, WITHOUT_DEADLINE};
pub(crate) use self::patrol::PATROL_INTERVAL;
pub(super) use self::stalls::Stalls;
pub(crate) use self::stretch::Stretch;
use super::{Locked, Tail, TaskQueue};
use crate::sync::{Instant, Wake, wait_briefly};

/// How long a free slot is reserved for the first waiter, which may be a future that nobody polls.
const RESERVATION: Duration = Duration::from_millis(100);

/// What a submitter asks of a wait for room.
pub(crate) struct Request<'a> {
    pub(crate) terms: Terms,
    pub(crate) until: Until,
    /// A submitter with a deadline never goes beyond the bound.
    pub(crate) has_deadline: bool,
    /// Whether it will wait no longer, asked under the queue's locks. Whoever makes this true, other than time, wakes everyone.
    pub(crate) gives_up: &'a dyn Fn() -> bool,
}

impl TaskQueue {
    /// One look for room. If there is no answer yet, `wake` is delivered when there may be one, and
    /// the error is a time at which a thread must look again in any case.
    pub(crate) fn look_for_room(
        &self,
        waiter: &mut Waiter,
        request: &Request<'_>,
        wake: Wake,
    ) -> Result<Wait, Instant> {
        // Like `wake`, it outlives the locks, since a waker's destructor is user code.
        let _outdated: Option<Wake>;
        let mut locked = self.lock();
        locked.unblock(waiter);
        let turn = locked.tail.line.enter(waiter);
        _outdated = locked.tail.line.unpark(turn);
        if request.terms.hold_permit() && !request.has_deadline {
            locked.block(waiter, turn);
        }
        if let Some(answer) = locked.answer(waiter, request) {
            locked.unblock(waiter);
            return Ok(answer);
        }
        let line = &locked.tail.line;
        let awaits_stretch = line.is_elastic && !request.has_deadline;
        // Only a patrol stretches the queue for a future, and ends the reservation for another waiter.
        if awaits_stretch && matches!(wake, Wake::Future(_))
            || line.is_first_overdue() && !line.is_first(waiter)
        {
            locked.ask_for_patrol();
        }
        let line = &mut locked.tail.line;
        line.park(turn, request.until, request.has_deadline, wake);
        match line.oldest(WITHOUT_DEADLINE) == Some(turn) {
            true => Err(line.next_stretch()),
            false => Err(Instant::NEVER),
        }
    }

    /// Waits a moment for room within the bound, without joining the line. It does not wait beside extra room.
    pub(crate) fn wait_briefly_for_room(&self) -> bool {
        let mut is_within_bound = false;
        let has_any_room = || {
            let mut tail = self.tail.lock.lock();
            let queue = self.bounded(&mut tail);
            is_within_bound = has_room(queue, 0) && !tail.line.is_first_overdue();
            is_within_bound || !has_room(queue, 0) && has_room(queue, tail.extra_room())
        };
        wait_briefly(has_any_room) && is_within_bound
    }

    /// Ends a call that has waited, and passes its wake-up on.
    pub(crate) fn leave_line(&self, waiter: &mut Waiter) {
        let _outdated: Option<Wake>;
        let mut locked = self.lock();
        locked.unblock(waiter);
        _outdated = locked.tail.line.leave(waiter);
        let next = locked.tail.line.oldest(WITHOUT_DEADLINE);
        _ = locked.offer_room() || locked.offer_growth();
        // The call may have kept the time of the next stretch, which is then for `next` to keep.
        if locked.tail.line.is_elastic && !locked.tail.line.expects_patrol {
            locked.wake(next);
        }
    }

    /// It would otherwise take a model a thousand pushes.
    #[cfg(feature = "checker")]
    pub(crate) fn make_first_waiter_due(&self) {
        let line = &mut self.tail.lock.lock().line;
        while !line.is_first_overdue() {
            line.slot_taken_by(&Waiter::default());
        }
    }
}

fn has_room(mut queue: Occupancy, extra: usize) -> bool {
    // Whether a closed queue admits the task is for the submitter to find out.
    (queue.capacity, queue.closed) = (queue.capacity.saturating_add(extra), false);
    queue.push(Admit::IfRoom) == Push::Queued
}

impl Tail {
    pub(super) fn extra_room(&self) -> usize {
        self.line.stretch.room.extra(self.capacity)
    }
}

impl Locked<'_> {
    fn answer(&mut self, waiter: &Waiter, request: &Request<'_>) -> Option<Wait> {
        // This comes first. Otherwise a caller that keeps seeing room, and losing it to others, would
        // retry beyond its deadline.
        if (request.gives_up)() {
            return Some(Wait::GaveUp);
        }
        let (mut census, sizes) = self.census();
        census.queue = self.as_found_by(waiter, census.queue);
        if !has_room(census.queue, census.extra) {
            self.tail.line.stretch.apply_if_due();
        }
        // An elastic queue needs no reservation, since it can always take one task more.
        let line = &self.tail.line;
        census.extra = match line.is_elastic && line.is_first_overdue() && line.is_first(waiter) {
            true => usize::MAX,
            false => self.tail.extra_room(),
        };
        match census.wait_for_room(request.terms, request.until, sizes)? {
            Wait::Exceed if request.has_deadline => None,
            Wait::Exceed if has_room(census.queue, census.extra) => {
                self.tail.line.slot_taken_by(waiter);
                Some(Wait::Exceed)
            }
            Wait::Exceed => self.resolve_gridlock(waiter.turn).then_some(Wait::Exceed),
            answer @ (Wait::Retry | Wait::GaveUp) => Some(answer),
        }
    }

    /// The queue as this submitter finds it: without the slot that is reserved for another, if one is. The
    /// reservation's time runs from the first such look.
    pub(super) fn as_found_by(&mut self, waiter: &Waiter, mut queue: Occupancy) -> Occupancy {
        // In a handoff the slot is a worker, which must not sleep beside a submitter that waits.
        let would_idle = self.tail.capacity == 0 && self.tail.sleepers() > 0;
        let line = &mut self.tail.line;
        if line.is_first_overdue()
            && !line.is_first(waiter)
            && !line.is_elastic
            && has_room(queue, 0)
        {
            let lapses_at = line.lapses_at.get_or_insert(Instant::after(RESERVATION));
            if lapses_at.has_passed() || would_idle {
                line.pass_over_first();
                self.wake_oldest(ALL);
            } else {
                queue.len += 1;
            }
        }
        queue
    }

    /// A task has left the queue, or a taker has come.
    #[inline]
    pub(super) fn made_room(&mut self) {
        if self.tail.line.submitters > 0 {
            self.offer_room();
        }
    }

    /// Wakes the oldest submitter that there is room for, and says whether there was one.
    #[inline(never)]
    fn offer_room(&mut self) -> bool {
        let queue = self.bounded();
        if !has_room(queue, self.tail.extra_room()) {
            return false;
        }
        self.tail.line.stretch.due = None;
        match has_room(queue, 0) {
            true => self.wake_oldest(ALL),
            false => self.wake_oldest(WITHOUT_DEADLINE),
        }
    }

    fn offer_growth(&mut self) -> bool {
        let (ctl, sizes) = self.queue.control.load();
        Comparison::BelowMax.holds(ctl.worker_count(), sizes) && self.wake_oldest(UNTIL_BELOW_MAX)
    }

    /// The pool may now grow, or have no worker, or have only workers that wait.
    pub(super) fn permit_returned(&mut self) {
        self.wake_oldest(UNTIL_BELOW_MAX);
        while self.queue.control.workers() == 0 && self.wake_oldest(UNTIL_NO_WORKERS) {}
        self.resolve_gridlock(None);
        // The worker that leaves may be the one that would have made the patrol.
        if self.tail.line.workers_patrol != Instant::NEVER {
            self.patrol();
        }
    }

    fn wake_oldest(&mut self, lists: Lists) -> bool {
        self.wake(self.tail.line.oldest(lists))
    }

    /// Says whether the call with this turn was parked.
    fn wake(&mut self, turn: Option<Turn>) -> bool {
        let wake = turn.and_then(|turn| self.tail.line.unpark(turn));
        let (was_parked, may_be_lost) = (wake.is_some(), matches!(wake, Some(Wake::Future(_))));
        self.wakeups.add(wake);
        if may_be_lost && self.tail.line.parked() > 0 {
            self.ask_for_patrol();
        }
        was_parked
    }

    pub(crate) fn wake_submitters(&mut self) {
        let parked = mem::take(&mut self.tail.line.parked).into_iter().flatten();
        self.wakeups.add(parked.map(|(_, wake)| wake));
    }
}
