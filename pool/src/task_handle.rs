//! The submitter's hold on a task.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::cell::{AnyCell, Cell, Output};
use crate::context;
use crate::error::JoinError;
use crate::run;
use crate::task::Task;
use crate::wait::{Deadline, Ticket};

/// The result to come of a task from [`submit`](crate::Handle::submit).
///
/// [`join`](Self::join) it, or `.await` it on any runtime. It always resolves, also if the task is
/// discarded, or drained and dropped. Dropping it detaches the task, which still runs.
///
/// ```
/// let pool = ctlpool::ThreadPool::single();
/// let failed = pool.submit(|| panic!("no disk"))?;
/// assert_eq!(failed.join().unwrap_err().to_string(), "task panicked: no disk");
/// assert_eq!(pool.submit(|| "still working")?.join()?, "still working");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskHandle<T> {
    cell: Arc<Cell<dyn Output<T>>>,
    /// The place of the waker from the last poll.
    ticket: Option<Ticket>,
}

impl<T> TaskHandle<T> {
    /// The two ends of a new cell.
    #[inline]
    pub(crate) fn pair(cell: Arc<Cell<dyn Output<T>>>) -> (Task, Self) {
        let task = Task::tracked(Arc::clone(&cell) as Arc<AnyCell>);
        (task, Self { cell, ticket: None })
    }

    /// Waits for the task, and returns its result.
    ///
    /// By then the pool's `after_task` hook has run and its figures count the task. A worker that
    /// joins an unstarted task of its own pool runs it, so nested joins cannot starve the pool.
    ///
    /// # Panics
    ///
    /// If the handle has already given its result as a future.
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        self.help();
        self.cell.wait(Deadline::NEVER);
        self.cell.join()
    }

    /// Waits until the task is finished, and returns false if `timeout` passes first.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.wait_until(Deadline::after(timeout))
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.cell.is_finished()
    }

    /// Keeps the task from starting, and returns true if it never will. Its closure is dropped at
    /// once, and its place in the queue is free for another. To ask a running task to stop,
    /// [`interrupt`](Self::interrupt) it.
    pub fn cancel(&self) -> bool {
        self.cell.cancel()
    }

    /// Sets the task's [`interrupted`](crate::interrupted) flag, and ends its
    /// [`sleep`](crate::sleep). A task that has not started still runs, with the flag set.
    pub fn interrupt(&self) {
        self.cell.interrupt();
    }

    pub(crate) fn wait_until(&self, deadline: Deadline) -> bool {
        self.cell.wait(deadline)
    }

    /// See [`run::help`].
    pub(crate) fn help(&self) {
        // `run::help` tests these too. Here they spare most joins the clone.
        if context::is_inside_any() && self.is_pending() {
            run::help(&self.any_cell());
        }
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.cell.is_pending()
    }

    pub(crate) fn any_cell(&self) -> Arc<AnyCell> {
        Arc::clone(&self.cell) as Arc<AnyCell>
    }
}

impl<T> Future for TaskHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { cell, ticket } = self.get_mut();
        match cell.poll(ticket, context.waker()) {
            true => Poll::Ready(cell.join()),
            false => Poll::Pending,
        }
    }
}

impl<T> Drop for TaskHandle<T> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.cell.unwatch(ticket);
        }
        self.cell.detach();
    }
}

// A panic cannot leave a cell half changed.
impl<T> UnwindSafe for TaskHandle<T> {}
impl<T> RefUnwindSafe for TaskHandle<T> {}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("TaskHandle")
            .field("finished", &self.is_finished()))
        .finish_non_exhaustive()
    }
}
