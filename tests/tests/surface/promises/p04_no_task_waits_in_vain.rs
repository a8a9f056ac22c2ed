//! No task waits beside an idle worker, or while the pool is below the size at which it queues.

use std::sync::Barrier;

use crate::prelude::*;

/// Two submitters give `pool` four tasks that wait for each other. One left queued hangs all.
fn rendezvous(pool: &ThreadPool) {
    for mut rng in rounds(500) {
        let barrier = Arc::new(Barrier::new(4));
        let submit = || {
            [(); 2].map(|()| {
                let barrier = Arc::clone(&barrier);
                pool.submit(move || barrier.wait().is_leader()).unwrap()
            })
        };
        let (a, b) = race(&mut rng, submit, submit);
        let leaders = a
            .into_iter()
            .chain(b)
            .filter_map(|task| task.join().unwrap().then_some(()));
        assert_eq!(leaders.count(), 1);
    }
}

#[apply(watched!)]
fn a_burst_wakes_every_idle_worker() {
    rendezvous(&sized(4, 4).build().unwrap());
}

/// In Java's pool, a task that comes as a worker times out waits behind the others.
#[apply(watched!)]
fn core_workers_that_time_out_are_replaced() {
    rendezvous(
        &sized(4, 4)
            .keep_alive(INSTANT)
            .allow_core_timeout(true)
            .build()
            .unwrap(),
    );
}

#[apply(watched!)]
fn threads_first_grows_to_max_as_workers_time_out() {
    let builder = sized(0, 4).keep_alive(Duration::from_micros(50));
    rendezvous(&builder.growth(Growth::ThreadsFirst).build().unwrap());
}

#[apply(watched!)]
fn a_handoff_is_not_refused_as_workers_time_out() {
    let builder = sized(1, 4).keep_alive(Duration::from_micros(50));
    rendezvous(&builder.queue(Queue::Handoff).build().unwrap());
}

#[apply(watched!)]
fn core_zero_still_has_one_worker_for_the_queue() {
    let pool = sized(0, 4).queue(Queue::Unbounded).build().unwrap();
    let _gate = occupy(&pool, 1);
    pool.execute(|| ()).unwrap();
    assert_eq!((pool.stats().threads, pool.stats().queued), (1, 1));
}

#[apply(watched!)]
fn raising_the_size_starts_the_backlog_and_no_more() {
    for (growth, core) in [(Growth::QueueFirst, 9), (Growth::ThreadsFirst, 1)] {
        let pool = sized(1, 1).growth(growth).build().unwrap();
        let gate = occupy(&pool, 1);
        (0..4).for_each(|_| pool.execute(gate.stop()).unwrap());
        pool.resize(core.min(3), 3).unwrap();
        gate.await_arrivals(3);
        assert_eq!((pool.stats().threads, pool.stats().queued), (3, 2));
        pool.resize(core, 9).unwrap();
        gate.await_arrivals(5);
        assert_eq!((pool.stats().threads, pool.stats().queued), (5, 0));
    }
}

#[apply(watched!)]
fn raising_either_size_releases_blocked_submitters() {
    for (queue, growth) in every_shape() {
        for core in [1, 4] {
            still_alive(format!("{queue:?}, {growth:?}, core {core}"));
            let builder = sized(1, 1).queue(queue).growth(growth);
            let pool = builder.on_saturation(Saturation::Block).build().unwrap();
            let gate = occupy(&pool, 1);
            if (0..9).all(|_| pool.try_execute(gate.stop()).is_ok()) {
                continue;
            }
            let submitters = [(); 3].map(|()| {
                let task = gate.stop();
                blocked_on(&pool, |pool| pool.execute(task))
            });
            pool.resize(core, 4).unwrap();
            submitters.into_iter().for_each(|call| call.join().unwrap());
            gate.await_arrivals(4);
        }
    }
}

#[apply(watched!)]
fn a_raise_that_races_a_submit_starts_the_task() {
    for mut rng in rounds(500) {
        let pool = sized(1, 2).build().unwrap();
        let gate = occupy(&pool, 1);
        race(
            &mut rng,
            || pool.set_core_threads(2).unwrap(),
            || pool.execute(gate.stop()).unwrap(),
        );
        gate.await_arrivals(2);
    }
}

#[apply(watched!)]
fn a_slow_stop_hook_holds_up_no_task() {
    let gate = Gate::new();
    let builder = sized(0, 1).keep_alive(INSTANT).on_thread_stop(gate.stop());
    let (pool, gate) = (builder.build().unwrap(), gate);
    for stopping in 1..=3 {
        pool.submit(|| ()).unwrap().join().unwrap();
        gate.await_arrivals(stopping);
    }
}
