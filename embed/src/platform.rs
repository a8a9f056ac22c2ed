//! What the embedder supplies.

use core::time::Duration;

use ctlpool_core::Run;

use crate::outcome::Cause;
use crate::worker::Worker;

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
/// [`current`](Self::current). So a critical section will do for a lock.
pub trait Platform: Send + Sync + 'static {
    /// A value behind a lock.
    type Mutex<T: Send>: Send + Sync;

    /// Names a thread for [`unpark`](Self::unpark).
    type Thread: Clone + Send;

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

    /// Has a thread call [`Worker::run`], and returns true; or drops `worker`, and returns false.
    ///
    /// The thread need not be new. Max threads that take workers from a queue are always enough.
    fn spawn(&self, worker: Worker) -> bool;

    /// As [`spawn`](Self::spawn), for a platform that can tell the submitter why it failed.
    fn try_spawn(&self, worker: Worker) -> Result<(), Cause> {
        self.spawn(worker).then_some(()).ok_or(Cause::NoThread)
    }

    /// Stores `value` in a variable that belongs to the calling thread, and returns what was there.
    /// The variable begins as [`Local::EMPTY`], and all pools share it. By it they know a call from a
    /// task, which must not wait for itself.
    fn swap_local(&self, value: Local) -> Local;

    /// Runs `task`. A platform on which panics unwind must catch them here.
    fn run(&self, task: impl Task) -> Run {
        task.run();
        Run::Completed
    }

    /// Called once, when the pool has run its last task and will start no more workers.
    fn on_terminated(&self) {}
}

/// Names the pool whose task a thread is running. It is a plain number, the size of a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Local(pub usize);

impl Local {
    /// Zero, for a thread that runs no task.
    pub const EMPTY: Self = Self(0);
}
