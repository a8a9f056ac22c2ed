//! The parallel map, in both orders, with and without a scope.

use super::prelude::*;

fn after(seconds: u64) -> u64 {
    nap(seconds);
    seconds
}

fn values<T>(results: impl Iterator<Item = Result<T, JoinError>>) -> Vec<T> {
    results.map(Result::unwrap).collect()
}

#[test]
fn each_result_comes_as_soon_as_its_order_allows() {
    check(|| {
        let pool = ThreadPool::fixed(4).unwrap();
        let timed = |map: Map<'_, _, u64>| {
            let now = clock();
            Vec::from_iter(map.map(|result| (result.unwrap(), now())))
        };
        let ordered = timed(pool.map([2, 1, 4, 3], after));
        assert_eq!(ordered, [(2, 2), (1, 2), (4, 4), (3, 4)]);
        let unordered = timed(pool.map_unordered([2, 1, 4, 3], after));
        assert_eq!(unordered, [(1, 1), (2, 2), (3, 3), (4, 4)]);
    });
}

#[test]
fn the_input_is_read_by_the_consumer_and_no_further_than_the_window() {
    check(|| {
        let (pool, read) = (ThreadPool::fixed(2).unwrap(), Counter::new());
        let (consumer, window) = (thread::current().id(), any([1, 3]));
        let input = std::iter::repeat_with(|| {
            assert_eq!(thread::current().id(), consumer);
            read.next()
        });
        let map = match any([false, true]) {
            true => pool.map(input, |_| ()),
            false => pool.map_unordered(input, |_| ()),
        };
        assert_eq!(read.get(), 0);
        for (yielded, _) in map.window(window).take(5).enumerate() {
            settle();
            assert!(read.get() <= yielded + window);
        }
    });
}

#[test]
fn the_default_window_follows_the_size_of_the_pool() {
    Sim::new().executions(3).check(|| {
        let (pool, read) = (ThreadPool::single(), Counter::new());
        let mut map = pool.map(std::iter::repeat_with(|| read.next() as u64 + 1), after);
        map.next();
        assert_eq!(read.get(), 64);
        pool.resize(3, 3).unwrap();
        map.next();
        assert_eq!(read.get(), 1 + 192);
    });
}

#[test]
fn a_slow_item_among_fast_ones_holds_up_no_other() {
    search().executions(10).check(|| {
        let (pool, now) = (ThreadPool::fixed(2).unwrap(), clock());
        let slow_in_the_middle = |item| (after(u64::from(item == 500)), item).1;
        let results = pool.map_unordered(0..1000, slow_in_the_middle);
        let mut timed = Vec::from_iter(results.map(|item| (item.unwrap(), Instant::now())));
        assert_eq!((timed[999].0, now()), (500, 1));
        assert!(timed[998].1.elapsed() > Duration::from_millis(900));
        timed.sort();
        assert!(timed.iter().map(|(item, _)| *item).eq(0..1000));
    });
}

#[test]
fn a_drop_cancels_what_has_not_started_and_does_not_wait() {
    check(|| {
        let (pool, log, now) = (ThreadPool::single(), Log::new(), clock());
        let ended = log.clone();
        let mut map = pool.map(0..6, move |id| ended.push((id, nap(2))));
        map.next();
        settle();
        drop(map);
        assert_eq!(
            (now(), pool.stats().queued, pool.stats().cancelled),
            (2, 0, 4)
        );
        drop(pool);
        assert_eq!(log.take(), [(0, true), (1, true)]);
    });
}

#[test]
fn every_item_runs_under_every_policy_from_outside_and_from_a_worker() {
    Sim::new().executions(1500).check(|| {
        let builder = sized(0, any([1, 2])).queue(any([Queue::Handoff, Queue::Bounded(1)]));
        let pool = builder.on_saturation(any(every_policy())).build().unwrap();
        let map = |pool: Handle| match choose(3) {
            0 => values(pool.map(0..4, |n| n * n)),
            1 => pool.scope(|scope| values(scope.map(0..4, |n| n * n))),
            _ => {
                let mut squares = values(pool.map_unordered(0..4, |n| n * n).window(3));
                squares.sort_unstable();
                squares
            }
        };
        let squares = match any([false, true]) {
            true => on_worker(&pool, map),
            false => map(pool.handle()),
        };
        assert_eq!(squares, [0, 1, 4, 9]);
        assert_eq!((pool.stats().discarded, pool.stats().rejected), (0, 0));
    });
}

#[test]
fn maps_nest_on_one_pool() {
    check(|| {
        let pool = ThreadPool::fixed(any([1, 2])).unwrap();
        let inner = pool.handle();
        let row = move |row| values(inner.map(0..2, move |column| row * 2 + column));
        assert_eq!(values(pool.map(0..3, row)).concat(), [0, 1, 2, 3, 4, 5]);
    });
}

#[test]
fn a_result_is_not_held_back_by_a_wait_for_room() {
    check(|| {
        let (pool, now) = (one_worker(Queue::Bounded(1), Saturation::Abort), clock());
        let times = pool.map([1, 100, 1, 1], after).map(|_| now());
        assert_eq!(Vec::from_iter(times), [1, 101, 102, 103]);
    });
}

#[test]
fn it_waits_for_room_that_other_tasks_make() {
    check(|| {
        let (pool, now) = (one_worker(Queue::Bounded(1), Saturation::Abort), clock());
        occupy(&pool, 5);
        pool.execute(|| ()).unwrap();
        assert_eq!(values(pool.map([()], move |()| now())), [5]);
    });
}

