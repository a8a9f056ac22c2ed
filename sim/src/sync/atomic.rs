//! As [`std::sync::atomic`].
//!
//! In a simulation another thread may run before each operation. All operations are sequentially
//! consistent there, and `compare_exchange_weak` fails only when the values differ.

use std::fmt;
pub use std::sync::atomic::{Ordering, compiler_fence, fence};

use crate::runtime::{self, Kind, Step};

macro_rules! atomic {
    ($name:ident $(<$t:ident>)?, $value:ty $(, $operation:ident)*) => {
        #[doc = concat!("As [`std::sync::atomic::", stringify!($name), "`].")]
        #[repr(transparent)]
        pub struct $name$(<$t>)?(std::sync::atomic::$name$(<$t>)?);

        impl$(<$t>)? $name$(<$t>)? {
            /// An atomic that holds `value`.
            pub const fn new(value: $value) -> Self {
                Self(std::sync::atomic::$name::new(value))
            }

            /// The value.
            pub const fn into_inner(self) -> $value {
                self.0.into_inner()
            }

            /// The value, which no other thread can reach.
            pub fn get_mut(&mut self) -> &mut $value {
                self.0.get_mut()
            }

            /// Reads the value.
            #[track_caller]
            pub fn load(&self, order: Ordering) -> $value {
                runtime::step(Step::new("load", Kind::Read));
                self.0.load(order)
            }

            /// Writes the value.
            #[track_caller]
            pub fn store(&self, value: $value, order: Ordering) {
                runtime::step(Step::new("store", Kind::Write));
                self.0.store(value, order);
            }

            /// Writes the value, and returns the former one.
            #[track_caller]
            pub fn swap(&self, value: $value, order: Ordering) -> $value {
                // A spin lock swaps in the value that is there, which is only a look.
                runtime::step(Step::new("swap", Kind::Read));
                let former = self.0.swap(value, order);
                if former != value {
                    runtime::progress();
                }
                former
            }

            /// Writes `new` if the value is `current`, and returns the former value.
            #[track_caller]
            pub fn compare_exchange(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                runtime::step(Step::new("compare_exchange", Kind::Read));
                let result = self.0.compare_exchange(current, new, success, failure);
                result.inspect(|_| runtime::progress())
            }

            /// As [`compare_exchange`](Self::compare_exchange).
            #[track_caller]
            pub fn compare_exchange_weak(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.compare_exchange(current, new, success, failure)
            }

            /// Applies `f` until its result can be stored, or it returns `None`.
            #[track_caller]
            pub fn fetch_update<F: FnMut($value) -> Option<$value>>(
                &self,
                set_order: Ordering,
                fetch_order: Ordering,
                mut f: F,
            ) -> Result<$value, $value> {
                let mut seen = self.load(fetch_order);
                while let Some(new) = f(seen) {
                    match self.compare_exchange(seen, new, set_order, fetch_order) {
                        Ok(former) => return Ok(former),
                        Err(other) => seen = other,
                    }
                }
                Err(seen)
            }

            $(
                /// As std's: one operation, which returns the former value.
                #[track_caller]
                pub fn $operation(&self, value: $value, order: Ordering) -> $value {
                    runtime::step(Step::new(stringify!($operation), Kind::Write));
                    self.0.$operation(value, order)
                }
            )*
        }

        impl$(<$t>)? Default for $name$(<$t>)? {
            fn default() -> Self {
                Self(Default::default())
            }
        }

        impl$(<$t>)? From<$value> for $name$(<$t>)? {
            fn from(value: $value) -> Self {
                Self::new(value)
            }
        }

        impl$(<$t>)? fmt::Debug for $name$(<$t>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

macro_rules! integers {
    ($($name:ident: $value:ty),*) => {$(
        atomic!(
            $name, $value,
            fetch_add, fetch_sub, fetch_and, fetch_nand, fetch_or, fetch_xor, fetch_max, fetch_min
        );
    )*};
}

atomic!(AtomicPtr<T>, *mut T);
atomic!(AtomicBool, bool, fetch_and, fetch_nand, fetch_or, fetch_xor);
integers!(AtomicU8: u8, AtomicU16: u16, AtomicU32: u32, AtomicU64: u64, AtomicUsize: usize);
integers!(AtomicI8: i8, AtomicI16: i16, AtomicI32: i32, AtomicI64: i64, AtomicIsize: isize);

impl AtomicBool {
    /// Inverts the value, and returns the former one.
    #[track_caller]
    pub fn fetch_not(&self, order: Ordering) -> bool {
        self.fetch_xor(true, order)
    }
}
