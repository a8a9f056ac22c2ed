//! Promise 10: memory follows the tasks queued.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::time::Duration;

use ctlpool::{Growth, Queue, Saturation, Scope, ThreadPool};
use ctlpool_tests::*;

use crate::{ALLOCATOR, exclusive};

const KIB: usize = 1024;

/// Measures the growth of the heap from its own start.
struct Heap(usize);

impl Heap {
    fn in_use() -> usize {
        let stats = ALLOCATOR.stats();
        stats
            .bytes_allocated
            .saturating_sub(stats.bytes_deallocated)
    }

    fn mark() -> Self {
        Self(Self::in_use())
    }

    fn growth(&self) -> usize {
        Self::in_use().saturating_sub(self.0)
    }

    #[track_caller]
    fn assert_as_if_empty(&self, pool: &ThreadPool) {
        let (growth, allowed) = (self.growth(), 256 * KIB + pool.stats().threads * KIB);
        assert!(
            growth < allowed,
            "{growth} bytes, where {allowed} are allowed"
        );
    }
}

#[apply(exclusive!)]
fn an_empty_pool_is_small_whatever_its_bound_and_its_past() {
    for queue in [
        Queue::default(),
        Queue::Bounded(1 << 30),
        Queue::Bounded(usize::MAX),
        Queue::Unbounded,
    ] {
        still_alive(format!("{queue:?}"));
        let heap = Heap::mark();
        let builder = sized(2, (1 << 29) - 1).growth(Growth::QueueFirst);
        let pool = builder.queue(queue).build().unwrap();
        heap.assert_as_if_empty(&pool);
        let burst = if queue == Queue::default() {
            65_536
        } else {
            500_000
        };
        for drain in [false, true] {
            let gate = occupy(&pool, 2);
            (0..burst).for_each(|_| pool.execute(|| ()).unwrap());
            assert!((16 * burst..256 * burst).contains(&heap.growth()));
            if drain {
                drop(pool.shutdown_now());
            }
            gate.open();
            assert!(pool.wait_idle(Duration::MAX));
            heap.assert_as_if_empty(&pool);
        }
    }
}

#[apply(exclusive!)]
fn a_thousand_threads_work_and_take_a_kibibyte_each() {
    let heap = Heap::mark();
    let pool = sized(0, 1000)
        .growth(Growth::ThreadsFirst)
        .keep_alive(Duration::MAX)
        .build()
        .unwrap();
    let gate = std::sync::Arc::new(std::sync::Barrier::new(1000));
    let barriers = (0..1000).map(|_| gate.clone());
    let results = pool
        .invoke_all(barriers.map(|barrier| move || barrier.wait()))
        .unwrap();
    assert_eq!(results.into_iter().flatten().count(), 1000);
    still_alive("all threads had started".into());
    let runs = Counter::new();
    (0..10_000).for_each(|_| pool.execute(runs.bump()).unwrap());
    assert!(pool.wait_idle(Duration::MAX));
    assert_eq!((runs.get(), pool.stats().threads), (10_000, 1000));
    heap.assert_as_if_empty(&pool);
}

#[apply(exclusive!)]
fn tasks_and_waiters_that_gave_up_do_not_pile_up() {
    let heap = Heap::mark();
    let pool = sized(1, 1).queue(Queue::Unbounded).build().unwrap();
    let _gate = occupy(&pool, 1);
    let (full, _full_gate) = full(Saturation::DiscardOldest);
    let mut pending = pool.submit(|| ()).unwrap();
    let mut context = Context::from_waker(Waker::noop());
    for _ in 0..50_000 {
        assert!(pool.submit(|| ()).unwrap().cancel());
        assert!(
            std::pin::pin!(full.execute_async(|| ()))
                .poll(&mut context)
                .is_pending()
        );
        assert!(
            std::pin::Pin::new(&mut pending)
                .poll(&mut context)
                .is_pending()
        );
        assert!(!pool.wait_idle(Duration::ZERO) && !pending.wait_timeout(Duration::ZERO));
        full.submit(|| ()).unwrap();
    }
    assert!(heap.growth() < 256 * KIB, "{} bytes", heap.growth());
}

#[apply(exclusive!)]
fn a_long_scope_keeps_only_its_unfinished_tasks() {
    let heap = Heap::mark();
    let builder = sized(2, 2).queue(Queue::Bounded(64));
    let pool = builder
        .on_saturation(Saturation::CallerRuns)
        .build()
        .unwrap();
    pool.scope(|scope| {
        (0..50_000).for_each(|_| scope.execute(|| ()).unwrap());
        heap.assert_as_if_empty(&pool);
    });
}

