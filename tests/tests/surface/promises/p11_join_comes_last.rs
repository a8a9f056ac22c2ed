//! When `join` returns, the pool is done with the task.

use crate::prelude::*;

#[apply(watched!)]
fn a_handle_is_not_finished_until_after_task_returns() {
    let gate = Gate::new();
    let stop = gate.stop();
    let (pool, gate) = (
        sized(1, 1).after_task(move |_| stop()).build().unwrap(),
        gate,
    );
    let mut handle = pool.submit(|| 7).unwrap();
    gate.await_arrivals(1);
    assert!(!handle.wait_timeout(BRIEF) && !handle.is_finished());
    assert!(poll(&mut handle, Waker::noop()).is_pending());
    gate.open();
    assert_eq!(handle.join().unwrap(), 7);
}

/// A waker runs at the very instant at which a joiner could return.
#[apply(watched!)]
fn the_pool_is_ready_when_the_handle_is_woken() {
    let pool = sized(1, 1).queue(Queue::Handoff).build().unwrap();
    let (gate, handle) = (Gate::new(), pool.handle());
    let mut task = pool.submit(gate.then(explode)).unwrap();
    let (sender, seen) = std::sync::mpsc::channel();
    let look = waker(move || {
        let Stats {
            completed,
            panicked,
            active,
            ..
        } = handle.stats();
        sender
            .send((completed, panicked, active, handle.execute(|| ()).is_ok()))
            .unwrap();
    });
    assert!(poll(&mut task, &look).is_pending());
    gate.open();
    assert_eq!(seen.recv().unwrap(), (1, 1, 0, true));
}

#[apply(watched!)]
fn a_handoff_pool_takes_the_next_task_at_once() {
    for (core, keep_alive) in [(1, FOREVER), (0, INSTANT), (0, Duration::from_micros(30))] {
        let hooks = Counter::new();
        let count = hooks.bump();
        let builder = sized(core, 1).keep_alive(keep_alive).queue(Queue::Handoff);
        let pool = builder.after_task(move |_| count()).build().unwrap();
        for (done, _) in (1..).zip(rounds(2000)) {
            pool.submit(|| ()).unwrap().join().unwrap();
            let stats = pool.stats();
            assert_eq!(
                (hooks.get(), stats.completed, stats.active),
                (done, done as u64, 0)
            );
        }
    }
}

#[apply(watched!)]
fn a_task_is_counted_though_its_worker_goes_on_to_the_next_or_leaves() {
    let departures: [fn(&Handle); 3] = [
        |_| (),
        |pool| drop(pool.shutdown_now()),
        |pool| pool.resize(1, 1).unwrap(),
    ];
    for departure in departures {
        let pool = sized(2, 2).build().unwrap();
        let (rest, gate) = (occupy(&pool, 1), Gate::new());
        let task = pool.submit(gate.stop()).unwrap();
        pool.execute(rest.stop()).unwrap();
        departure(&pool);
        gate.open();
        task.join().unwrap();
        assert_eq!(pool.stats().completed, 1);
    }
}

#[apply(watched!)]
fn an_idle_pools_handles_are_finished() {
    let pool = ThreadPool::fixed(2).unwrap();
    for _ in rounds(2000) {
        let handles = [(); 3].map(|()| pool.submit(|| ()).unwrap());
        assert!(pool.wait_idle(FOREVER));
        assert!(handles.iter().all(TaskHandle::is_finished));
    }
}
