//! Bugs, each beside its repair. A module is named for the `FailureKind` that its bugs must have.

mod crash;
mod data_race;
mod deadlock;
mod livelock;
mod panic;
mod use_after_free;
