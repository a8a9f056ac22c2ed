//! The workers' side of the queue: announcing, searching, sleeping and leaving.
//!
//! No task waits beside a sleeping worker, because whenever the tail lock is free,
//!
//! ```text
//! a task is queued and a taker sleeps  =>  a taker is searching
//! ```
//!
//! Only a push or the end of a search can break this, and both call [`TaskQueue::rouse`]. A taker
//! goes to sleep only on an empty queue. So a stream of pushes costs one wake-up, not one each.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ctlpool_core::{Patience, Peek, Take};

use super::{Head, Locked, Tail, TaskQueue};
use crate::stats::Tally;
use crate::sys::{self, Instant};
use crate::task::Task;
use crate::wait::{Deadline, Ticket, WaitList, Wake, Wakeups, waking};

/// After a sleep this long, a worker goes back to sleep without a search.
const TRICKLE: Duration = Duration::from_micros(200);
/// Roughly, to the thread that does the waking.
const WAKE_UP_COST: Duration = Duration::from_micros(2);

/// How the queue counts a thread, besides as a taker.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Standing {
    /// Not at all.
    #[default]
    Free,
    /// It has had a task since it last found the queue empty.
    Busy,
    /// Its take ended without a task. Before it runs any user code or waits for anything, it will
    /// announce again or give back its count.
    Undecided,
}

/// One thread's dealings with the queue.
#[derive(Default)]
pub(crate) struct Seat {
    pub(crate) standing: Standing,
    /// Tasks that it ran and has not yet reported.
    pub(crate) tally: Tally,
    /// When it first slept since its last task. A change of settings does not restart the clock.
    idle_since: Option<Instant>,
    /// Whether its last task was so long in coming that a search would only burn CPU.
    trickle: bool,
}

impl TaskQueue {
    /// Adds a taker. For a busy worker that finds a task, the take follows in the same action, and
    /// fills the empty `slot`.
    #[inline(always)]
    pub(crate) fn announce(&self, seat: &mut Seat, slot: &mut Option<Task>, wakeups: &mut Wakeups) {
        let mut head = self.head.lock.lock();
        head.report(&mut seat.tally);
        // One taker more or one task less: either makes room for one.
        wakeups.add_oldest(&mut head.submitters);
        if seat.standing == Standing::Busy && !head.front.is_empty() {
            *slot = head.front.pop_front();
            self.head.advance(1);
        } else {
            *slot = self.lock_tail_too(head).announce(seat, wakeups);
        }
    }

    pub(crate) fn withdraw(&self) {
        self.tail.lock.lock().takers -= 1;
    }

    /// Ends an announcement. `outdated` says whether the settings have changed since the worker
    /// chose its patience and read `keep_alive`.
    pub(crate) fn take(
        &self,
        seat: &mut Seat,
        patience: Patience,
        keep_alive: Duration,
        outdated: impl Fn() -> bool,
    ) -> Result<Task, Take> {
        // A push that misses this only wakes one sleeper too many.
        self.searching.fetch_add(1, Relaxed);
        if patience != Patience::Poll && !seat.trickle {
            self.search();
        }
        let mut ticket: Option<Ticket> = None;
        let mut deadline = Deadline::NEVER;
        loop {
            let mut locked = self.lock();
            let sleepers = locked.tail.sleepers(patience);
            // Whoever took this thread off the list counted it as searching.
            if ticket.and_then(|ticket| sleepers.remove(ticket)).is_none() {
                self.searching.fetch_sub(1, Relaxed);
            }
            let answer = match locked.occupancy().peek() {
                Peek::Covered | Peek::Backlog => Take::Task,
                Peek::Drained => Take::Closed,
                Peek::Empty if patience == Patience::Poll || outdated() => Take::Empty,
                Peek::Empty if deadline.has_passed() => Take::TimedOut,
                Peek::Empty => {
                    // Woken by `rouse` and by `wake_everyone`.
                    ticket = Some(locked.tail.sleepers(patience).add(Wake::this_thread()));
                    drop(locked);
                    let idle_since = *seat.idle_since.get_or_insert_with(Instant::now);
                    if patience == Patience::KeepAlive {
                        deadline = Deadline::since(idle_since, keep_alive);
                    }
                    deadline.park();
                    continue;
                }
            };
            return waking(|wakeups| locked.end_take(seat, wakeups)).ok_or(answer);
        }
    }

