//! How long waits for room last, to the millisecond and over hours, on simulated time.

use std::collections::HashSet;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use ctlpool::{Handle, Queue, RejectReason, ThreadPool};
use ctlpool_sim::sync::{Arc, Mutex};
use ctlpool_sim::time::Instant;
use ctlpool_sim::{Sim, block_on, thread};
use ctlpool_tests::prelude::poll;
use ctlpool_tests::{Counter, blocking, elastic, sized, waker};

const BOUND: usize = 16;
const HOUR: Duration = Duration::from_secs(3600);

/// These programs are long, so each gets few schedules.
fn simulate(program: impl Fn() + Send + Sync + 'static) {
    let sim = Sim::new().executions(4).step_limit(50_000_000);
    sim.time_limit(10 * ctlpool_tests::LIMIT).check(program);
}

fn on_a_worker<T: Send + 'static>(
    pool: &Handle,
    task: impl FnOnce(Handle) -> T + Send + 'static,
) -> T {
    let own = pool.clone();
    pool.submit(|| task(own)).unwrap().join().unwrap()
}

#[test]
fn a_task_that_feeds_slow_tasks_keeps_a_chosen_bound_exactly() {
    for millis in [1, 30, 5000] {
        simulate(move || {
            let pool = blocking(3, Queue::Bounded(2)).build().unwrap();
            let longest = on_a_worker(&pool, move |pool| {
                let slow = move || thread::sleep(Duration::from_millis(millis));
                let queued = |_| pool.execute(slow).map(|()| pool.stats().queued).unwrap();
                (0..100).map(queued).max()
            });
            assert_eq!(longest, Some(2));
        });
    }
}

/// The real brake is 512 times this one, and so is its extra room.
const BRAKE: usize = 128;

#[test]
fn an_endless_producer_levels_off_on_an_elastic_queue() {
    for (millis, most) in [(1, BRAKE + 2), (1000, 1_000_000 / 512)] {
        simulate(move || {
            let pool = elastic(1, BRAKE).build().unwrap();
            let slow = move || thread::sleep(Duration::from_millis(millis));
            let queued = |_| pool.execute(slow).map(|()| pool.stats().queued).unwrap();
            let longest = (0..2 * most + 100).map(queued).max().unwrap();
            assert!((BRAKE..=most).contains(&longest), "{longest}");
        });
    }
}

#[test]
fn fifteen_times_the_brake_under_a_lock_lose_seconds_and_the_room_then_lapses() {
    type Submit = fn(&Handle, Vec<Box<dyn FnOnce() + Send>>, &mut dyn FnMut());
    let ways: [Submit; 3] = [
        |pool, tasks, unlock| {
            tasks
                .into_iter()
                .for_each(|task| pool.execute(task).unwrap());
            unlock();
        },
        |pool, tasks, unlock| {
            tasks
                .into_iter()
                .for_each(|task| block_on(pool.execute_async(task)).unwrap());
            unlock();
        },
        |pool, tasks, unlock| {
            pool.scope(|scope| {
                tasks
                    .into_iter()
                    .for_each(|task| scope.execute(task).unwrap());
                unlock();
            })
        },
    ];
    for submit in ways {
        simulate(move || {
            let (pool, lock) = (elastic(2, BRAKE).build().unwrap(), Arc::new(Mutex::new(())));
            for _ in 0..2 {
                let (mut held, start) = (Some(lock.lock()), Instant::now());
                let locks = std::iter::repeat_n(lock.clone(), 1_000_000 / 512);
                let tasks = locks.map(|lock| Box::new(move || drop(lock.lock())) as _);
                submit(&pool, tasks.collect(), &mut || held = None);
                assert!(
                    (2..10).contains(&start.elapsed().as_secs()),
                    "{:?}",
                    start.elapsed()
                );
                assert!(pool.wait_idle(HOUR));
            }
        });
    }
}

#[test]
fn a_gridlock_costs_no_time() {
    fn burst(pool: &Handle) {
        (0..50).for_each(|_| pool.execute(|| ()).unwrap());
    }
    simulate(|| {
        let (pool, start) = (
            blocking(2, Queue::Bounded(2)).build().unwrap(),
            Instant::now(),
        );
        let both_started = Arc::new(ctlpool_sim::sync::Barrier::new(2));
        let producers = [(); 2].map(|()| {
            let (own, both_started) = (pool.handle(), both_started.clone());
            pool.submit(move || (both_started.wait(), burst(&own)))
                .unwrap()
        });
        producers
            .into_iter()
            .for_each(|producer| _ = producer.join().unwrap());
        assert_eq!(start.elapsed(), Duration::ZERO);
    });
}

