//! After `Ok` a task runs exactly once, and after `Err` it has not run.

use crate::prelude::*;

/// Submits 20 tasks while `rival` runs, and checks each fate. `rival` returns what it drained.
fn submit_against(builder: Builder, rival: impl Fn(&Handle) -> Vec<Task> + Sync) {
    for mut rng in rounds(500) {
        let (queue, growth) = rng.choice(every_shape()).unwrap();
        let policy = rng.choice([Saturation::Abort, Saturation::Block, Saturation::CallerRuns]);
        let builder = builder.clone().queue(queue).growth(growth);
        let pool = builder.on_saturation(policy.unwrap()).build().unwrap();
        if rng.bool() {
            pool.prestart_core_threads();
        }
        let runs = [(); 20].map(|()| Counter::new());
        let submit = || {
            runs.each_ref()
                .map(|runs| usize::from(pool.execute(runs.bump()).is_ok()))
        };
        let (drained, accepted) = race(&mut rng, || rival(&pool), submit);
        assert!(pool.wait_idle(FOREVER));
        drained.into_iter().for_each(Task::run);
        assert_eq!(runs.each_ref().map(Counter::get), accepted);
        drop(pool);
        assert_eq!(runs.each_ref().map(Counter::get), accepted);
    }
}

#[apply(watched!)]
fn against_shutdown() {
    submit_against(sized(1, 2), |pool| {
        pool.shutdown();
        Vec::new()
    });
}

#[apply(watched!)]
fn against_shutdown_now() {
    submit_against(sized(1, 2), Handle::shutdown_now);
}

#[apply(watched!)]
fn against_resizes_and_timeouts() {
    submit_against(sized(1, 2).keep_alive(INSTANT), |pool| {
        for (core, max) in [(0, 1), (3, 3), (0, 2), (0, 1)] {
            pool.resize(core, max).unwrap();
        }
        Vec::new()
    });
}

#[apply(watched!)]
fn against_refused_threads() {
    let (factory, calls) = (Factory::default(), Counter::new());
    let one_in_three = move |worker| match calls.next() % 3 {
        0 => factory.spawn(worker),
        _ => Err(io::Error::other("refused")),
    };
    submit_against(
        sized(0, 2).keep_alive(INSTANT).spawner(one_in_three),
        |pool| {
            (0..10).for_each(|_| drop(pool.try_execute(|| ())));
            Vec::new()
        },
    );
}

#[apply(watched!)]
fn against_the_last_workers_timeout() {
    let pool = sized(0, 1).keep_alive(INSTANT).build().unwrap();
    let runs = Counter::new();
    for (submitted, mut rng) in (1..).zip(rounds(1500)) {
        pool.execute(runs.bump()).unwrap();
        // It spins, since a thread that slept would wake only after the worker had gone.
        let start = Instant::now();
        while runs.get() < submitted && start.elapsed() < BRIEF / 100 {}
        until("the task runs", || runs.get() == submitted);
        let (ran, pause) = (
            Instant::now(),
            Duration::from_nanos(rng.u64(..32_000) >> rng.u8(..4)),
        );
        while ran.elapsed() < pause {}
    }
}

/// A worker that leaves wakes its last task's handle just after it gives back its count.
#[apply(watched!)]
fn a_leaving_worker_stays_for_a_task_that_no_other_can_take() {
    let factory = Factory::default();
    let pool = sized(2, 2).spawner(factory.spawner()).build().unwrap();
    let (_other_worker, gate) = (occupy(&pool, 1), Gate::new());
    let mut last = pool.submit(gate.then(here)).unwrap();
    let queued = pool.submit(here).unwrap();
    pool.resize(1, 1).unwrap();
    factory.refuse(true);
    let handle = pool.handle();
    assert!(poll(&mut last, &waker(move || handle.resize(2, 2).unwrap())).is_pending());
    gate.open();
    assert_eq!(queued.join().unwrap(), last.join().unwrap());
}

#[apply(watched!)]
fn shutdown_lets_the_backlog_run_and_shutdown_now_returns_it_in_order() {
    for now in [false, true] {
        let pool = ThreadPool::single();
        let (gate, log) = (occupy(&pool, 1), Log::new());
        (0..1500).for_each(|n| pool.execute(log.note(n)).unwrap());
        pool.shutdown();
        let drained = if now { pool.shutdown_now() } else { Vec::new() };
        assert_eq!(drained.len() + pool.stats().queued, 1500);
        drop((gate, pool));
        assert_eq!(drained.len(), if now { 1500 } else { 0 });
        drained.into_iter().for_each(Task::run);
        assert!(log.take().into_iter().eq(0..1500));
    }
}

