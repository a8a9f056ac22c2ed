//! What the properties say of a whole call: so long as a premise has held at each of its steps, the
//! call meets a demand.
//!
//! The search finds the places that such a call can reach. The checks show that it begins among
//! them, that no step under the premise leads out of them, and that each meets the demand.

use ctlpool_core::RunState::{Running, Stop};
use ctlpool_core::shutdown::Mode;
use ctlpool_core::{Admit, Effect, Event, Executed, Policy, Push, Spawn, Terms, Until, Wait};
use ctlpool_model::calls::Call;
use ctlpool_model::{Action, Outcome, Property, Protocol};

use crate::Error;
use crate::check::Check;
use crate::claims::until;
use crate::search::Search;
use crate::system::{Place, Rule};
use crate::term::Var::{Closed, Core, Count, Max, State};
use crate::term::{Relate, Term};

/// A formula about a step from a place, in terms of the state before it.
type OfStep = fn(&Place, &Rule) -> Term;

struct Statement {
    property: Property,
    says: &'static str,
    calls: fn(Call) -> bool,
    premise: OfStep,
    demand: OfStep,
}

const STATEMENTS: [Statement; 11] = [
    Statement {
        property: Property::TimersKept,
        says: "only the call for that purpose ends a deferral",
        calls: |call| call != Call::EndDeferral,
        premise: |_, _| true.into(),
        demand: |from, _| (!does(from, Effect::EndDeferral)).into(),
    },
    Statement {
        property: Property::TrueAnswer,
        says: "a surplus worker is started below max, unless a spawn is refused",
        calls: |call| call == Call::Surplus,
        premise: |_, rule| (rule.event != Event::Spawned(Spawn::Refused)).into(),
        demand: |_, rule| {
            let gives_up = rule.outcome == Some(Outcome::Prestarted(false));
            gives_up.implies(Count.at_least(Max) | State.above(Running))
        },
    },
    Statement {
        property: Property::LastResort,
        says: "a caller that always finds a worker runs no task",
        calls: |_| true,
        premise: |_, _| Count.above(0),
        demand: |from, _| (!from.runs_task()).into(),
    },
    Statement {
        property: Property::TrueAnswer,
        says: "a call from outside that begins after a shutdown is refused",
        calls: |call| {
            matches!(
                call,
                Call::Execute(Terms::Outside(_) | Terms::Guest | Terms::HelpOutside) | Call::Defer
            )
        },
        premise: |_, _| State.above(Running),
        demand: |_, rule| is_refused_or_goes_on(rule).into(),
    },
    Statement {
        property: Property::TrueAnswer,
        says: "a call whose spawn was not refused does not act as if it had been",
        calls: |call| matches!(call, Call::Execute(_) | Call::Prestart),
        premise: |_, rule| (rule.event != Event::Spawned(Spawn::Refused)).into(),
        demand: |from, rule| {
            if rule.outcome == Some(Outcome::Prestarted(false)) {
                return Count.at_least(Core) | State.above(Running);
            }
            let gives_up_early = rule.outcome == Some(Outcome::Executed(Executed::Saturated))
                && rule.event == Event::Pushed(Push::Full)
                && !matches!(
                    from.holding.submitted,
                    Some(
                        Terms::Outside(Policy::DiscardOldest) | Terms::Task(Policy::DiscardOldest)
                    )
                );
            let blames_spawn = rule.outcome == Some(Outcome::Executed(Executed::SpawnFailed));
            (!gives_up_early && !blames_spawn && until(from) != Some(Until::NoWorkers)).into()
        },
    },
    Statement {
        property: Property::QueueBound,
        says: "only a due task, a helper, or one whose wait ended with `Exceed`, goes beyond the bound",
        calls: |call| {
            !matches!(
                call,
                Call::Execute(Terms::Due | Terms::Help | Terms::HelpOutside)
            )
        },
        premise: |_, rule| (rule.event != Event::Waited(Wait::Exceed)).into(),
        demand: |from, _| {
            let beyond = [Effect::Push(Admit::Beyond), Effect::PushOwed(Admit::Beyond)];
            (!beyond.into_iter().any(|push| does(from, push))).into()
        },
    },
    Statement {
        property: Property::NoBlockedCaller,
        says: "before Stop, a join looks for its task in the queue",
        calls: |call| call == Call::Join,
        premise: |from, _| State.below(Stop) & !does(from, Effect::Claim),
        demand: |_, rule| rule.outcome.is_none().into(),
    },
    Statement {
        property: Property::OwnTasksAccepted,
        says: "only `shutdown` and `shutdown_now` close a queue that is not idle",
        calls: |call| !matches!(call, Call::Shutdown(Mode::Graceful | Mode::Now)),
        premise: |_, _| true.into(),
        demand: |from, _| (!does(from, Effect::Close)).into(),
    },
    Statement {
        property: Property::OneFate,
        says: "only `shutdown_now` stops the pool",
        calls: |call| call != Call::Shutdown(Mode::Now),
        premise: |_, _| true.into(),
        demand: |from, _| (!does(from, Effect::Advance(Stop))).into(),
    },
    Statement {
        property: Property::StaysShut,
        says: "`shutdown` and `shutdown_now` return only once the queue is closed",
        calls: |call| matches!(call, Call::Shutdown(Mode::Graceful | Mode::Now)),
        premise: |_, rule| !rule.assigns(Closed).unwrap_or(Closed.into()),
        demand: |_, rule| rule.outcome.is_none().into(),
    },
    Statement {
        property: Property::StaysShut,
        says: "a call that begins after the close is refused, unless its task is owed",
        calls: |call| {
            matches!(call, Call::Execute(_) | Call::Defer | Call::DeferFromTask)
                && !matches!(
                    call,
                    Call::Execute(Terms::Awaited | Terms::Due | Terms::Help)
                )
        },
        premise: |_, _| Closed.into(),
        demand: |_, rule| is_refused_or_goes_on(rule).into(),
    },
];

