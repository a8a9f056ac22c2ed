//! What the properties say of states. It is stated in numbers, never through the code that it judges.
//!
//! A pool is *held up* when every thread is blocked in a wait or is inside a task, and no slot is held. It is *at rest*
//! if each of those tasks is itself blocked, in a call into the pool. Neither counts on a timeout.

use std::collections::BTreeSet;

use ctlpool_core::RunState::{Running, Stop, Terminated, Tidying};
use ctlpool_core::{Effect, Patience, Take, Terms, Until};
use ctlpool_model::{Action, Property};

use crate::host_steps::HostStep;
use crate::meaning::patience;
use crate::system::{Place, System};
use crate::term::Var::{
    Capacity, Closed, Core, CoreTimeout, Count, Deferred, Dormant, EarlierInHand, EarlierQueued,
    Elastic, Exempt, Extra, HighestMax, Holds, Hooks, HostCountsHolds, HostGuards, InTask, Joining,
    LaterInHand, Len, Max, Refused, Resized, SlotHeld, State, Takers, ThreadsFirst, WakeOwed,
};
use crate::term::{Relate, Term, all, any};
use crate::{shipped, sleep};

/// In every state where the first formula holds, so does the second.
pub(crate) type Claim = (Term, Term);

/// What `property` says of states.
pub(crate) fn claims(property: Property, system: &System) -> Vec<Claim> {
    let threads = |keep: fn(&Place) -> bool| system.threads(keep);
    let always = |then| (true.into(), then);
    let at_rest = || held_up(system) & InTask.is(0) & Joining.is(0);
    let backlog = || held_up(system) & Len.above(0) & State.below(Stop);
    match property {
        Property::CountHeld => vec![always(Count.is(threads(|place| place.holding.permit)))],
        Property::TakersCounted => vec![always(Takers.is(threads(|place| place.holding.taker)))],
        Property::WithinMax => vec![
            always(Count.at_most(HighestMax)),
            (!Resized, Count.at_most(Max)),
            (at_rest(), Count.at_most(Max)),
        ],
        Property::SurplusLeaves => {
            let expired = shipped::take(Patience::KeepAlive, true);
            let times_out = expired.when(&|&answer| answer == Some(Take::TimedOut));
            let staying = CoreTimeout.choose(0, Core);
            vec![
                (Len.is(0) & !Closed, times_out),
                (
                    at_rest() & threads(will_time_out).is(0),
                    Count.at_most(staying),
                ),
            ]
        }
        Property::TerminatedOnce => vec![
            always(Hooks.at_most(1)),
            (State.is(Terminated), Hooks.is(1)),
            (Hooks.above(0), State.at_least(Tidying)),
        ],
        Property::QuietAfterTidying => vec![
            always(Holds.is(threads(|place| place.holding.hold))),
            (
                State.at_least(Tidying),
                all([Count, Len, Deferred].map(|var| var.is(0)))
                    & threads(|place| place.holding.current).is(0),
            ),
            (
                State.at_least(Tidying) & waits_for_hooks(),
                threads(|place| place.holding.worker && place.holding.hold).is(0),
            ),
        ],
        Property::InOrder => vec![(
            HighestMax.is(1) & LaterInHand,
            !EarlierQueued & !EarlierInHand,
        )],
        Property::QueueBound => elastic_waits_end(system),
        Property::NoLostWakeUp => {
            let lines = sleep::lines(system);
            let [_, submitters] = &lines;
            let all_asleep = all(lines.iter().map(|line| line.searching().is(0)));
            let timed = Elastic & submitters.flexible_in_bed().above(0);
            let given = moving(system).is(0) & all_asleep & !timed & !SlotHeld;
            vec![(given, held_up(system))]
        }
        Property::TimersKept => vec![(
            (Dormant + threads(|place| place.holding.due)).above(0),
            Deferred.above(0) & State.below(Tidying),
        )],
        Property::NoStrandedTask => vec![(at_rest(), Len.is(0))],
        Property::NoBlockedCaller => vec![
            (at_rest(), threads(|place| !place.holding.worker).is(0)),
            (held_up(system), for_each_thread(system, reason_to_wait)),
        ],
        Property::NoGridlock => {
            let waiting = || threads(|place| place.holding.nested && waits_for_room(place));
            let must_go_on = for_each_thread(system, |place| {
                let nested = place.waits_while().filter(|_| place.holding.nested);
                nested.map(|waits| !waits)
            });
            vec![
                (
                    (waiting() + Joining).at_least(Count) & !WakeOwed,
                    must_go_on,
                ),
                (held_up(system) & InTask.is(0), waiting().is(0)),
            ]
        }
        Property::Terminates => vec![(
            at_rest() & State.above(Running) & Deferred.is(0),
            State.is(Terminated),
        )],
        Property::NoStall => vec![
            (
                backlog(),
                Count.above(0) & Count.is(threads(Place::runs_task)),
            ),
            (backlog() & !Refused, Count.at_least(target())),
        ],
        _ => Vec::new(),
    }
}

