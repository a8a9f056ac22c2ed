//! Workers that fall asleep and are woken, and threads in `wait_idle`.

use super::prelude::*;

/// Reaches "taken" or "queued", by where a task is just after its submission.
fn note_queue(pool: &Handle) {
    reach(TAKEN_OR_QUEUED[pool.stats().queued.min(1)]);
}

const TAKEN_OR_QUEUED: &[&str] = &["taken", "queued"];

#[test]
fn a_push_against_a_worker_that_falls_asleep() {
    Model::reaching(TAKEN_OR_QUEUED).noisy().check(|| {
        let (pool, job) = (sized(1, 1, Unbounded).build().unwrap(), Job::new());
        let gate = occupy(&pool);
        race(|| {
            gate.open();
            pool.execute(job.task()).unwrap();
            note_queue(&pool);
        });
        assert_eq!(job.fate(), Ran);
    });
}

/// The second push may wake nobody, and leave that to the worker that is searching.
#[test]
fn two_pushes_wake_two_sleepers() {
    Model::reaching(TAKEN_OR_QUEUED).check(|| {
        let pool = idle(sized(2, 2, Unbounded));
        let (gate, jobs) = (Gate::new(), [Job::new(), Job::new()]);
        race(|| {
            for job in &jobs {
                pool.execute(job.doing(gate.waiter())).unwrap();
            }
            note_queue(&pool);
        });
        assert_eq!(jobs.each_ref().map(Job::fate), [Started; 2]);
        gate.open();
    });
}

/// A sleeper may be chosen as its time runs out. It must count as searching exactly once.
#[test]
fn a_push_against_a_sleepers_timeout() {
    Model::reaching(&["stayed", "left"]).noisy().check(|| {
        let pool = idle(sized(1, 1, Unbounded).allow_core_timeout(true));
        let (first, second) = (Job::new(), Job::new());
        let worker = race(|| {
            advance(TIMEOUT);
            pool.submit(first.doing(world::this_thread)).unwrap()
        });
        assert_eq!(first.fate(), Ran);
        reach(["stayed", "left"][worker.join().unwrap() - 1]);
        pool.execute(second.task()).unwrap();
        rest();
        assert_eq!(second.fate(), Ran);
    });
}

/// Between a take that timed out and its retirement, the worker must stay a taker.
#[test]
fn a_handoff_is_not_refused_beside_an_idle_worker() {
    Model::reaching(&["stayed", "left"]).check(|| {
        let pool = sized(0, 1, Handoff).build().unwrap();
        occupy(&pool).open();
        let worker = race(|| {
            advance(TIMEOUT);
            pool.submit(world::this_thread).unwrap()
        });
        reach(["stayed", "left"][worker.join().unwrap() - 1]);
    });
}

#[test]
fn wait_idle_finds_the_tasks_finished() {
    Model::reaching(SLEPT_OR_NOT).noisy().check(|| {
        let (pool, job) = (sized(1, 1, Unbounded).build().unwrap(), Job::new());
        let gate = occupy(&pool);
        let handle = pool.submit(job.task()).unwrap();
        race(|| {
            gate.open();
            assert!(noting_sleep(|| pool.wait_idle(FOREVER)));
            assert_eq!(job.fate(), Ran);
            assert!(handle.is_finished(), "an idle pool has an unfinished task");
        });
    });
}

#[test]
fn wait_idle_returns_though_work_comes_right_after() {
    Model::reaching(&["had returned", "had not returned"]).check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        let (first, second) = (occupy(&pool), Gate::new());
        let waiter = spawn_on(&pool, |pool| pool.wait_idle(FOREVER));
        race(|| {
            first.open();
            assert!(pool.wait_idle(FOREVER));
            pool.execute(second.waiter()).unwrap();
            reach(["had returned", "had not returned"][usize::from(waiter.is_blocked())]);
        });
        assert!(waiter.join());
        second.open();
    });
}

/// The last worker leaves for a shutdown without finding the queue empty.
#[test]
fn wait_idle_against_shutdown_now() {
    Model::reaching(&["drained", "ran"]).check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        let gate = occupy(&pool);
        pool.execute(|| ()).unwrap();
        let waiter = spawn_on(&pool, |pool| pool.wait_idle(FOREVER));
        race(|| {
            gate.open();
            reach(["ran", "drained"][pool.shutdown_now().len()]);
        });
        assert!(waiter.join());
    });
}

/// The worker that was woken for the task may find the queue empty, and tell nobody.
#[test]
fn wait_idle_against_a_cancel() {
    Model::reaching(&["cancelled", "ran"]).check(|| {
        let pool = idle(sized(1, 1, Unbounded));
        let waiter = race(|| {
            let handle = pool.submit(|| ()).unwrap();
            let waiter = spawn_on(&pool, |pool| pool.wait_idle(FOREVER));
            reach(["ran", "cancelled"][usize::from(handle.cancel())]);
            waiter
        });
        assert!(waiter.join());
    });
}

/// It searches again before it sleeps, and the second push may fall into that search.
#[test]
fn a_sleeper_that_is_woken_in_vain_finds_the_next_push() {
    Model::reaching(&["cancelled", "ran"]).noisy().check(|| {
        let (pool, job) = (idle(sized(1, 1, Unbounded)), Job::new());
        race(|| {
            let cancelled = pool.submit(|| ()).unwrap().cancel();
            reach(["ran", "cancelled"][usize::from(cancelled)]);
            pool.execute(job.task()).unwrap();
        });
        assert_eq!(job.fate(), Ran);
    });
}

#[test]
fn wait_idle_sees_the_instant_after_an_early_return_from_its_park() {
    Model::reaching(&["idle"]).preemptions(2, 3).check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        let (first, second) = (occupy(&pool), Gate::new());
        let waiter = spawn_on(&pool, |pool| pool.wait_idle(FOREVER));
        race(|| {
            waiter.unpark();
            first.open();
            assert!(pool.wait_idle(FOREVER));
            pool.execute(second.waiter()).unwrap();
        });
        assert!(waiter.join());
        reach("idle");
        second.open();
    });
}
