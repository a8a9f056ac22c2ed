//! Workers that wait for room. A model that does not advance the clock shows that the pool sees
//! the gridlock at once.

use super::prelude::*;

/// So many workers, and a queue of one.
fn blocking(workers: usize) -> ThreadPool {
    let pool = sized(workers, workers, Bounded(1));
    pool.on_saturation(Saturation::Block).build().unwrap()
}

/// Holds a worker of `source`, which will submit `job` to `target`.
fn producer(source: &Handle, target: &Handle, job: &Job) -> Gate {
    let (target, task) = (target.clone(), job.task());
    hold(source, move |_| {
        noting_sleep(|| target.execute(task)).unwrap()
    })
}

#[test]
fn a_gridlock_admits_a_task() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, jobs) = (blocking(2), [Job::new(), Job::new()]);
        let gates = jobs.each_ref().map(|job| producer(&pool, &pool, job));
        pool.execute(|| ()).unwrap();
        race(|| gates.iter().for_each(Gate::open));
        assert_eq!(jobs.each_ref().map(Job::fate), [Ran; 2]);
    });
}

#[test]
fn a_worker_keeps_the_bound_while_another_makes_room() {
    Model::reaching(SLEPT_OR_NOT).noisy().check(|| {
        let (pool, end) = (blocking(2), Gate::new());
        let (other, wait) = (occupy(&pool), end.waiter());
        let gate = hold(&pool, move |pool| {
            noting_sleep(|| pool.execute(|| ())).unwrap();
            assert_eq!(pool.stats().queued, 1, "it went beyond the bound");
            wait();
        });
        pool.execute(end.waiter()).unwrap();
        race(|| [gate, other].iter().for_each(Gate::open));
        assert_eq!(pool.stats().waiting_submitters, 0);
        end.open();
    });
}

/// The other worker is above max, and leaves without taking a task. Its permit wakes the outsider.
#[test]
fn a_retirement_leaves_a_gridlock() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, job) = (blocking(2), Job::new());
        let gates = [producer(&pool, &pool, &job), occupy(&pool)];
        pool.execute(|| ()).unwrap();
        pool.resize(1, 1).unwrap();
        let outsider = super::room::blocked_submitter(&pool);
        race(|| gates.iter().for_each(Gate::open));
        assert_eq!((job.fate(), outsider.join()), (Ran, "accepted"));
    });
}

/// One worker joins the task in which the other waits for room.
#[test]
fn a_joiner_is_part_of_a_gridlock() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, job, gate) = (blocking(2), Job::new(), Gate::new());
        let (own_pool, task, wait) = (pool.handle(), job.task(), gate.waiter());
        let producer = pool.submit(move || {
            wait();
            noting_sleep(|| own_pool.execute(task)).unwrap();
        });
        let joiner = hold(&pool, |_| producer.unwrap().join().unwrap());
        pool.execute(|| ()).unwrap();
        race(|| [gate, joiner].iter().for_each(Gate::open));
        assert_eq!(job.fate(), Ran);
    });
}

/// The other worker is stuck until the submission returns, as it would be on the submitter's lock.
fn standstill(submit: fn(&Handle)) {
    let model = Model::reaching(&["after one wait", "after two"]);
    model.check(move || {
        let (pool, submitted, end) = (blocking(2), Calls::new(), Gate::new());
        let (stuck, count, wait) = (occupy(&pool), submitted.hook(), end.waiter());
        let gate = hold(&pool, move |pool| {
            submit(pool);
            count();
            wait();
        });
        pool.execute(|| ()).unwrap();
        race(|| {
            gate.open();
            advance(TIMEOUT);
        });
        reach(["after two", "after one wait"][submitted.count()]);
        pass(TIMEOUT);
        assert_eq!((submitted.count(), pool.stats().queued), (1, 2));
        assert_eq!(verdict(&pool.try_execute(|| ())), "saturated");
        [stuck, end].iter().for_each(Gate::open);
    });
}

#[test]
fn a_standstill_gives_extra_room_to_a_thread() {
    standstill(|pool| pool.execute(|| ()).unwrap());
}

#[test]
fn a_standstill_gives_extra_room_to_a_future() {
    standstill(|pool| block_on(pool.execute_async(|| ())).unwrap());
}

/// With no thread for its alarm, it cannot wait for the end of its patience.
#[test]
fn a_future_without_a_timer_does_not_wait() {
    Model::reaching(&["submitted"]).check(|| {
        let (pool, end) = (blocking(2), Gate::new());
        let stuck = occupy(&pool);
        let gate = hold(&pool, |pool| {
            block_on(pool.execute_async(|| ())).unwrap();
            reach("submitted");
        });
        pool.execute(end.waiter()).unwrap();
        world::refuse_spawns(usize::MAX);
        race(|| {
            gate.open();
            _ = pool.stats();
        });
        assert_eq!(pool.stats().waiting_submitters, 0);
        [stuck, end].iter().for_each(Gate::open);
    });
}

/// A future that waits inside a task counts as a worker that waits.
#[test]
fn a_future_in_a_task_is_part_of_a_gridlock() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, jobs) = (blocking(2), [Job::new(), Job::new()]);
        let (thread, task) = (producer(&pool, &pool, &jobs[0]), jobs[1].task());
        let future = hold(&pool, |pool| block_on(pool.execute_async(task)).unwrap());
        pool.execute(|| ()).unwrap();
        race(|| [thread, future].iter().for_each(Gate::open));
        assert_eq!(jobs.each_ref().map(Job::fate), [Ran; 2]);
    });
}

#[test]
fn a_ring_of_two_pools_admits_a_task() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pools, jobs) = ([blocking(1), blocking(1)], [Job::new(), Job::new()]);
        let gates = [0, 1].map(|own| producer(&pools[own], &pools[1 - own], &jobs[own]));
        pools.iter().for_each(|pool| pool.execute(|| ()).unwrap());
        race(|| gates.iter().for_each(Gate::open));
        assert_eq!(jobs.each_ref().map(Job::fate), [Ran; 2]);
    });
}

/// One worker waits for a result, and the other for room. Whichever comes second closes the ring.
#[test]
fn a_ring_through_a_join_ends_as_a_standstill() {
    Model::reaching(&["slept"]).check(|| {
        let ([first, second], job) = ([blocking(1), blocking(1)], Job::new());
        let submitter = producer(&second, &first, &job);
        let result = second.submit(|| ()).unwrap();
        let joiner = hold(&first, |_| result.join().unwrap());
        first.execute(|| ()).unwrap();
        race(|| [submitter, joiner].iter().for_each(Gate::open));
        pass(TIMEOUT);
        assert_eq!(job.fate(), Ran);
    });
}

#[test]
fn a_pipeline_keeps_its_bound_however_long_it_takes() {
    Model::reaching(&["slept"]).check(|| {
        let ([first, second], job) = ([blocking(1), blocking(1)], Job::new());
        let (stuck, gate) = (occupy(&second), producer(&first, &second, &job));
        second.execute(|| ()).unwrap();
        race(|| {
            gate.open();
            advance(TIMEOUT);
            assert_eq!(second.stats().queued, 1);
        });
        pass(TIMEOUT);
        assert_eq!(second.stats().queued, 1, "it went beyond the bound");
        stuck.open();
        rest();
        assert_eq!(job.fate(), Ran);
    });
}
