//! Faults that loom, or a careless harness, would pass. This harness must fail on each.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use ctlpool::Queue;
use ctlpool::checker::{Checker, Lock as _, WaitsFor, Word as _};

use crate::checker::Data;
use crate::harness::model::{Model, race, reach};
use crate::harness::props::{TIMEOUT, idle, sized, spawn};
use crate::harness::seam::{Atomic, Lock, Seam};

/// Runs `first` and `second` on two threads that share a value.
fn contest<T: Send + Sync + 'static>(shared: T, first: fn(&T), second: fn(&T)) {
    let shared = Arc::new(shared);
    let other = Arc::clone(&shared);
    race(|| {
        spawn(move || second(&other));
        first(&shared);
    });
}

#[test]
#[should_panic(expected = "the CAS came first")]
fn a_load_then_cas_race() {
    Model::reaching(&[]).check(|| {
        contest(
            Atomic::new(0),
            |word| assert_eq!(word.load(SeqCst), 0, "the CAS came first"),
            |word| _ = word.compare_exchange_weak(word.load(SeqCst), 1, SeqCst, SeqCst),
        );
    });
}

#[test]
#[should_panic(expected = "Causality violation")]
fn a_relaxed_flag_that_publishes_data() {
    Model::reaching(&[]).check(|| {
        contest(
            (Atomic::new(0), Data::new(0)),
            |(flag, data)| _ = (flag.load(Relaxed) == 1).then(|| data.get()),
            |(flag, data)| {
                data.set(1);
                flag.store(1, Relaxed);
            },
        );
    });
}

#[test]
#[should_panic(expected = "Causality violation")]
fn a_relaxed_update_that_hands_over_the_pools_data() {
    Model::reaching(&[]).check(|| {
        contest(
            (Atomic::new(0), Seam.data().unwrap()),
            |(turn, data)| _ = (turn.fetch_add(1, Relaxed) == 1).then(|| data.write()),
            |(turn, data)| {
                data.write();
                turn.fetch_add(1, Relaxed);
            },
        );
    });
}

/// The opposite trap: loom alone would raise a false alarm here.
#[test]
fn seq_cst_accesses_have_one_order() {
    Model::reaching(&["0 1", "1 0", "1 1"]).check(|| {
        let flags = Arc::new([Atomic::new(0), Atomic::new(0)]);
        let raise = |own: usize| {
            let flags = Arc::clone(&flags);
            spawn(move || {
                flags[own].store(1, SeqCst);
                flags[1 - own].load(SeqCst)
            })
        };
        let (first, second) = race(|| (raise(0), raise(1)));
        reach(&format!("{} {}", first.join(), second.join()));
    });
}

#[test]
#[should_panic(expected = "inside a task")]
fn an_assertion_that_the_pool_catches() {
    Model::reaching(&[]).check(|| {
        let pool = idle(sized(1, 1, Queue::Unbounded));
        race(|| pool.execute(|| panic!("inside a task")).unwrap());
    });
}

#[test]
#[should_panic(expected = "deadlock")]
fn a_lost_wake_up_with_a_timeout_behind_it() {
    Model::reaching(&[]).check(|| Seam.park(Some(TIMEOUT), WaitsFor::Time));
}

#[test]
#[should_panic(expected = "park returned")]
fn a_park_without_a_loop() {
    Model::reaching(&[]).noisy().check(|| {
        let flag = Arc::new(Atomic::new(0));
        let (raised, sleeper) = (Arc::clone(&flag), Seam.current());
        race(|| {
            spawn(move || {
                raised.store(1, SeqCst);
                Seam.unpark(sleeper);
            });
            Seam.park(None, WaitsFor::Time);
            assert!(flag.load(SeqCst) == 1, "park returned");
        });
    });
}

#[test]
#[should_panic(expected = "the CAS failed")]
fn a_weak_cas_without_a_loop() {
    Model::reaching(&[]).noisy().check(|| {
        let swapped = Atomic::new(0).compare_exchange_weak(0, 1, SeqCst, SeqCst);
        swapped.expect("the CAS failed");
    });
}

#[test]
#[should_panic(expected = "user code runs under a lock")]
fn user_code_under_a_lock() {
    Model::reaching(&[]).check(|| {
        let (pool, lock) = (idle(sized(0, 1, Queue::Unbounded)), Lock::default());
        lock.acquire();
        pool.scope(|_| ());
    });
}

#[test]
#[should_panic(expected = "the model has no race")]
fn a_model_with_one_schedule() {
    Model::reaching(&[]).check(|| race(|| ()));
}

#[test]
#[should_panic(expected = "no execution reached \"never\"")]
fn an_outcome_that_is_never_reached() {
    Model::reaching(&["never"]).check(|| {
        let count = |word: &Atomic| (0..2).for_each(|_| _ = word.fetch_add(1, SeqCst));
        contest(Atomic::new(0), count, count);
    });
}
