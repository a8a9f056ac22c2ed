//! Submitters that wait for room, and the room that cancelled tasks leave.

use std::task::Context;

use super::prelude::*;

fn blocking(capacity: usize) -> Builder {
    sized(1, 1, Bounded(capacity)).on_saturation(Saturation::Block)
}

/// One worker, which is held at a gate, with a full queue of one. Once the gate opens it makes
/// exactly one slot free, since the queued task waits at the second gate.
pub(super) fn one_slot_to_come() -> (ThreadPool, Gate, Gate) {
    let pool = blocking(1).build().unwrap();
    let (first, second) = (occupy(&pool), Gate::new());
    pool.execute(second.waiter()).unwrap();
    (pool, first, second)
}

/// Fills a queue of three, where one cancelled task is too few for a sweep.
fn fill_three(pool: &Handle) -> [TaskHandle<()>; 3] {
    [(); 3].map(|()| pool.submit(|| ()).unwrap())
}

/// A submitter that is asleep, for want of room.
pub(super) fn blocked_submitter(pool: &Handle) -> Actor<&'static str> {
    let submitter = spawn_on(pool, |pool| verdict(&pool.execute(|| ())));
    rest();
    assert!(submitter.is_blocked());
    submitter
}

#[test]
fn a_submitter_blocks_as_room_comes() {
    Model::reaching(SLEPT_OR_NOT).noisy().check(|| {
        let (pool, first, second) = one_slot_to_come();
        race(|| {
            first.open();
            noting_sleep(|| pool.execute(|| ())).unwrap();
        });
        second.open();
    });
}

#[test]
fn a_dropped_future_passes_its_wake_up_on() {
    Model::reaching(&["was woken", "was not woken"]).check(|| {
        let ((pool, first, second), job) = (one_slot_to_come(), Job::new());
        let mut future = Box::pin(pool.execute_async(job.task()));
        let wakes = Calls::new();
        let waker = waker(wakes.hook());
        let mut context = Context::from_waker(&waker);
        assert!(future.as_mut().poll(&mut context).is_pending());
        let next = blocked_submitter(&pool);
        race(|| {
            first.open();
            drop(future);
        });
        reach(["was not woken", "was woken"][wakes.count()]);
        assert_eq!((next.join(), job.fate()), ("accepted", Dropped));
        second.open();
    });
}

/// The shutdown drops a periodic task before it closes the queue, and here that task's destructor
/// waits for the submitter.
#[test]
fn shutdown_releases_a_submitter() {
    struct WaitsOnDrop(Gate);

    impl Drop for WaitsOnDrop {
        fn drop(&mut self) {
            self.0.waiter()();
        }
    }

    Model::reaching(SLEPT_OR_NOT).check(|| {
        let (pool, released) = (blocking(1).build().unwrap(), Gate::new());
        let (gate, captured) = (occupy(&pool), WaitsOnDrop(released.clone()));
        let periodic = move || {
            let _captured = &captured;
        };
        pool.schedule_at_fixed_rate(TIMEOUT, TIMEOUT, periodic)
            .unwrap();
        pool.execute(|| ()).unwrap();
        race(|| {
            spawn_on(&pool, Handle::shutdown);
            assert_eq!(verdict(&noting_sleep(|| pool.execute(|| ()))), "shut down");
            released.open();
        });
        gate.open();
    });
}

/// Races a submitter against a change of the settings, which must give it this verdict.
fn against_a_setting(change: fn(&Handle), expected: &'static str) {
    Model::reaching(SLEPT_OR_NOT).check(move || {
        let (pool, first, second) = one_slot_to_come();
        race(|| {
            spawn_on(&pool, change);
            let result = noting_sleep(|| pool.execute(second.waiter()));
            assert_eq!(verdict(&result), expected);
        });
        first.open();
        second.open();
    });
}

#[test]
fn a_larger_bound_releases_a_submitter() {
    against_a_setting(|pool| pool.set_queue(Bounded(2)).unwrap(), "accepted");
}

#[test]
fn a_new_policy_answers_a_submitter() {
    against_a_setting(|pool| pool.set_saturation(Saturation::Abort), "saturated");
}

#[test]
fn a_larger_max_releases_a_submitter() {
    against_a_setting(|pool| pool.set_max_threads(2).unwrap(), "accepted");
}

/// The submitter waits for a worker that never comes to be.
#[test]
fn a_permit_that_is_given_back_releases_a_submitter() {
    Model::reaching(&["slept", "did not sleep", "saturated", "spawn failed"]).check(|| {
        let pool = sized(1, 1, Handoff).on_saturation(Saturation::Block);
        let pool = pool.build().unwrap();
        world::refuse_spawns(usize::MAX);
        race(|| {
            spawn_on(&pool, |pool| reach(verdict(&pool.try_execute(|| ()))));
            reach(verdict(&noting_sleep(|| pool.execute(|| ()))));
        });
    });
}

#[test]
fn a_cancel_releases_a_submitter() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let pool = blocking(3).build().unwrap();
        let (gate, [_, middle, _]) = (occupy(&pool), fill_three(&pool));
        race(|| {
            spawn(move || assert!(middle.cancel()));
            noting_sleep(|| pool.execute(|| ())).unwrap();
        });
        assert_eq!(pool.stats().queued, 3);
        gate.open();
    });
}

#[test]
fn a_cancelled_tasks_slot_is_free_beside_a_reader() {
    Model::reaching(&["2 queued", "3 queued"]).check(|| {
        let pool = sized(1, 1, Bounded(3)).build().unwrap();
        let (gate, [_, middle, _]) = (occupy(&pool), fill_three(&pool));
        assert!(middle.cancel());
        race(|| {
            spawn_on(&pool, |pool| {
                reach(&format!("{} queued", pool.stats().queued))
            });
            assert_eq!(verdict(&pool.execute(|| ())), "accepted");
        });
        gate.open();
    });
}

#[test]
fn a_task_that_is_cancelled_on_its_way_in_keeps_no_slot() {
    Model::reaching(&["left nothing"]).check(|| {
        let pool = sized(1, 1, Bounded(3)).build().unwrap();
        let gate = occupy(&pool);
        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        let (task, handle) = pool.bare_host(false).loose_task(|| ());
        race(|| {
            spawn(move || assert!(handle.cancel()));
            pool.execute_task(task).unwrap();
        });
        assert_eq!(pool.stats().queued, 2);
        reach("left nothing");
        pool.execute(|| ()).unwrap();
        gate.open();
    });
}

/// The last cancel makes the tombstones outnumber the live tasks.
#[test]
fn a_sweep_keeps_the_order_against_a_worker() {
    Model::reaching(&["cancelled", "ran"]).check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        let gate = occupy(&pool);
        let [first, second, middle, fourth, last] =
            [(); 5].map(|()| pool.submit(world::steps_taken).unwrap());
        assert!(second.cancel() && fourth.cancel());
        race(|| {
            gate.open();
            reach(["ran", "cancelled"][usize::from(middle.cancel())]);
        });
        assert!(first.join().unwrap() < last.join().unwrap());
        assert!(pool.wait_idle(FOREVER));
    });
}
