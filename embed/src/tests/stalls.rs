//! Tasks that wait for room which may never come, in virtual time.

use core::time::Duration;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{boxed::Box, sync::Arc, vec::Vec};

use ctlpool_model::kit::Task;
use ctlpool_sim::sync::{Barrier, Mutex, mpsc};
use ctlpool_sim::{Sim, thread, time::Instant};

use crate::{Config, Executed, Fixed, Heap, Memory, Pool, Sizes, Std};

const SECOND: Duration = Duration::from_secs(1);

type Shared<M> = Arc<Pool<Task, Std, M>>;

fn config(workers: u32, capacity: usize) -> Config {
    Config::new(Sizes::new(workers, workers).unwrap(), capacity)
}

fn heap(config: Config) -> Shared<Heap> {
    Arc::new(Pool::new(Std::new(), config))
}

fn fixed(config: Config) -> Shared<Fixed<4, 2>> {
    Arc::new(Pool::new_in(Box::leak(Box::default()), Std::new(), config).unwrap())
}

/// Submits `count` tasks that call `body`, and returns how many came back.
fn submit<M: Memory>(
    pool: &Shared<M>,
    count: usize,
    body: impl FnOnce() + Clone + Send + 'static,
) -> usize {
    let rejected = (0..count).filter_map(|_| pool.execute(Box::new(body.clone())).err());
    rejected
        .inspect(|it| assert_eq!(it.reason, Executed::Saturated))
        .count()
}

/// Starts `body` as a task. The receiver gets its result.
fn start<M: Memory, R: Send + 'static>(
    pool: &Shared<M>,
    body: impl FnOnce() -> R + Send + 'static,
) -> mpsc::Receiver<R> {
    let (report, result) = mpsc::channel();
    let task = move || report.send(body()).unwrap();
    pool.execute(Box::new(task)).unwrap();
    result
}

/// Ends the pool, and returns how many tasks it ran.
fn end<M: Memory>(pool: &Shared<M>) -> u64 {
    pool.shutdown();
    assert!(pool.await_termination(None));
    pool.stats().completed
}

/// A task submits to its own pool under a lock that the new tasks need. Returns how many came back.
fn submit_under_a_lock<M: Memory>(pool: &Shared<M>, count: usize) -> usize {
    let (target, lock) = (Arc::clone(pool), Arc::new(Mutex::new(())));
    let parent = move || {
        let (_held, lock) = (lock.lock(), Arc::clone(&lock));
        submit(&target, count, move || drop(lock.lock()))
    };
    start(pool, parent).recv().unwrap()
}

/// The one worker of each pool submits to the next. Returns how many tasks came back.
fn feed_in_a_ring<M: Memory>(pools: &[Shared<M>], count: usize) -> usize {
    let all_busy = Arc::new(Barrier::new(pools.len()));
    let feed = |(own_pool, next): (_, &Shared<M>)| {
        let (next, all_busy) = (Arc::clone(next), Arc::clone(&all_busy));
        start(own_pool, move || {
            all_busy.wait();
            submit(&next, count, || ())
        })
    };
    let feeders = pools.iter().zip(pools.iter().cycle().skip(1)).map(feed);
    let feeders = Vec::from_iter(feeders);
    feeders.iter().map(|it| it.recv().unwrap()).sum()
}

#[test]
fn a_task_submits_under_a_lock_that_the_other_workers_need() {
    for capacity in [0, 2] {
        Sim::new().exhaustive(1).check(move || {
            let pool = heap(config(2, capacity));
            assert_eq!(submit_under_a_lock(&pool, 6), 0);
            assert_eq!(end(&pool), 7);
        });
    }
}

#[test]
fn a_gridlock_needs_no_patience() {
    Sim::new().executions(100).check(|| {
        let pool = heap(config(2, 0).with_patience(Duration::MAX));
        let parents = [(); 2].map(|()| {
            let inner = Arc::clone(&pool);
            start(&pool, move || submit(&inner, 3, || ()))
        });
        assert_eq!(parents.map(|it| it.recv()), [Ok(0), Ok(0)]);
    });
}

#[test]
fn pools_feed_each_other() {
    for pools in [2, 3] {
        Sim::new().executions(100).check(move || {
            let pools = Vec::from_iter((0..pools).map(|_| heap(config(1, 1))));
            assert_eq!(feed_in_a_ring(&pools, 6), 0);
            pools.iter().for_each(|pool| assert_eq!(end(pool), 7));
        });
    }
}

#[test]
fn fixed_memory_fills_its_slots_under_a_lock_and_hands_back_the_rest() {
    Sim::new().executions(100).check(|| {
        let (pool, began) = (fixed(config(2, 1)), Instant::now());
        // One goes to the other worker, and four into the slots.
        assert_eq!(submit_under_a_lock(&pool, 20), 15);
        assert_eq!(began.elapsed(), 2 * SECOND, "only the first one waits");
        assert_eq!(end(&pool), 6);
    });
}

