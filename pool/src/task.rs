//! A unit of work, as the queue holds it.

use std::fmt;
use std::sync::{Arc, Weak};

use crate::cell::AnyCell;
use crate::closure::Closure;
use crate::context::{self, Frame};
use crate::shared::Shared;
use crate::stats::Outcome;
use crate::wait::waking;

/// A task that has not run: it was rejected, handed to a saturation handler, or drained by
/// `shutdown_now`.
///
/// [Run](Self::run) it, [execute](crate::Handle::execute_task) it on any pool, or drop it. If it
/// has a handle, that gets the result, or learns that the task was cancelled.
pub struct Task(pub(crate) Kind);

pub(crate) enum Kind {
    /// From `execute`.
    Plain(Closure),
    /// From `submit`.
    Tracked(Tracked),
}

const _: () = assert!(size_of::<Task>() == 4 * size_of::<usize>());

/// The pool's hold on a cell. Dropping it cancels a task that has not started, so every handle
/// resolves.
pub(crate) struct Tracked(pub(crate) Arc<AnyCell>);

impl Drop for Tracked {
    fn drop(&mut self) {
        if self.0.is_pending() {
            self.0.cancel();
        }
    }
}

impl Task {
    #[inline]
    pub(crate) fn plain(body: impl FnOnce() + Send + 'static) -> Self {
        Self(Kind::Plain(Closure::new(body)))
    }

    #[inline]
    pub(crate) fn tracked(cell: Arc<AnyCell>) -> Self {
        Self(Kind::Tracked(Tracked(cell)))
    }

    /// Runs the task on this thread, unless it was cancelled. No pool counts it or runs hooks for it.
    ///
    /// # Panics
    ///
    /// If a task from `execute` panics. The panic of a task from `submit` goes to its handle.
    pub fn run(self) {
        match self.0 {
            Kind::Plain(closure) => context::within(Frame::Task(None), || closure.call()),
            Kind::Tracked(Tracked(ref cell)) => {
                if cell.claim() {
                    let outcome = run_claimed(cell);
                    waking(|wakeups| cell.publish(outcome, wakeups, |_| ()));
                }
            }
        }
    }

    pub(crate) fn cell(&self) -> Option<&Arc<AnyCell>> {
        match &self.0 {
            Kind::Plain(_) => None,
            Kind::Tracked(Tracked(cell)) => Some(cell),
        }
    }

    /// Whether it can still run.
    pub(crate) fn is_live(&self) -> bool {
        self.cell().is_none_or(|cell| cell.is_pending())
    }

    /// Records which pool has the task. Only that pool's workers may run it when they join it.
    pub(crate) fn set_home(&self, home: Weak<Shared>) {
        if let Some(cell) = self.cell() {
            cell.set_home(home);
        }
    }
}

/// Runs a cell that this thread has claimed, with its own interrupt flag.
pub(crate) fn run_claimed(cell: &Arc<AnyCell>) -> Outcome {
    context::within(Frame::Task(Some(Arc::clone(cell))), || cell.run())
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}
