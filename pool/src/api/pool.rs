//! The owner of a pool.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use ctlpool_core::Growth;

use super::{Builder, Handle, Unfinished};
use crate::control::ConfigError;
use crate::sync::Instant;
use crate::sync::note::{self, Line};

/// A pool of threads. It derefs to [`Handle`], which has the methods.
///
/// Dropping it lets the work finish. It refuses outsiders at once, while its own tasks may go on
/// submitting, and it waits until all are done and its threads have ended. From one of the pool's own
/// tasks or hooks it does not wait.
///
/// So that a failed test does not hang, a drop during a panic refuses every submission, cancels the
/// timers, and [interrupts](crate::interrupted) every task, running or yet to start.
#[must_use = "dropping a pool waits for its tasks"]
pub struct ThreadPool {
    pub(super) handle: Handle,
    pub(super) drop_waits: bool,
    /// A checker names this line for the drop, which has none of its own.
    pub(super) built_at: Line,
}

impl ThreadPool {
    /// A builder with the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Up to `threads` workers, which stay.
    #[track_caller]
    pub fn fixed(threads: usize) -> Result<Self, ConfigError> {
        Self::builder().max_threads(threads).build()
    }

    /// One worker, which runs the tasks in order.
    #[track_caller]
    pub fn single() -> Self {
        Self::preset(Self::builder().max_threads(1))
    }

    /// A new worker for each task that finds none idle, up to 512, and none left after an idle
    /// minute.
    #[track_caller]
    pub fn cached() -> Self {
        let sized = Self::builder().core_threads(0).max_threads(512);
        Self::preset(sized.growth(Growth::ThreadsFirst))
    }

    /// A reference to the pool that can be cloned and sent, and does not keep it running.
    #[must_use]
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// As a drop, but it does not wait. The tasks still run, unless the process ends first.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::single();
    /// let (handle, answer) = (pool.handle(), pool.submit(|| 42)?);
    /// pool.detach();
    /// futures_executor::block_on(handle.terminated());
    /// assert!(answer.is_finished());
    /// # Ok::<(), ctlpool::Rejected>(())
    /// ```
    #[track_caller]
    pub fn detach(mut self) {
        let _call = note::call("detach");
        self.drop_waits = false;
    }

    /// As a drop, for at most `timeout`. If the pool has not terminated by then, it calls
    /// [`shutdown_now`](Handle::shutdown_now) and waits no longer. From one of the pool's own tasks or
    /// hooks, it is [`detach`](Self::detach).
    ///
    /// # Errors
    ///
    /// If the time ran out. The error has the tasks that had not started.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = ctlpool::ThreadPool::single();
    /// pool.execute(|| drop(ctlpool::sleep(Duration::MAX)))?;
    /// pool.execute(|| println!("never printed"))?;
    /// let unfinished = pool.shutdown_timeout(Duration::from_millis(10)).unwrap_err();
    /// assert_eq!(unfinished.into_tasks().len(), 1);
    /// # Ok::<(), ctlpool::Rejected>(())
    /// ```
    #[track_caller]
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Result<(), Unfinished> {
        let _call = note::call("shutdown_timeout");
        self.drop_waits = false;
        match self.runtime.finish_and_wait(Instant::after(timeout)) {
            true => Ok(()),
            false => Err(Unfinished(self.runtime.shutdown_now())),
        }
    }

    #[track_caller]
    fn preset(builder: Builder) -> Self {
        builder.build().expect("the presets are valid")
    }
}

impl Default for ThreadPool {
    /// A pool with the [`Builder`]'s defaults.
    #[track_caller]
    fn default() -> Self {
        Self::preset(Self::builder())
    }
}

impl Deref for ThreadPool {
    type Target = Handle;

    #[inline]
    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        if self.drop_waits {
            let _call = note::call_at("drop", self.built_at);
            self.runtime.finish_and_wait(Instant::NEVER);
        } else {
            self.runtime.finish();
        }
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("ThreadPool").field("handle", &self.handle)).finish()
    }
}
