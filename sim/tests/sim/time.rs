//! Virtual time, and threads that poll.

use ctlpool_sim::FailureKind::{Deadlock, Livelock};
use ctlpool_sim::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use ctlpool_sim::sync::{Condvar, Mutex, mpsc};
use ctlpool_sim::time::{self, Duration, Instant};
use ctlpool_sim::{Sim, control, hint, thread};

use crate::{assert_says, every_schedule, fails, outcomes};

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn sleeps_take_exactly_their_virtual_time() {
    every_schedule().check(|| {
        let start = Instant::now();
        let other = thread::spawn(|| thread::sleep(2 * HOUR));
        thread::sleep(HOUR);
        assert_eq!(start.elapsed(), HOUR);
        other.join().unwrap();
        assert_eq!(start.elapsed(), 2 * HOUR);
    });
}

fn arrives_in_time(work: Duration) -> bool {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        thread::sleep(work);
        let _ = sender.send(());
    });
    receiver.recv_timeout(HOUR).is_ok()
}

#[test]
fn without_stalls_a_timeout_races_only_with_work_that_takes_as_long() {
    const TICK: Duration = Duration::from_nanos(1);
    let exact = || every_schedule().stalls(Duration::ZERO);
    assert_eq!(outcomes(exact(), || arrives_in_time(HOUR - TICK)), [true]);
    assert_eq!(outcomes(exact(), || arrives_in_time(HOUR)), [false, true]);
    assert_eq!(outcomes(exact(), || arrives_in_time(HOUR + TICK)), [false]);
}

#[test]
fn a_stall_reaches_as_far_as_it_is_allowed_to() {
    const MS: Duration = Duration::from_millis(1);
    for sim in [every_schedule(), Sim::new().executions(200)] {
        assert_eq!(
            outcomes(sim.clone(), || arrives_in_time(HOUR - MS)),
            [false, true]
        );
        assert_eq!(
            outcomes(sim.clone(), || arrives_in_time(HOUR - 2 * MS)),
            [true]
        );
        assert_eq!(
            outcomes(sim.stalls(2 * MS), || arrives_in_time(HOUR - 2 * MS)),
            [false, true]
        );
    }
}

#[test]
fn a_quick_ticker_does_not_add_up_stalls_to_a_long_one() {
    Sim::new().executions(300).check(|| {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(|| (0..30).for_each(|_| thread::sleep(Duration::from_micros(100))));
        thread::spawn(move || (0..30).for_each(|number| sender.send(number).unwrap()));
        for _ in 0..30 {
            receiver.recv_timeout(Duration::from_millis(2)).unwrap();
        }
    });
}

#[test]
fn a_planned_preemption_waits_until_no_lock_is_held() {
    every_schedule().check(|| {
        let (start, lock, count) = (Instant::now(), Mutex::new(()), AtomicUsize::new(0));
        control::preempt(1, HOUR);
        let guard = lock.lock().unwrap();
        count.fetch_add(1, SeqCst);
        assert_eq!(start.elapsed(), Duration::ZERO);
        drop(guard);
        count.fetch_add(1, SeqCst);
        assert_eq!(start.elapsed(), HOUR);
    });
}

#[test]
fn advance_lets_a_timeout_race_with_a_notification() {
    let seen = outcomes(every_schedule(), || {
        let (ready, changed) = (Mutex::new(false), Condvar::new());
        thread::scope(|scope| {
            let waiter = scope.spawn(|| {
                let (ready, result) = changed.wait_timeout(ready.lock().unwrap(), HOUR).unwrap();
                (*ready, result.timed_out())
            });
            control::settle();
            time::advance(HOUR);
            *ready.lock().unwrap() = true;
            changed.notify_one();
            waiter.join().unwrap()
        })
    });
    assert_eq!(seen, [(false, true), (true, false), (true, true)]);
}

#[test]
fn the_longest_timeout_never_comes() {
    fails(Sim::new(), Deadlock, || thread::park_timeout(Duration::MAX));
}

#[test]
fn spinning_on_another_thread_is_not_a_livelock() {
    for pause in [|| {}, hint::spin_loop, thread::yield_now] {
        every_schedule().check(move || {
            let done = AtomicBool::new(false);
            thread::scope(|scope| {
                scope.spawn(|| done.store(true, SeqCst));
                while !done.load(SeqCst) {
                    pause();
                }
            });
        });
    }
}

#[test]
fn two_threads_that_pass_a_lock_back_and_forth_do_not_starve_a_third() {
    Sim::new().executions(16).step_limit(20_000).check(|| {
        let (stop, changed) = (Mutex::new(false), Condvar::new());
        let rally = || {
            let mut stop = stop.lock().unwrap();
            while !*stop {
                changed.notify_all();
                stop = changed.wait(stop).unwrap();
            }
        };
        thread::scope(|scope| {
            scope.spawn(rally);
            scope.spawn(rally);
            scope.spawn(|| {
                *stop.lock().unwrap() = true;
                changed.notify_all();
            });
        });
    });
}

#[test]
fn polling_lets_time_pass() {
    Sim::new().executions(8).check(|| {
        let start = Instant::now();
        while start.elapsed() < HOUR {}
        let (stop, laps) = (Mutex::new(false), AtomicUsize::new(0));
        thread::scope(|scope| {
            scope.spawn(|| {
                while !*stop.lock().unwrap() {
                    laps.fetch_add(1, SeqCst);
                }
            });
            thread::sleep(Duration::from_millis(10));
            *stop.lock().unwrap() = true;
        });
    });
}

#[test]
fn long_work_does_not_make_a_timeout_fire() {
    Sim::new().executions(1).check(|| {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let count = Mutex::new(0);
            (0..50_000).for_each(|_| *count.lock().unwrap() += 1);
            sender.send(())
        });
        receiver.recv_timeout(Duration::from_nanos(1)).unwrap();
    });
}

#[test]
fn work_that_reads_the_clock_or_waits_briefly_does_not_wake_a_watchdog() {
    let read_the_clock: fn() = || _ = Instant::now();
    let wait_briefly: fn() = || {
        let start = Instant::now();
        while start.elapsed().is_zero() {}
    };
    for (rounds, pause) in [(100_000, read_the_clock), (20, wait_briefly)] {
        Sim::new().executions(2).check(move || {
            let (sender, receiver) = mpsc::channel();
            thread::spawn(move || {
                let count = AtomicUsize::new(0);
                for _ in 0..rounds {
                    pause();
                    count.fetch_add(1, SeqCst);
                }
                sender.send(())
            });
            receiver.recv_timeout(Duration::from_secs(1)).unwrap();
        });
    }
}

#[test]
fn polling_that_writes_reaches_a_far_deadline() {
    Sim::new().executions(1).check(|| {
        let (start, laps) = (Instant::now(), AtomicUsize::new(0));
        while start.elapsed() < HOUR {
            laps.fetch_add(1, SeqCst);
        }
    });
}

#[test]
fn spinning_on_nothing_is_a_livelock() {
    let failure = fails(Sim::new().step_limit(5_000), Livelock, || {
        let done = AtomicBool::new(false);
        while !done.load(SeqCst) {
            thread::yield_now();
        }
    });
    assert_says(
        &failure,
        &["after 5000 steps", "main can run", "`yield_now` at"],
    );
}

#[test]
fn a_background_loop_may_outlive_the_program() {
    Sim::new().executions(4).check(|| {
        thread::spawn(|| {
            loop {
                thread::sleep(HOUR);
            }
        });
    });
}
