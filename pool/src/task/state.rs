//! A cell's state: one word, and the transitions on it.
//!
//! ```text
//! Scheduled <--> Loose <--> Queued
//!                Loose or Queued ---> Running -----> Finished
//!     Scheduled, Loose or Queued ---> Cancelling --> Finished
//! ```
//!
//! # Who owns what
//!
//! 1. The closure belongs to the thread that moves the phase to `Running` or `Cancelling`. Neither
//!    phase is entered twice, so a task starts at most once, and never after a cancel.
//! 2. That thread also owns the place for the result, until it sets `HAS_RESULT` or finishes.
//! 3. The result belongs to the thread that clears `HAS_RESULT`.
//! 4. A cell is `Finished` only when no thread is left in the closure or its destructor, and a result
//!    that had no handle to go to has been dropped. Scopes rely on that.
//! 5. `Queued` is entered and left only under the lock of the queue or the scope that has the task, and
//!    `Scheduled` under the lock of the timers. So each of them always knows how many live tasks it has.
//!
//! Every transition is `AcqRel`, and every load `Acquire`, so what an owner wrote is visible to the
//! next, and an interrupted task sees what its interrupter wrote.

use crate::sync::Atomic;
use crate::sync::Ordering::{AcqRel, Acquire};

const PHASE: u64 = 0b111;
const CLASS_SHIFT: u32 = 3;
const CLASS: u64 = 0b111 << CLASS_SHIFT;
const HAS_RESULT: u64 = 1 << 6;
const PANICKED: u64 = 1 << 7;
const CANCELLED: u64 = 1 << 8;
/// The user asked for the cancel, or a handle has told them of it.
const KNOWN: u64 = 1 << 9;
/// The handle will take no result.
const DETACHED: u64 = 1 << 10;
/// Somebody may be on the list of waiters.
const WATCHED: u64 = 1 << 11;
const INTERRUPTED: u64 = 1 << 12;
/// The rest of the word numbers the timer's entry while `Scheduled`. Otherwise it counts the moves
/// to another pool, so that a former owner cannot act on the task.
const TAG_SHIFT: u32 = 13;

/// Where a task is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// With whoever holds its `Task`: a submitter, a new worker or the user.
    Loose,
    Queued,
    /// With the timers.
    Scheduled,
    Running,
    Cancelling,
    Finished,
}

/// What a task is for, which decides how the queue counts it, and who may discard it or hand it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Ordinary,
    /// From `run`. No policy discards a task of this class or of the following ones.
    Protected,
    /// A one-shot timer. Tasks of this class and of the following ones do not count against the bound.
    Timer,
    /// One run of a periodic task. Tasks of this class and of the next are never handed back.
    Periodic,
    /// Runs the jobs of a scope, a batch or a map, or halves of joins. Stats and hooks do not see it.
    Helper,
}

/// What a runner does with its result, or a handle that is dropped with the one in the cell.
#[must_use]
pub(super) enum ResultFate {
    Leave,
    Drop,
}

/// What a join finds in a finished cell.
#[must_use]
pub(super) enum Joined {
    TakeResult,
    Cancelled,
    NothingLeft,
}

/// Whether a change has waiters to wake.
#[must_use]
pub(super) enum Notify {
    Nobody,
    Waiters,
}

/// The word at one instant.
#[derive(Clone, Copy)]
pub(crate) struct Snapshot(u64);

impl Snapshot {
    /// The first state of a task.
    #[inline]
    pub(crate) fn new(class: Class) -> Self {
        Self((class as u64) << CLASS_SHIFT)
    }

    /// The same for one that gets no handle.
    #[inline]
    pub(crate) fn detached(self) -> Self {
        self.with(DETACHED)
    }

    #[inline]
    pub(crate) fn phase(self) -> Phase {
        match self.0 & PHASE {
            0 => Phase::Loose,
            1 => Phase::Queued,
            2 => Phase::Scheduled,
            3 => Phase::Running,
            4 => Phase::Cancelling,
            5.. => Phase::Finished,
        }
    }

