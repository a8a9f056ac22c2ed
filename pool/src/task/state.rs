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
//! 3. The result belongs to the thread that sets the second of `HAS_RESULT` and `DETACHED`.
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
/// The rest of the word numbers the timer's entry while `Scheduled`. Otherwise it counts the moves
/// to another pool, so that a former holder cannot act on the task.
const TAG_SHIFT: u32 = 13;
const TAG: u64 = u64::MAX << TAG_SHIFT;

// The flags, which are set and never cleared.
/// Only for the thread that won the closure, once it has done with it.
pub(super) const FINISHED: u64 = PHASE;
pub(super) const HAS_RESULT: u64 = 1 << 6;
pub(super) const PANICKED: u64 = 1 << 7;
pub(super) const CANCELLED: u64 = 1 << 8;
/// The user asked for the cancel, or a handle has told them of it.
pub(super) const KNOWN: u64 = 1 << 9;
/// The handle has taken the result, or never will.
pub(super) const DETACHED: u64 = 1 << 10;
/// Somebody may be on the list of waiters.
pub(super) const WATCHED: u64 = 1 << 11;
pub(super) const INTERRUPTED: u64 = 1 << 12;

/// Where a task is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub(crate) enum Class {
    Ordinary,
    /// From `run`. No policy discards a task of this class or of the following ones.
    Protected,
    /// A one-shot timer. Tasks of this class and of the following ones do not count against the bound.
    Timer,
    /// One run of a periodic task. Tasks of this class and of the next are never handed back, and have no handle.
    Periodic,
    /// Runs the jobs of a scope, a batch or a map, or halves of joins. Stats and hooks do not see it.
    Helper,
}

/// The word at one instant.
#[derive(Clone, Copy)]
pub(crate) struct Snapshot(u64);

impl Snapshot {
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
    pub(crate) fn tag(self) -> usize {
        (self.0 >> TAG_SHIFT) as usize
    }

    pub(super) fn has(self, flags: u64) -> bool {
        self.0 & flags == flags
    }

    pub(crate) fn is_finished(self) -> bool {
        self.has(FINISHED)
    }

    /// Whether the task may still start.
    pub(crate) fn is_pending(self) -> bool {
        self.phase() < Phase::Running
    }

    /// Whether the task is in the same queue or hands in both.
    pub(super) fn is_where(self, other: Self) -> bool {
        (self.0 ^ other.0) & (PHASE | TAG) == 0
    }

    /// Whether the pool cancelled the task, and no handle has told the user.
    pub(crate) fn is_cancelled_unnoticed(self) -> bool {
        self.has(CANCELLED) && !self.has(KNOWN)
    }

    pub(crate) fn has_unjoined_panic(self) -> bool {
        self.has(PANICKED) && !self.has(DETACHED)
    }

    fn placed(self, phase: Phase, tag: usize) -> Self {
        Self(self.0 & !(PHASE | TAG) | phase as u64 | (tag as u64) << TAG_SHIFT)
    }
}

pub(super) struct State(Atomic);

impl State {
    #[inline]
    pub(super) fn new(class: Class) -> Self {
        let detached = u64::from(class >= Class::Periodic) * DETACHED;
        Self(Atomic::new((class as u64) << CLASS_SHIFT | detached))
    }

    #[inline]
    pub(super) fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Acquire))
    }

    /// Sets `flags`, and returns the former state.
    #[inline]
    pub(super) fn set(&self, flags: u64) -> Snapshot {
        Snapshot(self.0.fetch_or(flags, AcqRel))
    }

    /// Stores the word that `step` returns, and says whether there was one.
    #[inline(always)]
    fn transition(&self, step: impl Fn(Snapshot) -> Option<Snapshot>) -> bool {
        let mut now = self.load();
        while let Some(next) = step(now) {
            match self.0.compare_exchange_weak(now.0, next.0, AcqRel, Acquire) {
                Ok(_) => return true,
                Err(actual) => now = Snapshot(actual),
            }
        }
        false
    }

    /// For the holder of the `Task`. It fails if the task has been cancelled, or run by its joiner.
    #[inline]
    pub(super) fn move_on(&self, from: Phase, to: Phase) -> bool {
        self.transition(|now| (now.phase() == from).then(|| now.placed(to, now.tag())))
    }

    /// Gives the task this `entry` of the timers, or with `None` takes it from them. It fails after a cancel.
    #[inline]
    pub(super) fn schedule(&self, entry: Option<usize>) -> bool {
        let (phase, tag) = entry.map_or((Phase::Loose, 0), |entry| (Phase::Scheduled, entry));
        self.transition(|now| now.is_pending().then(|| now.placed(phase, tag)))
    }

    /// Counts a move to another pool, where a timer is an ordinary task.
    pub(super) fn change_holder(&self) {
        self.transition(|now| match now.placed(Phase::Loose, now.tag() + 1) {
            _ if now.phase() != Phase::Loose => None,
            next if next.class() == Class::Timer => Some(Snapshot(next.0 & !CLASS)),
            next => Some(next),
        });
    }

    /// For a joiner or a cancel: wins the closure, if the task is still where it was `seen`.
    #[must_use]
    pub(super) fn seize(&self, seen: Snapshot, to: Phase) -> bool {
        let cancelled = u64::from(to == Phase::Cancelling) * CANCELLED;
        self.transition(|now| {
            let is_there = now.is_pending() && now.is_where(seen);
            is_there.then_some(Snapshot(now.0 & !PHASE | to as u64 | cancelled))
        })
    }
}
