//! One-time initialisation, thread-locals, and what outlives an execution.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::panic::catch_unwind;
use std::sync::atomic::Ordering::SeqCst;

use ctlpool_sim::FailureKind::{Deadlock, Panic};
use ctlpool_sim::sync::atomic::{AtomicBool, AtomicUsize};
use ctlpool_sim::sync::{Arc, LazyLock, Mutex, Once, OnceLock, RwLock};
use ctlpool_sim::{Sim, control, thread};

use crate::{OnDrop, assert_says, every_schedule, fails, holds_in_both_worlds};

fn twice_at_once(f: impl Fn() + Sync) {
    thread::scope(|scope| {
        scope.spawn(&f);
        f();
    });
}

#[test]
fn a_once_lock_can_be_set_between_get_and_set() {
    for sim in [Sim::new(), every_schedule()] {
        fails(sim, Panic, || {
            let cell = OnceLock::new();
            twice_at_once(|| {
                if cell.get().is_none() {
                    cell.set(1).unwrap();
                }
            });
        });
    }
}

#[test]
fn an_initialiser_may_take_a_lock_and_runs_once() {
    holds_in_both_worlds(|| {
        let runs = Mutex::new(0);
        let init = || *runs.lock().unwrap() += 1;
        let (once, cell, lazy) = (Once::new(), OnceLock::new(), LazyLock::new(init));
        twice_at_once(|| {
            once.call_once(init);
            cell.get_or_init(init);
            LazyLock::force(&lazy);
            assert_eq!(*runs.lock().unwrap(), 3);
        });
    });
}

#[test]
fn a_static_is_initialised_once_for_all_executions() {
    static RUNS: Mutex<u32> = Mutex::new(0);
    static LAZY: LazyLock<()> = LazyLock::new(|| *RUNS.lock().unwrap() += 1);
    every_schedule().check(|| twice_at_once(|| *LAZY));
    assert_eq!(*RUNS.lock().unwrap(), 1);
}

#[test]
fn a_once_can_be_waited_for_and_poisoned() {
    holds_in_both_worlds(|| {
        let (once, cell) = (Once::new(), OnceLock::new());
        thread::scope(|scope| {
            let fails = scope.spawn(|| once.call_once(|| panic!("on purpose")));
            assert!(catch_unwind(|| once.wait()).is_err() && fails.join().is_err());
            assert!(catch_unwind(|| once.call_once(|| ())).is_err());
            scope.spawn(|| once.call_once_force(|state| cell.set(state.is_poisoned()).unwrap()));
            assert!(cell.wait());
            once.wait_force();
        });
        assert!(once.is_completed());
    });
}

#[test]
fn an_initialiser_that_needs_itself_is_a_deadlock() {
    let failure = fails(Sim::new(), Deadlock, || {
        let cell = OnceLock::new();
        cell.get_or_init(|| *cell.get_or_init(|| 1));
    });
    assert_says(
        &failure,
        &["the OnceLock made at", "held by this same thread"],
    );
}

type Destructor = RefCell<Option<OnDrop<Box<dyn FnMut()>>>>;

ctlpool_sim::thread_local! {
    static FIRST: Destructor = const { RefCell::new(None) };
    static SECOND: Destructor = panic!("`set` runs no initialiser");
    static PLAIN: Cell<u8> = const { Cell::new(0) };
}

#[test]
fn a_scope_does_not_wait_for_destructors_and_a_join_does() {
    fn program(joins: bool) {
        let flushed = Arc::new(AtomicBool::new(false));
        let theirs = Arc::clone(&flushed);
        thread::scope(|scope| {
            let flush = move || theirs.store(true, SeqCst);
            let writer = scope.spawn(|| FIRST.set(Some(OnDrop(Box::new(flush)))));
            if joins {
                writer.join().unwrap();
            }
        });
        assert!(flushed.load(SeqCst));
    }
    for sim in [Sim::new(), every_schedule()] {
        fails(sim, Panic, || program(false));
    }
    holds_in_both_worlds(|| program(true));
}

