//! Waiters are not missed. `policies` covers `DiscardOldest` with nothing queued.

use futures_executor::block_on;

use crate::prelude::*;

#[apply(watched!)]
fn wait_idle_waits_for_running_and_queued_tasks() {
    let pool = ThreadPool::single();
    assert!(pool.wait_idle(Duration::ZERO));
    let (gate, runs) = (occupy(&pool, 1), Counter::new());
    assert!(!pool.wait_idle(Duration::ZERO) && !pool.wait_idle(BRIEF));
    (0..1000).for_each(|_| pool.execute(runs.bump()).unwrap());
    gate.open();
    assert!(pool.wait_idle(FOREVER));
    assert_eq!((runs.get(), pool.stats().active), (1000, 0));
    assert!(!pool.await_termination(BRIEF));
}

#[apply(watched!)]
fn wait_idle_waits_for_a_chain_of_tasks() {
    fn link(pool: Handle, left: u32, runs: Counter) {
        runs.next();
        if left > 1 {
            inside(&pool, move |pool| link(pool, left - 1, runs));
        }
    }
    let pool = ThreadPool::fixed(3).unwrap();
    for _ in rounds(100) {
        let runs = Counter::new();
        link(pool.handle(), 30, runs.clone());
        assert!(pool.wait_idle(FOREVER));
        assert_eq!(runs.get(), 30);
    }
}

// Only there can the test know that the waiters have begun to wait.
#[cfg(target_os = "linux")]
#[apply(watched!)]
fn everyone_in_wait_idle_returns_though_work_arrives_right_after() {
    for _ in rounds(50) {
        let pool = ThreadPool::single();
        let (first, second) = (Gate::new(), Gate::new());
        let mut task = pool.submit(first.stop()).unwrap();
        first.await_arrivals(1);
        // The worker itself submits, as soon as it has found the queue empty.
        let (handle, next) = (pool.handle(), second.stop());
        assert!(
            poll(
                &mut task,
                &waker(move || handle.execute(next.clone()).unwrap())
            )
            .is_pending()
        );
        let waiters = [(); 4].map(|()| blocked_on(&pool, |pool| pool.wait_idle(FOREVER)));
        first.open();
        second.await_arrivals(1);
        assert_eq!(waiters.map(Background::join), [true; 4]);
    }
}

#[apply(watched!)]
fn every_waiter_returns_at_the_end() {
    for keep_alive in [FOREVER, INSTANT] {
        let pool = sized(0, 1).keep_alive(keep_alive).build().unwrap();
        let gate = occupy(&pool, 1);
        pool.execute(|| ()).unwrap();
        let waits = [Handle::wait_idle, Handle::await_termination]
            .repeat(3)
            .into_iter();
        let waiters: Vec<_> = waits
            .map(|wait| blocked_on(&pool, move |pool| wait(&pool, FOREVER)))
            .collect();
        drop(pool.shutdown_now());
        gate.open();
        assert!(waiters.into_iter().all(Background::join));
    }
}

#[apply(watched!)]
fn either_shutdown_releases_blocked_submitters() {
    let submits: [fn(Handle) -> Option<RejectReason>; 5] = [
        |pool| reason(pool.execute(|| ())),
        |pool| reason(pool.submit_timeout(|| (), LIMIT * 2)),
        |pool| reason(block_on(pool.execute_async(|| ()))),
        |pool| reason(pool.invoke_all([|| (); 2])),
        |pool| {
            pool.scope(|scope| {
                (0..2)
                    .try_for_each(|_| scope.execute(|| ()))
                    .err()
                    .inspect(|_| scope.cancel())
            })
        },
    ];
    for shutdown in [Handle::shutdown, |pool: &Handle| drop(pool.shutdown_now())] {
        let (pool, _gate) = full(Saturation::Block);
        let submitters = submits.map(|submit| blocked_on(&pool, submit));
        shutdown(&pool);
        assert_eq!(
            submitters.map(Background::join),
            [Some(RejectReason::ShutDown); 5]
        );
    }
}

#[apply(watched!)]
fn a_submitter_that_blocks_as_the_pool_shuts_down_is_released() {
    for mut rng in rounds(500) {
        let (pool, _gate) = full(Saturation::Block);
        let (result, ()) = race(&mut rng, || pool.execute(|| ()), || pool.shutdown());
        assert_eq!(reason(result), Some(RejectReason::ShutDown));
    }
}

#[apply(watched!)]
fn many_blocked_submitters_all_get_through() {
    for (queue, growth) in every_shape() {
        still_alive(format!("{queue:?}, {growth:?}"));
        let builder = sized(0, 2).keep_alive(INSTANT).queue(queue).growth(growth);
        let (pool, runs) = (
            builder.on_saturation(Saturation::Block).build().unwrap(),
            Counter::new(),
        );
        thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| (0..100).for_each(|_| pool.execute(runs.bump()).unwrap()));
            }
        });
        assert!(pool.wait_idle(FOREVER));
        assert_eq!(runs.get(), 600);
    }
}

#[apply(watched!)]
fn the_longest_timeouts_are_valid_everywhere() {
    let near_the_clocks_end = Duration::from_secs(i64::MAX as u64 - (1 << 32));
    for long in [
        FOREVER,
        FOREVER / 2,
        near_the_clocks_end,
        Duration::from_nanos(u64::MAX),
    ] {
        still_alive(format!("{long:?}"));
        let builder = sized(0, 1).keep_alive(long).queue(Queue::Bounded(1));
        let pool = builder.build().unwrap();
        let nap = pool.submit(move || sleep(long)).unwrap();
        let queued = pool.submit(|| ()).unwrap();
        let waiters = [
            blocked(move || queued.wait_timeout(long)),
            blocked_on(&pool, move |pool| pool.wait_idle(long)),
            blocked_on(&pool, move |pool| pool.execute_timeout(|| (), long).is_ok()),
            blocked_on(&pool, move |pool| {
                pool.invoke_all_timeout([|| ()], long).unwrap()[0].is_ok()
            }),
            blocked_on(&pool, move |pool| {
                pool.invoke_any_timeout([|| Ok::<_, ()>(())], long).is_ok()
            }),
        ];
        let end = blocked_on(&pool, move |pool| pool.await_termination(long));
        nap.interrupt();
        assert_eq!(waiters.map(Background::join), [true; 5]);
        pool.shutdown();
        assert!(end.join());
    }
}
