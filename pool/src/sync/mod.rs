//! Threads, locks, atomics, time, monitors and containing panics.
//!
//! This is the pool's one seam: no other layer names std's, so a checker that is installed here sees
//! all of them but the few in [`unchecked`]. Without the feature `checker`, each is std's own with
//! nothing in between.
//!
//! The rule for all of the pool's locks is that nobody parks, spawns or runs user code while holding one.

/// Leaves the function with `$then` if a checker runs this thread.
macro_rules! if_checked {
    ($checker:ident => $($then:expr)?) => {
        #[cfg(feature = "checker")]
        if let Some($checker) = $crate::sync::checker::installed() {
            return $($then)?;
        }
    };
}

mod atomic;
mod brief;
#[cfg(feature = "checker")]
pub mod checker;
mod local;
mod lock;
mod names;
pub(crate) mod note;
mod park;
pub(crate) mod spin;
pub(crate) mod thread;
mod time;
pub(crate) mod unwind;
mod wait;

pub(crate) use self::atomic::{Atomic, Ordering, Unsynchronised};
pub(crate) use self::brief::{let_gather, search_briefly, stand_back, wait_briefly};
pub(crate) use self::local::per_thread;
pub(crate) use self::lock::{Mutex, MutexGuard};
pub(crate) use self::names::{PoolId, TaskId, WaitsFor};
pub(crate) use self::note::tell;
pub(crate) use self::park::{Parker, Unparker};
pub(crate) use self::time::Instant;
pub(crate) use self::unwind::OnDrop;
pub(crate) use self::wait::{Entry, Monitor, Ticket, WaitList, Wake, Wakeups};

/// std's own, for what outlives a checker's execution or takes no part in the protocol.
pub(crate) mod unchecked {
    #[cfg(feature = "serde")]
    pub(crate) use std::sync::LazyLock;
    #[cfg(feature = "metrics")]
    pub(crate) use std::sync::atomic::AtomicI64;
    pub(crate) use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
    pub(crate) use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
    /// Declares a thread-local of the OS thread, which unlike `per_thread` may have a destructor.
    pub(crate) use std::thread_local as with_destructor;

    pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Numbers the pools that have no name, from 1.
pub(crate) fn next_unnamed_pool() -> u64 {
    #[cfg(feature = "checker")]
    per_thread! {
        /// A checker counts for each of its threads, so that a replay has the same names.
        fn built_here: std::cell::Cell<u64> = std::cell::Cell::new(0);
    }
    static BUILT: unchecked::AtomicU64 = unchecked::AtomicU64::new(0);
    if_checked!(_checker => built_here(|built| built.replace(built.get() + 1) + 1));
    BUILT.fetch_add(1, Ordering::Relaxed) + 1
}
