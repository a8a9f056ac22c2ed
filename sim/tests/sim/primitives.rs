//! Each primitive, on real threads and under every schedule.

use std::cell::{Cell, RefCell};
use std::task::Poll;
use std::time::Duration;

use ctlpool_sim::FailureKind::{Deadlock, Panic};
use ctlpool_sim::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use ctlpool_sim::sync::mpsc::{self, RecvTimeoutError, SendError, TryRecvError, TrySendError};
use ctlpool_sim::sync::{Arc, Barrier, Condvar, Mutex, RwLock};
use ctlpool_sim::{Sim, block_on, control, thread};

use crate::{assert_says, every_schedule, fails, holds_in_both_worlds, outcomes};

#[test]
fn locks_exclude() {
    holds_in_both_worlds(|| {
        let (mutex, rwlock, inside) = (Mutex::new(0), RwLock::new(0), AtomicBool::new(false));
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    let mut count = mutex.lock().unwrap();
                    assert!(!inside.swap(true, SeqCst));
                    *count += 1;
                    inside.store(false, SeqCst);
                    drop(count);
                    *rwlock.write().unwrap() += 1;
                    assert!(*rwlock.read().unwrap() > 0);
                });
            }
        });
        assert_eq!(mutex.into_inner().unwrap(), 2);
        assert_eq!(rwlock.into_inner().unwrap(), 2);
    });
}

#[test]
fn a_panic_poisons_the_locks_that_it_holds() {
    holds_in_both_worlds(|| {
        let locks = Arc::new((Mutex::new(1), RwLock::new(2), RwLock::new(3)));
        let theirs = Arc::clone(&locks);
        let result = thread::spawn(move || {
            let _guards = (theirs.0.lock(), theirs.1.write(), theirs.2.read());
            panic!("on purpose");
        });
        assert!(result.join().is_err());
        assert_eq!(*locks.0.lock().unwrap_err().into_inner(), 1);
        assert!(locks.1.read().is_err() && !locks.2.is_poisoned());
        locks.0.clear_poison();
        assert!(locks.0.try_lock().is_ok());
    });
}

#[test]
fn try_lock_can_see_a_section_that_has_no_step_inside() {
    let seen = outcomes(every_schedule(), || {
        let mutex = Mutex::new(());
        thread::scope(|scope| {
            scope.spawn(|| drop(mutex.lock()));
            mutex.try_lock().is_ok()
        })
    });
    assert_eq!(seen, [false, true]);
}

#[test]
fn a_waiting_writer_blocks_a_second_read() {
    let failure = fails(every_schedule(), Deadlock, || {
        let lock = RwLock::new(());
        thread::scope(|scope| {
            scope.spawn(|| drop(lock.write()));
            let _first = lock.read();
            let _second = lock.read();
        });
    });
    assert_says(
        &failure,
        &["held by this same thread", "thread 1 waits to write"],
    );
}

#[test]
fn a_condvar_hands_over() {
    holds_in_both_worlds(|| {
        let (ready, changed) = (Mutex::new(false), Condvar::new());
        thread::scope(|scope| {
            scope.spawn(|| {
                *ready.lock().unwrap() = true;
                changed.notify_one();
            });
            assert!(
                *changed
                    .wait_while(ready.lock().unwrap(), |ready| !*ready)
                    .unwrap()
            );
        });
        let brief = Duration::from_millis(1);
        let waited = changed.wait_timeout_while(ready.lock().unwrap(), brief, |_| true);
        assert!(waited.unwrap().1.timed_out());
    });
}

#[test]
fn a_notification_without_the_lock_can_be_lost() {
    fails(every_schedule(), Deadlock, || {
        let (ready, lock, changed) = (AtomicBool::new(false), Mutex::new(()), Condvar::new());
        thread::scope(|scope| {
            scope.spawn(|| {
                ready.store(true, SeqCst);
                changed.notify_all();
            });
            drop(changed.wait_while(lock.lock().unwrap(), |()| !ready.load(SeqCst)));
        });
    });
}

#[test]
fn notify_one_may_wake_any_waiter() {
    let woken = outcomes(Sim::new().exhaustive(0), || {
        let (order, changed) = (Mutex::new(Vec::new()), Condvar::new());
        thread::scope(|scope| {
            for waiter in 0..3 {
                let (order, changed) = (&order, &changed);
                scope.spawn(move || changed.wait(order.lock().unwrap()).unwrap().push(waiter));
                control::settle();
            }
            changed.notify_one();
            control::settle();
            let woken = order.lock().unwrap().clone();
            changed.notify_all();
            woken
        })
    });
    assert_eq!(woken, [[0], [1], [2]]);
}

