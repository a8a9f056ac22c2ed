//! What `Mutex` and `RwLock` have alike, and what their guards have.

/// `$lock` wraps a `Lock`, which `Debug` looks into with `$peek` access.
macro_rules! lock_basics {
    ($lock:ident, $peek:ident) => {
        impl<T> $lock<T> {
            /// An unlocked lock. Reports name it by the line of this call.
            #[track_caller]
            pub const fn new(value: T) -> Self {
                Self(Lock::new(Noun::$lock, value))
            }

            /// The value.
            pub fn into_inner(self) -> LockResult<T> {
                self.0.into_inner()
            }
        }

        impl<T: ?Sized> $lock<T> {
            /// The value, which needs no locking.
            pub fn get_mut(&mut self) -> LockResult<&mut T> {
                self.0.get_mut()
            }

            /// Whether a thread has panicked while it held the lock.
            #[track_caller]
            pub fn is_poisoned(&self) -> bool {
                runtime::step(step_here("is_poisoned", Kind::Probe).on(self.0.state.object()));
                self.0.state.is_poisoned()
            }

            /// Forgets that it is poisoned.
            #[track_caller]
            pub fn clear_poison(&self) {
                runtime::step(step_here("clear_poison", Kind::Write).on(self.0.state.object()));
                self.0.state.clear_poison();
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
                self.0.debug(Access::$peek, f)
            }
        }
    };
}

/// `$guard` wraps a `Held`.
macro_rules! guard_basics {
    ($guard:ident) => {
        impl<T: ?Sized> std::ops::Deref for $guard<'_, T> {
            type Target = T;

            fn deref(&self) -> &T {
                self.0.get()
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
                self.0.get_mut()
            }
        }
    };
}

pub(super) use {guard_basics, lock_basics};
