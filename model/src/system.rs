//! The protocol as a counter system: the shared variables, and how many threads are at each place.
//!
//! `ctlpool-prove` proves the properties of this system, and [`conformance`](crate::conformance) replays
//! what hosts do against it. It is public for the prover, and is not stable API.

pub mod holding;
pub mod host_steps;
pub mod meaning;
pub mod order;
pub mod seen;
pub mod shipped;
pub mod sleep;
pub mod term;

mod counters;
mod enumerate;
mod lasting;
mod symbolic;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use crate::calls::Call;
use crate::{Action, Outcome, Protocol};
use ctlpool_core::{Cas, Effect, Event};

use self::holding::Holding;
use self::host_steps::HostStep;
use self::meaning::Meaning;
use self::term::{Places, Relate, Term, Valuation, Var};

/// In this state a machine refuses an answer to its own effect.
#[derive(Clone, Copy, Debug)]
pub struct Refusal(pub crate::Place, pub Event);

/// Threads that are alike in all that the protocol can tell.
#[derive(Clone, Debug)]
pub struct Place {
    /// The machine's state.
    pub at: crate::Place,
    /// What a thread does here.
    pub action: Action,
    /// What it holds.
    pub holding: Holding,
    /// Whether it is yet to act on sizes that have been replaced since it loaded them.
    pub stale: bool,
    /// Where it is once new sizes are stored.
    pub outdated: usize,
    /// All that it may do before its next load.
    pub ahead: BTreeSet<Action>,
    /// The condition under which a thread may stay blocked here, timeouts aside. `None` if its action
    /// ends by itself.
    pub waits_while: Option<Term>,
}

impl Place {
    /// A copy of [`waits_while`](Self#structfield.waits_while).
    pub fn waits_while(&self) -> Option<Term> {
        self.waits_while.clone()
    }

    /// Whether a thread here is inside a task. A task that a join runs counts as part of the task
    /// that joins it, whose thread is at such a place already.
    pub fn runs_task(&self) -> bool {
        self.action == Action::Core(Effect::RunTask) && !self.holding.nested
    }

    /// Whether a thread here holds a permit and waits for room.
    pub fn is_blocked(&self) -> bool {
        self.holding.nested && matches!(self.action, Action::Core(Effect::WaitOrExceed(..)))
    }

    /// The swaps that rely on its last load.
    pub fn swaps_ahead(&self) -> impl Iterator<Item = Cas> {
        self.ahead.iter().copied().filter_map(meaning::cas)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.at)?;
        for (applies, remark) in [
            (self.holding.nested, " from a task"),
            (
                self.holding.deferral || self.holding.due,
                " for a deferred task",
            ),
            (self.holding.lasting, " still a taker"),
            (self.holding.later, " with the later task"),
            (self.stale, " with stale sizes"),
        ] {
            if applies {
                f.write_str(remark)?;
            }
        }
        Ok(())
    }
}

/// One atomic step of one thread.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The place and the event, for people.
    pub name: String,
    /// The call that it begins.
    pub call: Option<Call>,
    /// What the host does, if it is a step of no machine.
    pub host: Option<HostStep>,
    /// The place that a thread leaves. `None` for a new call, and for a step of the host.
    pub from: Option<usize>,
    /// The answer that the thread gets there. For a load, it is one of those that lead the same way.
    pub event: Event,
    /// How its call ends, if it does.
    pub outcome: Option<Outcome>,
    /// Where it arrives, unless it ends, and then where a worker that it starts begins.
    pub to: Vec<usize>,
    /// The condition on shared state.
    pub guard: Term,
    /// The new values, in terms of the old.
    pub update: Vec<(Var, Term)>,
    /// Whether it stores sizes, which moves every other thread to [`Place::outdated`].
    pub outdates: bool,
    /// Where this does not hold, the step is spurious, or is something that a caller chooses to do.
    pub cause: Term,
}

impl Rule {
    /// A rule that moves no thread.
    pub fn new(name: String, meaning: Meaning) -> Self {
        Self {
            name,
            call: None,
            host: None,
            from: None,
            event: Event::Done,
            outcome: None,
            to: Vec::new(),
            guard: meaning.guard,
            update: meaning.update,
            outdates: false,
            cause: meaning.cause,
        }
    }

    /// Makes it give `value` to `var`, in place of any other.
    pub fn set(&mut self, var: Var, value: impl Into<Term>) {
        self.update.retain(|(assigned, _)| *assigned != var);
        self.update.push((var, value.into()));
    }

