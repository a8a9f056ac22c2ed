use std::fmt;
use std::sync::{LockResult, TryLockError, TryLockResult};

use super::lock_state::{LockState, guard_basics, ignore_poison, lock_basics, may_poison};
use crate::runtime::{self, Access, Kind, Step};

/// As [`std::sync::Mutex`].
pub struct Mutex<T: ?Sized> {
    pub(super) state: LockState,
    pub(super) inner: std::sync::Mutex<T>,
}

/// As [`std::sync::MutexGuard`].
#[must_use = "the Mutex unlocks when this is dropped"]
pub struct MutexGuard<'a, T: ?Sized> {
    pub(super) lock: &'a Mutex<T>,
    /// `None` while a condition variable has the lock.
    pub(super) inner: Option<std::sync::MutexGuard<'a, T>>,
    may_poison: bool,
}

lock_basics!(Mutex, try_lock);
guard_basics!(mut MutexGuard);

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock.
    #[track_caller]
    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        self.state
            .acquire(Step::new("lock", Kind::Sync), Access::Mutex);
        self.guard(ignore_poison(self.inner.lock()))
    }

    /// Takes the lock if it is free.
    #[track_caller]
    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        let step = Step::new("try_lock", Kind::Probe);
        let inner = self
            .state
            .try_acquire(step, Access::Mutex, || self.inner.try_lock());
        Ok(self.guard(inner.ok_or(TryLockError::WouldBlock)?)?)
    }

    fn guard<'a>(&'a self, inner: std::sync::MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
        self.state.result(MutexGuard {
            lock: self,
            inner: Some(inner),
            may_poison: may_poison(),
        })
    }
}
