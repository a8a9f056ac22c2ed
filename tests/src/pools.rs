//! Pools in known states.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::{io, thread};

use ctlpool::{Builder, Growth, Handle, Queue, Saturation, ThreadPool, Worker};

use crate::Gate;

/// A builder with both sizes set.
pub fn sized(core: usize, max: usize) -> Builder {
    ThreadPool::builder().core_threads(core).max_threads(max)
}

/// A builder of `threads` workers, whose submitters wait when `queue` is full.
pub fn blocking(threads: usize, queue: Queue) -> Builder {
    sized(threads, threads)
        .queue(queue)
        .on_saturation(Saturation::Block)
}

/// A builder of `threads` workers and the default queue. With a checker's hook it slows submitters at `brake`.
pub fn elastic(threads: usize, _brake: usize) -> Builder {
    #[cfg(feature = "checker")]
    return sized(threads, threads).brake(_brake);
    #[cfg(not(feature = "checker"))]
    sized(threads, threads)
}

/// Gives `pool` `count` tasks that wait at the returned gate, and waits until all have started.
pub fn occupy(pool: &Handle, count: usize) -> Gate {
    let gate = Gate::new();
    for started in 1..=count {
        pool.execute(gate.stop()).unwrap();
        gate.await_arrivals(started);
    }
    gate
}

/// A pool whose one worker waits at the gate, and whose queue of one holds an empty task.
pub fn full(policy: Saturation) -> (ThreadPool, Gate) {
    let builder = sized(1, 1).queue(Queue::Bounded(1));
    let pool = builder.on_saturation(policy).build().unwrap();
    let gate = occupy(&pool, 1);
    pool.execute(|| ()).unwrap();
    (pool, gate)
}

/// The built-in policies, and a custom one that rejects.
pub fn every_policy() -> [Saturation; 6] {
    [
        Saturation::Abort,
        Saturation::CallerRuns,
        Saturation::Discard,
        Saturation::DiscardOldest,
        Saturation::Block,
        Saturation::custom(|task, _| Err(task)),
    ]
}

/// Each kind of queue with each order of growth.
pub fn every_shape() -> Vec<(Queue, Growth)> {
    let queues = [
        Queue::Handoff,
        Queue::Bounded(1),
        Queue::Bounded(3),
        Queue::Unbounded,
    ];
    let growths = [Growth::QueueFirst, Growth::ThreadsFirst];
    let shapes = queues.map(|queue| growths.map(|growth| (queue, growth)));
    shapes.concat()
}

/// A pool's handle, for closures that are made before the pool is.
#[derive(Clone, Debug, Default)]
pub struct Late(Arc<OnceLock<Handle>>);

impl Late {
    /// Builds the pool that this will refer to.
    pub fn build(&self, builder: Builder) -> ThreadPool {
        let pool = builder.build().unwrap();
        self.0.set(pool.handle()).unwrap();
        pool
    }

    /// A hook that gives the pool to `action`.
    pub fn with<T, F: Fn(&Handle) -> T>(&self, action: F) -> impl Fn() -> T + use<T, F> {
        let late = self.clone();
        move || action(late.0.get().expect("the pool is built"))
    }
}

/// A thread factory that can be told to refuse.
#[derive(Clone, Debug, Default)]
pub struct Factory(Arc<AtomicBool>);

impl Factory {
    /// Sets whether it refuses. At first it does not.
    pub fn refuse(&self, refuse: bool) {
        self.0.store(refuse, SeqCst);
    }

    /// Starts `worker` on a thread, unless it refuses.
    pub fn spawn(&self, worker: Worker) -> io::Result<()> {
        self.start(|| worker.run())
    }

    /// Starts a thread, unless it refuses.
    pub fn start(&self, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
        if self.0.load(SeqCst) {
            return Err(io::Error::other("no threads today"));
        }
        thread::Builder::new().spawn(body).map(drop)
    }

    /// For [`Builder::spawner`].
    pub fn spawner(&self) -> impl Fn(Worker) -> io::Result<()> + Send + Sync + use<> {
        let factory = self.clone();
        move |worker| factory.spawn(worker)
    }
}