#[test]
fn pools_in_fixed_memory_feed_each_other() {
    Sim::new().executions(100).check(|| {
        let pools = [(); 2].map(|()| fixed(config(1, 1)));
        // The first to finish had four slots for its six. It then makes room for the other.
        let rejected = feed_in_a_ring(&pools, 6) as u64;
        assert!((2..=4).contains(&rejected), "{rejected}");
        assert_eq!(pools.iter().map(end).sum::<u64>() + rejected, 14);
    });
}

/// A task of `source` feeds `stage` tasks that take `each`. Returns how many came back, and the length
/// of the queue after each.
fn feed_slow_tasks<M: Memory>(
    source: &Shared<M>,
    stage: &Shared<M>,
    count: usize,
    each: Duration,
) -> (usize, Vec<usize>) {
    let stage = Arc::clone(stage);
    let feed = move || {
        let mut lengths = Vec::new();
        let rejected = (0..count).map(|_| {
            let rejected = submit(&stage, 1, move || thread::sleep(each));
            lengths.push(stage.stats().queued);
            rejected
        });
        (rejected.sum(), lengths)
    };
    start(source, feed).recv().unwrap()
}

#[test]
fn a_task_that_feeds_its_own_pool_slow_tasks_levels_off_at_the_bound() {
    Sim::new().executions(3).check(|| {
        for each in [SECOND / 100, SECOND, 5 * SECOND] {
            let pool = heap(config(2, 2));
            let (_, lengths) = feed_slow_tasks(&pool, &pool, 700, each);
            assert!(lengths.iter().all(|&length| length < 300), "{lengths:?}");
            assert!(lengths[600..].iter().all(|&it| it <= 2), "{lengths:?}");
        }
    });
}

#[test]
fn a_pool_that_moves_within_its_patience_keeps_its_bound() {
    Sim::new().executions(20).check(|| {
        let (in_fixed, patient) = (
            fixed(config(2, 2)),
            heap(config(2, 2).with_patience(61 * SECOND)),
        );
        for (rejected, lengths) in [
            feed_slow_tasks(&in_fixed, &in_fixed, 20, SECOND * 3 / 2),
            feed_slow_tasks(&patient, &patient, 20, 60 * SECOND),
        ] {
            assert_eq!((rejected, lengths.into_iter().max()), (0, Some(2)));
        }
    });
}

#[test]
fn a_stage_of_a_pipeline_keeps_its_bound_however_long_it_stops() {
    Sim::new().executions(20).check(|| {
        let (small, long) = (config(1, 2), 100_000 * SECOND);
        for (rejected, lengths) in [
            feed_slow_tasks(&fixed(small), &fixed(small), 20, long),
            feed_slow_tasks(&heap(small), &heap(small), 20, long),
        ] {
            assert_eq!((rejected, lengths.into_iter().max()), (0, Some(2)));
        }
    });
}

/// Both workers of one pool are held up by its task that waits in the other, so there is no gridlock.
#[test]
fn a_ring_that_runs_through_a_lock_ends_by_a_standstill() {
    Sim::new().executions(100).check(|| {
        let (pools, lock) = (
            [2, 2].map(|workers| heap(config(workers, 0))),
            Arc::new([Mutex::new(()), Mutex::new(())]),
        );
        let feeders = [0, 1].map(|own| {
            let (other, lock) = (Arc::clone(&pools[1 - own]), Arc::clone(&lock));
            let blocked = Arc::clone(&lock);
            submit(&pools[own], 1, move || {
                thread::sleep(SECOND / 2);
                drop(blocked[own].lock());
            });
            start(&pools[own], move || {
                let _held = lock[own].lock();
                thread::sleep(SECOND);
                submit(&other, 1, || ())
            })
        });
        assert_eq!(feeders.map(|it| it.recv()), [Ok(0), Ok(0)]);
    });
}

/// The hub's tasks wait in more pools than it remembers, and only the last of those waits in the hub.
#[test]
fn a_ring_through_a_hub_ends() {
    Sim::new().executions(20).check(|| {
        let (hub, spokes) = (
            heap(config(6, 0)),
            [1; 6].map(|workers| heap(config(workers, 0))),
        );
        let (last, stopped) = spokes.split_last().unwrap();
        for spoke in stopped {
            submit(spoke, 1, || thread::sleep(3600 * SECOND));
            cross(&hub, spoke);
        }
        thread::sleep(SECOND / 2);
        let waits = [cross(last, &hub), cross(&hub, last)];
        assert!(waits.iter().all(|it| it.recv().unwrap() < 100 * SECOND));
    });
}

#[test]
fn a_thread_outside_every_pool_keeps_the_bound() {
    Sim::new().executions(20).check(|| {
        let (pool, began) = (heap(config(1, 0)), Instant::now());
        submit(&pool, 2, || thread::sleep(3600 * SECOND));
        assert_eq!(began.elapsed(), 3600 * SECOND);
    });
}

#[test]
fn extra_room_lapses_once_the_queue_is_under_its_bound() {
    Sim::new().executions(20).check(|| {
        let pool = heap(config(2, 0));
        // The last grant is of 16 tasks, of which this uses one.
        submit_under_a_lock(&pool, 17);
        thread::sleep(SECOND);
        let (_, lengths) = feed_slow_tasks(&pool, &pool, 5, SECOND / 1000);
        assert_eq!(lengths, [0; 5]);
    });
}

