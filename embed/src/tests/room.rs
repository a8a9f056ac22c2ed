//! Submitters that wait for room which may never come, in virtual time.

use core::time::Duration;
use std::{boxed::Box, sync::Arc, vec::Vec};

use ctlpool_model::kit::Task;
use ctlpool_sim::sync::{Mutex, mpsc};
use ctlpool_sim::{Sim, thread, time::Instant};

use crate::{Config, Executed, Policy, Pool, Sizes, Std};

const SECOND: Duration = Duration::from_secs(1);

type Shared = Arc<Pool<Task, Std>>;

fn bounded(workers: u32, capacity: usize) -> Shared {
    let config = Config::new(Sizes::new(workers, workers).unwrap(), capacity);
    Arc::new(Pool::new(Std::new(), config))
}

fn elastic(workers: u32, brake: usize) -> Shared {
    let mut config = Config::elastic(Sizes::new(workers, workers).unwrap());
    config.capacity = brake;
    Arc::new(Pool::new(Std::new(), config))
}

/// Submits `count` tasks that call `body`, and returns the longest backlog that it saw.
fn submit(pool: &Shared, count: usize, body: impl FnOnce() + Clone + Send + 'static) -> usize {
    let backlogs = (0..count).map(|_| {
        pool.execute(Box::new(body.clone())).unwrap();
        pool.stats().queued
    });
    backlogs.max().unwrap()
}

/// Starts `body` as a task. The receiver gets its result.
fn start<R: Send + 'static>(
    pool: &Shared,
    body: impl FnOnce(Shared) -> R + Send + 'static,
) -> mpsc::Receiver<R> {
    let ((report, result), own) = (mpsc::channel(), Arc::clone(pool));
    let task = move || report.send(body(own)).unwrap();
    pool.execute(Box::new(task)).unwrap();
    result
}

/// Ends the pool, and returns how many tasks it ran.
fn end(pool: &Shared) -> u64 {
    pool.finish();
    assert!(pool.await_termination(None));
    pool.stats().completed
}

fn submit_under_a_lock(pool: Shared) {
    let lock = Arc::new(Mutex::new(()));
    let (_held, lock) = (lock.lock(), Arc::clone(&lock));
    submit(&pool, 4, move || drop(lock.lock()));
}

#[test]
fn an_elastic_queue_gives_way_to_whoever_submits_under_a_lock() {
    Sim::new().executions(300).check(|| {
        let (pool, other) = (elastic(2, 1), elastic(1, 1));
        let (for_guest, for_thread) = (Arc::clone(&pool), Arc::clone(&pool));
        let done = [
            start(&pool, submit_under_a_lock),
            start(&other, |_| submit_under_a_lock(for_guest)),
            start(&pool, |_| {
                thread::spawn(|| submit_under_a_lock(for_thread))
                    .join()
                    .unwrap()
            }),
        ];
        submit_under_a_lock(Arc::clone(&pool));
        done.iter().for_each(|it| it.recv().unwrap());
        assert_eq!((end(&pool), end(&other)), (18, 1));
    });
}

#[test]
fn an_elastic_queue_levels_off_and_forgets_its_extra_room() {
    Sim::new().executions(3).check(|| {
        let pool = elastic(1, 2);
        let slow = |millis| move || thread::sleep(Duration::from_millis(millis));
        // Waits of 1, 2, 4, 8 and 16 ms run out, and each millisecond is worth one task.
        assert_eq!(submit(&pool, 100, slow(24)), 2 + 16);
        let refused = pool.execute_with(Box::new(|| ()), Policy::Refuse);
        let late = pool.execute_timeout(Box::new(|| ()), SECOND / 100);
        assert!(
            refused.is_err() && late.is_err(),
            "both answer at the brake"
        );
        assert!(pool.wait_idle(None));
        assert_eq!(submit(&pool, 100, slow(6)), 2 + 4);
        end(&pool);
    });
}

#[test]
fn a_chosen_bound_holds_for_threads_and_tasks_however_slow_the_pool() {
    Sim::new().executions(20).check(|| {
        let (pool, slow) = (bounded(2, 2), || thread::sleep(60 * SECOND));
        let by_task = start(&pool, move |pool| submit(&pool, 20, slow));
        assert_eq!((submit(&pool, 20, slow), by_task.recv().unwrap()), (2, 2));
        assert_eq!(end(&pool), 41);
    });
}

#[test]
fn only_a_gridlock_without_a_deadline_exceeds_a_chosen_bound() {
    Sim::new().exhaustive(1).check(|| {
        let pool = bounded(1, 0);
        let parent = start(&pool, |pool| {
            let began = Instant::now();
            let late = pool.execute_timeout(Box::new(|| ()), SECOND).unwrap_err();
            assert!(late.reason == Executed::Saturated && began.elapsed() >= SECOND);
            submit(&pool, 3, || ())
        });
        assert_eq!(end(&pool), 4);
        assert_eq!(parent.recv(), Ok(3));
    });
}

#[test]
fn every_waiter_sees_the_pool_idle_once_its_tasks_and_theirs_have_run() {
    Sim::new().executions(300).check(|| {
        let pool = bounded(2, 1);
        let parent = start(&pool, |pool| {
            (submit(&pool, 3, || ()), pool.wait_idle(None)).1
        });
        let waiters = Vec::from_iter((0..3).map(|_| {
            let pool = Arc::clone(&pool);
            thread::spawn(move || (pool.wait_idle(None), pool.stats().completed))
        }));
        waiters
            .into_iter()
            .for_each(|it| assert_eq!(it.join().unwrap(), (true, 4)));
        assert_eq!(parent.recv(), Ok(false), "a task cannot wait for itself");
        end(&pool);
    });
}
