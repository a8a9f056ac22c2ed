//! A batch whose first success ends it.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::InvokeAnyError;
use crate::api::Handle;
use crate::api::completions::Completions;
use crate::runtime::{Rejected, Submission, WhenFull};
use crate::sync::{Instant, Mutex};
use crate::task::{AnyCell, Class, JoinError};

/// Its tasks are stopped when the caller leaves, in whatever way.
pub(super) struct Race<'a, T, E> {
    pool: &'a Handle,
    deadline: Instant,
    /// A success that came second, or too late, is `Ok(None)`.
    running: Completions<Result<Option<T>, E>>,
    finish_line: Arc<Mutex<FinishLine>>,
    errors: Vec<E>,
    aborted: Vec<JoinError>,
}

#[derive(Default)]
struct FinishLine {
    is_won: bool,
    /// The task that the caller is running. It cannot interrupt that one itself.
    helped: Option<Arc<AnyCell>>,
}

/// Says whether this success is the first. The task that it interrupts may well finish before this
/// one, and must not win with the little that it has done.
fn cross(finish_line: &Mutex<FinishLine>) -> bool {
    let (was_won, helped) = {
        let mut line = finish_line.lock();
        (mem::replace(&mut line.is_won, true), line.helped.take())
    };
    helped.inspect(|helped| helped.interrupt());
    !was_won
}

impl<'a, T: Send + 'static, E: Send + 'static> Race<'a, T, E> {
    pub(super) fn new(pool: &'a Handle, timeout: Duration) -> Self {
        Self {
            pool,
            deadline: Instant::after(timeout),
            running: Completions::default(),
            finish_line: Arc::default(),
            errors: Vec::new(),
            aborted: Vec::new(),
        }
    }

    pub(super) fn run(
        mut self,
        tasks: impl IntoIterator<Item: FnOnce() -> Result<T, E> + Send + 'static>,
    ) -> Result<T, InvokeAnyError<E>> {
        let mut rejected = None;
        for (number, task) in (0..).zip(tasks) {
            match self.enter(number, task) {
                Ok(Some(winner)) => return Ok(winner),
                Ok(None) if self.deadline.has_passed() => return Err(InvokeAnyError::TimedOut),
                Ok(None) => {}
                Err(error) => {
                    rejected = Some(error);
                    break;
                }
            }
        }
        while !self.running.is_empty() {
            self.wait();
            if let Some(winner) = self.winner() {
                return Ok(winner);
            }
            if self.deadline.has_passed() {
                return Err(InvokeAnyError::TimedOut);
            }
        }
        let all_failed = || InvokeAnyError::AllFailed {
            errors: mem::take(&mut self.errors),
            aborted: mem::take(&mut self.aborted),
        };
        Err(rejected.map_or_else(all_failed, InvokeAnyError::Rejected))
    }

    /// Submits `task` if there is time, and returns the winner if there is one. A success ends the
    /// wait for room too, since it need not make any.
    fn enter(
        &mut self,
        number: u64,
        task: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<Option<T>, Rejected> {
        let (pool, deadline) = (self.pool, self.deadline);
        let finish_line = Arc::clone(&self.finish_line);
        let wins = move || !deadline.has_passed() && cross(&finish_line);
        let task = move || task().map(|value| wins().then_some(value));
        let (task, handle) = pool.tracked(task, Class::Protected);
        let when_full = WhenFull::Awaited(Instant::NEVER);
        let mut submission = Submission::new(&pool.runtime, task, when_full, pool.priority);
        while !deadline.has_passed() {
            match self.running.attempt(&mut submission) {
                Ok(accepted) => {
                    self.running.insert(number, accepted.map(|()| handle)?);
                    break;
                }
                Err(next_look) => {
                    (self.running).wait_for_room(pool.runtime.id, next_look.min(deadline));
                }
            }
            if let Some(winner) = self.winner() {
                return Ok(Some(winner));
            }
        }
        Ok(self.winner())
    }

    /// Takes the results that have come, up to the winner's.
    fn winner(&mut self) -> Option<T> {
        loop {
            match self.running.pop()?.1.take_result() {
                Ok(Ok(Some(winner))) => return Some(winner),
                Ok(Ok(None)) => {}
                Ok(Err(error)) => self.errors.push(error),
                Err(error) => self.aborted.push(error),
            }
        }
    }

    fn wait(&mut self) {
        let (finish_line, deadline) = (&self.finish_line, self.deadline);
        self.running.wait_with(1, deadline, |task| {
            let mut line = finish_line.lock();
            if !line.is_won && !deadline.has_passed() {
                line.helped = Some(Arc::clone(task.cell));
                drop(line);
                task.help(deadline);
                finish_line.lock().helped = None;
            }
        });
    }
}

impl<T, E> Drop for Race<'_, T, E> {
    fn drop(&mut self) {
        self.running.stop_all();
        // The caller gets the losers' panics only if all have failed.
        let panics = self.aborted.drain(..).flat_map(JoinError::try_into_panic);
        panics.for_each(|payload| self.pool.runtime.report_panic(payload));
    }
}
