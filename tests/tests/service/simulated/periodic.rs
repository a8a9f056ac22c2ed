//! Tasks that run again and again.

use std::sync::{Arc, OnceLock};

use super::prelude::*;

/// A task that logs its starts. Its first runs take these times, and the others none.
fn runs_of(lengths: &'static [u64], log: &Log<u64>) -> impl FnMut() + Send + use<> {
    let (start, mut lengths) = (log.record(clock()), lengths.iter());
    move || {
        start();
        nap(lengths.next().copied().unwrap_or(0));
    }
}

#[test]
fn a_fixed_rate_keeps_its_times_and_skips_those_that_a_long_run_missed() {
    check(|| {
        let (pool, log) = (ThreadPool::fixed(3).unwrap(), Log::new());
        let task = runs_of(&[3, 35], &log);
        (pool.schedule_at_fixed_rate(secs(2), secs(10), task)).unwrap();
        thread::sleep(secs(75));
        assert_eq!(log.take(), [2, 12, 52, 62, 72]);
    });
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_each_run() {
    check(|| {
        let (pool, log) = (ThreadPool::fixed(3).unwrap(), Log::new());
        let task = runs_of(&[3, 35], &log);
        (pool.schedule_with_fixed_delay(secs(2), secs(10), task)).unwrap();
        thread::sleep(secs(75));
        assert_eq!(log.take(), [2, 15, 60, 70]);
    });
}

#[test]
fn a_suspend_or_a_busy_pool_is_followed_by_one_run() {
    check(|| {
        let (pool, log) = (ThreadPool::single(), Log::new());
        (pool.schedule_at_fixed_rate(secs(10), secs(10), runs_of(&[], &log))).unwrap();
        settle();
        match any([false, true]) {
            true => ctlpool_sim::time::advance(secs(95)),
            false => _ = on_worker(&pool, |_| nap(95)),
        }
        thread::sleep(secs(20));
        assert_eq!(log.take(), [95, 100, 110]);
    });
}

#[test]
fn a_period_of_zero_is_an_error_that_says_so() {
    let pool = ThreadPool::single();
    let by_rate = pool.schedule_at_fixed_rate(secs(0), secs(0), || ());
    let by_delay = pool.schedule_with_fixed_delay(secs(0), secs(0), || ());
    for refused in [by_rate, by_delay] {
        let message = refused.unwrap_err().to_string();
        assert!(message.contains("the period is zero"), "{message}");
    }
}

#[test]
fn it_survives_its_panics_and_each_reaches_the_hook() {
    check(|| {
        let (log, now) = (Log::new(), clock());
        let report = log.clone();
        let hook = move |payload: Box<dyn std::any::Any + Send>| {
            report.push((now(), *payload.downcast::<&str>().unwrap()));
        };
        let pool = sized(2, 2).on_panic(hook).build().unwrap();
        let _kept = (pool.schedule_at_fixed_rate(secs(0), secs(2), explode)).unwrap();
        thread::sleep(secs(5));
        assert_eq!(log.take(), [0, 2, 4].map(|time| (time, "planned")));
        assert_eq!(pool.stats().panicked, 3);
    });
}

#[test]
fn it_may_cancel_itself() {
    check(|| {
        let (pool, runs) = (ThreadPool::fixed(2).unwrap(), Counter::new());
        let slot = Arc::new(OnceLock::<Periodic>::new());
        let (own, count) = (Arc::clone(&slot), runs.clone());
        let task = move || {
            if count.next() == 2 {
                own.get().unwrap().cancel();
            }
        };
        let periodic = pool.schedule_at_fixed_rate(secs(1), secs(1), task);
        slot.set(periodic.unwrap()).unwrap();
        thread::sleep(secs(100));
        assert_eq!((runs.get(), pool.stats().scheduled), (3, 0));
        assert_eq!(Arc::strong_count(&slot), 1, "its closure is dropped");
    });
}

#[test]
fn a_cancel_ends_it_and_frees_it_at_any_moment() {
    check(|| {
        let (pool, runs, dropped) = (ThreadPool::single(), Counter::new(), Counter::new());
        let (run, held) = (runs.bump(), OnDrop::new(dropped.bump()));
        let task = move || {
            let _held = &held;
            run();
        };
        let periodic = (pool.schedule_at_fixed_rate(secs(0), secs(2), task)).unwrap();
        let time = any([0, 1, 2]);
        thread::sleep(secs(time));
        periodic.cancel();
        assert!(time != 1 || dropped.get() == 1, "between runs, at once");
        settle();
        let ran = runs.get();
        assert_eq!((dropped.get(), pool.stats().scheduled), (1, 0));
        thread::sleep(secs(10));
        assert_eq!(runs.get(), ran);
    });
}

#[test]
fn every_ending_ends_it_without_waiting_for_its_next_turn() {
    check(|| {
        let (pool, log, now) = (ThreadPool::single(), Log::new(), clock());
        (pool.schedule_with_fixed_delay(secs(0), secs(10), runs_of(&[], &log))).unwrap();
        let (handle, time) = (pool.handle(), any([0, 5, 10]));
        thread::sleep(secs(time));
        match choose(3) {
            0 => pool.shutdown(),
            1 => assert!(pool.shutdown_now().is_empty()),
            _ => {}
        }
        drop(pool);
        assert_eq!((now(), handle.stats().scheduled), (time, 0));
        assert!(log.take().iter().all(|&start| start <= time));
        let late = handle.schedule_at_fixed_rate(secs(0), secs(1), || ());
        assert_eq!(late.unwrap_err().reason(), RejectReason::ShutDown);
    });
}

#[test]
fn one_that_is_scheduled_as_the_pool_shuts_down_is_refused_or_ended() {
    Sim::new().exhaustive(1).check(|| {
        let pool = ThreadPool::single();
        let _other = pool.schedule(secs(99), || ()).unwrap().cancel_on_drop();
        settle();
        let handle = pool.handle();
        let ender = thread::spawn(move || handle.shutdown());
        drop(pool.schedule_at_fixed_rate(secs(9), secs(9), || ()));
        ender.join().unwrap();
        assert_eq!(pool.stats().scheduled, 1);
    });
}

#[test]
fn it_does_not_run_while_a_drop_waits_for_other_work() {
    check(|| {
        let (pool, log) = (ThreadPool::fixed(2).unwrap(), Log::new());
        (pool.schedule_at_fixed_rate(secs(1), secs(2), runs_of(&[], &log))).unwrap();
        pool.schedule(secs(20), || ()).unwrap();
        thread::sleep(secs(4));
        drop(pool);
        assert_eq!(log.take(), [1, 3]);
    });
}

#[test]
fn a_run_that_sleeps_can_be_interrupted_and_awaited() {
    check(|| {
        let (pool, log, drops) = (ThreadPool::single(), Log::new(), Counter::new());
        let (capture, slept) = (drops.bump_on_drop(), log.clone());
        let task = move || {
            let _capture = &capture;
            slept.push(nap(100));
        };
        let (series, now) = (
            pool.schedule_with_fixed_delay(secs(1), secs(1), task)
                .unwrap(),
            clock(),
        );
        series.interrupt();
        assert!(!series.wait_timeout(secs(5)));
        series.interrupt();
        assert!(!series.wait_timeout(secs(105)));
        series.cancel();
        series.interrupt();
        assert!(series.wait_timeout(FOREVER));
        assert_eq!(
            (log.take(), drops.get(), now()),
            (vec![false, true, false], 1, 110)
        );
    });
}

#[test]
fn the_end_of_its_pool_ends_the_wait_for_it() {
    check(|| {
        let pool = ThreadPool::single();
        let series = pool
            .schedule_at_fixed_rate(secs(0), secs(1), || ())
            .unwrap();
        let waiter = thread::spawn(move || series.wait_timeout(FOREVER));
        drop(pool);
        assert!(waiter.join().unwrap());
    });
}
