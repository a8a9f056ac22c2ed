//! A drop lets the work finish, `shutdown` keeps Java's meaning, and a drop during a panic does not
//! hang.

use std::sync::Barrier;

use crate::prelude::*;

/// Runs `task` on a worker of `pool`, once the pool is shut down or dropped.
pub fn once_shut_down<T: Send + 'static>(
    pool: &Handle,
    task: impl FnOnce(Handle) -> T + Send + 'static,
) -> TaskHandle<T> {
    inside(pool, |pool| {
        until("the pool is shut down", || pool.is_shutdown());
        task(pool)
    })
}

fn drop_during_a_panic(pool: ThreadPool) {
    let failed = catch_unwind(move || {
        let _owned = pool;
        explode();
    });
    assert!(failed.is_err());
}

#[apply(watched!)]
fn a_drop_refuses_outsiders_at_once_and_releases_those_who_wait() {
    let ((pool, gate), other) = (full(Saturation::Block), ThreadPool::single());
    let (handle, waiter) = (pool.handle(), blocked_on(&pool, |pool| pool.execute(|| ())));
    let dropping = blocked(|| drop(pool));
    assert_eq!(reason(waiter.join()), Some(RejectReason::ShutDown));
    assert!(handle.is_shutdown() && !handle.is_terminated());
    assert_eq!(reason(handle.execute(|| ())), Some(RejectReason::ShutDown));
    let from_another_pool = other.submit(move || reason(handle.execute(|| ())));
    let refused = from_another_pool.unwrap().join().unwrap();
    assert_eq!(refused, Some(RejectReason::ShutDown));
    gate.open();
    dropping.join();
}

#[apply(watched!)]
fn a_dropped_pools_tasks_may_submit_in_every_way() {
    let (pool, runs) = (ThreadPool::fixed(2).unwrap(), Counter::new());
    let run = runs.bump();
    let task = once_shut_down(&pool, move |pool| {
        pool.execute(run.clone())?;
        pool.try_execute(run.clone())?;
        pool.execute_timeout(run.clone(), BRIEF)?;
        pollster::block_on(pool.execute_async(run.clone()))?;
        pool.invoke_all([run.clone()])?;
        pool.schedule(BRIEF, run.clone())?;
        pool.scope(|scope| scope.execute(run)).unwrap();
        Ok::<_, Rejected>(())
    });
    drop(pool);
    task.join().unwrap().unwrap();
    assert_eq!(runs.get(), 7);
}

#[apply(watched!)]
fn a_dropped_pool_starts_workers_as_a_running_one_does() {
    let elastic = sized(0, 4).growth(Growth::ThreadsFirst);
    for builder in [sized(4, 4), elastic, sized(1, 4).queue(Queue::Handoff)] {
        still_alive(format!("{builder:?}"));
        let pool = builder.build().unwrap();
        let task = once_shut_down(&pool, |pool| {
            let all_four = Arc::new(Barrier::new(4));
            for barrier in [(); 3].map(|()| Arc::clone(&all_four)) {
                pool.execute(move || _ = barrier.wait()).unwrap();
            }
            all_four.wait();
        });
        drop(pool);
        task.join().unwrap();
    }
}

#[apply(watched!)]
fn a_dropped_pool_keeps_its_idle_workers() {
    let (starts, stops) = (Counter::new(), Counter::new());
    let builder = sized(3, 3).on_thread_start(starts.bump());
    let pool = builder.on_thread_stop(stops.bump()).build().unwrap();
    pool.prestart_core_threads();
    let stopped = stops.clone();
    let task = once_shut_down(&pool, move |pool| {
        thread::sleep(BRIEF);
        let elsewhere = pool.submit(|| ()).unwrap().wait_timeout(FOREVER);
        (elsewhere, pool.stats().threads, stopped.get())
    });
    drop(pool);
    assert_eq!(task.join().unwrap(), (true, 3, 0));
    assert_eq!((starts.get(), stops.get()), (3, 3));
}

#[apply(watched!)]
fn a_dropped_pool_keeps_its_bound_and_policy_for_its_tasks() {
    let pool = sized(1, 1).queue(Queue::Bounded(2)).build().unwrap();
    let task = once_shut_down(&pool, |pool| [(); 3].map(|()| reason(pool.execute(|| ()))));
    drop(pool);
    let third = Some(RejectReason::Saturated);
    assert_eq!(task.join().unwrap(), [None, None, third]);
}

#[apply(watched!)]
fn a_drop_races_the_last_task_that_submits() {
    fn chain(pool: Handle, left: u32, runs: Counter) {
        runs.next();
        if left > 0 {
            drop(inside(&pool, move |pool| chain(pool, left - 1, runs)));
        }
    }
    for mut rng in rounds(500) {
        let (queue, growth) = rng.choice(every_shape()).unwrap();
        let builder = blocking(3, queue).growth(growth).keep_alive(INSTANT);
        let pool = builder.core_threads(rng.usize(..4)).build().unwrap();
        let (runs, length) = (Counter::new(), rng.u32(..6));
        let counter = runs.clone();
        drop(inside(&pool, move |pool| chain(pool, length, counter)));
        drop(pool);
        assert_eq!(runs.get(), length as usize + 1);
    }
}

