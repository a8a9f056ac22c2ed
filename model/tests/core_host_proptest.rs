//! The core's machines under generated sequences of calls, on one thread.
//!
//! Workers and blocked submitters are futures, and the test decides when a task ends, when the
//! keep-alive time runs out and whether spawns fail. After each step everything runs until it
//! waits, and the pool's promises are checked at rest.

#[path = "core_host/stepped.rs"]
mod stepped;

use ctlpool_core::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

use stepped::{Fate, Fault, Pool, State};

#[derive(Clone, Copy, Debug)]
enum Action {
    Execute(Policy),
    Prestart,
    /// Ends the nth running task, counting round.
    EndTask(usize),
    /// Lets the keep-alive time of every waiting worker run out.
    TimeOut,
    RefuseSpawns(bool),
    Resize(Sizes),
    Shutdown(Shutdown),
}

#[derive(Clone, Debug)]
struct Case {
    sizes: Sizes,
    capacity: usize,
    actions: Vec<Action>,
}

fn sizes(growth: Growth) -> impl Strategy<Value = Sizes> {
    (0..3_u32, 0..3_u32, any::<bool>()).prop_map(move |(core, surplus, core_timeout)| {
        let sizes = Sizes::new(core, (core + surplus).max(1)).unwrap();
        sizes.with_growth(growth).with_core_timeout(core_timeout)
    })
}

fn cases() -> impl Strategy<Value = Case> {
    use proptest::{collection::vec, sample::select};
    select(&[Growth::QueueFirst, Growth::ThreadsFirst][..]).prop_flat_map(|growth| {
        let policies = &[Policy::Refuse, Policy::Block, Policy::DiscardOldest][..];
        let action = prop_oneof![
            16 => select(policies).prop_map(Action::Execute),
            1 => Just(Action::Prestart),
            10 => (0..4_usize).prop_map(Action::EndTask),
            3 => Just(Action::TimeOut),
            2 => any::<bool>().prop_map(Action::RefuseSpawns),
            2 => sizes(growth).prop_map(Action::Resize),
            1 => select(&[Shutdown::GRACEFUL, Shutdown::NOW][..]).prop_map(Action::Shutdown),
        ];
        let capacity = select(&[0, 1, 2, usize::MAX][..]);
        (sizes(growth), capacity, vec(action, 0..40)).prop_map(|(sizes, capacity, actions)| Case {
            sizes,
            capacity,
            actions,
        })
    })
}

fn act(pool: &mut Pool, action: Action) {
    match action {
        Action::Execute(policy) => pool.execute(policy),
        Action::Prestart => pool.call(AddWorker::prestart()),
        Action::EndTask(nth) => pool.end_task(nth),
        Action::TimeOut => pool.state().keep_alives += 1,
        Action::RefuseSpawns(refuse) => pool.state().refuse_spawns = refuse,
        Action::Resize(sizes) => {
            pool.state().sizes = sizes;
            pool.call(Resize::START);
        }
        Action::Shutdown(shutdown) => pool.call(shutdown),
    }
    pool.settle();
}

fn check(case: &Case, fault: Option<Fault>) -> Result<(), TestCaseError> {
    let mut pool = Pool::new(case.sizes, case.capacity, fault);
    for &action in &case.actions {
        let State {
            ctl: before, sizes, ..
        } = *pool.state();
        act(&mut pool, action);
        let state = pool.state();
        let (count, queue) = (state.ctl.worker_count(), state.queue.occupancy());
        let busy = state.running().count() as u32;

        prop_assert!(
            state.ctl.run_state() >= before.run_state(),
            "the state went back"
        );
        prop_assert_eq!(count, busy + queue.takers as u32, "a permit has no worker");
        prop_assert!(
            count <= state.sizes.max().max(before.worker_count()),
            "it grew above max"
        );
        prop_assert!(
            queue.takers == 0 || count <= state.sizes.max(),
            "idle above max"
        );
        prop_assert!(queue.len <= case.capacity, "the queue is above its bound");
        if queue.len > 0 {
            prop_assert_eq!(queue.takers, 0, "a task waits beside an idle worker");
            prop_assert!(count > 0, "a task is stranded");
            let may_stall = state.has_refused || state.ctl.run_state() > RunState::Running;
            prop_assert!(may_stall || count >= state.sizes.target(), "a task stalls");
        }
        if matches!(action, Action::TimeOut) {
            let stay = if sizes.core_timeout() {
                0
            } else {
                sizes.core()
            };
            let expected = before.worker_count().min(stay.max(busy));
            prop_assert_eq!(count, expected, "the workers left after a timeout");
        }
    }

    act(&mut pool, Action::Shutdown(Shutdown::GRACEFUL));
    while pool.state().running().next().is_some() {
        act(&mut pool, Action::EndTask(0));
    }
    prop_assert!(pool.is_idle(), "a worker or a submitter still waits");
    let state = pool.state();
    prop_assert_eq!(Some(state.ctl), Ctl::new(RunState::Terminated, 0));
    prop_assert_eq!(state.hook_runs, 1);
    for (task, fates) in state.fates.iter().enumerate() {
        let one_fate = matches!(
            fates[..],
            [Fate::Started, Fate::Ended] | [Fate::HandedBack | Fate::Displaced]
        );
        prop_assert!(one_fate, "task {task} has the fates {fates:?}");
    }
    Ok(())
}

fn search(fault: Option<Fault>) -> Result<(), TestError<Case>> {
    let config = Config {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    TestRunner::new(config).run(&cases(), |case| check(&case, fault))
}

#[test]
fn the_promises_hold_after_every_step() {
    search(None).unwrap();
}

#[track_caller]
fn assert_found(fault: Fault, complaint: &str) {
    let error = search(Some(fault))
        .expect_err("the fault escaped")
        .to_string();
    assert!(error.contains(complaint), "{error}");
}

#[test]
fn finds_a_permit_that_is_not_returned() {
    assert_found(Fault::RefusalKeepsCount, "a permit has no worker");
}

#[test]
fn finds_a_backlog_that_gets_no_worker() {
    assert_found(Fault::PeekHidesBacklog, "a task stalls");
}
