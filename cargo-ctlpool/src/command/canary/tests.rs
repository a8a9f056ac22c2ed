//! Each of these has its verdict in every schedule, but only if one part of the recipe works.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, Once};
use std::thread;
use std::time::{Duration, Instant};

/// Waits are scheduled.
#[test]
fn deadlock() {
    drop(Condvar::new().wait(Mutex::new(()).lock().unwrap()));
}

/// libtest's verdict is heard, and time is virtual.
#[test]
fn failure() {
    let start = Instant::now();
    thread::sleep(Duration::from_secs(3_600));
    assert!(start.elapsed() < Duration::from_secs(3_600));
}

/// Plain accesses are seen, and so are atomics with their orderings.
#[test]
fn race() {
    static mut DATA: u64 = 0;
    static IS_READY: AtomicBool = AtomicBool::new(false);
    thread::spawn(|| {
        unsafe { DATA = 1 };
        IS_READY.store(true, Relaxed);
    });
    while !IS_READY.load(Relaxed) {}
    black_box(unsafe { DATA });
}

/// Only code inside std's own library orders these accesses.
#[test]
fn sound() {
    static mut DATA: u64 = 0;
    static ONCE: Once = Once::new();
    let read = || {
        ONCE.call_once(|| unsafe { DATA = 1 });
        unsafe { DATA }
    };
    let other = thread::spawn(read);
    assert_eq!(read() + other.join().unwrap(), 2);
}

/// The heap is the runtime's.
#[test]
fn use_after_free() {
    let value = Box::new(1);
    let dangling: *const u64 = &*value;
    drop(value);
    black_box(unsafe { *black_box(dangling) });
}
