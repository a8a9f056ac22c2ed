//! No waiter depends on another's being polled, none is passed without limit, and wake-ups grow
//! linearly.

use std::env;
use std::process::Command;
use std::sync::mpsc;

use pollster::block_on;

use crate::prelude::*;

const MAX_OVERTAKES: usize = 1000;
const HOLD: Duration = Duration::from_millis(100);

/// A submission that has been polled once, and waits for room.
fn waiting(pool: &Handle) -> Pin<Box<impl Future<Output = Result<(), Rejected>>>> {
    let mut future = Box::pin(pool.execute_async(|| ()));
    assert!(poll(&mut future, Waker::noop()).is_pending());
    future
}

#[apply(watched!)]
fn futures_that_are_never_polled_again_hold_nobody_up() {
    for (queue, forgotten) in [
        (Queue::Handoff, 1),
        (Queue::Bounded(1), 3),
        (Queue::Bounded(2), 2000),
    ] {
        still_alive(format!("{queue:?}"));
        let pool = blocking(1, queue).build().unwrap();
        let gate = occupy(&pool, 1);
        let queued = (0..)
            .take_while(|_| pool.try_execute(|| ()).is_ok())
            .count();
        let futures = Vec::from_iter((0..forgotten).map(|_| waiting(&pool)));
        let thread = blocked_on(&pool, |pool| pool.execute(|| ()));
        let future = blocked_on(&pool, |pool| block_on(pool.execute_async(|| ())));
        await_submitters(&pool, forgotten + 2);
        gate.open();
        thread.join().and(future.join()).unwrap();
        drop(futures);
        assert!(pool.wait_idle(FOREVER));
        let stats = pool.stats();
        assert_eq!(
            (stats.completed, stats.waiting_submitters),
            (queued as u64 + 3, 0)
        );
    }
}

#[apply(watched!)]
fn nor_do_they_while_the_worker_is_busy_and_there_is_room() {
    let pool = blocking(1, Queue::Bounded(1)).build().unwrap();
    let (_gate, queued) = (occupy(&pool, 1), pool.submit(|| ()).unwrap());
    let _forgotten = [(); 3].map(|()| waiting(&pool));
    let thread = blocked_on(&pool, |pool| pool.execute(|| ()));
    await_submitters(&pool, 4);
    assert!(queued.cancel());
    thread.join().unwrap();
}

#[apply(watched!)]
fn nor_do_they_when_the_pool_could_grow() {
    let factory = Factory::default();
    let builder = sized(1, 2).queue(Queue::Handoff).spawner(factory.spawner());
    let pool = builder.keep_alive(INSTANT).build().unwrap();
    let (_first, second) = (occupy(&pool, 1), occupy(&pool, 1));
    let _forgotten = [(); 3].map(|()| waiting(&pool));
    let future = blocked_on(&pool, |pool| block_on(pool.execute_async(|| ())));
    await_submitters(&pool, 4);
    second.open();
    future.join().unwrap();
}

/// Frees the one slot and takes it again, `times` times, ahead of whoever waits.
fn overtake(pool: &Handle, mut queued: TaskHandle<()>, times: usize) -> TaskHandle<()> {
    for _ in 0..times {
        assert!(queued.cancel());
        queued = pool.try_submit(|| ()).unwrap();
    }
    queued
}

#[apply(watched!)]
fn a_slot_is_held_for_the_first_waiter_after_a_thousand_overtakes() {
    let pool = sized(1, 1).queue(Queue::Bounded(1)).build().unwrap();
    let (_gate, queued) = (occupy(&pool, 1), pool.submit(|| ()).unwrap());
    let (mut first, mut second) = (waiting(&pool), waiting(&pool));
    let queued = overtake(&pool, queued, MAX_OVERTAKES);
    let start = Instant::now();
    assert!(queued.cancel());
    let outcomes = [
        pool.try_execute(|| ()).is_ok(),
        poll(&mut second, Waker::noop()).is_ready(),
        poll(&mut first, Waker::noop()).is_ready(),
    ];
    assert!(outcomes == [false, false, true] || start.elapsed() >= HOLD);
}

#[apply(watched!)]
fn the_hold_lapses_if_the_waiter_does_not_come() {
    let pool = blocking(1, Queue::Bounded(1)).build().unwrap();
    let (_gate, queued) = (occupy(&pool, 1), pool.submit(|| ()).unwrap());
    let _forgotten = waiting(&pool);
    let queued = overtake(&pool, queued, MAX_OVERTAKES);
    let start = Instant::now();
    assert!(queued.cancel());
    pool.execute(|| ()).unwrap();
    assert!(start.elapsed() >= HOLD);
}

