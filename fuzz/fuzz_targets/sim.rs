//! Bytes choose a pool's settings, the calls of two threads, refused threads and the schedule.
//! Whatever they are, each accepted task runs once or is handed back, and the pool ends.

#![no_main]

use std::time::Duration;

use ctlpool::{Growth, Handle, Queue, Saturation, ThreadPool};
use ctlpool_sim::control::choose;
use ctlpool_sim::sync::Arc;
use ctlpool_sim::sync::atomic::{AtomicIsize, Ordering::SeqCst};
use ctlpool_sim::{Sim, thread};

const KEEP_ALIVE: Duration = Duration::from_secs(60);

fn one_of<T, const N: usize>(options: [T; N]) -> T {
    options.into_iter().nth(choose(N)).unwrap()
}

/// Submits a task that may submit another. `owed` counts tasks that were accepted and have not run.
fn submit(pool: &Handle, owed: &Arc<AtomicIsize>, depth: usize) {
    let (inner_pool, inner_owed) = (pool.clone(), Arc::clone(owed));
    let accepted = pool.submit(move || {
        inner_owed.fetch_sub(1, SeqCst);
        if depth > 0 {
            submit(&inner_pool, &inner_owed, depth - 1);
        }
    });
    let Ok(task) = accepted else { return };
    owed.fetch_add(1, SeqCst);
    if choose(3) == 1 {
        task.cancel();
    }
    // A task that is cancelled, or dropped after `shutdown_now`, will never run.
    if task.join().is_err_and(|error| error.is_cancelled()) {
        owed.fetch_sub(1, SeqCst);
    }
}

fn calls(pool: &Handle, owed: &Arc<AtomicIsize>) {
    for _ in 0..=choose(6) {
        match choose(8) {
            4 => thread::sleep(KEEP_ALIVE),
            5 => pool.resize(choose(2), 1 + choose(3)).unwrap(),
            6 => pool.shutdown(),
            7 => drop(pool.shutdown_now()),
            depth => submit(pool, owed, depth),
        }
    }
}

fn program() {
    let pool = ThreadPool::builder()
        .core_threads(choose(3))
        .max_threads(2 + choose(2))
        .keep_alive(KEEP_ALIVE)
        .queue(one_of([
            Queue::Bounded(1),
            Queue::Handoff,
            Queue::Unbounded,
        ]))
        .growth(one_of([Growth::QueueFirst, Growth::ThreadsFirst]))
        .on_saturation(one_of([
            Saturation::Abort,
            Saturation::Block,
            Saturation::CallerRuns,
        ]))
        .build()
        .unwrap();
    let (handle, owed) = (pool.handle(), Arc::new(AtomicIsize::new(0)));
    thread::scope(|scope| {
        scope.spawn(|| calls(&handle, &owed));
        calls(&handle, &owed);
    });
    drop(pool);
    assert!(handle.is_terminated());
    assert_eq!(owed.load(SeqCst), 0);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    Sim::new().spawn_failures(2).bytes(bytes).check(program);
});
