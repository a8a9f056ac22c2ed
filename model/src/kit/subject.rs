//! What the kit asks of a pool under test.

use std::{fmt, time::Duration};

use ctlpool_core::{BlockingHost, Sizes};

/// A task that the kit submits.
pub type Task = Box<dyn FnOnce() + Send>;

/// What the kit does with one host value.
pub type Body<'a> = Box<dyn FnOnce(&mut dyn BlockingHost) + 'a>;

/// A pool under test.
///
/// The kit sets the word by hand, also to counts that no worker holds, so dropping the pool must
/// not wait for its workers. It also ends a host value wherever a check is over, even where a
/// machine would go on, for instance to give back its count.
pub trait Subject: Send + Sync + 'static {
    /// Makes a host value whose submitted task is `task`, passes it to `body`, and returns the
    /// tasks that it still holds. Pass an async host as [`Awaited`](super::Awaited). `body` may make further
    /// calls.
    fn call(&self, task: Option<Task>, body: Body<'_>) -> Kept;

    /// Makes a host value such as a worker has, and passes it to `body`. Only a pool whose workers
    /// have a host of their own kind needs to implement this.
    fn work(&self, body: Body<'_>) {
        self.call(None, body);
    }

    /// Stores new sizes, without running [`Resize`](ctlpool_core::Resize).
    fn store_sizes(&self, sizes: Sizes);
}

/// The tasks that a host value holds at the end of a call.
#[derive(Default)]
pub struct Kept {
    /// The submitted task, unless it went to the queue or to a worker. A task that it displaced may
    /// be left here, or dropped.
    pub submitted: Option<Task>,
    /// What [`drain`](ctlpool_core::Host::drain) removed, oldest first.
    pub drained: Vec<Task>,
}

/// The pool that a check needs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Setup {
    /// Its first sizes.
    pub sizes: Sizes,
    /// How many tasks may wait: 0 for a handoff, `usize::MAX` for no bound.
    pub capacity: usize,
    /// How long a take with [`Patience::KeepAlive`](ctlpool_core::Patience::KeepAlive) waits.
    pub keep_alive: Duration,
    /// Whether every start of a worker must fail. Make it fail as deep down as you can, so that
    /// the host's own handling of the failure is what gets checked.
    pub spawns_fail: bool,
    /// The termination hook, for a pool that has one.
    pub on_terminated: fn(),
}

impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kept")
            .field("submitted", &self.submitted.is_some())
            .field("drained", &self.drained.len())
            .finish()
    }
}
