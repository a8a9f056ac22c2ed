//! The `ctl` word: the run state and the worker count in one atomic integer.

use core::fmt;

use static_assertions::{assert_eq_size, const_assert_eq};

const COUNT_BITS: u32 = 29;
const COUNT_MASK: i32 = (1 << COUNT_BITS) - 1;

/// Where a pool is in its life. It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RunState {
    /// Accepts tasks and runs them.
    Running = -1,
    /// Accepts no task, but runs those that are queued.
    Shutdown = 0,
    /// Accepts no task and hands back those that are queued.
    Stop = 1,
    /// No worker or task is left, and the termination hook is running.
    Tidying = 2,
    /// The termination hook has returned.
    Terminated = 3,
}

impl RunState {
    /// Every state, in order.
    pub const ALL: [Self; 5] = [
        Self::Running,
        Self::Shutdown,
        Self::Stop,
        Self::Tidying,
        Self::Terminated,
    ];

    #[inline]
    const fn bits(self) -> i32 {
        (self as i32) << COUNT_BITS
    }
}

/// The run state in the top three bits and the worker count in the other 29, bit for bit as in
/// Java. Words order by state first, then by count.
///
/// ```
/// use ctlpool_core::{Ctl, RunState};
///
/// let ctl = Ctl::new(RunState::Running, 2).unwrap();
/// assert_eq!(ctl.bits(), -536_870_910);
/// assert_eq!(ctl.advanced_to(RunState::Shutdown).bits(), 2);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Ctl(i32);

assert_eq_size!(Ctl, i32);
const_assert_eq!(Ctl::CAPACITY, 536_870_911);
const_assert_eq!(RunState::Running.bits(), -536_870_912);
const_assert_eq!(RunState::Shutdown.bits(), 0);
const_assert_eq!(RunState::Stop.bits(), 536_870_912);
const_assert_eq!(RunState::Tidying.bits(), 1_073_741_824);
const_assert_eq!(RunState::Terminated.bits(), 1_610_612_736);

impl Ctl {
    /// The largest worker count.
    pub const CAPACITY: u32 = COUNT_MASK as u32;

    /// A new pool's word: running, with no workers.
    pub const INITIAL: Self = Self(RunState::Running.bits());

    /// Packs a word. `None` if `workers` is above [`CAPACITY`](Self::CAPACITY).
    #[inline]
    pub const fn new(state: RunState, workers: u32) -> Option<Self> {
        if workers <= Self::CAPACITY {
            Some(Self(state.bits() + workers as i32))
        } else {
            None
        }
    }

    /// Reads a word. `None` if the top three bits name no state.
    #[inline]
    pub const fn from_bits(bits: i32) -> Option<Self> {
        if bits >= RunState::Running.bits() {
            Some(Self(bits))
        } else {
            None
        }
    }

    /// The word as an integer, to keep in an atomic.
    #[inline]
    pub const fn bits(self) -> i32 {
        self.0
    }

    /// The run state.
    #[inline]
    pub const fn run_state(self) -> RunState {
        match self.0 >> COUNT_BITS {
            ..=-1 => RunState::Running,
            0 => RunState::Shutdown,
            1 => RunState::Stop,
            2 => RunState::Tidying,
            3.. => RunState::Terminated,
        }
    }

    /// How many threads hold a permit: workers, and callers that are starting one.
    #[inline]
    pub const fn worker_count(self) -> u32 {
        (self.0 & COUNT_MASK) as u32
    }

    /// The word with one more worker. `None` at capacity.
    #[inline]
    pub const fn with_worker_added(self) -> Option<Self> {
        Self::new(self.run_state(), self.worker_count() + 1)
    }

    /// The word with one worker fewer. `None` at zero.
    #[inline]
    pub const fn with_worker_removed(self) -> Option<Self> {
        match self.worker_count().checked_sub(1) {
            Some(workers) => Self::new(self.run_state(), workers),
            None => None,
        }
    }

    /// The word with the same count and a state of at least `state`.
    #[inline]
    #[must_use]
    pub fn advanced_to(self, state: RunState) -> Self {
        self.max(Self(state.bits() + (self.0 & COUNT_MASK)))
    }
}

impl fmt::Debug for Ctl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ctl({:?}, {})", self.run_state(), self.worker_count())
    }
}
