//! The workers' side of the queue: announcing, taking, joining and leaving.

use std::mem;
use std::time::Duration;

use ctlpool_core::{Change, Leasing, Patience, Source, Swap, Take};

use super::lease::claimed;
use super::{Item, Lease, Load, Locked, PATROL_INTERVAL, TaskQueue};
use crate::sync::Ordering::Relaxed;
use crate::sync::wait::{Wakeups, waking};
use crate::sync::{Instant, WaitsFor, thread, wait_briefly};

/// After a sleep this long, a worker goes back to sleep without a search. A shorter one is a nap.
const TRICKLE: Duration = Duration::from_micros(200);
/// Roughly, to the thread that does the waking.
const WAKE_UP_COST: Duration = Duration::from_micros(2);

/// A count of finished tasks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) completed: u64,
    pub(crate) panicked: u64,
}

impl Tally {
    /// Moves the counts of `other` here.
    #[inline(always)]
    pub(super) fn absorb(&mut self, other: &mut Self) {
        let other = mem::take(other);
        self.completed += other.completed;
        self.panicked += other.panicked;
    }

    #[inline]
    pub(crate) fn count(&mut self, panicked: bool) {
        self.completed += 1;
        self.panicked += u64::from(panicked);
    }
}

/// How the queue counts a thread, besides by its announcements.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Status {
    /// Not at all.
    #[default]
    Free,
    /// It has had a task since it last found the queue empty.
    Busy,
    /// A worker whose take ended without a task, and which is about to announce again or to retire.
    /// It stays a taker meanwhile, or a handoff would be refused beside an idle worker.
    StillTaker,
}

/// One thread's dealings with the queue.
#[derive(Default)]
pub(crate) struct WorkerState {
    status: Status,
    /// Tasks that it ran and has not yet reported.
    pub(crate) tally: Tally,
    /// When it first slept since its last task. A change of settings does not restart the clock.
    idle_since: Option<Instant>,
    /// Whether its last task was so long in coming that a search would only burn CPU.
    trickle: bool,
    /// Whether the search of its next take has begun.
    is_searching: bool,
    leasing: Leasing,
}

impl WorkerState {
    /// For a worker that [`count_busy`](TaskQueue::count_busy) was called for.
    pub(crate) fn busy() -> Self {
        Self {
            status: Status::Busy,
            ..Self::default()
        }
    }
}

/// What a take needs to know of the pool.
pub(crate) struct Idling<'a> {
    pub(crate) patience: Patience,
    pub(crate) keep_alive: Duration,
    /// Whether the taker is a worker, rather than a caller that stands in for one.
    pub(crate) is_worker: bool,
    pub(crate) load: Load<'a>,
    /// Whether the settings have changed since the worker chose its patience and read `keep_alive`.
    pub(crate) outdated: &'a dyn Fn() -> bool,
    /// Whoever makes this true, or `outdated`, wakes everyone.
    pub(crate) may_time_out: &'a dyn Fn() -> bool,
}

impl<T: Item> TaskQueue<T> {
    /// Adds a taker, and calls `publish` in the same action. For a busy worker that finds a task, the
    /// take is part of that action too, and fills the empty `slot`.
    #[inline(always)]
    pub(crate) fn announce(
        &self,
        (worker, lease): (&mut WorkerState, Option<&Lease<T>>),
        slot: &mut Option<T>,
        wakeups: &mut Wakeups,
        mut publish: impl FnMut(Option<&T>),
    ) {
        let (mut must_review, mut must_recall) = (false, false);
        if let Some(lease) = lease.filter(|lease| lease.is_out()) {
            let source = worker.leasing.next_source(|| Instant::now().since_origin());
            must_recall = source == Source::Recall;
            must_review = must_recall || source == Source::Review;
            let is_shared_first = must_review || source == Source::Shared && !self.looks_empty();
            if !is_shared_first {
                #[expect(clippy::redundant_closure, reason = "`&mut publish` is not inlined")]
                lease.pop(
                    source == Source::Oldest,
                    slot,
                    &mut worker.tally,
                    #[inline(always)]
                    |next| publish(next),
                );
            }
            if slot.is_some() {
                return;
            }
        }
        let mut head = self.head.lock.lock();
        head.tally.absorb(&mut worker.tally);
        if worker.status == Status::Busy && !head.needs_tail && !must_review {
            while let Some(task) = head.front.front_mut() {
                if task.claim() {
                    // The slot is empty. Its drop would send the task by way of the stack.
                    mem::forget(slot.take());
                    *slot = head.front.pop_front();
                    self.head.advance();
                    return publish(slot.as_ref());
                }
                head.front.pop_front();
                head.tombstones -= 1;
            }
        }
        let mut locked = self.lock_tail_too(head);
        if must_recall {
            locked.recall_leases();
        }
        *slot = locked.announce(worker, wakeups);
        publish(slot.as_ref());
    }

