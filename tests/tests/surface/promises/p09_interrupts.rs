//! An interrupt reaches only the task that it was meant for.

use crate::prelude::*;

#[apply(watched!)]
fn outside_a_task_there_is_none() {
    let start = Instant::now();
    assert_eq!(
        (interrupted(), sleep(Duration::ZERO), sleep(BRIEF)),
        (false, Ok(()), Ok(()))
    );
    assert!(start.elapsed() >= BRIEF);
}

#[apply(watched!)]
fn it_ends_that_tasks_sleep_and_stays_set() {
    let pool = ThreadPool::fixed(2).unwrap();
    let nap = || (sleep(FOREVER), interrupted(), sleep(Duration::ZERO));
    let [meant, neighbour] = [(); 2].map(|()| pool.submit(nap).unwrap());
    assert!(!meant.wait_timeout(BRIEF));
    meant.interrupt();
    assert_eq!(
        meant.join().unwrap(),
        (Err(Interrupted), true, Err(Interrupted))
    );
    assert!(!neighbour.wait_timeout(BRIEF));
    neighbour.interrupt();
}

#[apply(watched!)]
fn it_waits_for_a_queued_task_and_misses_those_around_it() {
    let pool = ThreadPool::single();
    let gate = Gate::new();
    let before = pool.submit(gate.then(interrupted)).unwrap();
    let [meant, after] = [(); 2].map(|()| pool.submit(interrupted).unwrap());
    meant.interrupt();
    gate.open();
    assert_eq!(
        [before, meant, after].map(|task| task.join().unwrap()),
        [false, true, false]
    );
}

#[apply(watched!)]
fn a_late_one_misses_the_workers_next_task() {
    let pool = ThreadPool::single();
    for mut rng in rounds(1000) {
        let (gate, seen) = (Gate::new(), Log::new());
        let meant = pool.submit(gate.stop()).unwrap();
        pool.execute(seen.record(interrupted)).unwrap();
        let next = pool.submit(|| sleep(Duration::from_micros(20))).unwrap();
        race(&mut rng, || gate.open(), || meant.interrupt());
        assert_eq!((next.join().unwrap(), seen.take()), (Ok(()), vec![false]));
    }
}

#[apply(watched!)]
fn one_that_races_the_start_of_a_sleep_is_not_lost() {
    for mut rng in rounds(500) {
        let pool = ThreadPool::single();
        let gate = Gate::new();
        let nap = pool.submit(gate.then(|| sleep(FOREVER))).unwrap();
        gate.await_arrivals(1);
        match rng.bool() {
            true => _ = race(&mut rng, || gate.open(), || nap.interrupt()),
            false => _ = race(&mut rng, || gate.open(), || pool.shutdown_now()),
        }
        assert_eq!(nap.join().unwrap(), Err(Interrupted));
    }
}

#[apply(watched!)]
fn a_task_inside_another_has_its_own_flag() {
    for policy in [Saturation::Block, Saturation::CallerRuns] {
        let pool = sized(1, 1)
            .queue(Queue::Bounded(1))
            .on_saturation(policy)
            .build()
            .unwrap();
        let gate = Gate::new();
        let (stop, seen) = (gate.stop(), Log::new());
        let plain = seen.record(interrupted);
        let outer = inside(&pool, move |pool| {
            let meant = pool.submit(interrupted).unwrap();
            meant.interrupt();
            let first = (meant.join().unwrap(), interrupted());
            stop();
            let joined = pool.submit(interrupted).unwrap();
            pool.execute(plain).unwrap();
            (first, joined.join().unwrap(), interrupted())
        });
        gate.await_arrivals(1);
        outer.interrupt();
        gate.open();
        assert_eq!(outer.join().unwrap(), ((true, false), false, true));
        drop(pool);
        assert_eq!(seen.take(), [false]);
    }
}

#[apply(watched!)]
fn shutdown_now_interrupts_every_running_task_and_shutdown_none() {
    let (pool, bystander) = (ThreadPool::fixed(3).unwrap(), ThreadPool::single());
    let (started, seen) = (Gate::new(), Log::new());
    started.open();
    let nap = || sleep(FOREVER);
    let other = bystander.submit(nap).unwrap();
    pool.execute(started.then(seen.record(nap))).unwrap();
    let plain = pool.submit(started.then(nap)).unwrap();
    let stop = started.stop();
    let nested = inside(&pool, move |pool| {
        pool.submit(move || {
            stop();
            nap()
        })
        .unwrap()
        .join()
    });
    started.await_arrivals(3);
    pool.shutdown();
    let early = plain.wait_timeout(BRIEF) || nested.is_finished() || !seen.take().is_empty();
    drop(pool.shutdown_now());
    assert!(pool.await_termination(FOREVER));
    let spared = !other.wait_timeout(BRIEF);
    other.interrupt();
    assert!(!early && spared);
    assert_eq!(
        [plain.join().unwrap(), nested.join().unwrap().unwrap()],
        [Err(Interrupted); 2]
    );
    assert_eq!(seen.take(), [Err(Interrupted)]);
}

#[apply(watched!)]
fn shutdown_and_drop_set_no_flag() {
    let pool = ThreadPool::single();
    let gate = Gate::new();
    let look = || (interrupted(), sleep(Duration::ZERO));
    let tasks = [(); 2].map(|()| pool.submit(gate.then(look)).unwrap());
    pool.shutdown();
    drop((gate, pool));
    assert_eq!(tasks.map(|task| task.join().unwrap()), [(false, Ok(())); 2]);
}

#[apply(watched!)]
fn hooks_and_drained_tasks_are_not_interrupted() {
    let seen = Log::new();
    let after = seen.record(interrupted);
    let builder = sized(1, 1)
        .after_task(move |_| after())
        .on_thread_stop(seen.record(interrupted));
    let pool = builder
        .on_terminated(seen.record(interrupted))
        .build()
        .unwrap();
    pool.submit(|| sleep(FOREVER)).unwrap().interrupt();
    let gate = occupy(&pool, 1);
    pool.execute(seen.record(interrupted)).unwrap();
    pool.shutdown_now().into_iter().for_each(Task::run);
    drop((gate, pool));
    assert_eq!(seen.take(), [false; 5]);
}
