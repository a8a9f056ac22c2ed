//! Calls that wait for several tasks. A scope's safety rests on this: when it ends, no thread is
//! left in a closure or a destructor that borrows.

use std::time::Duration;

use super::prelude::*;
use crate::checker::Data;

#[test]
fn a_scope_waits_for_the_tasks_of_its_tasks() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let (pool, borrowed) = (idle(sized(1, 1, Unbounded)), Data::new(0));
        race(|| {
            noting_sleep(|| {
                pool.scope(|scope| scope.execute(|| scope.execute(|| borrowed.set(1)).unwrap()))
            })
            .unwrap();
            assert_eq!(borrowed.get(), 1);
        });
    });
}

/// Its waiter looks at the list again only if a task has said that there is more.
#[test]
fn a_workers_scope_waits_for_the_tasks_of_its_tasks() {
    Model::reaching(&["ran"]).preemptions(2, 3).check(|| {
        let pool = idle(sized(2, 2, Unbounded));
        let gate = hold(&pool, |pool| {
            let borrowed = Data::new(0);
            pool.scope(|scope| scope.execute(|| scope.execute(|| borrowed.set(1)).unwrap()))
                .unwrap();
            assert_eq!(borrowed.get(), 1);
            reach("ran");
        });
        race(|| gate.open());
    });
}

#[test]
fn a_scope_waits_for_an_unwanted_result_to_be_dropped() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let (pool, result) = (idle(sized(1, 1, Unbounded)), Job::new());
        race(|| {
            noting_sleep(|| pool.scope(|scope| drop(scope.submit(|| result.task()))));
            assert_eq!(result.fate(), Dropped);
        });
    });
}

/// The other worker's task waits for one that it adds, which only the scope's waiter can run.
#[test]
fn a_scopes_waiter_runs_a_task_that_is_added_later() {
    Model::reaching(&["ran"]).preemptions(2, 3).check(|| {
        let (pool, gate) = (idle(sized(2, 2, Unbounded)), Gate::new());
        let wait = gate.waiter();
        hold(&pool, move |pool| {
            let done = Gate::new();
            pool.scope(|scope| {
                let parent = || {
                    wait();
                    scope.execute(|| done.open()).unwrap();
                    done.waiter()();
                };
                scope.execute(parent).unwrap();
                wait();
            });
            reach("ran");
        })
        .open();
        race(|| gate.open());
        assert_eq!(pool.stats().completed, 3);
    });
}

/// Runs a scope of one task, and reaches "ran", "cancelled" or "rejected".
pub(super) fn is_all_or_an_error(pool: &Handle) {
    let job = Job::new();
    let ended = pool.try_scope(|scope| scope.execute(job.task()));
    reach(match (ended, job.fate()) {
        (Ok(Ok(())), Ran) => "ran",
        (Err(error), Dropped) if error.is_cancelled() => "cancelled",
        (Ok(Err(_)), Dropped) => "rejected",
        other => panic!("the scope ended early, or hid a cancel: {other:?}"),
    });
}

#[test]
fn a_scope_against_shutdown_now() {
    let model = Model::reaching(&["ran", "cancelled", "rejected"]);
    model.preemptions(2, 3).check(|| {
        let pool = idle(sized(1, 1, Unbounded));
        race(|| {
            spawn_on(&pool, |pool| assert!(pool.shutdown_now().is_empty()));
            is_all_or_an_error(&pool);
        });
    });
}

#[test]
fn invoke_any_hears_of_each_result() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let pool = idle(sized(1, 1, Unbounded));
        let tasks = [Err("failed"), Ok(42)].map(|result| move || result);
        race(|| assert_eq!(noting_sleep(|| pool.invoke_any(tasks)).unwrap(), 42));
    });
}

/// The second task would sleep for ever, and the third wait for its worker.
#[test]
fn a_success_ends_invoke_anys_wait_for_room() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 2).check(|| {
        let pool = idle(sized(1, 1, Handoff));
        let tasks = [Duration::ZERO, FOREVER, FOREVER].map(|time| move || sleep(time));
        race(|| noting_sleep(|| pool.invoke_any(tasks)).unwrap());
    });
}

/// Where the caller runs the second task, only the winner can end its sleep.
#[test]
fn a_success_interrupts_the_task_that_its_caller_runs() {
    Model::reaching(&["won"]).preemptions(2, 2).check(|| {
        let pool = idle(sized(2, 2, Unbounded));
        let gate = hold(&pool, |pool| {
            let tasks = [Duration::ZERO, FOREVER].map(|time| move || sleep(time));
            pool.invoke_any(tasks).unwrap();
            reach("won");
        });
        race(|| gate.open());
        assert_eq!(pool.stats().active, 0, "a loser sleeps on");
    });
}
