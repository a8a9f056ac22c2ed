//! Tasks that are submitted, waited for and stopped together.

use std::time::Duration;

use ctlpool_core::Peek;

use crate::context;
use crate::error::{RejectReason, Rejected};
use crate::handle::Handle;
use crate::submit::WhenFull;
use crate::task_handle::TaskHandle;
use crate::wait::Deadline;

/// A worker that is free for a task may still be one whose thread then fails to start.
const LOOK_AGAIN: Duration = Duration::from_millis(10);

/// Tasks that are stopped when their caller leaves, in whatever way.
pub(super) struct Batch<'a, T> {
    pub(super) pool: &'a Handle,
    pub(super) deadline: Deadline,
    /// `None` once the result is taken, or if the time ran out before the task was accepted.
    pub(super) handles: Vec<Option<TaskHandle<T>>>,
    /// Tasks before this index have started.
    next_to_help: usize,
}

impl<'a, T: Send + 'static> Batch<'a, T> {
    pub(super) fn new(pool: &'a Handle, timeout: Duration) -> Self {
        Self {
            pool,
            deadline: Deadline::after(timeout),
            handles: Vec::new(),
            next_to_help: 0,
        }
    }

    pub(super) fn submit(
        &mut self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<(), Rejected> {
        let when_full = WhenFull::WaitOrRun(self.deadline);
        let in_time = !self.deadline.has_passed();
        let handle = match in_time.then(|| self.pool.submit_with(task, when_full)) {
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
                let until = self.help(TaskHandle::help);
                let handle = self.handles[index].as_ref();
                if handle.is_none_or(|handle| handle.wait_until(until)) {
                    break;
                }
            }
        }
    }

    /// If this thread works for the pool, gives `run` the next task that no worker is free for.
    /// Returns how long the caller may wait before it calls again.
    pub(super) fn help(&mut self, run: impl FnOnce(&TaskHandle<T>)) -> Deadline {
        let shared = &self.pool.shared;
        if !context::is_inside(shared) || self.deadline.has_passed() {
            return self.deadline;
        }
        while let Some(slot) = self.handles.get(self.next_to_help) {
            match slot {
                Some(handle) if handle.is_pending() => {
                    if shared.queue.peek() != Peek::Backlog {
                        return self.deadline.or_sooner(Deadline::after(LOOK_AGAIN));
                    }
                    self.next_to_help += 1;
                    run(handle);
                    return Deadline::after(Duration::ZERO);
                }
                Some(_) | None => self.next_to_help += 1,
            }
        }
        self.deadline
    }

    /// Newest first, away from the workers.
    pub(super) fn cancel(&self) {
        for handle in self.handles.iter().rev().flatten() {
            handle.cancel();
        }
    }
}

impl<T> Drop for Batch<'_, T> {
    fn drop(&mut self) {
        // Cancel all first: an interrupted task frees its worker to start another.
        self.cancel();
        self.handles
            .iter()
            .flatten()
            .for_each(TaskHandle::interrupt);
    }
}