    pub(crate) fn withdraw(&self) {
        self.tail.lock.lock().takers -= 1;
    }

    /// Begins the search of the take that follows an announcement, if only threads are to be woken first.
    /// A joiner may get this very core, and its next push would wake a second worker on another.
    pub(crate) fn search_early(&self, worker: &mut WorkerState, wakeups: &Wakeups) {
        if wakeups.are_threads() {
            self.sleep.begin_search();
            worker.is_searching = true;
        }
    }

    /// Ends an announcement.
    pub(crate) fn take(&self, worker: &mut WorkerState, idling: Idling<'_>) -> Result<T, Take> {
        let patience = idling.patience;
        if !mem::take(&mut worker.is_searching) {
            self.sleep.begin_search();
        }
        if patience != Patience::Poll && !worker.trickle {
            self.search();
        }
        let (mut slept, mut deadline, mut next_patrol) = (None, Instant::NEVER, Instant::NEVER);
        let mut nap_ends: Option<Instant> = None;
        loop {
            let mut wakeups = Wakeups::default();
            let mut locked = self.lock();
            self.sleep
                .end_search(&mut locked.tail.asleep, patience, slept);
            let patience_now = if (idling.outdated)() {
                Patience::Poll
            } else {
                patience
            };
            let overdue = deadline.has_passed();
            let expired = overdue && (idling.may_time_out)();
            if let Some(answer) = locked.occupancy().take(patience_now, expired) {
                let stays = idling.is_worker && matches!(answer, Take::Empty | Take::TimedOut);
                let task = locked.end_take(worker, stays, &mut wakeups);
                drop(locked);
                wakeups.deliver();
                return task.ok_or(answer);
            }
            next_patrol = match locked.tail.room.is_patrolled_by_workers() {
                true => next_patrol.min(Instant::after(PATROL_INTERVAL)),
                false => Instant::NEVER,
            };
            let patrols = next_patrol.has_passed();
            if patrols {
                next_patrol = Instant::NEVER;
                locked.patrol(idling.load, &mut wakeups);
            }
            // A slot that is held for a waiter must not keep this worker idle.
            if patrols || locked.end_hold(&mut wakeups) {
                drop(locked);
                // A waker is user code, during which this thread neither searches nor sleeps.
                wakeups.deliver();
                self.sleep.begin_search();
                slept = None;
                continue;
            }
            // Others took the tasks that it was woken for. If it slept again at once, each burst of a
            // quick series would pay for a wake-up, and none would gain from it.
            if nap_ends.take().is_some_and(|end| !end.has_passed()) {
                drop(locked);
                self.sleep.begin_search();
                self.search();
                slept = None;
                continue;
            }
            slept = Some(self.sleep.fall_asleep(&mut locked.tail.asleep, patience));
            drop(locked);
            let now = Instant::now();
            nap_ends = Some(now.plus(TRICKLE));
            let idle_since = *worker.idle_since.get_or_insert(now);
            if patience == Patience::KeepAlive {
                deadline = idle_since.plus(idling.keep_alive);
            }
            let until = if overdue { Instant::NEVER } else { deadline };
            thread::park(until.min(next_patrol), WaitsFor::Work(self.pool));
        }
    }

    /// Counts a thread that is about to start with a task, or to start a worker with one.
    pub(crate) fn count_busy(&self, worker: &mut WorkerState) {
        self.tail.lock.lock().busy += 1;
        worker.status = Status::Busy;
    }

