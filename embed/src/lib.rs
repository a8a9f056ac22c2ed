//! A ready thread pool on [`ctlpool_core`], for any platform that can lock, park and start a thread.
//!
//! It is `no_std`, and needs no allocator. You choose three types:
//!
//! | Choose | From |
//! |---|---|
//! | The [`Task`] | Any `FnOnce()`, or a type of your own. |
//! | The [`Platform`] | `Std`, with the feature `std`, or your own. |
//! | The [`Memory`] | `Heap`, with the feature `alloc`, or [`Fixed`]. |
//!
//! ```
//! use ctlpool_embed::{Config, Pool, Sizes, Std};
//!
//! let config = Config::elastic(Sizes::new(2, 4)?);
//! let pool: Pool<Box<dyn FnOnce() + Send>, _> = Pool::new(Std::new(), config);
//! pool.execute(Box::new(|| println!("on a worker")))?;
//! pool.shutdown();
//! assert!(pool.await_termination(None));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod config;
mod host;
#[cfg(any(test, feature = "kit"))]
mod kit;
mod memory;
mod outcome;
#[cfg(feature = "std")]
mod pacing;
mod platform;
mod pool;
mod shared;
mod slab;
mod state;
#[cfg(feature = "std")]
mod std_platform;
#[cfg(all(test, feature = "std"))]
mod tests;
mod time;
mod wait_list;
mod worker;

pub use config::{Config, ConfigError};
pub use ctlpool_core::{Executed, Growth, Policy, Run, RunState, SizeError, Sizes};
#[cfg(feature = "alloc")]
pub use memory::Heap;
pub use memory::{Fixed, Memory};
pub use outcome::{Cause, Drained, Rejected, Stats};
pub use platform::{Local, Platform, Task};
pub use pool::{Pool, Storage};
#[cfg(feature = "std")]
pub use std_platform::Std;
pub use worker::Worker;
