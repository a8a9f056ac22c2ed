//! Tests that measure or change the whole process: its heap, threads, limits and panic hook.

mod allocations;
mod memory;
#[cfg(target_os = "linux")]
mod threads;

use std::alloc::System;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{panic, thread};

use ctlpool_tests::*;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Keeps the other tests waiting. The test runner still allocates a little meanwhile.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// As `watched!`, for a test that runs [`alone`].
macro_rules! exclusive {
    ($(#[$attribute:meta])* fn $name:ident() $body:block) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            let _turn = $crate::alone();
            ctlpool_tests::watch(|| $body)
        }
    };
}
use exclusive;

#[apply(exclusive!)]
fn stds_panic_hook_reports_each_panic_once() {
    let log = Log::new();
    let (report, usual) = (log.clone(), panic::take_hook());
    panic::set_hook(Box::new(move |info| {
        let message = info.payload().downcast_ref::<&str>().unwrap_or(&"");
        report.push(format!(
            "{message} on {}",
            thread::current().name().unwrap_or("?")
        ));
    }));
    let pool = sized(1, 1)
        .name("p")
        .on_thread_stop(|| panic!("hook"))
        .build()
        .unwrap();
    pool.execute(|| panic!("execute")).unwrap();
    pool.submit(|| panic!("submit")).unwrap();
    pool.execute(OnDrop::new(|| panic!("destructor")).into_task())
        .unwrap();
    drop(pool);
    panic::set_hook(usual);
    let places = ["execute", "submit", "destructor", "hook"];
    assert_eq!(
        log.take(),
        places.map(|place| format!("{place} on p-thread-1"))
    );
}
