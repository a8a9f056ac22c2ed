//! A kit, and which clauses it checks.

use std::{fmt, sync::Arc, time::Duration};

use super::clause::{Clause, Violation};
use super::subject::{Setup, Subject};

type Make = Arc<dyn Fn(Setup) -> Arc<dyn Subject> + Send + Sync>;

/// The checks, bound to a way of making pools.
#[derive(Clone)]
#[must_use = "a kit checks nothing until it is run"]
pub struct Kit {
    pub(super) make: Make,
    pub(super) time_limit: Duration,
    pub(super) preemptions: usize,
    pub(super) is_traced: bool,
    waived: Vec<Clause>,
}

impl Kit {
    /// A kit that calls `make` for each new pool that it needs.
    pub fn new<S: Subject>(make: impl Fn(Setup) -> S + Send + Sync + 'static) -> Self {
        Self {
            make: Arc::new(move |setup| Arc::new(make(setup))),
            time_limit: Duration::from_secs(20),
            preemptions: 2,
            is_traced: false,
            waived: [Clause::OPTIONAL, &[Clause::RealTime]].concat(),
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
    /// So does [`Clause::RealTime`], which only [`explore`](Self::explore) can check.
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

    pub(super) fn checks_all(&self, clauses: &[Clause]) -> bool {
        !clauses.iter().any(|it| self.waived.contains(it))
    }

    /// Turns the violation of a waived clause into a pass.
    pub(super) fn excuse(&self, verdict: Result<(), Violation>) -> Result<(), Violation> {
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
