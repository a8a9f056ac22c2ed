//! Runs ordinary Rust on symbols, to learn its result for all numbers at once.
//!
//! A comparison of [`Symbol`]s cannot know its outcome, so it takes one from a script and notes the
//! question. [`Cases::of`] runs the code again for each other outcome, until no path is left.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::BTreeMap;

use ctlpool_core::arithmetic::{Number, Word};
use ctlpool_core::{Ctl, RunState};

use super::term::{Relate, Term, Var, any};

/// The questions of the present run, with their answers.
#[derive(Default)]
struct Path {
    /// The answers to give. Beyond its end the answer is yes.
    script: Vec<bool>,
    asked: Vec<(Term, bool)>,
}

thread_local! {
    // The operators of `PartialOrd` have no argument through which to reach it.
    static PATH: RefCell<Path> = RefCell::default();
}

/// Whether `question` holds on the present path. Only code that [`Cases::of`] runs may ask.
pub fn ask(question: impl Into<Term>) -> bool {
    let question = question.into();
    PATH.with_borrow_mut(|path| {
        if let Some(&(_, answer)) = path.asked.iter().find(|(asked, _)| *asked == question) {
            return answer;
        }
        let answer = path.script.get(path.asked.len()).copied().unwrap_or(true);
        path.asked.push((question, answer));
        answer
    })
}

/// What some code returns, as a decision tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cases<T> {
    Result(T),
    /// A question, and what follows from yes and from no.
    Fork(Term, Box<[Self; 2]>),
}

impl<T: Clone + Ord> Cases<T> {
    /// Follows every path of `code`.
    pub fn of(code: impl Fn() -> T) -> Self {
        Self::after(&[], &code)
    }

    fn after(script: &[bool], code: &impl Fn() -> T) -> Self {
        PATH.set(Path {
            script: script.to_vec(),
            asked: Vec::new(),
        });
        let result = code();
        match PATH.take().asked.get(script.len()) {
            None => Self::Result(result),
            Some((question, _)) => {
                let branch = |answer| Self::after(&[script, &[answer]].concat(), code);
                Self::Fork(question.clone(), Box::new([true, false].map(branch)))
            }
        }
    }

    /// The formula for "`picks` accepts the result".
    pub fn when(&self, picks: &impl Fn(&T) -> bool) -> Term {
        match self {
            Self::Result(result) => picks(result).into(),
            Self::Fork(question, branches) => {
                either(question, branches[0].when(picks), branches[1].when(picks))
            }
        }
    }

    /// Each result that some path has, with its condition.
    pub fn results(&self) -> BTreeMap<T, Term> {
        let (mut results, mut pending) = (BTreeMap::new(), vec![self]);
        while let Some(cases) = pending.pop() {
            match cases {
                Self::Result(result) => {
                    let condition = || self.when(&|other| other == result);
                    results.entry(result.clone()).or_insert_with(condition);
                }
                Self::Fork(_, branches) => pending.extend(branches.iter()),
            }
        }
        results
    }
}

/// The formula for "`code` returns true".
pub fn formula(code: impl Fn() -> bool) -> Term {
    Cases::of(code).when(&|&result| result)
}

/// `yes` if `question` holds, else `no`. It leaves out a question that does not matter.
pub fn either(question: &Term, yes: Term, no: Term) -> Term {
    let question = question.clone();
    if yes == no {
        yes
    } else if yes == true.into() {
        question | no
    } else if no == true.into() {
        !question | yes
    } else {
        any([question.clone() & yes, !question & no])
    }
}

/// A sum of variables and a constant, with signs. It is a whole number, so its sums are exact.
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    /// How often each variable is in the sum.
    times: [i8; Var::ALL.len()],
    constant: i32,
}

impl Symbol {
    const fn plus(mut self, constant: i32) -> Self {
        self.constant += constant;
        self
    }
}

impl From<Var> for Symbol {
    fn from(var: Var) -> Self {
        let mut symbol = Self::ZERO;
        symbol.times[var as usize] = 1;
        symbol
    }
}

impl From<Symbol> for Term {
    fn from(symbol: Symbol) -> Self {
        let side = |sign: i8| {
            let vars = Var::ALL.iter().zip(symbol.times);
            let vars = vars.flat_map(|(&var, times)| (0..sign * times).map(move |_| var.into()));
            let constant = u32::try_from(i32::from(sign) * symbol.constant).ok();
            let constant = constant.filter(|&constant| constant > 0).map(Self::from);
            vars.chain(constant).reduce(|a, b| a + b)
        };
        let added = side(1).unwrap_or(0.into());
        side(-1).into_iter().fold(added, |a, b| a - b)
    }
}