#[test]
fn a_task_that_looks_again_keeps_its_turn() {
    // One schedule, since in others a newcomer may always get in ahead.
    Sim::new().bytes(&[]).check(|| {
        let (pool, is_in) = (heap(config(2, 0)), Arc::new(AtomicBool::new(false)));
        let (own, was_let_in) = (Arc::clone(&pool), Arc::clone(&is_in));
        let task = start(&pool, move || {
            thread::sleep(SECOND / 10);
            submit(&own, 1, || ());
            was_let_in.store(true, SeqCst);
        });
        // The line takes 80 ms to come round, and the task looks again every 25 ms.
        let outsiders = Vec::from_iter((0..20).map(|_| {
            let (pool, is_in) = (Arc::clone(&pool), Arc::clone(&is_in));
            thread::spawn(move || {
                (0..20).any(|_| {
                    submit(&pool, 1, || thread::sleep(SECOND / 250));
                    is_in.load(SeqCst)
                })
            })
        }));
        task.recv().unwrap();
        assert!(outsiders.into_iter().all(|it| it.join().unwrap()));
    });
}

/// A task that submits one more to each of two pools, and then works for a millisecond.
fn branch(pools: Vec<Shared<Heap>>, steps: [usize; 2], depth: u32, done: mpsc::Sender<()>) {
    for step in steps.into_iter().filter(|_| depth > 0) {
        let (mut pools, done) = (pools.clone(), done.clone());
        pools.rotate_left(step);
        submit(&Arc::clone(&pools[0]), 1, move || {
            branch(pools, steps, depth - 1, done)
        });
    }
    thread::sleep(SECOND / 1000);
    done.send(()).unwrap();
}

#[test]
fn a_ring_in_which_every_worker_waits_needs_no_patience() {
    for (pools, steps) in [(2, [1, 1]), (3, [1, 1]), (2, [0, 1])] {
        Sim::new().executions(5).check(move || {
            let pool = |_| heap(config(2, 4).with_patience(60 * SECOND));
            let (began, (done, finished)) = (Instant::now(), mpsc::channel());
            branch(Vec::from_iter((0..pools).map(pool)), steps, 8, done);
            assert_eq!(finished.iter().count(), 511);
            assert!(began.elapsed() < SECOND, "{:?}", began.elapsed());
        });
    }
}

/// A task of `own_pool` submits one to `target`, and then stays busy for a minute. The receiver gets the
/// time for which it waited.
fn cross(own_pool: &Shared<Heap>, target: &Shared<Heap>) -> mpsc::Receiver<Duration> {
    let (target, (report, waited)) = (Arc::clone(target), mpsc::channel());
    let task = move || {
        // By then every worker is busy.
        thread::sleep(SECOND);
        let began = Instant::now();
        submit(&target, 1, || ());
        _ = report.send(began.elapsed());
        thread::sleep(60 * SECOND);
    };
    own_pool.execute(Box::new(task)).unwrap();
    waited
}

fn strict(workers: u32) -> Shared<Heap> {
    heap(config(workers, 0).with_patience(Duration::MAX))
}

#[test]
fn a_ring_keeps_its_bounds_while_a_worker_can_make_room() {
    Sim::new().executions(50).check(|| {
        let (one, other) = (strict(2), strict(1));
        submit(&one, 1, || thread::sleep(31 * SECOND));
        let waits = [cross(&other, &one), cross(&one, &other)];
        assert_eq!(waits.map(|it| it.recv().unwrap().as_secs()), [30, 90]);
    });
}

#[test]
fn a_pool_that_only_feeds_a_ring_keeps_the_bound() {
    Sim::new().executions(500).check(|| {
        let [one, other, source] = [1; 3].map(|workers| heap(config(workers, 0)));
        let _ring = [cross(&one, &other), cross(&other, &one)];
        assert!(cross(&source, &one).recv().unwrap() >= 60 * SECOND);
    });
}

#[test]
fn a_pipeline_whose_stages_all_wait_is_no_ring() {
    Sim::new().executions(50).check(|| {
        let [first, middle, last] = [1; 3].map(|workers| heap(config(workers, 0)));
        let feed = move || {
            for _ in 0..10 {
                let last = Arc::clone(&last);
                submit(&middle, 1, move || {
                    _ = submit(&last, 1, || thread::sleep(SECOND))
                });
                assert!(middle.stats().queued == 0);
            }
        };
        start(&first, feed).recv().unwrap();
    });
}

#[test]
fn pools_that_waited_for_each_other_are_freed() {
    Sim::new().executions(20).check(|| {
        let (is_alive, is_freed) = mpsc::channel::<()>();
        let pools = [is_alive.clone(), is_alive].map(|is_alive| {
            let platform = Std::with_spawner(move |worker| {
                let _captured = &is_alive;
                thread::Builder::new().spawn(|| worker.run()).map(drop)
            });
            Arc::new(Pool::new(platform, config(1, 1)))
        });
        feed_in_a_ring(&pools, 6);
        drop(pools);
        assert!(is_freed.recv().is_err());
    });
}
