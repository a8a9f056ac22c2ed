//! Results in the order in which they come.

use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::task::Poll;
use std::time::Duration;

use super::completions::Completions;
use crate::sync::{Instant, WaitsFor, note};
use crate::task::{JoinError, TaskHandle};

/// Tasks of any pools, whose results are taken in the order in which they finish, as with Java's
/// `ExecutorCompletionService`. Each task costs constant time.
///
/// Dropping the set drops its handles. The tasks then still run, but for those that are set to
/// [`cancel_on_drop`](TaskHandle::cancel_on_drop).
///
/// ```
/// use std::time::Duration;
///
/// let pool = ctlpool::ThreadPool::fixed(2)?;
/// let mut replies = ctlpool::TaskSet::new();
/// replies.insert(pool.schedule(Duration::from_secs(3600), || "slow")?);
/// replies.insert(pool.submit(|| "quick")?);
/// assert_eq!(replies.join_next().unwrap()?, "quick");
/// replies.cancel_all();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskSet<T> {
    tasks: Completions<T>,
    inserted: u64,
}

impl<T> TaskSet<T> {
    /// An empty set.
    #[must_use]
    pub fn new() -> Self {
        Self {
            tasks: Completions::default(),
            inserted: 0,
        }
    }

    /// Adds a task. One that has finished already counts as finishing now.
    #[track_caller]
    pub fn insert(&mut self, handle: TaskHandle<T>) {
        let _call = note::call("TaskSet::insert");
        self.tasks.insert(self.inserted, handle);
        self.inserted += 1;
    }

    /// How many results have yet to be taken.
    #[must_use]
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Whether every result has been taken.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// Waits for the next task to finish, and returns its result. `None` if the set is empty.
    ///
    /// A worker runs those tasks of the set that are queued in its own pool and that no other worker
    /// is free for, so the wait cannot starve the pool.
    #[track_caller]
    pub fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        let _call = note::call("TaskSet::join_next");
        loop {
            match self.take() {
                None if !self.is_empty() => self.tasks.wait(),
                result => return result,
            }
        }
    }

    /// As [`join_next`](Self::join_next), and `None` also if `timeout` passes first. With a timeout
    /// of zero it does not wait. Like [`TaskHandle::wait_timeout`], it runs no task itself.
    #[track_caller]
    pub fn join_next_timeout(&mut self, timeout: Duration) -> Option<Result<T, JoinError>> {
        let _call = note::call("TaskSet::join_next_timeout");
        let deadline = Instant::after(timeout);
        loop {
            match self.take() {
                None if !self.is_empty() && !deadline.has_passed() => {
                    self.tasks.park(1, deadline, WaitsFor::AnyTask);
                }
                result => return result,
            }
        }
    }

    /// As [`join_next`](Self::join_next), on any runtime. It runs no task itself.
    ///
    /// It is cancel-safe: if the future is dropped before it is ready, no result has been taken.
    #[track_caller]
    pub fn join_next_async(&mut self) -> impl Future<Output = Option<Result<T, JoinError>>> {
        let at = Location::caller();
        poll_fn(move |context| {
            let _call = note::call_at("TaskSet::join_next_async", at);
            loop {
                match self.take() {
                    None if !self.is_empty() => {}
                    result => return Poll::Ready(result),
                }
                if !self.tasks.poll(context.waker()) {
                    return Poll::Pending;
                }
            }
        })
    }

    /// Cancels the tasks that have not started, and [interrupts](crate::interrupted) the others. All
    /// stay in the set, each with its result or error to come.
    #[track_caller]
    pub fn cancel_all(&self) {
        let _call = note::call("TaskSet::cancel_all");
        self.tasks.stop_all();
    }

    fn take(&mut self) -> Option<Result<T, JoinError>> {
        self.tasks.pop().map(|(_, mut handle)| handle.take_result())
    }
}

impl<T> Default for TaskSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Extend<TaskHandle<T>> for TaskSet<T> {
    fn extend<I: IntoIterator<Item = TaskHandle<T>>>(&mut self, handles: I) {
        handles.into_iter().for_each(|handle| self.insert(handle));
    }
}

impl<T> FromIterator<TaskHandle<T>> for TaskSet<T> {
    fn from_iter<I: IntoIterator<Item = TaskHandle<T>>>(handles: I) -> Self {
        let mut set = Self::new();
        set.extend(handles);
        set
    }
}

impl<T> fmt::Debug for TaskSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskSet").field("len", &self.len()).finish()
    }
}
