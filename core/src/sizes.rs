//! The settings that the worker count is compared with.

use core::{error::Error, fmt};

use crate::{Ctl, arithmetic};

/// When a pool starts another worker rather than queue a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Growth {
    /// Up to core, then the queue, then up to max. This is Java's order.
    #[default]
    QueueFirst,
    /// An idle worker, else a new one up to max, else the queue.
    ThreadsFirst,
}

/// A pool's limits, with `core <= max` and `1 <= max <= Ctl::CAPACITY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sizes {
    core: u32,
    max: u32,
    core_timeout: bool,
    growth: Growth,
    finishing: bool,
}

impl Sizes {
    /// Sizes with [`Growth::QueueFirst`] and core workers that never time out.
    #[inline]
    pub const fn new(core: u32, max: u32) -> Result<Self, SizeError> {
        if max == 0 {
            Err(SizeError::MaxIsZero)
        } else if max > Ctl::CAPACITY {
            Err(SizeError::MaxAboveCapacity)
        } else if max < core {
            Err(SizeError::MaxBelowCore)
        } else {
            Ok(Self {
                core,
                max,
                core_timeout: false,
                growth: Growth::QueueFirst,
                finishing: false,
            })
        }
    }

    /// Sets whether core workers time out too.
    #[inline]
    #[must_use]
    pub const fn with_core_timeout(self, core_timeout: bool) -> Self {
        Self {
            core_timeout,
            ..self
        }
    }

    /// Sets the order of growth.
    #[inline]
    #[must_use]
    pub const fn with_growth(self, growth: Growth) -> Self {
        Self { growth, ..self }
    }

    /// Marks the pool as finishing, which [`Shutdown::FINISH`](crate::Shutdown::FINISH) follows. All
    /// sizes that the host stores later must keep the mark.
    #[inline]
    #[must_use]
    pub const fn finishing(self) -> Self {
        Self {
            finishing: true,
            ..self
        }
    }

    /// Whether they have the mark of [`finishing`](Self::finishing).
    #[inline]
    pub const fn is_finishing(self) -> bool {
        self.finishing
    }

    /// How many workers stay when idle.
    #[inline]
    pub const fn core(self) -> u32 {
        self.core
    }

    /// How many workers there may be.
    #[inline]
    pub const fn max(self) -> u32 {
        self.max
    }

    /// Whether core workers time out too.
    #[inline]
    pub const fn core_timeout(self) -> bool {
        self.core_timeout
    }

    /// The order of growth.
    #[inline]
    pub const fn growth(self) -> Growth {
        self.growth
    }

    /// The count below which no task may wait: core, but at least 1; or max under
    /// [`Growth::ThreadsFirst`].
    #[inline]
    pub fn target(self) -> u32 {
        self.rules().target()
    }

    #[inline(always)]
    pub(crate) const fn rules(self) -> arithmetic::Sizes<u32> {
        arithmetic::Sizes {
            core: self.core,
            max: self.max,
            core_timeout: self.core_timeout,
            growth: self.growth,
            finishing: self.finishing,
        }
    }
}

/// Why [`Sizes::new`] refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SizeError {
    /// No task could ever run.
    MaxIsZero,
    /// The count would not fit the `ctl` word.
    MaxAboveCapacity,
    /// The core workers would not fit.
    MaxBelowCore,
}

impl fmt::Display for SizeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MaxIsZero => "max must be at least 1",
            Self::MaxAboveCapacity => "max must be at most 536870911",
            Self::MaxBelowCore => "max must be at least core",
        })
    }
}

impl Error for SizeError {}
