//! A map's items that have been submitted and not yet yielded.
//!
//! To watch a task costs more than to submit it. In the input's order only the first matters, so a
//! task is watched only once the consumer has to wait for several things at once.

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
    /// Items are numbered in the order of submission. None before this is unfinished and unwatched.
    first_unwatched: u64,
    submitted: u64,
    yielded: u64,
}

enum Entry<T> {
    /// A result stays in its handle, so that a panic that is never yielded still reaches its scope or
    /// the pool's hook.
    Task(TaskHandle<T>),
    Watched,
    Rejected(RejectReason),
}

impl<T> Entry<T> {
    fn is_ready(&self) -> bool {
        match self {
            Self::Task(handle) => handle.state().is_finished(),
            Self::Watched => false,
            Self::Rejected(_) => true,
        }
    }
}

impl<T> Open<T> {
    pub(super) fn new() -> Self {
        Self {
            order: Order::Input,
            entries: VecDeque::new(),
            watched: Completions::default(),
            first_unwatched: 0,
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

    pub(super) fn add(&mut self, submitted: Result<TaskHandle<T>, RejectReason>) {
        match (submitted, self.order) {
            (Ok(handle), Order::Input) => self.entries.push_back(Entry::Task(handle)),
            (Ok(handle), Order::Completion) => self.watched.insert(self.submitted, handle),
            (Err(reason), _) => self.entries.push_back(Entry::Rejected(reason)),
        }
        self.submitted += 1;
    }

    /// Says whether a result can be yielded.
    pub(super) fn fetch(&mut self) -> bool {
        while !self.entries.front().is_some_and(Entry::is_ready) {
            let Some(Some((number, handle))) =
                (!self.watched.is_empty()).then(|| self.watched.pop())
            else {
                return false;
            };
            match self.order {
                Order::Input => {
                    self.entries[(number - self.yielded) as usize] = Entry::Task(handle)
                }
                Order::Completion => self.entries.push_back(Entry::Task(handle)),
            }
        }
        true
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

    /// Before a wait that any task must end. A `fetch` must follow, for those that have finished.
    pub(super) fn watch_all(&mut self) {
        if self.order == Order::Input {
            for number in self.first_unwatched.max(self.yielded)..self.submitted {
                let entry = &mut self.entries[(number - self.yielded) as usize];
                if !entry.is_ready()
                    && let Entry::Task(handle) = std::mem::replace(entry, Entry::Watched)
                {
                    self.watched.insert(number, handle);
                }
            }
            self.first_unwatched = self.submitted;
        }
    }

    /// Follows a `fetch` that failed. Waits for about `count` tasks to finish, and may return earlier.
    /// A worker runs one of the tasks instead, if no other is free for it.
    pub(super) fn wait(&mut self, count: usize, end: Instant) {
        match self.entries.get(count - 1) {
            Some(Entry::Task(last)) if self.order == Order::Input && !context::is_inside_any() => {
                last.park_until(end);
            }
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
        for entry in self.entries.iter().rev() {
            if let Entry::Task(handle) = entry
                && handle.state().is_pending()
            {
                handle.tracked(|task| task.cancel());
            }
        }
        self.watched.cancel_all();
    }
}
