//! What nearly every test imports.

pub use std::panic::{AssertUnwindSafe, catch_unwind};
pub use std::pin::{Pin, pin};
pub use std::sync::{Arc, Mutex};
pub use std::task::{Context, Poll, Waker};
pub use std::time::{Duration, Instant};
pub use std::{io, thread};

pub use ctlpool::*;

pub use crate::*;

/// A timeout that never passes.
pub const FOREVER: Duration = Duration::MAX;
/// A keep-alive time that is over before the worker sleeps.
pub const INSTANT: Duration = Duration::from_nanos(1);

/// This thread.
pub fn here() -> thread::ThreadId {
    thread::current().id()
}

/// Why a task was rejected, if it was.
pub fn reason<T>(result: Result<T, Rejected>) -> Option<RejectReason> {
    result.err().as_ref().map(Rejected::reason)
}

/// Polls `future` once.
pub fn poll<F: Future + Unpin>(future: &mut F, waker: &Waker) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(waker))
}

/// Runs `task` on `pool`, with a handle to that pool.
pub fn inside<T: Send + 'static>(
    pool: &Handle,
    task: impl FnOnce(Handle) -> T + Send + 'static,
) -> TaskHandle<T> {
    let handle = pool.clone();
    pool.submit(|| task(handle)).unwrap()
}

/// Runs `call` on another thread with a handle to `pool`, and waits until it blocks.
#[track_caller]
pub fn blocked_on<T: Send + 'static>(
    pool: &Handle,
    call: impl FnOnce(Handle) -> T + Send + 'static,
) -> Background<T> {
    let handle = pool.clone();
    blocked(|| call(handle))
}

/// Waits until `count` calls wait for room in `pool`.
#[track_caller]
pub fn await_submitters(pool: &Handle, count: usize) {
    until("the submitters wait", || {
        pool.stats().waiting_submitters == count
    });
}
