//! A `no_std` thread pool on pthreads. It supplies a lock, a queue and a way to start a thread;
//! [`ctlpool_core`] makes every decision.
//!
//! Without `std` a panic cannot be caught, so a task that panics on a worker aborts the process.

#![no_std]

extern crate alloc;

#[cfg(test)]
mod conformance;
mod host;
#[allow(unsafe_code)]
mod pthread;

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{fmt, time::Duration};

use ctlpool_core::{
    Ctl, Execute, Executed, Fifo, Policy, Resize, RunState, Shutdown, Sizes, drive,
};

use host::{Call, Shared, State};
use pthread::{Monitor, Signal};

/// A unit of work.
pub type Task = Box<dyn FnOnce() + Send>;

/// How a pool behaves.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// How many threads there are.
    pub sizes: Sizes,
    /// How many tasks may wait.
    pub capacity: usize,
    /// How long a surplus thread stays idle.
    pub keep_alive: Duration,
    /// The bytes of stack for each thread.
    pub stack_size: usize,
}

/// A pool of pthreads. Dropping it shuts it down, without waiting.
pub struct Pool(Arc<Shared>);

impl Pool {
    /// A running pool. Threads start on demand.
    pub fn new(config: Config) -> Self {
        Self(Arc::new(Shared {
            state: Monitor::new(State {
                ctl: Ctl::INITIAL,
                sizes: config.sizes,
                queue: Fifo::new(config.capacity),
            }),
            keep_alive: config.keep_alive,
            stack_size: config.stack_size,
        }))
    }

    /// Submits `task`, and gives it back unless it was accepted.
    pub fn execute(&self, task: Task, policy: Policy) -> (Executed, Option<Task>) {
        let mut call = Call::new(&self.0, Some(task));
        (drive(Execute::new(policy), &mut call), call.submitted)
    }

    /// Changes the number of threads.
    pub fn resize(&self, sizes: Sizes) {
        self.0.state.lock().sizes = sizes;
        drive(Resize::START, &mut Call::new(&self.0, None));
    }

    /// Refuses new tasks. The queued ones still run.
    pub fn shutdown(&self) {
        drive(Shutdown::GRACEFUL, &mut Call::new(&self.0, None));
    }

    /// Refuses new tasks, and returns the queued ones.
    pub fn shutdown_now(&self) -> Vec<Task> {
        let mut call = Call::new(&self.0, None);
        drive(Shutdown::NOW, &mut call);
        call.drained
    }

    /// The run state and the number of workers.
    pub fn ctl(&self) -> Ctl {
        self.0.state.lock().ctl
    }

    /// Waits until at most `workers` threads are left.
    pub fn await_workers(&self, workers: u32) {
        self.wait_until(|ctl| ctl.worker_count() <= workers);
    }

    /// Waits until the pool is shut down and its last task has ended.
    pub fn await_termination(&self) {
        self.wait_until(|ctl| ctl.run_state() == RunState::Terminated);
    }

    fn wait_until(&self, condition: impl Fn(Ctl) -> bool) {
        let mut state = self.0.state.lock();
        while !condition(state.ctl) {
            state.wait(Signal::Change, None);
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shutdown();
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.ctl()).finish()
    }
}
