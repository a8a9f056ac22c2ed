//! Every rule that compares or changes a number, written once for any kind of number.
//!
//! The public types call these rules with `u32` and `usize`. `ctlpool-prove` calls them with
//! symbols, and follows both outcomes of each comparison, so its formulas come from this very code.
//! A host has no use for this module, and it is not stable API.

use crate::{
    Admit, Change, Comparison, Ctl, Growth, Patience, Peek, Push, RunState, Take, Terms, Until,
    Wait,
};

/// A natural number.
pub trait Number: Copy + Ord {
    /// 0
    const ZERO: Self;
    /// 1
    const ONE: Self;

    /// The sum, or the largest number if that is smaller.
    fn saturating_add(self, other: Self) -> Self;
    /// The difference, or zero if that is larger.
    fn saturating_sub(self, other: Self) -> Self;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Number for $number {
            const ZERO: Self = 0;
            const ONE: Self = 1;

            #[inline(always)]
            fn saturating_add(self, other: Self) -> Self {
                <$number>::saturating_add(self, other)
            }

            #[inline(always)]
            fn saturating_sub(self, other: Self) -> Self {
                <$number>::saturating_sub(self, other)
            }
        }
    )*};
}

numbers!(u32, usize);

/// A run state and a worker count. Each method is that of [`Ctl`].
pub trait Word: Copy {
    /// The type of the count and the sizes.
    type Count: Number;
    /// The type of the queue's numbers.
    type Len: Number;

    /// The run state.
    fn run_state(self) -> RunState;
    /// The count.
    fn worker_count(self) -> Self::Count;
    /// The count, to compare with the queue's numbers.
    fn permits(self) -> Self::Len;
    /// The word with one more worker, unless it is at capacity.
    fn with_worker_added(self) -> Option<Self>;
    /// The word with one worker fewer, unless it has none.
    fn with_worker_removed(self) -> Option<Self>;
    /// The word with a state of at least `state`.
    fn advanced_to(self, state: RunState) -> Self;
}

impl Word for Ctl {
    type Count = u32;
    type Len = usize;

    #[inline(always)]
    fn run_state(self) -> RunState {
        Ctl::run_state(self)
    }

    #[inline(always)]
    fn worker_count(self) -> u32 {
        Ctl::worker_count(self)
    }

    #[inline(always)]
    fn permits(self) -> usize {
        Ctl::worker_count(self) as usize
    }

    #[inline(always)]
    fn with_worker_added(self) -> Option<Self> {
        Ctl::with_worker_added(self)
    }

    #[inline(always)]
    fn with_worker_removed(self) -> Option<Self> {
        Ctl::with_worker_removed(self)
    }

    #[inline(always)]
    fn advanced_to(self, state: RunState) -> Self {
        Ctl::advanced_to(self, state)
    }
}

/// The rule of [`Cas::apply`](crate::Cas::apply).
#[inline(always)]
pub fn apply<W: Word>(change: Change, word: W) -> Option<W> {
    match change {
        Change::AddWorker => word.with_worker_added(),
        Change::RemoveWorker => word.with_worker_removed(),
        Change::Tidy => Some(word.advanced_to(RunState::Tidying)),
    }
}

/// The fields and rules of [`Sizes`](crate::Sizes).
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "`Sizes` documents each")]
pub struct Sizes<N> {
    pub core: N,
    pub max: N,
    pub core_timeout: bool,
    pub growth: Growth,
    pub finishing: bool,
}

impl<N: Number> Sizes<N> {
    /// The rule of [`Sizes::target`](crate::Sizes::target).
    #[inline(always)]
    pub fn target(self) -> N {
        match self.growth {
            Growth::QueueFirst => self.core.max(N::ONE),
            Growth::ThreadsFirst => self.max,
        }
    }

    /// The rule of [`Comparison::holds`].
    #[inline(always)]
    pub fn compare(self, comparison: Comparison, count: N) -> bool {
        match comparison {
            Comparison::Zero => count == N::ZERO,
            Comparison::BelowCore => count < self.core,
            Comparison::BelowTarget => count < self.target(),
            Comparison::BelowMax => count < self.max,
            Comparison::Expendable => self.core_timeout || count > self.core,
            Comparison::AboveMax => count > self.max,
        }
    }
}

/// The fields and rules of [`Occupancy`](crate::Occupancy).
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "`Occupancy` documents each")]
pub struct Occupancy<N> {
    pub len: N,
    pub takers: N,
    pub capacity: N,
    pub closed: bool,
}

impl<N: Number> Occupancy<N> {
    /// The rule of [`Occupancy::push`](crate::Occupancy::push).
    #[inline(always)]
    pub fn push(self, admit: Admit) -> Push {
        if self.closed {
            Push::Closed
        } else if self.admits(admit) {
            Push::Queued
        } else if admit == Admit::Displacing && self.has_backlog() {
            Push::Displaced
        } else {
            Push::Full
        }
    }

