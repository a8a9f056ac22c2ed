//! A scope's tasks that have cells: listing them, cancelling them and waiting for them.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::AbortOnUnwind;
use crate::api::Handle;
use crate::sync::Ordering::Relaxed;
use crate::sync::wait::Wake;
use crate::sync::{Atomic, Instant, Mutex};
use crate::task::{AnyCell, context};

pub(in crate::api) struct Roster<'a> {
    pool: &'a Handle,
    /// The task whose [descendants](AnyCell::add_descendant) these are.
    root: Option<&'a AnyCell>,
    /// 1 once it is cancelled. It is written under the lock of `tasks`.
    cancelled: Atomic<usize>,
    /// 1 once a task has been listed that `Tasks::waiter` must see to. It is written under that lock too.
    has_news: Atomic<usize>,
    /// 1 unless the scope's waiter has come to the last task. It is written under that lock too, and
    /// spares the waiter a last look. Whatever task raises it does so before it finishes.
    has_more: Atomic<usize>,
    /// The scope keeps its own list because a handle can be leaked.
    tasks: Mutex<Tasks>,
}

/// Every task that is unfinished, or whose failure nobody has seen.
#[derive(Default)]
struct Tasks {
    /// Those that the scope's waiter has yet to come to, oldest first. A fork of one task allocates no list.
    first: Option<Arc<AnyCell>>,
    later: VecDeque<Arc<AnyCell>>,
    /// Those that it has come to, and found with another thread.
    started: VecDeque<Arc<AnyCell>>,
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
    fn list(&self, cell: Arc<AnyCell>) -> Option<Arc<AnyCell>> {
        if let Some(root) = self.root {
            root.add_descendant(self.pool.runtime.id, &cell);
        }
        let mut tasks = self.tasks.lock();
        let too_late = self.is_cancelled().then(|| Arc::clone(&cell));
        tasks.push(cell);
        self.has_more.store(1, Relaxed);
        if let Some(waiter) = tasks.waiter.take() {
            // The unpark orders this before the waiter's next look.
            self.has_news.store(1, Relaxed);
            drop(tasks);
            waiter.deliver();
        }
        too_late
    }

    /// Marks the scope as cancelled. The first call gets its tasks, oldest first.
    pub(super) fn cancel(&self) -> Option<Vec<Arc<AnyCell>>> {
        let tasks = self.tasks.lock();
        if self.is_cancelled() {
            return None;
        }
        self.cancelled.store(1, Relaxed);
        let seen = tasks.started.iter().chain(&tasks.in_hand);
        let unseen = tasks.first.iter().chain(&tasks.later);
        Some(seen.chain(unseen).cloned().collect())
    }

    /// Waits until no task is listed, and says whether one was. Those that went wrong go to `failed`.
    pub(super) fn wait(&self, failed: &mut Vec<Arc<AnyCell>>) -> bool {
        let any = self.has_more.load(Relaxed) > 0;
        let (mut is_new, mut must_look) = (false, false);
        // A task that lists another does so before it finishes.
        while (mem::take(&mut must_look) || self.has_more.load(Relaxed) > 0)
            && let Some(cell) = self.next_task(&mut is_new)
        {
            let task = self.pool.tracks(&cell);
            // Help them all before waiting for any: a running task may need a later one.
            if is_new {
                task.help(Instant::NEVER);
                if matters(&cell) {
                    self.tasks.lock().started.push_back(cell);
                    must_look = true;
                }
            } else if task.complete_unless(|| self.has_news.load(Relaxed) > 0) {
                failed.extend(Some(cell).filter(|cell| matters(cell)));
            } else {
                self.tasks.lock().started.push_front(cell);
                must_look = true;
            }
        }
        any
    }

    /// The task for the scope's waiter to see to. `is_new` says whether it sees it for the first time.
    #[inline(always)]
    fn next_task(&self, is_new: &mut bool) -> Option<Arc<AnyCell>> {
        let mut tasks = self.tasks.lock();
        let mut new = tasks.first.take().filter(|cell| matters(cell));
        while new.is_none()
            && let Some(cell) = tasks.later.pop_front()
        {
            new = Some(cell).filter(|cell| matters(cell));
        }
        *is_new = new.is_some();
        let next = new.or_else(|| tasks.started.pop_front());
        tasks.in_hand.clone_from(&next);
        let has_more = !tasks.later.is_empty() || !tasks.started.is_empty();
        self.has_more.store(has_more.into(), Relaxed);
        tasks.waiter = None;
        if next.is_some() && !*is_new {
            tasks.waiter = context::is_inside(self.pool.runtime.id).then(Wake::this_thread);
            self.has_news.store(0, Relaxed);
        }
        next
    }
}

impl Tasks {
    #[inline(always)]
    fn push(&mut self, cell: Arc<AnyCell>) {
        if self.first.is_none() && self.later.is_empty() {
            return self.first = Some(cell);
        }
        // Pruning before the list grows keeps it in proportion to the unfinished tasks. A finished
        // cell that this drops has no handle, so it holds nothing of the user's.
        if self.later.len() == self.later.capacity() {
            self.later.retain(|cell| matters(cell));
            self.later.reserve(self.later.len());
        }
        self.later.push_back(cell);
    }
}

/// Whether the scope must still wait for this task, or report it.
#[inline]
fn matters(cell: &AnyCell) -> bool {
    let state = cell.state();
    !state.is_finished() || state.has_unjoined_panic() || state.is_cancelled_unnoticed()
}
