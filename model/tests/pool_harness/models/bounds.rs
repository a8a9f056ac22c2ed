//! A submitter whose job is beyond its group's bound, against all that ends its wait.
//!
//! `stats` reports no more than the bound, so these models tell by who is blocked that it holds.

use super::prelude::*;

/// Races a scope's second job, on a busy worker with a bound of 1, against `change`. The first job waits
/// at a gate, so the worker makes room for no more than one.
fn against(change: fn(&Handle, &Gate), outcomes: &'static [&'static str]) {
    Model::reaching(outcomes).preemptions(2, 3).check(move || {
        let (pool, job) = (sized(1, 1, Bounded(1)).build().unwrap(), Job::new());
        let (busy, end) = (occupy(&pool), Gate::new());
        let mut verdict = "";
        let ended = pool.try_scope(|scope| {
            scope.execute(end.waiter()).unwrap();
            let own_busy = busy.clone();
            race(|| {
                spawn_on(&pool, move |pool| change(pool, &own_busy));
                verdict = scoped_verdict(noting_sleep(|| scope.execute(job.task())));
            });
            [&busy, &end].into_iter().for_each(Gate::open);
        });
        reach(verdict);
        let runs = verdict == "accepted" && ended.is_ok();
        assert_eq!(job.fate(), if runs { Ran } else { Dropped });
    });
}

const ACCEPTED: &[&str] = &["slept", "did not sleep", "accepted"];

#[test]
fn a_submitter_against_room() {
    against(|_, busy| busy.open(), ACCEPTED);
}

#[test]
fn a_submitter_against_a_larger_bound() {
    against(|pool, _| pool.set_queue(Bounded(2)).unwrap(), ACCEPTED);
}

#[test]
fn a_submitter_against_a_shutdown() {
    against(
        |pool, _| pool.shutdown(),
        &["slept", "did not sleep", "shut down"],
    );
}

/// A job that is accepted was in the backlog before its submitter began to wait, and is cancelled.
#[test]
fn a_submitter_against_shutdown_now() {
    let outcomes = &["slept", "did not sleep", "shut down", "accepted"];
    against(|pool, _| assert!(pool.shutdown_now().is_empty()), outcomes);
}

/// The canceller keeps the worker, so only the cancel makes room.
#[test]
fn a_submitter_against_a_cancel() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let (pool, job) = (sized(1, 1, Bounded(1)).build().unwrap(), Job::new());
        let (gate, end) = (Gate::new(), Gate::new());
        pool.scope(|scope| {
            let canceller = || {
                gate.waiter()();
                scope.cancel();
                end.waiter()();
            };
            scope.execute(canceller).unwrap();
            rest();
            scope.execute(|| ()).unwrap();
            race(|| {
                gate.open();
                noting_sleep(|| scope.execute(job.task())).unwrap();
            });
            assert_eq!(job.fate(), Dropped);
            end.open();
        });
    });
}

/// A worker's task that gives its scope three jobs, which wait for `end`, and counts those that are accepted.
/// It stops at `gate` after the first.
fn submit_three(gate: &Gate, end: &Gate, accepted: &Calls) -> impl FnOnce(&Handle) + Send + use<> {
    let (wait, end, count) = (gate.waiter(), end.clone(), accepted.hook());
    move |pool| {
        pool.scope(|scope| {
            for _ in 0..3 {
                scope.execute(end.waiter()).unwrap();
                count();
                wait();
            }
        });
    }
}

#[test]
fn a_worker_keeps_the_bound_while_another_makes_room() {
    Model::reaching(&["kept"]).preemptions(2, 3).check(|| {
        let (pool, accepted) = (sized(2, 2, Bounded(1)).build().unwrap(), Calls::new());
        let (other, gate, end) = (occupy(&pool), Gate::new(), Gate::new());
        hold(&pool, submit_three(&gate, &end, &accepted)).open();
        race(|| [gate, other].iter().for_each(Gate::open));
        pass(TIMEOUT);
        assert_eq!((accepted.count(), pool.stats().waiting_submitters), (2, 1));
        reach("kept");
        end.open();
    });
}

/// The other worker joins the submitter's task, and runs none of its jobs.
#[test]
fn a_gridlock_admits_a_job() {
    Model::reaching(&["admitted"]).preemptions(2, 3).check(|| {
        let (pool, accepted) = (sized(2, 2, Bounded(1)).build().unwrap(), Calls::new());
        let (start, gate, end) = (Gate::new(), Gate::new(), Gate::new());
        let (wait, work, own_pool) = (
            start.waiter(),
            submit_three(&gate, &end, &accepted),
            pool.handle(),
        );
        let submitter = pool.submit(move || (wait(), work(&own_pool)).1).unwrap();
        let joiner = hold(&pool, |_| submitter.join().unwrap());
        start.open();
        race(|| [gate, joiner].iter().for_each(Gate::open));
        assert_eq!(accepted.count(), 3);
        reach("admitted");
        end.open();
    });
}

#[test]
fn a_full_group_makes_the_pool_grow() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let pool = sized(1, 2, Bounded(1)).build().unwrap();
        let end = occupy(&pool);
        pool.scope(|scope| {
            scope.execute(end.waiter()).unwrap();
            race(|| noting_sleep(|| scope.execute(|| ())).unwrap());
            end.open();
        });
    });
}
