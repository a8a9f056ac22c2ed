//! Urgent tasks against busy, sleeping and new workers.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ctlpool::Priority;

use super::prelude::*;
use super::room::blocked_submitter;
use crate::checker::HAS_WEAK_MEMORY;

/// A busy worker pops under the head lock alone, and must notice the urgent task.
fn urgent_against_a_busy_worker(is_first: bool) {
    let outcomes = &["0 ahead", "1 ahead", "2 ahead", "3 ahead"];
    Model::reaching(outcomes).check(move || {
        let (pool, started) = (idle(sized(1, 1, Unbounded)), Arc::new(AtomicUsize::new(0)));
        let count = || {
            let started = Arc::clone(&started);
            move || started.fetch_add(1, Relaxed)
        };
        let urgent_pool = pool.with_priority(Priority::High);
        if !is_first {
            urgent_pool.submit(|| ()).unwrap().join().unwrap();
        }
        // The worker takes the gate's task and the three behind it in one block.
        let (earlier, gate) = (occupy(&pool), Gate::new());
        pool.execute(gate.waiter()).unwrap();
        (0..3).for_each(|_| drop(pool.submit(count()).unwrap()));
        earlier.open();
        let (urgent, started_before) = race(|| {
            gate.open();
            let urgent = urgent_pool.submit(count());
            (urgent.unwrap(), started.load(Relaxed))
        });
        let ahead = urgent.join().unwrap();
        // A later one takes only the tail lock, which on weak memory does not order it with the pops.
        let may_be_unseen = HAS_WEAK_MEMORY && !is_first;
        assert!(
            ahead <= started_before + 1 || may_be_unseen,
            "an urgent task was passed"
        );
        reach(outcomes[ahead]);
    });
}

#[test]
fn the_first_urgent_task_against_a_busy_worker() {
    urgent_against_a_busy_worker(true);
}

#[test]
fn a_later_urgent_task_against_a_busy_worker() {
    urgent_against_a_busy_worker(false);
}

#[test]
fn a_low_task_against_a_worker_that_falls_asleep() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        let gate = occupy(&pool);
        race(|| {
            gate.open();
            let low = pool.with_priority(Priority::Low).submit(|| ()).unwrap();
            noting_sleep(|| low.join()).unwrap();
        });
    });
}

/// Promise 13 holds for the first task too, which its worker may trade for the urgent one.
#[test]
fn a_new_worker_trades_its_first_task_and_keeps_the_order() {
    let outcomes = &["0 ahead", "1 ahead", "2 ahead"];
    Model::reaching(outcomes).preemptions(2, 3).check(move || {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        let handles = race(|| {
            [Priority::Low, Priority::Low, Priority::High].map(|priority| {
                pool.with_priority(priority)
                    .submit(world::steps_taken)
                    .unwrap()
            })
        });
        let [first, second, urgent] = handles.map(|handle| handle.join().unwrap());
        assert!(first < second, "a task was overtaken at its own priority");
        reach(outcomes[usize::from(first < urgent) + usize::from(second < urgent)]);
    });
}

/// Two workers, of which the second waits at the gate before it looks at its first task.
fn with_a_slow_second_worker(queue: Queue) -> (ThreadPool, Gate) {
    let gate = Gate::new();
    let wait = gate.waiter();
    let pool = sized(2, 2, queue).on_saturation(Saturation::Block);
    let pool = pool.on_thread_start(move || {
        if world::this_thread() == 2 {
            wait();
        }
    });
    (pool.build().unwrap(), gate)
}

/// The first task is a helper, which takes no slot of the queue.
#[test]
fn a_trade_releases_a_submitter() {
    Model::reaching(&["accepted"]).preemptions(2, 3).check(|| {
        let (pool, start) = with_a_slow_second_worker(Bounded(1));
        let end = occupy(&pool);
        pool.scope(|scope| {
            scope.execute(|| ()).unwrap();
            pool.with_priority(Priority::High)
                .execute(end.waiter())
                .unwrap();
            let submitter = blocked_submitter(&pool);
            race(|| {
                start.open();
                _ = pool.stats();
            });
            reach(submitter.join());
            end.open();
        });
    });
}

/// The new worker stays in the urgent task, so the joiner must wake to run the traded one.
#[test]
fn a_joiner_runs_a_task_that_is_traded() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let ((pool, start), job, end) = (
            with_a_slow_second_worker(Unbounded),
            Job::new(),
            Gate::new(),
        );
        let (gate, task, urgent) = (Gate::new(), job.task(), end.waiter());
        let wait = gate.waiter();
        hold(&pool, move |pool| {
            let first = pool.submit(task).unwrap();
            pool.with_priority(Priority::High).execute(urgent).unwrap();
            wait();
            noting_sleep(|| first.join()).unwrap();
        })
        .open();
        race(|| [gate, start].iter().for_each(Gate::open));
        assert_eq!(job.fate(), Ran);
        end.open();
    });
}
