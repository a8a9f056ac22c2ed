//! As [`std::hint`].

use crate::runtime::{self, Kind, Step};

/// As [`std::hint::spin_loop`]. In a simulation it is [`yield_now`](crate::thread::yield_now).
#[track_caller]
pub fn spin_loop() {
    runtime::step(Step::new("spin_loop", Kind::Yield));
    std::hint::spin_loop();
}
