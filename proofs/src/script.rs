//! Checks as an SMT-LIB script. The prover runs the same scripts that it writes as certificates.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;

use easy_smt::{Context, SExpr};

use crate::Error;
use crate::check::{Check, Goal};
use crate::invariant::Invariant;
use crate::smt::{Solver, apply, encode, preamble};
use crate::system::{Rule, System};
use crate::term::{Relate, Term, Valuation, Var, all};

/// How many checks the solver is sent at once.
const BATCH: usize = 16;

/// Checks that share their declarations.
#[derive(Debug)]
pub(crate) struct Script<'a> {
    system: &'a System,
    invariant: &'a Invariant,
    assumes_invariant: bool,
    pub checks: Vec<Check>,
    /// For each place, its counter. Places share one if no set in the script tells them apart, and
    /// it has the name of the first.
    counters: Vec<usize>,
    /// The weighted sums that the checks speak of.
    weights: Vec<Arc<[u32]>>,
}

/// A state in which a check fails.
pub(crate) struct Failure<'a> {
    /// The check's index.
    pub check: usize,
    /// The check's rules that can fire there.
    pub rules: Vec<&'a Rule>,
    /// The threads of each counter are all at its first place.
    pub state: Valuation,
}

impl<'a> Script<'a> {
    /// The invariant holds of every new pool, and there is such a pool.
    pub fn initial(system: &'a System, invariant: &'a Invariant) -> Self {
        let example = Var::lasting().map(|var| match (var, var.sort()) {
            (Var::Max | Var::HighestMax, _) => var.is(1),
            (_, "Int") => var.is(0),
            _ => !var,
        });
        let example = all(example) & system.threads(|_| true).is(0);
        let checks = vec![
            Check::of_states(
                "one state, given in full, is a new pool",
                example,
                system.initial(),
            ),
            Check {
                title: "the invariant holds of every new pool".into(),
                rules: Vec::new(),
                given: system.initial(),
                goal: Goal::Invariant(arguments(invariant).collect()),
            },
        ];
        Self {
            assumes_invariant: false,
            ..Self::new(system, invariant, checks)
        }
    }

    /// Every step keeps the invariant.
    pub fn induction(system: &'a System, invariant: &'a Invariant) -> Self {
        let goals = system.rules.iter().map(|rule| {
            let after = arguments(invariant).map(|argument| system.after(rule, &argument));
            Goal::Invariant(after.collect())
        });
        let checks = Check::of_rules(system, "the invariant is kept", goals.enumerate());
        Self::new(system, invariant, checks)
    }

    /// `checks` follow from the invariant.
    pub fn new(system: &'a System, invariant: &'a Invariant, checks: Vec<Check>) -> Self {
        let mut sets: BTreeSet<_> = invariant.sets.iter().map(|(_, set)| set).collect();
        let mut weights = BTreeSet::new();
        for term in checks.iter().flat_map(Check::terms) {
            term.for_each_leaf(&mut |leaf| {
                if let Term::Threads(set) = leaf {
                    sets.insert(set);
                } else if let Term::Weight(weight) = leaf {
                    weights.insert(Arc::clone(weight));
                }
            });
        }
        let mut first_places = BTreeMap::new();
        let counters = (0..system.places.len()).map(|place| {
            let memberships: Vec<_> = sets.iter().map(|set| set.contains(place)).collect();
            let weighs: Vec<_> = weights.iter().map(|weight| weight[place]).collect();
            *first_places.entry((memberships, weighs)).or_insert(place)
        });
        Self {
            system,
            invariant,
            assumes_invariant: true,
            counters: counters.collect(),
            weights: Vec::from_iter(weights),
            checks,
        }
    }

    /// Runs `work` once the solver has the declarations, which the two methods below need.
    pub fn declared<T>(
        &self,
        solver: &mut Solver,
        work: impl FnOnce(&mut Solver) -> Result<T, Error>,
    ) -> Result<T, Error> {
        solver.within(self.declarations(&solver.smt), work)
    }

