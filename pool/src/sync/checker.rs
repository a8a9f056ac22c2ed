//! The hook through which a model checker or a simulator runs the pool.
//!
//! While a [`Checker`] is installed on an OS thread, the pool takes threads, time, parking and
//! thread-locals from it, and locks and atomics if it offers them. All other threads keep std's. A
//! pool must stay on one side for its whole life.
//!
//! This is what `ctlpool-sim` and the loom and shuttle models are built on. It is not stable API.

use std::any::Any;
use std::cell::Cell;
use std::io;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use ctlpool_core::{Census, Event, Sizes};

pub use super::names::{PoolId, TaskId, WaitsFor};

thread_local! {
    static INSTALLED: Cell<Option<&'static dyn Checker>> = const { Cell::new(None) };
}

/// Sets this OS thread's checker, and returns the former one.
pub fn install(checker: Option<&'static dyn Checker>) -> Option<&'static dyn Checker> {
    INSTALLED.replace(checker)
}

#[inline]
pub(crate) fn installed() -> Option<&'static dyn Checker> {
    INSTALLED.get()
}

/// Runs the pool's threads, all on the OS thread that it is installed on. It numbers them.
///
/// The pool never parks, joins, spawns or runs user code while it holds a lock. So a checker that
/// switches threads only there and at a [`Note`] need not offer locks or atomics.
pub trait Checker {
    /// Starts a thread, or refuses to.
    fn spawn(&self, name: String, body: Box<dyn FnOnce() + Send>) -> io::Result<usize>;

    /// Waits for the end of a thread of `pool`.
    fn join(&self, thread: usize, pool: PoolId);

    /// The running thread.
    fn current(&self) -> usize;

    /// As [`std::thread::park`], but on a token of the pool's own, until [`now`](Self::now) reaches `until`
    /// at the latest.
    fn park(&self, until: Option<Duration>, reason: WaitsFor);

    /// As [`std::thread::Thread::unpark`].
    fn unpark(&self, thread: usize);

    /// The time since the execution began.
    fn now(&self) -> Duration;

    /// Whether the running thread is unwinding.
    fn panicking(&self) -> bool;

    /// The running thread's value of the thread-local `key`, which `init` makes on first use.
    fn local(&self, key: usize, init: fn() -> Rc<dyn Any>) -> Rc<dyn Any>;

    /// Tells what the running thread is doing. No lock is held, so it may switch threads.
    fn note(&self, _note: Note<'_>) {}

    /// Tells what the running thread does to the pool's state. A lock may be held, so it must not switch threads.
    fn trace(&self, _trace: Trace<'_>) {}

    /// Whether a thread that could wait briefly, and look again before it parks, does so.
    fn waits_briefly(&self) -> bool {
        false
    }

    /// A lock to use in place of std's.
    fn lock(&self) -> Option<Box<dyn Lock>> {
        None
    }

    /// An atomic to use in place of std's.
    fn word(&self, _initial: u64) -> Option<Box<dyn Word>> {
        None
    }

    /// A watch on data that the pool accesses without a lock.
    fn data(&self) -> Option<Box<dyn Data>> {
        None
    }
}

/// A checker's lock.
pub trait Lock: Send + Sync {
    /// Waits for the lock.
    #[track_caller]
    fn acquire(&self);

    /// Releases the lock, which this thread holds.
    fn release(&self);
}

/// A checker's atomic.
pub trait Word: Send + Sync {
    /// As std's.
    #[track_caller]
    fn load(&self, order: Ordering) -> u64;

    /// As std's.
    #[track_caller]
    fn store(&self, value: u64, order: Ordering);

    /// One read-modify-write, which returns the former value.
    #[track_caller]
    fn update(&self, order: Ordering, change: &dyn Fn(u64) -> u64) -> u64;

    /// As std's `compare_exchange_weak`.
    #[track_caller]
    fn compare_exchange_weak(
        &self,
        old: u64,
        new: u64,
        won: Ordering,
        lost: Ordering,
    ) -> Result<u64, u64>;
}

/// A checker's watch on unsynchronised data.
pub trait Data: Send + Sync {
    /// This thread writes it, which must be ordered after every earlier access.
    #[track_caller]
    fn write(&self);
}

/// What a thread is doing. Each opening note is closed by its twin, also during a panic.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations, reason = "a probe is a closure")]
#[non_exhaustive]
pub enum Note<'a> {
    /// A pool has been built.
    Built {
        /// Its identity.
        pool: PoolId,
        /// Its name.
        name: &'a str,
        /// Reads its state, as long as it exists.
        probe: &'a Probe,
    },
    /// The user's code makes a call that has not yet touched the pool. A poll is a call too.
    Call {
        /// The method, such as `join`.
        name: &'static str,
        /// The user's line.
        at: &'static Location<'static>,
    },
    /// The innermost call ends.
    Return,
    /// A drop, which has no line, is about to cancel or interrupt a task.
    Stops,
    /// This thread begins to work for the pool.
    Works(PoolId),
    /// A task is about to run. Only one with a handle has an identity.
    TaskStarts(Option<TaskId>),
    /// The innermost task has ended, and its handle does not know yet.
    TaskEnds,
    /// The pool is about to call user code: a task, a hook, a waker or a destructor.
    CallsOut,
    /// The pool has caught a panic of that code, so this thread is no longer unwinding from it.
    Caught(&'a (dyn Any + Send)),
    /// A panic that was caught earlier reaches no handle, scope or `on_panic`. It is the same box.
    PanicLost(&'a (dyn Any + Send)),
}

/// A step of the protocol, for the replay against the proof. `ctlpool_model::conformance` describes each.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the others are the `Deed` of that name")]
pub enum Trace<'a> {
    /// As [`Host::trace`](ctlpool_core::Host::trace).
    Step(&'a dyn Any, Option<Event>),
    /// New sizes, and whether all that is new is the mark of finishing.
    Store(Sizes, bool),
    Rebound(usize, bool),
    Remove,
    /// The task of the push that is under way was removed as it entered.
    Vanishes,
    ShareDeferral,
    CancelTimer,
    Park,
    Resume,
    Trade,
}

/// Reads a pool's numbers. It takes the pool's locks, and does not park.
pub type Probe = Arc<dyn Fn() -> Option<(Census, Sizes)> + Send + Sync>;

/// What a checker that leaves pools their real threads needs of them.
#[derive(Clone, Copy, Debug)]
pub struct Bystander {
    /// Whether the thread that a pool is about to start is refused.
    pub refuses_thread: fn() -> bool,
    /// As [`Note::PanicLost`].
    pub panic_lost: fn(&(dyn Any + Send)),
}

/// The bystander of all the process's pools.
pub static BYSTANDER: std::sync::OnceLock<Bystander> = std::sync::OnceLock::new();
