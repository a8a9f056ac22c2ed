//! Small races, which both checkers run.

mod control;
mod handle;
mod lifecycle;
mod parking;
mod queue;
mod room;
mod scope;
mod sizing;

mod prelude {
    pub use crate::config::Queue::{Bounded, Handoff, Unbounded};
    pub use crate::config::Saturation;
    pub use crate::harness::model::{Model, race, reach};
    pub use crate::harness::props::Fate::{Dropped, Ran, Started, Waiting};
    pub use crate::harness::props::*;
    pub use crate::harness::world::{self, advance, rest};
}
