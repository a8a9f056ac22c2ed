//! A worker that waits for the first of several tasks, or has a deadline, runs one only as a last resort.

use ctlpool_sim::sync::{Arc, Mutex};

use super::prelude::*;

/// The ways to wait for the first of tasks that take so many seconds. Each returns that number.
const FIRST_OF: [fn(&Handle, [u64; 2]) -> u64; 3] = [
    |pool, lengths| {
        let submit = |seconds| {
            pool.submit(move || nap(seconds).then_some(seconds))
                .unwrap()
                .cancel_on_drop()
        };
        TaskSet::from_iter(lengths.map(submit))
            .join_next()
            .unwrap()
            .unwrap()
            .unwrap()
    },
    |pool, lengths| {
        pool.invoke_any(lengths.map(|seconds| move || sleep(secs(seconds)).map(|()| seconds)))
            .unwrap()
    },
    |pool, lengths| {
        let mut map = pool.map_unordered(lengths, |seconds| nap(seconds).then_some(seconds));
        map.next().unwrap().unwrap().unwrap()
    },
];

#[test]
fn near_wins_against_far_at_once_or_after_a_second() {
    check(|| {
        let (threads, first_of, start) = (any([2, 3]), any(FIRST_OF), Instant::now());
        let pool = ThreadPool::fixed(threads).unwrap();
        assert_eq!(on_worker(&pool, move |pool| first_of(&pool, [3600, 0])), 0);
        let expected = if threads == 2 { 1000..1100 } else { 0..1 };
        assert!(
            expected.contains(&start.elapsed().as_millis()),
            "{:?}",
            start.elapsed()
        );
    });
}

#[test]
fn it_comes_at_once_when_every_other_worker_waits_too() {
    check(|| {
        let (pool, first_of, now) = (ThreadPool::fixed(2).unwrap(), any(FIRST_OF), clock());
        let waiters = [pool.handle(), pool.handle()]
            .map(|own| pool.submit(move || first_of(&own, [0, 0])).unwrap());
        assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [0, 0]);
        assert_eq!(now(), 0);
    });
}

#[test]
fn a_batchs_deadline_is_kept_although_its_tasks_cannot_be_interrupted() {
    check(|| {
        let (pool, limit) = (ThreadPool::fixed(2).unwrap(), Duration::from_millis(100));
        on_worker(&pool, move |pool| {
            let start = Instant::now();
            let results = pool
                .invoke_all_timeout([|| thread::sleep(secs(3)); 2], limit)
                .unwrap();
            assert_eq!(start.elapsed(), limit);
            assert!(
                results[0].as_ref().unwrap_err().is_timeout()
                    && results[1].as_ref().unwrap_err().is_cancelled()
            );
        });
    });
}

#[test]
fn a_consumer_under_a_lock_runs_no_item_that_it_has_not_asked_for() {
    check(|| {
        let (pool, lock) = (
            ThreadPool::fixed(any([1, 2])).unwrap(),
            Arc::new(Mutex::new(())),
        );
        on_worker(&pool, move |pool| {
            let (held, lock) = (lock.lock(), lock.clone());
            let mut map = pool.map(0..3, move |item| {
                if item == 0 {
                    _ = nap(5)
                } else {
                    drop(lock.lock())
                }
            });
            map.next().unwrap().unwrap();
            drop(held);
            assert_eq!(map.count(), 2);
        });
    });
}