#[apply(watched!)]
fn with_no_worker_a_refusal_is_spawn_failed_under_every_policy_and_passes() {
    for policy in every_policy() {
        for (queue, growth) in every_shape() {
            let (factory, runs) = (Factory::default(), Counter::new());
            let builder = sized(0, 2)
                .queue(queue)
                .growth(growth)
                .spawner(factory.spawner());
            let pool = builder.on_saturation(policy.clone()).build().unwrap();
            factory.refuse(true);
            assert_eq!(
                reason(pool.execute(runs.bump())),
                Some(RejectReason::SpawnFailed)
            );
            factory.refuse(false);
            pool.submit(|| ()).unwrap().join().unwrap();
            assert_eq!(runs.get(), 0);
        }
    }
}

#[apply(watched!)]
fn with_a_worker_a_refused_task_queues_for_it() {
    for growth in [Growth::QueueFirst, Growth::ThreadsFirst] {
        let factory = Factory::default();
        let builder = sized(3, 3).queue(Queue::Bounded(2)).growth(growth);
        let pool = builder.spawner(factory.spawner()).build().unwrap();
        let gate = occupy(&pool, 1);
        factory.refuse(true);
        let queued = [(); 2].map(|()| pool.submit(here).unwrap());
        assert_eq!(reason(pool.execute(|| ())), Some(RejectReason::Saturated));
        let waiting = blocked_on(&pool, |pool| pool.execute_timeout(|| (), FOREVER));
        gate.open();
        waiting.join().unwrap();
        assert!(
            queued
                .into_iter()
                .all(|task| task.join().unwrap() != here())
        );
        assert_eq!(pool.stats().largest, 1);
    }
}

#[apply(watched!)]
fn a_stack_that_the_os_refuses_is_spawn_failed() {
    for bytes in [usize::MAX / 4, usize::MAX] {
        let pool = sized(2, 2).stack_size(bytes).build().unwrap();
        let rejected = pool.execute(|| ()).unwrap_err();
        assert_eq!(rejected.reason(), RejectReason::SpawnFailed);
        assert!(std::error::Error::source(&rejected).is_some());
        assert_eq!((pool.prestart_core_threads(), pool.stats().threads), (0, 0));
    }
}

/// A pool of one whose first spawn is under way, in the returned call, until the gate opens.
fn spawning(
    builder: Builder,
    factory: &Factory,
) -> (ThreadPool, Gate, Background<Option<RejectReason>>) {
    let (gate, factory) = (Gate::new(), factory.clone());
    let stop = gate.stop();
    let builder = builder.spawner(move |worker| {
        stop();
        factory.spawn(worker)
    });
    let pool = builder.build().unwrap();
    let first = blocked_on(&pool, |pool| reason(pool.execute(|| ())));
    gate.await_arrivals(1);
    (pool, gate, first)
}

/// Java's pool backs this worker out, strands the second task and never terminates.
#[apply(watched!)]
fn a_shutdown_during_the_only_workers_start_strands_nothing() {
    let (pool, gate, first) = spawning(sized(1, 1), &Factory::default());
    let second = pool.submit(|| 2).unwrap();
    pool.shutdown();
    gate.open();
    assert_eq!((first.join(), second.join().unwrap()), (None, 2));
}

#[apply(watched!)]
fn the_call_that_met_the_refusal_runs_the_stranded_tasks() {
    for shut_down in [false, true] {
        let (factory, hooks) = (Factory::default(), Counter::new());
        let (pool, gate, first) = spawning(sized(1, 1).before_task(hooks.bump()), &factory);
        let waits = inside(&pool, |pool| pool.wait_idle(FOREVER));
        let panics = pool.submit(explode).unwrap();
        if shut_down {
            pool.shutdown();
        }
        factory.refuse(true);
        gate.open();
        let expected = if shut_down {
            RejectReason::ShutDown
        } else {
            RejectReason::SpawnFailed
        };
        assert_eq!(first.join(), Some(expected));
        assert!(waits.is_finished() && !waits.join().unwrap());
        assert!(panics.join().unwrap_err().is_panic());
        assert_eq!(
            (hooks.get(), pool.stats().completed, pool.stats().threads),
            (2, 2, 0)
        );
        assert_eq!(pool.is_terminated(), shut_down);
    }
}

#[apply(watched!)]
fn that_call_runs_them_only_until_a_thread_starts() {
    let factory = Factory::default();
    let (pool, gate, first) = spawning(sized(1, 1), &factory);
    factory.refuse(true);
    pool.execute(move || factory.refuse(false)).unwrap();
    let later = Gate::new();
    pool.execute(later.stop()).unwrap();
    gate.open();
    assert_eq!(first.join(), None);
    later.await_arrivals(1);
}
