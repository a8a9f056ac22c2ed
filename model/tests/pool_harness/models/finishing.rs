//! A drop that lets the pool's own tasks finish, and what else may outlast a shutdown.

use super::prelude::*;

const BEFORE_OR_AFTER: &[&str] = &["before the end began", "after it"];

/// Holds a worker, which will submit `child` and must be accepted.
fn parent(pool: &Handle, child: &Job) -> Gate {
    let task = child.task();
    hold(pool, |pool| {
        reach(BEFORE_OR_AFTER[usize::from(pool.is_shutdown())]);
        pool.execute(task).unwrap();
    })
}

#[test]
fn drop_lets_a_task_submit() {
    Model::reaching(BEFORE_OR_AFTER)
        .preemptions(2, 3)
        .check(|| {
            let (pool, child) = (sized(1, 1, Unbounded).build().unwrap(), Job::new());
            let gate = parent(&pool, &child);
            race(|| {
                gate.open();
                drop(pool);
                assert_eq!(child.fate(), Ran);
            });
        });
}

/// Whichever of the two is the last to become idle or to leave must end the pool.
#[test]
fn finishing_against_a_workers_timeout() {
    Model::reaching(&["after it"]).preemptions(2, 3).check(|| {
        let pool = sized(2, 2, Unbounded).allow_core_timeout(true);
        let (pool, child) = (pool.build().unwrap(), Job::new());
        let (gate, handle) = (parent(&pool, &child), pool.handle());
        occupy(&pool).open();
        rest();
        pool.detach();
        race(|| {
            gate.open();
            advance(TIMEOUT);
        });
        assert_eq!(child.fate(), Ran);
        assert!(handle.is_terminated());
    });
}

/// The worker that was woken for the task finds none, and goes back to sleep.
#[test]
fn a_cancel_of_the_last_task_ends_a_finishing_pool() {
    let model = Model::reaching(&["cancelled", "ran"]);
    model.preemptions(2, 3).check(|| {
        let pool = idle(sized(1, 1, Unbounded));
        let handle = pool.handle();
        race(|| {
            let task = pool.submit(|| ()).unwrap();
            pool.detach();
            reach(["ran", "cancelled"][usize::from(task.cancel())]);
        });
        assert!(handle.is_terminated());
    });
}

#[test]
fn a_cancel_of_a_due_timer_ends_a_finishing_pool() {
    let model = Model::reaching(&["cancelled", "ran"]);
    model.preemptions(2, 3).check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        let (handle, timer) = (pool.handle(), pool.schedule(TIMEOUT, || ()).unwrap());
        pool.detach();
        race(|| {
            advance(TIMEOUT);
            reach(["ran", "cancelled"][usize::from(timer.cancel())]);
        });
        assert!(handle.is_terminated());
    });
}

#[test]
fn a_task_completes_its_scope_after_a_shutdown() {
    Model::reaching(BEFORE_OR_AFTER)
        .preemptions(2, 3)
        .check(|| {
            let (pool, job) = (sized(2, 2, Unbounded).build().unwrap(), Job::new());
            let task = job.task();
            let gate = hold(&pool, |pool| {
                reach(BEFORE_OR_AFTER[usize::from(pool.is_shutdown())]);
                pool.scope(|scope| scope.execute(task)).unwrap();
            });
            race(|| {
                gate.open();
                pool.shutdown();
            });
            assert_eq!(job.fate(), Ran);
            assert!(pool.is_terminated());
        });
}

#[test]
fn a_drop_during_a_panic_ends_a_sleep() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        let gate = hold(&pool, |_| {
            assert_eq!(noting_sleep(|| sleep(FOREVER)), Err(Interrupted));
        });
        race(|| {
            gate.open();
            world::as_if_panicking(|| drop(pool));
        });
    });
}

#[test]
fn terminated_resolves_after_the_workers_wrapper() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let returned = Calls::new();
        let count = returned.hook();
        let pool = idle(sized(1, 1, Unbounded).around_worker(move |work| {
            work();
            count();
        }));
        race(|| {
            pool.shutdown();
            noting_sleep(|| block_on(pool.terminated()));
            assert_eq!(returned.count(), 1);
        });
    });
}

/// The worker has given back its permit when the shutdown comes, and has yet to run its hook.
#[test]
fn on_terminated_follows_the_hook_of_a_worker_that_retires() {
    Model::reaching(&["by the caller", "by the worker"]).check(|| {
        let stopped = Calls::new();
        let pool = sized(1, 1, Unbounded).allow_core_timeout(true);
        let pool = idle(pool.on_thread_stop(stopped.hook()).on_terminated(move || {
            assert_eq!(stopped.count(), 1);
            reach(["by the caller", "by the worker"][world::this_thread()]);
        }));
        race(|| {
            advance(TIMEOUT);
            pool.shutdown();
        });
        assert!(pool.is_terminated());
    });
}
