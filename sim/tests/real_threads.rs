//! Runs the same small programs on real threads and in the simulator. Whatever real threads do, an
//! exhaustive search must do too.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Debug;

use ctlpool::ThreadPool;
use ctlpool_sim::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};
use ctlpool_sim::sync::{Arc, Barrier, Condvar, Mutex, OnceLock, RwLock, RwLockWriteGuard, mpsc};
use ctlpool_sim::time::{Duration, Instant};
use ctlpool_sim::{Sim, control, thread};

const REAL_RUNS: usize = 150;
const BRIEF: Duration = Duration::from_micros(50);

/// `count` is how many outcomes the program has, so that the simulator cannot make any up either.
#[track_caller]
fn compare<T: Ord + Debug + Send + 'static>(count: usize, program: fn() -> T) {
    let simulated = Arc::new(std::sync::Mutex::new(BTreeSet::new()));
    let shared = Arc::clone(&simulated);
    Sim::new().exhaustive(usize::MAX).check(move || {
        let outcome = program();
        shared.lock().unwrap().insert(outcome);
    });
    let simulated = simulated.lock().unwrap();
    for _ in 0..REAL_RUNS {
        let real = std::thread::spawn(program).join().unwrap();
        assert!(
            simulated.contains(&real),
            "real threads gave {real:?}, which is not in {simulated:?}"
        );
    }
    assert_eq!(simulated.len(), count, "{simulated:?}");
}

/// Varies the timing of real threads.
fn jitter() {
    if !control::is_simulated() && fastrand::Rng::with_seed(seed()).bool() {
        std::thread::sleep(BRIEF);
    }
}

fn seed() -> u64 {
    static SEEDS: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
    SEEDS.fetch_add(1, SeqCst)
}

/// The value, after a jitter.
fn slow<T>(value: T) -> T {
    jitter();
    value
}

fn both<A: Send, B>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let other = scope.spawn(|| slow(a)());
        let mine = slow(b)();
        (other.join().unwrap(), mine)
    })
}

#[test]
fn store_buffering() {
    compare(3, || {
        let (x, y) = (AtomicBool::new(false), AtomicBool::new(false));
        let side = |mine: &AtomicBool, theirs: &AtomicBool| {
            mine.store(true, SeqCst);
            slow(theirs).load(SeqCst)
        };
        both(|| side(&x, &y), || side(&y, &x))
    });
}

#[test]
fn lost_update() {
    compare(2, || {
        let count = AtomicUsize::new(0);
        let add = || count.store(slow(count.load(SeqCst)) + 1, SeqCst);
        both(add, add);
        count.into_inner()
    });
}

#[test]
fn updates() {
    compare(2, || {
        let number = AtomicUsize::new(1);
        both(
            || number.update(SeqCst, SeqCst, |old| slow(old) * 3),
            || number.try_update(SeqCst, SeqCst, |old| Some(old + 1)),
        )
    });
}

#[test]
#[allow(deprecated)]
fn compare_and_swap() {
    compare(2, || {
        let owner = AtomicUsize::new(0);
        both(
            || owner.compare_and_swap(0, 1, SeqCst),
            || owner.compare_and_swap(0, 2, SeqCst),
        )
    });
}

#[test]
fn pointer_arithmetic() {
    compare(2, || {
        let pointer = AtomicPtr::<u32>::new(std::ptr::without_provenance_mut(64));
        let (added, tagged) = both(
            || pointer.fetch_ptr_add(2, SeqCst).addr(),
            || pointer.fetch_or(1, SeqCst).addr(),
        );
        assert_eq!(pointer.fetch_byte_sub(8, SeqCst).addr(), 73);
        assert_eq!(pointer.fetch_xor(3, SeqCst).addr(), 65);
        assert_eq!(pointer.fetch_and(!3, SeqCst).addr(), 66);
        assert_eq!(pointer.as_ptr().addr(), std::ptr::from_ref(&pointer).addr());
        (added, tagged, pointer.into_inner().addr())
    });
}

#[test]
fn try_lock() {
    compare(3, || {
        let lock = Mutex::new(0);
        both(
            || *slow(lock.lock().unwrap()) = 1,
            || lock.try_lock().ok().map(|guard| *guard),
        )
    });
}

