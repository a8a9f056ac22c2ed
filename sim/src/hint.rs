//! As [`std::hint`].

pub use std::hint::{assert_unchecked, black_box, unreachable_unchecked};

use crate::runtime::{self, Kind, step_here};

/// As [`std::hint::spin_loop`]. In a simulation it is [`yield_now`](crate::thread::yield_now).
#[track_caller]
pub fn spin_loop() {
    runtime::step(step_here("spin_loop", Kind::Yield));
    std::hint::spin_loop();
}
