//! The heap stays flat under endless streams of timers and results. The cases run one after
//! another, in one test, because each measures the whole process.

use std::alloc::System;
use std::time::Duration;

use ctlpool::{TaskSet, ThreadPool};
use ctlpool_tests::{apply, still_alive, watched};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const HOUR: Duration = Duration::from_secs(3600);

fn heap() -> isize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated as isize - stats.bytes_deallocated as isize
}

/// Gives `case` the means to check that the heap has grown by less than 256 KiB.
fn flat(name: &str, case: impl FnOnce(&ThreadPool, &dyn Fn())) {
    still_alive(name.to_owned());
    let (pool, before) = (ThreadPool::fixed(2).unwrap(), heap());
    case(&pool, &|| {
        let growth = heap() - before;
        assert!(growth < 256 << 10, "{name}: {growth} bytes");
    });
}

#[apply(watched!)]
fn memory_stays_flat() {
    flat("a million timeouts, one by one", |pool, check| {
        let _first = pool.schedule(HOUR / 2, || ()).unwrap().cancel_on_drop();
        for _ in 0..1_000_000 {
            assert!(pool.schedule(HOUR, || ()).unwrap().cancel());
            check();
        }
    });
    flat("timeouts all at once, of which one stays", |pool, check| {
        let schedule = |_| pool.schedule(HOUR, || ()).unwrap().cancel_on_drop();
        let _last = Vec::from_iter((0..100_000).map(schedule)).pop();
        check();
    });
    flat("an endless map", |pool, check| {
        pool.map(0.., |n| [n; 8])
            .take(100_000)
            .for_each(|_| check());
    });
    flat("an endless map in a scope", |pool, check| {
        pool.scope(|scope| {
            let map = scope.map_unordered(0.., |n| [n; 8]);
            map.take(100_000).for_each(|_| check());
        });
    });
    flat(
        "a task set, in a stream and after a burst",
        |pool, check| {
            let mut set = TaskSet::from_iter((0..50_000).map(|_| pool.submit(|| ()).unwrap()));
            while set.join_next().is_some() {}
            set.extend((0..100).map(|_| pool.submit(|| ()).unwrap()));
            for _ in 0..50_000 {
                set.insert(pool.submit(|| ()).unwrap());
                set.join_next();
            }
            check();
        },
    );
}
