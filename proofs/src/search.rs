//! Finds the sets of places that the proof speaks of, as fixed points.
//!
//! Nothing here is trusted: a wrong set gives a check that fails. So the search may assume what it
//! hopes to prove, and look at one thread at a time, which keeps its queries tiny.

use std::collections::HashMap;

use crate::Error;
use crate::smt::Solver;
use crate::system::{Rule, System};
use crate::term::Var::{Count, Deferred, Holds, Takers};
use crate::term::{Places, Relate, Term};

pub(crate) struct Search<'a> {
    pub system: &'a System,
    solver: &'a mut Solver,
    /// What a thread at each place knows of the shared variables.
    known: Vec<Term>,
    answers: HashMap<Term, bool>,
}

impl<'a> Search<'a> {
    /// `solver` assumes the lemmas that speak of shared variables alone.
    pub fn new(system: &'a System, solver: &'a mut Solver) -> Self {
        let known = system.places.iter().map(|place| {
            let has = place.holding;
            let permits = u32::from(has.permit) + u32::from(has.nested);
            let taker = u32::from(has.taker);
            Takers.at_least(taker)
                & (Count - permits).at_least(Takers - taker)
                & Term::from(has.deferral || has.due).implies(Deferred.above(0))
                & Term::from(has.hold).implies(Holds.above(0))
        });
        Self {
            system,
            solver,
            known: known.collect(),
            answers: HashMap::new(),
        }
    }

    /// The places where a thread knows `fact`, which only a store of sizes may undo.
    pub fn witnesses(&mut self, fact: &Term) -> Result<Places, Error> {
        let system = self.system;
        let mut set = vec![true; system.places.len()];
        loop {
            let before = set.clone();
            for rule in &system.rules {
                let inherited = rule.from.is_some_and(|from| set[from]);
                if !inherited
                    && rule.to.iter().any(|&to| set[to])
                    && self.can_fire(rule, !system.after(rule, fact))?
                {
                    rule.to.iter().for_each(|&to| set[to] = false);
                }
                if rule.outdates {
                    let undone = self.can_fire(rule, fact.clone() & !system.after(rule, fact))?;
                    for (index, place) in system.places.iter().enumerate() {
                        set[place.outdated] &= set[index] && !undone;
                    }
                }
            }
            if set == before {
                break;
            }
        }
        let set: Places = set.into_iter().collect();
        for place in set.iter() {
            self.known[place] = self.known[place].clone() & fact.clone();
        }
        Ok(set)
    }

    /// The places where a thread, without ever blocking, will either raise `measure` by one
    /// or see to it that `trouble` has ended. It may also pass that debt to a worker that it starts.
    /// With `once_woken` that includes workers that wait on stale sizes, who are owed a wake-up.
    pub fn debtors(
        &mut self,
        trouble: &Term,
        measure: &Term,
        once_woken: bool,
    ) -> Result<Places, Error> {
        let system = self.system;
        let places = system.places.iter();
        let mut set: Vec<_> = places
            .map(|place| {
                (place.waits_while.is_none() || place.stale && once_woken) && !place.runs_task()
            })
            .collect();
        loop {
            let before = set.clone();
            for rule in system.rules.iter().rev() {
                let Some(from) = rule.from.filter(|&from| set[from]) else {
                    continue;
                };
                let heirs = rule.to.iter().filter(|&&to| set[to]).count() as u32;
                let raised = system.after(rule, measure);
                if heirs > 0 && raised == *measure {
                    continue;
                }
                let defaults = (raised + heirs).at_most(measure.clone());
                set[from] = !self.can_fire(rule, defaults & system.after(rule, trouble))?;
            }
            if set == before {
                return Ok(set.into_iter().collect());
            }
        }
    }

    /// The places that a thread can reach from `first`, by steps of which `premise` holds.
    pub fn reachable(
        &mut self,
        first: impl Iterator<Item = usize>,
        premise: &dyn Fn(&Rule) -> Term,
    ) -> Result<Places, Error> {
        let system = self.system;
        let mut set = vec![false; system.places.len()];
        let mut pending: Vec<_> = first.collect();
        while let Some(place) = pending.pop() {
            if std::mem::replace(&mut set[place], true) {
                continue;
            }
            pending.push(system.places[place].outdated);
            for rule in system.rules.iter().filter(|rule| rule.from == Some(place)) {
                if let Some(next) = rule.next().filter(|&next| !set[next])
                    && self.can_fire(rule, premise(rule))?
                {
                    pending.push(next);
                }
            }
        }
        Ok(set.into_iter().collect())
    }

    /// Whether `rule` can fire in a state where `condition` holds.
    pub fn can_fire(&mut self, rule: &Rule, condition: Term) -> Result<bool, Error> {
        let known = rule
            .from
            .map_or(true.into(), |from| self.known[from].clone());
        self.is_possible(known & rule.guard.clone() & condition)
    }

    pub fn is_possible(&mut self, query: Term) -> Result<bool, Error> {
        if let Some(&answer) = self.answers.get(&query) {
            return Ok(answer);
        }
        let answer = self.solver.is_possible(&query)?;
        self.answers.insert(query, answer);
        Ok(answer)
    }
}