#[test]
fn a_crawler_loses_only_seconds() {
    const PAGES: usize = 3000;
    fn crawl(pool: Handle, seen: Arc<Mutex<HashSet<usize>>>, page: usize) {
        thread::sleep(Duration::from_micros(100));
        let mut pages = seen.lock().unwrap();
        for link in (1..=20).map(|link| (page * 20 + link) % PAGES) {
            let (next, seen) = (pool.clone(), Arc::clone(&seen));
            if pages.insert(link) {
                pool.execute(move || crawl(next, seen, link)).unwrap();
            }
        }
    }
    simulate(|| {
        let (pool, start) = (elastic(4, BRAKE).build().unwrap(), Instant::now());
        let handle = pool.handle();
        on_a_worker(&pool, |pool| {
            crawl(pool, Arc::new(Mutex::new([0].into())), 0)
        });
        drop(pool);
        assert_eq!(handle.stats().completed, PAGES as u64);
        assert!(
            start.elapsed() < Duration::from_secs(10),
            "{:?}",
            start.elapsed()
        );
    });
}

#[test]
fn a_pipeline_keeps_the_bound_of_a_stage_that_stops_for_an_hour() {
    simulate(|| {
        let second = blocking(2, Queue::Bounded(BOUND)).build().unwrap();
        let first = ThreadPool::fixed(2).unwrap();
        let feeders = [second.handle(), second.handle()].map(|next| {
            let longest = move || {
                let submit = |_| {
                    next.execute(|| thread::sleep(HOUR))
                        .map(|()| next.stats().queued)
                };
                (0..30).flat_map(submit).max()
            };
            first.submit(longest).unwrap()
        });
        let longest = feeders.map(|feeder| feeder.join().unwrap());
        assert_eq!(longest.into_iter().max(), Some(Some(BOUND)));
    });
}

#[test]
fn a_workers_time_limit_is_kept_exactly() {
    simulate(|| {
        let pool = blocking(1, Queue::Handoff).build().unwrap();
        let (rejected, waited) = on_a_worker(&pool, |pool| {
            let start = Instant::now();
            (
                pool.execute_timeout(|| (), HOUR).unwrap_err(),
                start.elapsed(),
            )
        });
        assert_eq!((rejected.reason(), waited), (RejectReason::Saturated, HOUR));
    });
}

#[test]
fn a_held_slot_is_free_again_after_a_tenth_of_a_second() {
    simulate(|| {
        let pool = sized(1, 1).queue(Queue::Bounded(1)).build().unwrap();
        pool.execute(|| thread::sleep(HOUR)).unwrap();
        let mut queued = pool.submit(|| ()).unwrap();
        let mut forgotten = Box::pin(pool.execute_async(|| ()));
        let mut context = Context::from_waker(Waker::noop());
        assert!(forgotten.as_mut().poll(&mut context).is_pending());
        let mut overtakes = 0;
        while let (true, Ok(next)) = (queued.cancel(), pool.try_submit(|| ())) {
            (queued, overtakes) = (next, overtakes + 1);
        }
        let start = Instant::now();
        block_on(pool.execute_async(|| ())).unwrap();
        let waited = start.elapsed().as_millis();
        assert!(
            overtakes == 1000 && (100..=110).contains(&waited),
            "{overtakes}, {waited} ms"
        );
    });
}

/// No time passes, so it is the drop that wakes the next future, and not a patrol.
#[test]
fn a_future_that_is_woken_and_dropped_passes_its_turn_on() {
    Sim::new().executions(100).stalls(Duration::ZERO).check(|| {
        let pool = sized(1, 1).queue(Queue::Bounded(1)).build().unwrap();
        pool.execute(|| thread::sleep(HOUR)).unwrap();
        let queued = pool.submit(|| ()).unwrap();
        let wakes = [Counter::new(), Counter::new()];
        let [mut chosen, mut next] = [(); 2].map(|()| Box::pin(pool.execute_async(|| ())));
        assert!(poll(&mut chosen, &waker(wakes[0].bump())).is_pending());
        assert!(poll(&mut next, &waker(wakes[1].bump())).is_pending());
        assert!(queued.cancel());
        assert_eq!((wakes[0].get(), wakes[1].get()), (1, 0));
        drop(chosen);
        assert_eq!(wakes[1].get(), 1);
        assert!(matches!(
            poll(&mut next, Waker::noop()),
            Poll::Ready(Ok(()))
        ));
    });
}

