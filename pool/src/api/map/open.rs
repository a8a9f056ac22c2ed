//! A map's items that have been submitted and not yet yielded.
//!
//! To watch a task costs more than to submit it. So the newest stay unwatched for as long as they finish
//! in order, and the consumer needs to wait for only one of them.

use std::collections::VecDeque;

use crate::api::completions::Completions;
use crate::runtime::RejectReason;
use crate::sync::Instant;
use crate::task::{JoinError, TaskHandle, context};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Input,
    Completion,
}

pub(super) struct Open<T> {
    pub(super) order: Order,
    /// In the order of yielding. In that of completion, only the finished ones are here.
    entries: VecDeque<Entry<T>>,
    watched: Completions<T>,
    /// The newest, which are in neither of those.
    unwatched: VecDeque<TaskHandle<T>>,
    /// Items are numbered in the order of submission.
    submitted: u64,
    yielded: u64,
}

enum Entry<T> {
    /// It is finished. Its result stays in the handle, so that a panic that is never yielded still
    /// reaches its scope or the pool's hook.
    Task(TaskHandle<T>),
    Watched,
    Rejected(RejectReason),
}

impl<T> Open<T> {
    pub(super) fn new() -> Self {
        Self {
            order: Order::Input,
            entries: VecDeque::new(),
            watched: Completions::default(),
            unwatched: VecDeque::new(),
            submitted: 0,
            yielded: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        (self.submitted - self.yielded) as usize
    }

    pub(super) fn yielded(&self) -> u64 {
        self.yielded
    }

    pub(super) fn add(&mut self, handle: TaskHandle<T>) {
        self.unwatched.push_back(handle);
        self.submitted += 1;
    }

    pub(super) fn add_rejected(&mut self, reason: RejectReason) {
        self.watch_all();
        self.entries.push_back(Entry::Rejected(reason));
        self.submitted += 1;
    }

    /// Says whether a result can be yielded.
    pub(super) fn fetch(&mut self) -> bool {
        while matches!(self.entries.front(), None | Some(Entry::Watched)) {
            let watched = (!self.watched.is_empty()).then(|| self.watched.pop());
            match (watched.flatten(), self.order) {
                (Some((number, handle)), Order::Input) => {
                    self.entries[(number - self.yielded) as usize] = Entry::Task(handle);
                }
                (Some((_, handle)), Order::Completion) => {
                    self.entries.push_back(Entry::Task(handle))
                }
                (None, _) => return self.entries.is_empty() && self.fetch_unwatched(),
            }
        }
        true
    }

    /// Looks at a whole burst at once, so that the cache misses overlap.
    fn fetch_unwatched(&mut self) -> bool {
        let is_finished = |handle: &&TaskHandle<T>| handle.state().is_finished();
        let ready = self.unwatched.iter().take_while(is_finished).count();
        self.entries
            .extend(self.unwatched.drain(..ready).map(Entry::Task));
        ready > 0
    }

    /// Follows a `fetch` that succeeded.
    pub(super) fn take(&mut self) -> Result<T, JoinError> {
        self.yielded += 1;
        match self.entries.pop_front() {
            Some(Entry::Task(mut handle)) => handle.take_result(),
            Some(Entry::Rejected(reason)) => Err(JoinError::rejected(reason)),
            Some(Entry::Watched) | None => unreachable!("`fetch` found a result"),
        }
    }

    pub(super) fn watched(&self) -> &Completions<T> {
        &self.watched
    }

    /// From here on the order of their ends is recorded, and any of them ends a wait.
    pub(super) fn watch_all(&mut self) {
        let numbers = self.submitted - self.unwatched.len() as u64..;
        for (number, handle) in numbers.zip(self.unwatched.drain(..)) {
            self.watched.insert(number, handle);
            if self.order == Order::Input {
                self.entries.push_back(Entry::Watched);
            }
        }
    }

    /// Follows a `fetch` that failed. Waits for about `count` tasks to finish, and may return earlier.
    /// A worker runs one of the tasks instead, if no other is free for it.
    pub(super) fn wait(&mut self, count: usize, end: Instant) {
        let last = (count - 1).checked_sub(self.len() - self.unwatched.len());
        // In the order of completion, a slow task must not hold up the others for long.
        let may_wait_for_one = self.order == Order::Input || end != Instant::NEVER;
        match last.and_then(|index| self.unwatched.get(index)) {
            Some(last) if may_wait_for_one && !context::is_inside_any() => _ = last.park_until(end),
            Some(_) | None => {
                self.watch_all();
                if !self.fetch() {
                    self.watched
                        .wait_for_burst(count.min(self.watched.len()), end);
                }
            }
        }
    }

    /// Cancels the tasks that have not started: the newest first, away from the workers.
    pub(super) fn cancel_all(&self) {
        for handle in self.unwatched.iter().rev() {
            handle.tracked(|task| task.cancel());
        }
        self.watched.cancel_all();
    }
}
