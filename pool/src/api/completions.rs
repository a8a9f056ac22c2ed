//! Tasks in the order in which they finish. Task sets, maps and races all wait here.
//!
//! Each task's cell has a waker, which puts the task's slot on the shared *line* when it finishes.
//! Everything else belongs to the one consumer. The line has one lock, under which no other is taken.

use std::any::Any;
use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Weak};
use std::task::{self, Waker};
use std::time::Duration;

use crate::runtime::{Rejected, Submission};
use crate::sync::wait::{self, Ticket, WaitList, waking};
use crate::sync::{Instant, Mutex, PoolId, WaitsFor};
use crate::task::{AnyCell, Owner, Phase, TaskHandle, Tracked, context};

/// A worker that is free for a task may still be one whose thread then fails to start.
pub(super) const LOOK_AGAIN: Duration = Duration::from_millis(10);
/// A set that has held more tasks than this gives its memory back when it is empty.
const KEPT_LEN: usize = 1024;

pub(super) struct Completions<T> {
    slots: Vec<Slot<T>>,
    free: Vec<usize>,
    line: Arc<Line>,
    /// Slots taken from the line, so that a burst of results costs one lock.
    finished: VecDeque<usize>,
    /// Slots whose tasks may be queued, for a consumer that is a worker to run.
    unstarted: VecDeque<usize>,
    /// Those that the thread `helper` could not run, as it does not work for their pool.
    foreign: Vec<usize>,
    helper: usize,
    /// The pools that the tasks were given to.
    pools: Vec<Weak<dyn Owner>>,
    /// The entry of the waker from the last poll.
    ticket: Option<Ticket>,
}

struct Slot<T> {
    /// With the number that the consumer gave it. A newer task has a higher one.
    task: Option<(u64, TaskHandle<T>)>,
    /// Whether it is in `unstarted`, and in `foreign`, which therefore never outgrow the slots.
    is_listed: bool,
    is_foreign: bool,
}

#[derive(Default)]
struct Line(Mutex<News>);

#[derive(Default)]
struct News {
    finished: VecDeque<usize>,
    /// Slots whose tasks have reached a queue late, from a timer or another pool.
    queued: Vec<usize>,
    /// The queue may have room for the task that the consumer is submitting.
    has_room: bool,
    /// The consumer is woken when so many have finished.
    wanted: usize,
    consumer: WaitList,
}

impl News {
    fn is_worth_waking(&self) -> bool {
        self.finished.len() >= self.wanted.max(1) || !self.queued.is_empty() || self.has_room
    }
}

impl Line {
    fn report(&self, change: impl FnOnce(&mut News)) {
        waking(|wakeups| {
            let mut news = self.0.lock();
            change(&mut news);
            if news.is_worth_waking() {
                wakeups.add_all(&mut news.consumer);
            }
        });
    }
}

/// As a waker, the line is a submission's.
impl task::Wake for Line {
    fn wake(self: Arc<Self>) {
        self.report(|news| news.has_room = true);
    }
}

/// The waker of one task. It reports the task as finished exactly once.
struct Watcher {
    slot: usize,
    cell: Weak<AnyCell>,
    line: Arc<Line>,
}

impl Watcher {
    /// Returns the task's phase, and waits for its next change unless it is finished.
    fn watch(self: &Arc<Self>, cell: &AnyCell) -> Phase {
        if cell.state().is_finished() || cell.poll(&mut None, &Waker::from(Arc::clone(self))) {
            self.line.report(|news| news.finished.push_back(self.slot));
            return Phase::Finished;
        }
        cell.state().phase()
    }
}

impl task::Wake for Watcher {
    /// A cell also wakes its waiters when the task is interrupted or queued. If the consumer had to
    /// renew the watch then, tasks that finished before it came would lose their order.
    fn wake(self: Arc<Self>) {
        if let Some(cell) = self.cell.upgrade()
            && self.watch(&cell) == Phase::Queued
        {
            self.line.report(|news| news.queued.push(self.slot));
        }
    }
}

impl<T> Default for Completions<T> {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
            line: Arc::default(),
            finished: VecDeque::new(),
            unstarted: VecDeque::new(),
            foreign: Vec::new(),
            helper: 0,
            pools: Vec::new(),
            ticket: None,
        }
    }
}

