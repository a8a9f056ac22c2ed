//! No livelock: every run with finitely many calls and spurious events is finite.
//!
//! Suppose that one is not, and call a rule *live* if it fires infinitely often. Each of these
//! arguments strikes rules out or learns something about the run's tail, until nothing is left.
//!
//! | Argument | Because |
//! |---|---|
//! | A rule that cannot fire in the tail is not live. | |
//! | A rule that lowers the threads' total weight is not live, if no live rule raises it. | The total is a natural number. |
//! | A measure that no live rule raises is constant in the tail. | So is the measure. |
//! | Once `ctl` is constant, no lost swap is live. | Each swap has a load of its own, so only those under way can lose, other than spuriously. |
//! | A condition that is constant holds in all of the tail or in none of it. | |
//! | Nothing is live if on every cycle the guards over constant variables contradict each other. | Some thread, or line of workers, goes round a cycle for ever. |
//!
//! Nothing here assumes fairness, nor that timeouts, panics or refused spawns ever end.

use std::collections::BTreeSet;

use ctlpool_core::RunState::{Stop, Terminated};
use ctlpool_core::{Event, Swap};
use ctlpool_model::Property;

use crate::Error;
use crate::check::{Check, Goal};
use crate::graph::Graph;
use crate::search::Search;
use crate::system::{Rule, System};
use crate::term::Var::{
    self, Closed, Core, CoreTimeout, Count, HighestMax, Len, Max, State, Takers,
};
use crate::term::{Relate, Term, all};

/// The checks of the argument, or else a step that may be part of a livelock.
pub(crate) fn checks(search: &mut Search) -> Result<Result<Vec<Check>, String>, Error> {
    let rules = search.system.rules.iter().enumerate();
    let steps = rules.filter(|(_, rule)| rule.from.is_some());
    let tail = Tail {
        live: steps.map(|(index, _)| index).collect(),
        constant: Vec::new(),
        cases: Vec::new(),
    };
    let mut argument = Argument {
        system: search.system,
        search,
        checks: Vec::new(),
    };
    let natural = all(measures().map(|measure| measure.value.at_least(0)));
    argument.claim("each measure is a natural number", natural);
    match argument.refute(tail) {
        Ok(()) => Ok(Ok(argument.checks)),
        Err(Failure::Cycle(step)) => Ok(Err(step)),
        Err(Failure::Solver(error)) => Err(error),
    }
}

/// While `value` is constant, so is `fixes`.
struct Measure {
    name: &'static str,
    value: Term,
    fixes: Term,
}

/// Only calls change `HighestMax`, and no call is live.
fn measures() -> [Measure; 6] {
    let above_max = || Count.above(Max);
    [
        (
            "the run state",
            Term::from(Terminated) - State,
            State.into(),
        ),
        ("closure", Closed.choose(0, 1), Closed.into()),
        ("the queue's length", Len.into(), Len.into()),
        ("being above max", above_max().choose(1, 0), above_max()),
        ("the count", HighestMax - Count, Count.into()),
        ("the number of takers", Takers.into(), Takers.into()),
    ]
    .map(|(name, value, fixes)| Measure { name, value, fixes })
}

