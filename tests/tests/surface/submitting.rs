//! The ways to submit that ignore the policy, results, and executing a `Task` again.

use crate::prelude::*;

#[apply(watched!)]
fn try_and_timeout_reject_whatever_the_policy() {
    for policy in every_policy() {
        still_alive(format!("{policy:?}"));
        let (pool, gate) = full(policy);
        let runs = Counter::new();
        let start = Instant::now();
        let reasons = [
            reason(pool.try_execute(runs.bump())),
            reason(pool.try_submit(runs.bump())),
            reason(pool.execute_timeout(runs.bump(), Duration::ZERO)),
            reason(pool.execute_timeout(runs.bump(), BRIEF)),
            reason(pool.submit_timeout(runs.bump(), BRIEF)),
        ];
        assert!(start.elapsed() >= 2 * BRIEF);
        assert_eq!(reasons, [Some(RejectReason::Saturated); 5]);
        gate.open();
        assert!(pool.wait_idle(FOREVER));
        let stats = pool.stats();
        assert_eq!(
            (runs.get(), stats.rejected, stats.discarded, stats.completed),
            (0, 5, 0, 2)
        );
    }
}

#[apply(watched!)]
fn a_timeout_waits_for_room_whatever_the_policy() {
    for policy in every_policy() {
        let (pool, gate) = full(policy);
        let submitters = [LIMIT * 2, FOREVER]
            .map(|timeout| blocked_on(&pool, move |pool| pool.submit_timeout(|| 7, timeout)));
        gate.open();
        assert_eq!(
            submitters.map(|call| call.join().unwrap().join().unwrap()),
            [7, 7]
        );
    }
}

#[apply(watched!)]
fn a_zero_timeout_still_takes_a_free_slot() {
    let pool = sized(1, 2).queue(Queue::Bounded(1)).build().unwrap();
    let gate = Gate::new();
    (0..3).for_each(|_| pool.execute_timeout(gate.stop(), Duration::ZERO).unwrap());
    assert_eq!((pool.stats().threads, pool.stats().queued), (2, 1));
}

#[apply(watched!)]
fn a_submitter_that_times_out_leaves_the_room_to_the_next() {
    for mut rng in rounds(200) {
        let (pool, gate) = full(Saturation::Block);
        let timeout = Duration::from_micros(rng.u64(..1000));
        let handle = pool.handle();
        let hasty = background(move || handle.execute_timeout(|| (), timeout).is_ok());
        let patient = blocked_on(&pool, |pool| pool.execute(|| ()));
        gate.open();
        patient.join().unwrap();
        let accepted = 3 + u64::from(hasty.join());
        assert!(pool.wait_idle(FOREVER));
        assert_eq!(pool.stats().completed, accepted);
    }
}

#[apply(watched!)]
fn a_handle_can_be_watched_before_it_is_joined() {
    let pool = ThreadPool::single();
    let gate = Gate::new();
    let handle = pool.submit(gate.then(|| vec![1, 2])).unwrap();
    let start = Instant::now();
    assert!(!handle.is_finished() && !handle.wait_timeout(Duration::ZERO));
    assert!(!handle.wait_timeout(BRIEF) && start.elapsed() >= BRIEF);
    let handle = Arc::new(handle);
    let watchers = [(); 3].map(|()| {
        let handle = Arc::clone(&handle);
        blocked(move || handle.wait_timeout(FOREVER))
    });
    gate.open();
    assert_eq!(watchers.map(Background::join), [true; 3]);
    assert!(handle.is_finished() && handle.wait_timeout(Duration::ZERO));
    drop(pool);
    assert_eq!(Arc::into_inner(handle).unwrap().join().unwrap(), [1, 2]);
}

#[apply(watched!)]
fn a_stray_unpark_ends_no_wait() {
    let pool = ThreadPool::single();
    let _gate = occupy(&pool, 1);
    let queued = pool.submit(|| ()).unwrap();
    let waits: [&dyn Fn() -> bool; 4] = [
        &|| queued.wait_timeout(BRIEF),
        &|| pool.wait_idle(BRIEF),
        &|| pool.await_termination(BRIEF),
        &|| sleep(BRIEF).is_err(),
    ];
    for wait in waits {
        thread::current().unpark();
        let start = Instant::now();
        assert!(!wait() && start.elapsed() >= BRIEF);
    }
}

#[apply(watched!)]
fn a_dropped_handle_detaches_the_task_and_frees_its_result() {
    let pool = ThreadPool::single();
    let (gate, drops) = (occupy(&pool, 1), Counter::new());
    let result = || {
        let result = OnDrop::new(drops.bump());
        || result
    };
    drop(pool.submit(result()).unwrap());
    let kept = pool.submit(result()).unwrap();
    gate.open();
    assert!(pool.wait_idle(FOREVER));
    assert_eq!((drops.get(), pool.stats().completed), (1, 3));
    drop(kept);
    assert_eq!(drops.get(), 2);
}

#[apply(watched!)]
fn a_join_error_carries_the_payload() {
    let pool = ThreadPool::single();
    let thrown = |payload| {
        let task = || std::panic::resume_unwind(payload);
        let result: Result<(), _> = pool.submit(task).unwrap().join();
        result.unwrap_err()
    };
    assert_eq!(
        thrown(Box::new("a literal")).to_string(),
        "task panicked: a literal"
    );
    assert_eq!(
        thrown(Box::new(7.to_string())).to_string(),
        "task panicked: 7"
    );
    let error = thrown(Box::new(7_u8));
    assert!(error.is_panic() && !error.is_cancelled() && !error.is_timeout());
    assert_eq!(error.to_string(), "task panicked");
    assert_eq!(error.into_panic().downcast_ref(), Some(&7_u8));
}

#[apply(watched!)]
fn a_rejected_task_runs_again_on_this_pool_or_another() {
    let (pool, gate) = full(Saturation::Abort);
    let (other, log) = (ThreadPool::single(), Log::new());
    let [first, second] = [1, 2].map(|n| pool.execute(log.note(n)).unwrap_err().into_task());
    let first = pool.execute_task(first).unwrap_err().into_task();
    other.execute_task(first).unwrap();
    gate.open();
    assert!(other.wait_idle(FOREVER) && pool.wait_idle(FOREVER));
    pool.execute_task(second).unwrap();
    assert!(pool.wait_idle(FOREVER));
    assert_eq!(log.take(), [1, 2]);
    assert_eq!((pool.stats().completed, other.stats().completed), (3, 1));
}

#[apply(watched!)]
fn a_drained_task_keeps_its_handle_and_is_not_interrupted_on_the_next_pool() {
    let (old, new) = (ThreadPool::single(), ThreadPool::single());
    let _gate = occupy(&old, 1);
    let handle = old.submit(interrupted).unwrap();
    let task = old.shutdown_now().pop().unwrap();
    let rejected = old.execute_task(task).unwrap_err();
    assert_eq!(rejected.reason(), RejectReason::ShutDown);
    assert!(!handle.is_finished());
    new.execute_task(rejected.into_task()).unwrap();
    assert!(!handle.join().unwrap());
    assert_eq!(new.stats().completed, 1);
}
