//! The core's arithmetic as formulas, got by running it on symbols.
//!
//! These say what a pool does. A property says what it should do, and so must not be built on them.

use std::collections::BTreeMap;

use ctlpool_core::arithmetic::{self, Census, Number, Occupancy, Sizes, Sleepers};
use ctlpool_core::{
    Admit, Change, Comparison, Growth, Patience, Peek, Push, Take, Terms, Until, Wait,
};

use super::seen::SizeVars;
use super::symbolic::{Cases, Symbol, SymbolicWord, ask, formula};
use super::term::Term;
use super::term::Var::{
    self, Asleep, Blocked, Capacity, Closed, Count, Deferred, Exempt, Extra, Finishing, Holds,
    HostCountsHolds, Joining, Len, Searching, Takers,
};

fn sizes(vars: SizeVars) -> Sizes<Symbol> {
    Sizes {
        core: vars.core.into(),
        max: vars.max.into(),
        core_timeout: ask(vars.core_timeout),
        growth: if ask(vars.threads_first) {
            Growth::ThreadsFirst
        } else {
            Growth::QueueFirst
        },
        finishing: ask(Finishing),
    }
}

fn queue() -> Occupancy<Symbol> {
    Occupancy {
        len: Len.into(),
        takers: Takers.into(),
        capacity: Capacity.into(),
        closed: ask(Closed),
    }
    .exempting(Exempt.into())
}

fn census() -> Census<SymbolicWord, Symbol> {
    Census {
        ctl: SymbolicWord::current(),
        queue: queue(),
        blocked: Blocked.into(),
        joining: Joining.into(),
        extra: Extra.into(),
        holds: if ask(HostCountsHolds) {
            Holds.into()
        } else {
            Symbol::ZERO
        },
        deferred: Deferred.into(),
    }
}

fn sleepers() -> Sleepers<Symbol> {
    Sleepers {
        asleep: Asleep.into(),
        searching: Searching.into(),
    }
}

pub fn count_is(comparison: Comparison, vars: SizeVars) -> Term {
    formula(|| sizes(vars).compare(comparison, Count.into()))
}

/// Each update that a swap can make, with its condition.
pub fn swap(change: Change) -> impl Iterator<Item = (Vec<(Var, Term)>, Term)> {
    let apply = || arithmetic::apply(change, SymbolicWord::current()).map(SymbolicWord::update);
    let results = Cases::of(apply).results().into_iter();
    results.filter_map(|(update, condition)| Some((update?, condition)))
}

pub fn push(admit: Admit) -> BTreeMap<Push, Term> {
    Cases::of(|| queue().push(admit)).results()
}

pub fn push_owed(admit: Admit) -> BTreeMap<Push, Term> {
    Cases::of(|| census().queue_for_owed().push(admit)).results()
}

pub fn take(patience: Patience, expired: bool) -> Cases<Option<Take>> {
    Cases::of(|| queue().take(patience, expired))
}

pub fn peek() -> BTreeMap<Peek, Term> {
    Cases::of(|| queue().peek()).results()
}

pub fn has_finished() -> Term {
    formula(|| census().has_finished())
}

pub fn is_gridlocked() -> Term {
    formula(|| census().is_gridlocked())
}

pub fn holds_back(change: Change) -> Term {
    formula(|| census().holds_back(change))
}

/// The formula for "`Census::wait_for_room` gives this answer".
pub fn wait_answers(terms: Terms, until: Until, answer: Option<Wait>) -> Term {
    formula(|| census().wait_for_room(terms, until, sizes(SizeVars::CURRENT)) == answer)
}

pub fn wake_after_push() -> Term {
    formula(|| sleepers().wake_after_push())
}

pub fn wake_after_take() -> Term {
    formula(|| sleepers().wake_after_take(Len.into()))
}
