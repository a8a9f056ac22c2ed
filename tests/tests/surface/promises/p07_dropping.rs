//! Dropping the pool, and `await_termination`, wait for everything that they should.

use crate::prelude::*;

#[apply(watched!)]
fn drop_shuts_down_and_waits_for_the_accepted_tasks() {
    let pool = ThreadPool::fixed(2).unwrap();
    let (gate, runs, handle) = (occupy(&pool, 2), Counter::new(), pool.handle());
    (0..100).for_each(|_| pool.execute(runs.bump()).unwrap());
    let dropping = blocked(|| drop(pool));
    until("the pool is shut down", || handle.is_shutdown());
    assert!(dropping.keeps_waiting());
    gate.open();
    dropping.join();
    assert!(runs.get() == 100 && handle.is_terminated());
}

#[apply(watched!)]
fn dropping_a_handle_changes_nothing() {
    let pool = ThreadPool::single();
    drop(pool.handle());
    assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
}

#[apply(watched!)]
fn drop_waits_for_thread_local_destructors() {
    // The slow thread is dismissed, or has timed out, with 0 to 2 more timing out after it.
    for (keep_alive, later_threads) in [(FOREVER, 0), (INSTANT, 0), (INSTANT, 1), (INSTANT, 2)] {
        let pool = sized(0, 1).keep_alive(keep_alive).build().unwrap();
        let gate = Gate::new();
        let stop = gate.stop();
        pool.execute(|| at_thread_exit(stop)).unwrap();
        for _ in 0..later_threads {
            gate.await_arrivals(1);
            pool.submit(|| ()).unwrap().join().unwrap();
            until("the worker leaves", || pool.stats().threads == 0);
        }
        let dropping = background(|| drop(pool));
        gate.await_arrivals(1);
        assert!(dropping.keeps_waiting());
        gate.open();
        dropping.join();
    }
}

#[apply(watched!)]
fn drop_joins_threads_that_come_and_go() {
    for mut rng in rounds(500) {
        let (starts, exits) = (Counter::new(), Counter::new());
        let (start, exit) = (starts.bump(), exits.bump());
        let builder = sized(0, 3).growth(Growth::ThreadsFirst).keep_alive(INSTANT);
        let builder = builder.on_thread_start(move || {
            start();
            at_thread_exit(exit.clone());
        });
        let pool = builder.build().unwrap();
        let handle = pool.handle();
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        let submit = || (0..5).for_each(|_| drop(handle.execute(|| ())));
        let ((), exited) = race(&mut rng, submit, || {
            drop(pool);
            exits.get()
        });
        assert_eq!(exited, starts.get());
    }
}

#[apply(watched!)]
fn termination_waits_for_each_hook_to_return() {
    type SetHook = fn(Builder, Box<dyn Fn() + Send + Sync>) -> Builder;
    let hooks: [SetHook; 4] = [
        Builder::on_shutdown,
        Builder::on_thread_stop,
        |builder, hook| {
            builder
                .on_thread_stop(hook)
                .spawner(Factory::default().spawner())
        },
        Builder::on_terminated,
    ];
    for hook in hooks {
        let gate = Gate::new();
        let (pool, gate) = (
            hook(sized(2, 2), Box::new(gate.stop())).build().unwrap(),
            gate,
        );
        pool.prestart_core_threads();
        let handle = pool.handle();
        let shutdown = background(move || handle.shutdown());
        gate.await_arrivals(1);
        pool.shutdown();
        assert!(!pool.await_termination(BRIEF) && !pool.is_terminated());
        gate.open();
        assert!(pool.await_termination(FOREVER) && pool.await_termination(Duration::ZERO));
        shutdown.join();
    }
}

#[apply(watched!)]
fn termination_waits_for_the_stop_hook_of_a_worker_that_timed_out() {
    let gate = Gate::new();
    let builder = sized(0, 1).keep_alive(INSTANT).on_thread_stop(gate.stop());
    let (pool, gate) = (builder.build().unwrap(), gate);
    pool.execute(|| ()).unwrap();
    gate.await_arrivals(1);
    pool.shutdown();
    assert!(!pool.await_termination(BRIEF) && !pool.is_terminated());
}

#[apply(watched!)]
fn the_hooks_are_freed_with_the_pool_though_a_result_is_kept() {
    let drops = Counter::new();
    let held = OnDrop::new(drops.bump());
    let pool = sized(2, 2).before_task(move || _ = &held).build().unwrap();
    let kept = pool.submit(|| 7).unwrap();
    drop(pool);
    assert_eq!((drops.get(), kept.join().unwrap()), (1, 7));
}

/// A pthread key's destructor runs after those of all of Rust's thread-locals.
#[cfg(unix)]
#[apply(watched!)]
#[allow(unsafe_code)]
fn drop_waits_for_the_last_destructor_of_a_worker_that_timed_out() {
    unsafe extern "C" fn destroy(stop: *mut std::ffi::c_void) {
        // SAFETY: it is the box from below, and the key's destructor runs once.
        (unsafe { Box::from_raw(stop.cast::<Box<dyn Fn()>>()) })();
    }
    let (pool, gate) = (
        sized(0, 1).keep_alive(INSTANT).build().unwrap(),
        Gate::new(),
    );
    let stop = gate.stop();
    let set_key = || {
        let (mut key, stop) = (0, Box::into_raw(Box::new(Box::new(stop) as Box<dyn Fn()>)));
        // SAFETY: both pointers are valid, and `destroy` suits the value.
        unsafe {
            assert_eq!(libc::pthread_key_create(&mut key, Some(destroy)), 0);
            assert_eq!(libc::pthread_setspecific(key, stop.cast()), 0);
        }
    };
    pool.execute(set_key).unwrap();
    gate.await_arrivals(1);
    let dropper = blocked(|| drop(pool));
    assert!(dropper.keeps_waiting());
    gate.open();
    dropper.join();
}

#[apply(watched!)]
fn a_detached_pools_hooks_are_not_dropped_from_a_thread_locals_destructor() {
    thread_local!(static LOG: Vec<u8> = vec![0]);
    for _ in rounds(3000) {
        let (send, receive) = std::sync::mpsc::channel();
        let capture = OnDrop::new(move || send.send(LOG.try_with(|_| ()).is_ok()).unwrap());
        let builder = sized(2, 2).on_thread_start(move || LOG.with(|_| _ = &capture));
        let pool = builder.build().unwrap();
        pool.prestart_core_threads();
        pool.detach();
        assert!(receive.recv().unwrap());
    }
}
