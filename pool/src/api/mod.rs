//! What users call: the builder, the pool, its handle, scopes, batches and timers.
//!
//! Each method wraps a closure as a task and offers it to the runtime, or waits on tasks' handles. No
//! rule of the protocol is here. A scope, a race and a periodic task each have one lock, under which
//! no other is taken.

mod builder;
mod ending;
mod handle;
mod invoke;
mod pool;
mod schedule;
mod scope;
mod settings;

pub use self::builder::Builder;
pub use self::ending::Unfinished;
pub use self::handle::Handle;
pub use self::invoke::InvokeAnyError;
pub use self::pool::ThreadPool;
pub use self::schedule::Periodic;
pub use self::scope::{Scope, ScopedTaskHandle};
