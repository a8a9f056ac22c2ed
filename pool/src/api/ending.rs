//! Ending a pool, and waiting for it.

use std::error::Error;
use std::fmt;
use std::panic::Location;
use std::time::Duration;

use ctlpool_core::RunState;

use super::Handle;
use crate::sync::{Instant, note};
use crate::task::{Awaited, Task, context};

/// Ending the pool, and waiting for it.
impl Handle {
    /// Rejects all later tasks, and lets the accepted ones run. It does not wait for them.
    ///
    /// A running task can still complete a scope or a batch. Periodic tasks end.
    #[track_caller]
    pub fn shutdown(&self) {
        let _call = note::call("shutdown");
        self.runtime.shutdown();
    }

    /// Rejects all later tasks, [interrupts](crate::interrupted) the running ones, and returns the
    /// queued ones in order, followed by those of batches and maps, and by the delayed ones. It does not wait.
    ///
    /// Run or drop them before you wait for the pool: a running task may be joining one.
    ///
    /// Cancelled and periodic tasks are left out. Queued tasks of a [scope](Self::scope) are
    /// cancelled, as the scope could not end while they were kept.
    #[must_use = "these tasks never run unless you run them; `drop` them to say so"]
    #[track_caller]
    pub fn shutdown_now(&self) -> Vec<Task> {
        let _call = note::call("shutdown_now");
        self.runtime.shutdown_now()
    }

    /// Waits until the pool [is terminated](Self::is_terminated), and returns false if `timeout`
    /// passes first. From the pool's own tasks and hooks it returns false at once.
    #[track_caller]
    pub fn await_termination(&self, timeout: Duration) -> bool {
        let _call = note::call("await_termination");
        self.runtime.await_termination(Instant::after(timeout))
    }

    /// Waits for an instant at which no task is queued or running, and returns false if `timeout`
    /// passes first. Tasks that are not yet due do not count. From the pool's own tasks and hooks it
    /// returns false at once.
    #[track_caller]
    pub fn wait_idle(&self, timeout: Duration) -> bool {
        let _call = note::call("wait_idle");
        let (runtime, deadline) = (&self.runtime, Instant::after(timeout));
        if context::is_inside(runtime.id) {
            return false;
        }
        let _wait = runtime.record_wait(Awaited::Idleness, deadline, None);
        runtime.queue.wait_idle(deadline)
    }

    /// Whether a shutdown or the pool's drop has begun.
    #[must_use]
    #[track_caller]
    pub fn is_shutdown(&self) -> bool {
        let _call = note::call("is_shutdown");
        self.runtime.control.is_at_least(RunState::Shutdown)
    }

    /// Whether the pool is shut down, its tasks have ended, and all its hooks have returned.
    #[must_use]
    #[track_caller]
    pub fn is_terminated(&self) -> bool {
        let _call = note::call("is_terminated");
        self.runtime.is_terminated()
    }

    /// Resolves when the pool [is terminated](Self::is_terminated), on any runtime. It does not shut
    /// the pool down.
    #[track_caller]
    pub fn terminated(&self) -> impl Future<Output = ()> {
        self.runtime.terminated(Location::caller())
    }
}

/// The pool had not terminated when the time of
/// [`shutdown_timeout`](crate::ThreadPool::shutdown_timeout) ran out.
pub struct Unfinished(pub(super) Vec<Task>);

impl Unfinished {
    /// The tasks that had not started, as from [`shutdown_now`](Handle::shutdown_now). There may be
    /// none, if only running tasks were left.
    #[must_use]
    pub fn into_tasks(self) -> Vec<Task> {
        self.0
    }
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tasks = self.0.len();
        write!(
            f,
            "the pool did not finish in time; unstarted tasks: {tasks}"
        )
    }
}

impl fmt::Debug for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Unfinished").field("tasks", &self.0.len())).finish()
    }
}

impl Error for Unfinished {}
