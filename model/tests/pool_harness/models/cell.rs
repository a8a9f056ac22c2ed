//! Threads that compete for one cell. loom also fails on any race for its closure or its result.

use std::sync::Arc;

use super::prelude::*;

#[test]
fn two_cancels_against_the_start() {
    let model = Model::reaching(&["cancelled", "ran"]);
    model.preemptions(2, 3).check(|| {
        let (pool, job) = (sized(1, 1, Unbounded).build().unwrap(), Job::new());
        let gate = occupy(&pool);
        let handle = Arc::new(pool.submit(job.task()).unwrap());
        let shared = Arc::clone(&handle);
        let (other, cancelled) = race(|| {
            gate.open();
            (spawn(move || shared.cancel()), handle.cancel())
        });
        assert_eq!(other.join(), cancelled);
        reach(if cancelled { "cancelled" } else { "ran" });
        assert_eq!(job.fate(), if cancelled { Dropped } else { Ran });
        assert_eq!(pool.stats().cancelled, u64::from(cancelled));
    });
}

/// The cancel must free the slot in the queue that has the task now.
#[test]
fn a_cancel_against_a_move_to_another_pool() {
    Model::reaching(&["in the first pool", "in the second"]).check(|| {
        let [first, second] = [(); 2].map(|()| sized(1, 1, Unbounded).build().unwrap());
        let (gate, job) = (occupy(&second), Job::new());
        let (task, handle) = first.bare_host(false).loose_task(job.task());
        race(|| {
            spawn(move || assert!(handle.cancel()));
            second.execute_task(task).unwrap();
        });
        assert_eq!(job.fate(), Dropped);
        assert_eq!((first.stats().queued, second.stats().queued), (0, 0));
        reach(["in the first pool", "in the second"][second.stats().cancelled as usize]);
        gate.open();
    });
}

/// The joiner is the pool's only worker, so it must wake to run the task.
#[test]
fn a_joiner_runs_a_task_that_moves_to_its_pool() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let [first, second] = [(); 2].map(|()| sized(1, 1, Unbounded).build().unwrap());
        let job = Job::new();
        let (task, handle) = first.bare_host(false).loose_task(job.task());
        let gate = hold(&second, |_| noting_sleep(|| handle.join()).unwrap());
        race(|| {
            gate.open();
            second.execute_task(task).unwrap();
        });
        assert_eq!(job.fate(), Ran);
    });
}

/// The task is queued both when the joiner looks and when it claims, but not in the same pool.
#[test]
fn a_joiner_leaves_a_task_that_has_moved_away() {
    let model = Model::reaching(&["helped", "moved"]);
    model.preemptions(2, 3).check(|| {
        let [first, second] = [(); 2].map(|()| sized(1, 1, Unbounded).build().unwrap());
        let (busy, gate, job) = (occupy(&second), Gate::new(), Job::new());
        let (wait, task) = (gate.waiter(), job.task());
        hold(&first, move |pool| {
            let inner = pool.submit(task).unwrap();
            wait();
            inner.join().unwrap();
        })
        .open();
        let moved = race(|| {
            gate.open();
            let drained = first.shutdown_now().into_iter();
            drained
                .map(|task| second.execute_task(task).unwrap())
                .count()
        });
        reach(["helped", "moved"][moved]);
        assert_eq!(job.fate(), [Ran, Waiting][moved]);
        assert_eq!((first.stats().queued, second.stats().queued), (0, moved));
        busy.open();
    });
}

#[test]
fn a_panic_that_nobody_joins_reaches_the_hook_once() {
    let outcomes = &["by the handle", "by the worker"];
    Model::reaching(outcomes).check(move || {
        let reports = Calls::new();
        let count = reports.hook();
        let pool = sized(1, 1, Unbounded).on_panic(move |_| {
            count();
            reach(outcomes[world::this_thread()]);
        });
        let pool = pool.build().unwrap();
        let (gate, handle) = (occupy(&pool), pool.submit(planned_panic).unwrap());
        let _cell = BareHost::cell_of(&handle);
        race(|| {
            gate.open();
            drop(handle);
        });
        assert_eq!(reports.count(), 1);
    });
}

#[test]
fn a_dropped_run_cancels_or_interrupts_its_task() {
    let model = Model::reaching(&["cancelled", "interrupted"]);
    model.preemptions(2, 3).check(|| {
        let (pool, job) = (sized(1, 1, Unbounded).build().unwrap(), Job::new());
        let gate = occupy(&pool);
        let mut request = Box::pin(pool.run(job.doing(|| sleep(FOREVER))));
        assert!(poll_once(&mut request).is_pending());
        race(|| {
            gate.open();
            drop(request);
        });
        reach(match job.fate() {
            Dropped => "cancelled",
            Ran => "interrupted",
            Waiting | Started => panic!("the work outlived its request"),
        });
    });
}
