//! The workers' side of the queue: announcing, taking, joining and leaving.

use std::mem;
use std::time::Duration;

use ctlpool_core::{Change, Elastic, Patience, Priority, Swap, Take};

use super::lanes::skip_tombstones;
use super::{Head, Item, Load, Locked, Role, TaskQueue};
use crate::sync::Ordering::{Acquire, Relaxed};
use crate::sync::wait::{Wakeups, waking};
use crate::sync::{Instant, Parker, WaitsFor, wait_briefly};

/// After a sleep this long, a worker goes back to sleep without a search. A shorter one is a nap.
const TRICKLE: Duration = Duration::from_micros(200);

/// A count of finished tasks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) completed: u64,
    pub(crate) panicked: u64,
}

impl Tally {
    /// Moves the counts of `other` here.
    #[inline(always)]
    pub(crate) fn absorb(&mut self, other: &mut Self) {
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
    /// Whether the settings have changed since the worker chose its patience. Whoever makes this true
    /// wakes everyone.
    pub(crate) outdated: &'a dyn Fn() -> bool,
    /// At this time the take ends without a task, and without a timeout.
    pub(crate) ends_at: Instant,
}

impl<T: Item> TaskQueue<T> {
    /// Adds a taker, and calls `publish` in the same action. For a busy worker that finds a task, the
    /// take is part of that action too, and fills the empty `slot`.
    #[inline(always)]
    pub(crate) fn announce(
        &self,
        worker: &mut WorkerState,
        slot: &mut Option<T>,
        wakeups: &mut Wakeups,
        publish: impl FnOnce(),
    ) {
        let mut head = self.head.lock.lock();
        head.tally.absorb(&mut worker.tally);
        if worker.status == Status::Busy
            && let Some(level) = self.level_in_front(&mut head)
            && let front = &mut head.fronts.blocks[level as usize]
            && let Some(task) = front.front_mut()
        {
            self.count_out(task.role());
            task.claim();
            // `slot` is `None` here; forgetting it avoids a copy of the task through the stack.
            mem::forget(slot.take());
            *slot = front.pop_front();
            return publish();
        }
        let mut locked = self.lock_tail_too(head);
        *slot = locked.announce(worker, wakeups);
        publish();
    }

    /// The level whose front block begins with the next task, if the head lock is enough to take that.
    #[inline(always)]
    fn level_in_front(&self, head: &mut Head<T>) -> Option<Priority> {
        let fronts = &mut head.fronts;
        match (head.needs_tail, head.has_levels) {
            (true, _) => None,
            (false, true) => fronts.choose(self.stocked.load(Acquire)),
            (false, false) => {
                let front = &mut fronts.blocks[Priority::Normal as usize];
                skip_tombstones(front, &mut fronts.tombstones).then_some(Priority::Normal)
            }
        }
    }

    pub(crate) fn withdraw(&self) {
        self.tail.lock.lock().takers -= 1;
    }

    /// Ends an announcement: searches for a moment, and then sleeps until the queue has an answer.
    pub(crate) fn take(&self, worker: &mut WorkerState, idling: Idling<'_>) -> Result<T, Take> {
        self.sleep.begin_search();
        let search = || wait_briefly(|| self.len_hint() > 0 || self.sleep.looks_closed());
        if idling.patience != Patience::Poll && !worker.trickle {
            search();
        }
        let (mut slept, mut timeout, mut nap_ends) = (None, Instant::NEVER, Instant::ORIGIN);
        loop {
            let mut locked = self.lock();
            (self.sleep).end_search(&mut locked.tail.asleep, idling.patience, slept);
            let patience = match (idling.outdated)() || idling.ends_at.has_passed() {
                true => Patience::Poll,
                false => idling.patience,
            };
            if let Some(answer) = locked.occupancy().take(patience, timeout.has_passed()) {
                let stays = idling.is_worker && matches!(answer, Take::Empty | Take::TimedOut);
                return waking(move |wakeups| locked.end_take(worker, stays, wakeups))
                    .ok_or(answer);
            }
            // Others took the tasks that it was woken for. If it slept again at once, each burst of a quick
            // series would pay for a wake-up in vain.
            if slept.is_some() && !nap_ends.has_passed() {
                drop(locked);
                self.sleep.begin_search();
                search();
                slept = None;
                continue;
            }
            let parker = Parker::new();
            slept = Some((self.sleep).fall_asleep(&mut locked.tail.asleep, patience, &parker));
            drop(locked);
            let now = Instant::now();
            let idle_since = *worker.idle_since.get_or_insert(now);
            nap_ends = now.plus(TRICKLE);
            if patience == Patience::KeepAlive {
                timeout = idle_since.plus(idling.keep_alive);
            }
            parker.park(timeout.min(idling.ends_at), WaitsFor::Work(self.pool));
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

    /// Takes a task from the middle for its joiner to run, if `claim` wins it.
    pub(crate) fn begin_joined<R>(
        &self,
        role: Role,
        claim: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        waking(|wakeups| {
            let mut locked = self.lock();
            let task = claim()?;
            locked.tail.joined += 1;
            locked.count_tombstone(role, wakeups);
            Some(task)
        })
    }

    /// Reports the end of a task that its joiner ran, and calls `publish` in the same action.
    pub(crate) fn end_joined(
        &self,
        mut tally: Tally,
        wakeups: &mut Wakeups,
        publish: impl FnOnce(),
    ) {
        let mut locked = self.lock();
        locked.head.tally.absorb(&mut tally);
        locked.tail.joined -= 1;
        locked.announce_idleness(wakeups);
        publish();
    }
}

impl<T: Item> Locked<'_, T> {
    #[inline(never)]
    fn announce(&mut self, worker: &mut WorkerState, wakeups: &mut Wakeups) -> Option<T> {
        let task = match worker.status {
            Status::Busy => self.pop_claimed(),
            Status::Free => None,
            Status::StillTaker => {
                worker.status = Status::Free;
                return None;
            }
        };
        if task.is_none() {
            self.tail.takers += 1;
            if self.occupancy().len == 0 {
                self.tail
                    .line
                    .elastic
                    .iter_mut()
                    .for_each(|elastic| *elastic = Elastic::NONE);
            }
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
        // While more exempt tasks are queued than takers wait, only the take makes room.
        if self
            .queue
            .exempt
            .iter()
            .any(|count| count.load(Relaxed) > 0)
        {
            self.made_room(wakeups);
        }
        Some(task)
    }

    fn pop_claimed(&mut self) -> Option<T> {
        let mut task = self.pop()?;
        task.claim();
        Some(task)
    }
}
