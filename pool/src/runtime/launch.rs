//! Starting a worker.

use std::sync::Arc;
use std::{fmt, io};

use ctlpool_core::Priority;

use super::Runtime;
use crate::sync::wait::{self, WaitList, waking};
use crate::sync::{Instant, Mutex, WaitsFor, unwind};
use crate::task::Task;
use crate::task::context::{self, Frame};

pub(super) type FirstTask = Option<(Task, Priority)>;

/// A worker that needs a thread. A [spawner](crate::Builder::spawner) calls [`run`](Self::run) on
/// one.
#[must_use = "the pool counts on this worker to run"]
pub struct Worker {
    name: String,
    pub(super) runtime: Arc<Runtime>,
    launch: Arc<Mutex<Launch>>,
}

/// A failed spawn drops the `Worker`, so its permit and first task wait here, where the starter can
/// get them back. The worker and the starter race to claim them.
#[derive(Default)]
struct Launch {
    claimed: bool,
    first_task: FirstTask,
    /// The `Worker` was dropped.
    dropped: bool,
    /// The spawner is running a task that it joins, on this permit.
    lent: bool,
    /// The worker, while the permit is lent.
    waiting: WaitList,
}

impl Launch {
    fn claim(&mut self) -> Option<FirstTask> {
        (!std::mem::replace(&mut self.claimed, true)).then(|| self.first_task.take())
    }
}

/// Starts a worker, which inherits the caller's permit, or says why not and returns the task.
pub(super) fn start(
    runtime: &Runtime,
    first_task: FirstTask,
) -> Result<(), (io::Error, FirstTask)> {
    let launch = Arc::new(Mutex::new(Launch {
        first_task,
        ..Launch::default()
    }));
    let worker = Worker {
        name: format!("{}-thread-{}", runtime.name, runtime.threads.next_worker()),
        runtime: runtime.to_arc(),
        launch: Arc::clone(&launch),
    };
    let spawned = match &runtime.hooks.spawner {
        None => {
            Some((runtime.threads).spawn(worker.name.clone(), runtime.stack_size, || worker.run()))
        }
        Some(spawner) => {
            let frame = Frame::Spawner(runtime.id, &*launch);
            context::within(frame, || unwind::contain(|| spawner(worker)))
        }
    };
    let mut launch = launch.lock();
    let error = match spawned {
        Some(Ok(())) if !launch.dropped => return Ok(()),
        Some(Ok(())) => io::Error::other("the spawner dropped the worker"),
        Some(Err(error)) => error,
        None => io::Error::other("the spawner panicked"),
    };
    let claim = launch.claim();
    // The error's destructor is user code.
    drop(launch);
    // A worker that is already running has started, whatever the spawner says.
    claim.map_or(Ok(()), |first_task| Err((error, first_task)))
}

impl Runtime {
    /// Runs `work` and says so, if this thread is in the pool's spawner and the new worker has not yet begun.
    /// A spawner that only waited for a task could be waiting for the very worker that it has to start.
    #[cold]
    pub(super) fn on_borrowed_permit(&self, work: impl FnOnce()) -> bool {
        let mut is_borrowed = false;
        context::if_spawning(self.id, |launch| {
            let launch: &Mutex<Launch> = launch.downcast_ref().expect("`start` made the frame");
            let mut state = launch.lock();
            (state.lent, is_borrowed) = (!state.claimed, !state.claimed);
            drop(state);
            if is_borrowed {
                work();
                waking(|wakeups| {
                    let mut launch = launch.lock();
                    launch.lent = false;
                    wakeups.add_all(&mut launch.waiting);
                });
            }
        });
        is_borrowed
    }
}

impl Worker {
    /// The name for its thread: `NAME-thread-M`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Wins the permit and the first task, unless the spawner has reported a failure.
    pub(super) fn claim(&self) -> Option<FirstTask> {
        let mut claim = None;
        wait::park_on(
            &self.launch,
            |launch| &mut launch.waiting,
            Instant::NEVER,
            WaitsFor::Work(self.runtime.id),
            |launch, _| (!launch.lent).then(|| claim = launch.claim()).is_some(),
        );
        claim
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.launch.lock().dropped = true;
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Worker").field("name", &self.name)).finish_non_exhaustive()
    }
}
