//! The public surface on real threads: a module for each topic, and one for each promise.

mod asynchronous;
mod building;
mod cancel;
mod closures;
mod fuzz_seeds;
mod hooks;
mod invoke;
mod policies;
mod promises;
// It asks `/proc` when the pool has come to rest.
#[cfg(target_os = "linux")]
mod reference;
mod resizing;
mod scope;
mod soak;
mod spawner;
mod submitting;

mod prelude {
    pub use std::panic::{AssertUnwindSafe, catch_unwind};
    pub use std::pin::{Pin, pin};
    pub use std::sync::{Arc, Mutex};
    pub use std::task::{Context, Poll, Waker};
    pub use std::time::{Duration, Instant};
    pub use std::{io, thread};

    pub use ctlpool::*;
    pub use ctlpool_tests::*;

    pub const FOREVER: Duration = Duration::MAX;
    /// A keep-alive time that is over before the worker sleeps.
    pub const INSTANT: Duration = Duration::from_nanos(1);

    pub fn here() -> thread::ThreadId {
        thread::current().id()
    }

    pub fn reason<T>(result: Result<T, Rejected>) -> Option<RejectReason> {
        result.err().as_ref().map(Rejected::reason)
    }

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
}
