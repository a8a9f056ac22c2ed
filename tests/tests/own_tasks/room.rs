//! A worker waits for room as long as others make room, and goes beyond a chosen bound only in a
//! gridlock.

use pollster::block_on;

use crate::prelude::*;

/// Long enough for an elastic queue to stretch many times.
const A_WHILE: Duration = Duration::from_millis(200);

#[apply(watched!)]
fn an_endless_producer_keeps_the_bound() {
    const TASKS: usize = scaled(200_000, 200);
    let pool = blocking(3, Queue::Bounded(64)).build().unwrap();
    let producer = inside(&pool, |pool| {
        let queued = (0..TASKS).map(|_| pool.execute(|| ()).map(|()| pool.stats().queued));
        queued.map(Result::unwrap).max().unwrap()
    });
    assert!(producer.join().unwrap() <= 64);
}

#[apply(watched!)]
fn a_time_limit_rejects_at_its_deadline_rather_than_go_beyond_the_bound() {
    for threads in [1, 2] {
        let pool = blocking(threads, Queue::Bounded(1)).build().unwrap();
        let _gate = occupy(&pool, threads - 1);
        let task = inside(&pool, |pool| {
            pool.execute(|| ()).unwrap();
            let start = Instant::now();
            let rejected = reason(pool.execute_timeout(|| (), A_WHILE));
            (rejected, start.elapsed() >= A_WHILE)
        });
        assert_eq!(task.join().unwrap(), (Some(RejectReason::Saturated), true));
    }
}

#[apply(watched!)]
fn other_policies_apply_to_a_task_as_to_anyone() {
    let outcome = |policy| {
        let builder = sized(1, 1).queue(Queue::Bounded(1)).on_saturation(policy);
        let pool = builder.build().unwrap();
        let task = inside(&pool, |pool| {
            (0..3).for_each(|_| drop(pool.execute(|| ())));
            let stats = pool.stats();
            (stats.queued, stats.rejected, stats.discarded)
        });
        task.join().unwrap()
    };
    assert_eq!(outcome(Saturation::Abort), (1, 2, 0));
    assert_eq!(outcome(Saturation::Discard), (1, 0, 2));
    assert_eq!(outcome(Saturation::DiscardOldest), (1, 0, 2));
}

#[apply(watched!)]
fn outsiders_keep_the_bound_while_a_task_is_beyond_it_and_afterwards() {
    let (pool, producer) = (blocking(1, Queue::Bounded(4)).build().unwrap(), Gate::new());
    let stop = producer.stop();
    drop(inside(&pool, move |pool| {
        (0..8).for_each(|_| pool.execute(|| ()).unwrap());
        stop();
    }));
    producer.await_arrivals(1);
    assert_eq!(
        reason(pool.try_execute(|| ())),
        Some(RejectReason::Saturated)
    );
    let outsider = blocked_on(&pool, |pool| pool.execute(|| ()));
    thread::sleep(A_WHILE);
    assert!(outsider.keeps_waiting() && pool.stats().queued == 8);
    drop(producer);
    outsider.join().unwrap();
    assert!(pool.wait_idle(FOREVER));
    let _gate = occupy(&pool, 1);
    assert_eq!(
        (0..9).filter(|_| pool.try_execute(|| ()).is_ok()).count(),
        4
    );
}

#[apply(watched!)]
fn a_pipeline_keeps_the_bound_of_its_stopped_stage_exactly() {
    let ways: [fn(&Handle); 5] = [
        |next| (0..20).for_each(|_| next.execute(|| ()).unwrap()),
        |next| (0..20).for_each(|_| block_on(next.execute_async(|| ())).unwrap()),
        |next| next.scope(|scope| (0..20).for_each(|_| scope.execute(|| ()).unwrap())),
        |next| drop(next.invoke_all([|| (); 20]).unwrap()),
        |next| drop(next.invoke_any([|| Err::<(), ()>(()); 20]).unwrap_err()),
    ];
    let first = blocking(ways.len(), Queue::Bounded(1)).build().unwrap();
    let second = blocking(2, Queue::Bounded(4)).build().unwrap();
    let gate = occupy(&second, 2);
    for feed in ways {
        let next = second.handle();
        first.execute(move || feed(&next)).unwrap();
    }
    await_submitters(&second, ways.len());
    thread::sleep(A_WHILE);
    // The queue, the scope and the two batches each have the bound.
    assert_eq!(second.stats().queued, 4 * 4);
    gate.open();
    drop(first);
    assert!(second.wait_idle(FOREVER));
    assert_eq!(second.stats().completed, 102);
}

#[apply(watched!)]
fn a_pipeline_of_three_keeps_its_bounds_while_it_flows() {
    fn stage(pools: Arc<[Handle]>, index: usize, longest: Log<usize>) {
        let Some(next) = pools.get(index) else { return };
        for _ in 0..20 {
            let (pools, log) = (Arc::clone(&pools), longest.clone());
            next.execute(move || stage(pools, index + 1, log)).unwrap();
            longest.push(next.stats().queued);
        }
    }
    let pools = [(); 3].map(|()| blocking(2, Queue::Bounded(3)).build().unwrap());
    let lengths = Log::new();
    stage(
        pools.iter().map(ThreadPool::handle).collect(),
        0,
        lengths.clone(),
    );
    // In the order of the stages, since a dropped pool refuses the tasks of another.
    pools.into_iter().for_each(drop);
    let lengths = lengths.take();
    assert_eq!((lengths.len(), lengths.iter().max()), (8420, Some(&3)));
}

