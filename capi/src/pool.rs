//! A pool behind its pointer, and the way in that every call takes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ctlpool_embed::{Config, Std};

use crate::job::Job;
use crate::system;
use crate::threads::Threads;
use crate::types::Status;

/// cbindgen:ignore
pub(crate) type Executor = ctlpool_embed::Pool<Job, Std>;

const UNUSED: u32 = u32::MAX;

/// A pool, from `ctlpool_create`.
#[derive(Debug)]
pub struct Pool {
    pub(crate) executor: Executor,
    pub(crate) threads: Arc<Threads>,
    /// [`system::forks`] at the first call. Until then the pool has no thread and no held lock, so a
    /// program may create it and then become a daemon.
    process: AtomicU32,
}

impl Pool {
    pub(crate) fn new(config: Config, threads: Threads) -> Self {
        system::prepare();
        let threads = Arc::new(threads);
        let spawner = Arc::clone(&threads);
        let platform = Std::with_spawner(move |worker| spawner.spawn(worker));
        Self {
            executor: Executor::new(platform, config),
            threads,
            process: AtomicU32::new(UNUSED),
        }
    }

    pub(crate) fn refuse_own_thread(&self) -> Result<(), Status> {
        if self.executor.is_inside_task() || self.threads.has_current() {
            return Err(Status::CTLPOOL_INSIDE_TASK);
        }
        Ok(())
    }

    fn is_of_this_process(&self) -> bool {
        let forks = system::forks();
        let adopt = |process| (process == UNUSED).then_some(forks);
        let process = self.process.fetch_update(Relaxed, Relaxed, adopt);
        process.is_ok() || process == Err(forks)
    }
}

/// Keeps a panic from crossing into C, and a cancellation from crossing into Rust.
#[inline]
pub(crate) fn guarded(call: impl FnOnce() -> Result<(), Status>) -> Status {
    match system::without_cancellation(|| catch_unwind(AssertUnwindSafe(call))) {
        Ok(Ok(())) => Status::CTLPOOL_OK,
        Ok(Err(status)) => status,
        Err(_) => Status::CTLPOOL_INTERNAL_ERROR,
    }
}

/// Makes `call` with a reference of its own to the pool. Another thread may see the call's effect,
/// and destroy the pool, before the call has returned.
///
/// # Safety
///
/// `pool` is null, or comes from `ctlpool_create` and is not yet destroyed.
#[inline]
pub(crate) unsafe fn with(
    pool: *const Pool,
    call: impl FnOnce(&Pool) -> Result<(), Status>,
) -> Status {
    if pool.is_null() {
        return Status::CTLPOOL_NULL_POINTER;
    }
    // SAFETY: the pointer comes from `Arc::into_raw`, and that reference still counts.
    let pool = unsafe {
        Arc::increment_strong_count(pool);
        Arc::from_raw(pool)
    };
    guarded(move || match pool.is_of_this_process() {
        true => call(&pool),
        false => Err(Status::CTLPOOL_FORKED),
    })
}

#[test]
fn a_panic_becomes_a_status() {
    let status = guarded(|| std::panic::resume_unwind(Box::new(())));
    assert_eq!(status, Status::CTLPOOL_INTERNAL_ERROR);
}
