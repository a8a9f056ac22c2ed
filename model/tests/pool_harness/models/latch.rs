//! A scope's tasks that have no handle, which a latch counts.

use super::prelude::*;
use crate::checker::Data;

#[test]
fn the_last_of_two_members_ends_the_scope() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let pool = sized(2, 2, Unbounded).build().unwrap();
        let (gate, jobs) = (Gate::new(), [Job::new(), Job::new()]);
        let owner = spawn_on(&pool, {
            let (gate, jobs) = (gate.clone(), jobs.clone());
            move |pool| {
                noting_sleep(|| {
                    pool.scope(|scope| {
                        for job in &jobs {
                            scope.execute(job.doing(gate.waiter())).unwrap();
                        }
                        gate.waiter()();
                    });
                });
                assert_eq!(jobs.each_ref().map(Job::fate), [Ran; 2]);
            }
        });
        race(|| gate.open());
        owner.join();
    });
}

/// The latch may be open while the cell's task runs, and the list empty while a member does.
#[test]
fn a_scope_waits_for_members_and_cells_in_turn() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, borrowed) = (idle(sized(1, 1, Unbounded)), Data::new(0));
        race(|| {
            noting_sleep(|| {
                pool.scope(|scope| {
                    let cell = || scope.execute(|| borrowed.set(1)).unwrap();
                    scope.execute(move || drop(scope.submit(cell).unwrap()))
                })
            })
            .unwrap();
            assert_eq!(borrowed.get(), 1);
        });
    });
}

/// The worker keeps the first member's share for the second, and must not keep it any longer.
#[test]
fn a_stash_is_returned_before_a_task_of_another() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let (pool, gate) = (idle(sized(1, 1, Unbounded)), Gate::new());
        race(|| {
            noting_sleep(|| {
                pool.scope(|scope| {
                    scope.execute(|| scope.execute(|| ()).unwrap()).unwrap();
                    scope.execute(|| ()).unwrap();
                    let stranger = || pool.execute(gate.waiter()).unwrap();
                    scope.execute(stranger).unwrap();
                });
            });
        });
        gate.open();
    });
}

#[test]
fn a_members_panic_comes_out_of_its_scope() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let pool = idle(sized(1, 1, Unbounded));
        race(|| {
            let ended = noting_sleep(|| pool.try_scope(|scope| scope.execute(planned_panic)));
            assert!(ended.unwrap_err().is_panic());
        });
    });
}

type Start = for<'scope> fn(&'scope Scope<'scope, '_>, Box<dyn FnOnce() + Send + 'scope>);

const AS_MEMBER: Start = |scope, task| scope.execute(task).unwrap();
const AS_CELL: Start = |scope, task| drop(scope.submit(task).unwrap());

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
fn a_cancel_drops_or_interrupts_a_member() {
    cancel_a_sleeper(AS_MEMBER);
}

#[test]
fn a_cancel_drops_or_interrupts_a_cell() {
    cancel_a_sleeper(AS_CELL);
}

/// The scope's only running task cancels it, and leaves its worker to a task that outlasts it.
fn cancel_against_a_submission(start: Start) {
    Model::reaching(&["Dropped"])
        .preemptions(2, 3)
        .check(move || {
            let (pool, job) = (sized(1, 1, Unbounded).build().unwrap(), Job::new());
            let (gate, end) = (Gate::new(), Gate::new());
            pool.scope(|scope| {
                let wait = gate.waiter();
                let canceller = move || {
                    wait();
                    scope.cancel();
                };
                scope.execute(canceller).unwrap();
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
fn a_cancel_against_a_new_member() {
    cancel_against_a_submission(AS_MEMBER);
}

#[test]
fn a_cancel_against_a_fork() {
    cancel_against_a_submission(AS_CELL);
}

#[test]
fn a_cancel_against_a_new_cell() {
    cancel_against_a_submission(|scope, task| {
        AS_CELL(scope, Box::new(|| ()));
        AS_CELL(scope, task);
    });
}

#[test]
fn a_cancel_releases_a_submitter() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let pool = sized(1, 1, Bounded(1)).on_saturation(Saturation::Block);
        let pool = pool.build().unwrap();
        let gate = occupy(&pool);
        pool.scope(|scope| {
            scope.execute(|| ()).unwrap();
            let submitter = race(|| {
                let submitter = spawn_on(&pool, |pool| noting_sleep(|| pool.execute(|| ())));
                scope.cancel();
                submitter
            });
            submitter.join().unwrap();
        });
        gate.open();
    });
}
