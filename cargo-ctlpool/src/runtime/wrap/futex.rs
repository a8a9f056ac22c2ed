//! `syscall`, through which std's locks and all of parking_lot's wait.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ctlpool_engine::{Fault, Kind, Object, Step, Until};
use libc::timespec;

use super::environment::fill_randomly;
use super::fail;
use crate::runtime::run::{give_up, is_controlled, with};
use crate::runtime::threads::{block, step};
use crate::runtime::{caller, start};

/// The calls that neither block nor vary, of those that Rust's libraries make in this way.
const HARMLESS: [i64; 14] = [
    libc::SYS_gettid,
    libc::SYS_getpid,
    libc::SYS_statx,
    libc::SYS_memfd_create,
    libc::SYS_eventfd2,
    libc::SYS_epoll_create1,
    libc::SYS_renameat2,
    libc::SYS_openat2,
    libc::SYS_faccessat2,
    libc::SYS_getdents64,
    libc::SYS_prctl,
    libc::SYS_madvise,
    libc::SYS_mlock2,
    libc::SYS_getrusage,
];
/// Their callers fall back on calls that are wrapped.
const WITHHELD: [i64; 5] = [
    libc::SYS_copy_file_range,
    libc::SYS_splice,
    libc::SYS_sendfile,
    libc::SYS_epoll_pwait2,
    libc::SYS_membarrier,
];

export! {
    "__wrap_syscall" => fn(number: i64, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> i64 {
        let operation = b as i32 & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
        let waits = number == libc::SYS_futex && matches!(operation, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET);
        match number {
            // libtest wants to print, and a thread that has stopped for good has stdout's lock.
            _ if waits && start::is_judging() => { AtomicU32::from_ptr(a as *mut u32).store(0, Relaxed); 0 }
            _ if !is_controlled() || HARMLESS.contains(&number) => libc::syscall(number, a, b, c, d, e, f),
            _ if waits => wait(AtomicU32::from_ptr(a as *mut u32), c as u32, (d as *const timespec).as_ref(), operation),
            libc::SYS_futex if matches!(operation, libc::FUTEX_WAKE | libc::FUTEX_WAKE_BITSET) => wake(a, (c as i32).max(1) as usize),
            libc::SYS_getrandom => fill_randomly(a as *mut _, b) as i64,
            _ if WITHHELD.contains(&number) => fail(libc::ENOSYS),
            _ => give_up(format!("it makes system call {number} by itself")),
        }
    }
}

fn wait(word: &AtomicU32, expected: u32, time: Option<&timespec>, operation: i32) -> i64 {
    let (from, object) = (caller(), Object::at(word.as_ptr().addr() as u64));
    step(Step::new("futex", Kind::Read).on(object), from);
    let value = word.load(Relaxed);
    let deadline = with(|run| {
        run.barrier();
        run.engine.saw(value.into());
        run.see_newest(word.as_ptr().addr(), value.into());
        time.map(|time| run.deadline(time, operation == libc::FUTEX_WAIT))
    });
    if value != expected {
        return fail(libc::EAGAIN);
    }
    if with(|run| run.engine.injects(Fault::SpuriousWakeup)) {
        return 0;
    }
    with(|run| {
        let site = run.site(from);
        run.note_wait(deadline.is_some(), site);
    });
    let was_woken = block(Until::Signal(object), deadline, from);
    with(|run| run.barrier());
    if was_woken { 0 } else { fail(libc::ETIMEDOUT) }
}

pub fn wake(address: usize, count: usize) -> i64 {
    let object = Object::at(address as u64);
    step(Step::new("wake", Kind::Sync).on(object), caller());
    with(|run| {
        run.barrier();
        let woken = run.engine.wake(object, count);
        run.note_wake();
        woken as i64
    })
}
