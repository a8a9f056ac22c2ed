//! The pool's table of threads, and spawners.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::prelude::*;

fn joins_its_worker(end: fn(ThreadPool)) {
    Model::reaching(SLEPT_OR_NOT)
        .preemptions(2, 3)
        .check(move || {
            world::allow_joiners();
            let pool = sized(1, 1, Unbounded).build().unwrap();
            let gate = occupy(&pool);
            race(|| {
                gate.open();
                noting_sleep(|| end(pool));
                assert!(world::has_ended(1), "a thread outlived its pool");
            });
        });
}

#[test]
fn drop_joins_its_worker() {
    joins_its_worker(drop);
}

/// A join has no time limit, so this leaves it to a joiner.
#[test]
fn shutdown_timeout_joins_its_worker() {
    joins_its_worker(|pool| pool.shutdown_timeout(TIMEOUT).unwrap());
}

/// Promise 7. A joiner may live a little longer, but holds nothing of the pool.
fn drop_against_a_retirement(prepare: fn()) {
    Model::reaching(SLEPT_OR_NOT)
        .preemptions(2, 3)
        .check(move || {
            prepare();
            let (stopped, hooks) = (Calls::new(), Job::new());
            let (count, captured) = (stopped.hook(), hooks.task());
            let pool = sized(1, 1, Unbounded).allow_core_timeout(true);
            let pool = idle(pool.on_thread_stop(move || {
                let _captured = &captured;
                count();
            }));
            race(|| {
                advance(TIMEOUT);
                noting_sleep(|| drop(pool));
                assert!(world::has_ended(1), "a thread outlived its pool");
                assert_eq!(stopped.count(), 1);
                assert_eq!(hooks.fate(), Dropped, "a hook outlived its pool");
            });
        });
}

#[test]
fn drop_outlasts_a_retiring_thread_that_has_a_joiner() {
    drop_against_a_retirement(world::allow_joiners);
}

#[test]
fn drop_outlasts_a_retiring_thread_that_was_refused_a_joiner() {
    drop_against_a_retirement(|| ());
}

/// The thread may return before its starter has listed its handle. One of the two starts the joiner.
#[test]
fn a_thread_that_ends_at_once_is_joined() {
    Model::reaching(&["joined"]).preemptions(2, 3).check(|| {
        world::allow_joiners();
        let pool = sized(0, 1, Unbounded).keep_alive(Duration::ZERO);
        let pool = pool.build().unwrap();
        race(|| pool.execute(|| ()).unwrap());
        pool.shutdown_timeout(TIMEOUT).unwrap();
        reach("joined");
    });
}

/// The thread may be listed only after its worker has ended the pool.
#[test]
fn drop_joins_a_thread_that_is_being_started() {
    let model = Model::reaching(&["accepted", "shut down"]);
    model.preemptions(2, 3).check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        race(|| {
            spawn_on(&pool, |pool| reach(verdict(&pool.execute(|| ()))));
            drop(pool);
            let submitters = usize::from(!world::has_ended(1));
            assert_eq!(
                world::live_threads(),
                submitters,
                "a thread outlived its pool"
            );
        });
    });
}

/// Three retired threads are stuck in their hook, so the worker may not time out until one ends.
#[test]
fn a_timeout_waits_while_threads_pile_up() {
    Model::reaching(&["timed out"]).preemptions(2, 3).check(|| {
        let (hooks, stopped) = ([(); 3].map(|()| Gate::new()), Calls::new());
        let (waits, count) = (hooks.each_ref().map(Gate::waiter), stopped.hook());
        let pool = sized(0, 1, Unbounded).on_thread_stop(move || {
            match waits.get(world::this_thread() - 1) {
                Some(wait) => wait(),
                None => count(),
            }
        });
        let pool = pool.build().unwrap();
        for _ in 0..4 {
            occupy(&pool).open();
            rest();
            pass(TIMEOUT);
        }
        assert_eq!(pool.stats().threads, 1, "a fifth thread could start");
        race(|| {
            hooks[0].open();
            // The worker looks again, and may still find too many threads.
            advance(TIMEOUT);
        });
        pass(TIMEOUT);
        assert_eq!((pool.stats().threads, stopped.count()), (0, 1));
        reach("timed out");
        hooks.iter().for_each(Gate::open);
    });
}

/// The spawner and its worker share one permit, so their tasks must not overlap.
#[test]
fn a_spawner_that_joins_borrows_its_workers_permit() {
    let outcomes = &["by the spawner", "by the worker"];
    Model::reaching(outcomes).preemptions(2, 3).check(move || {
        let (own_pool, first) = (Arc::new(Mutex::new(None::<Handle>)), Job::new());
        let (slot, rival) = (Arc::clone(&own_pool), first.clone());
        let pool = sized(1, 1, Unbounded).spawner(move |worker| {
            let (pool, rival) = (slot.lock().unwrap().take().unwrap(), rival.clone());
            spawn(|| worker.run());
            let second = pool.submit(move || {
                assert_ne!(rival.fate(), Started, "two tasks ran on one permit");
                world::this_thread()
            });
            reach(outcomes[second.unwrap().join().unwrap()]);
            Ok(())
        });
        let pool = pool.build().unwrap();
        let handle = pool.handle();
        *own_pool.lock().unwrap() = Some(pool.handle());
        race(|| {
            pool.execute(first.doing(move || _ = handle.stats()))
                .unwrap()
        });
        assert_eq!(pool.stats().completed, 2);
    });
}
