//! `join`, `for_each` and `Handle::current` on real threads, and what the pool reports of jobs.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::prelude::*;

fn fibonacci(pool: &Handle, n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = pool.join(|| fibonacci(pool, n - 1), || fibonacci(pool, n - 2));
    a + b
}

fn throw() {
    std::panic::resume_unwind(Box::new(0_u8));
}

fn shapes() -> impl Iterator<Item = ThreadPool> {
    let sizes = [1, 2, 5].into_iter();
    sizes.flat_map(|threads| {
        every_shape().into_iter().map(move |(queue, growth)| {
            sized(threads, threads)
                .queue(queue)
                .growth(growth)
                .build()
                .unwrap()
        })
    })
}

#[apply(watched!)]
fn a_recursion_is_right_and_one_task_on_every_shape_of_pool() {
    for pool in shapes() {
        let ((n, number), items) = scaled(((20, 6765), 1000), ((7, 13), 5));
        assert_eq!(fibonacci(&pool, n), number);
        let sum = AtomicU64::new(0);
        pool.for_each(1..=items, |item| {
            _ = sum.fetch_add(item * fibonacci(&pool, 2), Relaxed)
        });
        assert_eq!(sum.into_inner(), items * (items + 1) / 2);
        assert_eq!(pool.stats().completed, 2);
    }
}

#[apply(watched!)]
fn both_halves_end_before_a_panic_goes_on() {
    let lost = Log::new();
    let note = lost.clone();
    let builder = sized(2, 2)
        .on_panic(move |payload| note.push(payload.downcast::<u8>().map_or(1, |code| *code)));
    let pool = builder.build().unwrap();
    for _ in rounds(200) {
        let ends = Counter::new();
        let thrown = |a: &(dyn Fn() + Sync), b: &(dyn Fn() + Sync)| {
            let payload = catch_unwind(AssertUnwindSafe(|| pool.join(a, b))).unwrap_err();
            payload.downcast::<u8>().map_or(1, |code| *code)
        };
        assert_eq!(thrown(&|| throw(), &ends.bump()), 0);
        assert_eq!(thrown(&ends.bump(), &|| throw()), 0);
        assert_eq!(thrown(&|| throw(), &|| throw()), 0);
        assert_eq!((ends.get(), lost.take()), (2, vec![0]));
    }
}

#[apply(watched!)]
fn a_result_whose_destructor_panics_is_dropped_before_the_other_halfs_panic_goes_on() {
    let pool = ThreadPool::single();
    assert!(catch_unwind(|| pool.join(|| Bomb(0), explode)).is_err());
}

#[apply(watched!)]
fn a_panic_ends_for_each_even_on_an_endless_input() {
    let pool = ThreadPool::fixed(3).unwrap();
    let fails = |item: u64| (item == 999).then(explode).unwrap_or(());
    assert!(catch_unwind(|| pool.for_each(0.., fails)).is_err());
    assert!(catch_unwind(|| pool.for_each((0..).map(fails), drop)).is_err());
}

#[apply(watched!)]
fn they_run_in_the_pool_or_else_on_the_caller() {
    let (stopped, factory) = (ThreadPool::single(), Factory::default());
    let threadless = sized(1, 1).spawner(factory.spawner()).build().unwrap();
    let (a, b) = stopped.join(here, here);
    assert!(a != here() && b != here());
    stopped.shutdown();
    factory.refuse(true);
    for pool in [stopped, threadless] {
        let threads = Log::new();
        pool.for_each(0..2, |_| threads.push(here()));
        assert_eq!(
            (pool.join(here, here), threads.take()),
            ((here(), here()), vec![here(); 2])
        );
    }
}

#[apply(watched!)]
fn every_part_runs_although_shutdown_now_races_it() {
    for mut rng in rounds(300) {
        let (pool, items) = (ThreadPool::fixed(3).unwrap(), Counter::new());
        let work = || {
            pool.for_each(0..50, |_| _ = items.next());
            fibonacci(&pool, 10)
        };
        let (result, handed_back) = race(&mut rng, work, || pool.shutdown_now());
        assert_eq!((result, items.get(), handed_back.len()), (55, 50, 0));
    }
}

