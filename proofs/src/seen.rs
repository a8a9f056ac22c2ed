//! What a load shows, as formulas over the count and the sizes.

use ctlpool_core::{Cas, Comparison, Ctl, Growth, RunState, Seen};

use crate::term::Var::{self, Count, HighestMax, State};
use crate::term::{Relate, Term, any};

/// The variables that stand for one value of [`Sizes`](ctlpool_core::Sizes).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SizeVars {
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

    /// `Sizes::new` accepts them.
    pub fn valid(self) -> Term {
        self.core.at_least(0)
            & self.core.at_most(self.max)
            & self.max.at_least(1)
            & self.max.at_most(Ctl::CAPACITY)
    }

    /// They may have been in force at some time.
    pub fn plausible(self) -> Term {
        self.valid() & self.max.at_most(HighestMax)
    }

    /// `Sizes::target`
    pub fn target(self) -> Term {
        let floor = self.core.is(0).choose(1, self.core);
        self.threads_first.choose(self.max, floor)
    }

    /// `Comparison::holds`
    pub fn count_is(self, comparison: Comparison) -> Term {
        match comparison {
            Comparison::Zero => Count.is(0),
            Comparison::BelowCore => Count.below(self.core),
            Comparison::BelowTarget => Count.below(self.target()),
            Comparison::BelowMax => Count.below(self.max),
            Comparison::Expendable => self.core_timeout | Count.above(self.core),
            Comparison::AboveMax => Count.above(self.max),
        }
    }

    /// The facts that `cas` states.
    pub fn facts(self, cas: Cas) -> Term {
        State.at_least(cas.earliest) & State.at_most(cas.latest) & self.count_is(cas.count)
    }
}

/// Every combination of answers, even those that no count gives.
pub(crate) fn every_seen() -> impl Iterator<Item = Seen> {
    RunState::ALL
        .into_iter()
        .flat_map(|state| (0..2 << Comparison::ALL.len()).map(move |answers| seen(state, answers)))
}

/// The formula for "a load now shows something that `picks` accepts". It names only the questions
/// whose answers matter to `picks`.
pub(crate) fn load_shows(picks: impl Fn(Seen) -> bool) -> Term {
    let questions: Vec<Term> = Comparison::ALL
        .map(|comparison| SizeVars::CURRENT.count_is(comparison))
        .into_iter()
        .chain([Var::ThreadsFirst.into()])
        .collect();
    let cases = RunState::ALL.map(|state| {
        let picks = |answers| picks(seen(state, answers));
        (state, decide(&questions, 0, &picks))
    });
    any(cases.chunk_by(|a, b| a.1 == b.1).map(|run| {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        State.at_least(first.0) & State.at_most(last.0) & first.1.clone()
    }))
}

/// A decision tree over `questions`, given the `answers` to all later ones.
fn decide(questions: &[Term], answers: usize, picks: &impl Fn(usize) -> bool) -> Term {
    let Some((question, earlier)) = questions.split_last() else {
        return picks(answers).into();
    };
    let yes = decide(earlier, answers | 1 << earlier.len(), picks);
    let no = decide(earlier, answers, picks);
    if yes == no {
        yes
    } else {
        (question.clone() & yes) | (!question.clone() & no)
    }
}

/// `answers` has one bit for each comparison, then one for the growth order.
fn seen(state: RunState, answers: usize) -> Seen {
    let answer = |bit: usize| answers >> bit & 1 == 1;
    let growth = if answer(Comparison::ALL.len()) {
        Growth::ThreadsFirst
    } else {
        Growth::QueueFirst
    };
    Seen::from_answers(state, growth, |comparison| answer(comparison as usize))
}

#[cfg(test)]
pub(crate) mod tests {
    use ctlpool_core::Sizes;

    use super::*;
    use crate::term::Valuation;

    /// Every word and all sizes up to 3, with the variables set to match.
    pub fn small_pools() -> Vec<(Seen, Valuation)> {
        let mut pools = Vec::new();
        for (state, count, core, max, core_timeout, growth) in itertools::iproduct!(
            RunState::ALL,
            0..=4,
            0..=3,
            0..=3,
            [false, true],
            [Growth::QueueFirst, Growth::ThreadsFirst]
        ) {
            let mut at = Valuation::default();
            at.set(State, Term::from(state).value(&at));
            at.set(Count, count);
            at.set(Var::Core, core);
            at.set(Var::Max, max);
            at.set(Var::CoreTimeout, core_timeout);
            at.set(Var::ThreadsFirst, growth == Growth::ThreadsFirst);
            let sizes = Sizes::new(core, max);
            assert_eq!(SizeVars::CURRENT.valid().holds(&at), sizes.is_ok());
            if let Ok(sizes) = sizes {
                let sizes = sizes.with_core_timeout(core_timeout).with_growth(growth);
                pools.push((Seen::new(Ctl::new(state, count).unwrap(), sizes), at));
            }
        }
        pools
    }

    #[test]
    fn a_load_shows_what_the_core_computes_and_nothing_else() {
        let pools = small_pools();
        for seen in every_seen() {
            let formula = load_shows(|other| other == seen);
            for (actual, at) in &pools {
                assert_eq!(formula.holds(at), *actual == seen, "{seen:?} at {at:?}");
            }
        }
        assert!(
            pools
                .iter()
                .all(|(actual, _)| every_seen().any(|seen| seen == *actual))
        );
    }
}
