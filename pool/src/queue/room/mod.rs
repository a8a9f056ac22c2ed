//! Submitters that wait for room.
//!
//! Each slot that comes free wakes the oldest of them, and each returned permit one that could start a
//! worker. The one woken may not use its chance: it may time out, be dropped, or start a worker
//! instead. So when its call ends, it passes the wake-up on. A shutdown or a new setting wakes all.
//!
//! A future that is woken may never be polled again, and then passes nothing on. So while others wait
//! behind it, a *patrol* comes by on a timer, and wakes more of them for as long as room goes unused.
//! If the OS refuses the timer's thread, all waiters are woken, or, if they are many, idle workers patrol.
//!
//! All of this is under the queue's tail lock.

mod line;

use std::time::Duration;

use ctlpool_core::{Admit, Comparison, Occupancy, Push, Terms, Turns, Until, Wait};

use self::line::IsRunning;
pub(super) use self::line::Room;
pub(crate) use self::line::Waiter;
use super::{Item, Load, Locked, TaskQueue};
use crate::sync::wait::{Wake, Wakeups, waking};
use crate::sync::{Instant, wait_briefly};

/// How long room may go unused behind a future that has been woken.
pub(crate) const PATROL_INTERVAL: Duration = Duration::from_millis(10);

/// What a submitter asks of a wait for room.
pub(crate) struct Request<'a> {
    pub(crate) terms: Terms,
    pub(crate) until: Until,
    pub(crate) load: Load<'a>,
    /// The key of its thread, if it is an *insider*: a task or hook, for which the pool may itself be
    /// waiting. Its wait is the core's `WaitOrExceed`.
    pub(crate) insider: Option<usize>,
    /// Whether it gets extra room if the pool stands still.
    pub(crate) minds_standstill: bool,
    /// Whether it goes beyond the bound rather than wait, as in a ring of pools that all wait.
    pub(crate) must_not_wait: bool,
    /// Whether it will wait no longer. Whoever makes this true, other than time, wakes everyone.
    pub(crate) gives_up: &'a dyn Fn() -> bool,
}

impl<T: Item> TaskQueue<T> {
    /// One look for room. If there is no answer yet, `wake` is delivered when there may be one, and
    /// the error is a time at which to look again in any case.
    pub(crate) fn look_for_room(
        &self,
        waiter: &mut Waiter,
        request: &Request<'_>,
        wake: Wake,
    ) -> Result<Wait, Instant> {
        let mut wakeups = Wakeups::default();
        // Both wakers outlive the locks, since their destructors are user code.
        let mut wake = Some(wake);
        let mut locked = self.lock();
        let _outdated = locked.tail.room.enter(waiter, request);
        let answer = locked.answer(waiter, request, &mut wakeups);
        match answer {
            Ok(_) => locked.tail.room.end_wait(waiter),
            Err(_) => locked
                .tail
                .room
                .park(waiter, request.until, wake.take(), &mut wakeups),
        }
        drop(locked);
        wakeups.deliver();
        answer
    }

    /// Waits a moment for room, without joining the line.
    pub(crate) fn wait_briefly_for_room(&self) -> bool {
        let has_room = || {
            let mut tail = self.tail.lock.lock();
            !tail.room.turns.is_due() && has_room(self.occupancy(&mut tail))
        };
        // While tasks are queued the workers stay busy, so even a long pause here has cost nothing.
        wait_briefly(has_room, |_| !self.looks_empty())
    }

    /// Ends a call that has waited, and passes its wake-up on.
    pub(crate) fn leave_line(&self, waiter: &mut Waiter, load: Load<'_>) {
        let _outdated = waking(|wakeups| {
            let mut locked = self.lock();
            let outdated = locked.tail.room.leave(waiter);
            locked.wake_next(load, wakeups);
            outdated
        });
    }

    /// Makes the first waiter due a slot, which would otherwise take a model a thousand pushes.
    #[cfg(feature = "checker")]
    pub(crate) fn make_first_waiter_due(&self) {
        let mut locked = self.lock();
        (0..Turns::MAX_OVERTAKES).for_each(|_| locked.tail.room.turns.overtake());
    }

    /// Records that the worker on `thread` is about to park in a join, or that it has come back. It may
    /// have been the last that could make room.
    pub(crate) fn set_joiner(&self, thread: usize, joins: Option<IsRunning>, load: Load<'_>) {
        let _former = waking(|wakeups| {
            let mut locked = self.lock_with_leases();
            let former = locked.tail.room.set_joiner(thread, joins);
            if locked.census(load().0).is_gridlocked() {
                locked.tail.room.wake_oldest_blocked(wakeups);
            }
            former
        });
    }

    pub(crate) fn wake_submitters(&self) {
        waking(|wakeups| self.lock().tail.room.wake_all(wakeups));
    }

    /// Makes the tasks and hooks that wait for room look again.
    pub(crate) fn wake_insiders(&self) {
        waking(|wakeups| self.lock().tail.room.wake_insiders(wakeups));
    }

    /// Wakes submitters that wait although they could go on: twice as many each time, unless most of
    /// the last were turned away. Asks for the next patrol if it woke any, or a slot is held.
    pub(crate) fn patrol(&self, load: Load<'_>) {
        waking(|wakeups| self.lock().patrol(load, wakeups));
    }

