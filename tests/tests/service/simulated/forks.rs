//! `join` and `for_each`, and how helpers share the workers with queued tasks.

use std::sync::Arc;

use ctlpool_sim::sync::{Mutex, mpsc};

use super::prelude::*;

/// Runs `work` on a worker of `pool` or outside it.
fn from_anywhere(pool: &Handle, work: impl FnOnce(Handle) + Send + 'static) {
    match any([false, true]) {
        true => on_worker(pool, work),
        false => work(pool.clone()),
    }
}

#[test]
fn long_halves_run_side_by_side() {
    check(|| {
        let queue = any([Queue::Elastic, Queue::Bounded(1), Queue::Handoff]);
        let (pool, now) = (sized(4, 4).queue(queue).build().unwrap(), clock());
        if any([false, true]) {
            pool.prestart_core_threads();
        }
        from_anywhere(&pool, |pool| {
            let pair = || pool.join(|| nap(1), || nap(1));
            assert_eq!(pool.join(pair, pair), ((true, true), (true, true)));
        });
        assert_eq!(now(), 1);
    });
}

#[test]
fn a_lopsided_tree_keeps_the_workers_busy_whichever_way_it_leans() {
    /// Each level has one leaf, and the bits of `lefts` say on which side the other levels are.
    fn chain(pool: &Handle, levels: u32, lefts: u32) {
        let (leaf, rest) = (|| _ = nap(1), || chain(pool, levels - 1, lefts >> 1));
        match (levels, lefts & 1) {
            (0, _) => {}
            (_, 0) => _ = pool.join(leaf, rest),
            (_, _) => _ = pool.join(rest, leaf),
        }
    }
    let (right, left, zigzag) = (0, u32::MAX, 0x5555_5555);
    for (workers, most) in [(2, 17), (8, 8)] {
        for lefts in [right, left, zigzag] {
            check(move || {
                let (pool, now) = (ThreadPool::fixed(workers).unwrap(), clock());
                from_anywhere(&pool, move |pool| chain(&pool, 32, lefts));
                assert!(now() <= most, "32 seconds of work took {}", now());
            });
        }
    }
}

/// The joiner holds a lock that all else needs.
#[test]
fn a_worker_that_waits_in_a_join_runs_only_halves_inside_its_own() {
    check(|| {
        let (pool, lock, now) = (
            ThreadPool::fixed(3).unwrap(),
            Arc::new(Mutex::new(())),
            clock(),
        );
        on_worker(&pool, move |pool| {
            let holder = || {
                let _held = lock.lock();
                let forker = || {
                    let lock = lock.clone();
                    pool.execute(move || drop(lock.lock())).unwrap();
                    pool.join(|| nap(2), || nap(1));
                };
                pool.join(|| nap(1), forker);
            };
            pool.join(holder, || pool.join(|| nap(9), || drop(lock.lock())));
        });
        assert_eq!(now(), 9);
    });
}

#[test]
fn a_worker_that_joins_a_handle_runs_none_of_its_tasks_forks() {
    check(|| {
        let (pool, lock) = (ThreadPool::fixed(2).unwrap(), Arc::new(Mutex::new(())));
        on_worker(&pool, move |pool| {
            let (_held, own, lock) = (lock.lock(), pool.clone(), lock.clone());
            let forker = pool.submit(move || {
                own.scope(|scope| {
                    scope.execute(|| drop(lock.lock())).unwrap();
                    nap(2);
                    scope.cancel();
                })
            });
            nap(1);
            forker.unwrap().join().unwrap();
        });
    });
}

#[test]
fn for_each_finishes_on_an_input_that_waits_for_earlier_items() {
    check(|| {
        let pool = ThreadPool::fixed(any([1, 2, 3])).unwrap();
        from_anywhere(&pool, |pool| {
            let ((children, nodes), visits) = (mpsc::channel(), Counter::new());
            children.send(1).unwrap();
            pool.for_each(nodes.into_iter().take(7), |node| {
                visits.next();
                [2 * node, 2 * node + 1]
                    .into_iter()
                    .for_each(|child| _ = children.send(child));
            });
            assert_eq!(visits.get(), 7);
        });
    });
}

#[test]
fn for_each_spreads_slow_items_and_leaves_workers_free_while_its_input_trickles() {
    check(|| {
        let (pool, now) = (ThreadPool::fixed(3).unwrap(), clock());
        from_anywhere(&pool, |pool| pool.for_each(0..6, |_| _ = nap(1)));
        assert_eq!(now(), 2);
        let own = pool.handle();
        let trickle = thread::spawn(move || own.for_each((0..3).inspect(|_| _ = nap(10)), drop));
        thread::sleep(secs(25));
        assert_eq!(pool.submit(now).unwrap().join().unwrap(), 27);
        trickle.join().unwrap();
    });
}

#[test]
fn a_helper_gives_way_to_a_queued_task_between_jobs() {
    check(|| {
        let (pool, now) = (ThreadPool::single(), clock());
        pool.scope(|scope| {
            (0..9).for_each(|_| scope.execute(|| _ = nap(2)).unwrap());
            thread::sleep(secs(3));
            assert!(pool.submit(now).unwrap().join().unwrap() <= 6);
        });
    });
}

#[test]
fn a_scope_behind_an_endless_backlog_waits_for_it_once_and_not_for_each_job() {
    fn again(pool: Handle) {
        if nap(1) && !pool.is_shutdown() {
            drop(pool.clone().execute(|| again(pool)));
        }
    }
    Sim::new().executions(5).check(|| {
        let (pool, now) = (ThreadPool::single(), clock());
        (0..20)
            .map(|_| pool.handle())
            .for_each(|own| pool.execute(|| again(own)).unwrap());
        pool.scope(|scope| (0..10).for_each(|_| scope.execute(|| ()).unwrap()));
        assert!(now() <= 21);
    });
}

#[test]
fn a_scope_that_fills_its_bound_makes_the_pool_grow() {
    check(|| {
        let (pool, now) = (
            sized(1, 3).queue(Queue::Bounded(1)).build().unwrap(),
            clock(),
        );
        pool.scope(|scope| (0..6).for_each(|_| scope.execute(|| _ = nap(1)).unwrap()));
        assert!(now() <= 3 && pool.stats().largest == 3);
    });
}
