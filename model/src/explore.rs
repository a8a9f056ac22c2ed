//! The search of every schedule.
//!
//! There are two. The `reduced` search gives the verdict. The `full` search gives shortest traces,
//! shows a visitor every step, and runs Java's protocol, whose threads act on each other.

use std::num::NonZeroUsize;
use std::{fmt, thread};

use crate::{
    Property, Protocol, Scenario, Shipped, Situation, Steps, Trace, Transition, Unsupported, World,
};

mod codec;
mod components;
mod cover;
mod expand;
mod full;
mod graph;
mod livelock;
mod numbering;
mod reduced;
mod sets;
mod store;
mod table;
mod witness;

use graph::Graph;

/// Explores every schedule of `scenario`. See [`Search`] for more control.
///
/// ```
/// use ctlpool_core::Sizes;
/// use ctlpool_model::{Limits, Property, Protocol, Scenario, Shutdowns, Verdict, explore};
///
/// let ours = Scenario {
///     submitters: 2,
///     shutdown: Shutdowns::Graceful,
///     ..Scenario::new(Sizes::new(1, 1)?)
/// };
/// assert_eq!(explore(&ours, Limits::default())?.verdict, Verdict::Holds);
///
/// let java = Scenario { protocol: Protocol::Jdk, ..ours };
/// let verdict = explore(&java, Limits::default())?.verdict;
/// assert_eq!(verdict.violated(), Some(Property::NoStrandedTask));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn explore(scenario: &Scenario, limits: Limits) -> Result<Report, Unsupported> {
    Ok(Search::new(scenario)?.limits(limits).run())
}

/// Where a search gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most states to store. The default is no limit but that of their 32-bit numbers.
    pub states: usize,
    /// The most bytes to store them in. The default is 2 GiB.
    pub bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            states: Graph::MAX_STATES,
            bytes: 2 << 30,
        }
    }
}

/// The limit that ended a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// [`Limits::states`].
    States,
    /// [`Limits::bytes`].
    Memory,
}

/// What a search found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Report {
    /// Whether the invariants hold.
    pub verdict: Verdict,
    /// The states that were stored. Each of the reduced search's stands for many of the full
    /// search's.
    pub states: usize,
    /// Steps taken between them.
    pub transitions: u64,
    /// What the search never came across, so that the verdict says nothing about it. Situations
    /// that need a call or a fault which the scenario lacks are not listed.
    pub never_reached: Vec<Situation>,
}

/// Whether the invariants hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Every state was reached, and none breaks an invariant.
    Holds,
    /// This schedule breaks one. See [`Trace::is_shortest`].
    Violated(Box<Trace>),
    /// The search was cut short, so nothing is known.
    Incomplete(Limit),
}

impl Verdict {
    /// The property that was violated, if one was.
    pub fn violated(&self) -> Option<Property> {
        match self {
            Self::Violated(trace) => Some(trace.violation.property),
            Self::Holds | Self::Incomplete(_) => None,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Holds => "holds",
            Self::Violated(_) => "violated",
            Self::Incomplete(_) => "incomplete",
        })
    }
}

/// A search that has not begun.
#[derive(Clone, Copy)]
#[must_use]
pub struct Search<'a> {
    scenario: &'a Scenario,
    steps: &'a dyn Steps,
    limits: Limits,
    threads: NonZeroUsize,
    reduces: bool,
}

impl<'a> Search<'a> {
    /// A search of the shipped steps, with the default limits, on every core.
    pub fn new(scenario: &'a Scenario) -> Result<Self, Unsupported> {
        scenario.validate()?;
        Ok(Self {
            scenario,
            steps: &Shipped,
            limits: Limits::default(),
            threads: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            reduces: scenario.protocol == Protocol::Ctlpool,
        })
    }

    /// Sets the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Runs other step functions; see [`Steps`].
    pub fn steps(self, steps: &'a dyn Steps) -> Self {
        Self { steps, ..self }
    }

    /// Sets how many threads search. The full search has only one.
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self { threads, ..self }
    }

    /// Takes every step in every order. The verdict is the same, and takes much longer.
    pub fn without_reduction(self) -> Self {
        Self {
            reduces: false,
            ..self
        }
    }

    /// Searches to the end, the first violation or a limit.
    pub fn run(self) -> Report {
        self.run_with_progress(|_| {})
    }

    /// As [`run`](Self::run), and now and then tells `progress` how many states are stored.
    pub fn run_with_progress(self, mut progress: impl FnMut(usize)) -> Report {
        if !self.reduces {
            return full::run(self, &mut |_, _, _| {}, &mut progress);
        }
        let found = reduced::run(self, &mut progress);
        if found.verdict.violated().is_none() {
            return found;
        }
        // Only the full search finds the shortest trace, but it may not get that far.
        let shortest = full::run(self, &mut |_, _, _| {}, &mut progress);
        match shortest.verdict {
            Verdict::Violated(_) => shortest,
            Verdict::Incomplete(_) => found,
            Verdict::Holds => unreachable!("the full search has every schedule"),
        }
    }

    /// The reduced search alone, to compare with [`without_reduction`](Self::without_reduction). A
    /// trace is the first that it finds.
    pub fn run_reduced(self) -> Report {
        if self.reduces {
            reduced::run(self, &mut |_| {})
        } else {
            self.run()
        }
    }

    /// Runs the full search, and shows `visitor` each transition with the worlds before and after.
    ///
    /// Of threads in the same state only one steps. A thread has the same index in both worlds of
    /// a transition, but not from one transition to the next.
    pub fn visit(self, mut visitor: impl FnMut(&World<'_>, &Transition, &World<'_>)) -> Report {
        full::run(self, &mut visitor, &mut |_| {})
    }

    fn start(self) -> World<'a> {
        World::begin(self.scenario, self.steps, false)
    }

    fn named_start(self) -> World<'a> {
        World::begin(self.scenario, self.steps, true)
    }
}

impl fmt::Debug for Search<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search")
            .field("scenario", self.scenario)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
