//! As [`std::sync::atomic`].
//!
//! In a simulation another thread may run before each operation. All operations are sequentially
//! consistent there, and `compare_exchange_weak` fails only when the values differ.

use std::fmt;
pub use std::sync::atomic::{Ordering, compiler_fence, fence};

use crate::runtime::{self, Kind, Noun, Object, step_here};

/// A value as the engine sees it.
trait Word: Copy {
    fn word(self) -> u64;
}

impl Word for bool {
    fn word(self) -> u64 {
        self.into()
    }
}

impl<T> Word for *mut T {
    fn word(self) -> u64 {
        self.addr() as u64
    }
}

/// The strongest ordering of a load that `order` implies.
fn for_a_load(order: Ordering) -> Ordering {
    match order {
        Ordering::Release => Ordering::Relaxed,
        Ordering::AcqRel => Ordering::Acquire,
        other => other,
    }
}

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

            /// A pointer to the value. Accesses through it are not simulated.
            pub const fn as_ptr(&self) -> *mut $value {
                self.0.as_ptr()
            }

            /// The atomic that `pointer` points to.
            ///
            /// # Safety
            ///
            #[doc = concat!("As for [`std::sync::atomic::", stringify!($name), "::from_ptr`].")]
            #[allow(unsafe_code)]
            pub const unsafe fn from_ptr<'a>(pointer: *mut $value) -> &'a Self {
                // SAFETY: `Self` has the layout of std's atomic, for which the caller vouches.
                unsafe { &*pointer.cast() }
            }

            fn object(&self) -> Object {
                Noun::$name.at(self, None)
            }

            /// Takes the step `verb`, in which `operate` returns the former value.
            #[inline]
            #[track_caller]
            fn modify(&self, verb: &'static str, operate: impl FnOnce() -> $value) -> $value {
                runtime::step(step_here(verb, Kind::Write).on(self.object()));
                let old = operate();
                runtime::tell(|run| run.wrote(old.word(), self.0.load(Ordering::Relaxed).word()));
                old
            }

            /// Reads the value.
            #[track_caller]
            pub fn load(&self, order: Ordering) -> $value {
                runtime::step(step_here("load", Kind::Read).on(self.object()));
                let value = self.0.load(order);
                runtime::tell(|run| run.saw(value.word()));
                value
            }

            /// Writes the value.
            #[track_caller]
            pub fn store(&self, value: $value, order: Ordering) {
                if !runtime::active() {
                    return self.0.store(value, order);
                }
                self.modify("store", || {
                    let old = self.0.load(Ordering::Relaxed);
                    self.0.store(value, order);
                    old
                });
            }

            /// Writes the value, and returns the former one.
            #[track_caller]
            pub fn swap(&self, value: $value, order: Ordering) -> $value {
                self.modify("swap", || self.0.swap(value, order))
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
                runtime::step(step_here("compare_exchange", Kind::Write).on(self.object()));
                let result = self.0.compare_exchange(current, new, success, failure);
                runtime::tell(|run| match result {
                    Ok(old) => run.wrote(old.word(), new.word()),
                    Err(other) => run.saw(other.word()),
                });
                result
            }

            /// As [`compare_exchange`](Self::compare_exchange), which replaces it.
            #[deprecated(note = "use `compare_exchange` or `compare_exchange_weak`")]
            #[track_caller]
            pub fn compare_and_swap(&self, current: $value, new: $value, order: Ordering) -> $value {
                let (Ok(old) | Err(old)) = self.compare_exchange(current, new, order, for_a_load(order));
                old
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

            /// As [`fetch_update`](Self::fetch_update).
            #[track_caller]
            pub fn try_update(
                &self,
                set_order: Ordering,
                fetch_order: Ordering,
                f: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                self.fetch_update(set_order, fetch_order, f)
            }

            /// Applies `f` until its result can be stored, and returns the former value.
            #[track_caller]
            pub fn update(
                &self,
                set_order: Ordering,
                fetch_order: Ordering,
                mut f: impl FnMut($value) -> $value,
            ) -> $value {
                let (Ok(old) | Err(old)) = self.fetch_update(set_order, fetch_order, |old| Some(f(old)));
                old
            }

            $(
                /// As std's: one operation, which returns the former value.
                #[track_caller]
                pub fn $operation(&self, value: $value, order: Ordering) -> $value {
                    self.modify(stringify!($operation), || self.0.$operation(value, order))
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
        impl Word for $value {
            fn word(self) -> u64 {
                self as u64
            }
        }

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

/// Writes operations that std's `AtomicPtr` lacks in the oldest Rust that this crate supports.
macro_rules! pointer_operations {
    ($($operation:ident: $apply:expr,)*) => {
        impl<T> AtomicPtr<T> {$(
            /// As std's: one operation, which returns the former pointer.
            #[track_caller]
            pub fn $operation(&self, value: usize, order: Ordering) -> *mut T {
                let apply: fn(*mut T, usize) -> *mut T = $apply;
                self.modify(stringify!($operation), || {
                    let change = |old| Some(apply(old, value));
                    let (Ok(old) | Err(old)) = self.0.fetch_update(order, for_a_load(order), change);
                    old
                })
            }
        )*}
    };
}

pointer_operations! {
    fetch_ptr_add: |pointer, count| pointer.wrapping_add(count),
    fetch_ptr_sub: |pointer, count| pointer.wrapping_sub(count),
    fetch_byte_add: |pointer, count| pointer.wrapping_byte_add(count),
    fetch_byte_sub: |pointer, count| pointer.wrapping_byte_sub(count),
    fetch_or: |pointer, bits| pointer.map_addr(|address| address | bits),
    fetch_and: |pointer, bits| pointer.map_addr(|address| address & bits),
    fetch_xor: |pointer, bits| pointer.map_addr(|address| address ^ bits),
}

impl<T> fmt::Pointer for AtomicPtr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Pointer::fmt(&self.0, f)
    }
}
