use std::fmt;
use std::sync::{LockResult, TryLockError, TryLockResult};

use super::lock::{Held, Lock};
use super::wrappers::{guard_basics, lock_basics};
use crate::runtime::{self, Access, Kind, Noun, step_here};

/// As [`std::sync::RwLock`]. In a simulation a waiting writer goes before new readers, so a thread
/// that reads twice can deadlock, as it can with std's.
pub struct RwLock<T: ?Sized>(Lock<T>);

/// As [`std::sync::RwLockReadGuard`].
#[must_use = "the RwLock unlocks when this is dropped"]
pub struct RwLockReadGuard<'a, T: ?Sized>(Held<'a, T>);

/// As [`std::sync::RwLockWriteGuard`].
#[must_use = "the RwLock unlocks when this is dropped"]
pub struct RwLockWriteGuard<'a, T: ?Sized>(Held<'a, T>);

lock_basics!(RwLock, Read);
guard_basics!(RwLockReadGuard);
guard_basics!(mut RwLockWriteGuard);

impl<T: ?Sized> RwLock<T> {
    /// Waits for shared access.
    #[track_caller]
    pub fn read(&self) -> LockResult<RwLockReadGuard<'_, T>> {
        let held = self.0.acquire(step_here("read", Kind::Sync), Access::Read);
        self.0.state.result(RwLockReadGuard(held))
    }

    /// Takes shared access if that needs no wait.
    #[track_caller]
    pub fn try_read(&self) -> TryLockResult<RwLockReadGuard<'_, T>> {
        let held = self
            .0
            .try_acquire(step_here("try_read", Kind::Probe), Access::Read);
        Ok(self
            .0
            .state
            .result(RwLockReadGuard(held.ok_or(TryLockError::WouldBlock)?))?)
    }

    /// Waits for exclusive access.
    #[track_caller]
    pub fn write(&self) -> LockResult<RwLockWriteGuard<'_, T>> {
        // Readers notice when a writer begins to wait, so that is a step of its own.
        let step = step_here("write", Kind::Sync);
        runtime::step(step.on(self.0.state.object()));
        let held = self.0.acquire_in_step(step, Access::Write);
        self.0.state.result(RwLockWriteGuard(held))
    }

    /// Takes exclusive access if that needs no wait.
    #[track_caller]
    pub fn try_write(&self) -> TryLockResult<RwLockWriteGuard<'_, T>> {
        let held = self
            .0
            .try_acquire(step_here("try_write", Kind::Probe), Access::Write);
        Ok(self
            .0
            .state
            .result(RwLockWriteGuard(held.ok_or(TryLockError::WouldBlock)?))?)
    }
}

impl<'a, T: ?Sized> RwLockWriteGuard<'a, T> {
    /// Lets readers in, and keeps shared access. No writer comes in between.
    #[track_caller]
    pub fn downgrade(mut guard: Self) -> RwLockReadGuard<'a, T> {
        guard.0.downgrade(step_here("downgrade", Kind::Sync));
        RwLockReadGuard(guard.0)
    }
}
