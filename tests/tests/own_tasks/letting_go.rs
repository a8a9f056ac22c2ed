//! `detach` and `shutdown_timeout`: ending a pool without waiting for it, or not for long.

use std::sync::mpsc;

use crate::dropping::once_shut_down;
use crate::prelude::*;

#[apply(watched!)]
fn detach_returns_while_tasks_run_and_are_queued_and_all_of_them_run() {
    let (pool, runs) = (ThreadPool::fixed(2).unwrap(), Counter::new());
    let (gate, handle) = (occupy(&pool, 2), pool.handle());
    (0..100).for_each(|_| pool.execute(runs.bump()).unwrap());
    let run = runs.bump();
    let own = once_shut_down(&pool, |pool| pool.execute(run));
    pool.detach();
    assert_eq!(reason(handle.execute(|| ())), Some(RejectReason::ShutDown));
    assert!(handle.is_shutdown() && !handle.is_terminated());
    gate.open();
    assert!(handle.await_termination(FOREVER));
    own.join().unwrap().unwrap();
    assert_eq!(runs.get(), 101);
}

#[apply(watched!)]
fn a_detached_pool_ends_by_itself_and_frees_its_threads_and_hooks() {
    for workers_started in [0, 4] {
        let (exits, ends) = (Counter::new(), Counter::new());
        let (exit, held) = (exits.bump(), OnDrop::new(ends.bump()));
        let builder = sized(4, 4).on_thread_start(move || at_thread_exit(exit.clone()));
        let builder = builder.before_task(move || _ = &held);
        let pool = builder.on_terminated(ends.bump()).build().unwrap();
        let gate = occupy(&pool, workers_started);
        pool.detach();
        gate.open();
        until("all has ended", || {
            (exits.get(), ends.get()) == (workers_started, 2)
        });
    }
}

#[apply(watched!)]
fn tasks_may_panic_after_their_pool_is_detached() {
    let (pool, gate) = (ThreadPool::fixed(4).unwrap(), Gate::new());
    let handle = pool.handle();
    (0..8).for_each(|_| pool.execute(gate.then(explode)).unwrap());
    pool.detach();
    gate.open();
    assert!(handle.await_termination(FOREVER));
    assert_eq!(handle.stats().panicked, 8);
}

#[apply(watched!)]
fn a_task_may_wait_for_what_follows_the_detach() {
    let (pool, (send, receive)) = (ThreadPool::single(), mpsc::sync_channel(0));
    let echo = pool.submit(move || receive.recv()).unwrap();
    pool.detach();
    send.send(7).unwrap();
    assert_eq!(echo.join().unwrap(), Ok(7));
}

#[apply(watched!)]
fn a_detached_pool_may_keep_tasks_that_never_end() {
    let pool = ThreadPool::fixed(2).unwrap();
    let (_gate, handle) = (occupy(&pool, 2), pool.handle());
    let queued = pool.submit(|| ()).unwrap();
    pool.detach();
    assert!(!handle.wait_idle(BRIEF) && !queued.is_finished());
    assert_eq!((handle.stats().active, handle.stats().queued), (2, 1));
}

#[apply(watched!)]
fn async_code_detaches_and_awaits_the_end_without_blocking_its_thread() {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(async {
        let (pool, gate) = (ThreadPool::single(), Gate::new());
        let (handle, task) = (pool.handle(), pool.submit(gate.stop()).unwrap());
        pool.detach();
        let end = tokio::spawn(async move { handle.terminated().await });
        tokio::spawn(async move { gate.open() });
        end.await.unwrap();
        assert!(task.is_finished());
    });
}

#[apply(watched!)]
fn shutdown_timeout_is_a_drop_if_the_work_ends_in_time() {
    for timeout in [LIMIT, FOREVER] {
        let (runs, exits) = (Counter::new(), Counter::new());
        let (run, exit) = (runs.bump(), exits.bump());
        let builder = sized(1, 1).on_thread_start(move || at_thread_exit(exit.clone()));
        let pool = builder.build().unwrap();
        let own = once_shut_down(&pool, |pool| pool.execute(run).map(|()| interrupted()));
        pool.shutdown_timeout(timeout).unwrap();
        assert!(!own.join().unwrap().unwrap());
        assert_eq!((runs.get(), exits.get()), (1, 1));
    }
}

#[apply(watched!)]
fn shutdown_timeout_then_stops_the_pool_and_hands_back_its_tasks() {
    let (pool, log) = (ThreadPool::fixed(2).unwrap(), Log::new());
    let (deaf, handle) = (occupy(&pool, 1), pool.handle());
    let nap = pool.submit(|| sleep(FOREVER)).unwrap();
    pool.execute(log.note("queued")).unwrap();
    let delayed = pool.schedule(LIMIT * 2, log.note("delayed")).unwrap();
    let start = Instant::now();
    let unfinished = pool.shutdown_timeout(BRIEF).unwrap_err();
    assert!(start.elapsed() >= BRIEF && !handle.is_terminated());
    assert_eq!(
        unfinished.to_string(),
        "the pool did not finish in time; unstarted tasks: 2"
    );
    assert_eq!(nap.join().unwrap(), Err(Interrupted));
    unfinished.into_tasks().into_iter().for_each(Task::run);
    assert!(delayed.join().is_ok() && log.take() == ["queued", "delayed"]);
    deaf.open();
    assert!(handle.await_termination(FOREVER));
}

#[apply(watched!)]
fn shutdown_timeout_outlasts_no_slow_hook_or_destructor() {
    type Delay = fn(Builder, Box<dyn Fn() + Send + Sync>) -> Builder;
    let delays: [Delay; 2] = [Builder::on_thread_stop, |builder, wait| {
        let wait = Arc::new(wait);
        builder.on_thread_start(move || {
            let wait = Arc::clone(&wait);
            at_thread_exit(move || wait());
        })
    }];
    for delay in delays {
        let gate = Gate::new();
        let pool = delay(sized(1, 1), Box::new(gate.stop())).build().unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        let unstarted = pool.shutdown_timeout(BRIEF).map_err(Unfinished::into_tasks);
        assert!(unstarted.err().is_none_or(|tasks| tasks.is_empty()));
        gate.await_arrivals(1);
    }
}

#[apply(watched!)]
fn shutdown_timeout_from_the_pools_own_task_does_not_wait() {
    let pool = ThreadPool::single();
    let (handle, runs) = (pool.handle(), Counter::new());
    let run = runs.bump();
    let task = handle.submit(move || {
        pool.execute(run).unwrap();
        pool.shutdown_timeout(FOREVER)
    });
    task.unwrap().join().unwrap().unwrap();
    assert!(handle.await_termination(FOREVER));
    assert_eq!(runs.get(), 1);
}
