use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, fence};
use std::sync::{Mutex, RwLock};

use gallery::{Racy, both, pairs};

pairs! {
    flag_published_with_relaxed, fence_on_one_side, write_under_a_read_lock, spin_lock_that_does_not_acquire,
    plain_read_of_an_atomic, broken_release_sequence, free_after_a_relaxed_count, wrong_lock_for_a_byte,
}

fn flag_published_with_relaxed(repaired: bool) {
    let (data, is_ready) = (Box::new(Racy::new(0)), AtomicBool::new(false));
    let publish = || {
        data.set(7);
        is_ready.store(true, if repaired { Release } else { Relaxed });
    };
    both(publish, || is_ready.load(Acquire).then(|| data.get()));
}

fn fence_on_one_side(repaired: bool) {
    let (data, is_ready) = (Racy::new(0), AtomicBool::new(false));
    let publish = || {
        data.set(7);
        fence(Release);
        is_ready.store(true, Relaxed);
    };
    both(publish, || {
        while !is_ready.load(Relaxed) {}
        if repaired {
            fence(Acquire);
        }
        data.get()
    });
}

fn write_under_a_read_lock(repaired: bool) {
    let hits = RwLock::new(Racy::new(0));
    let hit = || match repaired {
        true => hits.write().unwrap().set(1),
        false => hits.read().unwrap().set(1),
    };
    both(hit, hit);
}

fn spin_lock_that_does_not_acquire(repaired: bool) {
    static COUNT: Racy<u32> = Racy::new(0);
    let is_locked = AtomicBool::new(false);
    let increment = || {
        while is_locked.fetch_or(true, if repaired { Acquire } else { Relaxed }) {}
        COUNT.set(COUNT.get() + 1);
        is_locked.store(false, Release);
    };
    both(increment, increment);
}

fn plain_read_of_an_atomic(repaired: bool) {
    let count = AtomicU32::new(0);
    both(
        || count.fetch_add(1, Relaxed),
        || {
            if repaired {
                count.load(Relaxed)
            } else {
                unsafe { *count.as_ptr() }
            }
        },
    );
}

/// A read-modify-write continues a release sequence. Since C++20 a store does not.
fn broken_release_sequence(repaired: bool) {
    let (data, stage) = (Racy::new(0), AtomicUsize::new(0));
    let publish = || {
        data.set(7);
        stage.store(1, Release);
        match repaired {
            true => drop(stage.swap(2, Relaxed)),
            false => stage.store(2, Relaxed),
        }
    };
    both(publish, || (stage.load(Acquire) == 2).then(|| data.get()));
}

fn free_after_a_relaxed_count(repaired: bool) {
    let (value, owners) = (
        Racy::new(Box::into_raw(Box::new(7u64))),
        AtomicUsize::new(2),
    );
    let use_and_drop = || unsafe {
        assert_eq!(*value.get(), 7);
        if owners.fetch_sub(1, Release) == 1 {
            if repaired {
                fence(Acquire);
            }
            drop(Box::from_raw(value.get()));
        }
    };
    both(use_and_drop, use_and_drop);
}

fn wrong_lock_for_a_byte(repaired: bool) {
    let (bytes, locks) = (
        [Racy::new(0u8), Racy::new(0)],
        [Mutex::new(()), Mutex::new(())],
    );
    let write = |lock: usize, byte: usize| {
        let _guard = locks[lock].lock().unwrap();
        bytes[byte].set(1);
    };
    both(|| write(0, 0), || write(1, usize::from(repaired)));
}
