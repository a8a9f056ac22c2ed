//! Changing the settings of a live pool. Promise 4 covers what a larger size starts.

use crate::prelude::*;

#[track_caller]
fn await_threads(pool: &Handle, threads: usize) {
    until("the surplus workers end", || {
        pool.stats().threads <= threads
    });
    thread::sleep(BRIEF);
    assert_eq!(pool.stats().threads, threads);
}

/// Core 2, max 5, and five idle workers.
fn grown(keep_alive: Duration) -> ThreadPool {
    let pool = sized(2, 5)
        .queue(Queue::Handoff)
        .keep_alive(keep_alive)
        .build()
        .unwrap();
    drop(occupy(&pool, 5));
    assert!(pool.wait_idle(FOREVER));
    pool
}

#[apply(watched!)]
fn a_refused_change_changes_nothing() {
    let pool = sized(2, 4).keep_alive(Duration::ZERO).build().unwrap();
    let before = pool.stats();
    for (refused, words) in [
        (pool.set_core_threads(5), "core_threads, which is 5"),
        (pool.set_max_threads(1), "max_threads is 1"),
        (pool.resize(0, 0), "max_threads is 0"),
        (pool.resize(9, 8), "max_threads is 8"),
        (pool.resize(3, 1 << 29), "max_threads is 536870912"),
        (pool.set_allow_core_timeout(true), "keep_alive is 0"),
    ] {
        assert!(refused.unwrap_err().to_string().contains(words), "{words}");
    }
    assert_eq!((pool.stats(), pool.allows_core_timeout()), (before, false));
    pool.set_keep_alive(FOREVER).unwrap();
    pool.set_allow_core_timeout(true).unwrap();
    assert!(pool.set_keep_alive(Duration::ZERO).is_err());
    assert_eq!(
        (pool.keep_alive(), pool.allows_core_timeout()),
        (FOREVER, true)
    );
}

#[apply(watched!)]
fn a_larger_size_starts_no_thread_without_work() {
    let pool = sized(1, 1).build().unwrap();
    pool.resize(6, 9).unwrap();
    let stats = pool.stats();
    assert_eq!(
        (stats.core_threads, stats.max_threads, stats.threads),
        (6, 9, 0)
    );
}

#[apply(watched!)]
fn prestart_starts_the_missing_core_workers() {
    let pool = sized(4, 8).build().unwrap();
    let _gate = occupy(&pool, 1);
    assert_eq!([(); 2].map(|()| pool.prestart_core_threads()), [3, 0]);
    assert_eq!((pool.stats().threads, pool.stats().active), (4, 1));
    pool.set_core_threads(8).unwrap();
    pool.shutdown();
    assert_eq!(pool.prestart_core_threads(), 0);
    assert_eq!(sized(0, 1).build().unwrap().prestart_core_threads(), 0);
}

#[apply(watched!)]
fn prestarted_workers_take_a_handoff_at_once() {
    for _ in rounds(200) {
        let pool = sized(2, 2).queue(Queue::Handoff).build().unwrap();
        let gate = Gate::new();
        assert_eq!(pool.prestart_core_threads(), 2);
        (0..2).for_each(|_| pool.execute(gate.stop()).unwrap());
    }
}

#[apply(watched!)]
fn racing_prestarts_do_not_overshoot() {
    for mut rng in rounds(200) {
        let pool = sized(3, 8).build().unwrap();
        let prestart = || pool.prestart_core_threads();
        let (a, b) = race(&mut rng, prestart, prestart);
        assert_eq!((a + b, pool.stats().largest), (3, 3));
    }
}

#[apply(watched!)]
fn surplus_workers_time_out_down_to_core() {
    for keep_alive in [Duration::ZERO, BRIEF] {
        let pool = grown(keep_alive);
        await_threads(&pool, 2);
        assert_eq!(pool.stats().largest, 5);
    }
}

#[apply(watched!)]
fn a_worker_waits_out_its_keep_alive_time() {
    let pool = sized(0, 1).keep_alive(3 * BRIEF).build().unwrap();
    let last_task = pool.submit(Instant::now).unwrap().join().unwrap();
    until("the worker ends", || pool.stats().threads == 0);
    assert!(last_task.elapsed() >= 3 * BRIEF);
}

#[apply(watched!)]
fn each_change_reaches_workers_that_already_sleep() {
    let pool = grown(FOREVER);
    await_threads(&pool, 5);
    pool.set_max_threads(4).unwrap();
    await_threads(&pool, 4);
    pool.set_keep_alive(INSTANT).unwrap();
    await_threads(&pool, 2);
    pool.set_core_threads(1).unwrap();
    await_threads(&pool, 1);
    pool.set_allow_core_timeout(true).unwrap();
    await_threads(&pool, 0);
    assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
}

#[apply(watched!)]
fn a_stream_of_changes_does_not_keep_idle_workers_alive() {
    let pool = grown(10 * BRIEF);
    until("the surplus workers end", || {
        pool.resize(2, 5).unwrap();
        pool.stats().threads == 2
    });
}

#[apply(watched!)]
fn workers_above_max_finish_their_task_and_take_no_other() {
    let pool = sized(4, 4).build().unwrap();
    let (first, second) = (Gate::new(), Gate::new());
    let running = [(); 4].map(|()| pool.submit(first.then(interrupted)).unwrap());
    (0..4).for_each(|_| pool.execute(second.stop()).unwrap());
    pool.resize(1, 1).unwrap();
    assert_eq!(pool.stats().threads, 4);
    first.open();
    assert_eq!(running.map(|task| task.join().unwrap()), [false; 4]);
    second.await_arrivals(1);
    assert_eq!((pool.stats().threads, pool.stats().queued), (1, 3));
}

#[apply(watched!)]
fn racing_changes_never_leave_core_above_max() {
    let pool = sized(2, 6).build().unwrap();
    for mut rng in rounds(500) {
        pool.resize(2, 6).unwrap();
        let (core, max) = race(
            &mut rng,
            || pool.set_core_threads(5),
            || pool.set_max_threads(3),
        );
        let sizes = (pool.stats().core_threads, pool.stats().max_threads);
        assert_ne!(core.is_ok(), max.is_ok());
        assert_eq!(sizes, if core.is_ok() { (5, 6) } else { (2, 3) });
    }
}
