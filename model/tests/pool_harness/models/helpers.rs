//! A group's helpers, which must find every job, and the shares that they borrow.

use std::iter;

use super::prelude::*;

/// The second job finds the helper on call, or calls the next.
#[test]
fn a_job_against_a_helper_that_goes_off_call() {
    Model::reaching(&["ran"]).preemptions(2, 3).check(|| {
        let (pool, job) = (sized(1, 1, Unbounded).build().unwrap(), Job::new());
        let gate = occupy(&pool);
        pool.scope(|scope| {
            scope.execute(|| ()).unwrap();
            race(|| {
                gate.open();
                scope.execute(job.doing(|| reach("ran"))).unwrap();
            });
            assert_eq!(job.fate(), Ran);
        });
    });
}

/// Promise 4. If the second job finds the helper on call, that helper must call the next.
#[test]
fn no_job_waits_beside_an_idle_worker() {
    Model::reaching(&["started"]).preemptions(2, 3).check(|| {
        let (pool, end) = (idle(sized(2, 2, Unbounded)), Gate::new());
        let jobs = [Job::new(), Job::new()];
        pool.scope(|scope| {
            race(|| {
                for job in &jobs {
                    scope.execute(job.doing(end.waiter())).unwrap();
                }
            });
            assert_eq!(jobs.each_ref().map(Job::fate), [Started; 2]);
            reach("started");
            end.open();
        });
    });
}

/// Neither submitter may rely on the other's helper, which the pool may refuse.
#[test]
fn two_submitters_against_a_refused_helper() {
    let model = Model::reaching(&["accepted", "spawn failed"]);
    model.preemptions(2, 3).check(|| {
        let [pool, other] = [(); 2].map(|()| sized(1, 1, Unbounded).build().unwrap());
        let (gate, jobs) = (Gate::new(), [Job::new(), Job::new()]);
        let mut verdicts = [""; 2];
        pool.scope(|scope| {
            let offer = |job: &Job| scoped_verdict(scope.execute(job.task()));
            let [first, second] = &mut verdicts;
            other.scope(|other| {
                let submitter = || {
                    gate.waiter()();
                    *first = offer(&jobs[0]);
                };
                other.execute(submitter).unwrap();
                world::refuse_spawns(usize::MAX);
                race(|| {
                    gate.open();
                    *second = offer(&jobs[1]);
                });
            });
        });
        iter::zip(jobs, verdicts).for_each(assert_kept);
    });
}

/// The helper that ends its turn for the task must leave one on call for the job.
#[test]
fn a_helper_gives_way_to_a_task_and_comes_back() {
    Model::reaching(&["ran"]).preemptions(2, 3).check(|| {
        let (pool, gate) = (sized(1, 1, Unbounded).build().unwrap(), Gate::new());
        pool.scope(|scope| {
            scope.execute(gate.waiter()).unwrap();
            rest();
            let task = pool.submit(world::steps_taken).unwrap();
            let job = scope.submit(world::steps_taken).unwrap();
            race(|| {
                gate.open();
                _ = pool.stats();
            });
            assert!(
                task.join().unwrap() < job.join().unwrap(),
                "it did not give way"
            );
            reach("ran");
        });
    });
}

#[test]
fn a_joiner_against_a_helper() {
    Model::reaching(HERE_OR_ELSEWHERE)
        .preemptions(2, 3)
        .check(|| {
            let (pool, job) = (sized(2, 2, Unbounded).build().unwrap(), Job::new());
            let (other, gate, end) = (occupy(&pool), Gate::new(), Gate::new());
            let (wait, stay, own) = (gate.waiter(), end.waiter(), job.clone());
            hold(&pool, move |pool| {
                pool.scope(|scope| {
                    let handle = scope.submit(noting_thread(&own)).unwrap();
                    wait();
                    handle.join().unwrap();
                    assert_eq!(own.fate(), Ran);
                    stay();
                });
            })
            .open();
            race(|| [gate, other].iter().for_each(Gate::open));
            assert_eq!(pool.stats().completed, 2);
            end.open();
        });
}

/// Runs `work` in a job whose runner has an empty share. That takes a max above 1, and a job that has
/// spawned another.
fn with_a_share<'scope>(scope: &'scope Scope<'scope, '_>, work: impl FnOnce() + Send + 'scope) {
    scope.execute(|| scope.execute(work).unwrap()).unwrap();
    rest();
}

