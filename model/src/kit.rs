//! Checks an executor's host against the contract of [`ctlpool_core::Host`].
//!
//! The machines are checked once, for every executor. What an embedder can still get wrong is the
//! host: its word, its queue, its wake-ups and its spawns. Implement [`Subject`] for your pool, and
//! run the kit from a test. `docs/kit.md` has a whole example.
//!
//! | Call | Runs the host on | Races are |
//! |---|---|---|
//! | [`Kit::check`] | real threads | provoked, so a narrow one can escape |
//! | [`Kit::explore`] | simulated threads | run under every schedule within a bound |
//! | [`Kit::fuzz`] | simulated threads | chosen by a fuzzer, with their schedule |
//!
//! The last two need a host whose locks, threads and clock come from [`ctlpool_sim`].

mod awaited;
mod cases;
mod clause;
mod features;
mod fuzz;
mod history;
mod life;
mod lifecycle;
mod queue;
mod race;
mod races;
mod rig;
mod search;
mod trial;
mod waits;
mod word;
mod workers;

use std::{fmt, sync::Arc, time::Duration};

use ctlpool_core::{BlockingHost, Sizes};

pub use awaited::Awaited;
pub use clause::{Clause, Violation};
pub use search::Explored;
use trial::{Make, Trial};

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
#[derive(Clone)]
#[must_use = "a kit checks nothing until it is run"]
pub struct Kit {
    make: Make,
    time_limit: Duration,
    preemptions: usize,
    waived: Vec<Clause>,
}

impl Kit {
    /// A kit that calls `make` for each new pool that it needs.
    pub fn new<S: Subject>(make: impl Fn(Setup) -> S + Send + Sync + 'static) -> Self {
        Self {
            make: Arc::new(move |setup| Arc::new(make(setup))),
            time_limit: Duration::from_secs(20),
            preemptions: 2,
            waived: Clause::OPTIONAL.to_vec(),
        }
    }

    /// Sets how long one step may take before the host counts as stuck. The default is 20 s, and
    /// the limit stretches when the machine is busy. A correct host never waits for it. On simulated
    /// threads a stuck host shows at once, and there is no limit.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Sets the bound of [`explore`](Self::explore): how often a race may switch away from a thread
    /// that could go on. The default is 2. Whole pools get one less. Each step up multiplies the
    /// number of schedules.
    pub fn preemptions(self, preemptions: usize) -> Self {
        Self {
            preemptions,
            ..self
        }
    }

    /// Lets the host break `clause`, as a LIFO queue does [`Clause::OldestFirst`]. Every other
    /// clause is still checked. What the core proves of a pool assumes them all.
    pub fn waive(mut self, clause: Clause) -> Self {
        self.waived.push(clause);
        self
    }

    /// Checks `clause` too, which is one of [`Clause::OPTIONAL`]. Those begin as waived, because the
    /// provided methods of `Host` do not keep them.
    ///
    /// For [`Clause::ClaimOnce`], each host value must join the task that it was given to submit.
    pub fn require(mut self, clause: Clause) -> Self {
        self.waived.retain(|&it| it != clause);
        self
    }

    /// Waives [`Clause::CountReturned`], for a host whose workers always start.
    pub fn spawns_never_fail(self) -> Self {
        self.waive(Clause::CountReturned)
    }

    /// Waives [`Clause::PanicContained`], for a host on which a panic ends the program.
    pub fn panics_abort(self) -> Self {
        self.waive(Clause::PanicContained)
    }

    /// Runs the checks on real threads, from the simplest up, and returns the first violation.
    /// Threads that are stuck in a broken host are left behind.
    ///
    /// A violation is a real one: no check expects a thread to be quick, only to answer within the
    /// [time limit](Self::time_limit).
    pub fn check(&self) -> Result<(), Violation> {
        cases::on_real_threads()
            .filter(|case| self.applies(case))
            .try_for_each(|case| self.excuse(Trial::run_watched(self, case)))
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

    fn applies(&self, case: &cases::Case) -> bool {
        !case.needs.iter().any(|it| self.waived.contains(it))
    }

    /// Turns the violation of a waived clause into a pass.
    fn excuse(&self, verdict: Result<(), Violation>) -> Result<(), Violation> {
        match verdict {
            Err(violation)
                if violation.is_conclusive && self.waived.contains(&violation.clause) =>
            {
                Ok(())
            }
            verdict => verdict,
        }
    }
}

impl fmt::Debug for Kit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kit")
            .field("time_limit", &self.time_limit)
            .field("preemptions", &self.preemptions)
            .field("waived", &self.waived)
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
