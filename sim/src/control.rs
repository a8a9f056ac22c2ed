//! Lets a test steer the simulation that it runs in.

use std::time::Duration;

#[cfg(ctlpool)]
use crate::native;
use crate::runtime::{self, Awaited, End, Kind, Until, Wait, step_here};

/// Whether this thread is simulated.
pub fn is_simulated() -> bool {
    runtime::active() || is_native()
}

/// Whether this thread is simulated by `cargo ctlpool test`.
pub(crate) fn is_native() -> bool {
    #[cfg(ctlpool)]
    return native::ctlpool_is_simulated();
    #[cfg(not(ctlpool))]
    false
}

/// Whether `cargo ctlpool test` has built this program. Each execution is then a process of its own.
#[doc(hidden)]
pub const FORKS: bool = cfg!(ctlpool);

/// Under `cargo ctlpool test`, sets the failure's `panic_message`, whatever its kind will be.
#[doc(hidden)]
pub fn note(_text: impl FnOnce() -> String) {
    #[cfg(ctlpool)]
    native::note(&_text());
}

/// A number below `count`, which the search varies as it does the schedule.
///
/// # Panics
///
/// Outside a simulation, or if `count` is 0.
#[track_caller]
pub fn choose(count: usize) -> usize {
    assert!(count > 0, "`control::choose` needs a count of at least 1");
    #[cfg(ctlpool)]
    if is_native() {
        return native::ctlpool_choose(count);
    }
    runtime::require("control::choose");
    runtime::with(|run| run.choose(count))
}

/// Waits until every other thread is blocked or has ended. No virtual time passes.
///
/// # Panics
///
/// Outside a simulation.
#[track_caller]
pub fn settle() {
    #[cfg(ctlpool)]
    if is_native() {
        return native::ctlpool_settle();
    }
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
    #[cfg(ctlpool)]
    if is_native() {
        return native::ctlpool_preempt(after_steps, native::nanoseconds(duration));
    }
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
    #[cfg(ctlpool)]
    if is_native() {
        native::ctlpool_stop();
    }
    runtime::require("control::stop");
    runtime::with(|run| run.finish(End::Passed));
    runtime::abandon()
}
