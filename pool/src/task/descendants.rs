//! The tasks that a running task must itself wait for, which its joiner may therefore run.
//!
//! A joiner may hold a lock, so it must not run just any task. But a task cannot end before those of
//! the scopes that it has opened, its *descendants*. If one of them needs that lock, the join would
//! hang as soon as any worker started it. Running them is known as leapfrogging.
//!
//! They are listed with the *root*: the outermost task on the stack of the thread that opens the
//! scope. The tasks inside that were started by their own joiners, so as a rule nobody waits for them.

use std::cell::Cell;
use std::sync::Arc;

use super::frames::innermost;
use super::{AnyCell, Cells, Owner, Phase, context, push_pruning};
use crate::sync::wait::WaitList;
use crate::sync::{PoolId, TaskId, per_thread};

/// An empty list keeps room for so many.
const KEPT_LEN: usize = 32;

per_thread! {
    /// The root of the innermost scope that this thread has open.
    fn open_root: Cell<Option<TaskId>> = Cell::new(None);
}

/// Runs `scope`, which opens a scope of `pool` and waits for it, with the root of its tasks.
#[inline(always)]
pub(crate) fn with_root<R>(pool: &dyn Owner, scope: impl FnOnce(Option<&AnyCell>) -> R) -> R {
    struct Open<'a>(Option<&'a AnyCell>, Option<TaskId>);

    impl Drop for Open<'_> {
        #[inline(always)]
        fn drop(&mut self) {
            let Self(root, outer) = *self;
            // The end of a root's outermost scope leaves none of its descendants.
            if open_root(|open| open.replace(outer)) != outer
                && let Some(root) = root
            {
                prune(root);
            }
        }
    }

    #[cold]
    fn prune(root: &AnyCell) {
        root.if_descendants(Descendants::prune);
    }

    let is_own = context::is_working_for(pool);
    innermost(
        #[inline(always)]
        |level| {
            let root = level.filter(|_| is_own).and_then(|level| level.root);
            let _open = Open(root, open_root(|open| open.replace(root.map(AnyCell::id))));
            scope(root)
        },
    )
}

#[derive(Default)]
pub(super) struct Descendants {
    /// The pool that has them all. It is the root's own, unless the user has run that by hand.
    pool: Option<PoolId>,
    /// Oldest first, with some that have started.
    cells: Cells,
    /// Joiners that would run one. They are also woken whenever the root's other waiters are.
    pub(super) joiners: WaitList,
}

/// Dropping one of these cells runs no user code: its scope or its handle has it too, for as long as
/// it holds anything.
impl Descendants {
    #[inline]
    pub(super) fn add(&mut self, pool: PoolId, cell: &Arc<AnyCell>) {
        self.pop_started();
        self.pool = Some(pool);
        push_pruning(&mut self.cells, Arc::clone(cell), is_queued);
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

    fn prune(&mut self) {
        self.pop_started();
        self.cells.shrink_to(KEPT_LEN);
    }

    #[inline]
    fn pop_started(&mut self) {
        while self.cells.back().is_some_and(|cell| !is_queued(cell)) {
            self.cells.pop_back();
        }
    }
}

#[inline]
fn is_queued(cell: &AnyCell) -> bool {
    cell.state().phase() == Phase::Queued
}
