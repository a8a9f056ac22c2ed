//! Tests that call the simulator. Under the command they keep their settings, and see everything.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use ctlpool::ThreadPool;
use ctlpool_sim::{FailureKind, Sim, control, thread, time};
use gallery::{Racy, both};

fn lost_update() {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let increment = || COUNT.store(COUNT.load(SeqCst) + 1, SeqCst);
    both(increment, increment);
    assert!(COUNT.load(SeqCst) == 2, "an update is lost");
}

#[track_caller]
fn assert_fails(sim: Sim, kind: FailureKind, program: fn()) {
    let failure = sim.run(program).unwrap_err();
    assert_eq!(failure.kind(), kind, "{failure}");
    assert_eq!(
        Sim::new()
            .replay(failure.schedule())
            .run(program)
            .unwrap_err()
            .kind(),
        kind
    );
}

mod ok {
    use super::*;

    #[test]
    fn std_is_seen() {
        assert_fails(Sim::new().exhaustive(1), FailureKind::Panic, lost_update);
        assert_eq!(
            Sim::new().run(lost_update).unwrap_err().panic_message(),
            Some("an update is lost")
        );
    }

    #[test]
    fn settings_are_kept() {
        assert_eq!(
            Sim::new()
                .executions(7)
                .check(|| both(|| (), || ()).0)
                .executions(),
            7
        );
        assert!(Sim::new().exhaustive(0).check(lost_update).is_exhaustive());
        assert_fails(Sim::new().spurious_wakeups(1), FailureKind::Panic, || {
            let (lock, changed) = (std::sync::Mutex::new(()), std::sync::Condvar::new());
            assert!(
                changed
                    .wait_timeout(lock.lock().unwrap(), Duration::from_secs(1))
                    .unwrap()
                    .1
                    .timed_out()
            );
        });
        assert_fails(Sim::new().spawn_failures(1), FailureKind::Panic, || {
            ThreadPool::fixed(1)
                .unwrap()
                .submit(|| ())
                .unwrap()
                .join()
                .unwrap();
        });
    }

    #[test]
    fn memory_and_crashes_are_failures() {
        assert_fails(Sim::new(), FailureKind::Crash, || std::process::abort());
        assert_fails(Sim::new(), FailureKind::DataRace, || {
            let value = Racy::new(0);
            both(|| value.set(1), || value.get());
        });
    }

    #[test]
    fn the_simulators_rules_hold() {
        assert_fails(Sim::new(), FailureKind::Deadlock, || {
            drop(thread::spawn(thread::park))
        });
        assert_fails(Sim::new(), FailureKind::Panic, || {
            drop(thread::spawn(|| panic!("lost")))
        });
        assert_fails(Sim::new(), FailureKind::Panic, || {
            ThreadPool::fixed(1)
                .unwrap()
                .execute(|| panic!("lost"))
                .unwrap()
        });
        Sim::new()
            .executions(20)
            .check(|| drop(thread::spawn(|| panic!("received")).join()));
    }

    #[test]
    fn control_works() {
        assert!(!control::is_simulated());
        assert_fails(Sim::new(), FailureKind::Panic, || {
            assert_ne!(control::choose(20), 13)
        });
        Sim::new().executions(20).check(|| {
            let (start, waiter) = (time::Instant::now(), thread::spawn(thread::park));
            control::settle();
            time::advance(Duration::from_secs(5));
            assert!(
                control::is_simulated()
                    && !waiter.is_finished()
                    && start.elapsed() == Duration::from_secs(5)
            );
            control::stop();
        });
    }

    #[test]
    fn a_fuzzers_bytes_choose_the_schedule() {
        let input = |byte: u8| {
            (0..100u8)
                .map(|index| byte.wrapping_mul(index).count_ones() as u8)
                .collect::<Vec<_>>()
        };
        assert!(Sim::new().bytes(&[]).run(lost_update).is_ok());
        assert!((0..=255).any(|byte| Sim::new().bytes(&input(byte)).run(lost_update).is_err()));
    }
}

mod failed {
    #[test]
    fn the_second_of_two_checks() {
        ctlpool_sim::Sim::new().executions(3).check(|| ());
        ctlpool_sim::check(super::lost_update);
    }
}
