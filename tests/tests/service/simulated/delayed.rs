//! Tasks that run once, later.

use super::prelude::*;

#[test]
fn each_starts_at_its_time_and_those_due_together_in_order() {
    check(|| {
        let (pool, log, now) = (ThreadPool::single(), Log::new(), clock());
        for (id, delay) in [5, 2, 5, 0, 2, 5].into_iter().enumerate() {
            let task = log.record(move || (now(), id));
            pool.schedule(secs(delay), task).unwrap();
        }
        drop(pool);
        assert_eq!(log.take(), [(0, 3), (2, 1), (2, 4), (5, 0), (5, 2), (5, 5)]);
    });
}

#[test]
fn more_than_a_batch_due_together_keep_their_order_among_cancels() {
    Sim::new().executions(5).check(|| {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let schedule = |id| pool.schedule(secs(1), log.note(id)).unwrap();
        for (id, handle) in Vec::from_iter((0..700).map(schedule)).iter().enumerate() {
            assert!(id % 7 == 0 || handle.cancel());
        }
        assert_eq!(pool.stats().scheduled, 100);
        drop(pool);
        assert_eq!(log.take(), Vec::from_iter((0..700).step_by(7)));
    });
}

#[test]
fn a_due_task_is_not_lost_to_a_full_queue_or_a_policy() {
    check(|| {
        let (pool, now) = (one_worker(Queue::Bounded(1), any(every_policy())), clock());
        occupy(&pool, 10);
        pool.execute(|| ()).unwrap();
        let due = [1, 2].map(|delay| pool.schedule(secs(delay), now).unwrap());
        thread::sleep(secs(3));
        assert_eq!((pool.stats().queued, pool.stats().scheduled), (3, 0));
        pool.set_saturation(Saturation::DiscardOldest);
        (0..4).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(due.map(|task| task.join().unwrap()), [10, 10]);
    });
}

#[test]
fn a_due_task_passes_the_hooks_and_the_stats_and_reaches_a_busy_handoff_pool() {
    check(|| {
        let (hooks, now) = (Counter::new(), clock());
        let builder = sized(1, 1).queue(Queue::Handoff).before_task(hooks.bump());
        let pool = builder.build().unwrap();
        occupy(&pool, 5);
        assert_eq!(pool.schedule(secs(1), now).unwrap().join().unwrap(), 5);
        assert_eq!((hooks.get(), pool.stats().completed), (2, 2));
    });
}

#[test]
fn the_longest_delay_is_valid_and_never_comes() {
    check(|| {
        let pool = ThreadPool::single();
        let never = pool.schedule(FOREVER, || ()).unwrap();
        let periodic = pool.schedule_at_fixed_rate(FOREVER, FOREVER, || unreachable!());
        assert!(!never.wait_timeout(secs(100 * 365 * 24 * 3600)));
        assert_eq!(pool.stats().scheduled, 2);
        periodic.unwrap().cancel();
        assert!(never.cancel());
    });
}

#[test]
fn a_cancel_frees_the_closure_and_its_entry_at_once() {
    check(|| {
        let (pool, dropped, now) = (ThreadPool::single(), Counter::new(), clock());
        let tasks = [9, 7].map(|delay| pool.schedule(secs(delay), dropped.bump_on_drop()).unwrap());
        for (cancelled, task) in (1..).zip(tasks) {
            assert!(task.cancel());
            let stats = pool.stats();
            assert_eq!((dropped.get(), stats.scheduled), (cancelled, 2 - cancelled));
            assert_eq!(stats.cancelled, cancelled as u64);
            assert!(task.join().unwrap_err().is_cancelled());
        }
        drop(pool);
        assert_eq!(now(), 0);
    });
}

#[test]
fn a_cancel_that_races_the_time_and_the_drop_says_truly_whether_it_ran() {
    check(|| {
        let (pool, runs) = (ThreadPool::single(), Counter::new());
        let tasks = [(); 2].map(|()| pool.schedule(secs(1), runs.bump()).unwrap());
        let canceller = thread::spawn(move || {
            thread::sleep(secs(1));
            tasks.iter().filter(|task| task.cancel()).count()
        });
        drop(pool);
        assert_eq!(runs.get() + canceller.join().unwrap(), 2);
    });
}

#[test]
fn a_shutdown_or_a_drop_waits_for_it_unless_told_to_cancel() {
    check(|| {
        let (cancels, now) = (any([false, true]), clock());
        let builder = sized(1, 1).cancel_delayed_on_shutdown(cancels);
        let pool = builder.build().unwrap();
        let (handle, task) = (pool.handle(), pool.schedule(secs(60), now).unwrap());
        if any([false, true]) {
            pool.shutdown();
            let late = pool.schedule(secs(1), now).unwrap_err();
            assert_eq!(late.reason(), RejectReason::ShutDown);
            assert!(pool.await_termination(FOREVER));
        }
        drop(pool);
        assert_eq!(now(), if cancels { 0 } else { 60 });
        assert_eq!(task.join().ok(), (!cancels).then_some(60));
        assert_eq!(handle.stats().cancelled, u64::from(cancels));
    });
}

#[test]
fn a_task_may_schedule_its_retry_while_the_pool_is_dropped() {
    fn retry(pool: Handle, left: u64, log: Log<u64>) {
        log.push(left);
        if left > 0 {
            let again = pool.clone();
            let scheduled = pool.schedule(secs(left), move || retry(again, left - 1, log));
            scheduled.unwrap();
        }
    }
    check(|| {
        let (pool, log, now) = (ThreadPool::cached(), Log::new(), clock());
        retry(pool.handle(), 3, log.clone());
        drop(pool);
        assert_eq!((log.take(), now()), (vec![3, 2, 1, 0], 6));
    });
}