/// Promise 4. The other worker's helper may recall the share just before the job goes into it.
#[test]
fn no_job_waits_in_a_share_beside_a_worker_that_becomes_idle() {
    Model::reaching(&["started"]).preemptions(2, 3).check(|| {
        let (pool, job) = (sized(2, 2, Unbounded).build().unwrap(), Job::new());
        let (other, gate, end) = (occupy(&pool), Gate::new(), Gate::new());
        pool.scope(|scope| {
            with_a_share(scope, || {
                gate.waiter()();
                scope.execute(job.doing(end.waiter())).unwrap();
                end.waiter()();
            });
            race(|| [&gate, &other].into_iter().for_each(Gate::open));
            assert_eq!(job.fate(), Started);
            reach("started");
            end.open();
        });
    });
}

#[test]
fn a_share_against_its_recall() {
    Model::reaching(HERE_OR_ELSEWHERE)
        .preemptions(2, 3)
        .check(|| {
            let (pool, job) = (sized(2, 2, Unbounded).build().unwrap(), Job::new());
            let (other, gate) = (occupy(&pool), Gate::new());
            pool.scope(|scope| {
                with_a_share(scope, || {
                    scope.execute(noting_thread(&job)).unwrap();
                    gate.waiter()();
                });
                race(|| [&gate, &other].into_iter().for_each(Gate::open));
            });
            let stats = pool.stats();
            assert_eq!((job.fate(), stats.completed, stats.queued), (Ran, 4, 0));
        });
}

/// The stats recall the share, and its runner must still find the job.
#[test]
fn a_share_against_the_stats() {
    Model::reaching(&["counted", "started"]).check(|| {
        let (pool, job) = (sized(1, 2, Unbounded).build().unwrap(), Job::new());
        let gate = Gate::new();
        pool.scope(|scope| {
            with_a_share(scope, || {
                scope.execute(job.task()).unwrap();
                gate.waiter()();
            });
            race(|| {
                gate.open();
                let stats = pool.stats();
                // The job starts only after its spawner has been counted.
                assert!(stats.queued == 1 || stats.completed >= 2, "{stats}");
                reach(["started", "counted"][stats.queued]);
            });
        });
        assert_eq!((job.fate(), pool.stats().completed), (Ran, 3));
    });
}

/// The job's spawner stays until the end, so only `stop` can drop the job.
fn stop_against_a_push_to_a_share(
    stop: fn(&Handle, &Scope<'_, '_>),
    outcomes: &'static [&'static str],
) {
    Model::reaching(outcomes).check(move || {
        let (pool, job) = (sized(1, 2, Unbounded).build().unwrap(), Job::new());
        let (gate, end) = (Gate::new(), Gate::new());
        _ = pool.try_scope(|scope| {
            with_a_share(scope, || {
                gate.waiter()();
                reach(scoped_verdict(scope.execute(job.task())));
                end.waiter()();
            });
            race(|| {
                gate.open();
                stop(&pool, scope);
            });
            assert_eq!((job.fate(), pool.stats().queued), (Dropped, 0));
            end.open();
        });
    });
}

#[test]
fn a_share_against_a_cancel() {
    stop_against_a_push_to_a_share(|_, scope| scope.cancel(), &["accepted"]);
}

#[test]
fn a_share_against_shutdown_now() {
    let outcomes = &["accepted", "shut down"];
    stop_against_a_push_to_a_share(|pool, _| assert!(pool.shutdown_now().is_empty()), outcomes);
}

/// After the quick item 0, the helper would take item 2 into a share, where the result of item 1 would stay.
#[test]
fn no_result_stays_in_a_share_while_its_map_waits() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, gate, end) = (idle(sized(1, 1, Unbounded)), Gate::new(), Gate::new());
        let wait = end.waiter();
        let input = (0..4).chain(iter::from_fn(|| (gate.open(), None).1));
        let mut map = pool
            .map(input, move |item| (item == 2).then(&wait))
            .window(1);
        map.next().unwrap().unwrap();
        pool.execute(gate.waiter()).unwrap();
        map = map.window(4);
        race(|| noting_sleep(|| map.next()).unwrap().unwrap());
        end.open();
    });
}
