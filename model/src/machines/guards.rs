//! Says in a few words which loads take an arrow.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ctlpool_core::{Comparison, Ctl, Event, Growth, RunState, Seen, Sizes};

/// One thing that is true of a load.
#[derive(Clone, Copy, PartialEq)]
enum Fact {
    AtMost(RunState),
    AtLeast(RunState),
    Grows(Growth),
    Finishing(bool),
    Count(Comparison, bool),
}

impl Fact {
    /// All that is true of `seen`, with the facts that are best left unsaid first.
    fn all_of(seen: Seen) -> Vec<Self> {
        use Comparison::{AboveMax, BelowCore, BelowMax, BelowTarget, Expendable, Zero};
        let counts = [BelowCore, BelowMax, AboveMax, Zero, BelowTarget, Expendable];
        let counts = counts.map(|comparison| Self::Count(comparison, seen.count_is(comparison)));
        let at_most = RunState::ALL.into_iter().map(Self::AtMost);
        let at_least = RunState::ALL.into_iter().rev().map(Self::AtLeast);
        let facts = [
            Self::Finishing(seen.is_finishing()),
            Self::Grows(seen.growth()),
        ]
        .into_iter()
        .chain(counts);
        facts
            .chain(at_most)
            .chain(at_least)
            .filter(|fact| fact.holds(seen))
            .collect()
    }

    fn holds(self, seen: Seen) -> bool {
        match self {
            Self::AtMost(state) => seen.run_state() <= state,
            Self::AtLeast(state) => seen.run_state() >= state,
            Self::Grows(growth) => seen.growth() == growth,
            Self::Finishing(finishing) => seen.is_finishing() == finishing,
            Self::Count(comparison, answer) => seen.count_is(comparison) == answer,
        }
    }

    fn words(self) -> String {
        match self {
            Self::AtMost(RunState::Running) => "Running".to_owned(),
            Self::AtMost(state) => format!("≤ {state:?}"),
            Self::AtLeast(state) => format!("≥ {state:?}"),
            Self::Grows(growth) => format!("{growth:?}"),
            Self::Finishing(true) => "finishing".to_owned(),
            Self::Finishing(false) => "not finishing".to_owned(),
            Self::Count(comparison, true) => format!("{comparison:?}"),
            Self::Count(comparison, false) => format!("not {comparison:?}"),
        }
    }
}

/// Every load that some pool gives. Counts and sizes up to 4 stand in every order that larger do.
fn possible() -> BTreeSet<Seen> {
    let mut all = BTreeSet::new();
    let pairs = (0..=4).flat_map(|core| (1..=4).map(move |max| Sizes::new(core, max)));
    for sizes in pairs.flatten() {
        for growth in [Growth::QueueFirst, Growth::ThreadsFirst] {
            for timeout in [false, true] {
                let sizes = sizes.with_growth(growth).with_core_timeout(timeout);
                for state in RunState::ALL {
                    let words = (0..=4).filter_map(|count| Ctl::new(state, count));
                    all.extend(words.flat_map(|ctl| {
                        [sizes, sizes.finishing()].map(|sizes| Seen::new(ctl, sizes))
                    }));
                }
            }
        }
    }
    all
}

pub(super) static LOADS: LazyLock<Vec<Event>> =
    LazyLock::new(|| possible().into_iter().map(Event::Loaded).collect());

/// A condition that is true of exactly the possible loads that are `taken`.
pub(super) fn describe(taken: impl Fn(Event) -> bool) -> String {
    let (mut left, others): (Vec<Seen>, Vec<Seen>) = possible()
        .into_iter()
        .partition(|&seen| taken(Event::Loaded(seen)));
    let covers = |facts: &[Fact], seen: Seen| facts.iter().all(|fact| fact.holds(seen));
    // Drops each fact that is not needed to tell `seen` from the others.
    let generalise = |&seen: &Seen| {
        let mut facts = Fact::all_of(seen);
        for fact in facts.clone() {
            let fewer: Vec<Fact> = facts.iter().copied().filter(|&kept| kept != fact).collect();
            if !others.iter().any(|&other| covers(&fewer, other)) {
                facts = fewer;
            }
        }
        facts
    };
    let candidates: Vec<Vec<Fact>> = left.iter().map(generalise).collect();
    let mut terms = Vec::new();
    while !left.is_empty() {
        let gain = |facts: &&Vec<Fact>| left.iter().filter(|&&seen| covers(facts, seen)).count();
        let best = candidates
            .iter()
            .max_by_key(gain)
            .expect("each load has a candidate");
        left.retain(|&seen| !covers(best, seen));
        let words: Vec<String> = best.iter().rev().map(|fact| fact.words()).collect();
        terms.push(words.join(" and "));
    }
    terms.join(", or ")
}
