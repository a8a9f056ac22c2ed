//! Checks an executor's host against the contract of [`ctlpool_core::Host`].
//!
//! The machines are checked once, for every executor. What an embedder can still get wrong is the
//! host: its word, its queue, its wake-ups and its spawns. Implement [`Subject`] for your pool, and
//! call [`Kit::assert`] from a test. `docs/embedding.md` has a whole example.
//!
//! # What a verdict means
//!
//! The kit runs the host on real threads. A violation is a real one: no check expects a thread to
//! be quick, only to answer within the [time limit](Kit::time_limit). Wrong answers and missing
//! wake-ups are found by fixed sequences of calls. Races are provoked, not enumerated, so a narrow
//! one can escape; run the host under loom or shuttle as well.

mod awaited;
mod clause;
mod lifecycle;
mod queue;
mod rig;
mod trial;
mod waits;
mod word;
mod workers;

use std::{fmt, sync::Arc, time::Duration};

use ctlpool_core::{BlockingHost, Sizes};

pub use awaited::Awaited;
pub use clause::{Clause, Violation};
use trial::{Check, Make, Trial};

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
    /// tasks that it still holds. Pass an async host as [`Awaited`]. `body` may make further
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

/// The checks, bound to a way of making pools.
#[must_use = "a kit checks nothing until `check` or `assert` is called"]
pub struct Kit {
    make: Make,
    time_limit: Duration,
    spawns_can_fail: bool,
    panics_unwind: bool,
}

impl Kit {
    /// A kit that calls `make` for each new pool that it needs.
    pub fn new<S: Subject>(make: impl Fn(Setup) -> S + Send + Sync + 'static) -> Self {
        Self {
            make: Arc::new(move |setup| Arc::new(make(setup))),
            time_limit: Duration::from_secs(20),
            spawns_can_fail: true,
            panics_unwind: true,
        }
    }

    /// Sets how long one step may take before the host counts as stuck. The default is 20 s, and
    /// the limit stretches when the machine is busy. A correct host never waits for it.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Leaves out [`Clause::CountReturned`], for a host whose workers always start.
    pub fn spawns_never_fail(self) -> Self {
        Self {
            spawns_can_fail: false,
            ..self
        }
    }

    /// Leaves out [`Clause::PanicContained`], for a host on which a panic ends the program.
    pub fn panics_abort(self) -> Self {
        Self {
            panics_unwind: false,
            ..self
        }
    }

    /// Runs the checks, from the simplest up, and returns the first violation. Threads that are
    /// stuck in a broken host are left behind.
    pub fn check(&self) -> Result<(), Violation> {
        let checks: [(&[Check], bool); 10] = [
            (word::CHECKS, true),
            (queue::CHECKS, true),
            (waits::CHECKS, true),
            (workers::CHECKS, true),
            (workers::REFUSAL_CHECKS, self.spawns_can_fail),
            (workers::PANIC_CHECKS, self.panics_unwind),
            (word::RACES, true),
            (queue::RACES, true),
            (waits::RACES, true),
            (lifecycle::CHECKS, true),
        ];
        checks
            .into_iter()
            .filter_map(|(checks, applies)| applies.then_some(checks))
            .flatten()
            .try_for_each(|&check| Trial::run(check, &self.make, self.time_limit))
    }

    /// Runs the checks.
    ///
    /// # Panics
    ///
    /// On a violation, with a message that names the clause.
    #[track_caller]
    pub fn assert(&self) {
        if let Err(violation) = self.check() {
            panic!("{violation}");
        }
    }
}

impl fmt::Debug for Kit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kit")
            .field("time_limit", &self.time_limit)
            .field("spawns_can_fail", &self.spawns_can_fail)
            .field("panics_unwind", &self.panics_unwind)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kept")
            .field("submitted", &self.submitted.is_some())
            .field("drained", &self.drained.len())
            .finish()
    }
}
