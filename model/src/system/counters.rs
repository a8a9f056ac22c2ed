//! The numbers that follow from each step: the exempt tasks, the extra room, the blocked threads, and
//! the swaps that are bound to lose.

use ctlpool_core::{Event, Push, Swap, Terms};

use super::meaning::one_fewer;
use super::term::Var::{AnyAmount, AnyExempt, Blocked, Count, Exempt, Extra, Len, Losers, State};
use super::term::{Relate, Term};
use super::{Rule, System};

pub(super) fn add(system: &mut System) {
    system.change_rules(|system, rule| {
        count_exempt(system, rule);
        count_blocked(system, rule);
        count_losers(rule);
    });
}

fn count_exempt(system: &System, rule: &mut Rule) {
    let terms = system.source(rule).and_then(|from| from.holding.submitted);
    let is_exempt = matches!(terms, Some(Terms::Due | Terms::Help | Terms::HelpOutside));
    if let Event::Pushed(answer) = rule.event {
        if is_exempt {
            // Its own push sees the plain bound, so a backlog of such tasks makes the pool grow.
            let plain = [(Exempt, Term::from(0))];
            (rule.guard, rule.cause) = (rule.guard.with(&plain), rule.cause.with(&plain));
        }
        if is_exempt && answer == Push::Queued {
            rule.set(Exempt, Exempt + AnyExempt.above(0).one_or_zero());
        }
    } else if let Some(left) = rule.assigns(Len) {
        let exempt = Exempt - AnyExempt;
        rule.only_if(AnyExempt.at_least(0) & AnyExempt.at_most(Len - left.clone()));
        rule.only_if(exempt.clone().at_least(0) & exempt.clone().at_most(left.clone()));
        rule.set(Exempt, exempt);
        rule.set(Extra, left.is(0).choose(0, Extra));
    }
}

fn count_blocked(system: &System, rule: &mut Rule) {
    let blocked =
        |place: Option<usize>| place.is_some_and(|place| system.places[place].is_blocked());
    match (blocked(rule.from), blocked(rule.next())) {
        (false, true) => rule.set(Blocked, Blocked + 1),
        (true, false) => rule.set(Blocked, Blocked - 1),
        (false, false) | (true, true) => {}
    }
}

/// A swap loses, other than spuriously, only if the word has changed since its own load. So each change of
/// the word explains finitely many losses: at most one for each thread that is under way.
fn count_losers(rule: &mut Rule) {
    if rule.event == Event::Swapped(Swap::Lost) {
        rule.cause = Losers.above(0);
        rule.set(Losers, one_fewer(Losers));
    } else if rule.assigns(Count).or(rule.assigns(State)).is_some() {
        rule.set(Losers, AnyAmount.or_more(0));
    }
}