    #[inline]
    pub(crate) fn class(self) -> Class {
        match (self.0 & CLASS) >> CLASS_SHIFT {
            0 => Class::Ordinary,
            1 => Class::Protected,
            2 => Class::Timer,
            3 => Class::Periodic,
            4.. => Class::Helper,
        }
    }

    /// The timer's entry while `Scheduled`, and otherwise the number of moves to another pool.
    #[inline]
    pub(crate) fn tag(self) -> usize {
        (self.0 >> TAG_SHIFT) as usize
    }

    #[inline]
    pub(crate) fn is_finished(self) -> bool {
        self.phase() == Phase::Finished
    }

    /// Whether the task may still start.
    #[inline]
    pub(crate) fn is_pending(self) -> bool {
        matches!(
            self.phase(),
            Phase::Loose | Phase::Queued | Phase::Scheduled
        )
    }

    /// Whether the task is in the same queue or hands in both.
    #[inline]
    pub(super) fn is_where(self, other: Self) -> bool {
        (self.0 ^ other.0) & (PHASE | u64::MAX << TAG_SHIFT) == 0
    }

    /// Whether its handle is gone.
    pub(crate) fn is_detached(self) -> bool {
        self.has(DETACHED)
    }

    pub(crate) fn is_interrupted(self) -> bool {
        self.has(INTERRUPTED)
    }

    pub(super) fn is_cancelled(self) -> bool {
        self.has(CANCELLED)
    }

    /// Whether the pool cancelled the task, and no handle has told the user.
    pub(crate) fn is_cancelled_unnoticed(self) -> bool {
        self.has(CANCELLED) && !self.has(KNOWN)
    }

    pub(crate) fn has_unjoined_panic(self) -> bool {
        self.has(HAS_RESULT | PANICKED)
    }

    #[inline]
    fn has(self, flags: u64) -> bool {
        self.0 & flags == flags
    }

    #[inline]
    fn with(self, flags: u64) -> Self {
        Self(self.0 | flags)
    }

    #[inline]
    fn without(self, flags: u64) -> Self {
        Self(self.0 & !flags)
    }

    #[inline]
    fn in_phase(self, phase: Phase) -> Self {
        self.without(PHASE).with(phase as u64)
    }

    #[inline]
    fn tagged(self, tag: usize) -> Self {
        self.without(u64::MAX << TAG_SHIFT)
            .with((tag as u64) << TAG_SHIFT)
    }

    #[inline]
    pub(super) fn notify(self) -> Notify {
        if self.has(WATCHED) {
            Notify::Waiters
        } else {
            Notify::Nobody
        }
    }
}

pub(super) struct State(Atomic<u64>);

impl State {
    #[inline]
    pub(super) fn new(first: Snapshot) -> Self {
        Self(Atomic::<u64>::new(first.0))
    }

