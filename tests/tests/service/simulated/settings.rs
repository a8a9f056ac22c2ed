//! The bound and the policy, changed while the pool runs.

use super::prelude::*;

/// A pool that is full for a minute, and three submitters that wait. Each says when and how its call
/// ended.
fn with_waiters(runs: &Counter) -> (ThreadPool, [thread::JoinHandle<(u64, bool)>; 3]) {
    let (pool, now) = (one_worker(Queue::Bounded(1), Saturation::Block), clock());
    occupy(&pool, 60);
    pool.execute(runs.bump()).unwrap();
    let waiters = [(); 3].map(|()| {
        let (pool, task) = (pool.handle(), runs.bump());
        thread::spawn(move || {
            let accepted = pool.execute(task).is_ok();
            (now(), accepted)
        })
    });
    if any([false, true]) {
        settle();
        assert_eq!(pool.stats().waiting_submitters, 3);
    }
    (pool, waiters)
}

#[test]
fn a_larger_bound_releases_as_many_as_it_has_room_for() {
    check(|| {
        let (pool, waiters) = with_waiters(&Counter::new());
        let (queue, released) = any([(Queue::Bounded(3), 2), (Queue::Unbounded, 3)]);
        pool.set_queue(queue).unwrap();
        settle();
        let stats = pool.stats();
        assert_eq!(
            (stats.queued, stats.waiting_submitters),
            (1 + released, 3 - released)
        );
        let ends = waiters.map(|waiter| waiter.join().unwrap());
        assert_eq!(
            ends.iter().filter(|&&end| end == (0, true)).count(),
            released
        );
    });
}

#[test]
fn a_smaller_bound_drops_nothing_and_holds_once_the_queue_is_under_it() {
    check(|| {
        let (pool, runs) = (
            one_worker(Queue::Unbounded, Saturation::Abort),
            Counter::new(),
        );
        for _ in 0..5 {
            let run = runs.bump();
            pool.execute(move || (nap(2), run()).1).unwrap();
        }
        let (queue, full_until) = any([(Queue::Bounded(2), 6), (Queue::Handoff, 10)]);
        pool.set_queue(queue).unwrap();
        thread::sleep(secs(full_until - 1));
        assert!(pool.execute(|| ()).is_err());
        thread::sleep(secs(2));
        assert!(pool.execute(|| ()).is_ok());
        drop(pool);
        assert_eq!(runs.get(), 5);
    });
}

#[test]
fn a_bound_of_zero_is_refused_and_changes_nothing() {
    check(|| {
        let pool = one_worker(Queue::Bounded(1), Saturation::Abort);
        let error = pool.set_queue(Queue::Bounded(0)).unwrap_err();
        assert!(error.to_string().contains("Handoff"));
        occupy(&pool, 1);
        assert_eq!([(); 2].map(|()| pool.execute(|| ()).is_ok()), [true, false]);
    });
}

#[test]
fn waiting_submitters_are_answered_by_the_new_policy() {
    Sim::new().executions(600).check(|| {
        let runs = Counter::new();
        let (pool, waiters) = with_waiters(&runs);
        let (policy, end, ran, discarded) = any([
            (Saturation::Abort, (0, false), 1, 0),
            (Saturation::CallerRuns, (0, true), 4, 0),
            (Saturation::Discard, (0, true), 1, 3),
            (Saturation::DiscardOldest, (0, true), 1, 3),
            (Saturation::Block, (60, true), 4, 0),
            (Saturation::custom(|_, _| Ok(())), (0, true), 1, 0),
        ]);
        pool.set_saturation(policy);
        assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [end; 3]);
        pool.wait_idle(FOREVER);
        assert_eq!((runs.get(), pool.stats().discarded), (ran, discarded));
    });
}

#[test]
fn a_call_that_asked_to_wait_goes_on_waiting_under_a_new_policy() {
    check(|| {
        let (pool, now) = (one_worker(Queue::Handoff, Saturation::Block), clock());
        occupy(&pool, 5);
        let handle = pool.handle();
        let waiter = thread::spawn(move || match any([false, true]) {
            true => handle.submit_timeout(now, secs(9)),
            false => block_on(handle.submit_async(now)),
        });
        settle();
        pool.set_saturation(Saturation::Abort);
        assert_eq!(waiter.join().unwrap().unwrap().join().unwrap(), 5);
    });
}

#[test]
fn a_worker_runs_inside_its_wrapper_or_in_spite_of_it() {
    check(|| {
        let (log, calls) = (Log::new(), any([false, true]));
        let wrapper = log.clone();
        let builder = sized(1, 1).around_worker(move |work| {
            wrapper.push("enter");
            calls.then(work);
            wrapper.push("leave");
        });
        let builder = builder.on_thread_start(log.note("start"));
        let pool = builder.on_thread_stop(log.note("stop")).build().unwrap();
        pool.execute(log.note("task")).unwrap();
        drop(pool);
        let expected = match calls {
            true => ["enter", "start", "task", "stop", "leave"],
            false => ["enter", "leave", "start", "task", "stop"],
        };
        assert_eq!(log.take(), expected);
    });
}