#[test]
fn calls_that_promise_not_to_wait_take_no_time_while_workers_come_and_go() {
    Sim::new().executions(500).stalls(Duration::ZERO).check(|| {
        let keep_alive = Duration::from_millis(1);
        let builder = sized(0, 1).queue(Queue::Handoff).keep_alive(keep_alive);
        let pool = builder.build().unwrap();
        for _ in 0..3 {
            let start = Instant::now();
            let task = pool.try_submit(|| ());
            assert_eq!(start.elapsed(), Duration::ZERO);
            // The next call comes at the very instant at which the worker times out.
            task.unwrap().join().unwrap();
            thread::sleep(keep_alive);
        }
    });
}

#[test]
fn a_producer_that_the_other_worker_joins_is_in_a_gridlock() {
    type Wait = fn(&Handle, Box<dyn FnOnce() + Send>);
    let waits: [Wait; 2] = [
        |pool, producer| {
            let joined = pool.submit(producer).unwrap();
            thread::sleep(Duration::from_micros(1));
            joined.join().unwrap();
        },
        |pool, producer| drop(pool.invoke_all([producer]).unwrap()),
    ];
    for wait in waits {
        simulate(move || {
            let (pool, start) = (
                blocking(2, Queue::Bounded(BOUND)).build().unwrap(),
                Instant::now(),
            );
            on_a_worker(&pool, move |pool| {
                let own = pool.clone();
                wait(
                    &pool,
                    Box::new(move || (0..2000).for_each(|_| own.execute(|| ()).unwrap())),
                );
            });
            assert!(start.elapsed() < Duration::from_millis(25));
        });
    }
}

#[test]
fn live_futures_among_many_lost_ones_lose_under_a_second() {
    simulate(|| {
        let pool = blocking(1, Queue::Bounded(BOUND)).build().unwrap();
        pool.execute(|| thread::sleep(HOUR)).unwrap();
        (0..BOUND).for_each(|_| pool.execute(|| ()).unwrap());
        let (start, mut lost, mut live) = (Instant::now(), Vec::new(), Vec::new());
        for _ in 0..100 {
            for _ in 0..9 {
                let mut future = Box::pin(pool.execute_async(|| ()));
                assert!(
                    future
                        .as_mut()
                        .poll(&mut Context::from_waker(Waker::noop()))
                        .is_pending()
                );
                lost.push(future);
            }
            let own = pool.handle();
            live.push(thread::spawn(move || {
                block_on(own.execute_async(|| ())).unwrap()
            }));
            thread::sleep(Duration::from_micros(1));
        }
        live.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(start.elapsed() < HOUR + Duration::from_secs(1));
    });
}

#[test]
fn slow_scoped_tasks_that_respawn_keep_no_sibling_waiting_for_long() {
    use ctlpool_sim::sync::atomic::{AtomicBool, Ordering::SeqCst};

    fn respawn<'scope>(scope: &'scope ctlpool::Scope<'scope, '_>, done: &'scope AtomicBool) {
        if !done.load(SeqCst) {
            scope
                .execute(move || {
                    thread::sleep(Duration::from_millis(10));
                    respawn(scope, done);
                })
                .unwrap();
        }
    }
    simulate(|| {
        let (pool, done, start) = (
            ThreadPool::fixed(2).unwrap(),
            &AtomicBool::new(false),
            Instant::now(),
        );
        pool.scope(|scope| {
            respawn(scope, done);
            scope
                .execute(|| {
                    thread::sleep(Duration::from_millis(1));
                    scope.execute(|| done.store(true, SeqCst)).unwrap();
                    respawn(scope, done);
                })
                .unwrap();
        });
        assert!(start.elapsed() < Duration::from_secs(1));
    });
}

#[test]
fn a_slot_that_is_held_for_a_forgotten_future_keeps_no_worker_idle() {
    simulate(|| {
        let pool = sized(1, 1).queue(Queue::Handoff).build().unwrap();
        let busy = pool.submit(|| thread::sleep(HOUR)).unwrap();
        let mut forgotten = [(); 3].map(|()| Box::pin(pool.execute_async(|| ())));
        for future in &mut forgotten {
            let polled = future
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()));
            assert!(polled.is_pending());
        }
        busy.join().unwrap();
        // Each of them is due after 1,000 of these, and a hold that ran out would take 100 ms.
        for passed in 0..4000 {
            let start = Instant::now();
            pool.submit_timeout(|| (), HOUR).unwrap().join().unwrap();
            assert!(
                start.elapsed() < Duration::from_millis(50),
                "after {passed}"
            );
        }
    });
}