#[test]
fn the_newest_thread_local_is_destroyed_first() {
    holds_in_both_worlds(|| {
        let order = Arc::new(Mutex::new(Vec::new()));
        let theirs = Arc::clone(&order);
        let user = thread::spawn(move || {
            for (number, key) in [(1, &FIRST), (2, &SECOND)] {
                let order = Arc::clone(&theirs);
                let log = move || order.lock().unwrap().push(number + PLAIN.get());
                key.set(Some(OnDrop(Box::new(log))));
            }
            PLAIN.set(10);
        });
        user.join().unwrap();
        assert_eq!(*order.lock().unwrap(), [12, 11]);
    });
}

#[test]
fn a_failure_leaves_static_locks_usable() {
    static LEFT: Mutex<()> = Mutex::new(());
    static RIGHT: RwLock<()> = RwLock::new(());
    let in_order = || drop((LEFT.lock().unwrap(), RIGHT.write().unwrap()));
    let failure = fails(Sim::new(), Deadlock, || {
        thread::spawn(|| drop((RIGHT.read(), LEFT.lock())));
        drop((LEFT.lock(), RIGHT.write()));
    });
    assert!(failure.repeats());
    holds_in_both_worlds(|| twice_at_once(|| drop((LEFT.lock().unwrap(), RIGHT.write().unwrap()))));

    let failure = fails(Sim::new(), Panic, || {
        let _guard = LEFT.lock().unwrap();
        panic!("the cause");
    });
    assert_eq!(failure.panic_message(), Some("the cause"));
    every_schedule().check(in_order);
}

#[test]
fn a_static_lock_keeps_searches_and_real_threads_apart() {
    static COUNT: Mutex<u64> = Mutex::new(0);
    let add = || {
        let mut count = COUNT.lock().unwrap();
        let before = *count;
        thread::yield_now();
        *count = before + 1;
    };
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| Sim::new().executions(200).check(move || twice_at_once(add)));
        }
        (0..200).for_each(|_| add());
    });
    assert_eq!(*COUNT.lock().unwrap(), 1_000);
}

#[test]
fn a_failure_that_rests_on_a_hash_sets_order_says_so() {
    for _ in 0..5 {
        let failure = Sim::new().run(|| {
            let set = HashSet::from([1, 2, 3]);
            assert_eq!(set.iter().next(), Some(&1));
        });
        let failure = failure.unwrap_err();
        assert!(!failure.repeats());
        assert_says(&failure, &["did not fail again", "`HashSet`", "assertion"]);
    }
}

#[test]
fn a_real_thread_may_go_on_borrowing_from_a_failed_execution() {
    let (go, may_go) = std::sync::mpsc::channel::<()>();
    let (tell, sum) = std::sync::mpsc::channel();
    let may_go = std::sync::Mutex::new(Some(may_go));
    let failure = Sim::new().bytes(&[]).run(move || {
        let (on_the_stack, may_go) = ([7_u64; 512], may_go.lock().unwrap().take().unwrap());
        let (borrowed, tell) = (&on_the_stack, &tell);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                may_go.recv().unwrap();
                tell.send(std::hint::black_box(borrowed).iter().sum::<u64>())
            });
            thread::park();
        });
    });
    assert_eq!(failure.unwrap_err().kind(), Deadlock);
    Sim::new()
        .executions(20)
        .check(|| twice_at_once(|| _ = std::hint::black_box(&mut [0_u8; 1 << 16])));
    go.send(()).unwrap();
    assert_eq!(sum.recv(), Ok(7 * 512));
}

#[test]
fn many_abandoned_threads_do_not_use_up_the_address_space() {
    Sim::new().executions(5_000).check(|| {
        let count = Arc::new(AtomicUsize::new(0));
        for _ in 0..8 {
            let count = Arc::clone(&count);
            thread::spawn(move || (count.fetch_add(1, SeqCst), thread::park()));
        }
        control::settle();
        control::stop();
    });
}