    /// In place of a patrol for which no timer can be had.
    pub(crate) fn give_up_patrol(&self, load: Load<'_>) {
        waking(|wakeups| {
            let mut locked = self.lock();
            locked.end_hold(wakeups);
            if load().0.worker_count() > 0 && locked.tail.room.leave_patrol_to_workers() {
                self.sleep.wake_all(&mut locked.tail.asleep, wakeups);
            } else {
                locked.tail.room.wake_all(wakeups);
                locked.tail.room.end_patrol(false, wakeups);
            }
        });
    }
}

fn has_room(queue: Occupancy) -> bool {
    // Whether a closed queue admits the task is for the submitter to find out.
    Occupancy {
        closed: false,
        ..queue
    }
    .push(Admit::IfRoom)
        == Push::Queued
}

fn can_grow(load: Load<'_>) -> bool {
    let (ctl, sizes) = load();
    Comparison::BelowMax.holds(ctl.worker_count(), sizes)
}

impl<T: Item> Locked<'_, T> {
    fn answer(
        &mut self,
        waiter: &Waiter,
        request: &Request<'_>,
        wakeups: &mut Wakeups,
    ) -> Result<Wait, Instant> {
        // This comes first. Otherwise a caller that keeps seeing room, and losing it to others, would
        // retry beyond its deadline.
        if (request.gives_up)() {
            return Ok(Wait::GaveUp);
        }
        let (ctl, sizes) = (request.load)();
        let mut census = self.census(ctl);
        let queue = census.queue;
        census.queue = self.as_found_by(waiter, queue, wakeups);
        let room = &mut self.tail.room;
        match census.wait_for_room(request.terms, request.until, sizes) {
            Some(Wait::Exceed) if request.insider.is_none() || !room.admits(waiter, wakeups) => {}
            Some(answer) => return Ok(answer),
            None => {}
        }
        if request.must_not_wait {
            return Ok(Wait::Exceed);
        }
        if !request.minds_standstill {
            return Err(Instant::NEVER);
        }
        let asked = room
            .standstill
            .ask(Instant::now().since_origin(), queue.len, queue.capacity);
        asked
            .map(|()| Wait::Exceed)
            .map_err(|end| Instant::ORIGIN.plus(end))
    }

    pub(super) fn patrol(&mut self, load: Load<'_>, wakeups: &mut Wakeups) {
        let queue = self.occupancy();
        let batch = self.tail.room.begin_patrol();
        let open = self.as_found_by(&Waiter::default(), queue, wakeups);
        let mut again = open != queue;
        for _ in 0..batch {
            let woke = match has_room(open) {
                true => self.tail.room.wake_oldest(wakeups),
                false => can_grow(load) && self.tail.room.wake_one(Until::BelowMax, wakeups),
            };
            if !woke {
                break;
            }
            again = true;
        }
        self.tail.room.end_patrol(again, wakeups);
    }

    /// The queue as this submitter finds it: without the slot that is held for another, if one is.
    pub(super) fn as_found_by(
        &mut self,
        waiter: &Waiter,
        queue: Occupancy,
        wakeups: &mut Wakeups,
    ) -> Occupancy {
        let room = &self.tail.room;
        if !room.turns.is_due() || room.is_first(waiter) || !has_room(queue) {
            return queue;
        }
        let would_idle = Turns::would_idle(queue, self.tail.asleep.count());
        let now = Instant::now().since_origin();
        if self.tail.room.turns.holds(now, would_idle) {
            return Turns::with_slot_held(queue);
        }
        self.end_hold(wakeups);
        queue
    }

    /// Lets the hold on a slot lapse, and says whether there was one.
    pub(super) fn end_hold(&mut self, wakeups: &mut Wakeups) -> bool {
        let room = &mut self.tail.room;
        let was_due = room.turns.is_due();
        if was_due {
            room.pass_over_first();
            room.wake_oldest(wakeups);
        }
        was_due
    }

    /// A task has left the queue, or a taker has come.
    #[inline]
    pub(super) fn made_room(&mut self, wakeups: &mut Wakeups) {
        if self.tail.room.watches_pops() {
            self.tell_waiters(wakeups);
        }
    }

    #[inline(never)]
    fn tell_waiters(&mut self, wakeups: &mut Wakeups) {
        self.tail.room.note_move();
        let queue = self.occupancy();
        if has_room(queue) {
            // If the slot is held for the first waiter, this starts the clock on that hold.
            self.as_found_by(&Waiter::default(), queue, wakeups);
            self.tail.room.wake_oldest(wakeups);
        }
    }

    /// The pool may now grow, or have no worker, or have only workers that wait for room.
    pub(super) fn permit_returned(&mut self, load: Load<'_>, wakeups: &mut Wakeups) {
        let census = self.census(load().0);
        let room = &mut self.tail.room;
        room.wake_one(Until::BelowMax, wakeups);
        while census.ctl.worker_count() == 0 && room.wake_one(Until::NoWorkers, wakeups) {}
        if census.is_gridlocked() {
            room.wake_oldest_blocked(wakeups);
        }
        // The worker that has left may have been the one to make the next patrol.
        if room.is_patrolled_by_workers() {
            self.patrol(load, wakeups);
        }
    }

    fn wake_next(&mut self, load: Load<'_>, wakeups: &mut Wakeups) {
        if has_room(self.occupancy()) {
            self.tail.room.wake_oldest(wakeups);
        } else if can_grow(load) {
            self.tail.room.wake_one(Until::BelowMax, wakeups);
        }
    }
}
