//! As [`std::sync`]: simulated inside a simulation, and with std's behaviour outside.
//!
//! Each object serves either one execution or real threads. [`Arc`] is std's own.

pub mod atomic;
mod barrier;
mod condvar;
mod lock;
pub(crate) mod monitor;
pub mod mpsc;
mod mutex;
mod once;
mod rwlock;
mod wrappers;

pub use std::sync::{Arc, LockResult, PoisonError, TryLockError, TryLockResult, Weak};

pub use barrier::{Barrier, BarrierWaitResult};
pub use condvar::{Condvar, WaitTimeoutResult};
pub use mutex::{Mutex, MutexGuard};
pub use once::{LazyLock, Once, OnceLock, OnceState};
pub use rwlock::{RwLock, RwLockReadGuard, RwLockWriteGuard};
