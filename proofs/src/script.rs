//! The proof as SMT-LIB scripts. The prover runs the same scripts that it writes as certificates.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::rc::Rc;

use easy_smt::{Context, SExpr};

use crate::invariant::Invariant;
use crate::property::Property;
use crate::smt::{apply, counter, encode, preamble};
use crate::system::{Rule, System};
use crate::term::{Relate, Term, Var, all};

/// What a check shows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Goal {
    /// This formula holds.
    Formula(Term),
    /// The invariant holds of these arguments.
    Invariant(Vec<Term>),
}

/// One query, which must be unsatisfiable: `given` holds, and the goal does not.
#[derive(Debug)]
pub(crate) struct Check<'a> {
    title: String,
    /// The steps that it covers, if it is about steps.
    pub rules: Vec<&'a Rule>,
    given: Term,
    goal: Goal,
}

/// Checks that share their declarations.
#[derive(Debug)]
pub(crate) struct Script<'a> {
    system: &'a System,
    invariant: &'a Invariant,
    assumes_invariant: bool,
    pub checks: Vec<Check<'a>>,
}

impl<'a> Script<'a> {
    /// The invariant holds of every new pool, and there is such a pool.
    pub fn initial(system: &'a System, invariant: &'a Invariant) -> Self {
        let example = Var::lasting().map(|var| match (var, var.sort()) {
            (Var::Max | Var::HighestMax, _) => var.is(1),
            (_, "Int") => var.is(0),
            _ => !var,
        });
        let example = all(example) & system.places_where(|_| true).is(0);
        let checks = vec![
            Check::of_states(
                "one state, given in full, is a new pool",
                example,
                Goal::Formula(system.initial()),
            ),
            Check::of_states(
                "the invariant holds of every new pool",
                system.initial(),
                Goal::Invariant(arguments(invariant).collect()),
            ),
        ];
        Self {
            system,
            invariant,
            assumes_invariant: false,
            checks,
        }
    }

    /// Every step keeps the invariant.
    pub fn induction(system: &'a System, invariant: &'a Invariant) -> Self {
        let checks = Check::of_steps(system, "the invariant is kept", |rule| {
            let after = arguments(invariant).map(|argument| system.after(rule, &argument));
            Goal::Invariant(after.collect())
        });
        Self {
            system,
            invariant,
            assumes_invariant: true,
            checks,
        }
    }

    /// The invariant implies `properties`.
    pub fn properties(
        system: &'a System,
        invariant: &'a Invariant,
        properties: &[Property],
    ) -> Self {
        let mut checks = Vec::new();
        for property in properties {
            let title = property.to_string();
            for claim in property.claims(system) {
                checks.push(Check::of_states(
                    &title,
                    claim.given,
                    Goal::Formula(claim.then),
                ));
            }
            checks.extend(Check::of_steps(system, &title, |rule| {
                Goal::Formula(property.demand(system, rule))
            }));
        }
        Self {
            system,
            invariant,
            assumes_invariant: true,
            checks,
        }
    }

    /// The commands between the preamble and the first check.
    pub fn declarations(&self, smt: &Context) -> Vec<SExpr> {
        let sets = &self.invariant.sets;
        let declare = |name: &str| apply(smt, "declare-const", [smt.atom(name), smt.int_sort()]);
        let assert = |formula| apply(smt, "assert", [formula]);
        let mut commands = Vec::new();
        // No counter goes below 0, because a rule takes a thread only from a place that has one.
        for name in (0..self.system.places.len()).map(counter) {
            commands.push(declare(&name));
            commands.push(assert(smt.gte(smt.atom(name), smt.numeral(0))));
        }
        for (name, places) in sets {
            let sum = encode(smt, &places.into(), &[]);
            commands.extend([declare(name), assert(smt.eq(smt.atom(*name), sum))]);
        }
        let parameters = self.invariant.parameters();
        let parameters = parameters.map(|(name, sort, _)| apply(smt, name, [smt.atom(sort)]));
        let lemmas = self.invariant.lemmas.iter();
        let body = encode(smt, &all(lemmas.map(|lemma| lemma.formula.clone())), sets);
        let signature = smt.list(parameters.collect());
        let definition = [smt.atom("invariant"), signature, smt.bool_sort(), body];
        commands.push(apply(smt, "define-fun", definition));
        if self.assumes_invariant {
            let now = Goal::Invariant(arguments(self.invariant).collect());
            commands.push(assert(self.goal(smt, &now)));
        }
        commands
    }

    /// The assertions of one check.
    pub fn query(&self, smt: &Context, check: &Check) -> [SExpr; 2] {
        let given = encode(smt, &check.given, &self.invariant.sets);
        [given, smt.not(self.goal(smt, &check.goal))].map(|formula| apply(smt, "assert", [formula]))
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
        for (index, place) in self.system.places.iter().enumerate() {
            writeln!(out, ";   {} {place}", counter(index))?;
        }
        for command in preamble(smt).into_iter().chain(self.declarations(smt)) {
            writeln!(out, "{}", smt.display(command))?;
        }
        for check in &self.checks {
            writeln!(out, "\n; {}", check.title)?;
            for rule in &check.rules {
                writeln!(out, ";   {}", rule.name)?;
            }
            let [given, denial] = self.query(smt, check).map(|command| smt.display(command));
            writeln!(out, "(push 1)\n{given}\n{denial}\n(check-sat)\n(pop 1)")?;
        }
        Ok(())
    }

    fn goal(&self, smt: &Context, goal: &Goal) -> SExpr {
        let encode = |term| encode(smt, term, &self.invariant.sets);
        match goal {
            Goal::Formula(formula) => encode(formula),
            Goal::Invariant(arguments) => apply(smt, "invariant", arguments.iter().map(encode)),
        }
    }
}

impl<'a> Check<'a> {
    fn of_states(title: &str, given: Term, goal: Goal) -> Self {
        Self {
            title: title.into(),
            rules: Vec::new(),
            given,
            goal,
        }
    }

    /// Checks that cover every rule. Rules that differ only in the place they leave share one.
    fn of_steps(system: &'a System, title: &str, goal: impl Fn(&Rule) -> Goal) -> Vec<Self> {
        let mut groups: BTreeMap<_, Vec<&Rule>> = BTreeMap::new();
        for rule in &system.rules {
            let goal = goal(rule);
            if goal != Goal::Formula(true.into()) {
                let key = (rule.from.is_some(), &rule.guard, goal);
                groups.entry(key).or_default().push(rule);
            }
        }
        let check = |((needs_thread, guard, goal), rules): ((bool, &Term, _), Vec<&'a Rule>)| {
            let mut given = guard.clone();
            if needs_thread {
                let sources = rules.iter().filter_map(|rule| rule.from).collect();
                given = Term::Threads(Rc::new(sources)).above(0) & given;
            }
            Self {
                title: title.into(),
                rules,
                given,
                goal,
            }
        };
        groups.into_iter().map(check).collect()
    }
}

fn arguments(invariant: &Invariant) -> impl Iterator<Item = Term> {
    invariant.parameters().map(|(_, _, value)| value)
}
