//! Tasks that are submitted, waited for and stopped together.

use std::time::Duration;

use crate::api::Handle;
use crate::api::completions::LOOK_AGAIN;
use crate::runtime::{RejectReason, Rejected, WhenFull};
use crate::sync::Instant;
use crate::task::{Class, JoinError, Owner, TaskHandle, context};

/// Tasks that are stopped when their caller leaves, in whatever way.
pub(super) struct Batch<'a, T> {
    pool: &'a Handle,
    deadline: Instant,
    /// `None` if the time ran out before the task was accepted.
    handles: Vec<Option<TaskHandle<T>>>,
    /// Tasks before this index have started.
    next_to_help: usize,
    /// The task that the caller was running when the time ran out.
    overran: Option<usize>,
}

impl<'a, T: Send + 'static> Batch<'a, T> {
    pub(super) fn new(pool: &'a Handle, timeout: Duration) -> Self {
        Self {
            pool,
            deadline: Instant::after(timeout),
            handles: Vec::new(),
            next_to_help: 0,
            overran: None,
        }
    }

    pub(super) fn submit(
        &mut self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<(), Rejected> {
        let when_full = WhenFull::Awaited(self.deadline);
        let in_time = !self.deadline.has_passed();
        let handle = match in_time.then(|| self.pool.submit_with(task, Class::Protected, when_full))
        {
            Some(Ok(handle)) => Some(handle),
            Some(Err(rejected)) if rejected.reason() != RejectReason::Saturated => {
                return Err(rejected);
            }
            Some(Err(_)) | None => None,
        };
        self.handles.push(handle);
        Ok(())
    }
}

impl<T> Batch<'_, T> {
    /// Waits until all have finished, or the time runs out.
    pub(super) fn wait(&mut self) {
        for index in 0..self.handles.len() {
            while !self.deadline.has_passed() {
                let until = self.help();
                let handle = self.handles[index].as_ref();
                let may_wait = context::is_inside_any() && until != Instant::ORIGIN;
                let joined = handle
                    .filter(|_| until == Instant::NEVER)
                    .map(TaskHandle::any_cell);
                let _waiting = may_wait.then(|| self.pool.runtime.note_join(joined.as_ref()));
                if handle.is_none_or(|handle| handle.wait_until(until)) {
                    break;
                }
            }
        }
    }

    /// If this thread works for the pool, runs the next task that no worker is free for. Returns
    /// how long the caller may wait before it calls again.
    fn help(&mut self) -> Instant {
        let runtime = &self.pool.runtime;
        if !context::is_inside(runtime.id) || self.deadline.has_passed() {
            return self.deadline;
        }
        while let Some(slot) = self.handles.get(self.next_to_help) {
            match slot {
                Some(handle) if handle.state().is_pending() => {
                    if !runtime.has_backlog() {
                        return self.deadline.min(Instant::after(LOOK_AGAIN));
                    }
                    handle.tracked(|task| task.help(self.deadline));
                    self.overran = self.deadline.has_passed().then_some(self.next_to_help);
                    self.next_to_help += 1;
                    return Instant::ORIGIN;
                }
                Some(_) | None => self.next_to_help += 1,
            }
        }
        self.deadline
    }

    /// Ends the batch, with a result or an error for each task.
    pub(super) fn results(mut self) -> Vec<Result<T, JoinError>> {
        self.cancel();
        let overran = self.overran;
        let result = |(index, slot): (usize, &mut Option<TaskHandle<T>>)| match slot {
            Some(handle) if !handle.state().is_finished() => Err(JoinError::TIMED_OUT),
            Some(handle) => handle
                .take_result()
                .and_then(|value| match overran == Some(index) {
                    true => Err(JoinError::TIMED_OUT),
                    false => Ok(value),
                }),
            None => Err(JoinError::CANCELLED),
        };
        self.handles.iter_mut().enumerate().map(result).collect()
    }

    /// Newest first, away from the workers.
    fn cancel(&self) {
        for handle in self.handles.iter().rev().flatten() {
            handle.tracked(|task| task.cancel());
        }
    }
}

impl<T> Drop for Batch<'_, T> {
    fn drop(&mut self) {
        // Cancel all first: an interrupted task frees its worker to start another.
        self.cancel();
        self.handles.iter().flatten().for_each(TaskHandle::stop);
    }
}