/// The conditions on which to tell cases apart, with their names if true and if false.
fn conditions() -> [(Term, [&'static str; 2]); 4] {
    [
        (Len.is(0), ["no task queued", "a task queued"]),
        (State.at_least(Stop), ["stopped", "not stopped"]),
        (Count.above(Max), ["above max", "within max"]),
        (CoreTimeout | Count.above(Core), ["a surplus", "no surplus"]),
    ]
}

/// What is known of an infinite run from some point on.
#[derive(Clone)]
struct Tail {
    /// The rules that may be live, by index.
    live: Vec<usize>,
    /// Terms that no step changes.
    constant: Vec<Term>,
    /// Formulas that hold throughout, with their names.
    cases: Vec<(Term, &'static str)>,
}

impl Tail {
    fn case(&self) -> Term {
        all(self.cases.iter().map(|(case, _)| case.clone()))
    }

    fn title(&self, what: &str) -> String {
        let cases = self.cases.iter().map(|(_, name)| format!("with {name}, "));
        cases.chain([what.into()]).collect()
    }

    /// What holds whenever `rule` fires.
    fn premise(&self, system: &System, rule: &Rule) -> Term {
        let changes = self
            .constant
            .iter()
            .map(|term| (term, system.after(rule, term)));
        let unchanged = changes.filter(|(old, new)| *old != new);
        rule.cause.clone() & self.case() & all(unchanged.map(|(old, new)| new.is(old.clone())))
    }

    fn rules<'a>(&self, system: &'a System) -> impl Iterator<Item = &'a Rule> + Clone {
        self.live.iter().map(|&index| &system.rules[index])
    }

    fn is_constant(&self, system: &System, term: &Term) -> bool {
        let mut constant = true;
        term.for_each_leaf(&mut |leaf| {
            if let Term::Var(var) = *leaf {
                let untouched = || self.rules(system).all(|rule| rule.assigns(var).is_none());
                let lasts = Var::lasting().any(|lasting| lasting == var);
                constant &= lasts && (self.constant.contains(leaf) || untouched());
            }
        });
        constant || self.constant.contains(term)
    }
}

enum Failure {
    Cycle(String),
    Solver(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Solver(error)
    }
}

struct Argument<'a, 'b> {
    system: &'b System,
    search: &'a mut Search<'b>,
    checks: Vec<Check>,
}

impl Argument<'_, '_> {
    /// Shows that no run has this tail.
    fn refute(&mut self, mut tail: Tail) -> Result<(), Failure> {
        loop {
            let before = (tail.live.len(), tail.constant.len());
            self.strike_by_weight(&mut tail);
            self.strike_impossible(&mut tail)?;
            self.strike_by_weight(&mut tail);
            self.strike_lost_swaps(&mut tail);
            self.find_constants(&mut tail)?;
            if before == (tail.live.len(), tail.constant.len()) {
                break;
            }
        }
        let step = match self.refute_cycles(&tail) {
            Err(Failure::Cycle(step)) => step,
            done @ (Ok(()) | Err(Failure::Solver(_))) => return done,
        };
        let open = conditions().into_iter().find(|(condition, names)| {
            let decided = tail.cases.iter().any(|(_, name)| names.contains(name));
            !decided && tail.is_constant(self.system, condition)
        });
        let (condition, names) = open.ok_or(Failure::Cycle(step))?;
        for case in [condition.clone(), !condition].into_iter().zip(names) {
            let mut tail = tail.clone();
            tail.cases.push(case);
            self.refute(tail)?;
        }
        Ok(())
    }

    fn strike_impossible(&mut self, tail: &mut Tail) -> Result<(), Error> {
        let (mut live, mut struck) = (Vec::new(), Vec::new());
        for &index in &tail.live {
            let rule = &self.system.rules[index];
            let premise = tail.premise(self.system, rule);
            if self.search.can_fire(rule, premise.clone())? {
                live.push(index);
            } else {
                struck.push((index, !premise));
            }
        }
        tail.live = live;
        self.demand(&tail.title("these steps cannot happen"), struck);
        Ok(())
    }

    fn strike_by_weight(&mut self, tail: &mut Tail) {
        let weights = Graph::new(self.system, tail.rules(self.system)).weights();
        let mut facts = BTreeSet::new();
        let before = tail.live.len();
        tail.live.retain(|&index| {
            let rule = &self.system.rules[index];
            let old = rule.from.map_or(0, |from| weights[from]);
            let new: u32 = rule.to.iter().map(|&to| weights[to]).sum();
            facts.insert(new.at_most(old));
            new >= old
        });
        if tail.live.len() < before {
            self.claim(&tail.title("no step adds weight"), all(facts));
        }
    }

    fn strike_lost_swaps(&self, tail: &mut Tail) {
        if tail.is_constant(self.system, &(State + Count)) {
            let rules = &self.system.rules;
            tail.live
                .retain(|&index| rules[index].event != Event::Swapped(Swap::Lost));
        }
    }

    fn find_constants(&mut self, tail: &mut Tail) -> Result<(), Error> {
        'measures: for Measure { name, value, fixes } in measures() {
            if tail.is_constant(self.system, &fixes) {
                continue;
            }
            let mut demands = Vec::new();
            for (&index, rule) in tail.live.iter().zip(tail.rules(self.system)) {
                let new = self.system.after(rule, &value);
                if new != value {
                    let rises = tail.premise(self.system, rule) & new.above(value.clone());
                    if self.search.can_fire(rule, rises.clone())? {
                        continue 'measures;
                    }
                    demands.push((index, !rises));
                }
            }
            self.demand(&tail.title(&format!("{name} moves one way")), demands);
            tail.constant.push(fixes);
        }
        Ok(())
    }

    fn refute_cycles(&mut self, tail: &Tail) -> Result<(), Failure> {
        let system = self.system;
        let mut cycles = BTreeSet::new();
        Graph::new(system, tail.rules(system)).for_each_cycle(&mut |cycle| {
            let guards = cycle.iter().flat_map(|rule| [&rule.guard, &rule.cause]);
            let guards: BTreeSet<_> = guards.filter(|it| tail.is_constant(system, it)).collect();
            let round = tail.case() & all(guards.into_iter().cloned());
            if self.search.is_possible(round.clone())? {
                let names: Vec<_> = cycle.iter().map(|rule| rule.name.as_str()).collect();
                return Err(Failure::Cycle(names.join("\n")));
            }
            cycles.insert(round);
            Ok(())
        })?;
        for round in cycles {
            self.claim(&tail.title("no thread goes round this cycle"), !round);
        }
        Ok(())
    }

    fn claim(&mut self, title: &str, formula: Term) {
        let title = format!("{}: {title}", Property::NoLivelock);
        self.checks
            .push(Check::of_states(&title, true.into(), formula));
    }

    fn demand(&mut self, title: &str, demands: Vec<(usize, Term)>) {
        let title = format!("{}: {title}", Property::NoLivelock);
        let goals = demands
            .into_iter()
            .map(|(rule, it)| (rule, Goal::Formula(it)));
        self.checks
            .extend(Check::of_rules(self.system, &title, goals));
    }
}
