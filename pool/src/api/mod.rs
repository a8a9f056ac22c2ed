//! What users call: the builder, the pool, its handle, scopes, batches, maps and timers.
//!
//! Each method wraps a closure as a task and offers it to the runtime, or waits on tasks' handles. No
//! rule of the protocol is here. A scope, a race, a periodic task and a set of [`completions`] each
//! have one lock, under which no other is taken.

mod builder;
mod completions;
#[cfg(feature = "serde")]
mod config;
mod ending;
mod handle;
mod invoke;
mod map;
mod pool;
mod run;
mod schedule;
mod scope;
mod settings;
mod task_set;

pub use self::builder::Builder;
#[cfg(feature = "serde")]
pub use self::config::Config;
pub use self::ending::Unfinished;
pub use self::handle::Handle;
pub use self::invoke::InvokeAnyError;
pub use self::map::Map;
pub use self::pool::ThreadPool;
pub use self::schedule::Periodic;
pub use self::scope::{Scope, ScopedTaskHandle};
pub use self::task_set::TaskSet;
