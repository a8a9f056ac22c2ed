//! Two ghost tasks of one priority, by which `in-order` is a claim about states.
//!
//! Any task may be marked as the *earlier* one, as it is queued or given to a new worker. Any call that
//! begins after that may bring the *later* one. Ghosts add no condition to a step, and every other task may
//! have any priority. All that the proof asks of the queue is the clause `oldest-first`: a take does not
//! pass the earlier task to get the later one.

use ctlpool_core::{Event, Push, Take};

use super::host_steps::HostStep;
use super::meaning::patience;
use super::term::Var::{
    self, EarlierInHand, EarlierIsFirst, EarlierQueued, LaterInHand, LaterQueued, Len, Marked,
    PicksEarlier, PicksLater,
};
use super::term::{Relate, Term};
use super::{Place, Rule, System};

/// How many ghosts are queued.
pub fn queued() -> Term {
    EarlierQueued.one_or_zero() + LaterQueued.one_or_zero()
}

/// How many ghosts are in a thread's hands.
pub fn in_hand() -> Term {
    EarlierInHand.one_or_zero() + LaterInHand.one_or_zero()
}

/// Whether a thread here has a task to run in its turn. A join runs one out of turn by design.
pub fn has_task(place: &Place) -> bool {
    place.holding.current && !place.holding.nested
}

pub(super) fn add(system: &mut System) {
    system.change_rules(|system, rule| {
        let source = system.source(rule);
        let keeps_task = rule
            .next()
            .is_some_and(|next| has_task(&system.places[next]));
        let is_take = source.is_some_and(|from| patience(from.action).is_some());
        let later = source.is_some_and(|from| from.holding.later);
        if rule.host == Some(HostStep::Trade) {
            trade(rule, held(system));
        } else if rule
            .worker()
            .is_some_and(|worker| has_task(&system.places[worker]))
        {
            give_to_worker(rule, later);
        } else if let Event::Pushed(Push::Queued | Push::Displaced) = rule.event {
            if source.is_some_and(|from| from.holding.submitted.is_some()) {
                push(system, rule, later);
            }
        } else if is_take && rule.event == Event::Took(Take::Task) && keeps_task {
            take(rule, taken());
        } else if let Some(left) = rule.assigns(Len) {
            remove(rule, left);
        } else if source.is_some_and(has_task) && !keeps_task {
            let [earlier, later] = held(system);
            rule.set(EarlierInHand, EarlierInHand & !earlier.clone());
            rule.set(EarlierIsFirst, EarlierIsFirst & !earlier);
            rule.set(LaterInHand, LaterInHand & !later);
        }
    });
}

/// Whether a take gets the earlier task, and whether the later one.
fn taken() -> [Term; 2] {
    let no_other = || Len.at_most(queued());
    [
        EarlierQueued & (PicksEarlier | no_other()),
        LaterQueued & !EarlierQueued & (PicksLater | no_other()),
    ]
}

/// Whether a thread that has a task has the earlier one, and whether the later one.
fn held(system: &System) -> [Term; 2] {
    let no_other = system.threads(has_task).at_most(in_hand());
    let later = LaterInHand & (PicksLater | no_other.clone() & !EarlierInHand);
    [
        EarlierInHand & !later.clone() & (PicksEarlier | no_other),
        later,
    ]
}

fn give_to_worker(rule: &mut Rule, later: bool) {
    if later {
        rule.set(LaterInHand, true);
    } else {
        for var in [Marked, EarlierInHand, EarlierIsFirst] {
            rule.set(var, var | !Marked & PicksEarlier);
        }
    }
}

fn push(system: &System, rule: &mut Rule, later: bool) {
    if rule.event == Event::Pushed(Push::Displaced) {
        remove(rule, Len - 1);
    }
    let stays = |var: Var| system.after(rule, &var.into());
    if later {
        rule.set(LaterQueued, true);
    } else {
        rule.set(EarlierQueued, stays(EarlierQueued) | !Marked & PicksEarlier);
        rule.set(Marked, Marked | PicksEarlier);
    }
}

fn take(rule: &mut Rule, [earlier, later]: [Term; 2]) {
    rule.set(EarlierQueued, EarlierQueued & !earlier.clone());
    rule.set(EarlierInHand, EarlierInHand | earlier);
    rule.set(LaterQueued, LaterQueued & !later.clone());
    rule.set(LaterInHand, LaterInHand | later);
}

/// Tasks are cancelled, displaced, drained or claimed by a join, and so many are `left`.
fn remove(rule: &mut Rule, left: Term) {
    let earlier = EarlierQueued & !PicksEarlier & left.clone().above(0);
    rule.set(
        LaterQueued,
        LaterQueued & !PicksLater & left.above(earlier.clone().one_or_zero()),
    );
    rule.set(EarlierQueued, earlier);
}

/// The two tasks of a trade differ in priority, so at most one is a ghost.
fn trade(rule: &mut Rule, [has_earlier, has_later]: [Term; 2]) {
    let has_other = !has_earlier.clone() & !has_later.clone();
    let [takes_earlier, takes_later] = taken().map(|takes| takes & has_other.clone());
    let returns_earlier = has_earlier & EarlierIsFirst & Len.above(queued());
    let returns_later = has_later & Len.above(queued());
    rule.set(EarlierIsFirst, EarlierIsFirst & !returns_earlier.clone());
    for (queued, in_hand, takes, returns) in [
        (EarlierQueued, EarlierInHand, takes_earlier, returns_earlier),
        (LaterQueued, LaterInHand, takes_later, returns_later),
    ] {
        rule.set(queued, queued & !takes.clone() | returns.clone());
        rule.set(in_hand, in_hand & !returns | takes);
    }
}
