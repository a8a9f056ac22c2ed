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

pub mod term;

mod agreement;
mod check;
mod claims;
mod counters;
mod demands;
mod enumerate;
mod error;
mod graph;
mod holding;
mod host_steps;
mod invariant;
mod lasting;
mod levels;
mod meaning;
mod order;
mod proof;
mod property;
mod ranking;
mod runs;
mod script;
mod search;
mod seen;
mod shipped;
mod sleep;
mod smt;
mod symbolic;
mod system;

pub use ctlpool_model::Property;
pub use error::Error;
pub use holding::Holding;
pub use host_steps::HostStep;
pub use invariant::{Invariant, Lemma};
pub use proof::{Gap, Proof};
pub use system::{Place, Rule, System};