#[test]
fn downgrade_lets_no_writer_in() {
    compare(2, || {
        let lock = RwLock::new(0);
        let write_then_read = || {
            let mut guard = lock.write().unwrap();
            *guard = 1;
            *slow(RwLockWriteGuard::downgrade(slow(guard)))
        };
        let (read, replaced) = both(write_then_read, || {
            std::mem::replace(&mut *lock.write().unwrap(), 2)
        });
        assert_eq!(read, 1);
        replaced
    });
}

#[test]
fn downgrade_lets_readers_in() {
    compare(1, || {
        let lock = RwLock::new(7);
        let guard = lock.write().unwrap();
        thread::scope(|scope| {
            let reader = scope.spawn(|| *lock.read().unwrap());
            let guard = RwLockWriteGuard::downgrade(slow(guard));
            (reader.join().unwrap(), *guard)
        })
    });
}

#[test]
fn timed_wait() {
    compare(4, || {
        let (ready, changed) = (Mutex::new(false), Condvar::new());
        let notify = || {
            *ready.lock().unwrap() = true;
            slow(&changed).notify_one();
        };
        let wait = || {
            let guard = ready.lock().unwrap();
            if *guard {
                return None;
            }
            let (guard, result) = changed.wait_timeout(guard, BRIEF).unwrap();
            Some((*guard, result.timed_out()))
        };
        both(notify, wait).1
    });
}

#[test]
fn a_sleep_is_no_guarantee() {
    compare(2, || {
        let done = AtomicBool::new(false);
        both(
            || done.store(true, SeqCst),
            || (thread::sleep(BRIEF), done.load(SeqCst)),
        )
    });
}

#[test]
fn channel() {
    compare(4, || {
        let (sender, receiver) = mpsc::channel();
        let send = move || slow(sender.send(1));
        both(send, || {
            (
                receiver.try_recv().map_err(|e| e.to_string()),
                slow(&receiver).try_recv().map_err(|e| e.to_string()),
            )
        })
        .1
    });
}

#[test]
fn rendezvous() {
    compare(2, || {
        let (sender, receiver) = mpsc::sync_channel(0);
        both(
            move || receiver.recv().ok(),
            move || sender.try_send(1).is_ok(),
        )
    });
}

#[test]
fn barrier() {
    compare(2, || {
        let barrier = Barrier::new(2);
        both(|| barrier.wait().is_leader(), || barrier.wait().is_leader())
    });
}

#[test]
fn once_lock() {
    compare(3, || {
        let cell = OnceLock::new();
        both(
            || *cell.get_or_init(|| slow(1)),
            || (cell.get().copied(), slow(&cell).set(2)),
        )
    });
}

#[test]
fn destructors_after_a_scope() {
    struct Flush(Arc<AtomicBool>);
    impl Drop for Flush {
        fn drop(&mut self) {
            slow(&self.0).store(true, SeqCst);
        }
    }
    ctlpool_sim::thread_local!(static BUFFER: RefCell<Option<Flush>> = const { RefCell::new(None) });
    compare(3, || {
        let flushed = Arc::new(AtomicBool::new(false));
        let early = thread::scope(|scope| {
            let writer = scope.spawn(|| BUFFER.set(Some(Flush(Arc::clone(&flushed)))));
            slow(writer).is_finished() && !flushed.load(SeqCst)
        });
        if early {
            None
        } else {
            Some(flushed.load(SeqCst))
        }
    });
}

#[test]
fn cancel() {
    compare(2, || {
        let (pool, ran) = (ThreadPool::single(), AtomicBool::new(false));
        let cancelled =
            pool.scope(|scope| slow(scope.submit(|| ran.store(true, SeqCst)).unwrap()).cancel());
        (cancelled, ran.into_inner())
    });
}

#[test]
fn a_pool_leaves_the_park_token_alone() {
    const LONG: Duration = Duration::from_secs(20);
    compare(1, || {
        let (pool, start) = (ThreadPool::single(), Instant::now());
        thread::current().unpark();
        pool.submit(jitter).unwrap().join().unwrap();
        thread::park_timeout(LONG);
        start.elapsed() < LONG
    });
}
