//! What counts as spinning, and what fairness may hide.

use ctlpool_sim::FailureKind::{Deadlock, Panic};
use ctlpool_sim::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use ctlpool_sim::sync::{Arc, LazyLock, Mutex, mpsc};
use ctlpool_sim::time::Duration;
use ctlpool_sim::{Sim, thread};

use crate::{assert_says, every_schedule, fails};

const MINUTE: Duration = Duration::from_secs(60);

fn atomics(count: usize) -> Vec<AtomicUsize> {
    (0..count).map(|_| AtomicUsize::new(1)).collect()
}

fn sum(atomics: &[AtomicUsize]) -> usize {
    atomics.iter().map(|atomic| atomic.load(SeqCst)).sum()
}

/// Starts a loader, does `work`, and takes for granted that the loader is done by then.
fn without_joining(work: impl Fn()) {
    let loaded = Arc::new(AtomicBool::new(false));
    let theirs = Arc::clone(&loaded);
    thread::spawn(move || theirs.store(true, SeqCst));
    work();
    assert!(loaded.load(SeqCst));
}

fn rereading(times: usize) {
    let flag = AtomicBool::new(false);
    without_joining(|| (0..times).for_each(|_| assert!(!flag.load(SeqCst))));
}

#[test]
fn reading_new_places_gives_no_other_thread_a_turn() {
    for sim in [
        Sim::new(),
        Sim::new().exhaustive(0),
        Sim::new().exhaustive(usize::MAX),
    ] {
        fails(sim, Panic, || without_joining(|| _ = sum(&atomics(128))));
    }
}

#[test]
fn some_schedules_let_a_thread_reread_one_flag_for_thousands_of_steps() {
    for seed in 0..3 {
        fails(Sim::new().seed(seed), Panic, || rereading(128));
        fails(Sim::new().seed(seed), Panic, || rereading(9_000));
    }
}

#[test]
fn an_exhaustive_pass_says_when_fairness_cut_it() {
    let report = every_schedule().check(|| rereading(128));
    assert!(
        report.is_cut_by_fairness() && report.to_string().contains("fairness"),
        "{report}"
    );
    let report = every_schedule().check(|| thread::spawn(|| ()).join().unwrap());
    assert!(
        !report.is_cut_by_fairness() && !report.to_string().contains("fairness"),
        "{report}"
    );
}

#[test]
fn reading_is_not_polling() {
    static ONE: LazyLock<usize> = LazyLock::new(|| 1);
    let works: [fn() -> usize; 3] = [
        || sum(&atomics(10_000)),
        || {
            let table = atomics(1_000);
            (0..10).map(|_| sum(&table)).sum()
        },
        || (0..10_000).map(|_| *ONE).sum(),
    ];
    for work in works {
        Sim::new().executions(4).check(move || {
            let (sender, receiver) = mpsc::channel();
            thread::spawn(move || sender.send(work()));
            assert_eq!(receiver.recv_timeout(MINUTE), Ok(10_000));
        });
    }
}

#[test]
fn a_spin_lock_is_the_same_on_every_operation() {
    let attempts: [fn(&AtomicUsize) -> bool; 4] = [
        |lock| lock.swap(1, SeqCst) == 0,
        |lock| lock.fetch_or(1, SeqCst) == 0,
        |lock| lock.fetch_max(1, SeqCst) == 0,
        |lock| lock.compare_exchange(0, 1, SeqCst, SeqCst).is_ok(),
    ];
    let executions = attempts.map(|attempt| {
        let report = every_schedule().executions(10_000).check(move || {
            let (lock, count) = (AtomicUsize::new(0), AtomicUsize::new(0));
            let add = || {
                while !attempt(&lock) {}
                count.store(count.load(SeqCst) + 1, SeqCst);
                lock.store(0, SeqCst);
            };
            thread::scope(|scope| drop([scope.spawn(add), scope.spawn(add)]));
            assert_eq!(count.into_inner(), 2);
        });
        report.executions()
    });
    assert_eq!(executions, [executions[0]; 4]);
}

fn cycle_beside(background: fn()) {
    thread::spawn(move || {
        loop {
            background();
        }
    });
    let locks = Arc::new([Mutex::new(()), Mutex::new(())]);
    for first in 0..2 {
        let locks = Arc::clone(&locks);
        thread::spawn(move || drop((locks[first].lock(), locks[1 - first].lock())));
    }
}

#[test]
fn a_cycle_of_locks_is_a_deadlock_whatever_else_ticks() {
    let failure = fails(Sim::new(), Deadlock, || {
        cycle_beside(|| thread::sleep(MINUTE))
    });
    assert_says(
        &failure,
        &["deadlock: thread 2 and thread 3 wait for each other"],
    );
    fails(Sim::new(), Deadlock, || {
        let pool = ctlpool::ThreadPool::single();
        let _ticks = pool.schedule_at_fixed_rate(MINUTE, MINUTE, || ());
        let (left, right, done) = (Mutex::new(()), Mutex::new(()), AtomicUsize::new(0));
        thread::scope(|scope| {
            for (first, second) in [(&left, &right), (&right, &left)] {
                scope.spawn(|| {
                    drop((first.lock(), second.lock()));
                    done.fetch_add(1, SeqCst);
                });
            }
            while done.load(SeqCst) < 2 {
                thread::yield_now();
            }
        });
    });
}

#[test]
fn a_cycle_may_go_through_a_join() {
    fails(Sim::new(), Deadlock, || {
        thread::spawn(|| (0..u64::MAX).for_each(|_| thread::sleep(MINUTE)));
        let lock = Arc::new(Mutex::new(()));
        let (_guard, theirs) = (lock.lock(), Arc::clone(&lock));
        thread::spawn(move || drop(theirs.lock())).join().unwrap();
    });
}

#[test]
fn a_short_timeout_races_with_work() {
    fn charge_with_a_retry() {
        let (charges, (done, is_done)) = (AtomicUsize::new(0), mpsc::channel());
        thread::scope(|scope| {
            scope.spawn(|| done.send(charges.fetch_add(1, SeqCst)));
            if is_done.recv_timeout(Duration::from_micros(20)).is_err() {
                charges.fetch_add(1, SeqCst);
            }
        });
        assert_eq!(charges.into_inner(), 1);
    }
    for sim in [Sim::new(), Sim::new().exhaustive(1)] {
        let failure = fails(sim.clone(), Panic, charge_with_a_retry);
        assert_says(&failure, &["stall for 20µs", "times out", "1 stall"]);
        sim.stalls(Duration::ZERO)
            .executions(500)
            .check(charge_with_a_retry);
    }
}
