//! The order of starts, with three levels in one queue.

use ctlpool::Priority::{High, Low, Normal};

use super::prelude::*;

const WAYS: usize = 17;

/// Submits `task` in one of the ways, and may wait for it.
fn submit_somehow(way: usize, pool: &Handle, task: impl Fn() + Clone + Send + Sync + 'static) {
    let each = {
        let task = task.clone();
        move |()| task()
    };
    match way {
        0 => pool.execute(task).unwrap(),
        1 => drop(pool.submit(task).unwrap()),
        2 => pool.try_execute(task).unwrap(),
        3 => drop(pool.try_submit(task).unwrap()),
        4 => pool.execute_timeout(task, secs(1)).unwrap(),
        5 => drop(pool.submit_timeout(task, secs(1)).unwrap()),
        6 => block_on(pool.execute_async(task)).unwrap(),
        7 => drop(block_on(pool.submit_async(task)).unwrap()),
        8 => block_on(pool.run(task)).unwrap(),
        9 => drop(pool.schedule(secs(1), task).unwrap()),
        10 => drop(pool.schedule_at_fixed_rate(secs(1), FOREVER, task).unwrap()),
        11 => drop(pool.invoke_all([task]).unwrap()),
        12 => {
            let succeed = move || {
                task();
                Ok::<(), ()>(())
            };
            pool.invoke_any([succeed]).unwrap();
        }
        13 => pool.map([()], each).for_each(Result::unwrap),
        14 => pool.scope(|scope| scope.execute(task)).unwrap(),
        15 => pool.scope(|scope| scope.map_unordered([()], each).for_each(Result::unwrap)),
        _ => {
            let closed = ThreadPool::single().handle();
            (pool.execute_task(closed.execute(task).unwrap_err().into_task())).unwrap();
        }
    }
}

#[test]
fn it_holds_on_every_way_of_submitting() {
    for way in 0..WAYS {
        Sim::new().executions(20).check(move || {
            let (pool, log) = (ThreadPool::single(), Log::new());
            occupy(&pool, 10);
            pool.execute(log.note(Normal)).unwrap();
            let urgent = pool.with_priority(High).clone();
            submit_somehow(way, &urgent, log.note(High));
            thread::sleep(secs(20));
            assert_eq!(log.take(), [High, Normal], "way {way}");
        });
    }
}

#[test]
fn levels_start_from_the_highest_and_each_in_order() {
    check(|| {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let tasks = log.clone();
        let submit = move |pool: Handle| {
            for (id, level) in [Normal, Low, High, Normal, High, Low]
                .into_iter()
                .enumerate()
            {
                pool.with_priority(level).execute(tasks.note(id)).unwrap();
            }
        };
        if any([false, true]) {
            on_worker(&pool, submit);
        } else {
            occupy(&pool, 1);
            submit(pool.handle());
        }
        drop(pool);
        assert_eq!(log.take(), [2, 4, 0, 3, 1, 5]);
    });
}

#[test]
fn an_urgent_task_passes_a_backlog_that_the_worker_has_begun() {
    check(|| {
        let (pool, now) = (ThreadPool::single(), clock());
        (0..10).for_each(|_| pool.execute(|| _ = nap(2)).unwrap());
        thread::sleep(secs(5));
        let urgent = pool.with_priority(High).submit(now).unwrap();
        assert_eq!(urgent.join().unwrap(), 6);
    });
}

#[test]
fn a_level_passed_over_31_times_gets_the_next_start() {
    Sim::new().executions(10).check(|| {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let (upper, lower) = any([(High, Normal), (High, Low), (Normal, Low)]);
        occupy(&pool, 1);
        for level in [vec![lower; 2], vec![upper; 70]].concat() {
            pool.with_priority(level).execute(log.note(level)).unwrap();
        }
        drop(pool);
        let starts = log.take().into_iter().enumerate();
        let lowers = starts.filter_map(|(index, level)| (level == lower).then_some(index));
        assert_eq!(Vec::from_iter(lowers), [31, 63]);
    });
}

#[test]
fn all_levels_share_the_bound() {
    check(|| {
        let pool = one_worker(Queue::Bounded(3), Saturation::Abort);
        occupy(&pool, 1);
        let offer = |level| pool.with_priority(level).execute(|| ()).is_ok();
        assert_eq!(Priority::ALL.map(offer), [true; 3]);
        assert_eq!(Priority::ALL.map(offer), [false; 3]);
    });
}

#[test]
fn discard_oldest_drops_from_the_lowest_level_first() {
    check(|| {
        let (pool, log) = (
            one_worker(Queue::Bounded(4), Saturation::DiscardOldest),
            Log::new(),
        );
        occupy(&pool, 1);
        let levels = [Normal, High, Low, Low, High, Normal, High, Low];
        let submit = |(id, level)| pool.with_priority(level).submit(log.note(id)).unwrap();
        let (mut handles, mut dropped) = (Vec::new(), Vec::new());
        for task in levels.into_iter().enumerate() {
            handles.push(submit(task));
            let is_new = |id: &usize| handles[*id].is_finished() && !dropped.contains(id);
            dropped.extend((0..handles.len()).find(is_new));
        }
        drop(pool);
        assert_eq!((dropped, log.take()), (vec![2, 3, 0, 7], vec![1, 4, 6, 5]));
    });
}

#[test]
fn an_urgent_task_that_resubmits_itself_starves_nobody() {
    fn again(pool: Handle, runs: Counter) {
        if runs.next() < 100 {
            pool.clone().execute(move || again(pool, runs)).unwrap();
        }
    }
    check(|| {
        let (pool, runs) = (ThreadPool::single(), Counter::new());
        occupy(&pool, 1);
        let (urgent, seen) = (pool.with_priority(High), runs.clone());
        let normal = pool.submit(move || seen.get()).unwrap();
        urgent.clone().execute(move || again(urgent, runs)).unwrap();
        assert_eq!(normal.join().unwrap(), 31);
    });
}

#[test]
fn a_worker_that_a_low_task_starts_takes_an_urgent_one_first() {
    check(|| {
        let (pool, log) = (
            sized(1, 2).queue(Queue::Bounded(2)).build().unwrap(),
            Log::new(),
        );
        occupy(&pool, 9);
        for level in [Priority::High, Priority::High, Priority::Low] {
            pool.with_priority(level).execute(log.note(level)).unwrap();
        }
        drop(pool);
        assert_eq!(log.take(), [Priority::High, Priority::High, Priority::Low]);
    });
}
