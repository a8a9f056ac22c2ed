//! Atomics, and data that an atomic guards.

use std::cell::UnsafeCell;
pub(crate) use std::sync::atomic::Ordering;
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize};

#[cfg(feature = "checker")]
use super::checker::{self, Data, Word};

/// An integer that has an atomic type.
pub(crate) trait Integer {
    type Std;
}

pub(crate) struct Atomic<T: Integer> {
    value: T::Std,
    #[cfg(feature = "checker")]
    checked: Option<Box<dyn Word>>,
}

macro_rules! if_modelled {
    ($atomic:ident, $word:ident => $then:expr) => {
        #[cfg(feature = "checker")]
        if let Some($word) = &$atomic.checked {
            return $then;
        }
    };
}

macro_rules! atomic {
    ($($integer:ty: $std:ty),*) => {$(
        impl Integer for $integer {
            type Std = $std;
        }

        impl Default for Atomic<$integer> {
            fn default() -> Self {
                Self::new(0)
            }
        }

        #[allow(dead_code, reason = "not every width uses every operation")]
        impl Atomic<$integer> {
            #[inline(always)]
            pub(crate) fn new(value: $integer) -> Self {
                Self {
                    value: <$std>::new(value),
                    #[cfg(feature = "checker")]
                    checked: checker::installed().and_then(|checker| checker.word(value as _)),
                }
            }

            #[inline(always)]
            #[cfg_attr(feature = "checker", track_caller)]
            pub(crate) fn load(&self, order: Ordering) -> $integer {
                if_modelled!(self, word => word.load(order) as _);
                self.value.load(order)
            }

            #[inline(always)]
            #[cfg_attr(feature = "checker", track_caller)]
            pub(crate) fn store(&self, value: $integer, order: Ordering) {
                if_modelled!(self, word => word.store(value as _, order));
                self.value.store(value, order);
            }

            #[inline(always)]
            #[cfg_attr(feature = "checker", track_caller)]
            pub(crate) fn compare_exchange_weak(
                &self,
                old: $integer,
                new: $integer,
                won: Ordering,
                lost: Ordering,
            ) -> Result<$integer, $integer> {
                if_modelled!(self, word => {
                    let swapped = word.compare_exchange_weak(old as _, new as _, won, lost);
                    swapped.map(|old| old as _).map_err(|old| old as _)
                });
                self.value.compare_exchange_weak(old, new, won, lost)
            }

            atomic!(@update $integer, fetch_add: <$integer>::wrapping_add);
            atomic!(@update $integer, fetch_sub: <$integer>::wrapping_sub);
            atomic!(@update $integer, swap: |_, new: $integer| new);
            atomic!(@update $integer, fetch_max: <$integer>::max);
            atomic!(@update $integer, fetch_or: std::ops::BitOr::bitor);
        }
    )*};
    (@update $integer:ty, $name:ident: $change:expr) => {
        #[inline(always)]
        #[cfg_attr(feature = "checker", track_caller)]
        pub(crate) fn $name(&self, value: $integer, order: Ordering) -> $integer {
            if_modelled!(self, word => {
                word.update(order, &|old| $change(old as $integer, value) as _) as _
            });
            self.value.$name(value, order)
        }
    };
}

atomic!(i32: AtomicI32, u64: AtomicU64, usize: AtomicUsize);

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
