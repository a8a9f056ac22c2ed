//! A place that is filled at most once.

#![allow(unsafe_code)]

use super::Ordering::{Acquire, Relaxed, Release};
use super::{Atomic, Unsynchronised};

const TAKEN: usize = 1;
const FILLED: usize = 2;

/// As `OnceLock`, where a second writer does not wait for the first. A checker can see into it.
pub(crate) struct SetOnce<T> {
    state: Atomic<usize>,
    value: Unsynchronised<Option<T>>,
}

// SAFETY: one thread moves the value in, and others only share it afterwards.
unsafe impl<T: Send + Sync> Sync for SetOnce<T> {}

impl<T> Default for SetOnce<T> {
    #[inline(always)]
    fn default() -> Self {
        Self {
            state: Atomic::default(),
            value: Unsynchronised::new(None),
        }
    }
}

impl<T> SetOnce<T> {
    /// Returns `value` unless this is the first call.
    #[inline(always)]
    pub(crate) fn set(&self, value: T) -> Option<T> {
        if self.state.fetch_or(TAKEN, Relaxed) & TAKEN != 0 {
            return Some(value);
        }
        // SAFETY: only the first caller gets here, and nobody reads before `FILLED`.
        unsafe { self.value.get().write(Some(value)) };
        self.state.store(TAKEN | FILLED, Release);
        None
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&T> {
        let is_filled = self.state.load(Acquire) & FILLED != 0;
        // SAFETY: the load pairs with the store that follows the only write.
        is_filled.then(|| unsafe { (*self.value.read()).as_ref() })?
    }
}
