//! Lets a test steer the simulation that it runs in.

use crate::runtime::{self, End, Kind, Step, Wait};

/// Whether this thread is simulated.
pub fn is_simulated() -> bool {
    runtime::active()
}

/// A number below `count`, which the search varies as it does the schedule.
///
/// # Panics
///
/// Outside a simulation, or if `count` is 0.
#[track_caller]
pub fn choose(count: usize) -> usize {
    runtime::require("control::choose");
    assert!(count > 0, "`control::choose` needs a count of at least 1");
    runtime::with_strategy(|execution, strategy| execution.choose_value(strategy, count))
}

/// Waits until every other thread is blocked or has ended. No virtual time passes.
///
/// # Panics
///
/// Outside a simulation.
#[track_caller]
pub fn settle() {
    runtime::require("control::settle");
    runtime::block(Step::new("settle", Kind::Sync), Wait::Quiet, None);
}

/// Ends this execution as a pass, although threads may be blocked.
///
/// No destructor runs, so what the threads own is leaked.
///
/// # Panics
///
/// Outside a simulation.
#[track_caller]
pub fn stop() -> ! {
    runtime::require("control::stop");
    runtime::with(|execution| execution.finish(End::Passed));
    runtime::abandon()
}
