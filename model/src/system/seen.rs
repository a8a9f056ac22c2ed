//! What a load shows, as formulas over the count and the sizes.

use ctlpool_core::{Cas, Comparison, Ctl, Growth, RunState, Seen, Sizes};

use super::shipped;
use super::symbolic::either;
use super::term::Var::{self, HighestMax, Resized, State};
use super::term::{Relate, Term, Valuation, all, any};

/// The variables that stand for one value of [`Sizes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeVars {
    pub core: Var,
    pub max: Var,
    pub core_timeout: Var,
    pub threads_first: Var,
}

impl SizeVars {
    /// The sizes in force.
    pub const CURRENT: Self = Self {
        core: Var::Core,
        max: Var::Max,
        core_timeout: Var::CoreTimeout,
        threads_first: Var::ThreadsFirst,
    };

    /// Sizes that a step chooses: those that a resizer stores, or that a thread loaded before then.
    pub const ANY: Self = Self {
        core: Var::AnyCore,
        max: Var::AnyMax,
        core_timeout: Var::AnyCoreTimeout,
        threads_first: Var::AnyThreadsFirst,
    };

    /// The sizes that a thread last loaded. They are `stale` if others were stored since.
    pub const fn loaded(stale: bool) -> Self {
        if stale { Self::ANY } else { Self::CURRENT }
    }

    /// The sizes that the proof covers. The prover checks that `Sizes::new` accepts no others.
    pub fn valid(self) -> Term {
        self.core.at_least(0)
            & self.core.at_most(self.max)
            & self.max.at_least(1)
            & self.max.at_most(Ctl::CAPACITY)
    }

    /// A thread may have loaded them.
    pub fn plausible(self) -> Term {
        let pairs = self.vars().into_iter().zip(Self::CURRENT.vars());
        let current = all(pairs.map(|(var, current)| var.is(current)));
        self.valid() & self.max.at_most(HighestMax) & (Resized | current)
    }

    /// The facts that `cas` states.
    pub fn facts(self, cas: Cas) -> Term {
        let count = shipped::count_is(cas.count, self);
        State.at_least(cas.earliest) & State.at_most(cas.latest) & count
    }

    /// Gives them these values.
    pub fn assign(self, state: &mut Valuation, sizes: Sizes) {
        state.set(self.core, sizes.core());
        state.set(self.max, sizes.max());
        state.set(self.core_timeout, sizes.core_timeout());
        state.set(self.threads_first, sizes.growth() == Growth::ThreadsFirst);
    }

    pub const fn vars(self) -> [Var; 4] {
        [self.core, self.max, self.core_timeout, self.threads_first]
    }
}

/// Every answer to a load, even those that no count gives.
#[derive(Debug)]
pub struct Loads {
    /// The comparisons, the growth order and the mark of finishing.
    questions: Vec<Term>,
    /// By run state, and then by a number whose bits answer the questions.
    pub every: Vec<Seen>,
}

impl Default for Loads {
    fn default() -> Self {
        let comparisons = Comparison::ALL.map(|it| shipped::count_is(it, SizeVars::CURRENT));
        let flags = [Var::ThreadsFirst, Var::Finishing].map(Term::Var);
        let questions = [&comparisons[..], &flags].concat();
        let in_state = |state| (0..1 << questions.len()).map(move |answers| seen(state, answers));
        let every = RunState::ALL.into_iter().flat_map(in_state).collect();
        Self { questions, every }
    }
}

impl Loads {
    /// The formula for "a load now shows something that `picks` accepts", which is given an index
    /// into `every`. It names only the questions whose answers matter.
    pub fn show(&self, picks: impl Fn(usize) -> bool) -> Term {
        let cases = RunState::ALL.into_iter().enumerate().map(|(index, state)| {
            let first = index << self.questions.len();
            (state, decide(&self.questions, first, &picks))
        });
        let cases: Vec<_> = cases.collect();
        any(cases.chunk_by(|a, b| a.1 == b.1).map(|run| {
            let (first, last) = (&run[0], &run[run.len() - 1]);
            State.at_least(first.0) & State.at_most(last.0) & first.1.clone()
        }))
    }

    /// What a load shows at `state`.
    pub fn at(&self, state: &Valuation) -> Seen {
        let questions = self.questions.iter().rev();
        let with_answer = |index, question: &Term| index << 1 | usize::from(question.holds(state));
        self.every[questions.fold(state.get(State) as usize, with_answer)]
    }
}

/// A decision tree over `questions`, given the `answers` to all later ones.
fn decide(questions: &[Term], answers: usize, picks: &impl Fn(usize) -> bool) -> Term {
    let Some((question, earlier)) = questions.split_last() else {
        return picks(answers).into();
    };
    let yes = decide(earlier, answers | 1 << earlier.len(), picks);
    either(question, yes, decide(earlier, answers, picks))
}

fn seen(state: RunState, answers: usize) -> Seen {
    let answer = |bit: usize| answers >> bit & 1 == 1;
    let growth = if answer(Comparison::ALL.len()) {
        Growth::ThreadsFirst
    } else {
        Growth::QueueFirst
    };
    Seen::from_answers(state, growth, |comparison| answer(comparison as usize))
        .with_finishing(answer(Comparison::ALL.len() + 1))
}
