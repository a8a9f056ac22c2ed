//! Finds the sets of places that the invariant speaks of, as greatest fixed points.
//!
//! Nothing here is trusted: a wrong set gives a lemma that fails its check. So the search may
//! assume what it hopes to prove, and look at one thread at a time, which keeps its queries tiny.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::Error;
use crate::property::runs_task;
use crate::smt::Solver;
use crate::system::{Rule, System};
use crate::term::Var::{Count, Takers};
use crate::term::{Places, Relate, Term};

pub(crate) struct Search<'a> {
    system: &'a System,
    solver: &'a mut Solver,
    /// What a thread at each place knows of the shared variables.
    known: Vec<Term>,
    answers: HashMap<Term, bool>,
}

impl<'a> Search<'a> {
    /// `solver` assumes the lemmas that speak of shared variables alone.
    pub fn new(system: &'a System, solver: &'a mut Solver) -> Self {
        let known = system.places.iter().map(|place| {
            let count = u32::from(place.holding.count);
            let taker = u32::from(place.holding.taker);
            Takers.at_least(taker) & (Count - count).at_least(Takers - taker)
        });
        Self {
            system,
            solver,
            known: known.collect(),
            answers: HashMap::new(),
        }
    }

    /// The places where a thread knows `fact`, which no step undoes.
    pub fn witnesses(&mut self, fact: &Term) -> Result<Places, Error> {
        let system = self.system;
        let mut set: BTreeSet<usize> = (0..system.places.len()).collect();
        loop {
            let before = set.len();
            for rule in &system.rules {
                let inherited = rule.from.is_some_and(|from| set.contains(&from));
                if !inherited
                    && rule.to.iter().any(|to| set.contains(to))
                    && self.can_fire(rule, !system.after(rule, fact))?
                {
                    set.retain(|place| !rule.to.contains(place));
                }
                if rule.outdates {
                    for (index, place) in system.places.iter().enumerate() {
                        if !set.contains(&index) {
                            set.remove(&place.outdated);
                        }
                    }
                }
            }
            if set.len() == before {
                break;
            }
        }
        for &place in &set {
            self.known[place] = self.known[place].clone() & fact.clone();
        }
        Ok(Rc::new(set))
    }

    /// The places where a thread, without ever blocking, will either raise `measure` by one or see
    /// to it that `trouble` has ended. It may also pass that debt to a worker that it starts.
    pub fn debtors(&mut self, trouble: &Term, measure: &Term) -> Result<Places, Error> {
        let system = self.system;
        let moving =
            system.places_where(|place| place.waits_while().is_none() && !runs_task(place));
        let mut set = Rc::unwrap_or_clone(moving);
        loop {
            let before = set.len();
            for rule in system.rules.iter().rev() {
                let Some(from) = rule.from.filter(|from| set.contains(from)) else {
                    continue;
                };
                let heirs = rule.to.iter().filter(|to| set.contains(to)).count() as u32;
                let raised = system.after(rule, measure);
                if heirs > 0 && raised == *measure {
                    continue;
                }
                let defaults = (raised + heirs).at_most(measure.clone());
                if self.can_fire(rule, defaults & system.after(rule, trouble))? {
                    set.remove(&from);
                }
            }
            if set.len() == before {
                return Ok(Rc::new(set));
            }
        }
    }

    fn can_fire(&mut self, rule: &Rule, condition: Term) -> Result<bool, Error> {
        let known = rule
            .from
            .map_or(true.into(), |from| self.known[from].clone());
        let query = known & rule.guard.clone() & condition;
        if let Some(&answer) = self.answers.get(&query) {
            return Ok(answer);
        }
        let answer = self.solver.is_possible(&query)?;
        self.answers.insert(query, answer);
        Ok(answer)
    }
}
