//! The clock.

use std::sync::LazyLock;
use std::time::{self, Duration};

/// Nanoseconds since the clock was first read. What lies 584 years ahead never comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Instant(pub(crate) u64);

/// A deadline that has not been set never comes.
impl Default for Instant {
    fn default() -> Self {
        Self::NEVER
    }
}

impl Instant {
    pub(crate) const NEVER: Self = Self(u64::MAX);
    /// The last instant that does come.
    pub(crate) const LAST: Self = Self(u64::MAX - 1);
    /// It has always passed.
    pub(crate) const ORIGIN: Self = Self(0);

    pub(crate) fn now() -> Self {
        static ORIGIN: LazyLock<time::Instant> = LazyLock::new(time::Instant::now);
        if_checked!(checker => Self::ORIGIN.plus(checker.now()));
        Self::ORIGIN.plus(ORIGIN.elapsed())
    }

    #[inline]
    pub(crate) fn after(timeout: Duration) -> Self {
        Self::now().plus(timeout)
    }

    #[inline]
    pub(crate) fn plus(self, duration: Duration) -> Self {
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        Self(self.0.saturating_add(nanos))
    }

    /// The time since `earlier`, or zero if that is later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    #[inline]
    pub(crate) fn has_passed(self) -> bool {
        self != Self::NEVER && Self::now() >= self
    }
}