    /// Runs these checks, given by index, until one fails.
    pub fn first_failure(
        &self,
        solver: &mut Solver,
        checks: impl Iterator<Item = usize>,
    ) -> Result<Option<Failure<'a>>, Error> {
        for batch in Vec::from_iter(checks).chunks(BATCH) {
            let queries = batch
                .iter()
                .map(|&it| self.query(&solver.smt, &self.checks[it]));
            let queries: Vec<_> = queries.collect();
            let answers = solver.each_is_satisfiable(&queries)?;
            if let Some(at) = answers.iter().position(|&fails| fails) {
                let explain = |solver: &mut Solver| self.failure(batch[at], solver);
                return solver.within([queries[at]], explain).map(Some);
            }
        }
        Ok(None)
    }

    /// Whether every check fails.
    pub fn all_fail(&self, solver: &mut Solver) -> Result<bool, Error> {
        let queries = self.checks.iter().map(|it| self.query(&solver.smt, it));
        let answers = solver.each_is_satisfiable(&Vec::from_iter(queries))?;
        Ok(!answers.contains(&false))
    }

    /// Writes a file that stands alone.
    pub fn write(&self, smt: &Context, out: &mut impl Write) -> io::Result<()> {
        writeln!(
            out,
            "; Written by ctlpool-prove. Every check must answer unsat."
        )?;
        writeln!(out, ";\n; The invariant says:")?;
        for lemma in &self.invariant.lemmas {
            writeln!(out, ";   {}", lemma.name)?;
        }
        writeln!(out, ";\n; The counters hold the threads at these places:")?;
        for (&first, place) in self.counters.iter().zip(&self.system.places) {
            writeln!(out, ";   {} {place}", counter(first))?;
        }
        for command in preamble(smt).into_iter().chain(self.declarations(smt)) {
            writeln!(out, "{}", smt.display(command))?;
        }
        for check in &self.checks {
            writeln!(out, "\n; {}", check.title)?;
            for rule in self.rules(check) {
                writeln!(out, ";   {}", rule.name)?;
            }
            let query = smt.display(self.query(smt, check));
            writeln!(out, "(push 1)\n{query}\n(check-sat)\n(pop 1)")?;
        }
        Ok(())
    }

    /// The commands between the preamble and the first check.
    fn declarations(&self, smt: &Context) -> Vec<SExpr> {
        let declare = |name: &str| apply(smt, "declare-const", [smt.atom(name), smt.int_sort()]);
        let assert = |formula| apply(smt, "assert", [formula]);
        let mut commands = Vec::new();
        // No counter goes below 0, because a rule takes a thread only from a place that has one.
        for name in self.first_places().map(counter) {
            commands.push(declare(&name));
            commands.push(assert(smt.gte(smt.atom(name), smt.numeral(0))));
        }
        for (name, places) in &self.invariant.sets {
            let sum = self.sum(smt, places.iter());
            commands.extend([declare(name), assert(smt.eq(smt.atom(*name), sum))]);
        }
        for (index, weights) in self.weights.iter().enumerate() {
            let places = self.first_places().filter(|&place| weights[place] > 0);
            let parts = places
                .map(|place| smt.times(smt.numeral(weights[place]), smt.atom(counter(place))));
            let (name, sum) = (weight(index), smt.plus_many(parts.chain([smt.numeral(0)])));
            commands.extend([declare(&name), assert(smt.eq(smt.atom(name), sum))]);
        }
        let parameters = self.invariant.parameters();
        let parameters = parameters.map(|(name, sort, _)| apply(smt, name, [smt.atom(sort)]));
        let body = self.encode(smt, &self.invariant.formula());
        let signature = smt.list(parameters.collect());
        let definition = [smt.atom("invariant"), signature, smt.bool_sort(), body];
        commands.push(apply(smt, "define-fun", definition));
        if self.assumes_invariant {
            let now = Goal::Invariant(arguments(self.invariant).collect());
            commands.push(assert(self.goal(smt, &now)));
        }
        commands
    }

    /// The assertion of one check.
    fn query(&self, smt: &Context, check: &Check) -> SExpr {
        let mut parts = vec![
            self.encode(smt, &check.given),
            smt.not(self.goal(smt, &check.goal)),
        ];
        let sources: Vec<_> = self.rules(check).filter_map(|rule| rule.from).collect();
        if !sources.is_empty() {
            parts.insert(
                0,
                smt.gt(self.sum(smt, sources.into_iter()), smt.numeral(0)),
            );
        }
        apply(smt, "assert", [smt.and_many(parts)])
    }

    fn failure(&self, check: usize, solver: &mut Solver) -> Result<Failure<'a>, Error> {
        let mut state = solver.model()?;
        let threads = solver.values(self.first_places().map(counter))?;
        for (place, threads) in self.first_places().zip(threads) {
            state.add_threads(place, threads);
        }
        let occupied = |from: usize| state.threads_at(self.counters[from]) > 0;
        let rules = self.rules(&self.checks[check]);
        let rules = rules
            .filter(|rule| rule.from.is_none_or(occupied))
            .collect();
        Ok(Failure {
            check,
            rules,
            state,
        })
    }

    fn rules(&self, check: &Check) -> impl Iterator<Item = &'a Rule> {
        let system = self.system;
        check.rules.iter().map(|&index| &system.rules[index])
    }

    fn first_places(&self) -> impl Iterator<Item = usize> {
        (0..self.counters.len()).filter(|&place| self.counters[place] == place)
    }

    /// The sum of the counters that these places have.
    fn sum(&self, smt: &Context, places: impl Iterator<Item = usize>) -> SExpr {
        let counters: BTreeSet<_> = places.map(|place| self.counters[place]).collect();
        if counters.is_empty() {
            smt.numeral(0)
        } else {
            smt.plus_many(counters.into_iter().map(|first| smt.atom(counter(first))))
        }
    }

    fn encode(&self, smt: &Context, term: &Term) -> SExpr {
        encode(smt, term, &|leaf| {
            let Term::Threads(places) = leaf else {
                let index = self
                    .weights
                    .iter()
                    .position(|it| Term::Weight(Arc::clone(it)) == *leaf);
                return smt.atom(weight(index.expect("`new` has found every weight")));
            };
            let named = self.invariant.sets.iter().find(|(_, set)| set == places);
            named.map_or_else(|| self.sum(smt, places.iter()), |(name, _)| smt.atom(*name))
        })
    }

    fn goal(&self, smt: &Context, goal: &Goal) -> SExpr {
        let encode = |term| self.encode(smt, term);
        match goal {
            Goal::Formula(formula) => encode(formula),
            Goal::Invariant(arguments) => apply(smt, "invariant", arguments.iter().map(encode)),
        }
    }
}

fn counter(place: usize) -> String {
    format!("p{place}")
}

fn weight(index: usize) -> String {
    format!("weight{index}")
}

fn arguments(invariant: &Invariant) -> impl Iterator<Item = Term> {
    invariant.parameters().map(|(_, _, value)| value)
}
