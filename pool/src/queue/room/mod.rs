//! Submitters that wait for room, and workers that wait for a task.
//!
//! Each slot that comes free wakes the oldest submitter, and each returned permit one that could start a
//! worker. The one woken may not use its chance: it may time out, be dropped, or start a worker
//! instead. So when its call ends, it passes the wake-up on. A shutdown or a new setting wakes all.
//!
//! A future that is woken may never be polled again, and then passes nothing on. So while others wait
//! behind it, a *patrol* comes by on a timer, and wakes more of them for as long as room goes unused.
//!
//! An elastic queue stretches when no room comes. The oldest parked thread keeps that time, or else the patrol.
//!
//! All of this is under the queue's tail lock.

mod line;
mod stalls;

use ctlpool_core::{Admit, Comparison, Elastic, Occupancy, Push, Terms, Until, Wait};

pub(super) use self::line::Line;
pub(crate) use self::line::Waiter;
use self::line::{ALL, Patrol, UNTIL_BELOW_MAX, UNTIL_NO_WORKERS, WITHOUT_DEADLINE};
use self::stalls::Joiner;
pub(super) use self::stalls::Stalls;
use super::{Item, Load, Locked, Tail, TaskQueue};
use crate::sync::note::trace;
use crate::sync::wait::{Wake, Wakeups, waking};
use crate::sync::{Instant, Parker, wait_briefly};

/// With no timer for a patrol, up to this many waiters are all woken instead. With more, the wake-ups
/// would grow with the square of their number.
const FEW_WAITERS: usize = 64;

/// What a submitter asks of a wait for room.
pub(crate) struct Request<'a> {
    pub(crate) terms: Terms,
    pub(crate) until: Until,
    pub(crate) load: Load<'a>,
    /// The key of the submitter's thread.
    pub(crate) thread: usize,
    /// A submitter with a deadline never goes beyond the bound.
    pub(crate) has_deadline: bool,
    /// Whether it will wait no longer. Whoever makes this true, other than time, wakes everyone.
    pub(crate) gives_up: &'a dyn Fn() -> bool,
}

