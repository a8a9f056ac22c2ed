//! As [`std::sync`]: simulated inside a simulation, and with std's behaviour outside.
//!
//! Each object serves either one execution or real threads. [`Once`], [`OnceLock`] and [`LazyLock`]
//! are std's own, so their initialisers must not use anything else from this crate or from a pool.

pub mod atomic;
mod barrier;
mod condvar;
mod lock_state;
pub(crate) mod monitor;
pub mod mpsc;
mod mutex;
mod rwlock;

pub use std::sync::{
    Arc, LazyLock, LockResult, Once, OnceLock, PoisonError, TryLockError, TryLockResult, Weak,
};

pub use barrier::{Barrier, BarrierWaitResult};
pub use condvar::{Condvar, WaitTimeoutResult};
pub use mutex::{Mutex, MutexGuard};
pub use rwlock::{RwLock, RwLockReadGuard, RwLockWriteGuard};
