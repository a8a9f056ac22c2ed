//! What the embedder supplies.

use core::{fmt, time::Duration};

use ctlpool_core::Run;

use crate::ring::Member;
use crate::shared::Ref;
use crate::slab::Key;

/// A unit of work. Every `FnOnce()` is one.
pub trait Task: Send + 'static {
    /// Does the work. A task that will never run is handed back or dropped.
    fn run(self);
}

impl<F: FnOnce() + Send + 'static> Task for F {
    fn run(self) {
        self();
    }
}

/// A lock, a way to park, a clock and a way to start a thread.
///
/// While the pool holds its lock it runs no task, and calls no method here but
/// [`current`](Self::current) and [`now`](Self::now). So a critical section will do for a lock.
pub trait Platform: Send + Sync + 'static {
    /// A value behind a lock.
    type Mutex<T: Send>: Send + Sync;

    /// Names a thread for [`unpark`](Self::unpark).
    type Thread: Send;

    /// Puts `value` behind a new lock.
    fn mutex<T: Send>(&self, value: T) -> Self::Mutex<T>;

    /// Calls `body` with the lock held. The pool never takes it twice on one thread.
    fn lock<T: Send, R>(&self, mutex: &Self::Mutex<T>, body: impl FnOnce(&mut T) -> R) -> R;

    /// The calling thread: a worker, or any thread that waits in a call to the pool.
    fn current(&self) -> Self::Thread;

    /// Blocks this thread until it is unparked or `timeout` has passed. It must return at once if
    /// the thread was unparked since it last parked, and may return for no reason. A binary
    /// semaphore for each thread does that.
    fn park(&self, timeout: Option<Duration>);

    /// Ends the current or the next `park` of `thread`. It must be harmless if that thread has
    /// left the pool, or has ended, since `current` named it.
    fn unpark(&self, thread: Self::Thread);

    /// The time since any fixed instant, on a clock that never goes back.
    fn now(&self) -> Duration;

    /// Starts a thread that calls [`Worker::run`], and returns true; or drops `worker`, and
    /// returns false.
    fn spawn(&self, worker: Worker) -> bool;

    /// Stores `value` in a variable that belongs to the calling thread, and returns what was there.
    /// The variable begins as [`Local::EMPTY`], and all pools share it. By it they know a call from a
    /// task, which must not wait for itself.
    fn swap_local(&self, value: Local) -> Local;

    /// Runs `task`. A platform on which panics unwind must catch them here.
    fn run(&self, task: impl Task) -> Run {
        task.run();
        Run::Completed
    }
}

/// Names the pool whose task a thread is running. It is a few words, and is empty again before its
/// thread ends, so the variable that holds it needs no destructor.
pub struct Local(pub(crate) Option<Ref<dyn Work>>);

impl Local {
    /// For a thread that runs no task.
    pub const EMPTY: Self = Self(None);
}

impl fmt::Debug for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local").finish_non_exhaustive()
    }
}

/// The life of one worker, for a new thread to run. It is a few words, and holds no task.
#[must_use = "the pool counts on a worker that `spawn` has accepted"]
pub struct Worker {
    pub(crate) pool: Ref<dyn Work>,
    /// Where the pool keeps this worker's first task, so that a failed start cannot lose it.
    pub(crate) launch: Key,
}

/// A pool of any task, platform and memory, as its workers see it.
pub(crate) trait Work: Member + Send + Sync {
    fn work(&self, pool: &Ref<dyn Work>, launch: Key);
}

impl Worker {
    /// Runs tasks until this worker is surplus or the pool has ended.
    pub fn run(self) {
        self.pool.work(&self.pool, self.launch);
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").finish_non_exhaustive()
    }
}
