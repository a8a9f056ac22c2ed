//! As [`std::time`], with a clock that is virtual in a simulation.
//!
//! Virtual time stands still while any thread can run, apart from [stalls](crate::Sim::stalls). When
//! all are blocked it jumps to the next deadline, and threads whose deadlines are equal race.

use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::sync::LazyLock;
pub use std::time::Duration;

use crate::runtime::{self, Kind, step_here};

/// Where every execution's clock starts.
static ORIGIN: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);

/// Moves virtual time on while other threads can still run, so that the timeouts which expire race
/// with their steps.
///
/// # Panics
///
/// Outside a simulation.
#[track_caller]
pub fn advance(duration: Duration) {
    #[cfg(ctlpool)]
    if crate::control::is_native() {
        return crate::native::ctlpool_advance(crate::native::nanoseconds(duration));
    }
    runtime::require("time::advance");
    runtime::step(step_here("advance", Kind::Write));
    runtime::with(|run| run.advance(duration));
}

/// As [`std::time::Instant`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(std::time::Instant);

impl Instant {
    /// The present: virtual in a simulation, and real outside.
    #[track_caller]
    pub fn now() -> Self {
        if !runtime::active() {
            return Self(std::time::Instant::now());
        }
        runtime::step(step_here("now", Kind::Clock));
        Self(*ORIGIN + runtime::with(|run| run.now()))
    }

    /// The time since this instant.
    #[track_caller]
    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }

    /// The time from `earlier` to this instant, or zero.
    pub fn duration_since(&self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0)
    }

    /// The time from `earlier` to this instant, unless that is later.
    pub fn checked_duration_since(&self, earlier: Self) -> Option<Duration> {
        self.0.checked_duration_since(earlier.0)
    }

    /// The time from `earlier` to this instant, or zero.
    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        self.0.saturating_duration_since(earlier.0)
    }

    /// A later instant, if it can be represented.
    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        self.0.checked_add(duration).map(Self)
    }

    /// An earlier instant, if it can be represented.
    pub fn checked_sub(&self, duration: Duration) -> Option<Self> {
        self.0.checked_sub(duration).map(Self)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        self.0 += duration;
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0 - duration)
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        self.0 -= duration;
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.0 - earlier.0
    }
}
