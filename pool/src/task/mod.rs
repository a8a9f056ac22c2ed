//! A task, from its closure to its result.
//!
//! `execute` makes a [`Task`] that is just a closure. `submit` puts the closure in a *cell*, which
//! the `Task` and a [`TaskHandle`] share: the worker runs the closure there and leaves the result,
//! and `join` takes it. A cell reaches the pool that has its task only through [`Owner`]. The
//! [`context`] records what this thread is running, and for which pools.
//!
//! A scope's task that has no handle needs no cell: a [`Latch`] counts it. A joiner finds the tasks that
//! it may run meanwhile among its task's [`descendants`].
//!
//! A cell and a latch have locks for their waiters, under which no other is taken.

mod cell;
mod cells;
mod closure;
pub(crate) mod context;
mod descendants;
mod error;
mod frames;
mod handle;
mod interrupt;
mod item;
mod latch;
mod owner;
mod panic;
mod spill;
mod state;

pub(crate) use self::cell::{AnyCell, Cell, Claim, Finish, Output};
pub(crate) use self::cells::{Cells, push_pruning};
pub(crate) use self::closure::Closure;
pub(crate) use self::descendants::with_root;
pub use self::error::{Interrupted, JoinError, RejectReason};
pub use self::handle::TaskHandle;
pub use self::interrupt::{interrupted, sleep};
pub use self::item::{Outcome, Task};
pub(crate) use self::item::{Ran, Unclaimed};
pub(crate) use self::latch::Latch;
pub(crate) use self::owner::{FirstOwner, Owner, Tracked};
pub(crate) use self::panic::PanicHook;
pub(crate) use self::state::{Class, Phase, Snapshot};