impl<T> Completions<T> {
    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn insert(&mut self, number: u64, handle: TaskHandle<T>) {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(Slot {
                task: None,
                is_listed: false,
                is_foreign: false,
            });
            self.slots.len() - 1
        });
        let owner = handle.first_owner();
        if !self.pools.iter().any(|pool| pool.ptr_eq(owner)) {
            self.pools.retain(|pool| pool.strong_count() > 0);
            self.pools.push(Weak::clone(owner));
        }
        handle.tracked(|task| {
            let (cell, line) = (Arc::downgrade(task.cell), Arc::clone(&self.line));
            Arc::new(Watcher { slot, cell, line }).watch(task.cell);
        });
        self.slots[slot].task = Some((number, handle));
        self.list(slot);
    }

    fn list(&mut self, index: usize) {
        if let Some(slot) = self.slots.get_mut(index)
            && !mem::replace(&mut slot.is_listed, true)
        {
            self.unstarted.push_back(index);
        }
    }

    /// Removes the task that finished first, if one has.
    pub(super) fn pop(&mut self) -> Option<(u64, TaskHandle<T>)> {
        if self.finished.is_empty() {
            let queued = {
                let mut news = self.line.0.lock();
                mem::swap(&mut news.finished, &mut self.finished);
                mem::take(&mut news.queued)
            };
            queued.into_iter().for_each(|slot| self.list(slot));
        }
        let slot = self.finished.pop_front()?;
        let task = self.slots[slot].task.take();
        self.free.push(slot);
        if self.is_empty() && self.slots.len() > KEPT_LEN {
            self.free_memory();
        }
        task
    }

    /// The line stays, as a submission may be waiting on it.
    fn free_memory(&mut self) {
        (self.slots, self.free, self.finished) = Default::default();
        (self.unstarted, self.foreign) = Default::default();
        self.line.0.lock().finished = VecDeque::new();
    }

    /// Cancels the tasks that have not started: the newest first, away from the workers.
    pub(super) fn cancel_all(&self) {
        let mut tasks: Vec<_> = self.slots.iter().flat_map(|slot| &slot.task).collect();
        tasks.sort_unstable_by_key(|(number, _)| *number);
        for (_, handle) in tasks.into_iter().rev() {
            handle.tracked(|task| task.cancel());
        }
    }

    /// Cancels them, and interrupts the others.
    pub(super) fn stop_all(&self) {
        // Cancel all first: an interrupted task frees its worker to start another.
        self.cancel_all();
        let tasks = self.slots.iter().flat_map(|slot| &slot.task);
        tasks.for_each(|(_, handle)| handle.stop());
    }

    /// Follows a `pop` that found nothing. Waits for a task to finish, and may return earlier. A
    /// worker runs one of the tasks instead, if no other is free for it.
    pub(super) fn wait(&mut self) {
        self.wait_for_burst(1, Instant::NEVER);
    }

    /// As `wait`, for `wanted` tasks. Its end does not interrupt a task that this thread runs.
    pub(super) fn wait_for_burst(&mut self, wanted: usize, end: Instant) {
        self.wait_with(wanted, end, |task| _ = task.help(Instant::NEVER));
    }

    /// As `wait_for_burst`, and leaves it to `run` to run the task.
    pub(super) fn wait_with(&mut self, wanted: usize, end: Instant, run: impl FnOnce(Tracked<'_>)) {
        if !context::is_inside_any() {
            return self.park(wanted, end, WaitsFor::AnyTask);
        }
        if let Some(next_look) = self.help(run) {
            let pools = self.pools.iter().filter_map(Weak::upgrade);
            let _waiting: Vec<Box<dyn Any>> = pools.map(|pool| pool.note_join(None)).collect();
            self.park(wanted, next_look.min(end), WaitsFor::AnyTask);
        }
    }

    /// Returns how long this thread may wait, unless it has run a task.
    fn help(&mut self, run: impl FnOnce(Tracked<'_>)) -> Option<Instant> {
        if mem::replace(&mut self.helper, context::thread_key()) != self.helper {
            for index in mem::take(&mut self.foreign) {
                self.slots[index].is_foreign = false;
                self.list(index);
            }
        }
        while let Some(index) = self.unstarted.pop_front() {
            let slot = &mut self.slots[index];
            let queued = slot.task.as_ref().and_then(|(_, handle)| {
                let (pool, has_backlog) = handle.tracked(|task| task.queued_in())?;
                Some((handle, pool, has_backlog))
            });
            match queued {
                None => slot.is_listed = false,
                Some((_, pool, _)) if !context::is_inside(pool) => {
                    slot.is_listed = false;
                    if !mem::replace(&mut slot.is_foreign, true) {
                        self.foreign.push(index);
                    }
                }
                Some((_, _, false)) => {
                    self.unstarted.push_front(index);
                    return Some(Instant::after(LOOK_AGAIN));
                }
                Some((handle, _, true)) => {
                    slot.is_listed = false;
                    handle.tracked(run);
                    return None;
                }
            }
        }
        Some(Instant::NEVER)
    }

    /// As `Submission::attempt`. After an error, `wait_for_room` ends when there may be room.
    pub(super) fn attempt(
        &self,
        submission: &mut Submission<'_>,
    ) -> Result<Result<(), Rejected>, Instant> {
        submission.attempt(&Waker::from(Arc::clone(&self.line)), false)
    }

    /// Follows a `pop` that found nothing, and also ends when a task finishes.
    pub(super) fn wait_for_room(&self, pool: PoolId, deadline: Instant) {
        self.park(1, deadline, WaitsFor::Room(pool));
    }

    /// Only waits. Woken by `Line::report`.
    pub(super) fn park(&self, wanted: usize, deadline: Instant, reason: WaitsFor) {
        let has_news = |news: &mut News, _| {
            news.wanted = wanted;
            news.is_worth_waking() | mem::take(&mut news.has_room)
        };
        let line = &self.line.0;
        wait::park_on(line, |news| &mut news.consumer, deadline, reason, has_news);
    }

    /// Follows a `pop` that found nothing. Says whether to try again, or else has `waker` woken when
    /// it is time to.
    pub(super) fn poll(&mut self, waker: &Waker) -> bool {
        let has_news = |news: &mut News| {
            news.wanted = 1;
            !news.finished.is_empty()
        };
        let (line, ticket) = (&self.line.0, &mut self.ticket);
        wait::poll_on(line, |news| &mut news.consumer, ticket, waker, has_news)
    }
}

impl<T> Drop for Completions<T> {
    fn drop(&mut self) {
        // Tasks that go on keep the line, which must not keep the user's waker.
        if let Some(ticket) = self.ticket {
            wait::leave(&self.line.0, |news| &mut news.consumer, ticket);
        }
    }
}
