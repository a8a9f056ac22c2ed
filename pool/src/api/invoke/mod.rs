//! Java's `invokeAll` and `invokeAny`.

mod batch;
mod race;

use std::error::Error;
use std::fmt;
use std::time::Duration;

use self::batch::Batch;
use self::race::Race;
use super::Handle;
use crate::runtime::Rejected;
use crate::sync::note;
use crate::task::JoinError;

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
                write!(
                    f,
                    "none of {} tasks succeeded",
                    errors.len() + aborted.len()
                )
            }
            Self::TimedOut => f.write_str("no task succeeded in time"),
            Self::Rejected(rejected) => rejected.fmt(f),
        }
    }
}

impl<E: fmt::Debug> Error for InvokeAnyError<E> {}

/// Running a batch.
///
/// These calls wait anyway, so they wait for room too, whatever the pool's policy, and no policy
/// discards their tasks. When one ends,
/// its unstarted tasks are cancelled and its running ones are [interrupted](crate::interrupted),
/// and not waited for. A worker that calls one on its own pool runs those tasks of the batch that no
/// other worker is free for, and the deadline interrupts the one that it is running.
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
        let mut batch = Batch::new(self, timeout);
        for task in tasks {
            batch.submit(task)?;
        }
        batch.wait();
        Ok(batch.results())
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
        Race::new(self, timeout).run(tasks)
    }
}
