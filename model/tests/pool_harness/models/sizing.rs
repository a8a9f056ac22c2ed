//! Workers that time out, and sizes that change, against submitters.

use ctlpool_core::Growth;

use super::prelude::*;

/// Promises 1 and 13.
#[test]
fn the_last_workers_timeout_against_two_tasks() {
    Model::reaching(&["stayed", "left"]).check(|| {
        let pool = sized(0, 1, Unbounded).build().unwrap();
        occupy(&pool).open();
        let (first, second) = (Job::new(), Job::new());
        let follower = second.doing({
            let first = first.clone();
            move || {
                assert_eq!(first.fate(), Ran, "a task was overtaken");
                reach(["stayed", "left"][world::this_thread() - 1]);
            }
        });
        race(|| {
            advance(TIMEOUT);
            pool.execute(first.task()).unwrap();
            pool.execute(follower).unwrap();
        });
        assert_eq!(second.fate(), Ran);
    });
}

/// The race in which Java's pool leaves a task behind a busy worker, below its core size.
#[test]
fn a_core_workers_timeout_beside_a_busy_one() {
    Model::reaching(&["stayed", "left"]).check(|| {
        let pool = sized(2, 2, Unbounded).allow_core_timeout(true);
        let (pool, job) = (pool.build().unwrap(), Job::new());
        let gate = occupy(&pool);
        occupy(&pool).open();
        let task = job.doing(|| reach(["stayed", "left"][world::this_thread() - 2]));
        race(|| {
            advance(TIMEOUT);
            pool.execute(task).unwrap();
        });
        assert_eq!(job.fate(), Ran);
        gate.open();
    });
}

#[test]
fn two_timeouts_never_go_below_core() {
    Model::reaching(&["the first stayed", "the second stayed"])
        .noisy()
        .check(|| {
            let pool = sized(1, 2, Handoff).build().unwrap();
            [occupy(&pool), occupy(&pool)].iter().for_each(Gate::open);
            race(|| advance(TIMEOUT));
            assert_eq!((pool.stats().threads, world::live_threads()), (1, 1));
            let worker = pool.submit(world::this_thread).unwrap().join().unwrap();
            reach(["the first stayed", "the second stayed"][worker - 1]);
        });
}

#[test]
fn threads_first_leaves_no_task_waiting_below_max() {
    Model::reaching(&["1 thread", "2 threads"]).check(|| {
        let pool = sized(0, 2, Unbounded).growth(Growth::ThreadsFirst);
        let (pool, job, second) = (pool.build().unwrap(), Job::new(), Gate::new());
        let first = occupy(&pool);
        race(|| {
            first.open();
            pool.execute(job.doing(second.waiter())).unwrap();
        });
        assert_eq!(job.fate(), Started);
        reach(["1 thread", "2 threads"][pool.stats().threads - 1]);
        second.open();
    });
}

#[test]
fn a_larger_core_against_a_submitter() {
    Model::reaching(&["started"]).check(|| {
        let (pool, job) = (sized(1, 2, Unbounded).build().unwrap(), Job::new());
        let gate = occupy(&pool);
        race(|| {
            spawn_on(&pool, |pool| pool.set_core_threads(2).unwrap());
            pool.execute(job.doing(|| reach("started"))).unwrap();
        });
        assert_eq!(job.fate(), Ran);
        gate.open();
    });
}

/// The worker may have chosen to wait for ever by the sizes before the change.
#[test]
fn a_smaller_core_against_a_worker_that_falls_asleep() {
    Model::reaching(&["timed out"]).noisy().check(|| {
        let pool = sized(1, 1, Unbounded).on_thread_stop(|| reach("timed out"));
        let pool = pool.build().unwrap();
        let gate = occupy(&pool);
        race(|| {
            gate.open();
            pool.set_core_threads(0).unwrap();
        });
        advance(TIMEOUT);
        rest();
        assert_eq!(pool.stats().threads, 0, "a surplus worker sleeps on");
    });
}

#[test]
fn a_shorter_keep_alive_against_a_worker_that_falls_asleep() {
    Model::reaching(&["timed out"]).check(|| {
        let pool = sized(0, 1, Unbounded).on_thread_stop(|| reach("timed out"));
        let pool = pool.keep_alive(FOREVER).build().unwrap();
        let gate = occupy(&pool);
        race(|| {
            gate.open();
            pool.set_keep_alive(TIMEOUT).unwrap();
        });
        advance(TIMEOUT);
        rest();
        assert_eq!(pool.stats().threads, 0, "a surplus worker sleeps on");
    });
}

#[test]
fn a_smaller_max_against_a_task() {
    Model::reaching(&["the first ran it", "the second ran it"]).check(|| {
        let pool = idle(sized(2, 2, Unbounded));
        let worker = race(|| {
            pool.resize(1, 1).unwrap();
            pool.submit(world::this_thread).unwrap()
        });
        reach(["the first ran it", "the second ran it"][worker.join().unwrap() - 1]);
        assert_eq!(pool.stats().threads, 1);
    });
}
