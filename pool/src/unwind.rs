//! Keeps the panics of user code out of the pool. std's panic hook has reported them already.

use std::panic::AssertUnwindSafe;
use std::{mem, thread};

use crate::sys;

#[inline(always)]
pub(crate) fn catch<T>(user_code: impl FnOnce() -> T) -> thread::Result<T> {
    sys::catch_unwind(AssertUnwindSafe(user_code))
}

/// Runs `user_code`, and returns `None` if it panicked.
#[inline(always)]
pub(crate) fn contain<T>(user_code: impl FnOnce() -> T) -> Option<T> {
    catch(user_code).map_err(discard).ok()
}

/// Drops a value whose destructor may panic.
pub(crate) fn discard<T>(value: T) {
    // A payload's destructor may panic too, and so on for ever. The third is leaked.
    if let Err(payload) = catch(|| drop(value))
        && let Err(payload) = catch(|| drop(payload))
    {
        mem::forget(payload);
    }
}
