//! The submitter's handle to a task.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Weak;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use super::{Cell, Class, Holder, JoinError, Tracked};
use crate::sync::{Instant, Ticket, note, spin, tell};

/// The result to come of a task from [`submit`](crate::Handle::submit).
///
/// [`join`](Self::join) it, or `.await` it on any runtime. It always resolves, also if the task is
/// discarded, or drained and dropped. Dropping it detaches the task, which still runs, unless it is
/// set to [`cancel_on_drop`](Self::cancel_on_drop).
///
/// ```
/// let pool = ctlpool::ThreadPool::single();
/// let failed = pool.submit(|| panic!("no disk"))?;
/// assert_eq!(failed.join().unwrap_err().to_string(), "task panicked: no disk");
/// assert_eq!(pool.submit(|| "still working")?.join()?, "still working");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskHandle<T> {
    /// Its closure returns a `T`.
    task: Tracked,
    /// The entry of the waker from the last poll.
    ticket: Option<Ticket>,
    /// Whether the last poll left no waker, but asked for another poll.
    has_yielded: bool,
    cancel_on_drop: bool,
    result: PhantomData<fn(T) -> T>,
}

impl<T: Send> TaskHandle<T> {
    /// The handle of a new task, which has the name of `N` and is to be given to `holder`.
    #[inline]
    pub(crate) fn new<N>(
        closure: impl FnOnce() -> T + Send + 'static,
        class: Class,
        holder: Weak<dyn Holder>,
    ) -> Self
    where
        T: 'static,
    {
        // SAFETY: neither the closure nor its result borrows.
        unsafe { Self::borrowing::<N>(closure, class, holder) }
    }

    /// # Safety
    ///
    /// What `closure` and its result borrow lasts until the task has finished and this handle is gone or leaked.
    #[inline]
    pub(crate) unsafe fn borrowing<N>(
        closure: impl FnOnce() -> T + Send,
        class: Class,
        first_holder: Weak<dyn Holder>,
    ) -> Self {
        // SAFETY: this handle's drop detaches the cell, and the caller answers for the rest.
        let cell = unsafe { Cell::new::<N, T>(closure, class) };
        Self {
            task: Tracked { cell, first_holder },
            ticket: None,
            has_yielded: false,
            cancel_on_drop: false,
            result: PhantomData,
        }
    }
}

impl<T> TaskHandle<T> {
    /// Waits for the task, and returns its result.
    ///
    /// By then the pool's `after_task` hook has run and its stats count the task. A worker that
    /// joins an unstarted task of its own pool runs it, so nested joins cannot starve the pool.
    /// It runs no other task.
    ///
    /// # Panics
    ///
    /// If the handle has already given its result as a future.
    #[inline]
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        let _call = note::call("join");
        self.task.complete();
        self.take_result()
    }

    /// Waits until the task is finished, and returns false if `timeout` passes first. It runs no task.
    #[track_caller]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        let _call = note::call("wait_timeout");
        self.task.wait_until(Instant::after(timeout))
    }

    /// Whether [`join`](Self::join) would return at once.
    #[must_use]
    #[track_caller]
    pub fn is_finished(&self) -> bool {
        let _call = note::call("is_finished");
        self.task.is_finished()
    }

    /// Keeps the task from starting, and returns true if it never will. Its closure is dropped at
    /// once, and its slot in the queue is free for another. To ask a running task to stop,
    /// [`interrupt`](Self::interrupt) it.
    #[track_caller]
    pub fn cancel(&self) -> bool {
        let _call = note::call("cancel");
        self.task.cancel()
    }

    /// Sets the task's [`interrupted`](crate::interrupted) flag, and ends its
    /// [`sleep`](crate::sleep). A task that has not started still runs, with the flag set.
    #[track_caller]
    pub fn interrupt(&self) {
        let _call = note::call("interrupt");
        self.task.cell.interrupt();
    }

    /// Makes a drop of this handle [`cancel`](Self::cancel) the task, or
    /// [`interrupt`](Self::interrupt) it if it has started. Work then ends with the request that
    /// asked for it.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::single();
    /// let nap = pool.submit(|| ctlpool::sleep(std::time::Duration::MAX))?.cancel_on_drop();
    /// drop(nap);
    /// drop(pool); // It does not wait for ever.
    /// # Ok::<(), ctlpool::Rejected>(())
    /// ```
    #[must_use = "dropping the handle cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancel_on_drop = true;
        self
    }

    pub(crate) fn tracked(&self) -> &Tracked {
        &self.task
    }

    /// The result of a task that is finished.
    #[inline]
    #[track_caller]
    pub(crate) fn take_result(&self) -> Result<T, JoinError> {
        // SAFETY: `borrowing` has made the cell from a closure that returns a `T`.
        unsafe { self.task.cell.join() }
    }

    /// As `Future::poll`, for a caller that has noted the user's line.
    #[track_caller]
    pub(crate) fn poll_result(&mut self, waker: &Waker) -> Poll<Result<T, JoinError>> {
        let (task, after_yield) = (&self.task, mem::take(&mut self.has_yielded));
        let is_finished = || task.is_finished();
        if self.ticket.is_none() && spin::before_poll(task.cell.id(), after_yield, is_finished) {
            self.has_yielded = true;
            waker.wake_by_ref();
            return Poll::Pending;
        }
        if !task.cell.poll(&mut self.ticket, waker) {
            return Poll::Pending;
        }
        spin::after_last_poll(task.cell.id(), after_yield);
        Poll::Ready(self.take_result())
    }

    /// Cancels the task, or interrupts it if it has started.
    pub(crate) fn stop(&self) {
        tell!(note(Note::Stops));
        if !self.task.is_finished() && !self.task.cancel() {
            self.task.cell.interrupt();
        }
    }
}

impl<T> Future for TaskHandle<T> {
    type Output = Result<T, JoinError>;

    #[track_caller]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let _call = note::call("await");
        self.get_mut().poll_result(context.waker())
    }
}

impl<T> Drop for TaskHandle<T> {
    #[inline]
    fn drop(&mut self) {
        self.task.cell.unwatch(self.ticket);
        if self.cancel_on_drop {
            self.stop();
        }
        self.task.cell.detach();
    }
}

// A panic cannot leave a cell half changed.
impl<T> UnwindSafe for TaskHandle<T> {}
impl<T> RefUnwindSafe for TaskHandle<T> {}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("TaskHandle")
            .field("finished", &self.task.is_finished()))
        .finish_non_exhaustive()
    }
}
