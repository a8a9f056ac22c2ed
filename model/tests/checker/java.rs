//! The search finds Java's four faults, each by the steps that define it, and none in ctlpool.

use ctlpool_core::{Ctl, Policy, RunState};
use ctlpool_model::jdk::{AddWorker, Execute, GetTask, Reason, RunWorker};
use ctlpool_model::{
    Budget, Place, Property, Protocol, Scenario, Shipped, Shutdowns, Trace, suite,
};

use crate::{pool, search};

/// Java's trace for the `index`th fault, whose scenario holds for ctlpool.
fn fault(index: usize) -> Trace {
    let scenario = |protocol| suite::java_faults(protocol).scenarios.remove(index);
    assert_eq!(search(&scenario(Protocol::Ctlpool), &Shipped), None);
    search(&scenario(Protocol::Jdk), &Shipped).expect("Java has this fault")
}

fn step_at(trace: &Trace, is_it: fn(Place) -> bool) -> usize {
    let found = trace
        .rows
        .iter()
        .rposition(|row| row.place.is_some_and(is_it));
    found.unwrap_or_else(|| panic!("a step is missing from\n{trace}"))
}

fn assert_ends(trace: &Trace, property: Property, state: RunState, count: u32, queue: &[&str]) {
    let last = trace.rows.last().unwrap();
    assert_eq!(trace.violation.property, property, "{trace}");
    assert_eq!(Some(last.ctl), Ctl::new(state, count), "{trace}");
    assert_eq!(last.queue, queue, "{trace}");
}

#[test]
fn a_backing_out_after_shutdown_strands_another_submitters_task() {
    let trace = fault(0);
    step_at(&trace, |place| {
        matches!(
            place,
            Place::JdkExecute(Execute::Grow(_, AddWorker::BackOut))
        )
    });
    assert_ends(
        &trace,
        Property::NoStrandedTask,
        RunState::Shutdown,
        0,
        &["b1"],
    );
    assert_eq!(trace.rows.len(), 23);
}

#[test]
fn b_a_failed_start_strands_the_queued_task() {
    let trace = fault(1);
    step_at(&trace, |place| {
        place == Place::JdkExecute(Execute::Ensure(AddWorker::FailedRelease))
    });
    assert_ends(
        &trace,
        Property::NoStrandedTask,
        RunState::Running,
        0,
        &["a1"],
    );
}

#[test]
fn c_a_timeout_leaves_a_task_behind_a_busy_worker() {
    let trace = fault(2);
    step_at(&trace, |place| {
        place == Place::JdkWorker(RunWorker::GetTask(GetTask::Retire(Reason::TimedOut)))
    });
    assert_ends(&trace, Property::NoStall, RunState::Running, 1, &["a3"]);
}

#[test]
fn d_discarding_the_last_task_after_shutdown_leaves_a_worker_waiting() {
    let trace = fault(3);
    let looked = step_at(&trace, |place| {
        matches!(
            place,
            Place::JdkWorker(RunWorker::GetTask(GetTask::CheckQueue(_)))
        )
    });
    let discarded = step_at(&trace, |place| {
        place == Place::JdkExecute(Execute::DiscardHead)
    });
    assert!(looked < discarded, "{trace}");
    assert_ends(&trace, Property::Terminates, RunState::Shutdown, 1, &[]);
}

fn java(scenario: Scenario) -> Scenario {
    Scenario {
        protocol: Protocol::Jdk,
        ..scenario
    }
}

#[test]
fn java_holds_where_none_of_its_faults_can_happen() {
    let mut scenarios = vec![
        Scenario {
            capacity: 1,
            panics: Budget::UpTo(1),
            ..pool(1, 2, 1, 3)
        },
        Scenario {
            capacity: 1,
            prestarts: 1,
            cancels: 1,
            ..pool(1, 1, 2, 1)
        },
        Scenario {
            capacity: 1,
            policy: Policy::DiscardOldest,
            ..pool(1, 1, 1, 3)
        },
    ];
    for capacity in [Scenario::HANDOFF, 1, Scenario::UNBOUNDED] {
        for shutdown in [Shutdowns::Graceful, Shutdowns::Now] {
            scenarios.extend([1, 3].map(|tasks| Scenario {
                capacity,
                shutdown,
                ..pool(1, 1, 1, tasks)
            }));
        }
    }
    for scenario in scenarios.into_iter().map(java) {
        if let Some(trace) = search(&scenario, &Shipped) {
            panic!("{scenario}\n{trace}");
        }
    }
}

#[test]
fn javas_discard_oldest_never_returns_from_a_busy_handoff() {
    let ours = Scenario {
        capacity: Scenario::HANDOFF,
        policy: Policy::DiscardOldest,
        ..pool(1, 1, 1, 2)
    };
    assert_eq!(search(&ours, &Shipped), None);
    let trace = search(&java(ours), &Shipped).unwrap();
    assert_eq!(trace.violation.property, Property::NoLivelock);
    let discarded = step_at(&trace, |place| {
        place == Place::JdkExecute(Execute::DiscardHead)
    });
    assert!(trace.loop_start.unwrap() <= discarded);
    assert!(trace.mermaid().contains("    loop for ever\n"));
}
