//! Java's `invokeAll` and `invokeAny`.

use std::collections::VecDeque;
use std::error::Error;
use std::fmt;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{self, Context, Poll, Waker};
use std::time::Duration;

use crate::error::{JoinError, RejectReason, Rejected};
use crate::handle::Handle;
use crate::submit::WhenFull;
use crate::sys::Mutex;
use crate::task_handle::TaskHandle;
use crate::wait::{self, Deadline, WaitList, waking};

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
/// These calls wait anyway, so they wait for room too, whatever the pool's policy. When one ends,
/// its unstarted tasks are cancelled and its running ones are [interrupted](crate::interrupted),
/// and not waited for. A worker that calls one on its own pool runs unstarted tasks of the batch,
/// and sees the deadline only between them.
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
    pub fn invoke_all<T: Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
    ) -> Result<Vec<Result<T, JoinError>>, Rejected> {
        self.invoke_all_timeout(tasks, Duration::MAX)
    }

    /// As [`invoke_all`](Self::invoke_all), for at most `timeout`. A task that had not started by
    /// then [is cancelled](JoinError::is_cancelled), and one that had not ended
    /// [is timed out](JoinError::is_timeout).
    pub fn invoke_all_timeout<T: Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
        timeout: Duration,
    ) -> Result<Vec<Result<T, JoinError>>, Rejected> {
        let mut batch = Batch::new(self, timeout);
        for task in tasks {
            batch.submit(task)?;
        }
        for handle in batch.handles.iter().flatten() {
            if !batch.deadline.has_passed() {
                handle.help();
                handle.wait_until(batch.deadline);
            }
        }
        batch.cancel();
        let results = batch.handles.iter_mut().map(|slot| match slot {
            Some(running) if !running.is_finished() => Err(JoinError::TIMED_OUT),
            _ => slot
                .take()
                .map_or(Err(JoinError::CANCELLED), TaskHandle::join),
        });
        Ok(results.collect())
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
    pub fn invoke_any<T: Send + 'static, E: Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item: FnOnce() -> Result<T, E> + Send + 'static>,
    ) -> Result<T, InvokeAnyError<E>> {
        self.invoke_any_timeout(tasks, Duration::MAX)
    }

    /// As [`invoke_any`](Self::invoke_any), for at most `timeout`.
    pub fn invoke_any_timeout<T: Send + 'static, E: Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item: FnOnce() -> Result<T, E> + Send + 'static>,
        timeout: Duration,
    ) -> Result<T, InvokeAnyError<E>> {
        let mut race = Race::new(Batch::new(self, timeout));
        let mut rejected = None;
        for task in tasks {
            match race.enter(task) {
                Ok(Some(winner)) => return Ok(winner),
                Ok(None) => {}
                Err(error) => {
                    rejected = Some(error);
                    break;
                }
            }
            if race.batch.deadline.has_passed() {
                return Err(InvokeAnyError::TimedOut);
            }
        }
        while race.is_open() {
            if !race.wait() {
                return Err(InvokeAnyError::TimedOut);
            }
            if let Some(winner) = race.winner() {
                return Ok(winner);
            }
        }
        let Race {
            errors, aborted, ..
        } = race;
        Err(rejected.map_or(
            InvokeAnyError::AllFailed { errors, aborted },
            InvokeAnyError::Rejected,
        ))
    }
}

/// Tasks that are stopped when their caller leaves, in whatever way.
struct Batch<'a, T> {
    pool: &'a Handle,
    deadline: Deadline,
    /// `None` once the result is taken, or if the time ran out before the task was accepted.
    handles: Vec<Option<TaskHandle<T>>>,
}

impl<'a, T: Send + 'static> Batch<'a, T> {
    fn new(pool: &'a Handle, timeout: Duration) -> Self {
        Self {
            pool,
            deadline: Deadline::after(timeout),
            handles: Vec::new(),
        }
    }

    fn submit(&mut self, task: impl FnOnce() -> T + Send + 'static) -> Result<(), Rejected> {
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
    /// Newest first, away from the workers.
    fn cancel(&self) {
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

/// A batch whose results are taken in the order in which they come.
struct Race<'a, T, E> {
    batch: Batch<'a, Result<T, E>>,
    finish_line: Arc<Mutex<FinishLine>>,
    /// Tasks before this index have started.
    next_to_help: usize,
    errors: Vec<E>,
    aborted: Vec<JoinError>,
}

#[derive(Default)]
struct FinishLine {
    /// The indices of the handles that should be polled. One past the last means room.
    woken: VecDeque<usize>,
    caller: WaitList,
}

struct Runner {
    index: usize,
    finish_line: Arc<Mutex<FinishLine>>,
}

impl task::Wake for Runner {
    fn wake(self: Arc<Self>) {
        waking(|wakeups| {
            let mut finish_line = self.finish_line.lock();
            finish_line.woken.push_back(self.index);
            wakeups.add_all(&mut finish_line.caller);
        });
    }
}

impl<'a, T: Send + 'static, E: Send + 'static> Race<'a, T, E> {
    fn new(batch: Batch<'a, Result<T, E>>) -> Self {
        Self {
            batch,
            finish_line: Arc::default(),
            next_to_help: 0,
            errors: Vec::new(),
            aborted: Vec::new(),
        }
    }

    /// Submits `task` if there is time, and returns the winner if there is one. It waits for room
    /// as a future, because a success must end that wait too, and need not make room.
    fn enter(
        &mut self,
        task: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<Option<T>, Rejected> {
        let waker = self.waker(self.batch.handles.len());
        let mut offer = pin!(self.batch.pool.submit_async(task));
        while !self.batch.deadline.has_passed() {
            if let Poll::Ready(handle) = offer.as_mut().poll(&mut Context::from_waker(&waker)) {
                self.batch.handles.push(Some(handle?));
                waker.wake();
                break;
            }
            self.park();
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

    fn is_open(&self) -> bool {
        self.errors.len() + self.aborted.len() < self.batch.handles.len()
    }

    /// Takes the results that have come, up to the first success.
    fn winner(&mut self) -> Option<T> {
        loop {
            let index = self.finish_line.lock().woken.pop_front()?;
            let waker = self.waker(index);
            let Some(Some(handle)) = self.batch.handles.get_mut(index) else {
                continue;
            };
            if let Poll::Ready(result) = Pin::new(handle).poll(&mut Context::from_waker(&waker)) {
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
    fn wait(&mut self) -> bool {
        let Batch {
            handles, deadline, ..
        } = &self.batch;
        while let Some(handle) = handles.get(self.next_to_help)
            && !deadline.has_passed()
        {
            self.next_to_help += 1;
            if handle.as_ref().is_some_and(TaskHandle::help) {
                break;
            }
        }
        self.park()
    }

    fn park(&self) -> bool {
        wait::park_on(
            &self.finish_line,
            |line| &mut line.caller,
            self.batch.deadline,
            |line, _| !line.woken.is_empty(),
        )
    }
}
