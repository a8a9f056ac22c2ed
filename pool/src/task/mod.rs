//! A task, from its closure to its result.
//!
//! `execute` makes a [`Task`] that is just a closure. `submit` puts the closure in a *cell*, which
//! the `Task` and a [`TaskHandle`] share: the worker runs the closure there and leaves the result,
//! and `join` takes it. A cell reaches the pool or scope that has its task only through [`Holder`]. The
//! [`context`] records what this thread is running, and for which pools.
//!
//! A cell and a [`Signal`] have locks for their waiters, under which no other is taken.

mod cell;
mod closure;
pub(crate) mod context;
mod error;
mod frames;
mod handle;
mod interrupt;
mod item;
mod name;
mod owner;
mod panic;
mod signal;
mod spill;
mod state;
mod tracked;

pub(crate) use self::cell::{Cell, Held, Ran};
pub(crate) use self::closure::Closure;
pub use self::error::{Interrupted, JoinError, RejectReason};
pub use self::handle::TaskHandle;
pub use self::interrupt::{interrupted, sleep};
pub use self::item::{Outcome, Task};
pub(crate) use self::name::{Name, name_of, name_of_val};
pub(crate) use self::owner::{Awaited, Holder, LAST_RESORT_AFTER, Owner, park_in};
pub(crate) use self::panic::OnPanic;
pub(crate) use self::signal::Signal;
pub(crate) use self::state::{Class, Phase, Snapshot};
pub(crate) use self::tracked::Tracked;