    /// Gives back this thread's permit by `swap`, and calls `publish`, in one action. If `guarded`, a
    /// worker stays for a task that was queued on its account.
    pub(crate) fn leave(
        &self,
        worker: &mut WorkerState,
        (load, guarded): (Load<'_>, bool),
        wakeups: &mut Wakeups,
        swap_and_publish: impl FnOnce() -> bool,
    ) -> Swap {
        let mut locked = self.lock();
        if guarded && worker.status == Status::StillTaker {
            let census = locked.census(load().0);
            if census.holds_back(Change::RemoveWorker) && census.queue.len >= census.queue.takers {
                return Swap::Held;
            }
        }
        if !swap_and_publish() {
            return Swap::Lost;
        }
        locked.head.tally.absorb(&mut worker.tally);
        match mem::take(&mut worker.status) {
            Status::Free => {}
            Status::Busy => locked.tail.busy -= 1,
            Status::StillTaker => locked.tail.takers -= 1,
        }
        locked.announce_idleness(wakeups);
        locked.permit_returned(load, wakeups);
        Swap::Won
    }

    /// Takes a task from the middle for its joiner to run, if `claim` wins it. One that `is_leased` is
    /// only moved to the shared queue, for another try.
    pub(crate) fn begin_joined<R>(
        &self,
        is_leased: bool,
        claim: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        waking(|wakeups| {
            let mut locked = self.lock_with_leases();
            if is_leased {
                locked.recall_leases();
                return None;
            }
            let task = claim()?;
            locked.tail.joined += 1;
            locked.count_tombstone(wakeups);
            Some(task)
        })
    }

    /// Reports the end of a task that its joiner ran, and calls `publish` in the same action.
    /// `was_begun` says whether it came from `begin_joined`, rather than from the joiner's lease.
    pub(crate) fn end_joined(
        &self,
        was_begun: bool,
        mut tally: Tally,
        wakeups: &mut Wakeups,
        publish: impl FnOnce(),
    ) {
        let mut locked = self.lock_with_leases();
        locked.head.tally.absorb(&mut tally);
        locked.tail.joined -= usize::from(was_begun);
        locked.announce_idleness(wakeups);
        publish();
    }

    fn search(&self) {
        let pushed = || self.tail.passed.load(Relaxed);
        let before = pushed();
        // A long pause was worth it if tasks came faster than wake-ups could have.
        let flooded = |pause| pause < WAKE_UP_COST * pushed().wrapping_sub(before) as u32;
        wait_briefly(|| !self.looks_empty() || self.sleep.looks_closed(), flooded);
    }
}

impl<T: Item> Locked<'_, T> {
    #[inline(never)]
    fn announce(&mut self, worker: &mut WorkerState, wakeups: &mut Wakeups) -> Option<T> {
        let task = match worker.status {
            Status::Busy => {
                self.review_lease();
                self.pop_claimed().or_else(|| self.steal())
            }
            Status::Free => {
                self.recall_leases();
                None
            }
            Status::StillTaker => {
                worker.status = Status::Free;
                return None;
            }
        };
        if task.is_none() {
            self.tail.takers += 1;
            self.tail.busy -= usize::from(mem::take(&mut worker.status) == Status::Busy);
            self.announce_idleness(wakeups);
        }
        // One taker more or one task less: either makes room for one.
        self.made_room(wakeups);
        task
    }

    fn end_take(
        &mut self,
        worker: &mut WorkerState,
        stays: bool,
        wakeups: &mut Wakeups,
    ) -> Option<T> {
        if stays {
            worker.status = Status::StillTaker;
            return None;
        }
        self.tail.takers -= 1;
        let task = self.pop_claimed()?;
        self.tail.busy += 1;
        worker.status = Status::Busy;
        let idle_since = worker.idle_since.take();
        worker.trickle = idle_since.is_some_and(|since| since.plus(TRICKLE).has_passed());
        let queued = self.occupancy().len;
        wakeups.add(self.queue.sleep.after_take(&mut self.tail.asleep, queued));
        Some(task)
    }

    fn pop_claimed(&mut self) -> Option<T> {
        self.pop().map(claimed)
    }
}
