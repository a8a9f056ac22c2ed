//! A panic in user code never shrinks the pool, wedges it, or skips termination.

use crate::prelude::*;

/// A plain panic, one whose payload's destructor panics, and one where that never ends.
const PANICS: [fn(); 3] = [explode, || Bomb(0).throw(), || Bomb(u32::MAX).throw()];

/// Gives a pool of two to `trouble`. Then both its first workers must still work, and it must end.
fn survives(builder: Builder, trouble: impl FnOnce(&ThreadPool)) {
    let (factory, spawns) = (Factory::default(), Counter::new());
    let count = spawns.bump();
    let builder = builder
        .core_threads(2)
        .max_threads(2)
        .spawner(move |worker| {
            count();
            factory.spawn(worker)
        });
    let pool = builder.build().unwrap();
    pool.prestart_core_threads();
    trouble(&pool);
    assert!(pool.wait_idle(FOREVER));
    drop(occupy(&pool, 2));
    assert_eq!((pool.stats().threads, spawns.get()), (2, 2));
    pool.shutdown();
    assert!(pool.await_termination(FOREVER));
    assert_eq!(pool.stats().run_state, RunState::Terminated);
}

#[apply(watched!)]
fn in_a_task() {
    for panic in PANICS {
        survives(ThreadPool::builder(), |pool| {
            let gate = occupy(pool, 2);
            for _ in 0..5 {
                pool.execute(panic).unwrap();
                drop(pool.submit(panic).unwrap());
            }
            gate.open();
            assert!(pool.wait_idle(FOREVER));
            assert_eq!((pool.stats().completed, pool.stats().panicked), (12, 10));
        });
    }
}

#[apply(watched!)]
fn in_each_hook() {
    type SetHook = fn(Builder, fn()) -> Builder;
    let hooks: [SetHook; 6] = [
        Builder::on_thread_start,
        Builder::before_task,
        |builder, panic| builder.after_task(move |_| panic()),
        Builder::on_thread_stop,
        Builder::on_shutdown,
        Builder::on_terminated,
    ];
    for (index, hook) in hooks.into_iter().enumerate() {
        still_alive(format!("hook {index}"));
        for panic in PANICS {
            survives(hook(ThreadPool::builder(), panic), |pool| {
                assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
                assert_eq!((pool.stats().completed, pool.stats().panicked), (1, 0));
            });
        }
    }
}

#[apply(watched!)]
fn in_the_destructor_of_a_capture_or_an_unwanted_result() {
    for panic in PANICS {
        survives(ThreadPool::builder(), |pool| {
            let _gate = occupy(pool, 2);
            pool.execute(OnDrop::new(panic).into_task()).unwrap();
            drop(pool.submit(move || OnDrop::new(panic)).unwrap());
            let cancelled = pool.submit(OnDrop::new(panic).into_task()).unwrap();
            assert!(cancelled.cancel());
            assert!(cancelled.join().unwrap_err().is_cancelled());
        });
    }
}

#[apply(watched!)]
fn in_the_destructor_of_a_discarded_task() {
    for policy in [Saturation::Discard, Saturation::DiscardOldest] {
        for panic in PANICS {
            let builder = ThreadPool::builder().queue(Queue::Bounded(1));
            survives(builder.on_saturation(policy.clone()), |pool| {
                let _gate = occupy(pool, 2);
                for _ in 0..2 {
                    pool.execute(OnDrop::new(panic).into_task()).unwrap();
                    pool.submit(OnDrop::new(panic).into_task()).unwrap();
                }
                assert_eq!(pool.stats().discarded, 3);
            });
        }
    }
}

#[apply(watched!)]
fn in_the_destructor_of_a_drained_task() {
    let pool = ThreadPool::single();
    let gate = occupy(&pool, 1);
    pool.execute(OnDrop::new(explode).into_task()).unwrap();
    let handle = pool.submit(OnDrop::new(explode).into_task()).unwrap();
    let drained = pool.shutdown_now();
    assert!(catch_unwind(AssertUnwindSafe(|| drop(drained))).is_err());
    assert!(handle.join().unwrap_err().is_cancelled());
    gate.open();
    assert!(pool.await_termination(FOREVER));
}

#[apply(watched!)]
fn in_a_waker() {
    for panic in PANICS {
        survives(ThreadPool::builder().queue(Queue::Bounded(1)), |pool| {
            let gate = occupy(pool, 2);
            let mut handle = pool.submit(|| 7).unwrap();
            let mut submit = pin!(pool.execute_async(|| ()));
            assert!(poll(&mut handle, &waker(panic)).is_pending());
            assert!(poll(&mut submit, &waker(panic)).is_pending());
            let behind = blocked_on(pool, |pool| pool.execute_timeout(|| (), FOREVER));
            gate.open();
            assert_eq!(handle.join().unwrap(), 7);
            behind.join().unwrap();
        });
    }
}

#[apply(watched!)]
fn in_a_task_that_a_worker_runs_for_itself() {
    let builder = sized(1, 1).queue(Queue::Bounded(1));
    let pool = builder.on_saturation(Saturation::Block).build().unwrap();
    let outer = inside(&pool, |pool| {
        let joined = pool.submit(explode).unwrap();
        pool.execute(|| Bomb(0).throw()).unwrap();
        joined.join().unwrap_err().is_panic()
    });
    assert!(outer.join().unwrap() && pool.wait_idle(FOREVER));
    assert_eq!((pool.stats().completed, pool.stats().panicked), (3, 2));
}

#[apply(watched!)]
fn in_the_owner_of_the_pool() {
    let (runs, ends) = (Counter::new(), Counter::new());
    let owner = catch_unwind(|| {
        let pool = sized(1, 1)
            .on_shutdown(explode)
            .on_terminated(ends.bump())
            .build()
            .unwrap();
        (0..50).for_each(|_| pool.execute(runs.bump()).unwrap());
        explode();
    });
    assert!(owner.is_err());
    assert_eq!((runs.get(), ends.get()), (50, 1));
}

#[apply(watched!)]
fn in_a_periodic_tasks_last_run_and_in_its_captures_destructor() {
    let (pool, gate) = (ThreadPool::single(), Gate::new());
    let (capture, stop) = (OnDrop::new(explode), gate.stop());
    let task = move || {
        let _capture = &capture;
        stop();
        explode();
    };
    let series = pool
        .schedule_at_fixed_rate(Duration::ZERO, BRIEF, task)
        .unwrap();
    gate.await_arrivals(1);
    series.cancel();
    gate.open();
    assert!(series.wait_timeout(FOREVER));
    assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
}
