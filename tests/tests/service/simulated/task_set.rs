//! Results in the order of completion: task sets, and the race of `invoke_any`.

use super::prelude::*;

fn drain<T>(set: &mut TaskSet<T>) -> Vec<T> {
    let next = || match any([false, true]) {
        true => set.join_next(),
        false => block_on(set.join_next_async()),
    };
    std::iter::from_fn(next).map(Result::unwrap).collect()
}

#[test]
fn results_come_in_the_order_of_completion_however_late_they_are_taken() {
    check(|| {
        let (pool, other) = (ThreadPool::fixed(3).unwrap(), ThreadPool::single());
        let lasting = |seconds, id| move || (nap(seconds), id).1;
        let mut set = TaskSet::new();
        set.insert(pool.schedule(secs(1), lasting(9, 3)).unwrap());
        set.insert(pool.schedule(secs(2), lasting(1, 1)).unwrap());
        set.insert(other.submit(lasting(5, 2)).unwrap());
        set.insert(pool.submit(lasting(0, 0)).unwrap());
        thread::sleep(secs(any([0, 60])));
        assert_eq!(set.len(), 4);
        assert_eq!(drain(&mut set), [0, 1, 2, 3]);
        assert!(set.is_empty());
    });
}

#[test]
fn a_wait_that_is_given_up_takes_no_result() {
    check(|| {
        let (pool, now) = (ThreadPool::single(), clock());
        let mut set = TaskSet::from_iter([pool.schedule(secs(5), now).unwrap()]);
        assert!(poll_once(pin!(set.join_next_async())).is_pending());
        assert!(set.join_next_timeout(secs(2)).is_none());
        assert_eq!((now(), drain(&mut set)), (2, vec![5]));
    });
}

#[test]
fn waiting_workers_do_not_starve_their_pool() {
    check(|| {
        let (pool, other) = (
            ThreadPool::fixed(any([1, 2])).unwrap(),
            ThreadPool::single(),
        );
        let parents = [(); 2].map(|()| {
            let (own, other) = (pool.handle(), other.handle());
            let parent = move || {
                let mut set = TaskSet::new();
                set.insert(other.submit(|| 1).unwrap());
                set.insert(own.schedule(secs(1), || 10).unwrap());
                set.extend([100, 1000].map(|n| own.submit(move || n).unwrap()));
                std::iter::from_fn(|| set.join_next())
                    .flatten()
                    .sum::<u32>()
            };
            pool.submit(parent).unwrap()
        });
        assert_eq!(parents.map(|parent| parent.join().unwrap()), [1111; 2]);
    });
}

#[test]
fn a_worker_leaves_a_task_to_a_worker_that_is_free() {
    check(|| {
        let (pool, now) = (ThreadPool::fixed(3).unwrap(), clock());
        pool.prestart_core_threads();
        settle();
        let first = on_worker(&pool, move |pool| {
            let hedged = [100, 1].map(|time| pool.submit(move || nap(time)).unwrap());
            let mut set = TaskSet::from_iter(hedged.map(TaskHandle::cancel_on_drop));
            set.join_next().map(|_| now())
        });
        drop(pool);
        assert_eq!((first, now()), (Some(1), 1));
    });
}

#[test]
fn a_wait_on_a_pool_whose_task_waits_for_room_here_ends() {
    check(|| {
        let (here, there) = (
            ctlpool_tests::elastic(1, 1).build().unwrap(),
            ThreadPool::single(),
        );
        let there = there.handle();
        on_worker(&here, move |here| {
            let task = move || (0..2).try_for_each(|_| here.execute(|| ()));
            match choose(3) {
                0 => {
                    _ = TaskSet::from_iter(there.submit(task))
                        .join_next()
                        .unwrap()
                        .unwrap()
                }
                1 => there.invoke_any([task]).unwrap(),
                _ => assert!(there.invoke_all([task]).unwrap()[0].is_ok()),
            }
        });
        assert!(here.wait_idle(FOREVER));
        assert_eq!(here.stats().completed, 3);
    });
}

#[test]
fn cancel_all_stops_each_task_and_keeps_its_result() {
    check(|| {
        let (pool, now) = (ThreadPool::single(), clock());
        let mut set = TaskSet::from_iter([(); 3].map(|()| pool.submit(|| nap(9)).unwrap()));
        set.cancel_all();
        let results = Vec::from_iter(std::iter::from_fn(|| set.join_next()));
        assert_eq!((results.len(), now()), (3, 0));
        assert!(!results.into_iter().flatten().any(|slept| slept));
    });
}

#[test]
fn a_set_that_is_dropped_detaches_its_tasks() {
    check(|| {
        let (pool, runs) = (ThreadPool::single(), Counter::new());
        drop(TaskSet::from_iter(pool.schedule(secs(1), runs.bump())));
        drop(pool);
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn the_task_that_a_racing_worker_runs_is_interrupted_and_cannot_win_by_that() {
    check(|| {
        let (pool, now) = (ThreadPool::fixed(2).unwrap(), clock());
        let fetches = [1, 100].map(|time| move || Ok::<_, ()>((nap(time), time).1));
        assert_eq!(
            on_worker(&pool, move |pool| pool.invoke_any(fetches).unwrap()),
            1
        );
        assert_eq!(now(), 1);
    });
}

#[test]
fn a_race_whose_only_task_is_ended_by_the_deadline_has_timed_out() {
    check(|| {
        let raced = on_worker(&ThreadPool::single(), |pool| {
            let task = || any([Ok(nap(9)), Err(())]);
            pool.invoke_any_timeout([task], secs(2))
        });
        assert!(matches!(raced, Err(InvokeAnyError::TimedOut)), "{raced:?}");
    });
}

#[test]
fn a_worker_runs_its_own_pools_task_after_one_of_another_pool() {
    check(|| {
        let (pool, other) = (ThreadPool::single(), ThreadPool::single());
        occupy(&other, 1);
        let own = pool.handle();
        let sum = pool.submit(move || {
            let mut set = TaskSet::new();
            set.insert(other.submit(|| 1).unwrap());
            let first = set.join_next().unwrap().unwrap();
            set.insert(own.submit(|| 2).unwrap());
            first + set.join_next().unwrap().unwrap()
        });
        assert_eq!(sum.unwrap().join().unwrap(), 3);
    });
}