    #[inline]
    pub(super) fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Acquire))
    }

    /// Stores the word that `step` returns, if it returns one, and passes on its action.
    #[inline(always)]
    fn transition<A>(&self, step: impl Fn(Snapshot) -> (Option<Snapshot>, A)) -> A {
        let mut now = self.load();
        loop {
            let (next, action) = step(now);
            let Some(next) = next else {
                return action;
            };
            match self.0.compare_exchange_weak(now.0, next.0, AcqRel, Acquire) {
                Ok(_) => return action,
                Err(actual) => now = Snapshot(actual),
            }
        }
    }

    /// Says whether it moved the task: it does if `step` has a word for it.
    #[inline(always)]
    fn attempt(&self, step: impl Fn(Snapshot) -> Option<Snapshot>) -> bool {
        self.transition(|now| (step(now), step(now).is_some()))
    }

    /// For the holder of the `Task`. It fails if the task has been cancelled, or run by its joiner.
    #[inline]
    #[must_use]
    pub(super) fn move_on(&self, from: Phase, to: Phase) -> bool {
        self.attempt(|now| (now.phase() == from).then(|| now.in_phase(to)))
    }

    /// Hands a new task to the timers, whose `entry` it is, or gives it another entry there.
    #[inline]
    #[must_use]
    pub(super) fn schedule(&self, entry: usize) -> bool {
        self.attempt(|now| {
            matches!(now.phase(), Phase::Loose | Phase::Scheduled)
                .then(|| now.in_phase(Phase::Scheduled).tagged(entry))
        })
    }

    /// Takes it back from them.
    #[must_use]
    pub(super) fn unschedule(&self) -> bool {
        self.attempt(|now| {
            (now.phase() == Phase::Scheduled).then(|| now.in_phase(Phase::Loose).tagged(0))
        })
    }

    /// Counts a move to another pool, where a timer is an ordinary task.
    pub(super) fn change_owner(&self) {
        self.attempt(|now| match now.tagged(now.tag() + 1) {
            next if next.class() == Class::Timer => Some(next.without(CLASS)),
            next => Some(next),
        });
    }

    /// For a joiner: wins the closure, if the task is still where it was `seen`.
    #[must_use]
    pub(super) fn claim(&self, seen: Snapshot) -> bool {
        self.leave(seen, Phase::Running, 0)
    }

    /// As `claim`, to drop the closure.
    #[must_use]
    pub(super) fn begin_cancel(&self, seen: Snapshot) -> bool {
        self.leave(seen, Phase::Cancelling, CANCELLED)
    }

    fn leave(&self, seen: Snapshot, to: Phase, flags: u64) -> bool {
        self.attempt(|now| {
            let is_there = now.is_pending() && now.is_where(seen);
            is_there.then(|| now.in_phase(to).with(flags))
        })
    }

    /// Records that the user wants the task cancelled, so that a cancel is no surprise to its scope.
    pub(super) fn expect_cancel(&self) -> Snapshot {
        Snapshot(self.0.fetch_or(KNOWN, AcqRel))
    }

    /// The runner has put the result in the cell.
    #[inline]
    pub(super) fn produce(&self, panicked: bool) -> ResultFate {
        self.transition(|now| match now.with(u64::from(panicked) * PANICKED) {
            now if now.has(DETACHED) => (None, ResultFate::Drop),
            now => (Some(now.with(HAS_RESULT)), ResultFate::Leave),
        })
    }

    /// For the thread that won the closure, once it has done with it.
    #[inline]
    pub(super) fn finish(&self) -> Notify {
        self.transition(|now| (Some(now.in_phase(Phase::Finished)), now.notify()))
    }

    /// For the handle of a finished task.
    #[inline]
    pub(super) fn join(&self) -> Joined {
        self.transition(|now| {
            let action = match (now.has(HAS_RESULT), now.has(CANCELLED)) {
                (true, _) => Joined::TakeResult,
                (false, true) => Joined::Cancelled,
                (false, false) => Joined::NothingLeft,
            };
            (Some(now.without(HAS_RESULT).with(DETACHED | KNOWN)), action)
        })
    }

    /// The handle is dropped.
    #[inline]
    pub(super) fn detach(&self) -> ResultFate {
        self.transition(|now| match now.with(DETACHED) {
            _ if now.has(DETACHED) => (None, ResultFate::Leave),
            next if next.has(HAS_RESULT) => (Some(next.without(HAS_RESULT)), ResultFate::Drop),
            next => (Some(next), ResultFate::Leave),
        })
    }

    /// For a scope: wins a panic that nobody has joined.
    #[must_use]
    pub(super) fn take_panic(&self) -> bool {
        self.attempt(|now| now.has_unjoined_panic().then(|| now.without(HAS_RESULT)))
    }

    pub(super) fn interrupt(&self) -> Notify {
        Snapshot(self.0.fetch_or(INTERRUPTED, AcqRel)).notify()
    }

    /// For a waiter, under the lock of the list that it is about to join. A later change finds the
    /// flag, and an earlier one shows in the snapshot.
    pub(super) fn watch(&self) -> Snapshot {
        Snapshot(self.0.fetch_or(WATCHED, AcqRel))
    }
}