#[test]
fn other_submitters_cannot_displace_its_tasks() {
    check(|| {
        let pool = one_worker(Queue::Bounded(2), Saturation::DiscardOldest);
        let mut map = pool.map([1, 2, 3], after);
        map.next();
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(values(map), [2, 3]);
    });
}

#[test]
fn a_panic_is_one_result_or_else_goes_to_the_hook() {
    check(|| {
        let panics = Counter::new();
        let count = panics.bump();
        let pool = sized(2, 2).on_panic(move |_| count()).build().unwrap();
        let mut map = pool.map(0..4, |n| (n % 2 == 1).then(explode));
        let panicked = [(); 3].map(|()| map.next().unwrap().is_err_and(|error| error.is_panic()));
        assert_eq!((panicked, panics.get()), ([false, true, false], 0));
        settle();
        drop(map);
        assert_eq!(panics.get(), 1);
    });
}

#[test]
fn after_a_shutdown_each_item_has_its_result_or_an_error() {
    check(|| {
        let (pool, runs) = (
            one_worker(Queue::Bounded(1), Saturation::Block),
            Counter::new(),
        );
        let (handle, run) = (pool.handle(), runs.bump());
        let ender = thread::spawn(move || match any([false, true]) {
            true => handle.shutdown(),
            false => drop(handle.shutdown_now()),
        });
        let results = Vec::from_iter(pool.map(0..5, move |n| (run(), n).1).window(3));
        ender.join().unwrap();
        assert_eq!(results.len(), 5);
        assert_eq!(results.iter().flatten().count(), runs.get());
        for (item, result) in results.into_iter().enumerate() {
            assert!(result.map_or_else(|error| error.is_cancelled(), |n| n == item));
        }
        let refused = pool.map_unordered(0.., |n| n).next().unwrap().unwrap_err();
        assert_eq!(refused.reject_reason(), Some(RejectReason::ShutDown));
    });
}

#[test]
fn a_running_task_completes_its_map_after_a_shutdown() {
    check(|| {
        let squares = on_worker(&ThreadPool::fixed(2).unwrap(), |pool| {
            pool.shutdown();
            values(pool.map(0..3, |n| n * n))
        });
        assert_eq!(squares, [0, 1, 4]);
    });
}

#[test]
fn each_item_has_a_result_when_threads_are_refused() {
    search().spawn_failures(3).check(|| {
        let (pool, runs) = (ThreadPool::cached(), Counter::new());
        let run = runs.bump();
        let errors = pool.map(0..3, move |_| run()).filter_map(Result::err);
        let reasons = Vec::from_iter(errors.map(|error| error.reject_reason()));
        assert_eq!(
            reasons,
            vec![Some(RejectReason::SpawnFailed); 3 - runs.get()]
        );
    });
}

#[test]
fn a_scope_outlasts_the_tasks_of_a_map_that_is_leaked() {
    check(|| {
        let pool = one_worker(
            any([Queue::Unbounded, Queue::Bounded(1)]),
            Saturation::Abort,
        );
        let ended = Counter::new();
        pool.scope(|scope| {
            let mut map = scope.map(0..5, |_| (nap(1), ended.next()));
            map.next();
            std::mem::forget(map);
        });
        let at_the_end = ended.get();
        drop(pool);
        assert!(at_the_end >= 2);
        assert_eq!(ended.get(), at_the_end);
    });
}

#[test]
fn a_panic_that_a_scoped_map_does_not_yield_is_the_scopes() {
    check(|| {
        let (pool, taken) = (ThreadPool::fixed(2).unwrap(), any([1, 2]));
        let scoped = pool.try_scope(|scope| {
            let mut map = scope.map([false, true], |fails| fails.then(explode));
            assert_eq!(map.by_ref().take(taken).count(), taken);
            settle();
        });
        assert_eq!(scoped.is_err_and(|error| error.is_panic()), taken == 1);
    });
}

#[test]
#[should_panic = "a map's window is 0, but must be at least 1"]
fn a_window_of_zero_is_refused() {
    drop(ThreadPool::single().map([1], after).window(0));
}

#[test]
fn a_finished_result_is_yielded_before_more_is_read() {
    check(|| {
        let (pool, now) = (ThreadPool::fixed(2).unwrap(), clock());
        let input = (0..).inspect(|_| thread::sleep(secs(1)));
        let mut map = match any([false, true]) {
            true => pool.map(input, |item| item),
            false => pool.map_unordered(input, |item| item),
        };
        assert_eq!(map.next().unwrap().unwrap(), 0);
        assert!(now() <= 2);
    });
}

/// The worker ends a run of quick tasks, and then begins a slow one, as the input turns slow too.
#[test]
fn a_slow_task_and_a_slow_input_hold_up_no_quick_result_for_long() {
    const QUICK: u64 = 200;
    check(|| {
        let (pool, now) = (ThreadPool::single(), clock());
        let input = (0..).inspect(|&item| _ = item > QUICK + 20 && nap(1));
        let task = |item| item == QUICK && nap(1000);
        let map = match any([false, true]) {
            true => pool.map(input, task),
            false => pool.map_unordered(input, task),
        };
        assert_eq!(values(map.take(QUICK as usize)), [false; QUICK as usize]);
        assert!(now() <= 10, "the quick results took {}", now());
    });
}