#[test]
fn shutdown_now_hands_back_the_one_shot_tasks_in_order() {
    check(|| {
        let (pool, log, now) = (ThreadPool::single(), Log::new(), clock());
        occupy(&pool, 100);
        pool.schedule(secs(9), log.note("late")).unwrap();
        pool.schedule(secs(5), log.note("soon")).unwrap();
        pool.execute(log.note("queued")).unwrap();
        let periodic = pool.schedule_with_fixed_delay(secs(1), secs(1), log.note("periodic"));
        periodic.unwrap();
        pool.shutdown_now().into_iter().for_each(Task::run);
        assert_eq!(log.take(), ["queued", "soon", "late"]);
        drop(pool);
        assert_eq!(now(), 0);
    });
}

#[test]
fn each_accepted_task_runs_or_is_handed_back_when_all_of_it_races() {
    Sim::new().executions(2000).check(|| {
        let (pool, runs) = (ThreadPool::single(), Counter::new());
        pool.schedule(secs(1), runs.bump()).unwrap();
        let (handle, task) = (pool.handle(), runs.bump());
        let late = thread::spawn(move || {
            thread::sleep(secs(1));
            handle.schedule(secs(any([0, 1])), task).is_ok()
        });
        thread::sleep(secs(1));
        let returned = match any([false, true]) {
            true => pool.shutdown_now().len(),
            false => 0,
        };
        drop(pool);
        let ran = runs.get();
        assert_eq!(ran + returned, 1 + usize::from(late.join().unwrap()));
    });
}

#[test]
fn a_task_that_falls_due_as_the_pool_shuts_down_still_runs() {
    Sim::new().exhaustive(1).check(|| {
        let (pool, runs) = (ThreadPool::single(), Counter::new());
        pool.schedule(secs(1), runs.bump()).unwrap();
        thread::sleep(secs(1));
        pool.shutdown();
        drop(pool);
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn it_is_punctual_while_a_worker_is_free_or_can_be_started() {
    check(|| {
        let elastic = sized(0, 2).growth(Growth::ThreadsFirst);
        let builder = any([sized(2, 2), elastic, sized(0, 2).queue(Queue::Handoff)]);
        let pool = builder.keep_alive(Duration::from_nanos(1)).build().unwrap();
        let now = clock();
        pool.schedule(secs(1), || nap(100)).unwrap();
        let tasks = [50, 2, 3].map(|delay| pool.schedule(secs(delay), now).unwrap());
        assert_eq!(tasks.map(|task| task.join().unwrap()), [50, 2, 3]);
    });
}

#[test]
fn waiting_takes_no_worker_and_no_steps() {
    // A year of polling would exceed the limit.
    search().step_limit(2000).check(|| {
        let starts = Counter::new();
        let builder = sized(0, 1).keep_alive(Duration::from_nanos(1));
        let pool = builder.on_thread_start(starts.bump()).build().unwrap();
        let task = pool.schedule(secs(365 * 24 * 3600), || ()).unwrap();
        thread::sleep(secs(3600));
        assert_eq!(starts.get(), 0);
        assert!(pool.wait_idle(Duration::ZERO));
        task.join().unwrap();
        assert_eq!(starts.get(), 1);
    });
}

#[test]
fn the_only_worker_may_join_a_task_that_it_scheduled() {
    check(|| {
        let (pool, now) = (ThreadPool::single(), clock());
        let join = move |pool: Handle| pool.schedule(secs(3), now).unwrap().join().unwrap();
        assert_eq!(on_worker(&pool, join), 3);
    });
}

#[test]
fn a_task_is_refused_or_runs_when_threads_are_refused() {
    search().spawn_failures(3).check(|| {
        let (pool, runs) = (ThreadPool::cached(), Counter::new());
        let tries = [1, 1, 5].map(|delay| pool.schedule(secs(delay), runs.bump()));
        drop(pool);
        let refused = tries.iter().filter_map(|tried| tried.as_ref().err());
        let reasons = Vec::from_iter(refused.map(Rejected::reason));
        assert_eq!(reasons, vec![RejectReason::SpawnFailed; 3 - runs.get()]);
    });
}

#[test]
fn what_is_never_due_holds_up_no_drop() {
    check(|| {
        let pool = ThreadPool::single();
        drop(pool.schedule(FOREVER, || ()));
        let (kept, own) = (pool.schedule(FOREVER, || ()).unwrap(), pool.handle());
        pool.execute(move || drop(own.schedule(FOREVER, || ()).unwrap()))
            .unwrap();
        drop(pool);
        assert!(kept.join().unwrap_err().is_cancelled());
    });
}

#[test]
fn timers_that_are_always_due_starve_no_submitter() {
    check(|| {
        let (pool, now) = (one_worker(Queue::Bounded(1), Saturation::Block), clock());
        let busy =
            |_| pool.schedule_at_fixed_rate(secs(0), Duration::from_millis(1), || _ = nap(1));
        let _series = [0; 3].map(busy);
        settle();
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        assert!(now() <= 9);
    });
}

#[test]
fn a_task_joins_a_timer_although_no_worker_can_start() {
    check(|| {
        let refuse = |_| Err(std::io::Error::other("no threads"));
        let (pool, now) = (sized(1, 1).spawner(refuse).build().unwrap(), clock());
        let (handle, delay) = (pool.handle(), any([0, 2]));
        let outer = move || handle.schedule(secs(delay), now).unwrap().join().unwrap();
        let outer = pool.schedule(secs(1), outer).unwrap();
        assert_eq!(outer.join().unwrap(), 1 + delay);
    });
}
