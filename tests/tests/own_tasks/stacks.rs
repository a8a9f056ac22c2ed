//! A submitting call runs no task on its caller's stack, except under `CallerRuns`, one level deep. Joins do,
//! up to a depth.

use std::cell::Cell;

use pollster::block_on;

use crate::prelude::*;

type Submit = fn(&Handle, Box<dyn FnOnce() + Send>);

/// The ways to submit that wait for room without a time limit.
const WAYS: [Submit; 6] = [
    |pool, task| pool.execute(task).unwrap(),
    |pool, task| drop(pool.submit(task).unwrap()),
    |pool, task| pool.execute_timeout(task, FOREVER).unwrap(),
    |pool, task| drop(pool.submit_timeout(task, FOREVER).unwrap()),
    |pool, task| block_on(pool.execute_async(task)).unwrap(),
    |pool, task| drop(block_on(pool.submit_async(task)).unwrap()),
];

#[apply(watched!)]
fn tasks_beyond_the_bound_are_queued_and_start_in_order() {
    for queue in [Queue::Handoff, Queue::Bounded(1)] {
        let (pool, log) = (blocking(1, queue).build().unwrap(), Log::new());
        let order = log.clone();
        let during = inside(&pool, move |pool| {
            for (number, submit) in WAYS.into_iter().enumerate() {
                submit(&pool, Box::new(order.note(number)));
            }
            (order.take(), pool.stats().queued)
        });
        assert_eq!(during.join().unwrap(), (vec![], 6));
        drop(pool);
        assert_eq!(log.take(), [0, 1, 2, 3, 4, 5]);
    }
}

#[apply(watched!)]
fn cancel_and_shutdown_now_see_tasks_beyond_the_bound() {
    let (pool, runs) = (blocking(1, Queue::Handoff).build().unwrap(), Counter::new());
    let run = runs.bump();
    let task = inside(&pool, move |pool| {
        let handles = [(); 5].map(|()| pool.submit(run.clone()).unwrap());
        let cancelled = handles[2].cancel();
        (cancelled, pool.stats().queued, pool.shutdown_now().len())
    });
    assert_eq!(task.join().unwrap(), (true, 4, 4));
    drop(pool);
    assert_eq!(runs.get(), 0);
}

#[apply(watched!)]
fn a_scope_runs_its_tasks_only_once_it_waits_for_them() {
    let pool = sized(1, 1).queue(Queue::Bounded(2)).build().unwrap();
    let task = inside(&pool, |pool| {
        let (own, other) = (Counter::new(), Counter::new());
        pool.execute(other.bump()).unwrap();
        let in_body = pool.scope(|scope| {
            (0..100).for_each(|_| scope.execute(own.bump()).unwrap());
            own.get()
        });
        (in_body, own.get(), other.get())
    });
    assert_eq!(task.join().unwrap(), (0, 100, 0));
}

#[apply(watched!)]
fn caller_runs_never_nests_even_across_pools() {
    thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });
    fn hop(pools: Arc<[Handle; 2]>, left: usize, depths: Log<u32>) {
        depths.push(DEPTH.replace(DEPTH.get() + 1));
        for _ in (0..2).filter(|_| left > 0) {
            let (next, depths) = (Arc::clone(&pools), depths.clone());
            let task = move || hop(next, left - 1, depths);
            pools[left % 2].execute(task).unwrap();
        }
        DEPTH.set(DEPTH.get() - 1);
    }
    let builder = sized(1, 1).queue(Queue::Handoff);
    let builder = builder.on_saturation(Saturation::CallerRuns);
    let pools = [(); 2].map(|()| builder.clone().build().unwrap());
    let (depths, mut seen) = (Log::new(), Vec::new());
    hop(
        Arc::new(pools.each_ref().map(ThreadPool::handle)),
        10,
        depths.clone(),
    );
    until("every task has run", || {
        seen.extend(depths.take());
        seen.len() == 2047
    });
    assert_eq!(seen.into_iter().max(), Some(1));
}

#[apply(watched!)]
fn a_submit_from_a_caller_run_waits_for_the_room_that_workers_make() {
    let (pool, gate) = full(Saturation::CallerRuns);
    let caller = blocked_on(&pool, |pool| {
        let nested = inside(&pool, |pool| pool.submit(here).unwrap());
        nested.join().unwrap().join().unwrap() != here()
    });
    gate.open();
    assert!(caller.join());
}

#[apply(watched!)]
fn a_long_chain_that_the_only_worker_joins_from_its_far_end_fits_the_stack() {
    thread_local!(static IS_SET_UP: Cell<bool> = const { Cell::new(false) });
    let links = scaled(20_000, 1_000);
    let builder = sized(1, 1).on_thread_start(|| IS_SET_UP.set(true));
    let pool = builder.build().unwrap();
    let lengths = inside(&pool, move |pool| {
        let one = || usize::from(IS_SET_UP.get());
        let mut last = pool.submit(one).unwrap();
        for _ in 1..links {
            last = pool.submit(move || last.join().unwrap() + one()).unwrap();
        }
        let scoped = pool.scope(|scope| {
            let mut last = scope.submit(one).unwrap();
            for _ in 1..links {
                last = scope.submit(move || last.join().unwrap() + one()).unwrap();
            }
            last.join().unwrap()
        });
        [last.join().unwrap(), scoped]
    });
    assert_eq!(lengths.join().unwrap(), [links; 2]);
}
