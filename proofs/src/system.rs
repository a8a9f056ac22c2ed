//! A counter system: one integer for each place, which counts the threads there.

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;

use ctlpool_model::Action;

use crate::holding::Holding;
use crate::meaning;
use crate::seen::SizeVars;
use crate::term::{Places, Relate, Term, Valuation, Var};

/// Threads that are alike in all that the protocol can tell.
#[derive(Clone, Debug)]
pub struct Place {
    /// The machine's place.
    pub at: ctlpool_model::Place,
    /// What a thread does here.
    pub action: Action,
    /// What it holds.
    pub holding: Holding,
    /// Whether it is yet to act on sizes that have been replaced since it loaded them.
    pub stale: bool,
    /// Where it is once new sizes are stored.
    pub outdated: usize,
    /// All that it may do before its next load.
    pub(crate) ahead: BTreeSet<Action>,
}

impl Place {
    /// The condition under which a thread may stay blocked here, timeouts aside. `None` if its
    /// action ends by itself.
    pub fn waits_while(&self) -> Option<Term> {
        meaning::waits_while(self.action, self.stale)
    }

    /// The sizes that it last loaded.
    pub(crate) const fn loaded(&self) -> SizeVars {
        if self.stale {
            SizeVars::ANY
        } else {
            SizeVars::CURRENT
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stale = if self.stale { " with stale sizes" } else { "" };
        write!(f, "{:?}{stale}", self.at)
    }
}

/// One atomic step of one thread.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The place and the event, for people.
    pub name: String,
    /// The place that a thread leaves. `None` for a new call.
    pub from: Option<usize>,
    /// Where it arrives, unless it ends, and then where a worker that it starts begins.
    pub to: Vec<usize>,
    /// The condition on shared state.
    pub guard: Term,
    /// The new values, in terms of the old.
    pub update: Vec<(Var, Term)>,
    /// Whether it stores sizes, which moves every other thread to [`Place::outdated`].
    pub outdates: bool,
    /// What must be true for this step to lose no task and to give a true answer.
    pub(crate) keeps_tasks: Term,
    /// What must be true now for the swaps that rely on this step to state true facts.
    pub(crate) backs_swaps: Term,
}

/// Every behaviour of a protocol, for any number of threads.
#[derive(Clone, Debug)]
pub struct System {
    /// The places. A place's index names its counter.
    pub places: Vec<Place>,
    /// The steps.
    pub rules: Vec<Rule>,
}

impl System {
    /// A new pool that nobody has called.
    pub fn initial(&self) -> Term {
        meaning::new_pool() & self.places_where(|_| true).is(0)
    }

    /// The value of `term` after `rule`, in terms of the state before it.
    pub fn after(&self, rule: &Rule, term: &Term) -> Term {
        term.replace(&|leaf| match leaf {
            Term::Var(var) => {
                let assigned = rule.update.iter().find(|(assigned, _)| assigned == var);
                assigned.map_or(leaf, |(_, value)| value).clone()
            }
            Term::Threads(places) => self.threads_after(rule, places),
            Term::Bool(_) | Term::Number(_) | Term::Apply(..) => leaf.clone(),
        })
    }

    /// The state that `rule` leads to from `state`, if it can fire there.
    pub fn fire(&self, rule: &Rule, state: &Valuation) -> Option<Valuation> {
        let manned = rule.from.is_none_or(|from| state.threads[from] > 0);
        (manned && rule.guard.holds(state)).then(|| {
            let mut next = state.clone();
            for (var, value) in &rule.update {
                next.set(*var, value.value(state));
            }
            if rule.outdates {
                next.threads.fill(0);
                for (place, threads) in self.places.iter().zip(&state.threads) {
                    next.threads[place.outdated] += threads;
                }
            }
            rule.from.iter().for_each(|&from| next.threads[from] -= 1);
            rule.to.iter().for_each(|&to| next.threads[to] += 1);
            next
        })
    }

    pub(crate) fn places_where(&self, keep: impl Fn(&Place) -> bool) -> Places {
        let indices = 0..self.places.len();
        Rc::new(indices.filter(|&index| keep(&self.places[index])).collect())
    }

    fn threads_after(&self, rule: &Rule, places: &Places) -> Term {
        let others = if rule.outdates {
            self.places_where(|place| places.contains(&place.outdated))
        } else {
            Rc::clone(places)
        };
        let arrive = rule.to.iter().filter(|to| places.contains(to)).count() as u32;
        let leave = u32::from(rule.from.is_some_and(|from| places.contains(&from)));
        match arrive.checked_sub(leave) {
            Some(0) => Term::Threads(others),
            Some(gain) => Term::Threads(others) + gain,
            None => Term::Threads(others) - 1,
        }
    }
}