    /// The rule of [`Occupancy::take`](crate::Occupancy::take).
    #[inline(always)]
    pub fn take(self, patience: Patience, expired: bool) -> Option<Take> {
        match (self.peek(), patience) {
            (Peek::Covered | Peek::Backlog, _) => Some(Take::Task),
            (Peek::Drained, _) => Some(Take::Closed),
            (Peek::Empty, Patience::Poll) => Some(Take::Empty),
            (Peek::Empty, Patience::KeepAlive) if expired => Some(Take::TimedOut),
            (Peek::Empty, Patience::KeepAlive | Patience::Forever) => None,
        }
    }

    /// The rule of [`Occupancy::peek`](crate::Occupancy::peek).
    #[inline(always)]
    pub fn peek(self) -> Peek {
        match (self.len == N::ZERO, self.closed) {
            (true, true) => Peek::Drained,
            (true, false) => Peek::Empty,
            (false, _) if self.has_backlog() => Peek::Backlog,
            (false, _) => Peek::Covered,
        }
    }

    /// The rule of [`Occupancy::exempting`](crate::Occupancy::exempting).
    #[inline(always)]
    pub fn exempting(self, exempt: N) -> Self {
        self.widened(exempt.saturating_sub(self.takers))
    }

    #[inline(always)]
    fn widened(self, slots: N) -> Self {
        let capacity = self.capacity.saturating_add(slots);
        Self { capacity, ..self }
    }

    #[inline(always)]
    fn admits(self, admit: Admit) -> bool {
        match admit {
            Admit::IfIdle => self.len < self.takers,
            Admit::IfRoom | Admit::Displacing => {
                self.len < self.capacity.saturating_add(self.takers)
            }
            Admit::Beyond => true,
        }
    }

    #[inline(always)]
    fn has_backlog(self) -> bool {
        self.len > self.takers
    }
}

/// The fields and rules of [`Census`](crate::Census).
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "`Census` documents each")]
pub struct Census<W, N> {
    pub ctl: W,
    pub queue: Occupancy<N>,
    pub blocked: N,
    pub joining: N,
    pub extra: N,
    pub holds: N,
    pub deferred: N,
}

impl<W: Word<Len = N>, N: Number> Census<W, N> {
    /// The rule of [`Census::queue_for_owed`](crate::Census::queue_for_owed).
    #[inline(always)]
    pub fn queue_for_owed(self) -> Occupancy<N> {
        Occupancy {
            closed: self.ctl.run_state() >= RunState::Stop,
            ..self.queue
        }
    }

    /// The rule of [`Census::has_finished`](crate::Census::has_finished).
    #[inline(always)]
    pub fn has_finished(self) -> bool {
        self.ctl.run_state() > RunState::Running
            && self.queue.len == N::ZERO
            && self.deferred == N::ZERO
            && self.ctl.permits() <= self.queue.takers
    }

    /// The rule of [`Census::holds_back`](crate::Census::holds_back).
    #[inline(always)]
    pub fn holds_back(self, change: Change) -> bool {
        match change {
            Change::AddWorker => false,
            Change::RemoveWorker => self.queue.len > N::ZERO,
            Change::Tidy => {
                self.queue.len > N::ZERO || self.holds > N::ZERO || self.deferred > N::ZERO
            }
        }
    }

    /// The rule of [`Census::is_gridlocked`](crate::Census::is_gridlocked).
    #[inline(always)]
    pub fn is_gridlocked(self) -> bool {
        self.blocked > N::ZERO && self.blocked.saturating_add(self.joining) >= self.ctl.permits()
    }

    /// The rule of [`Census::wait_for_room`](crate::Census::wait_for_room).
    #[inline(always)]
    pub fn wait_for_room(self, terms: Terms, until: Until, sizes: Sizes<W::Count>) -> Option<Wait> {
        let queue = if terms.are_owed() {
            self.queue_for_owed()
        } else {
            self.queue
        };
        if !terms.are_accepted_in(self.ctl.run_state(), sizes.finishing)
            || sizes.compare(until.count(), self.ctl.worker_count())
            || queue.push(Admit::IfRoom) != Push::Full
        {
            Some(Wait::Retry)
        } else if matches!(terms, Terms::Outside(_)) {
            None
        } else if queue.widened(self.extra).admits(Admit::IfRoom) {
            Some(Wait::Exceed)
        } else {
            (terms.hold_permit() && self.is_gridlocked()).then_some(Wait::Exceed)
        }
    }
}

/// The fields and rules of [`Sleepers`](crate::Sleepers).
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "`Sleepers` documents each")]
pub struct Sleepers<N> {
    pub asleep: N,
    pub searching: N,
}

impl<N: Number> Sleepers<N> {
    /// The rule of [`Sleepers::wake_after_push`](crate::Sleepers::wake_after_push).
    #[inline(always)]
    pub fn wake_after_push(self) -> bool {
        self.asleep > N::ZERO && self.searching == N::ZERO
    }

    /// The rule of [`Sleepers::wake_after_take`](crate::Sleepers::wake_after_take).
    #[inline(always)]
    pub fn wake_after_take(self, queued: N) -> bool {
        queued > N::ZERO && self.wake_after_push()
    }
}
