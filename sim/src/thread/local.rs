//! Thread-locals that each simulated thread has its own of.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::fmt;
use std::rc::Rc;

use crate::runtime;
use crate::runtime::locals::{self, Slot};

/// As [`std::thread_local!`], with a value for each simulated thread. std's has one for all of them.
#[macro_export]
macro_rules! thread_local {
    () => {};
    ($(#[$attr:meta])* $vis:vis static $name:ident: $t:ty = const $init:block $(; $($rest:tt)*)?) => {
        $crate::thread_local!($(#[$attr])* $vis static $name: $t = $init $(; $($rest)*)?);
    };
    ($(#[$attr:meta])* $vis:vis static $name:ident: $t:ty = $init:expr $(; $($rest:tt)*)?) => {
        $(#[$attr])*
        $vis static $name: $crate::thread::LocalKey<$t> = {
            fn __init() -> $t {
                $init
            }
            ::std::thread_local!(static __REAL: $t = __init());
            $crate::thread::LocalKey::new(&__REAL, __init)
        };
        $($crate::thread_local!($($rest)*);)?
    };
}

/// As [`std::thread::LocalKey`]. [`thread_local!`](crate::thread_local!) declares one.
#[derive(Debug)]
pub struct LocalKey<T: 'static> {
    real: &'static std::thread::LocalKey<T>,
    init: fn() -> T,
}

/// As [`std::thread::AccessError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AccessError;

impl fmt::Display for AccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the thread-local has been destroyed")
    }
}

impl Error for AccessError {}

impl<T> LocalKey<T> {
    #[doc(hidden)]
    pub const fn new(real: &'static std::thread::LocalKey<T>, init: fn() -> T) -> Self {
        Self { real, init }
    }

    /// Calls `f` with this thread's value.
    ///
    /// # Panics
    ///
    /// If the value has been destroyed.
    #[track_caller]
    pub fn with<F: FnOnce(&T) -> R, R>(&'static self, f: F) -> R {
        self.try_with(f)
            .expect("the thread-local has been destroyed")
    }

    /// Calls `f` with this thread's value, unless it has been destroyed.
    pub fn try_with<F: FnOnce(&T) -> R, R>(&'static self, f: F) -> Result<R, AccessError> {
        if !runtime::active() {
            return self.real.try_with(f).map_err(|_| AccessError);
        }
        let value = locals::get(self.slot(), || Rc::new((self.init)()));
        let value = value.ok_or(AccessError)?;
        Ok(f(value.downcast_ref().expect("a key has one type")))
    }

    fn slot(&'static self) -> Slot {
        Slot::Program {
            key: std::ptr::from_ref(self).addr(),
            has_destructor: std::mem::needs_drop::<T>(),
        }
    }

    /// Makes `first` the simulated thread's value if it has none yet, and otherwise returns it.
    fn initialize(&'static self, first: T) -> Option<T> {
        let mut first = Some(first);
        locals::get(self.slot(), || {
            Rc::new(first.take().expect("it is called once"))
        });
        first
    }
}

impl<T> LocalKey<Cell<T>> {
    /// Sets the value, without running the initialiser.
    pub fn set(&'static self, value: T) {
        if !runtime::active() {
            self.real.set(value);
        } else if let Some(value) = self.initialize(Cell::new(value)) {
            self.replace(value.into_inner());
        }
    }

    /// A copy of the value.
    pub fn get(&'static self) -> T
    where
        T: Copy,
    {
        self.with(Cell::get)
    }

    /// Takes the value, and leaves the default.
    pub fn take(&'static self) -> T
    where
        T: Default,
    {
        self.with(Cell::take)
    }

    /// Sets the value, and returns the former one.
    pub fn replace(&'static self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }
}

impl<T> LocalKey<RefCell<T>> {
    /// Calls `f` with the value.
    pub fn with_borrow<F: FnOnce(&T) -> R, R>(&'static self, f: F) -> R {
        self.with(|cell| f(&cell.borrow()))
    }

    /// Calls `f` with the value, which it may change.
    pub fn with_borrow_mut<F: FnOnce(&mut T) -> R, R>(&'static self, f: F) -> R {
        self.with(|cell| f(&mut cell.borrow_mut()))
    }

    /// Sets the value, without running the initialiser.
    pub fn set(&'static self, value: T) {
        if !runtime::active() {
            self.real.set(value);
        } else if let Some(value) = self.initialize(RefCell::new(value)) {
            self.replace(value.into_inner());
        }
    }

    /// Takes the value, and leaves the default.
    pub fn take(&'static self) -> T
    where
        T: Default,
    {
        self.with(RefCell::take)
    }

    /// Sets the value, and returns the former one.
    pub fn replace(&'static self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }
}
