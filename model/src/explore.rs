//! The breadth-first search of every schedule.

use std::fmt;

use crate::{
    Move, Need, Property, Scenario, Shipped, Steps, Trace, Transition, Unsupported, Violation,
    World,
};

mod codec;
mod graph;

use codec::Codec;
use graph::{Graph, Id};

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
pub struct Report {
    /// Whether the invariants hold.
    pub verdict: Verdict,
    /// Distinct states, up to the order of threads.
    pub states: usize,
    /// Steps taken between them.
    pub transitions: u64,
}

/// Whether the invariants hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Every state was reached, and none breaks an invariant.
    Holds,
    /// This schedule breaks one. Unless it is a livelock, no schedule breaks one in fewer steps.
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
}

impl<'a> Search<'a> {
    /// A search of the shipped steps, with the default limits.
    pub fn new(scenario: &'a Scenario) -> Result<Self, Unsupported> {
        scenario.validate()?;
        Ok(Self {
            scenario,
            steps: &Shipped,
            limits: Limits::default(),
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

    /// Searches to the end, the first violation or a limit.
    pub fn run(self) -> Report {
        self.visit(|_, _, _| {})
    }

    /// As [`run`](Self::run), and shows `visitor` each transition with the worlds before and after.
    ///
    /// Of threads in the same state only one steps. A thread has the same index in both worlds of
    /// a transition, but not from one transition to the next.
    pub fn visit(self, mut visitor: impl FnMut(&World<'_>, &Transition, &World<'_>)) -> Report {
        let start = World::begin(self.scenario, self.steps, false);
        let mut codec = Codec::new(self.steps);
        let mut explorer = Explorer {
            graph: Graph::new(&codec.key(&start)),
            search: self,
            start,
            codec,
            transitions: 0,
        };
        Report {
            verdict: explorer.run(&mut visitor),
            states: explorer.graph.len(),
            transitions: explorer.transitions,
        }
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

type Visitor<'v> = dyn FnMut(&World<'_>, &Transition, &World<'_>) + 'v;

struct Explorer<'a> {
    search: Search<'a>,
    start: World<'a>,
    codec: Codec<'a>,
    graph: Graph,
    transitions: u64,
}

impl Explorer<'_> {
    fn run(&mut self, visitor: &mut Visitor<'_>) -> Verdict {
        let (mut world, mut next) = (self.start.clone(), self.start.clone());
        let (mut moves, mut key, mut next_key) = (Vec::new(), Vec::new(), Vec::new());
        let mut level = 0..1;
        while !level.is_empty() {
            // A bad step makes a longer trace than a bad state later in its level, so it waits.
            let mut bad_step = None;
            for id in level.clone() {
                self.graph.key(id).clone_into(&mut key);
                self.codec.decode(&key, &mut world);
                world.moves(&mut moves);
                if let Err(violation) = world.check_rest(&moves) {
                    return self.violated(id, &[], violation);
                }
                if bad_step.is_some() {
                    continue;
                }
                for &step in moves
                    .iter()
                    .filter(|step| !codec::has_twin(&key, step.thread))
                {
                    next.shared.clone_from(&world.shared);
                    next.threads.clone_from(&world.threads);
                    let transition = next.apply(step);
                    self.transitions += 1;
                    visitor(&world, &transition, &next);
                    if let Some(violation) = transition.violation {
                        bad_step = Some((id, violation));
                        break;
                    }
                    self.codec
                        .encode(&next, Some((&world, &key)), &mut next_key);
                    self.graph.reach(id, &next_key, step.need != Need::Spurious);
                }
                self.graph.end_edges();
                if let (None, Some(limit)) = (bad_step, self.limit_reached()) {
                    return Verdict::Incomplete(limit);
                }
            }
            if let Some((id, violation)) = bad_step {
                return self.violated(id, &[], violation);
            }
            level = level.end..self.graph.len() as Id;
        }
        let livelock = Property::NoLivelock.broken("these steps can repeat for ever");
        match self.graph.cycle() {
            Some(cycle) => self.violated(cycle[cycle.len() - 1], &cycle, livelock),
            None => Verdict::Holds,
        }
    }

    fn limit_reached(&self) -> Option<Limit> {
        let limits = self.search.limits;
        if self.graph.len() > limits.states.min(Graph::MAX_STATES) {
            Some(Limit::States)
        } else {
            (self.graph.bytes() + self.codec.bytes() > limits.bytes).then_some(Limit::Memory)
        }
    }

    /// Finds real moves that lead to `id`, then round `cycle`, then into `violation`.
    fn violated(&mut self, id: Id, cycle: &[Id], violation: Violation) -> Verdict {
        let mut world = self.start.clone();
        let mut schedule = Vec::new();
        let stem = self.graph.path_to(id);
        let hops = stem.iter().map(|&id| (id, Need::Spurious));
        for (id, least) in hops.chain(cycle.iter().map(|&id| (id, Need::Optional))) {
            let step = advance(&mut world, |step, transition, next| {
                step.need >= least
                    && transition.violation.is_none()
                    && self.codec.key(next) == self.graph.key(id)
            });
            schedule.push(step.expect("a world has the steps of its stored form"));
        }
        let mut moves = Vec::new();
        world.moves(&mut moves);
        if cycle.is_empty() && world.check_rest(&moves).is_ok() {
            let step = advance(&mut world, |_, taken, _| taken.violation == Some(violation));
            schedule.push(step.expect("a world has the steps of its stored form"));
        }
        let start = World::begin(self.search.scenario, self.search.steps, true);
        let loop_start = (!cycle.is_empty()).then_some(stem.len());
        if loop_start.is_none() {
            crate::trace::untangle(&start, &mut schedule);
        }
        Verdict::Violated(Box::new(Trace::new(
            start, &schedule, violation, loop_start,
        )))
    }
}

/// Takes the first move that is `wanted`.
fn advance<'a>(
    world: &mut World<'a>,
    mut wanted: impl FnMut(Move, &Transition, &World<'a>) -> bool,
) -> Option<Move> {
    let mut moves = Vec::new();
    world.moves(&mut moves);
    moves.into_iter().find(|&step| {
        let mut next = world.clone();
        let transition = next.apply(step);
        let found = wanted(step, &transition, &next);
        if found {
            *world = next;
        }
        found
    })
}
