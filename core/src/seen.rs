//! All that a machine learns from `ctl` and the sizes. It holds no number, so the machines are
//! finite.

use crate::{Ctl, Growth, RunState, Sizes};

/// A question about the worker count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Comparison {
    /// `count == 0`
    Zero,
    /// `count < core`
    BelowCore,
    /// `count < target`; see [`Sizes::target`].
    BelowTarget,
    /// `count < max`
    BelowMax,
    /// `count > core`, or core workers time out too.
    Expendable,
    /// `count > max`, which only resizing brings about.
    AboveMax,
}

impl Comparison {
    /// Every comparison, in order.
    pub const ALL: [Self; 6] = [
        Self::Zero,
        Self::BelowCore,
        Self::BelowTarget,
        Self::BelowMax,
        Self::Expendable,
        Self::AboveMax,
    ];

    /// The answer for `count` workers.
    #[inline]
    pub fn holds(self, count: u32, sizes: Sizes) -> bool {
        sizes.rules().compare(self, count)
    }
}

/// The result of [`Effect::Load`](crate::Effect::Load).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Seen {
    run_state: RunState,
    growth: Growth,
    finishing: bool,
    zero: bool,
    below_core: bool,
    below_target: bool,
    below_max: bool,
    expendable: bool,
    above_max: bool,
}

impl Seen {
    /// What a thread sees in `ctl` and `sizes`.
    #[inline(always)]
    pub fn new(ctl: Ctl, sizes: Sizes) -> Self {
        Self::from_answers(ctl.run_state(), sizes.growth(), |comparison| {
            comparison.holds(ctl.worker_count(), sizes)
        })
        .with_finishing(sizes.is_finishing())
    }

    /// Any combination of answers, even one that no count gives. For enumeration.
    #[doc(hidden)]
    #[inline(always)]
    pub fn from_answers(
        run_state: RunState,
        growth: Growth,
        answer: impl Fn(Comparison) -> bool,
    ) -> Self {
        Self {
            run_state,
            growth,
            finishing: false,
            zero: answer(Comparison::Zero),
            below_core: answer(Comparison::BelowCore),
            below_target: answer(Comparison::BelowTarget),
            below_max: answer(Comparison::BelowMax),
            expendable: answer(Comparison::Expendable),
            above_max: answer(Comparison::AboveMax),
        }
    }

    /// The same answers, in a pool that is finishing or not. For enumeration.
    #[doc(hidden)]
    #[inline(always)]
    #[must_use]
    pub const fn with_finishing(self, finishing: bool) -> Self {
        Self { finishing, ..self }
    }

    /// Whether the sizes have the mark of [`Sizes::finishing`].
    #[inline]
    pub const fn is_finishing(self) -> bool {
        self.finishing
    }

    /// The run state.
    #[inline]
    pub const fn run_state(self) -> RunState {
        self.run_state
    }

    /// Whether the pool still accepts tasks.
    #[inline]
    pub fn is_running(self) -> bool {
        self.run_state == RunState::Running
    }

    /// The order of growth.
    #[inline]
    pub const fn growth(self) -> Growth {
        self.growth
    }

    /// The answer to one comparison.
    #[inline]
    pub const fn count_is(self, comparison: Comparison) -> bool {
        match comparison {
            Comparison::Zero => self.zero,
            Comparison::BelowCore => self.below_core,
            Comparison::BelowTarget => self.below_target,
            Comparison::BelowMax => self.below_max,
            Comparison::Expendable => self.expendable,
            Comparison::AboveMax => self.above_max,
        }
    }
}
