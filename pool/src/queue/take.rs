//! The workers' side of the queue: announcing, taking, joining and leaving.

use std::mem;
use std::time::Duration;

use ctlpool_core::{Change, Elastic, Patience, Swap, Take};

use super::{Locked, TaskQueue};
use crate::sync::Ordering::Acquire;
use crate::sync::{Instant, Parker, WaitsFor, let_gather};
use crate::task::{Class, Outcome, Phase, Ran, Task};

/// A worker that is woken in vain after a shorter sleep than this searches once more.
const NAP: Duration = Duration::from_micros(200);
/// A worker that has had fewer tasks than this from a block lets more gather, if the queue has room for so many.
const BATCH: usize = 128;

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
        self.completed += mem::take(&mut other.completed);
        self.panicked += mem::take(&mut other.panicked);
    }

    pub(crate) fn count(&mut self, outcome: Outcome) {
        self.completed += 1;
        self.panicked += u64::from(outcome == Outcome::Panicked);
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
    /// Whether this is a worker, rather than a caller that stands in for one.
    pub(crate) is_worker: bool,
    /// Tasks that it ran and has not yet reported.
    pub(crate) tally: Tally,
    /// The last of those, if it has a handle. That resolves in the same action as this thread's next announcement
    /// or the return of its permit, so that a joiner finds the task counted and the worker free.
    pub(crate) ran: Option<Ran>,
    /// When it first slept since its last task. A change of settings does not restart the clock.
    idle_since: Option<Instant>,
    /// It does not time out before this.
    pub(crate) stays_until: Option<Instant>,
    /// How many tasks it has taken from the front blocks since it last needed both locks.
    streak: usize,
}

impl WorkerState {
    /// Hands on, or takes over, what [`count_busy`](TaskQueue::count_busy) has counted for a new worker.
    pub(crate) fn set_busy(&mut self, is_busy: bool) {
        self.status = if is_busy { Status::Busy } else { Status::Free };
    }
}

impl TaskQueue {
    /// Adds a taker. For a busy worker that finds a task, the take is part of the same action, and fills the
    /// empty `slot`.
    #[inline(always)]
    pub(crate) fn announce(&self, worker: &mut WorkerState, slot: &mut Option<Task>) {
        let ran = worker.ran.take();
        let mut head = self.head.lock.lock();
        head.tally.absorb(&mut worker.tally);
        if worker.status == Status::Busy
            && !head.needs_tail
            && let Some(front) = head.fronts.next_block(|| self.hints.stocked.load(Acquire))
            && let Some(task) = front.front_mut()
        {
            self.count_out(task.class());
            task.claim(Phase::Queued);
            // `slot` is `None` here; forgetting it avoids a copy of the task through the stack.
            mem::forget(slot.take());
            *slot = front.pop_front();
            worker.streak += 1;
            return ran.iter().for_each(Ran::publish);
        }
        // The streak stands in for a look at the tail's count, which would slow the submitters.
        let has_caught_up = (1..BATCH).contains(&mem::take(&mut worker.streak));
        if has_caught_up && !head.needs_tail && self.control.capacity() >= BATCH {
            drop(head);
            let_gather();
            head = self.head.lock.lock();
        }
        *slot = self.lock_tail_too(head).announce(worker, &ran);
    }

    pub(crate) fn withdraw(&self) {
        self.tail.lock.lock().takers -= 1;
    }

    /// Ends an announcement: searches for a moment, and then sleeps until the queue has an answer. The worker
    /// chose its `patience` by the settings of `epoch`, and whoever changes those wakes everyone.
    pub(crate) fn take(
        &self,
        worker: &mut WorkerState,
        patience: Patience,
        epoch: u64,
    ) -> Result<Task, Take> {
        self.search(patience != Patience::Poll);
        let (mut bed, mut nap_ends, mut timeout) = (None, None::<Instant>, Instant::NEVER);
        loop {
            let mut locked = self.lock();
            locked.end_search(bed.take());
            let patrol = locked.tail.line.workers_patrol;
            let must_return = self.control.epoch() != epoch || patrol.has_passed();
            let patience = if must_return {
                Patience::Poll
            } else {
                patience
            };
            if let Some(answer) = locked.occupancy().take(patience, timeout.has_passed()) {
                return locked.end_take(worker, answer).ok_or(answer);
            }
            // Others took the tasks that it was woken for. If it slept again at once, each burst of a quick
            // series would pay for a wake-up in vain.
            if nap_ends.take().is_some_and(|end| !end.has_passed()) {
                drop(locked);
                self.search(true);
                continue;
            }
            let parker = Parker::new();
            bed = Some(locked.fall_asleep(patience, &parker));
            let now = Instant::now();
            (nap_ends, timeout) = (Some(now.plus(NAP)), self.timeout(worker, patience, now));
            parker.park(timeout.min(patrol), WaitsFor::Work(self.pool));
        }
    }