    /// Adds a condition to its guard.
    pub fn only_if(&mut self, condition: Term) {
        self.guard = self.guard.clone() & condition;
    }

    /// Where the thread itself arrives.
    pub fn next(&self) -> Option<usize> {
        self.to.first().copied().filter(|_| self.outcome.is_none())
    }

    /// Where the worker that it starts begins.
    pub fn worker(&self) -> Option<usize> {
        self.to.get(usize::from(self.outcome.is_none())).copied()
    }

    /// The value that it gives to `var`, if it gives it one.
    pub fn assigns(&self, var: Var) -> Option<Term> {
        let assigned = self.update.iter().find(|(assigned, _)| *assigned == var);
        assigned.map(|(_, value)| value.clone())
    }
}

/// Every behaviour of a protocol, for any number of threads.
#[derive(Clone, Debug)]
pub struct System {
    /// Whose steps these are.
    pub protocol: Protocol,
    /// The places. A place's index names its counter.
    pub places: Vec<Place>,
    /// The steps.
    pub rules: Vec<Rule>,
}

impl System {
    /// A new pool that nobody has called.
    pub fn initial(&self) -> Term {
        meaning::new_pool() & self.threads(|_| true).is(0)
    }

    /// The value of `term` after `rule`, in terms of the state before it.
    pub fn after(&self, rule: &Rule, term: &Term) -> Term {
        term.replace(&|leaf| match leaf {
            Term::Var(var) => rule.assigns(*var).unwrap_or(Term::Var(*var)),
            Term::Threads(places) => self.threads_after(rule, places),
            Term::Weight(weights) => self.weight_after(rule, weights),
            Term::Bool(_) | Term::Number(_) | Term::Apply(..) => leaf.clone(),
        })
    }

    /// The state that `rule` leads to from `state`, if it can fire there.
    pub fn fire(&self, rule: &Rule, state: &Valuation) -> Option<Valuation> {
        let occupied = rule.from.is_none_or(|from| state.threads_at(from) > 0);
        (occupied && rule.guard.holds(state)).then(|| {
            let mut next = state.clone();
            for (var, value) in &rule.update {
                next.set(*var, value.value(state));
            }
            if rule.outdates {
                next.threads.clear();
                for (&place, &threads) in &state.threads {
                    next.add_threads(self.places[place].outdated, threads);
                }
            }
            rule.from
                .iter()
                .for_each(|&from| next.add_threads(from, -1));
            rule.to.iter().for_each(|&to| next.add_threads(to, 1));
            next
        })
    }

    /// Lets `change` amend each rule. It is given the system without its rules.
    pub fn change_rules(&mut self, change: impl Fn(&Self, &mut Rule)) {
        let mut rules = std::mem::take(&mut self.rules);
        rules.iter_mut().for_each(|rule| change(self, rule));
        self.rules = rules;
    }

    /// The place that `rule` takes a thread from.
    pub fn source(&self, rule: &Rule) -> Option<&Place> {
        rule.from.map(|from| &self.places[from])
    }

    pub fn places_where(&self, keep: impl Fn(&Place) -> bool) -> Places {
        self.places.iter().map(keep).collect()
    }

    /// How many threads are at the places that `keep` accepts.
    pub fn threads(&self, keep: impl Fn(&Place) -> bool) -> Term {
        Term::Threads(self.places_where(keep))
    }

    fn weight_after(&self, rule: &Rule, weights: &Arc<[u32]>) -> Term {
        let others = Term::Weight(match rule.outdates {
            true => self
                .places
                .iter()
                .map(|place| weights[place.outdated])
                .collect(),
            false => Arc::clone(weights),
        });
        let arrive: u32 = rule.to.iter().map(|&to| weights[to]).sum();
        let leave = rule.from.map_or(0, |from| weights[from]);
        if arrive == leave {
            others
        } else {
            others + arrive - leave
        }
    }

    fn threads_after(&self, rule: &Rule, places: &Places) -> Term {
        let others = if rule.outdates {
            self.threads(|place| places.contains(place.outdated))
        } else {
            places.into()
        };
        let arrive = rule.to.iter().filter(|&&to| places.contains(to)).count() as u32;
        let leave = u32::from(rule.from.is_some_and(|from| places.contains(from)));
        match arrive.checked_sub(leave) {
            Some(0) => others,
            Some(gain) => others + gain,
            None => others - 1,
        }
    }
}