#[apply(watched!)]
fn after_shutdown_a_running_task_can_still_complete_a_scope_or_a_batch() {
    for policy in every_policy() {
        still_alive(format!("{policy:?}"));
        let builder = sized(1, 2).queue(Queue::Bounded(1)).on_saturation(policy);
        let (pool, runs) = (builder.build().unwrap(), Counter::new());
        let run = runs.bump();
        let task = once_shut_down(&pool, move |pool| {
            pool.scope(|scope| {
                let nested = || scope.execute(&run).unwrap();
                (0..10).for_each(|_| scope.execute(nested).unwrap());
            });
            let all = pool.invoke_all(vec![run; 10]).unwrap();
            let any = pool.invoke_any([Err(()), Ok(7)].map(|result| move || result));
            (all.into_iter().flatten().count(), any.unwrap())
        });
        pool.shutdown();
        assert_eq!((task.join().unwrap(), runs.get()), ((10, 7), 20));
    }
}

#[apply(watched!)]
fn a_drop_and_a_shutdown_in_either_order_refuse_the_pools_tasks() {
    for shutdown_first in [true, false] {
        let (pool, gate) = (ThreadPool::single(), Gate::new());
        let (handle, own) = (pool.handle(), pool.handle());
        let task = pool.submit(gate.then(move || reason(own.execute(|| ()))));
        if shutdown_first {
            handle.shutdown();
        }
        pool.detach();
        if !shutdown_first {
            handle.shutdown();
        }
        gate.open();
        let refused = task.unwrap().join().unwrap();
        assert_eq!(refused, Some(RejectReason::ShutDown), "{shutdown_first}");
        assert!(handle.await_termination(FOREVER));
    }
}

#[apply(watched!)]
fn shutdown_now_ends_a_drop_that_would_last_for_ever() {
    fn tick(pool: Handle) {
        drop(pool.clone().execute(|| tick(pool)));
    }
    let pool = ThreadPool::fixed(2).unwrap();
    let handle = pool.handle();
    drop(inside(&pool, tick));
    let dropping = blocked(|| drop(pool));
    assert!(dropping.keeps_waiting());
    drop(handle.shutdown_now());
    dropping.join();
}

#[apply(watched!)]
fn a_drop_during_a_panic_interrupts_every_task_running_or_yet_to_start() {
    for shutdown_first in [false, true] {
        let (pool, seen) = (ThreadPool::fixed(2).unwrap(), Log::new());
        let nap = || sleep(FOREVER);
        let handles = [(); 3].map(|()| {
            pool.execute(seen.record(nap)).unwrap();
            pool.submit(nap).unwrap()
        });
        if shutdown_first {
            pool.shutdown();
        }
        drop_during_a_panic(pool);
        let joined = handles.map(|handle| handle.join().unwrap());
        assert_eq!([&seen.take()[..], &joined].concat(), [Err(Interrupted); 6]);
    }
}

#[apply(watched!)]
fn a_drop_during_a_panic_refuses_every_submission() {
    let pool = ThreadPool::single();
    let task = once_shut_down(&pool, |pool| {
        [
            reason(pool.execute(|| ())),
            reason(pool.invoke_all([|| ()])),
            reason(pool.schedule(BRIEF, || ())),
            pool.scope(|scope| scope.execute(|| ()).err()),
        ]
    });
    drop_during_a_panic(pool);
    assert_eq!(task.join().unwrap(), [Some(RejectReason::ShutDown); 4]);
}

#[apply(watched!)]
fn a_drop_during_a_panic_ends_endless_producers() {
    let producers: [fn(Handle); 3] = [
        |pool| while pool.execute(|| _ = sleep(FOREVER)).is_ok() {},
        |pool| pool.scope(|scope| while scope.execute(|| _ = sleep(FOREVER)).is_ok() {}),
        |pool| drop(pool.invoke_all(std::iter::repeat(|| sleep(FOREVER)))),
    ];
    for producer in producers {
        let pool = blocking(2, Queue::Bounded(2)).build().unwrap();
        let task = inside(&pool, producer);
        await_submitters(&pool, 1);
        drop_during_a_panic(pool);
        task.join().unwrap();
    }
}

#[apply(watched!)]
fn a_drop_during_a_panic_cancels_timers() {
    const HOUR: Duration = Duration::from_secs(3600);
    let (pool, drops) = (ThreadPool::single(), Counter::new());
    let delayed = pool.schedule(HOUR, || ()).unwrap();
    let held = OnDrop::new(drops.bump());
    let periodic = pool.schedule_at_fixed_rate(HOUR, HOUR, move || _ = &held);
    drop_during_a_panic(pool);
    assert!(delayed.join().unwrap_err().is_cancelled() && periodic.is_ok());
    assert_eq!(drops.get(), 1);
}