impl<T: Item> TaskQueue<T> {
    /// One look for room. If there is no answer yet, `wake` is delivered when there may be one, and
    /// the error is a time at which a thread must look again in any case.
    pub(crate) fn look_for_room(
        &self,
        waiter: &mut Waiter,
        request: &Request<'_>,
        wake: Wake,
    ) -> Result<Wait, Instant> {
        // Both wakers outlive the locks, since their destructors are user code.
        let mut wake = Some(wake);
        let (answer, _outdated) = waking(|wakeups| {
            let mut locked = self.lock();
            locked.unblock(waiter);
            let (turn, outdated) = locked.tail.line.enter(waiter);
            if request.terms.hold_permit() && !request.has_deadline {
                locked
                    .tail
                    .stalls
                    .block(*waiter.blocks.insert(request.thread), turn);
            }
            if let Some(answer) = locked.answer(waiter, request, wakeups) {
                locked.unblock(waiter);
                return (Ok(answer), outdated);
            }
            let (line, wake) = (
                &mut locked.tail.line,
                wake.take().expect("it is taken once"),
            );
            let awaits_stretch = line.elastic.is_some() && !request.has_deadline;
            // Only a patrol stretches the queue for a future, and ends the reservation for another waiter.
            if awaits_stretch && matches!(wake, Wake::Future(_))
                || line.is_first_overdue() && !line.is_first(waiter)
            {
                line.ask_for_patrol(Patrol::default(), wakeups);
            }
            line.park(turn, request.until, request.has_deadline, wake);
            let keeps_time = line.oldest(WITHOUT_DEADLINE) == Some(turn);
            (
                Err(if keeps_time {
                    line.next_stretch()
                } else {
                    Instant::NEVER
                }),
                outdated,
            )
        });
        answer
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

    /// Stops counting a future's worker as blocked, and says whether it was.
    pub(crate) fn unblock(&self, waiter: &mut Waiter) -> bool {
        waiter.blocks.is_some_and(|_| {
            self.lock().unblock(waiter);
            true
        })
    }

    /// Ends a call that has waited, and passes its wake-up on.
    pub(crate) fn leave_line(&self, waiter: &mut Waiter, load: Load<'_>) {
        let _outdated = waking(|wakeups| {
            let mut locked = self.lock();
            locked.unblock(waiter);
            let outdated = locked.tail.line.leave(waiter);
            let next = locked.tail.line.oldest(WITHOUT_DEADLINE);
            _ = locked.offer_room(wakeups) || locked.offer_growth(load, wakeups);
            let line = &mut locked.tail.line;
            // The call may have kept the time of the next stretch, which is then for `next` to keep.
            if let Some(next) = next.filter(|_| line.elastic.is_some() && line.patrol.is_none()) {
                line.wake(next, wakeups);
            }
            outdated
        });
    }

    /// Counts the worker on `thread`, which is about to park until a task of the pool ends. It says
    /// whether that worker, which `can_go_on`, must end a gridlock instead. Either way `end_join` follows.
    pub(crate) fn begin_join(
        &self,
        thread: usize,
        parker: &Parker,
        can_go_on: bool,
        load: Load<'_>,
    ) -> bool {
        waking(|wakeups| {
            let mut locked = self.lock();
            let Tail { line, stalls, .. } = &mut *locked.tail;
            let (turn, unparker) = (line.next_turn(), parker.unparker());
            trace!(Park);
            stalls.set_joiner(
                thread,
                Some(Joiner {
                    turn,
                    unparker,
                    can_go_on,
                }),
            );
            !stalls.is_one_woken(line)
                && locked.resolve_gridlock(can_go_on.then_some(turn), load, wakeups)
        })
    }

    pub(crate) fn end_join(&self, thread: usize) {
        self.tail.lock.lock().stalls.set_joiner(thread, None);
        trace!(Resume);
    }

    /// It would otherwise take a model a thousand pushes.
    #[cfg(feature = "checker")]
    pub(crate) fn make_first_waiter_due(&self) {
        let line = &mut self.tail.lock.lock().line;
        (0..line::MOST_PASSES).for_each(|_| line.slot_taken_by(&Waiter::default()));
    }

    pub(crate) fn wake_submitters(&self) {
        waking(|wakeups| self.lock().tail.line.wake_all(wakeups));
    }

    /// Wakes submitters that wait although they could go on: twice as many each time, unless most of
    /// the last were turned away. Asks for the next patrol if one may be needed.
    pub(crate) fn patrol(&self, load: Load<'_>) {
        waking(|wakeups| {
            let mut locked = self.lock();
            let last = locked.tail.line.patrol.unwrap_or_default();
            let batch = match last.turned_away > last.batch / 2 {
                true => 1,
                false => last.batch.saturating_mul(2).max(1),
            };
            locked.tail.line.stretch_if_due();
            let queue = locked.bounded();
            let is_reserved = locked.as_found_by(&Waiter::default(), queue, wakeups) != queue;
            let mut wake = |_: &usize| {
                !is_reserved && locked.offer_room(wakeups) || locked.offer_growth(load, wakeups)
            };
            let woken = (0..batch).take_while(&mut wake).count();
            let line = &mut locked.tail.line;
            let awaits_stretch =
                line.oldest(WITHOUT_DEADLINE).is_some() && line.next_stretch() != Instant::NEVER;
            line.patrol = None;
            if line.parked() > 0 && (woken > 0 || is_reserved || awaits_stretch) {
                let batch = if woken > 0 { batch } else { 0 };
                line.ask_for_patrol(
                    Patrol {
                        batch,
                        turned_away: 0,
                    },
                    wakeups,
                );
            }
        });
    }

    /// In place of a patrol for which no timer can be had. It returns false, and leaves the patrol to idle
    /// workers, if the waiters are many and there is a worker.
    pub(crate) fn give_up_patrol(&self, load: Load<'_>) -> bool {
        waking(|wakeups| {
            let mut locked = self.lock();
            let line = &mut locked.tail.line;
            let gives_up = line.elastic.is_some()
                || line.parked() <= FEW_WAITERS
                || load().0.worker_count() == 0;
            if gives_up {
                line.elastic.iter_mut().for_each(Elastic::stretch);
                if line.is_first_overdue() {
                    line.pass_over_first();
                }
                line.patrol = None;
                line.wake_all(wakeups);
            }
            gives_up
        })
    }
}

fn has_room(queue: Occupancy, extra: usize) -> bool {
    // Whether a closed queue admits the task is for the submitter to find out.
    let open = Occupancy {
        capacity: queue.capacity.saturating_add(extra),
        closed: false,
        ..queue
    };
    open.push(Admit::IfRoom) == Push::Queued
}

impl<T> Tail<T> {
    pub(super) fn extra_room(&self) -> usize {
        (self.line.elastic).map_or(0, |elastic| elastic.extra(self.capacity))
    }
}

impl<T: Item> Locked<'_, T> {
    fn answer(
        &mut self,
        waiter: &Waiter,
        request: &Request<'_>,
        wakeups: &mut Wakeups,
    ) -> Option<Wait> {
        // This comes first. Otherwise a caller that keeps seeing room, and losing it to others, would
        // retry beyond its deadline.
        if (request.gives_up)() {
            return Some(Wait::GaveUp);
        }
        let (ctl, sizes) = (request.load)();
        let mut census = self.census(ctl);
        census.queue = self.as_found_by(waiter, census.queue, wakeups);
        let line = &mut self.tail.line;
        if !has_room(census.queue, census.extra) {
            line.stretch_if_due();
        }
        // An elastic queue needs no reservation, since it can always take one task more.
        let is_owed_room =
            line.elastic.is_some() && line.is_first_overdue() && line.is_first(waiter);
        census.extra = if is_owed_room {
            usize::MAX
        } else {
            self.tail.extra_room()
        };
        match census.wait_for_room(request.terms, request.until, sizes)? {
            Wait::Exceed if request.has_deadline => None,
            Wait::Exceed if has_room(census.queue, census.extra) => {
                self.tail.line.slot_taken_by(waiter);
                Some(Wait::Exceed)
            }
            Wait::Exceed => {
                (self.resolve_gridlock(waiter.turn, request.load, wakeups)).then_some(Wait::Exceed)
            }
            answer @ (Wait::Retry | Wait::GaveUp) => Some(answer),
        }
    }

