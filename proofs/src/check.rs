//! One question for the solver.

use std::collections::BTreeMap;

use crate::system::{Rule, System};
use crate::term::Term;

/// What a check shows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Goal {
    /// This formula holds.
    Formula(Term),
    /// The invariant holds of these arguments.
    Invariant(Vec<Term>),
}

/// A query that must be unsatisfiable: `given` holds, and the goal does not.
#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub title: String,
    /// The rules that it covers, by index, if it is about steps. It is then also given that a
    /// thread is where one of them begins.
    pub rules: Vec<usize>,
    pub given: Term,
    pub goal: Goal,
}

impl Check {
    /// In every state where `given` holds, so does `then`.
    pub fn of_states(title: &str, given: Term, then: Term) -> Self {
        Self {
            title: title.into(),
            rules: Vec::new(),
            given,
            goal: Goal::Formula(then),
        }
    }

    /// Whenever a rule fires, `demand` holds of the state before it.
    pub fn of_steps(system: &System, title: &str, demand: impl Fn(&Rule) -> Term) -> Vec<Self> {
        let rules = system.rules.iter().map(|rule| Goal::Formula(demand(rule)));
        Self::of_rules(system, title, rules.enumerate())
    }

    /// Checks for rules, each given by index with its goal. Those that differ only in the place that
    /// they leave share one.
    pub fn of_rules(
        system: &System,
        title: &str,
        goals: impl Iterator<Item = (usize, Goal)>,
    ) -> Vec<Self> {
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, goal) in goals {
            let rule = &system.rules[index];
            if goal != Goal::Formula(true.into()) {
                let key = (rule.from.is_some(), &rule.guard, goal);
                groups.entry(key).or_default().push(index);
            }
        }
        let checks = groups.into_iter().map(|((_, guard, goal), rules)| Self {
            title: title.into(),
            rules,
            given: guard.clone(),
            goal,
        });
        checks.collect()
    }

    /// Its formulas and terms.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        let goal = match &self.goal {
            Goal::Formula(formula) => std::slice::from_ref(formula),
            Goal::Invariant(arguments) => arguments,
        };
        goal.iter().chain([&self.given])
    }
}
