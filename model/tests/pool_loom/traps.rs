//! Faults that loom, or a careless harness, would pass. This harness must fail on each.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::checker::Data;
use crate::config::Queue;
use crate::harness::model::{Model, race, reach};
use crate::harness::props::{TIMEOUT, idle, sized, spawn};
use crate::sys::{self, AtomicBool, AtomicU8, Instant, Mutex};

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
            AtomicU8::new(0),
            |word| assert_eq!(word.load(SeqCst), 0, "the CAS came first"),
            |word| _ = word.compare_exchange(word.load(SeqCst), 1, SeqCst, SeqCst),
        );
    });
}

#[test]
#[should_panic(expected = "Causality violation")]
fn a_relaxed_flag_that_publishes_data() {
    Model::reaching(&[]).check(|| {
        contest(
            (AtomicBool::new(false), Data::new(0)),
            |(flag, data)| _ = flag.load(Relaxed).then(|| data.get()),
            |(flag, data)| {
                data.set(1);
                flag.store(true, Relaxed);
            },
        );
    });
}

/// The opposite trap: loom alone would raise a false alarm here.
#[test]
fn seq_cst_accesses_have_one_order() {
    Model::reaching(&["false true", "true false", "true true"]).check(|| {
        let flags = Arc::new([AtomicBool::new(false), AtomicBool::new(false)]);
        let raise = |own: usize| {
            let flags = Arc::clone(&flags);
            spawn(move || {
                flags[own].store(true, SeqCst);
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
    Model::reaching(&[]).check(|| sys::park_until(Instant::now().checked_add(TIMEOUT).unwrap()));
}

#[test]
#[should_panic(expected = "park returned")]
fn a_park_without_a_loop() {
    Model::reaching(&[]).noisy().check(|| {
        let flag = Arc::new(AtomicBool::new(false));
        let (raised, sleeper) = (Arc::clone(&flag), sys::current());
        race(|| {
            spawn(move || {
                raised.store(true, SeqCst);
                sleeper.unpark();
            });
            sys::park();
            assert!(flag.load(SeqCst), "park returned");
        });
    });
}

#[test]
#[should_panic(expected = "the CAS failed")]
fn a_weak_cas_without_a_loop() {
    Model::reaching(&[]).noisy().check(|| {
        let swapped = AtomicU8::new(0).compare_exchange_weak(0, 1, SeqCst, SeqCst);
        swapped.expect("the CAS failed");
    });
}

#[test]
#[should_panic(expected = "user code runs under a lock")]
fn user_code_under_a_lock() {
    Model::reaching(&[]).check(|| {
        let lock = Mutex::new(());
        let _guard = lock.lock();
        crate::unwind::contain(|| ());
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
        let count = |word: &AtomicU8| (0..2).for_each(|_| _ = word.fetch_add(1, SeqCst));
        contest(AtomicU8::new(0), count, count);
    });
}
