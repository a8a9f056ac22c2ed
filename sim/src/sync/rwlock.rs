use std::fmt;
use std::sync::{LockResult, TryLockError, TryLockResult};

use super::lock_state::{LockState, guard_basics, ignore_poison, lock_basics, may_poison};
use crate::runtime::{self, Access, Kind, Step};

/// As [`std::sync::RwLock`]. In a simulation a waiting writer goes before new readers, so a thread
/// that reads twice can deadlock, as it can with std's.
pub struct RwLock<T: ?Sized> {
    state: LockState,
    inner: std::sync::RwLock<T>,
}

/// As [`std::sync::RwLockReadGuard`].
#[must_use = "the RwLock unlocks when this is dropped"]
pub struct RwLockReadGuard<'a, T: ?Sized> {
    lock: &'a RwLock<T>,
    inner: Option<std::sync::RwLockReadGuard<'a, T>>,
    may_poison: bool,
}

/// As [`std::sync::RwLockWriteGuard`].
#[must_use = "the RwLock unlocks when this is dropped"]
pub struct RwLockWriteGuard<'a, T: ?Sized> {
    lock: &'a RwLock<T>,
    inner: Option<std::sync::RwLockWriteGuard<'a, T>>,
    may_poison: bool,
}

lock_basics!(RwLock, try_read);
guard_basics!(RwLockReadGuard);
guard_basics!(mut RwLockWriteGuard);

impl<T: ?Sized> RwLock<T> {
    /// Waits for shared access.
    #[track_caller]
    pub fn read(&self) -> LockResult<RwLockReadGuard<'_, T>> {
        self.state
            .acquire(Step::new("read", Kind::Sync), Access::Read);
        self.read_guard(ignore_poison(self.inner.read()))
    }

    /// Takes shared access if that needs no wait.
    #[track_caller]
    pub fn try_read(&self) -> TryLockResult<RwLockReadGuard<'_, T>> {
        let step = Step::new("try_read", Kind::Probe);
        let inner = self
            .state
            .try_acquire(step, Access::Read, || self.inner.try_read());
        Ok(self.read_guard(inner.ok_or(TryLockError::WouldBlock)?)?)
    }

    /// Waits for exclusive access.
    #[track_caller]
    pub fn write(&self) -> LockResult<RwLockWriteGuard<'_, T>> {
        // Readers notice when a writer begins to wait, so that is a step of its own.
        let step = Step::new("write", Kind::Sync);
        let inner = self
            .state
            .try_acquire(step, Access::Write, || self.inner.try_write());
        self.write_guard(inner.unwrap_or_else(|| {
            self.state.acquire(step, Access::Write);
            ignore_poison(self.inner.write())
        }))
    }

    /// Takes exclusive access if that needs no wait.
    #[track_caller]
    pub fn try_write(&self) -> TryLockResult<RwLockWriteGuard<'_, T>> {
        let step = Step::new("try_write", Kind::Probe);
        let inner = self
            .state
            .try_acquire(step, Access::Write, || self.inner.try_write());
        Ok(self.write_guard(inner.ok_or(TryLockError::WouldBlock)?)?)
    }

    fn read_guard<'a>(
        &'a self,
        inner: std::sync::RwLockReadGuard<'a, T>,
    ) -> LockResult<RwLockReadGuard<'a, T>> {
        self.state.result(RwLockReadGuard {
            lock: self,
            inner: Some(inner),
            may_poison: false,
        })
    }

    fn write_guard<'a>(
        &'a self,
        inner: std::sync::RwLockWriteGuard<'a, T>,
    ) -> LockResult<RwLockWriteGuard<'a, T>> {
        self.state.result(RwLockWriteGuard {
            lock: self,
            inner: Some(inner),
            may_poison: may_poison(),
        })
    }
}
