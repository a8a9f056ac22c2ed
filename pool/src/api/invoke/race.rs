//! A batch whose first success ends it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use super::batch::Batch;
use crate::runtime::{Rejected, Submission, WhenFull};
use crate::sync::wait::{self, WaitList, waking};
use crate::sync::{Instant, Mutex, WaitsFor};
use crate::task::{AnyCell, Class, JoinError};

/// A batch whose results are taken in the order in which they come.
pub(super) struct Race<'a, T, E> {
    pub(super) batch: Batch<'a, Result<T, E>>,
    finish_line: Arc<Mutex<FinishLine>>,
    pub(super) errors: Vec<E>,
    pub(super) aborted: Vec<JoinError>,
}

#[derive(Default)]
struct FinishLine {
    /// The indices of the handles that should be polled. The index of the task that is being
    /// submitted, which has no handle yet, means that the queue may have room for it.
    woken: VecDeque<usize>,
    caller: WaitList,
    /// The first task to return `Ok`.
    success: Option<usize>,
    /// The task that the caller is running. It cannot interrupt that one itself.
    helped: Option<Arc<AnyCell>>,
}

struct Runner {
    index: usize,
    finish_line: Arc<Mutex<FinishLine>>,
}

impl task::Wake for Runner {
    fn wake(self: Arc<Self>) {
        let loser = waking(|wakeups| {
            let mut finish_line = self.finish_line.lock();
            finish_line.woken.push_back(self.index);
            wakeups.add_all(&mut finish_line.caller);
            let won = finish_line.success == Some(self.index);
            finish_line.helped.take_if(|_| won)
        });
        if let Some(loser) = loser {
            loser.interrupt();
        }
    }
}

impl<'a, T: Send + 'static, E: Send + 'static> Race<'a, T, E> {
    pub(super) fn new(batch: Batch<'a, Result<T, E>>) -> Self {
        Self {
            batch,
            finish_line: Arc::default(),
            errors: Vec::new(),
            aborted: Vec::new(),
        }
    }

    /// Submits `task` if there is time, and returns the winner if there is one. It waits for room
    /// as a future, because a success must end that wait too, and need not make room.
    pub(super) fn enter(
        &mut self,
        task: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<Option<T>, Rejected> {
        let (index, finish_line) = (self.batch.handles.len(), Arc::clone(&self.finish_line));
        let task = move || task().inspect(|_| _ = finish_line.lock().success.get_or_insert(index));
        let pool = self.batch.pool;
        let (task, handle) = pool.tracked(task, Class::Protected);
        let when_full = WhenFull::Awaited(Instant::NEVER);
        let mut submission = Submission::new(&pool.runtime, task, when_full, pool.priority);
        let waker = self.waker(index);
        while !self.batch.deadline.has_passed() {
            match submission.attempt(&waker, false) {
                Ok(accepted) => {
                    self.batch.handles.push(Some(accepted.map(|()| handle)?));
                    waker.wake();
                    break;
                }
                Err(next_look) => self.park(
                    next_look.min(self.batch.deadline),
                    WaitsFor::Room(pool.runtime.id),
                ),
            };
            if let Some(winner) = self.winner() {
                return Ok(Some(winner));
            }
        }
        Ok(self.winner())
    }

    fn waker(&self, index: usize) -> Waker {
        let finish_line = Arc::clone(&self.finish_line);
        Waker::from(Arc::new(Runner { index, finish_line }))
    }

    pub(super) fn is_open(&self) -> bool {
        self.errors.len() + self.aborted.len() < self.batch.handles.len()
    }

    /// Takes the results that have come, up to the first success.
    pub(super) fn winner(&mut self) -> Option<T> {
        loop {
            let index = self.finish_line.lock().woken.pop_front()?;
            let waker = self.waker(index);
            let Some(Some(handle)) = self.batch.handles.get_mut(index) else {
                continue;
            };
            if let Poll::Ready(result) = handle.poll_result(&waker) {
                self.batch.handles[index] = None;
                match result {
                    Ok(Ok(winner)) => return Some(winner),
                    Ok(Err(error)) => self.errors.push(error),
                    Err(error) => self.aborted.push(error),
                }
            }
        }
    }

    /// Waits for another result, and returns false if the time runs out first.
    pub(super) fn wait(&mut self) -> bool {
        let finish_line = &self.finish_line;
        let until = self.batch.help(|handle, run| {
            let mut line = finish_line.lock();
            if line.success.is_none() {
                line.helped = Some(handle.any_cell());
                drop(line);
                run();
                finish_line.lock().helped = None;
            }
        });
        self.park(until, WaitsFor::AnyTask) || !self.batch.deadline.has_passed()
    }

    fn park(&self, until: Instant, reason: WaitsFor) -> bool {
        wait::park_on(
            &self.finish_line,
            |line| &mut line.caller,
            until,
            reason,
            |line, _| !line.woken.is_empty(),
        )
    }
}
