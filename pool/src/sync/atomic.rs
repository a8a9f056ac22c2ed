//! An atomic word, and data that such a word guards.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU64;
pub(crate) use std::sync::atomic::Ordering;

#[cfg(feature = "checker")]
use super::checker::{self, Data, Word};

/// std's `AtomicU64`, or a checker's.
pub(crate) struct Atomic {
    value: AtomicU64,
    #[cfg(feature = "checker")]
    checked: Option<Box<dyn Word>>,
}

/// Defines a method of std's atomic, given what a checker's `word` does for it.
macro_rules! method {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty, |$word:ident| $checked:expr) => {
        #[inline(always)]
        #[cfg_attr(feature = "checker", track_caller)]
        pub(crate) fn $name(&self, $($argument: $type),*) -> $result {
            #[cfg(feature = "checker")]
            if let Some($word) = &self.checked {
                return $checked;
            }
            self.value.$name($($argument),*)
        }
    };
    ($name:ident: $change:expr) => {
        method!($name(value: u64, order: Ordering) -> u64, |word| word.update(order, &|old| $change(old, value)));
    };
}

impl Atomic {
    #[inline(always)]
    pub(crate) fn new(value: u64) -> Self {
        Self {
            value: AtomicU64::new(value),
            #[cfg(feature = "checker")]
            checked: checker::installed().and_then(|checker| checker.word(value)),
        }
    }

    method!(load(order: Ordering) -> u64, |word| word.load(order));
    method!(store(value: u64, order: Ordering) -> (), |word| word.store(value, order));
    method!(
        compare_exchange_weak(old: u64, new: u64, won: Ordering, lost: Ordering) -> Result<u64, u64>,
        |word| word.compare_exchange_weak(old, new, won, lost)
    );
    method!(fetch_add: u64::wrapping_add);
    method!(fetch_sub: u64::wrapping_sub);
    method!(fetch_max: u64::max);
    method!(fetch_or: std::ops::BitOr::bitor);
    method!(swap: |_, new| new);
}

impl Default for Atomic {
    fn default() -> Self {
        Self::new(0)
    }
}

/// An `UnsafeCell` whose accesses a checker can test for races.
pub(crate) struct Unsynchronised<T> {
    value: UnsafeCell<T>,
    #[cfg(feature = "checker")]
    checked: Option<Box<dyn Data>>,
}

impl<T> Unsynchronised<T> {
    #[inline(always)]
    pub(crate) fn new(value: T) -> Self {
        Self {
            value: UnsafeCell::new(value),
            #[cfg(feature = "checker")]
            checked: checker::installed().and_then(|checker| checker.data()),
        }
    }

    /// A pointer for one write.
    #[inline(always)]
    #[cfg_attr(feature = "checker", track_caller)]
    pub(crate) fn get(&self) -> *mut T {
        #[cfg(feature = "checker")]
        if let Some(data) = &self.checked {
            data.write();
        }
        self.value.get()
    }
}
