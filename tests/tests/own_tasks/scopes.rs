//! A scope is all or an error.

use std::panic::resume_unwind;

use crate::prelude::*;

#[apply(watched!)]
fn its_tasks_wait_for_room_whatever_the_policy() {
    for policy in every_policy() {
        still_alive(format!("{policy:?}"));
        let (pool, gate) = full(policy);
        let scope = blocked_on(&pool, |pool| {
            pool.scope(|scope| {
                [(); 2]
                    .map(|()| scope.submit(here).unwrap())
                    .map(|task| task.join().unwrap())
            }) != [here(); 2]
        });
        await_submitters(&pool, 1);
        assert_eq!(pool.stats().queued, 2);
        gate.open();
        assert!(scope.join());
        assert_eq!((pool.stats().rejected, pool.stats().discarded), (0, 0));
    }
}

#[apply(watched!)]
fn discard_oldest_passes_over_the_tasks_of_scopes_and_batches() {
    let builder = sized(1, 1).queue(Queue::Bounded(1));
    let pool = builder.on_saturation(Saturation::DiscardOldest).build();
    let (pool, log) = (pool.unwrap(), Log::new());
    let gate = occupy(&pool, 1);
    let in_batch = log.note("batch");
    let batch = blocked_on(&pool, |pool| pool.invoke_all([in_batch]));
    until("the batch is queued", || pool.stats().queued == 1);
    pool.scope(|scope| {
        scope.execute(log.note("scope")).unwrap();
        for name in ["old", "newer", "newest"] {
            pool.execute(log.note(name)).unwrap();
        }
        gate.open();
    });
    batch.join().unwrap();
    drop(pool);
    assert_eq!(log.take(), ["batch", "scope", "newest"]);
}

#[apply(watched!)]
fn a_cancel_by_the_pool_is_an_error_unless_a_handle_reported_it() {
    let fails = |treat: for<'s> fn(ScopedTaskHandle<'s, ()>)| {
        let pool = ThreadPool::single();
        let _gate = occupy(&pool, 1);
        let ended = pool.try_scope(|scope| {
            let task = scope.submit(|| ()).unwrap();
            drop(pool.shutdown_now());
            treat(task);
        });
        ended.is_err_and(|error| error.is_cancelled())
    };
    assert!(fails(|task| drop(task)));
    assert!(fails(|task| assert!(task.is_finished())));
    assert!(!fails(|task| assert!(
        task.join().unwrap_err().is_cancelled()
    )));
    assert!(!fails(|task| assert!(task.cancel())));
}

#[apply(watched!)]
fn it_never_returns_normally_with_tasks_missing() {
    for mut rng in rounds(500) {
        let pool = sized(2, 2).queue(Queue::Bounded(4)).build().unwrap();
        let runs = Counter::new();
        let scope = || pool.try_scope(|scope| (0..16).try_for_each(|_| scope.execute(runs.bump())));
        let (ended, _) = race(&mut rng, scope, || pool.shutdown_now());
        assert_eq!(matches!(ended, Ok(Ok(()))), runs.get() == 16, "{ended:?}");
    }
}

#[apply(watched!)]
fn a_tasks_panic_comes_out_with_its_own_payload() {
    let pool = ThreadPool::fixed(2).unwrap();
    let throw = || resume_unwind(Box::new(7_u8));
    let panic = catch_unwind(|| pool.scope(|scope| scope.execute(throw)));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&7_u8));
    // Through a scope that is nested in a task of another.
    let nested = || pool.scope(|scope| scope.execute(throw)).unwrap();
    let error = pool.try_scope(|scope| scope.execute(nested)).unwrap_err();
    assert_eq!(error.into_panic().downcast_ref(), Some(&7_u8));
}

#[apply(watched!)]
fn try_scope_returns_the_bodys_result_and_lets_its_panic_through() {
    let pool = ThreadPool::single();
    let sum = pool.try_scope(|scope| scope.submit(|| 3).unwrap().join().unwrap() + 4);
    assert_eq!(sum.unwrap(), 7);
    assert!(catch_unwind(|| pool.try_scope(|_| explode())).is_err());
}

#[apply(watched!)]
fn try_scope_prefers_a_panic_to_a_cancel() {
    let (pool, gate) = (ThreadPool::single(), Gate::new());
    let ended = pool.try_scope(|scope| {
        scope.execute(gate.then(explode)).unwrap();
        scope.execute(|| ()).unwrap();
        gate.await_arrivals(1);
        drop(pool.shutdown_now());
        gate.open();
    });
    assert!(ended.unwrap_err().is_panic());
}

#[apply(watched!)]
fn a_parked_waiter_runs_a_task_that_is_added_later() {
    let pool = ThreadPool::fixed(2).unwrap();
    let outer = inside(&pool, |pool| {
        let (waiter, started) = (os::OsThread::current(), Counter::new());
        pool.scope(|scope| {
            let parent = || {
                started.next();
                until("the waiter has parked", || waiter.is_at_rest());
                let (done, child) = std::sync::mpsc::channel();
                scope.execute(move || done.send(()).unwrap()).unwrap();
                child.recv().unwrap();
            };
            scope.execute(parent).unwrap();
            while started.get() == 0 {
                std::thread::yield_now();
            }
        });
    });
    outer.join().unwrap();
}

#[apply(watched!)]
fn a_spawners_error_may_panic_as_it_is_dropped() {
    #[derive(Debug)]
    struct Explosive(#[expect(dead_code, reason = "only its drop matters")] Bomb);
    impl std::error::Error for Explosive {}
    impl std::fmt::Display for Explosive {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("no threads")
        }
    }

    let refusing = sized(1, 1).spawner(|_| Err(std::io::Error::other(Explosive(Bomb(0)))));
    let pool = refusing.build().unwrap();
    pool.scope(|scope| {
        let refused = Some(RejectReason::SpawnFailed);
        assert_eq!(scope.submit(|| ()).err(), refused);
        assert_eq!(scope.execute(|| ()).err(), refused);
        let mapped = scope.map([1], |n| n).next().unwrap();
        assert_eq!(mapped.unwrap_err().reject_reason(), refused);
    });
}