    /// Counts the worker that is about to start with a task.
    pub(crate) fn stand_busy(&self, seat: &mut Seat) {
        self.tail.lock.lock().stand(seat, Standing::Busy);
    }

    /// Follows the return of this thread's count, which may let blocked submitters grow the pool.
    pub(crate) fn leave(&self, seat: &mut Seat, wakeups: &mut Wakeups) {
        let mut locked = self.lock();
        locked.head.report(&mut seat.tally);
        locked.tail.stand(seat, Standing::Free);
        locked.announce_idleness(wakeups);
        wakeups.add_all(&mut locked.head.submitters);
    }

    /// Counts tasks that ran outside a worker's loop.
    pub(crate) fn report(&self, tally: &mut Tally) {
        self.head.lock.lock().report(tally);
    }

    /// Given that a task is queued, chooses a sleeper to wake if one is needed.
    #[inline(always)]
    pub(super) fn rouse(&self, tail: &mut Tail) -> Option<Wake> {
        let nobody_sleeps = tail.timed.is_empty() && tail.untimed.is_empty();
        // The tail lock orders this load after every decrement.
        if nobody_sleeps || self.searching.load(Relaxed) > 0 {
            return None;
        }
        self.choose_sleeper(tail)
    }

    /// The newest, so that the others can time out. Untimed sleepers come first: they fell asleep
    /// before the pool grew, and would leave all the work to the workers that ought to time out.
    pub(super) fn choose_sleeper(&self, tail: &mut Tail) -> Option<Wake> {
        let untimed = tail.untimed.pop_newest();
        let sleeper = untimed.or_else(|| tail.timed.pop_newest())?;
        self.searching.fetch_add(1, Relaxed);
        Some(sleeper)
    }

    fn search(&self) {
        let pushed = || self.tail.passed.load(Relaxed);
        let before = pushed();
        // A long pause was worth it if tasks came faster than wake-ups could have.
        let flooded = |pause| pause < WAKE_UP_COST * pushed().wrapping_sub(before) as u32;
        sys::linger(|| !self.looks_empty(), flooded);
    }

    /// A hint, without a lock.
    pub(super) fn looks_empty(&self) -> bool {
        self.tail.passed.load(Relaxed) == self.head.passed.load(Relaxed)
    }
}

impl Locked<'_> {
    #[inline(never)]
    fn announce(mut self, seat: &mut Seat, wakeups: &mut Wakeups) -> Option<Task> {
        if seat.standing == Standing::Busy
            && let Some(task) = self.pop()
        {
            return Some(task);
        }
        self.tail.takers += 1;
        self.tail.stand(seat, Standing::Free);
        self.announce_idleness(wakeups);
        None
    }

    fn end_take(mut self, seat: &mut Seat, wakeups: &mut Wakeups) -> Option<Task> {
        self.tail.takers -= 1;
        let Some(task) = self.pop() else {
            self.tail.stand(seat, Standing::Undecided);
            return None;
        };
        self.tail.stand(seat, Standing::Busy);
        let idle_since = seat.idle_since.take();
        seat.trickle = idle_since.is_some_and(|since| Deadline::since(since, TRICKLE).has_passed());
        if self.occupancy().len > 0 {
            wakeups.add(self.queue.rouse(&mut self.tail));
        }
        Some(task)
    }
}

impl Head {
    #[inline(always)]
    fn report(&mut self, tally: &mut Tally) {
        let tally = mem::take(tally);
        self.tally.completed += tally.completed;
        self.tally.panicked += tally.panicked;
    }
}

impl Tail {
    fn stand(&mut self, seat: &mut Seat, standing: Standing) {
        match mem::replace(&mut seat.standing, standing) {
            Standing::Free => {}
            Standing::Busy => self.busy -= 1,
            Standing::Undecided => self.undecided -= 1,
        }
        match standing {
            Standing::Free => {}
            Standing::Busy => self.busy += 1,
            Standing::Undecided => self.undecided += 1,
        }
    }

    fn sleepers(&mut self, patience: Patience) -> &mut WaitList {
        match patience {
            Patience::Poll | Patience::KeepAlive => &mut self.timed,
            Patience::Forever => &mut self.untimed,
        }
    }
}
