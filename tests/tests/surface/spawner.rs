//! Thread factories that are unusual, or wrong. Promise 1 covers what a refusal does to tasks.

use std::error::Error;

use crate::prelude::*;

/// A spawner that keeps its workers for the test to run, and answers with `answer`.
fn keeping(workers: &Log<Worker>, answer: fn() -> io::Result<()>) -> Builder {
    let workers = workers.clone();
    sized(1, 1).name("kept").spawner(move |worker| {
        workers.push(worker);
        answer()
    })
}

fn refuse() -> io::Result<()> {
    Err(io::Error::other("no threads today"))
}

#[apply(watched!)]
fn each_kind_of_failed_start_returns_the_task_and_the_cause() {
    type Spawner = fn(Worker) -> io::Result<()>;
    let spawners: [(Spawner, &str); 4] = [
        (|_| refuse(), "no threads today"),
        (|_| Ok(()), "the spawner dropped the worker"),
        (|_| panic!("planned"), "the spawner panicked"),
        (|_| std::panic::panic_any(Bomb(1)), "the spawner panicked"),
    ];
    for (spawner, cause) in spawners {
        let (runs, starts) = (Counter::new(), Counter::new());
        let pool = sized(2, 2)
            .spawner(spawner)
            .on_thread_start(starts.bump())
            .build()
            .unwrap();
        let rejected = pool.execute(runs.bump()).unwrap_err();
        assert_eq!(rejected.reason(), RejectReason::SpawnFailed);
        assert_eq!(rejected.source().unwrap().to_string(), cause);
        assert_eq!(pool.prestart_core_threads(), 0);
        let stats = pool.stats();
        assert_eq!(
            (stats.threads, stats.largest, stats.queued, stats.rejected),
            (0, 0, 0, 1)
        );
        assert!(pool.wait_idle(Duration::ZERO));
        assert_eq!((runs.get(), starts.get()), (0, 0));
        rejected.into_task().run();
        assert_eq!(runs.get(), 1);
    }
}

#[apply(watched!)]
fn a_delayed_worker_holds_back_idleness_and_termination() {
    let (workers, log) = (Log::new(), Log::new());
    let pool = keeping(&workers, || Ok(())).build().unwrap();
    (0..3).for_each(|n| pool.execute(log.note(n)).unwrap());
    pool.shutdown();
    let early = pool.wait_idle(BRIEF) || pool.await_termination(BRIEF);
    let worker = workers.take().pop().unwrap();
    let name = worker.name().to_owned();
    worker.run();
    assert!(!early && pool.is_terminated());
    assert_eq!(
        (name.as_str(), log.take()),
        ("kept-thread-1", vec![0, 1, 2])
    );
}

#[apply(watched!)]
fn a_worker_that_runs_after_its_spawner_reported_failure_does_nothing() {
    let (workers, runs) = (Log::new(), Counter::new());
    let pool = keeping(&workers, refuse)
        .on_thread_start(runs.bump())
        .build()
        .unwrap();
    assert_eq!(
        reason(pool.execute(runs.bump())),
        Some(RejectReason::SpawnFailed)
    );
    workers.take().pop().unwrap().run();
    assert_eq!((runs.get(), pool.stats().threads), (0, 0));
}

#[apply(watched!)]
fn a_spawner_that_starts_the_thread_and_reports_failure_runs_the_task_at_most_once() {
    for mut rng in rounds(500) {
        let delay = rng.usize(..3);
        let spawner = move |worker: Worker| {
            thread::spawn(|| worker.run());
            (0..delay).for_each(|_| thread::yield_now());
            refuse()
        };
        let (pool, runs) = (
            sized(1, 1).spawner(spawner).build().unwrap(),
            Counter::new(),
        );
        let accepted = pool.execute(runs.bump()).is_ok();
        drop(pool);
        assert_eq!(runs.get(), usize::from(accepted));
    }
}

#[apply(watched!)]
fn a_spawner_may_run_the_worker_on_the_callers_thread() {
    let builder = sized(0, 1).keep_alive(INSTANT).spawner(|worker| {
        worker.run();
        Ok(())
    });
    let pool = builder.build().unwrap();
    assert_eq!(pool.submit(here).unwrap().join().unwrap(), here());
    // The thread is its own again.
    assert!(pool.wait_idle(FOREVER));
    drop(pool.shutdown_now());
    assert!(pool.await_termination(FOREVER) && !interrupted());
}

#[apply(watched!)]
fn one_pool_can_lend_its_threads_to_another() {
    let lender = ThreadPool::single();
    let thread = lender.submit(here).unwrap().join().unwrap();
    for _ in 0..2 {
        let lender = lender.handle();
        let spawner =
            move |worker: Worker| lender.execute(|| worker.run()).map_err(io::Error::other);
        let pool = sized(1, 1).spawner(spawner).build().unwrap();
        assert_eq!(pool.submit(here).unwrap().join().unwrap(), thread);
        drop(pool.shutdown_now());
    }
    assert!(!lender.submit(interrupted).unwrap().join().unwrap());
}

#[apply(watched!)]
fn a_slow_spawner_holds_up_only_its_own_caller() {
    let (gate, factory, calls) = (Gate::new(), Factory::default(), Counter::new());
    let stop = gate.stop();
    let builder = sized(2, 2).spawner(move |worker| {
        if calls.next() == 0 {
            stop();
        }
        factory.spawn(worker)
    });
    let (pool, gate) = (builder.build().unwrap(), gate);
    let slow = blocked_on(&pool, |pool| pool.submit(|| 1));
    gate.await_arrivals(1);
    assert_eq!(pool.submit(|| 2).unwrap().join().unwrap(), 2);
    gate.open();
    assert_eq!(slow.join().unwrap().join().unwrap(), 1);
}
