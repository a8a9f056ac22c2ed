//! What a worker may run while it waits for a task that another worker has.

use super::prelude::*;

/// Each level forks the rest, and then takes a second.
fn chain(pool: &Handle, levels: u32) {
    if levels > 0 {
        pool.scope(|scope| {
            scope.execute(|| chain(pool, levels - 1)).unwrap();
            nap(1);
        });
    }
}

#[test]
fn a_lopsided_fork_keeps_both_workers_busy() {
    check(|| {
        let queue = any([Queue::Unbounded, Queue::Bounded(2)]);
        let (pool, now) = (sized(2, 2).queue(queue).build().unwrap(), clock());
        let handle = pool.handle();
        pool.submit(move || chain(&handle, 8))
            .unwrap()
            .join()
            .unwrap();
        assert!(now() <= 5, "eight seconds of work took {}", now());
    });
}

/// The joiner holds a lock that the other tasks need.
#[test]
fn a_joiner_runs_only_what_its_task_must_wait_for() {
    check(|| {
        let (pool, log) = (ThreadPool::fixed(2).unwrap(), Log::new());
        let lock = std::sync::Arc::new(ctlpool_sim::sync::Mutex::new(()));
        let locking = |name| {
            let (lock, note) = (lock.clone(), log.note(name));
            move || {
                drop(lock.lock());
                note();
            }
        };
        pool.scope(|outer| {
            let forker = || {
                pool.execute(locking("stranger")).unwrap();
                outer.execute(locking("sibling")).unwrap();
                pool.scope(|inner| {
                    inner.execute(log.note("descendant")).unwrap();
                    nap(2);
                    assert_eq!(log.take(), ["descendant"]);
                });
            };
            let lock = &lock;
            let joiner = move || {
                let _held = lock.lock();
                let forked = outer.submit(forker).unwrap();
                nap(1);
                forked.join().unwrap();
            };
            outer.execute(joiner).unwrap();
        });
    });
}
