//! A worker that waits for any of several tasks, and runs one only if nobody else would.

use ctlpool::TaskSet;

use super::prelude::*;

/// Gives the pool the task, and waits for it in a call that may need any of several.
type Wait = fn(&Handle, Box<dyn FnOnce() + Send>);

const IN_A_SET: Wait = |pool, task| {
    let mut set = TaskSet::from_iter([pool.submit(task).unwrap()]);
    set.join_next().unwrap().unwrap();
};
const IN_A_MAP: Wait = |pool, task| {
    let mut map = pool.map_unordered([task], |task| task());
    map.next().unwrap().unwrap();
};

/// The other worker joins the waiter's task. Whichever parks second completes the gridlock.
fn in_a_gridlock(wait: Wait) {
    Model::reaching(SLEPT_OR_NOT)
        .preemptions(2, 3)
        .check(move || {
            let (pool, job, gate) = (
                sized(2, 2, Unbounded).build().unwrap(),
                Job::new(),
                Gate::new(),
            );
            let (own_pool, task, start) = (pool.handle(), job.task(), gate.waiter());
            let waiter = pool.submit(move || {
                start();
                noting_sleep(|| wait(&own_pool, Box::new(task)));
            });
            let joiner = hold(&pool, |_| waiter.unwrap().join().unwrap());
            race(|| [gate, joiner].iter().for_each(Gate::open));
            assert_eq!(job.fate(), Ran);
        });
}

#[test]
fn a_set_runs_a_task_in_a_gridlock() {
    in_a_gridlock(IN_A_SET);
}

#[test]
fn a_map_runs_an_item_in_a_gridlock() {
    in_a_gridlock(IN_A_MAP);
}

/// The other worker stands still, but not in a call to the pool.
fn after_a_time(wait: Wait) {
    Model::reaching(&["ran"]).check(move || {
        let (pool, job) = (sized(2, 2, Unbounded).build().unwrap(), Job::new());
        let (stuck, task) = (occupy(&pool), job.doing(|| reach("ran")));
        let gate = hold(&pool, move |pool| wait(pool, Box::new(task)));
        race(|| {
            gate.open();
            pool.set_keep_alive(TIMEOUT).unwrap();
        });
        assert_eq!(job.fate(), Waiting, "it was no last resort");
        pass(TIMEOUT);
        assert_eq!(job.fate(), Ran);
        stuck.open();
    });
}

#[test]
fn a_set_runs_a_task_after_a_time() {
    after_a_time(IN_A_SET);
}

#[test]
fn a_map_runs_an_item_after_a_time() {
    after_a_time(IN_A_MAP);
}

/// The other worker is above max, and leaves without taking the helper.
#[test]
fn a_retirement_leaves_the_item_to_its_waiter() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, job) = (sized(2, 2, Unbounded).build().unwrap(), Job::new());
        let task = job.task();
        let waiter = hold(&pool, |pool| {
            noting_sleep(|| IN_A_MAP(pool, Box::new(task)))
        });
        let other = occupy(&pool);
        pool.resize(1, 1).unwrap();
        race(|| [waiter, other].iter().for_each(Gate::open));
        assert_eq!(job.fate(), Ran);
    });
}

/// The joiner has been woken by its task's end, so it completes no gridlock, and will take the item.
#[test]
fn a_joiner_that_is_woken_leaves_no_gridlock() {
    Model::reaching(&["on another"])
        .preemptions(2, 3)
        .check(|| {
            let (pool, job, gate) = (
                sized(2, 2, Unbounded).build().unwrap(),
                Job::new(),
                Gate::new(),
            );
            let first = pool.submit(gate.waiter()).unwrap();
            hold(&pool, |_| first.join().unwrap()).open();
            let own_pool = pool.handle();
            pool.execute(move || IN_A_MAP(&own_pool, Box::new(noting_thread(&job))))
                .unwrap();
            race(|| gate.open());
            assert_eq!(pool.stats().completed, 4);
        });
}

/// The take of the waiter's task has woken the submitter, which so completes no gridlock.
#[test]
fn a_submitter_that_is_woken_leaves_no_gridlock() {
    Model::reaching(&["on another"])
        .preemptions(2, 3)
        .check(|| {
            let pool = sized(2, 2, Bounded(1)).on_saturation(Saturation::Block);
            let (pool, job) = (pool.build().unwrap(), Job::new());
            let (gate, own_pool) = (occupy(&pool), pool.handle());
            let submitter = hold(&pool, |pool| pool.execute(|| ()).unwrap());
            pool.execute(move || IN_A_MAP(&own_pool, Box::new(noting_thread(&job))))
                .unwrap();
            submitter.open();
            race(|| gate.open());
            assert_eq!(pool.stats().completed, 5);
        });
}
