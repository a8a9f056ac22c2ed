//! A scope's tasks that have cells: listing them, cancelling them and waiting for them.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::AbortOnUnwind;
use crate::api::Handle;
use crate::sync::Ordering::{AcqRel, Relaxed};
use crate::sync::wait::Wake;
use crate::sync::{Atomic, Instant, Mutex, SetOnce};
use crate::task::{AnyCell, Cells, context, push_pruning};

pub(in crate::api) struct Roster<'a> {
    pool: &'a Handle,
    /// The task whose [descendants](AnyCell::add_descendant) these are.
    root: Option<&'a AnyCell>,
    /// 1 once it is cancelled. It is raised under the lock of `tasks`.
    cancelled: Atomic<usize>,
    /// The first task, if it comes from `forker`. It enters `tasks` only if the waiter must come back to
    /// it, so the usual fork takes no lock.
    fork: SetOnce<Arc<AnyCell>>,
    /// The key of the thread that opened the scope, until it waits. So a fork never comes during the wait.
    forker: Atomic<usize>,
    /// 1 once a task has been listed that `Tasks::waiter` must see to. It is written under the lock.
    has_news: Atomic<usize>,
    /// 1 unless the scope's waiter has come to the last of `tasks`. It is written under the lock too, and
    /// spares the waiter a last look. Whatever task raises it does so before it finishes.
    has_more: Atomic<usize>,
    /// The scope keeps its own list because a handle can be leaked.
    tasks: Mutex<Option<Box<Tasks>>>,
}

/// With the fork, every task that is unfinished, or whose failure nobody has seen.
#[derive(Default)]
struct Tasks {
    /// Those that the scope's waiter has yet to come to, oldest first.
    unseen: Cells,
    /// Those that it has come to, and found with another thread.
    started: Cells,
    /// The one that it is running or waiting for.
    in_hand: Option<Arc<AnyCell>>,
    /// The scope's waiter, while it waits for that one and could run others.
    waiter: Option<Wake>,
}

impl<'a> Roster<'a> {
    #[inline(always)]
    pub(super) fn new(pool: &'a Handle, root: Option<&'a AnyCell>) -> Self {
        Self {
            pool,
            root,
            cancelled: Atomic::default(),
            fork: SetOnce::default(),
            forker: Atomic::<usize>::new(context::thread_key()),
            has_news: Atomic::default(),
            has_more: Atomic::default(),
            tasks: Mutex::default(),
        }
    }

    /// Has `offer` give the task of `cell` to the pool, unless the scope has been cancelled. After an
    /// error, the pool must not have the task.
    #[inline(always)]
    pub(in crate::api) fn enrol<E>(
        &self,
        cell: Arc<AnyCell>,
        offer: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let abort = AbortOnUnwind;
        // Listed only once it is queued, so that the scope's waiter finds it where it can run it.
        let offered = if self.is_cancelled() { Ok(()) } else { offer() };
        let too_late = offered.is_ok().then(|| self.list(cell)).flatten();
        mem::forget(abort);
        if let Some(cell) = too_late
            && !self.pool.tracks(&cell).cancel()
        {
            cell.interrupt();
        }
        offered
    }

