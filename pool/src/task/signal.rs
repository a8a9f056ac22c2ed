//! What interrupts the jobs of a scope, a batch or a map.
//!
//! Such a group lies inside the task that opened it, which may itself be a job. A job looks outwards along
//! that chain, so an interrupt needs no list of the groups inside its task.

use std::borrow::Cow;
use std::ptr;
use std::sync::{Arc, Weak};

use super::frames::innermost;
use super::{AnyCell, Owner};
use crate::sync::Ordering::{AcqRel, Acquire, Release};
use crate::sync::wait::{WaitList, waking};
use crate::sync::{Atomic, Instant, Mutex};

const RAISED: usize = 1;
/// The group is a map that has moved to another task, or to none.
const MOVED: usize = 2;

pub(crate) struct Signal {
    flags: Atomic<usize>,
    /// From then on it counts as raised.
    pub(crate) deadline: Instant,
    /// Jobs in `sleep`, also those of the groups inside.
    pub(super) sleeping: Mutex<WaitList>,
    first_outer: Outer,
    /// It replaces `first_outer` once `MOVED`. Only then does a look at the chain take a lock.
    later_outer: Mutex<Outer>,
}

/// What interrupts the task that a group is inside of.
#[derive(Clone, Default)]
pub(super) struct Outer {
    pub(super) cell: Option<Arc<AnyCell>>,
    pub(super) group: Option<Arc<Signal>>,
    /// That task's pool, if the group has another.
    pub(super) pool: Option<Weak<dyn Owner>>,
}

impl Outer {
    fn here(own_pool: &dyn Owner) -> Self {
        let outer = innermost(|level| {
            let (cell, group) = level?.task();
            let pool = level?
                .worker_of
                .filter(|pool| !ptr::addr_eq(*pool, own_pool));
            Some(Self {
                cell: cell.cloned(),
                group: group.cloned(),
                pool: pool.map(Owner::downgrade),
            })
        });
        outer.unwrap_or_default()
    }
}

/// Tells the running task from the others that a signal may be inside of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Whereabouts(Option<[usize; 3]>);

impl Whereabouts {
    #[inline]
    pub(crate) fn here() -> Self {
        Self(innermost(|level| {
            let (cell, group) = level?.task();
            Some([
                cell.map_or(0, |cell| Arc::as_ptr(cell).addr()),
                group.map_or(0, |group| Arc::as_ptr(group).addr()),
                (level?.worker_of).map_or(0, |pool| ptr::from_ref(pool).addr()),
            ])
        }))
    }
}

impl Signal {
    /// For a group of `pool` that the running task opens.
    pub(crate) fn new(pool: &dyn Owner, deadline: Instant) -> Arc<Self> {
        Arc::new(Self {
            flags: Atomic::default(),
            deadline,
            sleeping: Mutex::default(),
            first_outer: Outer::here(pool),
            later_outer: Mutex::default(),
        })
    }

    /// Says whether this call was the first. A job that sees the flag also sees what this thread wrote.
    pub(crate) fn raise(&self) -> bool {
        let is_first = self.flags.fetch_or(RAISED, AcqRel) & RAISED == 0;
        self.wake_sleepers();
        is_first
    }

    /// Whether this very group has been cancelled, or is past its deadline.
    #[inline]
    pub(crate) fn is_raised(&self) -> bool {
        self.flags.load(Acquire) & RAISED != 0 || self.deadline.has_passed()
    }

    /// Puts the group inside the running task.
    pub(crate) fn move_here(&self, pool: &dyn Owner) {
        let mut outer = Outer::here(pool);
        // A map that one of its own jobs iterates would be inside itself.
        outer.group.take_if(|group| group.lies_within(self));
        std::mem::swap(&mut *self.later_outer.lock(), &mut outer);
        self.flags.fetch_or(MOVED, Release);
        self.wake_sleepers();
    }

    fn lies_within(&self, other: &Self) -> bool {
        let outer = self.outer();
        ptr::eq(self, other) || (outer.group.as_ref()).is_some_and(|group| group.lies_within(other))
    }

    /// A map may outlast the task that it was inside of, and is then inside none.
    pub(super) fn outer(&self) -> Cow<'_, Outer> {
        let outer = match self.flags.load(Acquire) & MOVED {
            0 => Cow::Borrowed(&self.first_outer),
            _ => Cow::Owned(self.later_outer.lock().clone()),
        };
        match &outer.cell {
            Some(cell) if cell.state().is_finished() => Cow::default(),
            Some(_) | None => outer,
        }
    }

    fn wake_sleepers(&self) {
        waking(|wakeups| wakeups.add_all(&mut self.sleeping.lock()));
    }
}
