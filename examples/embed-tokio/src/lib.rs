//! An elastic, bounded pool whose workers are tokio tasks and whose jobs are futures. It supplies
//! a lock, a queue and a way to start a worker; [`ctlpool_core`] makes every decision.

#[cfg(test)]
mod conformance;
mod host;

use std::sync::{Arc, Mutex};
use std::{fmt, pin::Pin, time::Duration};

use ctlpool_core::{
    Ctl, Execute, Executed, Fifo, Policy, Resize, RunState, Shutdown, Sizes, drive_async,
};
use tokio::{runtime::Handle, sync::Notify};

use host::{Call, Shared, State};

/// A unit of work.
pub type Job = Pin<Box<dyn Future<Output = ()> + Send>>;

/// How a pool behaves.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// How many workers there are, and so how many jobs run at once.
    pub sizes: Sizes,
    /// How many jobs may wait.
    pub capacity: usize,
    /// How long a surplus worker stays idle.
    pub keep_alive: Duration,
}

/// A pool of tokio tasks. Its core workers stay until it is shut down.
///
/// Every future that it returns may be dropped at any time: a spawn is never refused, so the only
/// place where a caller's machine waits is for room.
#[derive(Clone)]
pub struct Pool(Arc<Shared>);

impl Pool {
    /// A running pool. `runtime` must have timers, and must last until the pool has terminated.
    pub fn new(config: Config, runtime: Handle) -> Self {
        Self(Arc::new(Shared {
            state: Mutex::new(State {
                ctl: Ctl::INITIAL,
                sizes: config.sizes,
                queue: Fifo::new(config.capacity),
            }),
            work: Notify::new(),
            change: Notify::new(),
            keep_alive: config.keep_alive,
            runtime,
        }))
    }

    /// Submits `job`, and gives it back unless it was accepted. The pool does not know its own jobs'
    /// calls from others, so a job must not submit with `Block`: it could wait for itself.
    pub async fn execute(&self, job: Job, policy: Policy) -> (Executed, Option<Job>) {
        let mut call = Call::new(&self.0, Some(job));
        let executed = drive_async(Execute::new(policy), &mut call).await;
        (executed, call.submitted)
    }

    /// Changes the number of workers.
    pub async fn resize(&self, sizes: Sizes) {
        self.0.lock().sizes = sizes;
        drive_async(Resize::START, &mut Call::new(&self.0, None)).await;
    }

    /// Refuses new jobs. The queued ones still run.
    pub async fn shutdown(&self) {
        drive_async(Shutdown::GRACEFUL, &mut Call::new(&self.0, None)).await;
    }

    /// Refuses new jobs, and returns the queued ones.
    pub async fn shutdown_now(&self) -> Vec<Job> {
        let mut call = Call::new(&self.0, None);
        drive_async(Shutdown::NOW, &mut call).await;
        call.drained
    }

    /// The run state and the number of workers.
    pub fn ctl(&self) -> Ctl {
        self.0.lock().ctl
    }

    /// Waits until at most `workers` workers are left.
    pub async fn await_workers(&self, workers: u32) {
        self.wait_until(|ctl| ctl.worker_count() <= workers).await;
    }

    /// Waits until the pool is shut down and its last job has ended.
    pub async fn await_termination(&self) {
        self.wait_until(|ctl| ctl.run_state() == RunState::Terminated)
            .await;
    }

    async fn wait_until(&self, condition: impl Fn(Ctl) -> bool) {
        loop {
            let changed = self.0.change.notified();
            if condition(self.ctl()) {
                return;
            }
            changed.await;
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.ctl()).finish()
    }
}
