//! Searches a program for deadlocks, livelocks and failed assertions.
//!
//! [`check`] runs a closure thousands of times. Its threads, and those of every
//! [`ctlpool::ThreadPool`] that it builds, are simulated: one runs at a time, and each execution
//! interleaves them differently. Time is virtual. A failure comes with a report and a short string
//! that replays it.
//!
//! ```
//! use ctlpool_sim::sync::{Arc, Mutex};
//!
//! ctlpool_sim::check(|| {
//!     let pool = ctlpool::ThreadPool::fixed(2).unwrap();
//!     let balance = Arc::new(Mutex::new(0));
//!     for _ in 0..2 {
//!         let balance = Arc::clone(&balance);
//!         pool.execute(move || *balance.lock().unwrap() += 10).unwrap();
//!     }
//!     drop(pool);
//!     assert_eq!(*balance.lock().unwrap(), 20);
//! });
//! ```
//!
//! The program takes its locks, channels, atomics, threads and clock from [`sync`], [`thread`],
//! [`thread_local!`], [`time`] and [`block_on`]. They have std's signatures, and outside a
//! simulation std's behaviour, so other tests in the same binary get real threads.
//!
//! # Limits
//!
//! - Atomics are sequentially consistent: weak memory is not simulated.
//! - Threads switch at the operations of this crate and at calls to a pool. A race on std's atomics
//!   or `Arc` may be missed, and a wait on std's locks is [`FailureKind::BlockedOutside`].
//! - Simulated threads share one OS thread, and so std's thread-locals.
//! - The program must be deterministic, and must create inside the closure all that its threads
//!   share. An execution that fails is abandoned without running its destructors.

pub mod control;
mod future;
pub mod hint;
#[cfg(ctlpool)]
#[allow(unsafe_code)]
mod native;
mod report;
mod runtime;
mod sim;
pub mod sync;
pub mod thread;
pub mod time;

pub use ctlpool_engine::{Failure, FailureKind, Report};
pub use future::block_on;
pub use sim::{Sim, check};
