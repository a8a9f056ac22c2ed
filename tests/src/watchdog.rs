//! Turns a hang into a failure.

use std::cell::OnceCell;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{panic, thread};

use fastrand::Rng;

/// How long a test may go without progress.
pub const LIMIT: Duration = Duration::from_secs(60);
/// How long a test watches for what must not happen.
pub const BRIEF: Duration = Duration::from_millis(20);

thread_local! {
    static HEARTBEAT: OnceCell<Sender<String>> = const { OnceCell::new() };
}

/// `#[apply(watched!)]` makes a function a test that runs under [`watch`].
#[macro_export]
macro_rules! watched {
    ($(#[$attribute:meta])* fn $name:ident() $body:block) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            $crate::watch(|| $body)
        }
    };
}

/// Runs `test` on a thread of its own, and panics if it makes no progress for [`LIMIT`].
pub fn watch(test: fn()) {
    let (heartbeat, beats) = mpsc::channel();
    let thread = thread::spawn(move || {
        HEARTBEAT.with(|cell| cell.set(heartbeat)).unwrap();
        test();
    });
    let mut stage = String::from("its start");
    loop {
        match beats.recv_timeout(LIMIT) {
            Ok(next) => stage = next,
            Err(RecvTimeoutError::Timeout) => panic!("the test hangs: {LIMIT:?} since {stage}"),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    if let Err(payload) = thread.join() {
        eprintln!("the test failed after {stage}");
        panic::resume_unwind(payload);
    }
}

/// Restarts the watchdog's clock. A failure names the last `stage`.
pub fn still_alive(stage: String) {
    HEARTBEAT.with(|cell| drop(cell.get().expect("not a watched test").send(stage)));
}

/// The size of a stress test. Under `cargo ctlpool test` it is `checked`, since many short executions find more.
pub const fn scaled<T: Copy>(usual: T, checked: T) -> T {
    if cfg!(ctlpool) { checked } else { usual }
}

/// The rounds of a race, each with its own seeded generator and its own time limit. `cargo ctlpool test`
/// repeats a test itself, so there they are few.
pub fn rounds(count: u64) -> impl Iterator<Item = Rng> {
    (0..count.min(scaled(count, 4))).map(|round| {
        still_alive(format!("round {round}"));
        Rng::with_seed(round)
    })
}

/// Waits for a `condition` that nothing signals.
#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        // Ahead of the watchdog, whose message says less.
        assert!(
            start.elapsed() < LIMIT / 4 * 3,
            "waited in vain until {what}"
        );
        thread::sleep((start.elapsed() / 8).min(BRIEF));
    }
}