#[apply(watched!)]
fn current_is_the_pool_whose_task_is_running() {
    let name = || Handle::current().map(|pool| pool.name().to_owned());
    let (in_hook, own) = (Log::new(), Some(String::from("own")));
    let pool = sized(2, 2)
        .name("own")
        .before_task(in_hook.record(name))
        .build()
        .unwrap();
    assert_eq!(pool.submit(name).unwrap().join().unwrap(), own);
    assert_eq!(pool.join(name, name), (own.clone(), own.clone()));
    assert_eq!(
        pool.map([()], move |()| name()).next().unwrap().unwrap(),
        own
    );
    assert_eq!((name(), in_hook.take()), (None, vec![None; 3]));
}

#[apply(watched!)]
fn shutdown_now_hands_back_the_jobs_of_a_batch_and_no_helper() {
    let pool = ThreadPool::single();
    let _gate = occupy(&pool, 1);
    let batch = blocked_on(&pool, |pool| pool.invoke_all([1, 2, 3].map(|n| move || n)));
    until("the batch is queued", || pool.stats().queued == 3);
    let mut tasks = pool.shutdown_now();
    assert_eq!((tasks.len(), pool.stats().queued), (3, 0));
    drop(tasks.remove(1));
    tasks.into_iter().for_each(Task::run);
    assert_eq!(
        Vec::from_iter(batch.join().unwrap().into_iter().map(Result::ok)),
        [Some(1), None, Some(3)]
    );
}

#[apply(watched!)]
fn a_recursive_scope_is_depth_first_from_both_sides() {
    fn tree<'s>(scope: &'s Scope<'s, '_>, depth: u32, longest: &'s AtomicU64) {
        longest.fetch_max(
            Handle::current().map_or(0, |pool| pool.stats().queued as u64),
            Relaxed,
        );
        for _ in (0..2).filter(|_| depth > 0) {
            scope
                .execute(move || tree(scope, depth - 1, longest))
                .unwrap();
        }
    }
    let longest = |pool: Handle| {
        let longest = AtomicU64::new(0);
        pool.scope(|scope| tree(scope, scaled(15, 5), &longest));
        longest.into_inner()
    };
    for queue in [Queue::Elastic, Queue::Bounded(16)] {
        let pool = sized(2, 2).queue(queue).build().unwrap();
        let lengths = [
            longest(pool.handle()),
            inside(&pool, longest).join().unwrap(),
        ];
        assert!(lengths.iter().all(|&length| length < 2000), "{lengths:?}");
    }
}

#[apply(watched!)]
fn a_long_scope_keeps_one_panic_and_gives_the_others_to_the_hook_at_once() {
    let hooked = Counter::new();
    let count = hooked.bump();
    let pool = sized(2, 2).on_panic(move |_| count()).build().unwrap();
    let task = inside(&pool, move |pool| {
        pool.try_scope(|scope| {
            (0..5).for_each(|_| scope.execute(explode).unwrap());
            (0..5).for_each(|_| drop(scope.submit(explode)));
            until("the hook has them", || hooked.get() == 9);
        })
    });
    assert!(task.join().unwrap().unwrap_err().is_panic());
}

#[apply(watched!)]
fn a_scopes_cancelled_tasks_count_as_cancelled() {
    for _ in rounds(200) {
        let (pool, runs) = (ThreadPool::fixed(2).unwrap(), Counter::new());
        pool.scope(|scope| {
            (0..50).for_each(|_| scope.execute(runs.bump()).unwrap());
            scope.cancel();
            scope.execute(runs.bump()).unwrap();
        });
        let (stats, runs) = (pool.stats(), runs.get() as u64);
        assert_eq!((stats.completed, stats.cancelled), (runs, 51 - runs));
    }
}

#[apply(watched!)]
fn no_wait_uses_up_the_threads_own_park_token() {
    let (pool, gate) = (ThreadPool::single(), Gate::new());
    thread::current().unpark();
    assert!(!pool.submit(gate.stop()).unwrap().wait_timeout(BRIEF));
    thread::park();
}
