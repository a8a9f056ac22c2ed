//! An exhaustive checker for the ctlpool protocol, and a test kit for executors that embed it.

pub mod calls;
pub mod conformance;
pub mod fuzz;
pub mod jdk;
pub mod machines;
pub mod suite;
#[doc(hidden)]
pub mod system;

mod action;
mod explore;
mod place;
mod property;
mod scenario;
mod trace;
mod world;

pub use action::Action;
pub use explore::{Limit, Limits, Report, Search, Verdict, explore};
pub use place::{Outcome, Place, Shipped, Steps};
pub use property::{Property, Violation};
pub use scenario::{Budget, Protocol, Scenario, Shutdowns, Unsupported};
pub use trace::{Row, Trace};
pub use world::{
    Act, Choice, Move, Need, Outer, Role, Situation, Stage, Task, Thread, Transition, World,
};

pub mod kit;
