//! Lets a test steer the simulation that it runs in.

use std::time::Duration;

use crate::runtime::{self, Awaited, End, Kind, Until, Wait, step_here};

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
    runtime::with(|run| run.choose(count))
}

/// Waits until every other thread is blocked or has ended. No virtual time passes.
///
/// # Panics
///
/// Outside a simulation.
#[track_caller]
pub fn settle() {
    runtime::require("control::settle");
    runtime::block(
        step_here("settle", Kind::Sync),
        Wait::until(Until::Quiet),
        Awaited::Plain,
    );
}

/// Has this thread sleep for `duration` in the middle of what it does next, as if the system had
/// taken its processor away: after `after_steps` more steps, at the first at which it holds no lock.
///
/// # Panics
///
/// Outside a simulation.
#[track_caller]
pub fn preempt(after_steps: usize, duration: Duration) {
    runtime::require("control::preempt");
    runtime::with(|run| run.plan_nap(after_steps, duration));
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
    runtime::with(|run| run.finish(End::Passed));
    runtime::abandon()
}
