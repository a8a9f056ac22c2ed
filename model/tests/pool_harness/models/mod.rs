//! Small races, which both checkers run.

mod bounds;
mod cell;
mod control;
mod elastic;
mod finishing;
mod forks;
mod handle;
mod helpers;
mod inside;
mod interrupts;
mod last_resort;
mod lifecycle;
mod parking;
mod priorities;
mod queue;
mod results;
mod room;
mod scope;
mod sizing;
mod threads;
mod timers;
mod turns;

mod prelude {
    pub use ctlpool::Queue::{Bounded, Elastic, Handoff, Unbounded};
    pub use ctlpool::{
        BareHost, Builder, Handle, Interrupted, Periodic, Queue, Saturation, Scope, Task,
        TaskHandle, ThreadPool, interrupted, sleep,
    };

    pub use crate::harness::model::{Model, race, reach};
    pub use crate::harness::props::Fate::{Dropped, Ran, Started, Waiting};
    pub use crate::harness::props::*;
    pub use crate::harness::world::{self, advance, rest};
}
