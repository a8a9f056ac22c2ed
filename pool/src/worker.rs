//! Starting a worker, and its life on a thread.

use std::sync::Arc;
use std::{fmt, io, mem};

use ctlpool_core::Start;

use crate::host::{PoolHost, Role};
use crate::hot_path;
use crate::queue::Standing;
use crate::shared::Shared;
use crate::sys::Mutex;
use crate::task::Task;

/// A worker that needs a thread. A [spawner](crate::Builder::spawner) calls [`run`](Self::run) on
/// one.
#[must_use = "the pool counts on this worker to run"]
pub struct Worker {
    name: String,
    pub(crate) number: u64,
    pub(crate) shared: Arc<Shared>,
    launch: Arc<Mutex<Launch>>,
}

/// A failed spawn drops the `Worker`, so its first task waits here, where the starter can get it
/// back. The worker and the starter race to empty it.
enum Launch {
    Ready(Option<Task>),
    /// The `Worker` was dropped without running.
    Dropped(Option<Task>),
    Claimed,
}

impl Launch {
    fn claim(&mut self) -> Option<Option<Task>> {
        match mem::replace(self, Self::Claimed) {
            Self::Ready(first_task) | Self::Dropped(first_task) => Some(first_task),
            Self::Claimed => None,
        }
    }
}

/// Starts a worker, which inherits the caller's count, or says why not and returns the task.
pub(crate) fn start(
    shared: &Arc<Shared>,
    first_task: Option<Task>,
) -> Result<(), (io::Error, Option<Task>)> {
    let launch = Arc::new(Mutex::new(Launch::Ready(first_task)));
    let number = shared.threads.next_number();
    let worker = Worker {
        name: format!("{}-thread-{number}", shared.name),
        number,
        shared: Arc::clone(shared),
        launch: Arc::clone(&launch),
    };
    shared.lifecycle.arrive();
    let error = match shared.call_out(|| shared.threads.spawn(worker)) {
        Some(Ok(())) if !matches!(*launch.lock(), Launch::Dropped(_)) => return Ok(()),
        Some(Ok(())) => io::Error::other("the spawner dropped the worker"),
        Some(Err(error)) => error,
        None => io::Error::other("the spawner panicked"),
    };
    // A worker that is already running has started, whatever the spawner says.
    let Some(first_task) = launch.lock().claim() else {
        return Ok(());
    };
    shared.lifecycle.depart();
    Err((error, first_task))
}

impl Worker {
    /// The name for its thread: `NAME-thread-M`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs tasks until the pool no longer needs this worker. If the spawner has reported a
    /// failure, it returns at once.
    pub fn run(self) {
        let Some(first_task) = self.launch.lock().claim() else {
            return;
        };
        let shared = &self.shared;
        shared.as_worker(|| {
            shared.run_hook(&shared.hooks.on_thread_start);
            work(shared, first_task);
            shared.run_hook(&shared.hooks.on_thread_stop);
        });
        shared.lifecycle.depart();
    }
}

fn work(shared: &Arc<Shared>, first_task: Option<Task>) {
    let mut host = PoolHost::new(shared);
    let (start, standing) = match first_task {
        Some(_) => (Start::WithTask, Standing::Busy),
        None => (Start::Idle, Standing::Free),
    };
    host.role = Role::Worker;
    host.seat.standing = standing;
    host.current = first_task;
    hot_path::run_worker(start, &mut host);
}

impl Drop for Worker {
    fn drop(&mut self) {
        let mut launch = self.launch.lock();
        if let Some(first_task) = launch.claim() {
            *launch = Launch::Dropped(first_task);
        }
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Worker").field("name", &self.name)).finish_non_exhaustive()
    }
}
