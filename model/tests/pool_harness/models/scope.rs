//! The end of a scope, and its cancel. A scope's safety rests on this: when it ends, no thread is
//! left in a closure or a destructor that borrows.

use std::mem;

use ctlpool::Priority;

use super::prelude::*;
use crate::checker::Data;

#[test]
fn a_scope_waits_for_the_tasks_of_its_tasks() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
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
fn is_all_or_an_error(pool: &Handle) {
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
fn the_last_of_two_tasks_ends_the_scope() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, gate) = (sized(2, 2, Unbounded).build().unwrap(), Gate::new());
        let own_gate = gate.clone();
        let owner = spawn_on(&pool, move |pool| {
            let jobs = [Job::new(), Job::new()];
            let mut sleeps = 0;
            pool.scope(|scope| {
                for job in &jobs {
                    scope.execute(job.doing(own_gate.waiter())).unwrap();
                }
                own_gate.waiter()();
                sleeps = world::sleeps();
            });
            reach(SLEPT_OR_NOT[usize::from(world::sleeps() == sleeps)]);
            assert_eq!(jobs.each_ref().map(Job::fate), [Ran; 2]);
        });
        race(|| gate.open());
        owner.join();
    });
}

/// The second item outlasts its map, and adds a task to the scope.
#[test]
fn a_scope_waits_for_the_item_of_a_dropped_map() {
    Model::reaching(&["Ran"]).preemptions(2, 3).check(|| {
        let (pool, gate) = (sized(1, 1, Unbounded).build().unwrap(), Gate::new());
        let (busy, wait) = (occupy(&pool), gate.waiter());
        let owner = spawn_on(&pool, move |pool| {
            let job = Job::new();
            let items = [None, Some(job.task())];
            pool.scope(|scope| {
                let add = |task| (wait(), scope.execute(task));
                let mut map = scope.map(items, move |task| task.map(add));
                map.next().unwrap().unwrap();
                wait();
            });
            reach(&format!("{:?}", job.fate()));
        });
        rest();
        busy.open();
        race(|| gate.open());
        owner.join();
    });
}

/// The first item makes its helper give way, and the next helper may find the pool stopped.
#[test]
fn a_scope_drops_the_items_of_a_leaked_map_against_shutdown_now() {
    let model = Model::reaching(&["Dropped", "Ran"]);
    model.preemptions(2, 3).check(|| {
        let (gate, stopping) = (Gate::new(), Gate::new());
        let pool = sized(1, 1, Unbounded).on_shutdown(stopping.waiter());
        let pool = pool.build().unwrap();
        let (busy, wait) = (occupy(&pool), gate.waiter());
        let owner = spawn_on(&pool, move |pool| {
            let job = Job::new();
            let first = || pool.with_priority(Priority::High).execute(wait).unwrap();
            let items: [Box<dyn FnOnce() + Send>; 2] = [Box::new(first), Box::new(job.task())];
            pool.scope(|scope| {
                let mut map = scope.map(items, |task| task());
                map.next().unwrap().unwrap();
                mem::forget(map);
            });
            reach(&format!("{:?}", job.fate()));
        });
        rest();
        busy.open();
        race(|| {
            gate.open();
            spawn_on(&pool, |pool| assert!(pool.shutdown_now().is_empty()));
        });
        stopping.open();
        owner.join();
    });
}

type Start = for<'scope> fn(&'scope Scope<'scope, '_>, Box<dyn FnOnce() + Send + 'scope>);

const PLAIN: Start = |scope, task| scope.execute(task).unwrap();
const WITH_HANDLE: Start = |scope, task| drop(scope.submit(task).unwrap());

fn cancel_a_sleeper(start: Start) {
    let model = Model::reaching(&["Dropped", "Ran"]);
    model.preemptions(2, 3).check(move || {
        let (pool, job, note) = (idle(sized(1, 1, Unbounded)), Job::new(), Data::new(""));
        let task = job.doing(|| {
            assert_eq!((sleep(FOREVER), note.get()), (Err(Interrupted), "stop"));
        });
        race(|| {
            pool.scope(|scope| {
                start(scope, Box::new(task));
                note.set("stop");
                scope.cancel();
            });
            reach(&format!("{:?}", job.fate()));
        });
    });
}

#[test]
fn a_cancel_drops_or_interrupts_a_plain_task() {
    cancel_a_sleeper(PLAIN);
}

#[test]
fn a_cancel_drops_or_interrupts_a_task_with_a_handle() {
    cancel_a_sleeper(WITH_HANDLE);
}

/// The scope's only running task cancels it, and leaves its worker to a task that outlasts it.
fn cancel_against_a_submission(start: Start) {
    let model = Model::reaching(&["Dropped"]).preemptions(2, 3);
    model.check(move || {
        let (pool, job) = (sized(1, 1, Unbounded).build().unwrap(), Job::new());
        let (gate, end) = (Gate::new(), Gate::new());
        pool.scope(|scope| {
            let canceller = || {
                gate.waiter()();
                scope.cancel();
            };
            scope.execute(canceller).unwrap();
            rest();
            pool.execute(end.waiter()).unwrap();
            race(|| {
                gate.open();
                start(scope, Box::new(job.task()));
            });
        });
        reach(&format!("{:?}", job.fate()));
        end.open();
    });
}

#[test]
fn a_cancel_against_a_new_plain_task() {
    cancel_against_a_submission(PLAIN);
}

#[test]
fn a_cancel_against_a_new_task_with_a_handle() {
    cancel_against_a_submission(WITH_HANDLE);
}

/// The item sleeps for ever, unless it is cancelled or interrupted.
#[test]
fn a_cancel_against_a_new_map() {
    let model = Model::reaching(&["cancelled", "interrupted"]);
    model.preemptions(2, 3).check(|| {
        let (pool, gate) = (sized(2, 2, Unbounded).build().unwrap(), Gate::new());
        pool.scope(|scope| {
            let mapper = || {
                gate.waiter()();
                let result = scope.map([FOREVER], sleep).next().unwrap();
                reach(result.map_or("cancelled", |_| "interrupted"));
            };
            let busy = occupy(&pool);
            scope.execute(mapper).unwrap();
            race(|| {
                gate.open();
                scope.cancel();
            });
            busy.open();
        });
    });
}

#[test]
fn a_map_that_opens_after_a_cancel_starts_nothing() {
    let model = Model::reaching(&["cancelled"]);
    model.preemptions(2, 3).check(|| {
        let (pool, job) = (idle(sized(1, 1, Unbounded)), Job::new());
        pool.scope(|scope| {
            scope.execute(|| ()).unwrap();
            let result = race(|| {
                spawn_on(&pool, Handle::stats);
                scope.cancel();
                scope.map([job.task()], |task| task()).next().unwrap()
            });
            assert!(result.is_err() && job.fate() == Dropped);
            reach("cancelled");
        });
    });
}

#[test]
fn a_scopes_cancel_and_a_handles_count_a_task_once() {
    let model = Model::reaching(&["once"]);
    model.preemptions(2, 3).check(|| {
        let pool = sized(2, 2, Unbounded).build().unwrap();
        let (busy, gate) = (occupy(&pool), Gate::new());
        pool.scope(|scope| {
            let wait = gate.waiter();
            scope.execute(move || (wait(), scope.cancel()).1).unwrap();
            rest();
            let handle = scope.submit(|| ()).unwrap();
            race(|| {
                gate.open();
                assert!(handle.cancel());
            });
            busy.open();
        });
        assert_eq!(pool.stats().cancelled, 1);
        reach("once");
    });
}
