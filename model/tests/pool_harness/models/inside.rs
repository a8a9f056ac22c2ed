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

/// The take of the joiner's task frees a slot, but that goes to the outsider, who has waited longer.
#[test]
fn an_outsider_that_takes_the_slot_leaves_a_gridlock() {
    Model::reaching(&["accepted"]).preemptions(2, 3).check(|| {
        let (pool, job, start) = (blocking(2), Job::new(), Gate::new());
        let (own_pool, task, wait) = (pool.handle(), job.task(), start.waiter());
        let producer = pool.submit(move || {
            wait();
            own_pool.execute(task).unwrap();
        });
        let gate = occupy(&pool);
        pool.execute(|| producer.unwrap().join().unwrap()).unwrap();
        let outsider = super::room::blocked_submitter(&pool);
        start.open();
        race(|| gate.open());
        assert_eq!(job.fate(), Ran);
        reach(outsider.join());
    });
}

/// The other worker stands still, but not in a call to the pool.
#[test]
fn a_worker_keeps_the_bound_however_long_it_takes() {
    Model::reaching(&["slept"]).check(|| {
        let (pool, job) = (blocking(2), Job::new());
        let (stuck, gate) = (occupy(&pool), producer(&pool, &pool, &job));
        pool.execute(|| ()).unwrap();
        race(|| {
            gate.open();
            advance(TIMEOUT);
            assert_eq!(pool.stats().queued, 1);
        });
        pass(TIMEOUT);
        assert_eq!(pool.stats().queued, 1, "it went beyond the bound");
        stuck.open();
        rest();
        assert_eq!(job.fate(), Ran);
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
