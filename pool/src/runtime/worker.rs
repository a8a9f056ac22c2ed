//! Starting a worker, and its life on a thread.

use std::sync::Arc;
use std::{fmt, io};

use ctlpool_core::{LetGo, Start};

use super::host::PoolHost;
use super::{Runtime, hot_path};
use crate::sync::wait::{self, WaitList, waking};
use crate::sync::{Instant, Mutex, WaitsFor, note, unwind};
use crate::task::Task;
use crate::task::context::{self, Frame};

pub(crate) type Spawner = Arc<dyn Fn(Worker) -> io::Result<()> + Send + Sync>;

/// A worker that needs a thread. A [spawner](crate::Builder::spawner) calls [`run`](Self::run) on
/// one.
#[must_use = "the pool counts on this worker to run"]
pub struct Worker {
    name: String,
    runtime: Arc<Runtime>,
    launch: Arc<Mutex<Launch>>,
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
    /// The worker, while the permit is lent.
    waiting: WaitList,
}

impl Launch {
    fn claim(&mut self) -> Option<Option<Task>> {
        (!std::mem::replace(&mut self.claimed, true)).then(|| self.first_task.take())
    }
}

/// Starts a worker, which inherits the caller's permit, or says why not and returns the task.
pub(super) fn start(
    runtime: &Arc<Runtime>,
    first_task: Option<Task>,
) -> Result<(), (io::Error, Option<Task>)> {
    let launch = Arc::new(Mutex::new(Launch {
        first_task,
        ..Launch::default()
    }));
    let worker = Worker {
        name: format!("{}-thread-{}", runtime.name, runtime.threads.next_worker()),
        runtime: Arc::clone(runtime),
        launch: Arc::clone(&launch),
    };
    let spawned = match &runtime.hooks.spawner {
        None => Some(runtime.spawn_worker_thread(worker.name.clone(), || worker.run())),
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

/// Runs `work` if this thread is in the pool's spawner, and the new worker has not yet begun. A
/// spawner that only waited for a task could be waiting for the very worker that it has to start.
pub(super) fn on_borrowed_permit(runtime: &Runtime, work: impl FnOnce()) {
    context::if_spawning(runtime.id, |launch| {
        let launch: &Mutex<Launch> = launch.downcast_ref().expect("`start` made the frame");
        let borrowed = {
            let mut launch = launch.lock();
            launch.lent = !launch.claimed;
            launch.lent
        };
        if borrowed {
            work();
            waking(|wakeups| {
                let mut launch = launch.lock();
                launch.lent = false;
                wakeups.add_all(&mut launch.waiting);
            });
        }
    });
}

impl Worker {
    /// The name for its thread: `NAME-thread-M`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs tasks until the pool no longer needs this worker. If the spawner has reported a
    /// failure, it returns at once.
    pub fn run(self) {
        let runtime = &self.runtime;
        let mut claim = None;
        let reason = WaitsFor::Work(runtime.id);
        wait::park_on(
            &self.launch,
            |launch| &mut launch.waiting,
            Instant::NEVER,
            reason,
            |launch, _| (!launch.lent).then(|| claim = launch.claim()).is_some(),
        );
        let Some(first_task) = claim else {
            return;
        };
        note::works(runtime.id);
        context::gain_permit(Arc::clone(runtime) as _);
        let mut life = Some(|| work(runtime, first_task));
        let mut live = || life.take().into_iter().for_each(|life| life());
        let Some(wrapper) = &runtime.hooks.around_worker else {
            return live();
        };
        // The pool ends only once the wrapper has returned.
        runtime.queue.hold();
        runtime.call_out(|| wrapper(Box::new(&mut live)));
        live();
        PoolHost::new(runtime).drive(LetGo::Hold);
    }
}

fn work(runtime: &Arc<Runtime>, first_task: Option<Task>) {
    context::within(Frame::Worker(&**runtime), || {
        runtime.run_hook(&runtime.hooks.on_thread_start);
        let start = if first_task.is_some() {
            Start::WithTask
        } else {
            Start::Idle
        };
        runtime.with_new_lease(|lease| {
            let mut host = PoolHost::of_worker(runtime, start, first_task);
            host.lease = Some(lease);
            hot_path::run_worker(start, &mut host);
        });
    });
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