#[apply(watched!)]
fn a_ring_may_be_closed_by_a_join() {
    let [front, back] = [(); 2].map(|()| elastic(1, 1).build().unwrap());
    let (back_handle, runs) = (back.handle(), Counter::new());
    let run = runs.bump();
    let task = inside(&front, move |front| {
        let reply = move || (0..5).try_for_each(|_| front.execute(run.clone()));
        back_handle.submit(reply).unwrap().join().unwrap()
    });
    task.join().unwrap().unwrap();
    drop(front);
    assert_eq!(runs.get(), 5);
}

#[apply(watched!)]
fn a_ring_may_be_closed_by_a_scope_or_a_batch() {
    type Call = Box<dyn FnOnce() + Send>;
    let ways: [fn(&Handle, Call); 3] = [
        |back, call| back.scope(|scope| scope.execute(call).unwrap()),
        |back, call| drop(back.invoke_all([call]).unwrap()),
        |back, call| {
            let attempt = || {
                call();
                Ok::<(), ()>(())
            };
            back.invoke_any([attempt]).unwrap();
        },
    ];
    for (index, wait_for) in ways.into_iter().enumerate() {
        still_alive(format!("way {index}"));
        let [front, back] = [(); 2].map(|()| elastic(1, 1).build().unwrap());
        let (back_handle, runs) = (back.handle(), Counter::new());
        let run = runs.bump();
        let task = inside(&front, move |front| {
            let reply = move || (0..5).for_each(|_| front.execute(run.clone()).unwrap());
            wait_for(&back_handle, Box::new(reply));
        });
        task.join().unwrap();
        drop(front);
        assert_eq!(runs.get(), 5);
    }
}

#[apply(watched!)]
fn hooks_get_room_too() {
    type SetHook = fn(Builder, Box<dyn Fn() + Send + Sync>) -> Builder;
    let hooks: [SetHook; 4] = [
        Builder::on_thread_start,
        Builder::before_task,
        |builder, hook| builder.after_task(move |_| hook()),
        |builder, hook| builder.on_panic(move |_| hook()),
    ];
    for set_hook in hooks {
        let (late, calls, runs) = (Late::default(), Counter::new(), Counter::new());
        let run = runs.bump();
        let burst = late.with(move |pool| {
            if calls.next() == 0 {
                (0..10).for_each(|_| pool.execute(run.clone()).unwrap());
            }
        });
        let pool = late.build(set_hook(blocking(1, Queue::Bounded(1)), Box::new(burst)));
        pool.execute(explode).unwrap();
        until("the hook's tasks have run", || runs.get() == 10);
    }
}

#[apply(watched!)]
fn one_task_may_await_room_for_many_at_once() {
    for threads in [1, 2] {
        // Beside a worker that is stuck, only an elastic queue gives room.
        let pool = if threads == 1 {
            sized(1, 1).queue(Queue::Bounded(2))
        } else {
            elastic(2, 2)
        };
        let (pool, runs) = (pool.build().unwrap(), Counter::new());
        let (_stuck, run) = (occupy(&pool, threads - 1), runs.bump());
        let task = inside(&pool, move |pool| {
            let mut waiting =
                Vec::from_iter((0..12).map(|_| Box::pin(pool.execute_async(run.clone()))));
            block_on(std::future::poll_fn(|context| {
                waiting.retain_mut(|future| poll(future, context.waker()).is_pending());
                match waiting.is_empty() {
                    true => Poll::Ready(()),
                    false => Poll::Pending,
                }
            }));
        });
        task.join().unwrap();
        until("they have run", || runs.get() == 12);
    }
}

#[apply(watched!)]
fn a_future_that_a_task_left_pending_does_not_lift_the_bound() {
    const TASKS: usize = scaled(100_000, 1000);
    let pool = blocking(2, Queue::Bounded(8)).build().unwrap();
    let stuck = occupy(&pool, 1);
    let left = inside(&pool, |pool| {
        while pool.try_execute(|| ()).is_ok() {}
        let mut future = Box::pin(async move { pool.execute_async(|| ()).await });
        poll(&mut future, Waker::noop())
            .is_pending()
            .then_some(future)
    });
    let _pending = left.join().unwrap().unwrap();
    // The producer must be on the other worker, which is not the one that polled.
    let parked = occupy(&pool, 1);
    let producer = inside(&pool, |pool| {
        let queued = (0..TASKS).map(|_| pool.execute(|| ()).map(|()| pool.stats().queued));
        queued.map(Result::unwrap).max().unwrap()
    });
    stuck.open();
    await_submitters(&pool, 2);
    parked.open();
    let longest = producer.join().unwrap();
    assert!(longest < scaled(2000, 500), "{longest} tasks were queued");
}

#[apply(watched!)]
fn a_pool_that_shrinks_to_its_waiting_worker_admits_its_task() {
    let pool = blocking(2, Queue::Bounded(1)).build().unwrap();
    let other = occupy(&pool, 1);
    let task = inside(&pool, |pool| {
        (0..scaled(10_000, 20)).try_for_each(|_| pool.execute(|| ()))
    });
    pool.resize(1, 1).unwrap();
    other.open();
    task.join().unwrap().unwrap();
}
