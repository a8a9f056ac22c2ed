//! Workers that time out, and sizes that change, against submitters.

use super::prelude::*;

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
