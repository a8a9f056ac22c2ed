//! Starting a worker.

use std::sync::Arc;
use std::{fmt, io, mem};

use ctlpool_core::Priority;

use super::Runtime;
use crate::sync::{Instant, Monitor, WaitsFor, unwind};
use crate::task::Task;
use crate::task::context::{self, Frame};

/// A worker that needs a thread. A [spawner](crate::Builder::spawner) calls [`run`](Self::run) on
/// one.
#[must_use = "the pool counts on this worker to run"]
pub struct Worker {
    name: String,
    pub(super) runtime: Arc<Runtime>,
    /// That of its first task.
    pub(super) priority: Priority,
    launch: Arc<Monitor<Launch>>,
}

/// A failed spawn drops the `Worker`, so its permit and first task wait here, where the starter can
/// get them back. The worker and the starter race to claim them.
#[derive(Default)]
struct Launch {
    claimed: bool,
    first_task: Option<Task>,
    /// The `Worker` was dropped.
    dropped: bool,
    /// The spawner is running a task that it joins, on this permit.
    lent: bool,
}

impl Launch {
    /// Wins the permit, and the first task if there is one.
    fn claim(&mut self) -> Option<Option<Task>> {
        (!mem::replace(&mut self.claimed, true)).then(|| self.first_task.take())
    }
}

impl Runtime {
    /// Starts a worker, which inherits the caller's permit and `task`. After an error, the caller has both again.
    pub(super) fn start_worker(
        &self,
        task: &mut Option<Task>,
        priority: Priority,
    ) -> io::Result<()> {
        let launch = Arc::<Monitor<Launch>>::default();
        launch.with(|launch| launch.first_task = task.take());
        let worker = Worker {
            name: format!("{}-thread-{}", self.name, self.threads.next_worker()),
            runtime: self.to_arc(),
            priority,
            launch: Arc::clone(&launch),
        };
        let (name, stack_size) = (worker.name.clone(), self.settings.stack_size);
        let spawned = match &self.settings.hooks.spawner {
            None => Some(self.threads.spawn(name, stack_size, || worker.run())),
            Some(spawner) => context::within(Frame::Spawner(self.id, &launch), || {
                unwind::contain(|| spawner(worker))
            }),
        };
        let error = match spawned {
            Some(Ok(())) if !launch.with(|launch| launch.dropped) => return Ok(()),
            Some(Ok(())) => io::Error::other("the spawner dropped the worker"),
            Some(Err(error)) => error,
            None => io::Error::other("the spawner panicked"),
        };
        // A worker that is already running has started, whatever the spawner says.
        let claim = launch.with(Launch::claim).map(|first| *task = first);
        claim.map_or(Ok(()), |()| Err(error))
    }

    /// Runs `work` and says so, if this thread is in the pool's spawner and the new worker has not yet begun.
    /// A spawner that only waited for a task could be waiting for the very worker that it has to start.
    #[cold]
    pub(super) fn on_borrowed_permit(&self, work: impl FnOnce()) -> bool {
        let launch = context::find_frame(|frame| match frame {
            Frame::Spawner(id, launch) if id == self.id => launch.downcast_ref().cloned(),
            _ => None,
        });
        let lend = |launch: &mut Launch| {
            launch.lent = !launch.claimed;
            launch.lent
        };
        let Some(launch) = launch.filter(|launch: &Arc<Monitor<_>>| launch.with(lend)) else {
            return false;
        };
        work();
        launch.change(|launch| launch.lent = false);
        true
    }
}

impl Worker {
    /// The name for its thread: `NAME-thread-M`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Wins the permit and the first task, unless the spawner has reported a failure.
    pub(super) fn claim(&self) -> Option<Option<Task>> {
        let (reason, mut claim) = (WaitsFor::Work(self.runtime.id), None);
        self.launch.wait(Instant::NEVER, reason, |launch| {
            claim = if launch.lent { None } else { launch.claim() };
            !launch.lent
        });
        claim
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.launch.with(|launch| launch.dropped = true);
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Worker").field("name", &self.name)).finish_non_exhaustive()
    }
}
