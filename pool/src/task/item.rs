//! A unit of work, as the queue holds it.

use std::sync::Arc;
use std::{fmt, mem};

use super::frames::{Frame, within};
use super::{Cell, Class, Closure, Held, Name, OnPanic, Phase, Ran, Signal};
use crate::sync::{note, unwind};

/// A task that has not run: it was rejected, handed to a saturation handler, or drained by
/// `shutdown_now`.
///
/// [Run](Self::run) it, [execute](crate::Handle::execute_task) it on any pool, or drop it. If it
/// has a handle, that gets the result, or learns that the task was cancelled.
#[must_use = "a task that is dropped never runs"]
pub struct Task(Kind);

enum Kind {
    /// From `execute`.
    Plain(Closure),
    /// From `submit`.
    Cell(Held),
}

const _: () = assert!(size_of::<Task>() == 4 * size_of::<usize>());

/// How a task that ran ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// It returned.
    Completed,
    /// It panicked.
    Panicked,
}

impl Task {
    #[inline]
    pub(crate) fn plain(closure: Closure) -> Self {
        Self(Kind::Plain(closure))
    }

    #[inline]
    pub(crate) fn held(cell: Held) -> Self {
        Self(Kind::Cell(cell))
    }

    /// Runs the task on this thread, unless it was cancelled. No pool counts it or runs hooks for it.
    ///
    /// # Panics
    ///
    /// If a task from `execute` panics. The panic of a task from `submit` goes to its handle.
    #[track_caller]
    pub fn run(self) {
        let _call = note::call("Task::run");
        self.run_uncounted(&|| Arc::new(unwind::lose));
    }

    pub(crate) fn run_uncounted(mut self, on_panic: OnPanic<'_>) {
        match (self.claim(Phase::Loose), self.0) {
            (_, Kind::Plain(closure)) => {
                let _task = note::task_starts(None);
                within(Frame::Task(None, None), || closure.call());
            }
            (true, Kind::Cell(cell)) => cell.run(on_panic, None).0.publish(),
            (false, Kind::Cell(_)) => {}
        }
    }

    /// Wins the right to run the task, which is in the phase `from`. It fails if the task has been
    /// cancelled, or run by its joiner.
    #[inline(always)]
    pub(crate) fn claim(&mut self, from: Phase) -> bool {
        match &mut self.0 {
            Kind::Plain(_) => true,
            Kind::Cell(cell) => cell.claim(from),
        }
    }

    /// Takes the task out of `slot`, where it has been claimed, and runs it with its panic contained. One
    /// that has a handle is left in `ran`, and is a job of `group` if there is one.
    #[inline(always)]
    pub(crate) fn run_from(
        slot: &mut Option<Self>,
        on_panic: OnPanic<'_>,
        group: Option<&Arc<Signal>>,
        ran: &mut Option<Ran>,
    ) -> Outcome {
        if let Some(Self(Kind::Cell(cell))) = slot.take_if(|task| task.cell().is_some()) {
            let (cell, outcome) = cell.run(on_panic, group);
            *ran = Some(cell);
            return outcome;
        }
        let _task = note::task_starts(None);
        // Taken inside the catch, the closure goes from `slot` straight to registers.
        let call = || match slot.take() {
            Some(Self(Kind::Plain(closure))) => closure.call(),
            other => mem::forget(other),
        };
        match unwind::catch(call).map_err(|payload| on_panic()(payload)) {
            Ok(()) => Outcome::Completed,
            Err(()) => Outcome::Panicked,
        }
    }

    #[inline(always)]
    pub(crate) fn cell(&self) -> Option<&Arc<Cell>> {
        match &self.0 {
            Kind::Plain(_) => None,
            Kind::Cell(held) => Some(held.cell()),
        }
    }

    /// Whether it can still be claimed. In a queue, a task that cannot is a *tombstone*.
    #[inline(always)]
    pub(crate) fn is_live(&self) -> bool {
        self.cell().is_none_or(|cell| cell.state().is_pending())
    }

    #[inline(always)]
    pub(crate) fn class(&self) -> Class {
        (self.cell()).map_or(Class::Ordinary, |cell| cell.state().class())
    }

    #[inline(always)]
    pub(crate) fn name(&self) -> Name {
        match &self.0 {
            Kind::Plain(closure) => closure.name(),
            Kind::Cell(held) => held.cell().name(),
        }
    }

    /// Tells the task from all others, if it has a handle. Otherwise it is 0.
    #[inline(always)]
    pub(crate) fn id(&self) -> usize {
        self.cell().map_or(0, |cell| cell.id().0)
    }

    /// Marks the task as queued, under that queue's lock. It fails if the task is not live.
    #[inline(always)]
    pub(crate) fn enter(&self) -> bool {
        (self.cell()).is_none_or(|cell| cell.state.move_on(Phase::Loose, Phase::Queued))
    }

    /// Undoes `enter`.
    pub(crate) fn release(&self) -> bool {
        (self.cell()).is_none_or(|cell| cell.state.move_on(Phase::Queued, Phase::Loose))
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Task").field("name", &self.name()())).finish_non_exhaustive()
    }
}
