//! A `no_std` thread pool on pthreads. It supplies a [`Platform`], and [`ctlpool_embed`] does the
//! rest.
//!
//! Without `std` a panic cannot be caught, so a task that panics on a worker aborts the process.

#![no_std]
#![cfg(unix)]

extern crate alloc;

#[cfg(test)]
mod conformance;
#[allow(unsafe_code)]
mod pthread;

use alloc::{boxed::Box, sync::Arc};
use core::{mem, time::Duration};

use ctlpool_embed::{Local, Platform, Worker};

pub use pthread::Monitor;

/// A unit of work.
pub type Task = Box<dyn FnOnce() + Send>;

/// A pool of pthreads.
pub type Pool = ctlpool_embed::Pool<Task, Pthreads>;

/// The platform.
#[derive(Clone, Copy, Debug)]
pub struct Pthreads {
    /// The bytes of stack for each thread.
    pub stack_size: usize,
}

/// What the platform keeps for each thread. It is counted, so an unpark may outlive the thread.
#[derive(Debug)]
pub struct Thread {
    unparked: Monitor<bool>,
    /// Only its own thread uses it.
    local: Monitor<Local>,
}

impl Thread {
    fn new() -> Self {
        Self {
            unparked: Monitor::new(false),
            local: Monitor::new(Local::EMPTY),
        }
    }
}

impl Platform for Pthreads {
    type Mutex<T: Send> = Monitor<T>;
    type Thread = Arc<Thread>;

    fn mutex<T: Send>(&self, value: T) -> Monitor<T> {
        Monitor::new(value)
    }

    fn lock<T: Send, R>(&self, mutex: &Monitor<T>, body: impl FnOnce(&mut T) -> R) -> R {
        body(&mut mutex.lock())
    }

    fn current(&self) -> Arc<Thread> {
        pthread::current()
    }

    fn park(&self, timeout: Option<Duration>) {
        let thread = pthread::current();
        let mut unparked = thread.unparked.lock();
        if !*unparked {
            unparked.wait(timeout);
        }
        *unparked = false;
    }

    fn unpark(&self, thread: Arc<Thread>) {
        *thread.unparked.lock() = true;
        thread.unparked.notify();
    }

    fn now(&self) -> Duration {
        pthread::time(libc::CLOCK_MONOTONIC)
    }

    fn spawn(&self, worker: Worker) -> bool {
        pthread::spawn(self.stack_size, worker)
    }

    fn swap_local(&self, value: Local) -> Local {
        mem::replace(&mut pthread::current().local.lock(), value)
    }
}
