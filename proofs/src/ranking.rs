//! No livelock, by one ranking: a tuple of natural numbers that every step lowers in lexicographic order,
//! unless it begins a call or is spurious. So a run with finitely many of those is finite.
//!
//! The solver checks that for each rule, from the invariant. How the tuple is found is not trusted. A rule
//! is *live* while it may leave all components so far as they are, and the search adds components until none is:
//!
//! | Component | What it gains |
//! |---|---|
//! | A measure that no live rule raises | It is constant for the later components, which rules out some steps. |
//! | The threads' total weight, which no live rule raises | The rules that lower it, all but those on a cycle, are no longer live. |
//! | Either of those where a constant condition holds, and else 0 | In each case some steps cannot happen, which breaks cycles. |
//!
//! Nothing here assumes fairness, nor that timeouts, panics or refused spawns ever end.

use std::collections::BTreeMap;

use ctlpool_core::RunState::{Stop, Terminated};
use ctlpool_model::Property;

use crate::check::{Check, Goal};
use crate::graph::Graph;
use crate::search::Search;
use crate::system::{Rule, System};
use crate::term::Var::{
    self, Capacity, Closed, Core, CoreTimeout, Count, Dormant, Extra, HighestMax, Joining, Len,
    Losers, Max, SlotHeld, State, Takers,
};
use crate::term::{Relate, Term, all};
use crate::{Error, sleep};

/// The checks of the ranking, or else the steps of a cycle that may be a livelock.
pub(crate) fn checks(search: &mut Search) -> Result<Result<Vec<Check>, String>, Error> {
    let system = search.system;
    let indices = || 0..system.rules.len();
    let mut ranking = Ranking {
        system,
        search,
        components: Vec::new(),
    };
    match ranking.rank(Case::of(
        indices().filter(|&it| system.rules[it].from.is_some()),
    )) {
        Ok(()) => {}
        Err(Failure::Cycle(steps)) => return Ok(Err(steps)),
        Err(Failure::Solver(error)) => return Err(error),
    }
    let of_host = Case::of(indices().filter(|&it| system.rules[it].host.is_some()));
    ranking
        .components
        .insert(0, (Joining + SlotHeld.one_or_zero(), of_host.live.clone()));
    for component in [Dormant.into()].into_iter().chain(inside_waits(system)) {
        ranking.add(&of_host, component);
    }
    Ok(Ok(ranking.checks()))
}

/// What is lowered by the steps inside a wait: a stretch, a sleeper that runs again, and falling asleep.
fn inside_waits(system: &System) -> [Term; 4] {
    let [takers, submitters] = sleep::lines(system);
    let room_missing = || (Len + 2 - Capacity - Extra).or_more(0);
    let awake = |line: &sleep::Line| Term::from(&line.places) - line.in_bed();
    [
        room_missing(),
        room_missing().is(0).choose(submitters.flexible_in_bed(), 0),
        takers.woken + submitters.woken,
        awake(&takers) + awake(&submitters),
    ]
}

/// Natural numbers, each with a term that is constant while it is. Only calls change `HighestMax`.
fn measures() -> [(Term, Term); 7] {
    let above_max = || Count.above(Max);
    [
        (Term::from(Terminated) - State, State.into()),
        (Closed.choose(0, 1), Closed.into()),
        (Len.into(), Len.into()),
        (above_max().one_or_zero(), above_max()),
        (HighestMax - Count, Count.into()),
        (Takers.into(), Takers.into()),
        (Losers.into(), Losers.into()),
    ]
}

/// The conditions under which further measures may turn out to be constant.
fn conditions() -> [Term; 4] {
    [
        Len.is(0),
        State.at_least(Stop),
        Count.above(Max),
        CoreTimeout | Count.above(Core),
    ]
}

/// Some states, and what is known of the steps from them that keep every component so far.
#[derive(Clone)]
struct Case {
    /// Conditions on constants, and whether each holds.
    decided: Vec<(Term, bool)>,
    /// The rules that have such steps, by index.
    live: Vec<usize>,
    /// Terms that those steps do not change.
    constant: Vec<Term>,
}