impl Number for Symbol {
    const ZERO: Self = Self {
        times: [0; Var::ALL.len()],
        constant: 0,
    };
    const ONE: Self = Self::ZERO.plus(1);

    /// No queue holds `usize::MAX` tasks, so no length can tell this from a sum that saturates.
    fn saturating_add(self, other: Self) -> Self {
        Self {
            times: std::array::from_fn(|var| self.times[var] + other.times[var]),
            constant: self.constant + other.constant,
        }
    }

    fn saturating_sub(self, other: Self) -> Self {
        if self <= other {
            return Self::ZERO;
        }
        Self {
            times: std::array::from_fn(|var| self.times[var] - other.times[var]),
            constant: self.constant - other.constant,
        }
    }
}

impl PartialEq for Symbol {
    fn eq(&self, other: &Self) -> bool {
        ask(self.is(*other))
    }
}

impl Eq for Symbol {}

/// The operators ask one question each, where `cmp` may ask two.
impl PartialOrd for Symbol {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    fn lt(&self, other: &Self) -> bool {
        ask(self.below(*other))
    }

    fn le(&self, other: &Self) -> bool {
        !other.lt(self)
    }

    fn gt(&self, other: &Self) -> bool {
        other.lt(self)
    }

    fn ge(&self, other: &Self) -> bool {
        !self.lt(other)
    }
}

impl Ord for Symbol {
    fn cmp(&self, other: &Self) -> Ordering {
        if self < other {
            Ordering::Less
        } else if self > other {
            Ordering::Greater
        } else {
            Ordering::Equal
        }
    }
}

/// The `ctl` word as two integers. That [`Ctl`] acts so is among the prover's checks.
#[derive(Clone, Copy, Debug)]
pub struct SymbolicWord {
    /// The state has been raised to this one.
    floor: RunState,
    count: Symbol,
}

impl SymbolicWord {
    /// The word before the step.
    pub fn current() -> Self {
        Self {
            floor: RunState::Running,
            count: Var::Count.into(),
        }
    }

    /// The assignments that make this the current word.
    pub fn update(self) -> Vec<(Var, Term)> {
        let mut update = Vec::new();
        if self.floor > RunState::Running {
            update.push((Var::State, Var::State.or_more(self.floor)));
        }
        if Term::from(self.count) != Var::Count.into() {
            update.push((Var::Count, self.count.into()));
        }
        update
    }

    fn counting(self, change: i32) -> Self {
        let count = self.count.plus(change);
        Self { count, ..self }
    }
}

impl Word for SymbolicWord {
    type Count = Symbol;
    type Len = Symbol;

    fn run_state(self) -> RunState {
        let [earlier @ .., last] = RunState::ALL;
        let found = earlier.into_iter().find(|&it| ask(Var::State.at_most(it)));
        found.unwrap_or(last).max(self.floor)
    }

    fn worker_count(self) -> Symbol {
        self.count
    }

    fn permits(self) -> Symbol {
        self.count
    }

    fn with_worker_added(self) -> Option<Self> {
        ask(self.count.below(Ctl::CAPACITY)).then(|| self.counting(1))
    }

    fn with_worker_removed(self) -> Option<Self> {
        ask(self.count.above(0)).then(|| self.counting(-1))
    }

    fn advanced_to(self, state: RunState) -> Self {
        let floor = self.floor.max(state);
        Self { floor, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::term::Valuation;

    /// Uses every operator, and asks one question twice.
    fn sample<N: Number>(a: N, b: N) -> (Ordering, [bool; 7]) {
        let sum = a.saturating_add(a).saturating_add(N::ONE);
        let answers = [
            a < b,
            a.saturating_sub(b) <= b.saturating_sub(N::ONE),
            a > N::ONE,
            sum >= b,
            a == b,
            b != N::ZERO,
            a < b,
        ];
        (a.max(N::ONE).cmp(&b), answers)
    }

    #[test]
    fn exactly_the_case_of_the_true_result_holds() {
        let results = Cases::of(|| sample::<Symbol>(Var::Len.into(), Var::Max.into())).results();
        for (a, b) in (0..72_u32).map(|both| (both % 6, both / 6)) {
            let mut at = Valuation::default();
            at.set(Var::Len, a);
            at.set(Var::Max, b);
            let holding = results.iter().filter(|(_, when)| when.holds(&at));
            let holding: Vec<_> = holding.map(|(result, _)| *result).collect();
            assert_eq!(holding, [sample(a, b)]);
        }
    }
}
