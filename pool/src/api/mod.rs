//! What users call: the builder, the pool, its handle, scopes, batches, maps and timers.
//!
//! Each method wraps a closure as a task or a job and hands it down, or waits for such. No rule of the
//! protocol is here. A scope, a periodic task and a task set have locks, under which no other is taken.

mod builder;
mod calls;
#[cfg(feature = "serde")]
mod config;
mod ending;
mod fork;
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