/// The count below which no task may wait: core but at least 1, or max under `ThreadsFirst`.
pub(crate) fn target() -> Term {
    ThreadsFirst.choose(Max, Core.is(0).choose(1, Core))
}

/// The host has what it takes for termination to wait for hooks.
pub(crate) fn waits_for_hooks() -> Term {
    HostGuards & HostCountsHolds
}

fn will_time_out(place: &Place) -> bool {
    patience(place.action) == Some(Patience::KeepAlive)
}

fn waits_for_room(place: &Place) -> bool {
    until(place).is_some()
}

/// What ends the wait at `place`, if it is a wait for room.
pub(crate) fn until(place: &Place) -> Option<Until> {
    if let Action::Core(Effect::WaitForRoom(until) | Effect::WaitOrExceed(_, until)) = place.action
    {
        Some(until)
    } else {
        None
    }
}

/// What must be true for a submitter to go on waiting at `place`.
fn reason_to_wait(place: &Place) -> Option<Term> {
    let cannot_grow = match until(place)? {
        Until::BelowMax => Count.at_least(Max),
        Until::NoWorkers => Count.above(0),
    };
    let accepted = match place.holding.submitted? {
        Terms::Awaited => State.below(Stop),
        Terms::Task(_) => State.below(Stop) & !Closed,
        _ => State.is(Running),
    };
    Some(Len.at_least(Capacity + Takers.or_more(Exempt)) & cannot_grow & accepted)
}

fn held_up(system: &System) -> Term {
    moving(system).is(0) & !SlotHeld & for_each_thread(system, Place::waits_while)
}

fn moving(system: &System) -> Term {
    system.threads(|place| place.waits_while.is_none() && !place.runs_task())
}

/// While a submitter that may get extra room sleeps, the queue is bound to stretch, which the ranking
/// shows to end. And none goes on waiting once its task fits.
fn elastic_waits_end(system: &System) -> Vec<Claim> {
    let [_, submitters] = sleep::lines(system);
    if submitters.beds.is_empty() {
        return Vec::new();
    }
    let stretches = system
        .rules
        .iter()
        .filter(|rule| rule.host == Some(HostStep::Stretch));
    let stretches = any(stretches.map(|rule| rule.guard.clone() & rule.cause.clone()));
    let must_go_on = for_each_thread(system, |place| {
        let is_flexible = !matches!(place.holding.submitted?, Terms::Outside(_));
        place
            .waits_while()
            .filter(|_| is_flexible)
            .map(|waits| !waits)
    });
    vec![
        (Elastic & submitters.flexible_in_bed().above(0), stretches),
        (
            Len.below(Capacity + Extra) & !SlotHeld & !WakeOwed,
            must_go_on,
        ),
    ]
}

/// For each thread, the formula that `says` gives for its place holds.
fn for_each_thread(system: &System, says: impl Fn(&Place) -> Option<Term>) -> Term {
    let said: Vec<_> = system.places.iter().map(says).collect();
    let formulas: BTreeSet<_> = said.iter().flatten().collect();
    all(formulas.into_iter().map(|formula| {
        let places = said.iter().map(|other| other.as_ref() == Some(formula));
        Term::Threads(places.collect())
            .above(0)
            .implies(formula.clone())
    }))
}
