//! Java's `invokeAll` and `invokeAny`.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Handle;
use super::calls::Calls;
use crate::jobs::{Group, Runs, Wanted, Work};
use crate::runtime::Rejected;
use crate::sync::{Instant, note};
use crate::task::{Closure, JoinError, Task, name_of};

/// Why [`Handle::invoke_any`] has no result.
#[derive(Debug)]
pub enum InvokeAnyError<E> {
    /// No task succeeded, or there was none.
    AllFailed {
        /// What the tasks that failed returned, in the order in which they ended.
        errors: Vec<E>,
        /// Why the others returned nothing.
        aborted: Vec<JoinError>,
    },
    /// The time ran out first.
    TimedOut,
    /// The pool did not accept a task, and none of those before it succeeded.
    Rejected(Rejected),
}

impl<E> fmt::Display for InvokeAnyError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AllFailed { errors, aborted } => {
                let tasks = errors.len() + aborted.len();
                write!(f, "none of {tasks} tasks succeeded")
            }
            Self::TimedOut => f.write_str("no task succeeded in time"),
            Self::Rejected(rejected) => rejected.fmt(f),
        }
    }
}

impl<E: fmt::Debug> Error for InvokeAnyError<E> {}

/// Running a batch.
///
/// No policy applies to a batch's tasks. When one of these calls ends, its unstarted tasks are cancelled and
/// its running ones are [interrupted](crate::interrupted), and not waited for. A worker that calls
/// `invoke_all` on its own pool runs the batch's tasks. In the other calls it runs one only as a last resort.
impl Handle {
    /// Runs all `tasks`, and returns their results in the same order.
    ///
    /// # Errors
    ///
    /// If the pool is shut down, or cannot start a thread, before it has accepted them all.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::fixed(4)?;
    /// let squares = pool.invoke_all((1..=3).map(|n| move || n * n))?;
    /// assert_eq!(squares.into_iter().collect::<Result<Vec<_>, _>>()?, [1, 4, 9]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn invoke_all<T: Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
    ) -> Result<Vec<Result<T, JoinError>>, Rejected> {
        self.invoke_all_timeout(tasks, Duration::MAX)
    }

    /// As [`invoke_all`](Self::invoke_all), for at most `timeout`. A task that had not started by
    /// then [is cancelled](JoinError::is_cancelled), and one that had not ended
    /// [is timed out](JoinError::is_timeout).
    #[track_caller]
    pub fn invoke_all_timeout<T: Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
        timeout: Duration,
    ) -> Result<Vec<Result<T, JoinError>>, Rejected> {
        let _call = note::call("invoke_all");
        let batch = Batch::new(self, timeout, |_| false);
        let (count, rejected) = batch.submit(tasks, false);
        rejected.map_or(Ok(()), Err)?;
        let mut ordered = Vec::from_iter((0..count).map(|_| Err(JoinError::TIMED_OUT)));
        for (number, result) in batch.wait(Wanted::End) {
            ordered[number as usize - 1] = result;
        }
        Ok(ordered)
    }

    /// Runs `tasks` until one returns `Ok`, and returns that result.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = ctlpool::ThreadPool::fixed(2)?;
    /// let mirrors = [("far", Duration::MAX), ("near", Duration::ZERO)];
    /// let fetches = mirrors.map(|(name, delay)| move || ctlpool::sleep(delay).map(|()| name));
    /// assert_eq!(pool.invoke_any(fetches)?, "near");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn invoke_any<T: Send + 'static, E: Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item: FnOnce() -> Result<T, E> + Send + 'static>,
    ) -> Result<T, InvokeAnyError<E>> {
        self.invoke_any_timeout(tasks, Duration::MAX)
    }

    /// As [`invoke_any`](Self::invoke_any), for at most `timeout`.
    #[track_caller]
    pub fn invoke_any_timeout<T: Send + 'static, E: Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item: FnOnce() -> Result<T, E> + Send + 'static>,
        timeout: Duration,
    ) -> Result<T, InvokeAnyError<E>> {
        let _call = note::call("invoke_any");
        let batch = Batch::new(self, timeout, Result::is_ok);
        let (mut left, rejected) = batch.submit(tasks, true);
        let (mut errors, mut aborted, mut winner) = (Vec::new(), Vec::new(), None);
        let deadline = batch.0.signal.deadline;
        while winner.is_none() && left > 0 && !deadline.has_passed() {
            for (_, result) in batch.wait(Wanted::Output) {
                left -= 1;
                match result {
                    Ok(Ok(value)) => winner = Some(value),
                    Ok(Err(error)) => errors.push(error),
                    Err(error) => aborted.push(error),
                }
            }
        }
        let result = match (winner, rejected) {
            (Some(winner), _) => Ok(winner),
            _ if deadline.has_passed() => Err(InvokeAnyError::TimedOut),
            (None, Some(rejected)) => Err(InvokeAnyError::Rejected(rejected)),
            (None, None) => return Err(InvokeAnyError::AllFailed { errors, aborted }),
        };
        (aborted.into_iter()).for_each(|error| batch.0.work.lose(Err(error)));
        result
    }
}

/// Its tasks are stopped when the caller leaves, in whatever way.
struct Batch<F, T>(Arc<Group<Calls<'static, F, T>>>);

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Batch<F, T> {
    fn new(pool: &Handle, timeout: Duration, wins: fn(&T) -> bool) -> Self {
        let mut calls = Calls::new(|task: F| task(), pool.runtime.sink());
        (calls.name, calls.wins) = (name_of::<F>(), wins);
        Self(calls.open(pool, Instant::after(timeout)))
    }

    /// Returns how many of `tasks` it took, and the error that stopped it. A race takes none once it is over.
    fn submit(
        &self,
        tasks: impl IntoIterator<Item = F>,
        is_race: bool,
    ) -> (usize, Option<Rejected>) {
        let (group, runtime, mut count) = (&self.0, &self.0.runtime, 0);
        for task in tasks {
            let task = runtime.observer.observe(task, Instant::ORIGIN);
            if let Err((task, refusal)) = group.push(task) {
                let task = Task::plain(Closure::new::<F>(|| drop(task.run(|task| task()))));
                return (count, runtime.reject::<()>(task, refusal).err());
            }
            count += 1;
            if is_race && group.signal.is_raised() {
                break;
            }
        }
        (count, None)
    }

    /// Returns the results that have come, with their tasks' numbers.
    fn wait(&self, wanted: Wanted) -> Vec<(u64, Result<T, JoinError>)> {
        let (group, deadline) = (&self.0, self.0.signal.deadline);
        match (wanted, deadline) {
            (Wanted::End, Instant::NEVER) => group.wait(wanted, Runs::All, deadline),
            _ => group.wait(wanted, Runs::OneAsLastResort, deadline),
        }
        if deadline.has_passed() {
            group.abandon_backlog();
        }
        group.take_outputs(true)
    }
}

impl<F, T> Drop for Batch<F, T> {
    fn drop(&mut self) {
        let has_ended = self.0.close();
        if !has_ended {
            self.0.cancel();
        }
        self.0.dismiss_helpers(has_ended);
    }
}
