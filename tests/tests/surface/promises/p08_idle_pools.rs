//! An idle pool costs nothing.

use crate::prelude::*;

#[cfg(target_os = "linux")]
#[apply(watched!)]
fn nothing_polls() {
    use os::OsThread;

    let threads = Log::new();
    let builder = sized(2, 5).queue(Queue::Handoff).keep_alive(LIMIT * 9);
    let pool = builder
        .on_thread_start(threads.record(OsThread::current))
        .build()
        .unwrap();
    drop(occupy(&pool, 5));
    assert!(pool.wait_idle(FOREVER));
    let nap = pool.submit(|| sleep(FOREVER)).unwrap();
    let (full, _gate) = full(Saturation::Block);
    let waits: [fn(Handle, Handle) -> bool; 3] = [
        |pool, _| pool.await_termination(FOREVER),
        |pool, _| pool.wait_idle(FOREVER),
        |_, full| full.execute(|| ()).is_err(),
    ];
    let waiters = waits.map(|wait| {
        let (enlist, full) = (threads.record(OsThread::current), full.handle());
        blocked_on(&pool, move |pool| {
            enlist();
            wait(pool, full)
        })
    });
    let mut watched = Vec::new();
    until("all eight threads are known", || {
        watched.extend(threads.take());
        watched.len() == 8
    });
    let switches = || Vec::from_iter(watched.iter().map(OsThread::context_switches));
    until("no thread wakes for a second", || {
        let before = switches();
        thread::sleep(Duration::from_secs(1));
        watched.iter().all(OsThread::is_at_rest) && switches() == before
    });
    drop((full.shutdown_now(), pool.shutdown_now(), nap));
    assert_eq!(waiters.map(Background::join), [true; 3]);
}

#[apply(watched!)]
fn surplus_workers_time_out_under_a_trickle() {
    for (core, growth) in [(1, Growth::QueueFirst), (0, Growth::ThreadsFirst)] {
        for queue in [Queue::Handoff, Queue::Bounded(1)] {
            let builder = sized(6, 6)
                .queue(queue)
                .growth(growth)
                .keep_alive(20 * BRIEF);
            let pool = builder.build().unwrap();
            pool.prestart_core_threads();
            pool.set_core_threads(core).unwrap();
            // Taken in turns, these tasks would reach each worker well within its keep-alive time.
            until("one worker is left", || {
                pool.submit(|| ()).unwrap().join().unwrap();
                pool.stats().threads <= 1
            });
        }
    }
}
