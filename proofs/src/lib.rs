//! Proves the invariants of the ctlpool protocol for every size, with an SMT solver.
//!
//! The machines of `ctlpool-core` are finite, so a pool's state is its shared variables and the
//! number of threads at each place. [`System::of`] runs the step functions on every event to get the
//! rules of that counter system. [`Proof::of`] then finds an [`Invariant`] that every rule keeps,
//! and derives each [`Property`] from it. Nothing bounds the threads, the tasks or the sizes.
//!
//! A *place* is a machine's state together with what a thread holds there.
//!
//! ```
//! use ctlpool_model::{Protocol, Shipped};
//! use ctlpool_proofs::{Proof, Property};
//!
//! assert!(Proof::of(Protocol::Ctlpool, &Shipped)?.is_complete());
//! assert!(!Proof::of(Protocol::Jdk, &Shipped)?.proves(Property::NoStrandedTask));
//! # Ok::<(), ctlpool_proofs::Error>(())
//! ```

#![forbid(unsafe_code)]

use ctlpool_model::system::{self, holding, host_steps, meaning, order, seen, shipped, sleep};

mod agreement;
mod check;
mod claims;
mod demands;
mod error;
mod graph;
mod invariant;
mod levels;
mod proof;
mod property;
mod ranking;
mod runs;
mod script;
mod search;
mod smt;

pub use ctlpool_model::Property;
pub use ctlpool_model::system::term;
pub use error::Error;
pub use holding::Holding;
pub use host_steps::HostStep;
pub use invariant::{Invariant, Lemma};
pub use proof::{Gap, Proof};
pub use system::{Place, Rule, System};
