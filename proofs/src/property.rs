//! What is proved.

use std::collections::BTreeSet;
use std::fmt;

use ctlpool_core::RunState::{Running, Stop, Terminated, Tidying};
use ctlpool_core::{Effect, Patience};
use ctlpool_model::Action;

use crate::meaning::patience;
use crate::seen::SizeVars;
use crate::system::{Place, Rule, System};
use crate::term::Var::{
    Core, CoreTimeout, Count, HighestMax, Hooks, Len, Max, Refused, Resized, State, Takers,
};
use crate::term::{Relate, Term, all};

/// A claim about every run of a pool. Its `Display` says it in words.
///
/// A pool is *at rest* when every thread is blocked in a wait, and *held up* when every thread is
/// blocked in a wait or inside a task. Neither counts on a timeout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "`Display` states each")]
pub enum Property {
    SwapFacts,
    Accounting,
    WithinMax,
    WithinMaxResized,
    KeepsCore,
    ShrinksToCore,
    StateAdvances,
    TerminatesOnce,
    OneFate,
    NoStrandedTask,
    NoBlockedSubmitter,
    NoStuckShutdown,
    NoStall,
}

/// In every state where `given` holds, so does `then`.
pub(crate) struct Claim {
    pub given: Term,
    pub then: Term,
}

impl Property {
    /// Every property, in order.
    pub const ALL: [Self; 13] = [
        Self::SwapFacts,
        Self::Accounting,
        Self::WithinMax,
        Self::WithinMaxResized,
        Self::KeepsCore,
        Self::ShrinksToCore,
        Self::StateAdvances,
        Self::TerminatesOnce,
        Self::OneFate,
        Self::NoStrandedTask,
        Self::NoBlockedSubmitter,
        Self::NoStuckShutdown,
        Self::NoStall,
    ];

    /// What it says of states.
    pub(crate) fn claims(self, system: &System) -> Vec<Claim> {
        let threads = |keep: fn(&Place) -> bool| Term::Threads(system.places_where(keep));
        let at_rest = || blocked(system, |_| false);
        let backlog = || blocked(system, runs_task) & Len.above(0) & State.below(Stop);
        let claims = match self {
            Self::SwapFacts | Self::KeepsCore | Self::StateAdvances | Self::OneFate => vec![],
            Self::Accounting => vec![(
                true.into(),
                Count.is(threads(|place| place.holding.count))
                    & Takers.is(threads(|place| place.holding.taker)),
            )],
            Self::WithinMax => vec![(!Resized, Count.at_most(Max))],
            Self::WithinMaxResized => vec![
                (true.into(), Count.at_most(HighestMax)),
                (at_rest(), Count.at_most(Max)),
            ],
            Self::ShrinksToCore => vec![(
                at_rest() & threads(will_time_out).is(0),
                Count.at_most(CoreTimeout.choose(0, Core)),
            )],
            Self::TerminatesOnce => vec![
                (true.into(), Hooks.at_most(1)),
                (State.is(Terminated), Hooks.is(1)),
                (Hooks.above(0), State.at_least(Tidying)),
                (
                    State.at_least(Tidying),
                    Count.is(0) & Len.is(0) & threads(runs_task).is(0),
                ),
            ],
            Self::NoStrandedTask => vec![(at_rest(), Len.is(0))],
            Self::NoBlockedSubmitter => {
                vec![(at_rest(), threads(|place| place.holding.submitted).is(0))]
            }
            Self::NoStuckShutdown => vec![(at_rest() & State.above(Running), State.is(Terminated))],
            Self::NoStall => vec![
                (backlog(), Count.above(0) & Count.is(threads(runs_task))),
                (
                    backlog() & !Refused,
                    Count.at_least(SizeVars::CURRENT.target()),
                ),
            ],
        };
        let claims = claims.into_iter();
        claims.map(|(given, then)| Claim { given, then }).collect()
    }

    /// What it says of one step, in terms of the state before it.
    pub(crate) fn demand(self, system: &System, rule: &Rule) -> Term {
        let from = rule.from.map(|from| &system.places[from]);
        let loaded = from.map_or(SizeVars::CURRENT, Place::loaded);
        let if_changed = |var, demand: &dyn Fn(Term) -> Term| {
            let assigned = rule.update.iter().find(|(assigned, _)| *assigned == var);
            assigned.map_or(true.into(), |(_, new)| demand(new.clone()))
        };
        match self {
            Self::SwapFacts => rule.backs_swaps.clone(),
            Self::OneFate => rule.keeps_tasks.clone(),
            Self::StateAdvances => if_changed(State, &|new| new.at_least(State)),
            Self::WithinMaxResized => if_changed(Count, &|new| {
                new.clone().above(Count).implies(new.at_most(loaded.max))
            }),
            Self::KeepsCore if from.is_some_and(|from| from.holding.worker) => {
                if_changed(Count, &|new| {
                    let leaves = State.is(Running) & new.clone().below(Count);
                    leaves.implies(loaded.core_timeout | new.at_least(loaded.core))
                })
            }
            Self::KeepsCore
            | Self::Accounting
            | Self::WithinMax
            | Self::ShrinksToCore
            | Self::TerminatesOnce
            | Self::NoStrandedTask
            | Self::NoBlockedSubmitter
            | Self::NoStuckShutdown
            | Self::NoStall => true.into(),
        }
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SwapFacts => "each CAS states only facts that its load established",
            Self::Accounting => "the count and the takers equal the threads that hold one",
            Self::WithinMax => "with fixed sizes, the count never exceeds max",
            Self::WithinMaxResized => {
                "under resizing, the count grows only to the max that was loaded, \
                 and is within max at rest"
            }
            Self::KeepsCore => "no worker leaves a running pool below the core that it loaded",
            Self::ShrinksToCore => "an idle pool shrinks to core, or to 0 if core workers time out",
            Self::StateAdvances => "the run state never goes back",
            Self::TerminatesOnce => "the termination hook runs once, with no worker or task left",
            Self::OneFate => "no thread drops or repeats a task, or misreports a submission",
            Self::NoStrandedTask => "at rest, no task is stranded",
            Self::NoBlockedSubmitter => "at rest, no submitter is blocked",
            Self::NoStuckShutdown => "at rest, a pool that was shut down has terminated",
            Self::NoStall => {
                "no task stalls beside an idle worker, nor below the target \
                 unless a spawn was refused"
            }
        })
    }
}

pub(crate) fn runs_task(place: &Place) -> bool {
    place.action == Action::Core(Effect::RunTask)
}

fn will_time_out(place: &Place) -> bool {
    patience(place.action) == Some(Patience::KeepAlive)
}

/// Every thread is in a wait whose condition holds, or at a place that `lingers` accepts.
fn blocked(system: &System, lingers: fn(&Place) -> bool) -> Term {
    let moving = system.places_where(|place| place.waits_while().is_none() && !lingers(place));
    let waits: BTreeSet<Term> = system
        .places
        .iter()
        .filter_map(Place::waits_while)
        .collect();
    moving.is(0)
        & all(waits.into_iter().map(|wait| {
            let waiting = system.places_where(|place| place.waits_while().as_ref() == Some(&wait));
            waiting.above(0).implies(wait)
        }))
}
