//! Faults in what the host's contract allows, and in the core's arithmetic, planted in the rules themselves.

use ctlpool_core::{Effect, Event, Swap, Take, Wait};
use ctlpool_model::calls::Call;
use ctlpool_model::{Protocol, Shipped};
use ctlpool_proofs::term::Var::{
    Dormant, EarlierQueued, Extra, Joining, Kept, LaterInHand, LaterQueued, Losers, PicksLater,
    WokenSubmitters, WokenTakers,
};
use ctlpool_proofs::term::{Relate, Var};
use ctlpool_proofs::{HostStep, Property, Rule, System};

use crate::assert_refused;

fn shipped() -> System {
    System::of(Protocol::Ctlpool, &Shipped).unwrap()
}

#[track_caller]
fn assert_rules_lose(property: Property, change: impl Fn(&System, &mut Rule)) {
    let mut system = shipped();
    system.change_rules(change);
    assert_refused(property, system);
}

fn keep(rule: &mut Rule, var: Var) {
    rule.update.retain(|(assigned, _)| *assigned != var);
}

#[test]
fn a_swap_loses_although_the_word_never_changes() {
    assert_rules_lose(Property::NoLivelock, |_, rule| {
        if rule.event == Event::Swapped(Swap::Lost) {
            keep(rule, Losers);
        }
    });
}

#[test]
fn a_stretch_gives_no_room() {
    assert_rules_lose(Property::NoLivelock, |_, rule| {
        if rule.host == Some(HostStep::Stretch) {
            keep(rule, Extra);
        }
    });
}

#[test]
fn an_elastic_queue_stretches_only_once() {
    assert_rules_lose(Property::QueueBound, |_, rule| {
        if rule.host == Some(HostStep::Stretch) {
            rule.guard = rule.guard.clone() & Extra.is(0);
        }
    });
}

#[test]
fn a_host_exceeds_a_chosen_bound_at_will() {
    assert_rules_lose(Property::QueueBound, |_, rule| {
        if rule.event == Event::Waited(Wait::Exceed) {
            rule.guard = true.into();
        }
    });
}

#[test]
fn a_take_passes_an_older_task_of_its_priority() {
    assert_rules_lose(Property::InOrder, |_, rule| {
        if rule.event == Event::Took(Take::Task) && rule.assigns(LaterInHand).is_some() {
            let passes = LaterQueued & EarlierQueued & PicksLater;
            for (var, value) in [
                (LaterInHand, true),
                (LaterQueued, false),
                (EarlierQueued, true),
            ] {
                let otherwise = rule.assigns(var).unwrap();
                rule.set(var, passes.clone().choose(value, otherwise));
            }
        }
    });
}

#[test]
fn a_searcher_that_leaves_tasks_behind_wakes_nobody() {
    assert_rules_lose(Property::NoLostWakeUp, |_, rule| {
        if rule.event == Event::Took(Take::Task) {
            keep(rule, WokenTakers);
        }
    });
}

#[test]
fn an_announcement_wakes_no_submitter() {
    assert_rules_lose(Property::NoLostWakeUp, |system, rule| {
        if rule
            .from
            .is_some_and(|from| system.places[from].action == Effect::Announce.into())
        {
            keep(rule, WokenSubmitters);
        }
    });
}

#[test]
fn a_joiner_that_completes_a_gridlock_wakes_nobody() {
    assert_rules_lose(Property::NoLostWakeUp, |_, rule| {
        if rule.host == Some(HostStep::Park) {
            rule.update
                .retain(|(var, _)| [Var::InTask, Joining].contains(var));
        }
    });
}

#[test]
fn joiners_do_not_count_towards_a_gridlock() {
    let mut system = shipped();
    for place in &mut system.places {
        place.waits_while = place
            .waits_while()
            .map(|waits| waits.with(&[(Joining, 0.into())]));
    }
    assert_refused(Property::NoGridlock, system);
}

#[test]
fn a_deferral_ends_while_its_task_waits() {
    assert_rules_lose(Property::TimersKept, |_, rule| {
        if rule.call == Some(Call::EndDeferral) {
            rule.guard = Kept.above(0);
        }
    });
}

#[test]
fn a_graceful_shutdown_gives_timers_up() {
    assert_rules_lose(Property::TimersKept, |_, rule| {
        if rule.host == Some(HostStep::StopTimer) {
            rule.guard = Dormant.above(0) & Var::Closed;
        }
    });
}
