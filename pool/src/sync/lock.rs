//! The pool's lock.

use std::ops::{Deref, DerefMut};
use std::sync::{self, PoisonError, TryLockError};

use super::brief::wait_for_lock;
#[cfg(feature = "checker")]
use super::checker::{self, Lock};

/// A lock for short sections that run no user code, so poison means nothing.
pub(crate) struct Mutex<T> {
    inner: sync::Mutex<T>,
    /// Taken first, so that `inner` is always free.
    #[cfg(feature = "checker")]
    checked: Option<Box<dyn Lock>>,
}

pub(crate) struct MutexGuard<'a, T> {
    inner: sync::MutexGuard<'a, T>,
    /// Dropped after `inner`, since its release may switch threads.
    #[cfg(feature = "checker")]
    _checked: Option<Held<'a>>,
}

#[cfg(feature = "checker")]
struct Held<'a>(&'a dyn Lock);

#[cfg(feature = "checker")]
impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.release();
    }
}

impl<T> Mutex<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self {
            inner: sync::Mutex::new(value),
            #[cfg(feature = "checker")]
            checked: checker::installed().and_then(|checker| checker.lock()),
        }
    }

    #[inline(always)]
    #[cfg_attr(feature = "checker", track_caller)]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        #[cfg(feature = "checker")]
        if let Some(lock) = &self.checked {
            lock.acquire();
        }
        MutexGuard {
            inner: self.try_lock().unwrap_or_else(|| self.lock_contended()),
            #[cfg(feature = "checker")]
            _checked: self.checked.as_deref().map(Held),
        }
    }

    #[inline(always)]
    fn try_lock(&self) -> Option<sync::MutexGuard<'_, T>> {
        match self.inner.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Stands back, for longer each time, before it queues. The holder then gets through a run of
    /// sections with the cache line to itself, and makes no system call to unlock.
    #[cold]
    fn lock_contended(&self) -> sync::MutexGuard<'_, T> {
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
        wait_for_lock(acquired);
        guard.unwrap_or_else(|| self.inner.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl<T: Default> Default for Mutex<T> {
    #[inline]
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.inner
    }
}