    #[inline]
    pub(super) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed) > 0
    }

    /// Returns the cell if the scope has been cancelled.
    #[inline(always)]
    fn list(&self, cell: Arc<AnyCell>) -> Option<Arc<AnyCell>> {
        if let Some(root) = self.root {
            root.add_descendant(self.pool.runtime.id, &cell);
        }
        let may_be_fork =
            self.forker.load(Relaxed) == context::thread_key() && self.has_more.load(Relaxed) == 0;
        let later = if may_be_fork {
            self.fork.set(cell)
        } else {
            Some(cell)
        };
        if let Some(cell) = later {
            return self.list_under_lock(cell);
        }
        // A load could miss a cancel that misses the fork. Of this write and the cancel's, the later
        // sees all that came before the other.
        (self.cancelled.fetch_add(0, AcqRel) > 0).then(|| self.fork.get().cloned())?
    }

    #[inline(never)]
    fn list_under_lock(&self, cell: Arc<AnyCell>) -> Option<Arc<AnyCell>> {
        let mut guard = self.tasks.lock();
        let tasks = guard.get_or_insert_default();
        let too_late = self.is_cancelled().then(|| Arc::clone(&cell));
        // A finished cell that this drops has no handle, so it holds nothing of the user's.
        push_pruning(&mut tasks.unseen, cell, matters);
        self.has_more.store(1, Relaxed);
        if let Some(waiter) = tasks.waiter.take() {
            // The unpark orders this before the waiter's next look.
            self.has_news.store(1, Relaxed);
            drop(guard);
            waiter.deliver();
        }
        too_late
    }

    /// Marks the scope as cancelled. The first call gets its tasks, oldest first, and the fork perhaps twice.
    pub(super) fn cancel(&self) -> Option<Vec<Arc<AnyCell>>> {
        let mut guard = self.tasks.lock();
        let tasks = guard.get_or_insert_default();
        if self.cancelled.fetch_or(1, AcqRel) > 0 {
            return None;
        }
        let seen = tasks.started.iter().chain(&tasks.in_hand);
        let all = self.fork.get().into_iter().chain(seen).chain(&tasks.unseen);
        Some(all.cloned().collect())
    }

    /// Begins the scope's wait. Runs the fork here if it can, and otherwise leaves it to `wait`.
    #[inline(always)]
    pub(super) fn help_fork(&self) {
        self.forker.store(0, Relaxed);
        if let Some(fork) = self.fork.get()
            && matters(fork)
        {
            self.help(fork);
        }
    }

    #[inline(always)]
    fn help(&self, cell: &Arc<AnyCell>) {
        self.pool.tracks(cell).help(Instant::NEVER);
        if matters(cell) {
            self.come_back_to(Arc::clone(cell), VecDeque::push_back);
        }
    }

    #[inline(never)]
    fn come_back_to(&self, cell: Arc<AnyCell>, push: fn(&mut Cells, Arc<AnyCell>)) {
        let mut guard = self.tasks.lock();
        push(&mut guard.get_or_insert_default().started, cell);
        self.has_more.store(1, Relaxed);
    }

    /// Waits until no task is listed, and says whether one was. Those that went wrong go to `failed`.
    #[inline(always)]
    pub(super) fn wait(&self, failed: &mut Vec<Arc<AnyCell>>) -> bool {
        let any = self.has_more.load(Relaxed) > 0;
        if any {
            self.wait_for_listed(failed);
        }
        any
    }

    #[inline(never)]
    fn wait_for_listed(&self, failed: &mut Vec<Arc<AnyCell>>) {
        let mut is_new = false;
        // A task that lists another does so before it finishes.
        while self.has_more.load(Relaxed) > 0
            && let Some(cell) = self.next_task(&mut is_new)
        {
            let task = self.pool.tracks(&cell);
            // Help them all before waiting for any: a running task may need a later one.
            if is_new {
                self.help(&cell);
            } else if task.complete_unless(|| self.has_news.load(Relaxed) > 0) {
                failed.extend(Some(cell).filter(|cell| matters(cell)));
            } else {
                self.come_back_to(cell, VecDeque::push_front);
            }
        }
    }

    /// The task for the scope's waiter to see to. `is_new` says whether it sees it for the first time.
    #[inline(always)]
    fn next_task(&self, is_new: &mut bool) -> Option<Arc<AnyCell>> {
        let mut guard = self.tasks.lock();
        let tasks = guard.get_or_insert_default();
        let mut new = None;
        while new.is_none()
            && let Some(cell) = tasks.unseen.pop_front()
        {
            new = Some(cell).filter(|cell| matters(cell));
        }
        *is_new = new.is_some();
        let next = new.or_else(|| tasks.started.pop_front());
        tasks.in_hand.clone_from(&next);
        let has_more = !tasks.unseen.is_empty() || !tasks.started.is_empty();
        self.has_more.store(has_more.into(), Relaxed);
        tasks.waiter = None;
        if next.is_some() && !*is_new {
            tasks.waiter = context::is_inside(self.pool.runtime.id).then(Wake::this_thread);
            self.has_news.store(0, Relaxed);
        }
        next
    }
}

/// Whether the scope must still wait for this task, or report it.
#[inline]
fn matters(cell: &AnyCell) -> bool {
    let state = cell.state();
    !state.is_finished() || state.has_unjoined_panic() || state.is_cancelled_unnoticed()
}
