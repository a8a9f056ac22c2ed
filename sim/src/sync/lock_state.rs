//! What [`Mutex`](super::Mutex) and [`RwLock`](super::RwLock) keep beside std's lock.
//!
//! A simulated thread first gets the lock from the execution, and then finds std's free. std's poison
//! is ignored, since std cannot tell which simulated thread is unwinding.

use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LockResult, PoisonError, TryLockError, TryLockResult};

use crate::runtime::panics::panicking;
use crate::runtime::{self, Access, Claim, Key, Kind, Line, Step, Wait};

pub(super) struct LockState {
    made: Line,
    poisoned: AtomicBool,
}

impl LockState {
    #[track_caller]
    pub const fn new() -> Self {
        Self {
            made: Location::caller(),
            poisoned: AtomicBool::new(false),
        }
    }

    pub fn claim(&self, access: Access) -> Claim {
        Claim {
            key: Key::of(self),
            made: self.made,
            access,
        }
    }

    /// In a simulation, waits for the lock.
    pub fn acquire(&self, step: Step, access: Access) {
        if runtime::active() {
            let claim = self.claim(access);
            runtime::block(step, Wait::Lock(claim), None);
            runtime::with(|execution| execution.acquire(claim));
        }
    }

    /// Takes std's lock with `take`, unless a simulated thread holds it.
    pub fn try_acquire<G>(
        &self,
        step: Step,
        access: Access,
        take: impl FnOnce() -> TryLockResult<G>,
    ) -> Option<G> {
        runtime::step(step);
        let claim = self.claim(access);
        if runtime::active() && !runtime::with(|execution| execution.is_free(claim)) {
            return None;
        }
        let guard = match take() {
            Ok(guard) => guard,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        if runtime::active() {
            runtime::with(|execution| execution.acquire(claim));
        }
        Some(guard)
    }

    /// Unlocks. A panic that began after `may_poison` was asked poisons the lock.
    pub fn release<G>(&self, guard: G, may_poison: bool) {
        runtime::step(Step::unseen("unlock", Kind::Release));
        if may_poison && panicking() {
            self.poisoned.store(true, Ordering::Relaxed);
        }
        drop(guard);
        if runtime::active() {
            runtime::with(|execution| execution.release(Key::of(self)));
        }
    }

    pub fn is_poisoned(&self) -> bool {
        self.poisoned.load(Ordering::Relaxed)
    }

    pub fn clear_poison(&self) {
        self.poisoned.store(false, Ordering::Relaxed);
    }

    pub fn result<T>(&self, value: T) -> LockResult<T> {
        match self.is_poisoned() {
            true => Err(PoisonError::new(value)),
            false => Ok(value),
        }
    }
}

/// As in std, a lock that is taken while unwinding is not poisoned by that panic.
pub(super) fn may_poison() -> bool {
    !panicking()
}

pub(super) fn ignore_poison<T>(result: LockResult<T>) -> T {
    result.unwrap_or_else(PoisonError::into_inner)
}

/// Writes what both locks have alike. `$lock` has the fields `state` and `inner`.
macro_rules! lock_basics {
    ($lock:ident, $peek:ident) => {
        impl<T> $lock<T> {
            /// An unlocked lock. Reports name it by the line of this call.
            #[track_caller]
            pub const fn new(value: T) -> Self {
                Self {
                    state: LockState::new(),
                    inner: std::sync::$lock::new(value),
                }
            }

            /// The value.
            pub fn into_inner(self) -> LockResult<T> {
                self.state.result(ignore_poison(self.inner.into_inner()))
            }
        }

        impl<T: ?Sized> $lock<T> {
            /// The value, which needs no locking.
            pub fn get_mut(&mut self) -> LockResult<&mut T> {
                self.state.result(ignore_poison(self.inner.get_mut()))
            }

            /// Whether a thread has panicked while it held the lock.
            #[track_caller]
            pub fn is_poisoned(&self) -> bool {
                runtime::step(Step::new("is_poisoned", Kind::Probe));
                self.state.is_poisoned()
            }

            /// Forgets that it is poisoned.
            pub fn clear_poison(&self) {
                self.state.clear_poison();
            }
        }

        impl<T: Default> Default for $lock<T> {
            #[track_caller]
            fn default() -> Self {
                Self::new(T::default())
            }
        }

        impl<T> From<T> for $lock<T> {
            #[track_caller]
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }

        impl<T: ?Sized + fmt::Debug> fmt::Debug for $lock<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut fields = f.debug_struct(stringify!($lock));
                match self.inner.$peek() {
                    Ok(data) => fields.field("data", &&*data),
                    Err(TryLockError::Poisoned(data)) => fields.field("data", &&**data.get_ref()),
                    Err(TryLockError::WouldBlock) => fields.field("data", &"<locked>"),
                };
                fields
                    .field("poisoned", &self.state.is_poisoned())
                    .finish_non_exhaustive()
            }
        }
    };
}

/// Writes what all guards have alike. `$guard` has the fields `lock`, `inner` and `may_poison`.
macro_rules! guard_basics {
    ($guard:ident) => {
        impl<T: ?Sized> std::ops::Deref for $guard<'_, T> {
            type Target = T;

            fn deref(&self) -> &T {
                self.inner.as_ref().expect("a guard holds its lock")
            }
        }

        impl<T: ?Sized> Drop for $guard<'_, T> {
            fn drop(&mut self) {
                if let Some(inner) = self.inner.take() {
                    self.lock.state.release(inner, self.may_poison);
                }
            }
        }

        impl<T: ?Sized + fmt::Debug> fmt::Debug for $guard<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }

        impl<T: ?Sized + fmt::Display> fmt::Display for $guard<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }
    };
    (mut $guard:ident) => {
        guard_basics!($guard);

        impl<T: ?Sized> std::ops::DerefMut for $guard<'_, T> {
            fn deref_mut(&mut self) -> &mut T {
                self.inner.as_mut().expect("a guard holds its lock")
            }
        }
    };
}

pub(super) use {guard_basics, lock_basics};
