//! The search itself: merging states loses nothing, its traces are shortest, its limits bind, and it
//! says what it did not reach.

use std::collections::{BTreeSet, HashSet, VecDeque};

use ctlpool_core::{Ctl, Policy, Sizes};
use ctlpool_model::suite::{self, Depth};
use ctlpool_model::{
    Budget, Limit, Limits, Place, Protocol, Scenario, Search, Shipped, Shutdowns, Situation, Stage,
    Verdict, World, explore,
};

use crate::{pool, search, sizes};

/// What can be seen of a world without telling threads or tasks apart.
type View = (Ctl, Sizes, usize, usize, bool, Vec<Place>);

fn view(world: &World<'_>) -> View {
    let calling = world
        .threads()
        .iter()
        .filter(|thread| thread.stage == Stage::Calling);
    let mut places: Vec<Place> = calling.map(|thread| thread.place).collect();
    places.sort();
    let queue = world.queue().occupancy();
    (
        world.ctl(),
        world.sizes(),
        queue.len,
        queue.takers,
        queue.closed,
        places,
    )
}

/// A search with no reduction at all. Returns the steps that it saw, its number of states, and the
/// depth of its first violation.
fn plain_search(scenario: &Scenario) -> (BTreeSet<(View, View)>, usize, Option<usize>) {
    let mut frontier = VecDeque::from([(World::new(scenario, &Shipped).unwrap(), 0)]);
    let (mut known, mut steps, mut moves) = (HashSet::new(), BTreeSet::new(), Vec::new());
    while let Some((world, depth)) = frontier.pop_front() {
        world.moves(&mut moves);
        if world.check_rest(&moves).is_err() {
            return (steps, known.len(), Some(depth));
        }
        for &step in &moves {
            let mut next = world.clone();
            assert_eq!(next.apply(step).violation, None);
            steps.insert((view(&world), view(&next)));
            if known.insert(format!("{next:?}")) {
                frontier.push_back((next, depth + 1));
            }
        }
    }
    (steps, known.len(), None)
}

#[test]
fn merging_states_loses_no_step() {
    let blocking = Scenario {
        capacity: Scenario::HANDOFF,
        policy: Policy::Block,
        ..pool(1, 2, 2, 1)
    };
    for scenario in [
        Scenario {
            shutdown: Shutdowns::Graceful,
            ..pool(1, 1, 2, 1)
        },
        Scenario {
            resizes: vec![sizes(1, 1)],
            ..blocking
        },
        Scenario {
            spawn_failures: Budget::UpTo(2),
            cancels: 1,
            ..pool(1, 1, 2, 1)
        },
        Scenario {
            protocol: Protocol::Jdk,
            shutdown: Shutdowns::Now,
            ..pool(1, 1, 1, 3)
        },
        pool(0, 1, 1, 3),
        Scenario {
            nested: 1,
            drop: true,
            ..pool(1, 1, 1, 1)
        },
    ] {
        let (expected, plain_states, _) = plain_search(&scenario);
        let mut steps = BTreeSet::new();
        let report = Search::new(&scenario).unwrap().visit(|before, _, after| {
            steps.insert((view(before), view(after)));
        });
        assert_eq!(report.verdict, Verdict::Holds, "{scenario}");
        assert!(steps == expected, "{scenario}");
        assert!(report.states < plain_states, "{scenario}");
    }
}

#[test]
fn a_trace_is_as_short_as_any() {
    for scenario in suite::java_faults(Protocol::Jdk).scenarios {
        let length = search(&scenario, &Shipped).map(|trace| trace.rows.len());
        assert_eq!(length, plain_search(&scenario).2, "{scenario}");
    }
}

#[test]
fn a_search_that_is_cut_short_never_holds() {
    let scenario = pool(1, 2, 2, 1);
    let verdict = |states, bytes| {
        explore(&scenario, Limits { states, bytes })
            .unwrap()
            .verdict
    };
    let states = explore(&scenario, Limits::default()).unwrap().states;
    assert_eq!(verdict(states, usize::MAX), Verdict::Holds);
    assert_eq!(
        verdict(states - 1, usize::MAX),
        Verdict::Incomplete(Limit::States)
    );
    assert_eq!(verdict(states, states), Verdict::Incomplete(Limit::Memory));
}

#[test]
fn the_memory_limit_binds_where_one_product_has_countless_states_at_rest() {
    // While the first task runs, each submitter may wait with any of its tasks.
    let scenario = Scenario {
        capacity: Scenario::HANDOFF,
        policy: Policy::Block,
        ..pool(1, 1, 30, 30)
    };
    let limits = Limits {
        bytes: 8 << 20,
        ..Limits::default()
    };
    let report = explore(&scenario, limits).unwrap();
    assert_eq!(report.verdict, Verdict::Incomplete(Limit::Memory));
}

#[test]
fn a_report_lists_what_its_scenario_never_reached() {
    use Situation::{BeyondBound, FullQueue, Gridlock, GrowthPastCore, Saturation, Timeout};
    let missed = |scenario: Scenario| explore(&scenario, Limits::default()).unwrap().never_reached;
    let bounded = |max, tasks| Scenario {
        capacity: 1,
        policy: Policy::Block,
        ..pool(1, max, 1, tasks)
    };
    assert_eq!(
        missed(bounded(1, 2)),
        [FullQueue, Saturation, Timeout, GrowthPastCore]
    );
    assert_eq!(missed(bounded(1, 3)), [Timeout, GrowthPastCore]);
    assert_eq!(missed(bounded(2, 3)), [Saturation]);
    assert_eq!(missed(bounded(2, 4)), []);
    let nested = |nested| {
        missed(Scenario {
            nested,
            ..bounded(1, 1)
        })
    };
    assert!(nested(1).ends_with(&[Gridlock, BeyondBound]));
    assert_eq!(nested(2), [Timeout, GrowthPastCore]);
}

#[test]
fn each_suite_has_distinct_scenarios() {
    for (depth, at_least) in [
        (Depth::Quick, 20),
        (Depth::Standard, 100),
        (Depth::Deep, 100),
    ] {
        let groups = suite::groups(depth);
        let all: Vec<&Scenario> = groups.iter().flat_map(|group| &group.scenarios).collect();
        assert!(all.len() >= at_least);
        assert_eq!(
            all.iter().collect::<HashSet<_>>().len(),
            all.len(),
            "{depth:?}"
        );
    }
}
