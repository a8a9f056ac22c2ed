//! The reduced search has the verdict of the full one. `crate::search` compares them, so every
//! planted fault does too.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use ctlpool_core::Step::{self, Next};
use ctlpool_core::{Event, Execute, Executed};
use ctlpool_model::suite::{self, Depth};
use ctlpool_model::{
    Act, Limit, Limits, Outcome, Place, Property, Scenario, Search, Shipped, Shutdowns, Verdict,
};

use crate::planted::Detour;
use crate::{pool, search};

fn quick_suite() -> impl Iterator<Item = Scenario> {
    suite::groups(Depth::Quick)
        .into_iter()
        .flat_map(|group| group.scenarios)
}

#[test]
fn they_agree_on_the_quick_suite() {
    for scenario in quick_suite() {
        assert_eq!(search(&scenario, &Shipped), None, "{scenario}");
    }
}

/// Sends one step, chosen at random, where another step of its machine leads. Such faults include
/// livelocks and faults in a single order of steps, and nobody chose them to suit the reduction.
#[test]
fn they_agree_on_random_faults() {
    let rounds = if std::env::var_os("CTLPOOL_DEEP").is_some() {
        400
    } else {
        20
    };
    let mut random = fastrand::Rng::with_seed(1);
    let (mut holds, mut broken) = (0, BTreeSet::new());
    for scenario in quick_suite() {
        let mut steps = BTreeSet::new();
        let shipped = Search::new(&scenario).unwrap().visit(|_, step, _| {
            if let Act::Effect {
                place,
                event,
                next: Some(next),
                ..
            } = step.act
            {
                steps.insert((place, event, next));
            }
        });
        let steps = Vec::from_iter(steps);
        let limits = Limits {
            states: 4 * shipped.states,
            ..Limits::default()
        };
        for _ in 0..if shipped.states < 4000 {
            rounds
        } else {
            rounds / 10
        } {
            // In this order, the steps of one machine and of similar states are neighbours.
            let index = random.usize(..steps.len());
            let other = random.usize(index.saturating_sub(12)..steps.len().min(index + 12));
            let ((at, answer, _), (.., to)) = (steps[index], steps[other]);
            let fault = Detour(|place, event, step| {
                if (place, event) == (at, answer) {
                    to
                } else {
                    step
                }
            });
            let search = Search::new(&scenario).unwrap().steps(&fault).limits(limits);
            let full = search.without_reduction().run().verdict;
            if !matches!(full, Verdict::Incomplete(_)) {
                let reduced = search.limits(Limits::default()).run_reduced().verdict;
                let told = format!("{scenario}: {at:?} on {answer:?} goes to {to:?}");
                assert_eq!(reduced.to_string(), full.to_string(), "{told}");
                holds += usize::from(full == Verdict::Holds);
                broken.extend(full.violated());
            }
        }
    }
    assert!(
        holds > 50 && broken.len() > 8,
        "{holds} hold, and the others break {broken:?}"
    );
    assert!(broken.contains(&Property::NoLivelock));
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let scenario = Scenario {
        capacity: 1,
        shutdown: Shutdowns::Both,
        ..pool(0, 2, 2, 2)
    };
    let on = |threads| {
        Search::new(&scenario)
            .unwrap()
            .threads(NonZeroUsize::new(threads).unwrap())
            .run()
    };
    let alone = on(1);
    // Threads are started only for thousands of successors at a time.
    assert!(alone.states > 50_000, "{}", alone.states);
    assert_eq!(alone.verdict, Verdict::Holds);
    assert_eq!(on(3), alone);
}

#[test]
fn a_violation_is_reported_although_the_search_for_a_shorter_trace_is_cut_short() {
    let fault = Detour(|_, _: Event, step| match step {
        Next(Place::Execute(Execute::Ensure(_))) => {
            Step::Done(Outcome::Executed(Executed::Accepted))
        }
        step => step,
    });
    let scenario = Scenario {
        shutdown: Shutdowns::Both,
        ..pool(0, 1, 1, 2)
    };
    let search = Search::new(&scenario).unwrap().steps(&fault);
    let trace = |search: Search<'_>| match search.run().verdict {
        Verdict::Violated(trace) => trace,
        other => panic!("{other}"),
    };
    let limited = search.limits(Limits {
        states: search.run_reduced().states,
        ..Limits::default()
    });
    assert_eq!(
        limited.without_reduction().run().verdict,
        Verdict::Incomplete(Limit::States)
    );
    let (shortest, first) = (trace(search), trace(limited));
    assert!(shortest.is_shortest && !first.is_shortest);
    assert!(shortest.rows.len() <= first.rows.len());
    assert_eq!(first.violation.property, Property::NoStrandedTask);
}
