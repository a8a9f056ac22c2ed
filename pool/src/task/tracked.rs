//! Cancelling a task, and waiting for it, wherever it is.

use std::cell;
use std::sync::{Arc, Weak};

use super::state::{CANCELLED, KNOWN};
use super::{Awaited, Cell, Held, Holder, Phase, Snapshot, Task};
use super::{LAST_RESORT_AFTER, context, park_in};
use crate::sync::{Instant, Parker, PoolId, per_thread, wait_briefly};

/// A joiner that is running this many joined tasks, one inside another, runs more only as a last resort.
/// Other workers then work through a chain of tasks that each join the one before, from its start.
const DEEP: usize = 64;
/// At this depth the joiner goes on in a new thread, or such a chain would overflow its stack.
const DEEPEST: usize = 256;

per_thread! {
    fn joined_tasks: cell::Cell<usize> = cell::Cell::new(0);
}

/// The submitter's end of a cell.
#[derive(Clone)]
pub(crate) struct Tracked {
    pub(crate) cell: Arc<Cell>,
    /// Kept here and not in the cell, so that workers never touch its count.
    pub(crate) first_holder: Weak<dyn Holder>,
}

impl Tracked {
    /// The pool's end of a new cell.
    #[inline]
    pub(crate) fn task(&self) -> Task {
        Task::held(Held::new(&self.cell))
    }

    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.cell.state().is_finished()
    }

    /// The holder that had the task when it was `seen`, or a later one, if that still exists.
    #[inline]
    fn holder(&self, seen: Snapshot) -> Option<Arc<dyn Holder>> {
        match seen.phase() != Phase::Scheduled && seen.tag() > 0 {
            true => self.cell.watch().with(|it| it.clone())?.upgrade(),
            false => self.first_holder.upgrade(),
        }
    }

    /// The pool in whose queue the task is.
    pub(crate) fn queued_in(&self) -> Option<PoolId> {
        let seen = Some(self.cell.state()).filter(|seen| seen.phase() == Phase::Queued)?;
        Some(self.holder(seen)?.pool().id())
    }

    /// Drops the closure unless it has started, and says whether it will never start.
    pub(crate) fn cancel(&self) -> bool {
        let mut seen = self.cell.state.set(KNOWN);
        while seen.is_pending() {
            match self.holder(seen) {
                Some(holder) => holder.cancel(&self.cell, seen),
                None => self.cell.begin_cancel(seen).is_some(),
            };
            seen = self.cell.state();
        }
        seen.has(CANCELLED)
    }

    /// Runs the task here if it is queued and this thread works for its pool. Returns the state that it
    /// went by.
    #[inline(always)]
    pub(crate) fn run_here(&self) -> Snapshot {
        let (cell, seen) = (&self.cell, self.cell.state());
        if seen.phase() == Phase::Queued
            && context::is_inside_any()
            && let Some(holder) = self.holder(seen)
        {
            // No user code unwinds through here.
            let depth = joined_tasks(|depth| depth.replace(depth.get() + 1));
            match depth < DEEPEST {
                true => holder.run_here(cell, seen),
                false => holder.pool().on_new_stack(&|| holder.run_here(cell, seen)),
            }
            joined_tasks(|now| now.set(depth));
        }
        seen
    }

    /// Waits until the task is finished. A worker of its pool runs it if it is or becomes queued, since
    /// that worker could otherwise be waiting for itself.
    #[inline]
    pub(crate) fn complete(&self) {
        while !self.is_finished() {
            if joined_tasks(cell::Cell::get) >= DEEP {
                self.await_last_resort();
            }
            let tried = self.run_here();
            self.await_change(tried);
        }
    }

    /// Waits until the task has finished, or has reached another queue than it was in when `tried`.
    #[inline(never)]
    fn await_change(&self, tried: Snapshot) {
        let is_inside = context::is_inside_any();
        let has_changed = |now: Snapshot| {
            now.is_finished() || is_inside && now.phase() == Phase::Queued && !now.is_where(tried)
        };
        if !self.is_finished() && !wait_briefly(|| has_changed(self.cell.state())) {
            self.park(Instant::NEVER, false, has_changed);
        }
    }

    #[cold]
    fn await_last_resort(&self) {
        let deadline = Instant::after(LAST_RESORT_AFTER);
        while self.queued_in().is_some_and(context::is_inside)
            && !deadline.has_passed()
            && !self.park(deadline, true, |now| now.phase() != Phase::Queued)
        {}
    }

    /// Waits until the task is finished, and returns false if `deadline` passes first. It runs nothing.
    pub(crate) fn wait_until(&self, deadline: Instant) -> bool {
        let is_over = || self.is_finished() || deadline.has_passed();
        wait_briefly(is_over);
        while !is_over() {
            self.park(deadline, false, Snapshot::is_finished);
        }
        self.is_finished()
    }

    /// Parks once, unless the state is `ready`; see [`Owner::park`](super::Owner::park). The task's end, an
    /// interrupt and a late arrival in a queue unpark it.
    fn park(&self, deadline: Instant, can_go_on: bool, ready: impl Fn(Snapshot) -> bool) -> bool {
        let park = |parker: &Parker| {
            let holder = context::is_inside_any().then(|| self.holder(self.cell.state()));
            let awaited = Awaited::Task(Arc::clone(&self.cell));
            park_in(holder.flatten(), parker, deadline, awaited, can_go_on)
        };
        let is_ready = |_: &mut _| ready(self.cell.state());
        self.cell.watch().park_once(is_ready, park) == Some(true)
    }
}
