use std::fmt;
use std::sync::{LockResult, TryLockError, TryLockResult};

use super::lock::{Held, Lock};
use super::wrappers::{guard_basics, lock_basics};
use crate::runtime::{self, Access, Kind, Noun, step_here};

/// As [`std::sync::Mutex`].
pub struct Mutex<T: ?Sized>(pub(super) Lock<T>);

/// As [`std::sync::MutexGuard`].
#[must_use = "the Mutex unlocks when this is dropped"]
pub struct MutexGuard<'a, T: ?Sized>(pub(super) Held<'a, T>);

lock_basics!(Mutex, Mutex);
guard_basics!(mut MutexGuard);

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock.
    #[track_caller]
    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        let held = self.0.acquire(step_here("lock", Kind::Sync), Access::Mutex);
        self.0.state.result(MutexGuard(held))
    }

    /// Takes the lock if it is free.
    #[track_caller]
    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        let held = self
            .0
            .try_acquire(step_here("try_lock", Kind::Probe), Access::Mutex);
        Ok(self
            .0
            .state
            .result(MutexGuard(held.ok_or(TryLockError::WouldBlock)?))?)
    }
}
