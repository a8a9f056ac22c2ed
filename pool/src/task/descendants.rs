//! The tasks that a running task must itself wait for, which its joiner may therefore run.
//!
//! A joiner may hold a lock, so it must not run just any task. But a task cannot end before those of
//! the scopes that it has opened, its *descendants*. If one of them needs that lock, the join would
//! hang as soon as any worker started it. Running them is known as leapfrogging.
//!
//! They are listed with the *root*: the outermost task on the stack of the thread that opens the
//! scope. The tasks inside that were started by their own joiners, so as a rule nobody waits for them.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{AnyCell, Phase};
use crate::sync::PoolId;
use crate::sync::wait::WaitList;

/// An empty list keeps room for so many.
const KEPT_LEN: usize = 64;

#[derive(Default)]
pub(super) struct Descendants {
    /// The pool that has them all. It is the root's own, unless the user has run that by hand.
    pool: Option<PoolId>,
    /// Oldest first, with some that have started.
    cells: VecDeque<Arc<AnyCell>>,
    /// Joiners that would run one. They are also woken whenever the root's other waiters are.
    pub(super) joiners: WaitList,
}

/// Dropping one of these cells runs no user code: its scope or its handle has it too, for as long as
/// it holds anything.
impl Descendants {
    #[inline]
    pub(super) fn add(&mut self, pool: PoolId, cell: &Arc<AnyCell>) {
        // Pruning before the list grows keeps it in proportion to the queued tasks.
        if self.cells.len() == self.cells.capacity() {
            self.cells.retain(|cell| is_queued(cell));
            self.cells.reserve(self.cells.len());
        }
        self.pool = Some(pool);
        self.cells.push_back(Arc::clone(cell));
    }

    /// Whether `pool` has one that has not started.
    pub(super) fn has_queued(&mut self, pool: PoolId) -> bool {
        while self.cells.front().is_some_and(|cell| !is_queued(cell)) {
            self.cells.pop_front();
        }
        self.pool == Some(pool) && !self.cells.is_empty()
    }

    /// The oldest of those, which as a rule is the root of the most work.
    pub(super) fn take(&mut self, pool: PoolId) -> Option<Arc<AnyCell>> {
        self.has_queued(pool).then(|| self.cells.pop_front())?
    }

    /// Follows the end of a scope. After the outermost, the list is empty.
    #[inline]
    pub(super) fn forget_started(&mut self) {
        while self.cells.back().is_some_and(|cell| !is_queued(cell)) {
            self.cells.pop_back();
        }
        if self.cells.capacity() > 4 * self.cells.len() + KEPT_LEN {
            self.cells.shrink_to(2 * self.cells.len());
        }
    }
}

#[inline]
fn is_queued(cell: &AnyCell) -> bool {
    cell.state().phase() == Phase::Queued
}
