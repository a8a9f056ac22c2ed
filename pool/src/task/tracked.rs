//! Cancelling a task, and waiting for it, wherever it is.

use std::cell::Cell;
use std::sync::{Arc, Weak};

use super::cell::Cancel;
use super::{AnyCell, Awaited, Holder, LAST_RESORT_AFTER, Owner, Phase, Snapshot, context};
use crate::sync::{Instant, Parker, PoolId, WaitsFor, per_thread, wait_briefly};

/// A joiner that is running this many joined tasks, one inside another, runs more only as a last resort.
/// Other workers then work through a chain of tasks that each join the one before, from its start.
const DEEP: usize = 64;
/// At this depth the joiner goes on in a new thread, or such a chain would overflow its stack.
const DEEPEST: usize = 256;

per_thread! {
    fn joined_tasks: Cell<usize> = Cell::new(0);
}

/// A task's cell, and what the task was first given to.
#[derive(Clone, Copy)]
pub(crate) struct Tracked<'a> {
    pub(crate) cell: &'a Arc<AnyCell>,
    pub(crate) first: FirstHolder<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum FirstHolder<'a> {
    Pool(&'a Weak<dyn Owner>),
    Borrowed(&'a dyn Holder),
}

impl Tracked<'_> {
    /// Asks the holder that had the task when it was `seen`, or a later one, if that still exists.
    #[inline(always)]
    fn ask<R>(self, seen: Snapshot, ask: impl FnOnce(&dyn Holder) -> R) -> Option<R> {
        let has_moved = seen.phase() != Phase::Scheduled && seen.tag() > 0;
        let pool = match self.first {
            _ if has_moved => self.cell.new_owner()?.upgrade(),
            FirstHolder::Pool(pool) => pool.upgrade(),
            FirstHolder::Borrowed(holder) => return Some(ask(holder)),
        };
        pool.map(|pool| ask(&*pool))
    }

    /// The pool in whose queue the task is.
    pub(crate) fn queued_in(self) -> Option<PoolId> {
        let seen = self.cell.state();
        (seen.phase() == Phase::Queued).then(|| self.ask(seen, |holder| holder.pool().id()))?
    }

    /// Drops the closure unless it has started, and says whether it will never start.
    pub(crate) fn cancel(self) -> bool {
        let mut seen = self.cell.expect_cancel();
        while seen.is_pending() {
            let cancelled = self.ask(seen, |holder| holder.cancel(self.cell, seen));
            let without_holder = || self.cell.begin_cancel(seen).map(Cancel::complete).is_some();
            if cancelled.unwrap_or_else(without_holder) {
                return true;
            }
            seen = self.cell.state();
        }
        seen.is_cancelled()
    }

    /// Runs the task here if it is queued and this thread works for its pool. Returns the state that it
    /// went by.
    #[inline(always)]
    pub(crate) fn run_here(self) -> Snapshot {
        let seen = self.cell.state();
        if seen.phase() == Phase::Queued && context::is_inside_any() {
            // No user code unwinds through here.
            let (cell, depth) = (
                self.cell,
                joined_tasks(|depth| depth.replace(depth.get() + 1)),
            );
            self.ask(seen, |holder| match depth < DEEPEST {
                true => holder.run_here(cell, seen),
                false => holder.pool().on_new_stack(&|| holder.run_here(cell, seen)),
            });
            joined_tasks(|now| now.set(depth));
        }
        seen
    }

    /// Waits until the task is finished. A worker of its pool runs it if it is or becomes queued, since
    /// that worker could otherwise be waiting for itself.
    #[inline]
    pub(crate) fn complete(self) {
        loop {
            if joined_tasks(Cell::get) >= DEEP {
                self.await_last_resort();
            }
            let tried = self.run_here();
            if self.cell.state().is_finished() {
                return;
            }
            self.await_change(tried);
        }
    }

    /// Waits until the task has finished, or has reached another queue than it was in when `tried`.
    #[inline(never)]
    fn await_change(self, tried: Snapshot) {
        let is_inside = context::is_inside_any();
        let has_changed = |now: Snapshot| {
            now.is_finished() || is_inside && now.phase() == Phase::Queued && !now.is_where(tried)
        };
        if !wait_briefly(|| has_changed(self.cell.state())) {
            self.park(Instant::NEVER, false, has_changed);
        }
    }

    #[cold]
    fn await_last_resort(self) {
        let deadline = Instant::after(LAST_RESORT_AFTER);
        while self.queued_in().is_some_and(context::is_inside)
            && !deadline.has_passed()
            && !self.park(deadline, true, |now| now.phase() != Phase::Queued)
        {}
    }

    /// Waits until the task is finished, and returns false if `deadline` passes first. It runs nothing.
    pub(crate) fn wait_until(self, deadline: Instant) -> bool {
        let is_over = || self.cell.state().is_finished() || deadline.has_passed();
        wait_briefly(is_over);
        while !is_over() {
            self.park(deadline, false, Snapshot::is_finished);
        }
        self.cell.state().is_finished()
    }

    /// Parks once, unless the state is `ready`; see [`Owner::park`]. The task's end, an interrupt and
    /// `wake_joiners` unpark it.
    fn park(self, deadline: Instant, can_go_on: bool, ready: impl Fn(Snapshot) -> bool) -> bool {
        let reason = WaitsFor::Task(self.cell.id());
        let park = |parker: &Parker| {
            let in_pool = |holder: &dyn Holder| {
                holder.pool().park(
                    parker,
                    deadline,
                    Awaited::Task(Arc::clone(self.cell)),
                    can_go_on,
                )
            };
            let parked = context::is_inside_any().then(|| self.ask(self.cell.state(), in_pool));
            parked.flatten().unwrap_or_else(|| {
                parker.park(deadline, reason);
                false
            })
        };
        self.cell.park_once(ready, park) == Some(true)
    }
}