/// The checks for what `property` says of whole calls.
pub(crate) fn checks(property: Property, search: &mut Search) -> Result<Vec<Check>, Error> {
    let system = search.system;
    let mut checks = Vec::new();
    for statement in STATEMENTS.iter().filter(|it| it.property == property) {
        // Java gives no reason for a refusal.
        if system.protocol == Protocol::Jdk && property == Property::TrueAnswer {
            continue;
        }
        let of_step = |formula: OfStep, rule: &Rule| {
            let from = system.source(rule);
            from.map_or(true.into(), |from| formula(from, rule))
        };
        let begins = |rule: &Rule| rule.call.is_some_and(statement.calls);
        let first = system.rules.iter().filter(|rule| begins(rule));
        let premise = |rule: &Rule| of_step(statement.premise, rule);
        let reach = search.reachable(first.filter_map(Rule::next), &premise)?;
        let title = format!("{property}: {}", statement.says);
        checks.extend(Check::of_steps(system, &title, |rule| {
            let stays = Term::from(rule.next().is_none_or(|next| reach.contains(next)));
            if rule.from.is_some_and(|from| reach.contains(from)) {
                premise(rule).implies(stays & of_step(statement.demand, rule))
            } else {
                let outdated = |place: usize| reach.contains(system.places[place].outdated);
                (stays | !begins(rule)) & (!rule.outdates || reach.iter().all(outdated))
            }
        }));
    }
    Ok(checks)
}

fn does(place: &Place, effect: Effect) -> bool {
    place.action == Action::Core(effect)
}

fn is_refused_or_goes_on(rule: &Rule) -> bool {
    let refusals = [
        Outcome::Executed(Executed::ShutDown),
        Outcome::Deferred(false),
    ];
    rule.outcome
        .is_none_or(|outcome| refusals.contains(&outcome))
}