#[test]
fn wake_ups_are_spurious_only_on_request() {
    fn program() {
        let (ready, changed) = (Mutex::new(false), Condvar::new());
        thread::scope(|scope| {
            let guard = ready.lock().unwrap();
            scope.spawn(|| {
                *ready.lock().unwrap() = true;
                changed.notify_one();
            });
            assert!(*changed.wait(guard).unwrap());
        });
    }
    every_schedule().check(program);
    let failure = fails(every_schedule().spurious_wakeups(1), Panic, program);
    assert_says(&failure, &["1 spurious wake-up"]);
}

#[test]
fn a_barrier_has_one_leader_in_each_round() {
    holds_in_both_worlds(|| {
        let (barrier, arrived) = (Barrier::new(2), AtomicUsize::new(0));
        let rounds = || {
            let leads = (1..=2).filter(|round| {
                arrived.fetch_add(1, SeqCst);
                let leads = barrier.wait().is_leader();
                assert!(arrived.load(SeqCst) >= 2 * round);
                leads
            });
            leads.count()
        };
        let leaders = thread::scope(|scope| {
            let other = scope.spawn(rounds);
            rounds() + other.join().unwrap()
        });
        assert_eq!(leaders, 2);
    });
}

#[test]
fn channels_keep_order_and_tell_when_an_end_is_gone() {
    holds_in_both_worlds(|| {
        for bound in [0, 1] {
            let (sender, receiver) = mpsc::sync_channel(bound);
            let sends = thread::spawn(move || (0..2).for_each(|n| sender.send(n).unwrap()));
            assert_eq!(receiver.iter().collect::<Vec<_>>(), [0, 1]);
            sends.join().unwrap();
        }
        let (sender, receiver) = mpsc::channel::<u8>();
        assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
        let brief = Duration::from_millis(1);
        assert_eq!(receiver.recv_timeout(brief), Err(RecvTimeoutError::Timeout));
        drop(receiver);
        assert_eq!(sender.send(7), Err(SendError(7)));
    });
}

#[test]
fn a_channel_without_a_buffer_needs_its_receiver() {
    holds_in_both_worlds(|| {
        let (sender, receiver) = mpsc::sync_channel(0);
        assert_eq!(sender.try_send(1), Err(TrySendError::Full(1)));
        let takes_one = thread::spawn(move || receiver.recv());
        while sender.try_send(2).is_err() {
            thread::yield_now();
        }
        assert_eq!(sender.send(3), Err(SendError(3)));
        assert_eq!(takes_one.join().unwrap(), Ok(2));
    });
}

#[test]
fn an_unpark_is_kept_until_the_park() {
    holds_in_both_worlds(|| {
        let (go, parked) = (AtomicBool::new(false), thread::current());
        thread::scope(|scope| {
            let builder = thread::Builder::new().name("waker".to_owned());
            let waker = builder.spawn_scoped(scope, || {
                go.store(true, SeqCst);
                parked.unpark();
                thread::current()
            });
            while !go.load(SeqCst) {
                thread::park();
            }
            let waker = waker.unwrap().join().unwrap();
            assert_eq!(waker.name(), Some("waker"));
            assert_ne!(waker.id(), parked.id());
        });
    });
}

#[test]
fn a_scoped_thread_can_spawn_another() {
    holds_in_both_worlds(|| {
        let mut done = false;
        thread::scope(|scope| {
            scope.spawn(|| scope.spawn(|| done = true));
        });
        assert!(done);
    });
}

#[test]
fn each_thread_has_its_own_locals_and_destroys_them() {
    ctlpool_sim::thread_local! {
        static NUMBER: Cell<u8> = const { Cell::new(0) };
        /// Is dropped with its thread.
        static KEPT: RefCell<Option<mpsc::Sender<()>>> = RefCell::default()
    }
    holds_in_both_worlds(|| {
        assert_eq!(NUMBER.replace(1), 0);
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            assert_eq!(NUMBER.replace(2), 0);
            KEPT.set(Some(sender));
        });
        assert!(receiver.recv().is_err());
        assert_eq!(NUMBER.get(), 1);
    });
}

#[test]
fn block_on_sleeps_until_it_is_woken() {
    holds_in_both_worlds(|| {
        let (done, mut started) = (Arc::new(AtomicBool::new(false)), false);
        block_on(std::future::poll_fn(|context| {
            if !std::mem::replace(&mut started, true) {
                let (done, waker) = (Arc::clone(&done), context.waker().clone());
                thread::spawn(move || {
                    done.store(true, SeqCst);
                    waker.wake();
                });
            }
            if done.load(SeqCst) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        }));
    });
    let failure = fails(Sim::new(), Deadlock, || block_on(std::future::pending()));
    assert_says(
        &failure,
        &["main waits in `block_on` at", "a wake-up of the future"],
    );
}