impl Case {
    fn of(rules: impl Iterator<Item = usize>) -> Self {
        Self {
            decided: Vec::new(),
            live: rules.collect(),
            constant: Vec::new(),
        }
    }

    fn formula(&self) -> Term {
        let decided = self.decided.iter().cloned();
        all(decided.map(|(condition, holds)| if holds { condition } else { !condition }))
    }

    fn split(&self, condition: &Term) -> [Self; 2] {
        [true, false].map(|holds| {
            let mut case = self.clone();
            case.decided.push((condition.clone(), holds));
            case
        })
    }

    /// What holds of such a step by `rule`.
    fn premise(&self, system: &System, rule: &Rule) -> Term {
        let changes = self
            .constant
            .iter()
            .map(|term| (term, system.after(rule, term)));
        let unchanged = changes.filter(|(old, new)| *old != new);
        rule.cause.clone() & self.formula() & all(unchanged.map(|(old, new)| new.is(old.clone())))
    }

    fn rules<'a>(&self, system: &'a System) -> impl Iterator<Item = &'a Rule> + Clone {
        self.live.iter().map(|&index| &system.rules[index])
    }

    /// Adds the variables that no live rule assigns to the constants. A stretch changes `Extra`.
    fn note_unassigned(&mut self, system: &System) {
        for var in Var::lasting().filter(|&var| var != Extra) {
            let unassigned = self.rules(system).all(|rule| rule.assigns(var).is_none());
            if unassigned && !self.constant.contains(&var.into()) {
                self.constant.push(var.into());
            }
        }
    }

    fn is_constant(&self, term: &Term) -> bool {
        let mut constant = true;
        term.for_each_leaf(&mut |leaf| {
            constant &= !matches!(leaf, Term::Var(_)) || self.constant.contains(leaf);
        });
        constant || self.constant.contains(term)
    }

    fn is_open(&self, condition: &Term) -> bool {
        let is_decided = self.decided.iter().any(|(decided, _)| decided == condition);
        !is_decided && self.is_constant(condition)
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

struct Ranking<'a, 'b> {
    system: &'b System,
    search: &'a mut Search<'b>,
    /// Each with the rules that were live when it was added.
    components: Vec<(Term, Vec<usize>)>,
}

impl Ranking<'_, '_> {
    fn add(&mut self, case: &Case, value: Term) {
        let component = case.formula().choose(value, 0);
        self.components.push((component, case.live.clone()));
    }

    /// Adds components until no rule of `case` is live.
    fn rank(&mut self, mut case: Case) -> Result<(), Failure> {
        loop {
            let before = (case.live.len(), case.constant.len());
            self.add_weight(&mut case);
            self.strike_impossible(&mut case)?;
            self.add_weight(&mut case);
            case.note_unassigned(self.system);
            self.add_measures(&mut case)?;
            if before == (case.live.len(), case.constant.len()) {
                break;
            }
        }
        let known = self.components.len();
        let cycle = match self.break_cycles(&case) {
            Err(Failure::Cycle(cycle)) => cycle,
            done @ (Ok(()) | Err(Failure::Solver(_))) => return done,
        };
        self.components.truncate(known);
        let condition = conditions().into_iter().find(|it| case.is_open(it));
        let cases = case.split(&condition.ok_or(Failure::Cycle(cycle))?);
        cases.into_iter().try_for_each(|case| self.rank(case))
    }

    /// Tells cases apart by the constant guards on each cycle, until they contradict each other. Weights
    /// are all that it adds, so rules that share no place can be dealt with apart.
    fn break_cycles(&mut self, case: &Case) -> Result<(), Failure> {
        let system = self.system;
        let island = Graph::new(system, case.rules(system)).islands();
        let mut islands: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (&index, rule) in case.live.iter().zip(case.rules(system)) {
            islands
                .entry(rule.from.map(|from| island[from]))
                .or_default()
                .push(index);
        }
        for live in islands.into_values() {
            let case = Case {
                live,
                ..case.clone()
            };
            let cycle = Graph::new(system, case.rules(system)).cycle();
            let guards = cycle.iter().flat_map(|rule| [&rule.guard, &rule.cause]);
            let mut guards = guards
                .flat_map(Term::conjuncts)
                .filter(|it| case.is_open(it));
            let mut refutable =
                |guard: &&Term| self.search.is_possible(case.formula() & !(*guard).clone());
            let found = guards
                .find_map(|guard| refutable(&guard).map(|is| is.then_some(guard)).transpose());
            let Some(guard) = found.transpose()? else {
                let names: Vec<_> = cycle.iter().map(|rule| rule.name.as_str()).collect();
                return Err(Failure::Cycle(names.join("\n")));
            };
            for mut case in case.split(guard) {
                self.strike_impossible(&mut case)?;
                self.add_weight(&mut case);
                self.break_cycles(&case)?;
            }
        }
        Ok(())
    }

    fn strike_impossible(&mut self, case: &mut Case) -> Result<(), Error> {
        let mut live = Vec::new();
        for (&index, rule) in case.live.iter().zip(case.rules(self.system)) {
            if self
                .search
                .can_fire(rule, case.premise(self.system, rule))?
            {
                live.push(index);
            }
        }
        case.live = live;
        Ok(())
    }

    fn add_weight(&mut self, case: &mut Case) {
        let weights = Graph::new(self.system, case.rules(self.system)).weights();
        let keeps_weight = |&index: &usize| {
            let rule = &self.system.rules[index];
            let new: u32 = rule.to.iter().map(|&to| weights[to]).sum();
            new >= rule.from.map_or(0, |from| weights[from])
        };
        let live: Vec<_> = case.live.iter().copied().filter(keeps_weight).collect();
        if live.len() < case.live.len() {
            self.add(case, Term::Weight(weights.into()));
            case.live = live;
        }
    }

    fn add_measures(&mut self, case: &mut Case) -> Result<(), Error> {
        'measures: for (value, fixes) in measures() {
            if case.is_constant(&fixes) {
                continue;
            }
            for rule in case.rules(self.system) {
                let new = self.system.after(rule, &value);
                if new != value {
                    let rises = case.premise(self.system, rule) & new.above(value.clone());
                    if self.search.can_fire(rule, rises)? {
                        continue 'measures;
                    }
                }
            }
            self.add(case, value);
            case.constant.push(fixes);
        }
        Ok(())
    }

    /// For each rule: the tuple falls, at the latest in the last component for which it was live.
    fn checks(&self) -> Vec<Check> {
        let system = self.system;
        let mut depth = vec![0; system.rules.len()];
        for (index, (_, live)) in self.components.iter().enumerate() {
            live.iter().for_each(|&rule| depth[rule] = index + 1);
        }
        let steps = system
            .rules
            .iter()
            .enumerate()
            .filter(|(_, rule)| rule.call.is_none());
        let goals = steps.map(|(index, rule)| {
            let components = self.components[..depth[index]].iter().rev();
            let falls = components.fold(false.into(), |later: Term, (old, _)| {
                let new = system.after(rule, old);
                if new == *old {
                    later
                } else {
                    new.clone().below(old.clone()) | new.is(old.clone()) & later
                }
            });
            (index, Goal::Formula(rule.cause.clone().implies(falls)))
        });
        let title = |what: &str| format!("{}: {what}", Property::NoLivelock);
        let mut checks = Check::of_rules(system, &title("the ranking falls"), goals);
        for (index, (component, _)) in self.components.iter().enumerate() {
            let title = title(&format!(
                "component {index} of the ranking is a natural number"
            ));
            checks.push(Check::of_states(
                &title,
                true.into(),
                component.clone().at_least(0),
            ));
        }
        checks
    }
}