    fn unblock(&mut self, waiter: &mut Waiter) {
        if let Some((thread, turn)) = waiter.blocks.take().zip(waiter.turn) {
            self.tail.stalls.unblock(thread, turn);
        }
    }

    fn resolve_gridlock(
        &mut self,
        awake: Option<line::Turn>,
        load: Load<'_>,
        wakeups: &mut Wakeups,
    ) -> bool {
        let Tail { line, stalls, .. } = &mut *self.tail;
        stalls.resolve(load().0.worker_count() as usize, awake, line, wakeups)
    }

    /// The queue as this submitter finds it: without the slot that is reserved for another, if one is.
    pub(super) fn as_found_by(
        &mut self,
        waiter: &Waiter,
        queue: Occupancy,
        wakeups: &mut Wakeups,
    ) -> Occupancy {
        // In a handoff the slot is a worker, which must not sleep beside a submitter that waits.
        let would_idle = self.tail.capacity == 0 && self.tail.asleep.count() > 0;
        let line = &mut self.tail.line;
        if !line.is_first_overdue()
            || line.is_first(waiter)
            || line.elastic.is_some()
            || !has_room(queue, 0)
        {
            return queue;
        }
        if line.keeps_reservation() && !would_idle {
            let len = queue.len + 1;
            return Occupancy { len, ..queue };
        }
        line.pass_over_first();
        line.wake_oldest(ALL, wakeups);
        queue
    }

    /// A task has left the queue, or a taker has come.
    #[inline]
    pub(super) fn made_room(&mut self, wakeups: &mut Wakeups) {
        if !self.tail.line.is_empty() {
            self.offer_room(wakeups);
        }
    }

    /// Wakes the oldest submitter that there is room for, and says whether there was one.
    #[inline(never)]
    fn offer_room(&mut self, wakeups: &mut Wakeups) -> bool {
        let queue = self.bounded();
        if !has_room(queue, self.tail.extra_room()) {
            return false;
        }
        self.tail.line.stretches_at = None;
        let lists = if has_room(queue, 0) {
            ALL
        } else {
            WITHOUT_DEADLINE
        };
        self.tail.line.wake_oldest(lists, wakeups)
    }

    fn offer_growth(&mut self, load: Load<'_>, wakeups: &mut Wakeups) -> bool {
        let (ctl, sizes) = load();
        Comparison::BelowMax.holds(ctl.worker_count(), sizes)
            && self.tail.line.wake_oldest(UNTIL_BELOW_MAX, wakeups)
    }

    /// The pool may now grow, or have no worker, or have only workers that wait.
    pub(super) fn permit_returned(&mut self, load: Load<'_>, wakeups: &mut Wakeups) {
        self.tail.line.wake_oldest(UNTIL_BELOW_MAX, wakeups);
        while load().0.worker_count() == 0 && self.tail.line.wake_oldest(UNTIL_NO_WORKERS, wakeups)
        {
        }
        self.resolve_gridlock(None, load, wakeups);
    }
}
