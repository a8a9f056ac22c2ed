//! What the black-box tests of ctlpool share. The tests are in `tests/`.
//!
//! Two rules keep them steady on a loaded machine. What must happen is waited for, up to [`LIMIT`].
//! What must not happen is watched for [`BRIEF`], so load can only make that look less sharp.
//!
//! The pool contains panics, so an assertion in a task or a hook would go unseen. Those report
//! through a handle, a [`Counter`] or a [`Log`].

pub mod fuzz;
mod gate;
pub mod os;
mod pools;
pub mod prelude;
mod probes;
mod threads;
mod watchdog;

pub use gate::Gate;
pub use macro_rules_attribute::apply;
pub use pools::{Factory, Late, blocking, elastic, every_policy, every_shape, full, occupy, sized};
pub use probes::{Bomb, Counter, Log, OnDrop, at_thread_exit, explode, waker};
pub use threads::{Background, background, blocked, race};
pub use watchdog::{BRIEF, LIMIT, rounds, scaled, still_alive, until, watch};

#[cfg(doctest)]
mod lifetimes;
#[cfg(doctest)]
mod manual;
