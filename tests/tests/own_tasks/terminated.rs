//! `Terminated` means terminated.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::prelude::*;

#[apply(watched!)]
fn a_second_shutdown_does_not_pass_a_slow_on_shutdown() {
    let (first, last) = (Gate::new(), Gate::new());
    let builder = sized(1, 1).on_shutdown(first.stop());
    let pool = builder.on_terminated(last.stop()).build().unwrap();
    let (first, last) = (first, last);
    let slow = blocked_on(&pool, |pool| pool.shutdown());
    first.await_arrivals(1);
    pool.shutdown();
    assert_eq!(pool.stats().run_state, RunState::Shutdown);
    first.open();
    last.await_arrivals(1);
    pool.shutdown();
    assert_eq!(pool.stats().run_state, RunState::Tidying);
    last.open();
    slow.join();
    assert_eq!(pool.stats().run_state, RunState::Terminated);
}

#[apply(watched!)]
fn an_exiting_worker_holds_the_pool_back() {
    type SetHook = fn(Builder, Box<dyn Fn() + Send + Sync>) -> Builder;
    let hooks: [SetHook; 2] = [Builder::on_thread_stop, |builder, hook| {
        builder.around_worker(move |work| (work(), hook()).0)
    }];
    for set_hook in hooks {
        let gate = Gate::new();
        let builder = set_hook(sized(1, 1), Box::new(gate.stop()));
        let (pool, gate) = (builder.build().unwrap(), gate);
        pool.prestart_core_threads();
        pool.shutdown();
        gate.await_arrivals(1);
        assert!(pool.shutdown_now().is_empty());
        assert_eq!(pool.stats().run_state, RunState::Stop);
    }
}

/// Has `hook` join a task of the pool's while the pool is shut down, and checks what the task saw.
fn joined_from(hook: fn(Builder, Box<dyn Fn() + Send + Sync>) -> Builder) {
    for mut rng in rounds(300) {
        let (late, seen, first) = (Late::default(), Log::new(), AtomicBool::new(true));
        let (log, at_the_end) = (seen.clone(), Log::new());
        let join = late.with(move |pool| {
            let own = pool.clone();
            let look = log.record(move || own.stats());
            if first.swap(false, SeqCst) {
                drop(pool.submit(look).map(TaskHandle::join));
            }
        });
        let count = at_the_end.record(late.with(|pool| pool.stats().completed));
        let builder = sized(0, 1).keep_alive(INSTANT).on_terminated(count);
        let pool = late.build(hook(builder, Box::new(join)));
        let (accepted, ()) = race(&mut rng, || pool.execute(|| ()).is_ok(), || pool.shutdown());
        drop(pool);
        let seen = seen.take();
        for stats in &seen {
            assert!(stats.run_state < RunState::Tidying, "{stats}");
            assert_eq!((stats.threads, stats.active), (1, 1), "{stats}");
        }
        assert_eq!(at_the_end.take(), [u64::from(accepted) + seen.len() as u64]);
    }
}

#[apply(watched!)]
fn a_task_that_on_thread_stop_joins_is_counted_before_the_end() {
    joined_from(Builder::on_thread_stop);
}

#[apply(watched!)]
fn a_task_that_the_spawner_joins_is_counted_before_the_end() {
    joined_from(|builder, hook| {
        builder.spawner(move |worker| {
            hook();
            Factory::default().spawn(worker)
        })
    });
}

#[apply(watched!)]
fn the_future_resolves_once_on_terminated_has_returned() {
    let gate = Gate::new();
    let (pool, gate) = (
        sized(1, 1).on_terminated(gate.stop()).build().unwrap(),
        gate,
    );
    let wakes = Counter::new();
    let counting = waker(wakes.bump());
    let mut futures = [(); 3].map(|()| Box::pin(pool.terminated()));
    let mut pending = || (futures.iter_mut()).all(|future| poll(future, &counting).is_pending());
    assert!(pending() && !pool.is_shutdown());
    let shutdown = blocked_on(&pool, |pool| pool.shutdown());
    gate.await_arrivals(1);
    assert!(pending());
    let [mut first, _second, dropped] = futures;
    drop(dropped);
    gate.open();
    shutdown.join();
    assert_eq!(wakes.get(), 2);
    assert!(poll(&mut first, &counting).is_ready());
    assert!(poll(&mut pin!(pool.terminated()), &counting).is_ready());
}

#[apply(watched!)]
fn a_tasks_wait_that_returns_at_once_is_no_deadlock() {
    let pool = ThreadPool::single();
    let asker = inside(&pool, |pool| {
        (0..scaled(200_000, 2)).any(|_| pool.await_termination(FOREVER) || pool.wait_idle(FOREVER))
    });
    while !asker.is_finished() {
        assert!(!pool.dump().is_deadlocked());
    }
    assert!(!asker.join().unwrap());
}
