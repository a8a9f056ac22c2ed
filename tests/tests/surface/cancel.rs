//! Cancelling a task, and the place in the queue that it leaves.

use crate::prelude::*;

#[apply(watched!)]
fn cancel_frees_the_captures_at_once_and_the_task_never_counts() {
    let hooks = Counter::new();
    let pool = sized(1, 1).before_task(hooks.bump()).build().unwrap();
    let (gate, drops) = (occupy(&pool, 1), Counter::new());
    let handle = pool.submit(drops.bump_on_drop()).unwrap();
    (0..4).for_each(|_| pool.execute(|| ()).unwrap());
    assert!(handle.cancel());
    assert_eq!(drops.get(), 1);
    assert!(handle.is_finished() && handle.cancel());
    gate.open();
    assert!(pool.wait_idle(FOREVER));
    assert_eq!(
        (hooks.get(), pool.stats().completed, drops.get()),
        (5, 5, 1)
    );
    let error = handle.join().unwrap_err();
    assert!(error.is_cancelled() && !error.is_panic());
    assert_eq!(
        error.try_into_panic().unwrap_err().to_string(),
        "task was cancelled"
    );
}

#[apply(watched!)]
fn a_started_task_is_neither_cancelled_nor_interrupted_by_cancel() {
    let pool = ThreadPool::single();
    let gate = Gate::new();
    let handle = pool.submit(gate.then(interrupted)).unwrap();
    gate.await_arrivals(1);
    assert!(!handle.cancel());
    gate.open();
    assert!(handle.wait_timeout(FOREVER) && !handle.cancel());
    assert!(!handle.join().unwrap());
}

#[apply(watched!)]
fn a_first_task_can_be_cancelled_before_its_worker_starts_it() {
    let gate = Gate::new();
    let pool = sized(1, 1).on_thread_start(gate.stop()).build().unwrap();
    let cancelled = pool.submit(|| ()).unwrap().cancel();
    gate.open();
    assert!(cancelled && pool.wait_idle(FOREVER));
    assert_eq!(pool.stats().completed, 0);
}

#[apply(watched!)]
fn a_cancelled_task_makes_room_in_a_full_queue_under_every_policy() {
    for policy in every_policy() {
        still_alive(format!("{policy:?}"));
        let pool = sized(1, 1)
            .queue(Queue::Bounded(5))
            .on_saturation(policy)
            .build()
            .unwrap();
        let (gate, log) = (occupy(&pool, 1), Log::new());
        let handles = [0, 1, 2, 3, 4].map(|n| pool.submit(log.note(n)).unwrap());
        assert!(handles[2].cancel());
        pool.execute(log.note(5)).unwrap();
        assert_eq!(
            reason(pool.try_execute(|| ())),
            Some(RejectReason::Saturated)
        );
        assert!(handles[4].cancel());
        assert_eq!((pool.stats().queued, pool.stats().discarded), (4, 0));
        gate.open();
        assert!(pool.wait_idle(FOREVER));
        assert_eq!(log.take(), [0, 1, 3, 5]);
    }
}

#[apply(watched!)]
fn each_cancel_releases_a_blocked_submitter() {
    let builder = sized(1, 1).queue(Queue::Bounded(9));
    let pool = builder.on_saturation(Saturation::Block).build().unwrap();
    let _gate = occupy(&pool, 1);
    let handles = [(); 9].map(|()| pool.submit(|| ()).unwrap());
    let submitters = [(); 3].map(|()| blocked_on(&pool, |pool| pool.execute(|| ())));
    assert!(handles[3..6].iter().all(TaskHandle::cancel));
    submitters.into_iter().for_each(|call| call.join().unwrap());
    assert_eq!(pool.stats().queued, 9);
}

/// A task that another pool gave back, and its handle.
fn drained() -> (Task, TaskHandle<()>) {
    let pool = ThreadPool::single();
    let _gate = occupy(&pool, 1);
    let handle = pool.submit(|| ()).unwrap();
    (pool.shutdown_now().pop().unwrap(), handle)
}

#[apply(watched!)]
fn a_task_cancelled_between_two_pools_takes_no_place_in_the_second() {
    let builder = sized(1, 1).queue(Queue::Bounded(1));
    let pool = builder
        .on_saturation(Saturation::DiscardOldest)
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    let execute_cancelled = || {
        let (task, handle) = drained();
        assert!(handle.cancel());
        pool.execute_task(task)
    };
    execute_cancelled().unwrap();
    let live = pool.try_submit(|| ()).unwrap();
    execute_cancelled().unwrap();
    gate.open();
    live.join().unwrap();
    pool.shutdown();
    assert_eq!(reason(execute_cancelled()), Some(RejectReason::ShutDown));
}

#[apply(watched!)]
fn a_task_cancelled_while_it_waits_for_room_takes_no_place() {
    let builder = sized(1, 1).queue(Queue::Bounded(1));
    let pool = builder.on_saturation(Saturation::Block).build().unwrap();
    let _gate = occupy(&pool, 1);
    let queued = pool.submit(|| ()).unwrap();
    let (task, handle) = drained();
    let submitter = blocked_on(&pool, |pool| pool.execute_task(task));
    assert!(handle.cancel() && queued.cancel());
    submitter.join().unwrap();
    pool.try_execute(|| ()).unwrap();
}

#[apply(watched!)]
fn shutdown_now_leaves_out_cancelled_tasks() {
    let pool = ThreadPool::single();
    let (_gate, log) = (occupy(&pool, 1), Log::new());
    let handles = [0, 1, 2, 3, 4].map(|n| pool.submit(log.note(n)).unwrap());
    assert!(handles[1].cancel());
    let tasks = pool.shutdown_now();
    assert_eq!(tasks.len(), 4);
    assert!(handles[3].cancel());
    tasks.into_iter().for_each(Task::run);
    assert_eq!(log.take(), [0, 2, 4]);
}

#[apply(watched!)]
fn cancel_races_the_start_and_tells_the_truth() {
    let pool = ThreadPool::fixed(2).unwrap();
    for mut rng in rounds(300) {
        let gate = occupy(&pool, 2);
        let runs = [(); 64].map(|()| Counter::new());
        let handles = runs
            .each_ref()
            .map(|runs| pool.submit(runs.bump()).unwrap());
        let cancel_all = || handles.each_ref().map(TaskHandle::cancel);
        let (first, second) = race(&mut rng, cancel_all, || {
            gate.open();
            cancel_all()
        });
        assert!(pool.wait_idle(FOREVER));
        assert_eq!(first, second);
        assert_eq!(
            runs.map(|runs| runs.get()),
            first.map(|cancelled| usize::from(!cancelled))
        );
        assert_eq!(handles.map(|handle| handle.join().is_err()), first);
    }
}

#[apply(watched!)]
fn a_submitter_that_a_cancel_wakes_finds_it_counted() {
    let pool = sized(1, 1).queue(Queue::Bounded(1)).build().unwrap();
    let (_gate, queued) = (occupy(&pool, 1), pool.submit(|| ()).unwrap());
    let (seen, own) = (Log::new(), pool.handle());
    let waker = waker(seen.record(move || own.stats().cancelled));
    let mut waiting = Box::pin(pool.execute_async(|| ()));
    assert!(poll(&mut waiting, &waker).is_pending() && queued.cancel());
    assert_eq!(seen.take(), [1]);
}
