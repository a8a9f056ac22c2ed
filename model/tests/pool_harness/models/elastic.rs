//! An elastic queue whose worker stands still, as it would on a lock that the submitter holds.

use super::prelude::*;
use super::room::blocked_submitter;

/// One worker, which waits at the gate, and a brake of 1.
fn stuck() -> (ThreadPool, Gate) {
    let pool = sized(1, 1, Elastic).brake(1).build().unwrap();
    let gate = occupy(&pool);
    (pool, gate)
}

/// As [`stuck`], with a task in the queue, which waits at the second gate.
fn full() -> (ThreadPool, Gate, Gate) {
    let ((pool, first), second) = (stuck(), Gate::new());
    pool.execute(second.waiter()).unwrap();
    (pool, first, second)
}

fn stretches_for(submit: fn(&Handle)) {
    let outcomes = &["after one wait", "after two"];
    Model::reaching(outcomes).preemptions(2, 3).check(move || {
        let (pool, first, second) = full();
        let submitter = race(|| {
            let submitter = spawn_on(&pool, submit);
            advance(TIMEOUT);
            submitter
        });
        reach(outcomes[usize::from(submitter.is_blocked())]);
        pass(TIMEOUT);
        submitter.join();
        assert_eq!(pool.stats().queued, 2);
        assert_eq!(verdict(&pool.try_execute(|| ())), "saturated");
        [first, second].iter().for_each(Gate::open);
    });
}

#[test]
fn the_queue_stretches_for_a_thread() {
    stretches_for(|pool| pool.execute(|| ()).unwrap());
}

#[test]
fn the_queue_stretches_for_a_future() {
    stretches_for(|pool| block_on(pool.execute_async(|| ())).unwrap());
}

#[test]
fn the_queue_stretches_at_once_for_a_future_without_a_timer() {
    Model::reaching(&["accepted"]).check(|| {
        let (pool, first, second) = full();
        world::refuse_spawns(usize::MAX);
        race(|| {
            spawn_on(&pool, Handle::stats);
            reach(verdict(&block_on(pool.execute_async(|| ()))));
        });
        [first, second].iter().for_each(Gate::open);
    });
}

/// The first submitter keeps the time of the next stretch, and leaves with the only slot.
#[test]
fn the_next_submitter_keeps_the_time() {
    Model::reaching(&["accepted"]).preemptions(2, 3).check(|| {
        let (pool, first, second) = full();
        let submitters = [blocked_submitter(&pool), blocked_submitter(&pool)];
        race(|| {
            first.open();
            advance(TIMEOUT);
        });
        (0..2).for_each(|_| pass(TIMEOUT));
        submitters.map(Actor::join).into_iter().for_each(reach);
        second.open();
    });
}

#[test]
fn a_wait_that_has_ended_earns_no_room() {
    Model::reaching(&["accepted"]).preemptions(2, 3).check(|| {
        let (pool, first, second) = full();
        let earlier = race(|| {
            let submitter = spawn_on(&pool, |pool| verdict(&pool.execute(|| ())));
            pool.set_saturation(Saturation::Abort);
            submitter
        });
        assert_eq!(earlier.join(), "saturated");
        pool.set_saturation(Saturation::Block);
        pass(TIMEOUT);
        let later = blocked_submitter(&pool);
        pass(TIMEOUT);
        reach(later.join());
        [first, second].iter().for_each(Gate::open);
    });
}

#[test]
fn a_submitter_with_a_deadline_gets_no_extra_room() {
    Model::reaching(&["saturated"]).preemptions(2, 3).check(|| {
        let (pool, first, second) = full();
        let timed = spawn_on(&pool, |pool| {
            verdict(&pool.execute_timeout(|| (), 2 * TIMEOUT))
        });
        rest();
        let untimed = blocked_submitter(&pool);
        race(|| {
            advance(TIMEOUT);
            pool.set_saturation(Saturation::Block);
        });
        assert_eq!(untimed.join(), "accepted");
        pass(TIMEOUT);
        reach(timed.join());
        [first, second].iter().for_each(Gate::open);
    });
}

#[test]
fn a_worker_with_a_deadline_gets_no_extra_room() {
    Model::reaching(&["saturated"]).preemptions(2, 3).check(|| {
        let pool = sized(1, 1, Elastic).brake(1).build().unwrap();
        let timed = |pool: &Handle| reach(verdict(&pool.execute_timeout(|| (), TIMEOUT)));
        let (gate, first) = (hold(&pool, timed), pool.submit(|| ()).unwrap());
        // The queue stretches for a second task, and the cancel leaves that room free.
        let untimed = blocked_submitter(&pool);
        pass(TIMEOUT);
        assert!(untimed.join() == "accepted" && first.cancel());
        race(|| {
            gate.open();
            advance(TIMEOUT);
        });
        pass(TIMEOUT);
    });
}

#[test]
fn a_scope_stretches() {
    let outcomes = &["after one wait", "after two"];
    Model::reaching(outcomes).preemptions(2, 3).check(move || {
        let ((pool, busy), gate, accepted) = (stuck(), Gate::new(), Calls::new());
        let (wait, count) = (gate.waiter(), accepted.hook());
        let owner = spawn_on(&pool, move |pool| {
            pool.scope(|scope| {
                scope.execute(|| ()).unwrap();
                wait();
                scope.execute(|| ()).unwrap();
                count();
            });
        });
        race(|| {
            gate.open();
            advance(TIMEOUT);
        });
        reach(outcomes[1 - accepted.count()]);
        pass(TIMEOUT);
        assert_eq!(accepted.count(), 1);
        busy.open();
        owner.join();
    });
}

#[test]
fn a_ring_of_two_pools_finishes() {
    Model::reaching(&["ran"]).preemptions(2, 3).check(|| {
        let pools = [(); 2].map(|()| sized(1, 1, Elastic).brake(1).build().unwrap());
        let jobs = [Job::new(), Job::new()];
        let gates = [0, 1].map(|own| {
            let (other, task) = (pools[1 - own].handle(), jobs[own].task());
            hold(&pools[own], move |_| other.execute(task).unwrap())
        });
        pools.iter().for_each(|pool| pool.execute(|| ()).unwrap());
        race(|| {
            gates.iter().for_each(Gate::open);
            _ = pools[0].stats();
        });
        pass(TIMEOUT);
        assert_eq!(jobs.each_ref().map(Job::fate), [Ran; 2]);
        reach("ran");
    });
}
