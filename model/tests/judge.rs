//! The quick suite holds under the full search, and leaves out no answer of any effect.

use std::collections::{BTreeMap, BTreeSet};

use ctlpool_core::{Effect, Event, Executed, Patience, Step, Take};
use ctlpool_model::suite::{self, Depth};
use ctlpool_model::{Act, Action, Limits, Outcome, Search, Verdict};

/// Several times the largest scenario, so that a core with endless states fails soon.
const STATES: usize = 100_000;

#[test]
fn the_quick_suite_holds_and_meets_every_answer() {
    let mut answers: BTreeMap<Action, BTreeSet<Event>> = BTreeMap::new();
    let mut outcomes = BTreeSet::new();
    for scenario in suite::groups(Depth::Quick)
        .into_iter()
        .flat_map(|group| group.scenarios)
    {
        let limits = Limits {
            states: STATES,
            ..Limits::default()
        };
        let report = Search::new(&scenario)
            .unwrap()
            .limits(limits)
            .visit(|_, step, _| {
                if let Act::Effect {
                    action,
                    event,
                    next,
                    ..
                } = step.act
                {
                    if action != Action::Core(Effect::Load) {
                        answers.entry(action).or_default().insert(event);
                    }
                    if let Some(Step::Done(outcome)) = next {
                        outcomes.insert(outcome);
                    }
                }
            });
        match report.verdict {
            Verdict::Holds => {}
            Verdict::Violated(trace) => panic!("{scenario}\n\n{trace}"),
            Verdict::Incomplete(_) => panic!("{scenario}: more than {STATES} states"),
        }
    }

    // A pool that does nothing breaks few invariants, so see that this one did everything.
    assert!(
        answers[&Effect::Take(Patience::KeepAlive).into()].contains(&Event::Took(Take::TimedOut))
    );
    let mut unmet = Vec::new();
    for (action, met) in answers {
        let missed = action.events().iter().filter(|event| !met.contains(event));
        unmet.extend(missed.map(|&event| (action, event)));
    }
    assert_eq!(unmet, [], "answers that were never given");
    let executed = [
        Executed::Accepted,
        Executed::Saturated,
        Executed::ShutDown,
        Executed::SpawnFailed,
    ];
    let others = [
        Outcome::Prestarted(true),
        Outcome::Prestarted(false),
        Outcome::Deferred(true),
        Outcome::Deferred(false),
        Outcome::Returned,
    ];
    assert_eq!(
        outcomes,
        executed
            .map(Outcome::Executed)
            .into_iter()
            .chain(others)
            .collect()
    );
}
