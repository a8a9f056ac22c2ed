//! What interrupts many tasks at once: those of a pool, or the jobs of a scope, a batch or a map.
//!
//! A group lies inside the task that opened it, which may itself be a job. A job looks outwards along
//! that chain, so an interrupt needs no list of the groups inside its task.

use std::sync::Arc;
use std::{mem, ptr};

use ctlpool_core::RunState;

use super::Cell;
use super::frames::{Level, innermost};
use crate::control::Control;
use crate::sync::Ordering::{AcqRel, Acquire, Release};
use crate::sync::{Atomic, Instant, Monitor};

const RAISED: u64 = 1;
/// The group is a map that has moved to another task, or to none.
const MOVED: u64 = 2;

/// What can interrupt one task. A hook has none of these.
#[derive(Clone, Copy, Default)]
pub(super) struct Interrupters<'a> {
    pub(super) cell: Option<&'a Arc<Cell>>,
    pub(super) group: Option<&'a Arc<Signal>>,
    pub(super) pool: Option<&'a Arc<Signal>>,
}

impl<'a> Interrupters<'a> {
    pub(super) fn at(level: Option<&'a Level<'a>>) -> Self {
        let (cell, group) = level.map(Level::task).unwrap_or_default();
        let pool = level.and_then(|level| Some(level.worker_of?.signal()));
        Self { cell, group, pool }
    }

    /// Without `pool`, which interrupts its own groups' jobs anyway.
    fn besides(mut self, pool: &Arc<Signal>) -> Self {
        self.pool.take_if(|own| Arc::ptr_eq(own, pool));
        self
    }

    fn addresses(self) -> (Option<usize>, [Option<*const Signal>; 2]) {
        let signals = [self.group, self.pool].map(|signal| signal.map(Arc::as_ptr));
        (self.cell.map(|cell| cell.id().0), signals)
    }

    fn keep(self) -> Outer {
        Outer(self.cell.cloned(), self.group.cloned(), self.pool.cloned())
    }
}

/// The interrupters of the task that a group is inside of.
#[derive(Clone, Default)]
pub(super) struct Outer(Option<Arc<Cell>>, Option<Arc<Signal>>, Option<Arc<Signal>>);

impl Outer {
    fn lend(&self) -> Interrupters<'_> {
        let (cell, group, pool) = (self.0.as_ref(), self.1.as_ref(), self.2.as_ref());
        Interrupters { cell, group, pool }
    }
}

#[derive(Default)]
pub(crate) struct Signal {
    flags: Atomic,
    /// From then on it counts as raised.
    pub(crate) deadline: Instant,
    /// A pool's signal counts as raised from the instant at which the pool stops.
    pool: Option<Arc<Control>>,
    first_outer: Outer,
    /// Its waiters are tasks in `sleep`. Its state replaces `first_outer` once `MOVED`, and only then does a look
    /// along the chain take a lock.
    pub(super) sleepers: Monitor<Outer>,
}

impl Signal {
    pub(crate) fn of_pool(control: &Arc<Control>) -> Arc<Self> {
        Arc::new(Self {
            pool: Some(Arc::clone(control)),
            ..Self::default()
        })
    }

    /// For a group that the running task opens, in the pool whose signal is `pool`.
    pub(crate) fn inside_task(pool: &Arc<Self>, deadline: Instant) -> Arc<Self> {
        Arc::new(Self {
            deadline,
            first_outer: innermost(|level| Interrupters::at(level).besides(pool).keep()),
            ..Self::default()
        })
    }

    /// Says whether this call was the first. A task that sees the flag also sees what this thread wrote.
    pub(crate) fn raise(&self) -> bool {
        let is_first = self.flags.fetch_or(RAISED, AcqRel) & RAISED == 0;
        self.sleepers.change(|_| is_first)
    }

    /// Whether this very signal has been raised, or is past its deadline.
    #[inline]
    pub(crate) fn is_raised(&self) -> bool {
        let has_stopped = |pool: &Arc<Control>| pool.is_at_least(RunState::Stop);
        self.flags.load(Acquire) & RAISED != 0
            || self.pool.as_ref().is_some_and(has_stopped)
            || self.deadline.has_passed()
    }

    /// Puts the group inside the running task, unless it is there already.
    #[inline]
    pub(crate) fn move_here(&self, pool: &Arc<Self>) {
        innermost(|level| {
            let mut here = Interrupters::at(level).besides(pool);
            if self.with_outer(|outer| outer.addresses() != here.addresses()) {
                // A map that one of its own jobs iterates would be inside itself.
                here.group.take_if(|group| group.lies_within(self));
                let _former = self.sleepers.change(|outer| {
                    self.flags.fetch_or(MOVED, Release);
                    mem::replace(outer, here.keep())
                });
            }
        });
    }

    fn lies_within(&self, other: &Self) -> bool {
        let is_within = |group: &Arc<Self>| group.lies_within(other);
        ptr::eq(self, other) || self.with_outer(|outer| outer.group.is_some_and(is_within))
    }

    #[inline]
    pub(super) fn with_outer<R>(&self, look: impl FnOnce(Interrupters<'_>) -> R) -> R {
        match self.flags.load(Acquire) & MOVED {
            0 => look(self.first_outer.lend()),
            _ => look(self.sleepers.with(|outer| outer.clone()).lend()),
        }
    }
}
