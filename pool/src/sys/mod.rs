//! Threads, locks, atomics, time and thread-locals.
//!
//! The other modules take these from here and nowhere else. The loom and shuttle harnesses compile
//! those modules, unchanged, beside a `sys` of their own.

mod linger;

use std::io;
use std::sync::{PoisonError, TryLockError};

pub(crate) use std::panic::catch_unwind;
pub(crate) use std::sync::MutexGuard;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU64, AtomicUsize};
pub(crate) use std::thread::{JoinHandle, Thread, current, park};
pub(crate) use std::thread_local;
pub(crate) use std::time::Instant;

pub(crate) use self::linger::{linger, make_way};

/// Parks until `deadline` at the latest.
pub(crate) fn park_until(deadline: Instant) {
    std::thread::park_timeout(deadline.saturating_duration_since(Instant::now()));
}

pub(crate) fn spawn(
    name: String,
    stack_size: Option<usize>,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let builder = std::thread::Builder::new().name(name);
    match stack_size {
        Some(bytes) => builder.stack_size(bytes).spawn(body),
        None => builder.spawn(body),
    }
}

/// A lock for short sections that run no user code, so poison means nothing.
#[derive(Default)]
pub(crate) struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.lock_contended())
    }

    #[inline]
    fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Stands back, for longer each time, before it queues. The holder then gets through a run of
    /// sections with the cache line to itself, and makes no system call to unlock.
    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, T> {
        for spins in [4, 8, 16] {
            (0..spins).for_each(|_| std::hint::spin_loop());
            if let Some(guard) = self.try_lock() {
                return guard;
            }
        }
        // The holder is not running, or is busy with the lock all the time.
        let mut guard = None;
        let acquired = || {
            guard = self.try_lock();
            guard.is_some()
        };
        linger(acquired, |_| true);
        guard.unwrap_or_else(|| self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
