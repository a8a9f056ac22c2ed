//! When each hook runs, and on which thread.

use crate::prelude::*;

fn logging(log: &Log<&'static str>) -> Builder {
    let after = log.clone();
    sized(1, 1)
        .on_thread_start(log.note("start"))
        .before_task(log.note("before"))
        .after_task(move |outcome| match outcome {
            Outcome::Completed => after.push("completed"),
            Outcome::Panicked => after.push("panicked"),
        })
        .on_thread_stop(log.note("stop"))
}

#[apply(watched!)]
fn hooks_surround_each_task_of_execute_and_submit_alike() {
    let log = Log::new();
    let pool = logging(&log).build().unwrap();
    pool.execute(log.note("task")).unwrap();
    pool.execute(explode).unwrap();
    pool.submit(log.note("task")).unwrap();
    pool.submit(explode).unwrap();
    drop(pool);
    let pair = ["before", "task", "completed", "before", "panicked"];
    assert_eq!(
        log.take(),
        [&["start"][..], &pair, &pair, &["stop"]].concat()
    );
}

#[apply(watched!)]
fn a_workers_hooks_run_on_its_thread() {
    let log = Log::new();
    let after = log.record(here);
    let builder = sized(1, 1)
        .on_thread_start(log.record(here))
        .on_thread_stop(log.record(here));
    let pool = builder
        .before_task(log.record(here))
        .after_task(move |_| after())
        .build()
        .unwrap();
    let worker = pool.submit(here).unwrap().join().unwrap();
    drop(pool);
    assert_ne!(worker, here());
    assert_eq!(log.take(), [worker; 4]);
}

#[apply(watched!)]
fn a_task_that_its_caller_runs_has_no_hooks() {
    let log = Log::new();
    let builder = logging(&log).queue(Queue::Handoff);
    let pool = builder
        .on_saturation(Saturation::CallerRuns)
        .build()
        .unwrap();
    let _gate = occupy(&pool, 1);
    pool.execute(log.note("task")).unwrap();
    assert_eq!(log.take(), ["start", "before", "task"]);
}

#[apply(watched!)]
fn every_worker_that_starts_stops() {
    let (starts, stops) = (Counter::new(), Counter::new());
    let builder = sized(0, 1)
        .keep_alive(INSTANT)
        .on_thread_start(starts.bump());
    let pool = builder.on_thread_stop(stops.bump()).build().unwrap();
    for workers in 1..=5 {
        pool.execute(|| ()).unwrap();
        until("the worker stops", || {
            stops.get() >= workers && pool.stats().threads == 0
        });
    }
    drop(pool);
    assert_eq!(starts.get(), stops.get());
}

#[apply(watched!)]
fn the_run_state_only_advances() {
    let (late, log) = (Late::default(), Log::new());
    let state = || log.record(late.with(|pool| pool.stats().run_state));
    let pool = late.build(sized(1, 1).on_shutdown(state()).on_terminated(state()));
    let gate = occupy(&pool, 1);
    assert!(!pool.is_shutdown());
    pool.shutdown();
    assert_eq!(log.take(), [RunState::Shutdown]);
    drop(pool.shutdown_now());
    pool.shutdown();
    assert_eq!(pool.stats().run_state, RunState::Stop);
    assert!(pool.is_shutdown() && !pool.is_terminated());
    gate.open();
    assert!(pool.await_termination(FOREVER) && pool.is_terminated());
    assert!(pool.shutdown_now().is_empty());
    assert_eq!(log.take(), [RunState::Tidying]);
    assert_eq!(
        (pool.stats().run_state, pool.stats().threads),
        (RunState::Terminated, 0)
    );
}

#[apply(watched!)]
fn a_second_shutdown_does_not_let_on_terminated_overtake_on_shutdown() {
    let (gate, ends) = (Gate::new(), Counter::new());
    let builder = sized(1, 1).on_shutdown(gate.stop());
    let (pool, gate) = (builder.on_terminated(ends.bump()).build().unwrap(), gate);
    let first = blocked_on(&pool, |pool| pool.shutdown());
    gate.await_arrivals(1);
    drop(pool.shutdown_now());
    assert_eq!(ends.get(), 0);
    gate.open();
    assert!(pool.await_termination(FOREVER));
    assert_eq!(ends.get(), 1);
    first.join();
}

#[apply(watched!)]
fn racing_shutdowns_run_each_hook_once_and_in_order() {
    for mut rng in rounds(500) {
        let log = Log::new();
        let workers = rng.usize(..3);
        let builder = sized(workers, 2).on_shutdown(log.note("shutdown"));
        let pool = builder
            .on_terminated(log.note("terminated"))
            .build()
            .unwrap();
        pool.prestart_core_threads();
        race(&mut rng, || pool.shutdown(), || pool.shutdown_now());
        assert!(pool.await_termination(FOREVER));
        assert_eq!(log.take(), ["shutdown", "terminated"]);
    }
}
