//! What a task's handle asks of the pool that has the task.

use std::any::Any;
use std::mem;
use std::sync::{Arc, Weak};

use super::cell::Cancel;
use super::context::Frame;
use super::{AnyCell, Phase, Snapshot, context};
use crate::sync::wait::WaitList;
use crate::sync::{Instant, Mutex, PoolId, wait_briefly};

/// A pool, as its tasks see it.
pub(crate) trait Owner: Any + Send + Sync {
    fn id(&self) -> PoolId;

    /// Cancels the task and says so, if it is still where it was `seen`.
    fn cancel(&self, cell: &AnyCell, seen: Snapshot) -> bool;

    /// Runs the task here, if it is still queued as it was `seen` and this thread may run the pool's
    /// tasks. The task counts as interrupted from `deadline` on.
    fn help(&self, cell: &Arc<AnyCell>, seen: Snapshot, deadline: Instant);

    /// Whether more tasks are queued than workers are free for.
    fn has_backlog(&self) -> bool;

    /// Records that this thread waits for one of the pool's tasks, until the result is dropped. That
    /// is `task`, if the wait is for one task and has no time limit.
    fn note_join(&self, task: Option<&Arc<AnyCell>>) -> Box<dyn Any>;

    /// Whether all of the pool's tasks count as interrupted. Once true, it stays true.
    fn is_interrupting(&self) -> bool;

    /// Tasks in `sleep`, which the pool wakes when `is_interrupting` turns true.
    fn sleeping_tasks(&self) -> &Mutex<WaitList>;
}

/// A task's cell, and the pool that it was given to.
#[derive(Clone, Copy)]
pub(crate) struct Tracked<'a> {
    pub(crate) cell: &'a Arc<AnyCell>,
    pub(crate) first_owner: FirstOwner<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum FirstOwner<'a> {
    Weak(&'a Weak<dyn Owner>),
    /// A scope's. It spares the pool's reference count, which all workers would fight over.
    Borrowed(&'a dyn Owner),
}

impl Tracked<'_> {
    /// Asks the pool that had the task when it was `seen`, or a later one, if that still exists.
    #[inline(always)]
    fn ask_owner<R>(self, seen: Snapshot, ask: impl FnOnce(&dyn Owner) -> R) -> Option<R> {
        let has_moved = seen.phase() != Phase::Scheduled && seen.tag() > 0;
        let owner = match self.first_owner {
            _ if has_moved => self.cell.new_owner()?.upgrade(),
            FirstOwner::Weak(owner) => owner.upgrade(),
            FirstOwner::Borrowed(owner) => return Some(ask(owner)),
        };
        owner.as_deref().map(ask)
    }

    /// The pool in whose queue the task is, and whether that has a backlog.
    pub(crate) fn queued_in(self) -> Option<(PoolId, bool)> {
        let seen = self.cell.state();
        let ask = || self.ask_owner(seen, |owner| (owner.id(), owner.has_backlog()));
        (seen.phase() == Phase::Queued).then(ask)?
    }

    /// Drops the closure unless it has started, and says whether it will never start.
    pub(crate) fn cancel(self) -> bool {
        let mut seen = self.cell.expect_cancel();
        while seen.is_pending() {
            let cancelled = self.ask_owner(seen, |owner| owner.cancel(self.cell, seen));
            let without_owner = || self.cell.begin_cancel(seen).map(Cancel::complete).is_some();
            let cancelled = cancelled.unwrap_or_else(without_owner);
            if cancelled {
                return true;
            }
            seen = self.cell.state();
        }
        seen.is_cancelled()
    }

    /// Runs the task here if it is queued and this thread works for its pool, where waiting for it
    /// could be waiting for oneself. Returns the state that it went by.
    #[inline(always)]
    pub(crate) fn help(self, deadline: Instant) -> Snapshot {
        let mut seen = self.cell.state();
        while seen.phase() == Phase::Queued && context::is_inside_any() {
            self.ask_owner(seen, |owner| owner.help(self.cell, seen, deadline));
            // It may have moved from a lease to the shared queue.
            if mem::replace(&mut seen, self.cell.state()).is_where(seen) {
                break;
            }
        }
        seen
    }

    /// Waits until the task is finished, and helps if it is or becomes queued.
    #[inline]
    pub(crate) fn complete(self) {
        self.complete_unless(|| false);
    }

    /// As `complete`, but returns false once `gives_up`. Whoever makes that true unparks this thread.
    pub(crate) fn complete_unless(self, gives_up: impl Fn() -> bool) -> bool {
        let is_over = |state: Snapshot| state.is_finished() || gives_up();
        loop {
            let tried = self.help(Instant::NEVER);
            if is_over(tried) {
                return self.cell.state().is_finished();
            }
            let inside = context::is_inside_any();
            let own_pool = inside.then(|| self.ask_owner(tried, |owner| owner.id()));
            let own_pool = own_pool
                .flatten()
                .filter(|pool| context::holds_permit(*pool));
            let is_ready = |now: Snapshot| {
                is_over(now) || inside && now.phase() == Phase::Queued && !now.is_where(tried)
            };
            if own_pool.is_some_and(|pool| self.run_descendant(tried, pool))
                || wait_briefly(
                    || {
                        is_ready(self.cell.state())
                            || own_pool.is_some_and(|pool| self.has_descendant(pool))
                    },
                    |_| false,
                )
            {
                continue;
            }
            let _waiting =
                inside.then(|| self.ask_owner(tried, |owner| owner.note_join(Some(self.cell))));
            // Woken when the task finishes, by `wake_joiners`, and by `add_descendant`.
            match own_pool {
                Some(pool) => self.cell.park_for_descendant(pool, is_ready),
                None => _ = self.cell.park(Instant::NEVER, is_ready),
            }
        }
    }

    fn has_descendant(self, pool: PoolId) -> bool {
        self.cell.if_descendants(|all| all.has_queued(pool)) == Some(true)
    }

    /// Helps with a task that this one must wait for, and says whether there was one.
    fn run_descendant(self, seen: Snapshot, pool: PoolId) -> bool {
        let Some(cell) = &self.cell.if_descendants(|all| all.take(pool)).flatten() else {
            return false;
        };
        self.ask_owner(seen, |owner| {
            let first_owner = FirstOwner::Borrowed(owner);
            // The frame makes it a root, since the thread that forked it will wait for it.
            let help = || Tracked { cell, first_owner }.help(Instant::NEVER);
            (owner.id() == pool).then(|| context::within(Frame::Worker(owner), help));
        });
        true
    }
}