#[apply(watched!)]
fn going_beyond_the_bound_is_not_overtaking() {
    let pool = blocking(1, Queue::Bounded(1)).build().unwrap();
    let task = inside(&pool, |pool| {
        let queued = pool.submit(|| ()).unwrap();
        let _first = thread::scope(|threads| threads.spawn(|| waiting(&pool)).join().unwrap());
        (0..2 * MAX_OVERTAKES).for_each(|_| assert!(pool.submit(|| ()).unwrap().cancel()));
        overtake(&pool, queued, 1).cancel()
    });
    assert!(task.join().unwrap());
}

#[apply(watched!)]
fn a_slow_waiter_gets_its_turn_among_eager_ones() {
    let pool = blocking(1, Queue::Bounded(2)).build().unwrap();
    let eager = [(); 2].map(|()| {
        let pool = pool.handle();
        background(move || while pool.execute(|| ()).is_ok() {})
    });
    for _ in rounds(20) {
        let mut slow = pin!(pool.execute_async(|| ()));
        until("it is accepted", || {
            poll(&mut slow, Waker::noop()).is_ready()
        });
    }
    pool.shutdown();
    eager.into_iter().for_each(Background::join);
}

/// Polls so many submissions, each whenever it is woken, until all are ready. It calls `release` once
/// all have been polled. Returns the number of polls.
fn polls_of(waiters: usize, pool: &Handle, release: impl FnOnce()) -> usize {
    let (wake, woken) = mpsc::channel();
    let (mut futures, mut polls, mut left) = (Vec::new(), 0, waiters);
    let mut release = Some(release);
    while left > 0 {
        let index = match woken.try_recv() {
            Ok(index) => index,
            Err(_) if futures.len() < waiters => {
                futures.push(Some(Box::pin(pool.execute_async(|| ()))));
                futures.len() - 1
            }
            Err(_) => {
                release.take().into_iter().for_each(|release| release());
                woken.recv_timeout(LIMIT).unwrap()
            }
        };
        let (wake, Some(future)) = (wake.clone(), &mut futures[index]) else {
            continue;
        };
        polls += 1;
        if let Poll::Ready(accepted) = poll(future, &waker(move || _ = wake.send(index))) {
            accepted.unwrap();
            (futures[index], left) = (None, left - 1);
        }
    }
    polls
}

#[apply(watched!)]
fn wake_ups_grow_linearly_with_waiters_while_threads_are_refused() {
    const WAITERS: usize = 5000;
    for (queue, growth) in every_shape().into_iter().take(6) {
        still_alive(format!("{queue:?}, {growth:?}"));
        let factory = Factory::default();
        let builder = sized(1, 4).queue(queue).growth(growth);
        let pool = builder.spawner(factory.spawner()).build().unwrap();
        let gate = occupy(&pool, 1);
        factory.refuse(true);
        let polls = polls_of(WAITERS, &pool, || gate.open());
        assert!(polls < 10 * WAITERS, "{polls} polls");
    }
}

/// It runs again in a process where no thread of the default stack size can start, as the timer's is.
#[test]
fn they_do_so_and_nobody_is_forgotten_while_the_timers_thread_is_refused_too() {
    const WAITERS: usize = 2000;
    let too_large = (usize::MAX / 4).to_string();
    if env::var("RUST_MIN_STACK").as_ref() != Ok(&too_large) {
        let mut again = Command::new(env::current_exe().unwrap());
        again.args([
            "--test-threads=1",
            "--exact",
            thread::current().name().unwrap(),
        ]);
        let output = again.env("RUST_MIN_STACK", too_large).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    for (forgotten, core) in [(0, 1), (500, 1), (500, 0)] {
        let builder = sized(core, 1).queue(Queue::Bounded(4)).keep_alive(INSTANT);
        let pool = builder.stack_size(1 << 20).build().unwrap();
        assert_eq!(
            reason(pool.schedule(BRIEF, || ())),
            Some(RejectReason::SpawnFailed)
        );
        let gate = occupy(&pool, 1);
        (0..4).for_each(|_| pool.execute(|| ()).unwrap());
        let _forgotten = Vec::from_iter((0..forgotten).map(|_| waiting(&pool)));
        let polls = polls_of(WAITERS, &pool, move || gate.open());
        // With no worker left to keep the time, all must be woken.
        assert!(core == 0 || polls < 10 * WAITERS, "{polls} polls");
    }
}

#[apply(watched!)]
fn a_call_that_promises_not_to_wait_passes_a_worker_that_is_held_up() {
    // The waker runs on the worker, between its last task and its next.
    let builder = sized(0, 1).queue(Queue::Handoff).keep_alive(INSTANT);
    let pool = builder.build().unwrap();
    let (task, held_up) = (occupy(&pool, 1), Gate::new());
    let mut first = Box::pin(pool.execute_async(|| ()));
    assert!(poll(&mut first, &waker(held_up.stop())).is_pending());
    task.open();
    held_up.await_arrivals(1);
    pool.try_execute(|| ()).unwrap();
    assert_eq!(
        reason(pool.try_execute(|| ())),
        Some(RejectReason::Saturated)
    );
    drop(waiting(&pool));
}
