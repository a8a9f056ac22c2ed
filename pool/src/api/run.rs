//! Blocking work from async code, in one call.

use std::future::poll_fn;
use std::panic::Location;

use super::Handle;
use crate::sync::{Instant, note};
use crate::task::{Class, JoinError};

impl Handle {
    /// Runs `task` on a worker and resolves to its result, in place of tokio's `spawn_blocking`. It
    /// works on any runtime, and does not borrow the pool.
    ///
    /// From its first poll it waits for room, whatever the pool's policy, and no policy discards the
    /// task. Dropping the future takes the task out of the queue, or
    /// [interrupts](crate::interrupted) it if it has started. So the work of a request that has timed
    /// out ends too.
    ///
    /// # Errors
    ///
    /// If the task panics, if the pool [rejects](JoinError::reject_reason) it, or if
    /// [`shutdown_now`](Self::shutdown_now) hands it back and it is dropped.
    ///
    /// ```
    /// # futures_executor::block_on(async {
    /// let pool = ctlpool::ThreadPool::fixed(2)?;
    /// assert_eq!(pool.run(|| 6 * 7).await?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// # }).unwrap();
    /// ```
    #[track_caller]
    pub fn run<T, F>(&self, task: F) -> impl Future<Output = Result<T, JoinError>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let (pool, at) = (self.clone(), Location::caller());
        async move {
            let mut handle =
                (pool.tracked(task, Class::Protected, Instant::ORIGIN)).cancel_on_drop();
            let (task, priority) = (handle.tracked().task(), pool.priority);
            let offered = pool.runtime.offer_async(task, priority, ("run", at)).await;
            offered.map_err(|rejected| JoinError::rejected(rejected.reason()))?;
            poll_fn(|context| {
                let _call = note::call_at("run", at);
                handle.poll_result(context.waker())
            })
            .await
        }
    }
}
