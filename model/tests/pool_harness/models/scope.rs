//! Calls that wait for several tasks. A scope's safety rests on this: when it ends, no thread is
//! left in a closure or a destructor that borrows.

use std::time::Duration;

use super::prelude::*;
use crate::checker::Data;
use crate::handle::Handle;
use crate::interrupt::sleep;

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

#[test]
fn a_scope_against_shutdown_now() {
    let model = Model::reaching(&["ran", "cancelled", "rejected"]);
    model.preemptions(2, 3).check(|| {
        let (pool, job) = (idle(sized(1, 1, Unbounded)), Job::new());
        race(|| {
            spawn_on(&pool, |pool| assert!(Handle::shutdown_now(pool).is_empty()));
            let accepted = pool.scope(|scope| scope.execute(job.task())).is_ok();
            reach(match (accepted, job.fate()) {
                (true, Ran) => "ran",
                (true, Dropped) => "cancelled",
                (false, Dropped) => "rejected",
                other => panic!("the scope ended early: {other:?}"),
            });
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
        let (handle, times) = (pool.handle(), [Duration::ZERO, FOREVER]);
        let tasks = times.map(|time| move || sleep(time));
        race(|| {
            let caller = pool.submit(move || handle.invoke_any(tasks).is_ok());
            assert!(caller.unwrap().join().unwrap());
            reach("won");
        });
    });
}