#[apply(exclusive!)]
fn a_scope_on_a_worker_takes_memory_for_neither_its_past_nor_its_breadth() {
    fn tree<'scope>(scope: &'scope Scope<'scope, '_>, depth: u32, leaf: &'scope (dyn Fn() + Sync)) {
        let node = move || match depth {
            0 => leaf(),
            _ => (0..2).for_each(|_| tree(scope, depth - 1, leaf)),
        };
        scope.execute(node).unwrap();
    }
    let (heap, pool) = (Heap::mark(), ThreadPool::fixed(2).unwrap());
    let own = pool.handle();
    let peak = pool.submit(move || {
        let peak = AtomicUsize::new(0);
        let look = || _ = peak.fetch_max(heap.growth(), Relaxed);
        own.scope(|scope| {
            for _ in 0..50_000 {
                scope.submit(look).unwrap().join().unwrap();
            }
            tree(scope, 16, &look);
        });
        peak.into_inner()
    });
    let peak = peak.unwrap().join().unwrap();
    assert!(peak < 256 * KIB, "{peak} bytes");
}

#[apply(exclusive!)]
fn a_finished_task_keeps_none_of_its_scopes_tasks() {
    let heap = Heap::mark();
    let pool = sized(1, 1).queue(Queue::Unbounded).build().unwrap();
    let own = pool.handle();
    let forker = pool.submit(move || {
        own.scope(|outer| {
            own.scope(|inner| {
                inner.execute(|| ()).unwrap();
                (0..50_000).for_each(|_| outer.execute(|| ()).unwrap());
            });
        });
    });
    assert!(pool.wait_idle(Duration::MAX));
    heap.assert_as_if_empty(&pool);
    forker.unwrap().join().unwrap();
}

#[apply(exclusive!)]
fn threads_and_pools_that_have_ended_leave_nothing() {
    let heap = Heap::mark();
    let pool = sized(0, 1).keep_alive(Duration::ZERO).build().unwrap();
    for _ in rounds(1000) {
        pool.submit(|| ()).unwrap().join().unwrap();
        // A pool's life is time enough for the other's worker to end.
        ThreadPool::single().submit(|| ()).unwrap();
    }
    assert!(heap.growth() < 48 * KIB, "{} bytes", heap.growth());
}

#[apply(exclusive!)]
fn the_pages_of_large_captures_are_freed_whoever_ends_first() {
    let heap = Heap::mark();
    let pool = sized(1, 1).queue(Queue::Unbounded).build().unwrap();
    for round in 0..200 {
        let gate = (round % 2 == 0).then(|| occupy(&pool, 1));
        let (handle, large) = (pool.handle(), [round; 12]);
        let submit = move || handle.execute(move || _ = std::hint::black_box(large));
        background(move || (0..round).try_for_each(|_| submit()).unwrap()).join();
        drop(gate);
    }
    drop(pool);
    assert!(heap.growth() < 16 * KIB, "{} bytes", heap.growth());
}

/// Two submitters send `tasks` through a queue of 1,000, as threads come and go.
fn stays_flat(tasks: usize) {
    const BATCH: usize = 50_000;
    let heap = Heap::mark();
    let builder = sized(1, 4)
        .queue(Queue::Bounded(1000))
        .keep_alive(Duration::from_micros(10));
    let (pool, runs) = (
        builder.on_saturation(Saturation::Block).build().unwrap(),
        Counter::new(),
    );
    let submit = || {
        let mut peak = 0;
        for n in 0..BATCH / 2 {
            let (run, large) = (runs.bump(), [n; 8]);
            match n % 1000 {
                0 => {
                    let panicking = move || {
                        run();
                        explode();
                    };
                    pool.execute(panicking).unwrap();
                    peak = peak.max(heap.growth());
                }
                1..100 => drop(pool.submit(move || (run(), large)).unwrap()),
                _ => pool.execute(run).unwrap(),
            }
        }
        peak
    };
    let mut peak = 0;
    for mut rng in rounds((tasks / BATCH) as u64) {
        pool.resize(rng.usize(..3), rng.usize(2..5)).unwrap();
        let peaks = race(&mut rng, submit, submit);
        peak = peak.max(peaks.0).max(peaks.1);
        assert!(pool.wait_idle(Duration::MAX));
        heap.assert_as_if_empty(&pool);
    }
    println!(
        "{tasks} tasks: {peak} bytes at most, {} at the end",
        heap.growth()
    );
    assert!(peak < 512 * KIB, "{peak} bytes");
    assert_eq!((runs.get(), pool.stats().completed), (tasks, tasks as u64));
}

#[apply(exclusive!)]
fn the_heap_stays_flat() {
    stays_flat(500_000);
}

#[apply(exclusive!)]
#[ignore = "long"]
fn the_heap_stays_flat_through_ten_million_tasks() {
    stays_flat(10_000_000);
}