    /// When a worker that falls asleep `now` times out.
    fn timeout(&self, worker: &mut WorkerState, patience: Patience, now: Instant) -> Instant {
        let idle_since = *worker.idle_since.get_or_insert(now);
        if patience != Patience::KeepAlive {
            return Instant::NEVER;
        }
        let kept_alive = idle_since.plus(self.control.limits().keep_alive);
        kept_alive.max(worker.stays_until.unwrap_or(Instant::ORIGIN))
    }

    /// Counts a thread that is about to start with a task, or to start a worker with one.
    pub(crate) fn count_busy(&self, worker: &mut WorkerState) {
        self.tail.lock.lock().busy += 1;
        worker.set_busy(true);
    }

    /// Gives back this thread's permit by `swap`, and reports its last task, in one action. If `guarded`, a
    /// worker stays for a task that was queued on its account.
    pub(crate) fn leave(
        &self,
        worker: &mut WorkerState,
        guarded: bool,
        swap: impl FnOnce() -> bool,
    ) -> Swap {
        // Declared first, so that its drop wakes the handle's waiters after the locks are free.
        let _ran: Option<Ran>;
        let mut locked = self.lock();
        if guarded && worker.status == Status::StillTaker {
            let (census, _) = locked.census();
            if census.holds_back(Change::RemoveWorker) && census.queue.len >= census.queue.takers {
                return Swap::Held;
            }
        }
        if !swap() {
            return Swap::Lost;
        }
        match mem::take(&mut worker.status) {
            Status::Free => {}
            Status::Busy => locked.tail.busy -= 1,
            Status::StillTaker => locked.tail.takers -= 1,
        }
        _ran = locked.report(worker);
        locked.permit_returned();
        Swap::Won
    }

    /// Reports the end of a task that its joiner ran.
    #[inline(never)]
    pub(crate) fn end_joined(&self, joiner: &mut WorkerState) {
        let _ran: Option<Ran>;
        let mut locked = self.lock();
        locked.tail.joined -= 1;
        _ran = locked.report(joiner);
    }
}

impl Locked<'_> {
    /// Follows a joiner's claim of a queued task, under these same locks.
    pub(crate) fn begin_joined(&mut self, class: Class) {
        self.tail.joined += 1;
        self.count_tombstone(class);
    }

    /// Counts a thread's tasks, and resolves the last. The caller drops that once the locks are free.
    fn report(&mut self, worker: &mut WorkerState) -> Option<Ran> {
        self.head.tally.absorb(&mut worker.tally);
        self.announce_idleness();
        worker.ran.take().inspect(Ran::publish)
    }

    #[inline(never)]
    fn announce(mut self, worker: &mut WorkerState, ran: &Option<Ran>) -> Option<Task> {
        let status = mem::take(&mut worker.status);
        let was_busy = status == Status::Busy;
        let task = if was_busy { self.pop_for(worker) } else { None };
        if task.is_none() && status != Status::StillTaker {
            self.tail.takers += 1;
            self.tail.busy -= usize::from(was_busy);
            if self.occupancy().len == 0 {
                self.tail.line.stretch.room = Elastic::NONE;
            }
            self.announce_idleness();
        }
        // One taker more or one task less: either makes room for one.
        if status != Status::StillTaker {
            self.made_room();
        }
        ran.iter().for_each(Ran::publish);
        task
    }

    fn end_take(&mut self, worker: &mut WorkerState, answer: Take) -> Option<Task> {
        if self.tail.line.workers_patrol.has_passed() {
            self.patrol();
        }
        if worker.is_worker && matches!(answer, Take::Empty | Take::TimedOut) {
            worker.status = Status::StillTaker;
            return None;
        }
        self.tail.takers -= 1;
        let task = self.pop_for(worker)?;
        self.tail.busy += 1;
        worker.idle_since = None;
        let (queue, queued) = (self.queue, self.occupancy().len);
        let next = queue.wake_one_if(&mut self.tail, |sleepers| sleepers.wake_after_take(queued));
        self.wakeups.add(next);
        // While more exempt tasks are queued than takers wait, only the take makes room.
        if queue.exempt() > 0 {
            self.made_room();
        }
        Some(task)
    }

    fn pop_for(&mut self, worker: &mut WorkerState) -> Option<Task> {
        let mut task = self.pop()?;
        task.claim(Phase::Queued);
        worker.status = Status::Busy;
        Some(task)
    }
}
