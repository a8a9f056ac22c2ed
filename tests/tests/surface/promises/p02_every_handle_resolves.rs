//! Every handle resolves, whoever waits on it and however its task ends.

use futures_executor::block_on;

use crate::prelude::*;

/// Ends a queued task with `end`, for each way to wait, and expects it to be cancelled.
fn resolves_as_cancelled(policy: Saturation, end: fn(&Handle)) {
    type Wait = fn(TaskHandle<()>) -> Result<(), JoinError>;
    let watch: Wait = |handle| {
        assert!(handle.wait_timeout(FOREVER));
        handle.join()
    };
    for wait in [TaskHandle::join, block_on, watch] {
        let builder = sized(1, 1).queue(Queue::Bounded(1));
        let pool = builder.on_saturation(policy.clone()).build().unwrap();
        let _gate = occupy(&pool, 1);
        let handle = pool.submit(|| ()).unwrap();
        let waiter = blocked(move || wait(handle));
        end(&pool);
        assert!(waiter.join().unwrap_err().is_cancelled());
    }
}

#[apply(watched!)]
fn when_it_is_displaced() {
    resolves_as_cancelled(Saturation::DiscardOldest, |pool| {
        pool.execute(|| ()).unwrap()
    });
}

#[apply(watched!)]
fn when_it_is_drained_and_dropped() {
    resolves_as_cancelled(Saturation::Abort, |pool| drop(pool.shutdown_now()));
}

#[apply(watched!)]
fn when_it_is_drained_and_rejected_by_the_next_pool() {
    resolves_as_cancelled(Saturation::Abort, |pool| {
        let (next, _gate) = full(Saturation::Abort);
        assert!(next.execute_task(pool.shutdown_now().remove(0)).is_err());
    });
}

#[apply(watched!)]
fn when_a_handler_drops_it() {
    let (pool, _gate) = full(Saturation::custom(|_, _| Ok(())));
    assert!(
        pool.submit(|| ())
            .unwrap()
            .join()
            .unwrap_err()
            .is_cancelled()
    );
}

#[apply(watched!)]
fn when_its_task_outlives_the_pool() {
    let pool = ThreadPool::single();
    let gate = occupy(&pool, 1);
    let [run, dropped] = [1, 2].map(|n| pool.submit(move || n).unwrap());
    let mut tasks = pool.shutdown_now();
    drop((gate, pool));
    assert!(!run.is_finished() && !dropped.is_finished());
    tasks.remove(0).run();
    drop(tasks);
    assert_eq!(run.join().unwrap(), 1);
    assert!(dropped.join().unwrap_err().is_cancelled());
}

#[apply(watched!)]
fn when_discards_race_shutdown_now() {
    for mut rng in rounds(500) {
        let builder = sized(1, 2).queue(Queue::Bounded(2));
        let pool = builder
            .on_saturation(Saturation::DiscardOldest)
            .build()
            .unwrap();
        pool.prestart_core_threads();
        let submit = || Vec::from_iter((0..20).flat_map(|_| pool.submit(|| ())));
        let (handles, drained) = race(&mut rng, submit, || pool.shutdown_now().len());
        let accepted = handles.len();
        let ran = handles.into_iter().flat_map(TaskHandle::join).count();
        let stats = pool.stats();
        assert_eq!(
            (stats.completed, stats.discarded),
            (ran as u64, (accepted - ran - drained) as u64)
        );
    }
}
