//! A unit of work, as the queue holds it.

use std::sync::{Arc, Weak};
use std::{fmt, mem};

use super::cell::{Claim, Finish};
use super::closure::Closure;
use super::frames::{Frame, within};
use super::{AnyCell, Class, Name, Owner, PanicHook, PanicSink, Phase, Signal, name_of};
use crate::sync::wait::{Wakeups, waking};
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
    Cell(Claiming),
}

enum Claiming {
    Unclaimed(Unclaimed),
    /// Taken from the queue to be run.
    Claimed(Claim),
}

const _: () = assert!(size_of::<Task>() == 4 * size_of::<usize>());

/// Dropping it cancels a task that has not started, so every handle resolves. It is empty only
/// once its cell has been claimed.
pub(crate) struct Unclaimed(Option<Arc<AnyCell>>);

/// A task with a handle, in half the space of a `Task`.
impl Unclaimed {
    #[inline]
    pub(crate) fn new(cell: Arc<AnyCell>) -> Self {
        Self(Some(cell))
    }

    #[inline]
    pub(crate) fn cell(&self) -> &Arc<AnyCell> {
        self.0.as_ref().expect("only a `Task` is claimed")
    }
}

impl From<Unclaimed> for Task {
    #[inline]
    fn from(task: Unclaimed) -> Self {
        Self(Kind::Cell(Claiming::Unclaimed(task)))
    }
}

impl From<Claim> for Task {
    #[inline]
    fn from(claim: Claim) -> Self {
        Self(Kind::Cell(Claiming::Claimed(claim)))
    }
}

impl Drop for Unclaimed {
    #[inline]
    fn drop(&mut self) {
        if let Some(cell) = &self.0
            && let Some(cancel) = cell.begin_cancel(cell.state())
        {
            cancel.complete();
        }
    }
}

/// How a task that ran ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// It returned.
    Completed,
    /// It panicked.
    Panicked,
}

/// The last task that a thread ran, if its handle does not know yet.
#[derive(Default)]
pub(crate) struct Ran(pub(crate) Option<Finish>);

impl Ran {
    /// Runs `action`, which is given the means to resolve the handle at a moment of its choice, even
    /// under a lock. The waiters that either of them chose are woken afterwards.
    pub(crate) fn publish_in<R>(&mut self, action: impl FnOnce(&mut Self, &mut Wakeups) -> R) -> R {
        waking(|wakeups| {
            let result = action(self, wakeups);
            self.notify(wakeups);
            result
        })
    }

    /// Follows `publish`, outside the locks.
    #[inline(always)]
    pub(crate) fn notify(&mut self, wakeups: &mut Wakeups) {
        if let Some(mut finish) = self.0.take_if(|finish| finish.is_published()) {
            finish.notify(wakeups);
        }
    }

    #[inline(always)]
    pub(crate) fn publish(&mut self) {
        if let Some(finish) = &mut self.0 {
            finish.publish();
        }
    }
}

impl Task {
    /// It has the name of `N`.
    #[inline]
    pub(crate) fn plain<N>(body: impl FnOnce() + Send + 'static) -> Self {
        Self(Kind::Plain(Closure::new::<N>(body)))
    }

    #[inline]
    pub(crate) fn of_closure(closure: Closure) -> Self {
        Self(Kind::Plain(closure))
    }

    #[inline]
    pub(crate) fn tracked(cell: Arc<AnyCell>) -> Self {
        Unclaimed::new(cell).into()
    }

    /// Runs the task on this thread, unless it was cancelled. No pool counts it or runs hooks for it.
    ///
    /// # Panics
    ///
    /// If a task from `execute` panics. The panic of a task from `submit` goes to its handle.
    #[track_caller]
    pub fn run(self) {
        let _call = note::call("Task::run");
        self.run_uncounted(&PanicHook::default());
    }

    pub(crate) fn run_uncounted(mut self, on_panic: &PanicHook) {
        self.claim(Phase::Loose);
        match self.0 {
            Kind::Plain(closure) => {
                let _task = note::task_starts(None);
                within(Frame::Task(None, None), || closure.call());
            }
            Kind::Cell(Claiming::Claimed(claim)) => claim.run(on_panic, None).0.complete(),
            Kind::Cell(Claiming::Unclaimed(_)) => {}
        }
    }

    /// Wins the right to run the task, which is in the phase `from`. It fails if the task has been
    /// cancelled, or run by its joiner.
    #[inline(always)]
    pub(crate) fn claim(&mut self, from: Phase) -> bool {
        let Kind::Cell(Claiming::Unclaimed(Unclaimed(cell))) = &mut self.0 else {
            return true;
        };
        let Some(claim) = cell.take().and_then(|cell| Claim::as_holder(cell, from)) else {
            return false;
        };
        // The old value holds no cell; forgetting it spares every task a call of its destructor.
        mem::forget(mem::replace(
            &mut self.0,
            Kind::Cell(Claiming::Claimed(claim)),
        ));
        true
    }

    /// Takes the task out of `slot`, where it has been claimed, and runs it with its panic contained. One
    /// that has a handle is left in `ran`, and is a job of `group` if there is one.
    #[inline(always)]
    pub(crate) fn run_from(
        slot: &mut Option<Self>,
        on_panic: &dyn PanicSink,
        group: Option<&Arc<Signal>>,
        ran: &mut Ran,
    ) -> Outcome {
        if matches!(slot, Some(Self(Kind::Cell(_)))) {
            let Some(Self(Kind::Cell(Claiming::Claimed(claim)))) = slot.take() else {
                unreachable!("a task is claimed before it runs");
            };
            let (finish, outcome) = claim.run(on_panic, group);
            ran.0 = Some(finish);
            return outcome;
        }
        let _task = note::task_starts(None);
        // Taken inside the catch, the closure goes from `slot` straight to registers.
        let call = || match slot.take() {
            Some(Self(Kind::Plain(closure))) => closure.call(),
            other => mem::forget(other),
        };
        match unwind::catch(call).map_err(|payload| on_panic.receive(payload)) {
            Ok(()) => Outcome::Completed,
            Err(()) => Outcome::Panicked,
        }
    }

    /// The cell of a task that has a handle and is not claimed.
    #[inline(always)]
    pub(crate) fn cell(&self) -> Option<&Arc<AnyCell>> {
        match &self.0 {
            Kind::Plain(_) | Kind::Cell(Claiming::Claimed(_)) => None,
            Kind::Cell(Claiming::Unclaimed(Unclaimed(cell))) => cell.as_ref(),
        }
    }

    /// Whether it can still run.
    pub(crate) fn is_live(&self) -> bool {
        self.cell().is_none_or(|cell| cell.state().is_pending())
    }

    /// As `cell`, also for a task that is claimed.
    #[inline(always)]
    fn any_cell(&self) -> Option<&Arc<AnyCell>> {
        match &self.0 {
            Kind::Cell(Claiming::Claimed(claim)) => Some(claim.cell()),
            Kind::Cell(Claiming::Unclaimed(_)) | Kind::Plain(_) => self.cell(),
        }
    }

    #[inline(always)]
    pub(crate) fn class(&self) -> Class {
        self.any_cell()
            .map_or(Class::Ordinary, |cell| cell.state().class())
    }

    #[inline(always)]
    pub(crate) fn name(&self) -> Name {
        match &self.0 {
            Kind::Plain(closure) => closure.name(),
            Kind::Cell(_) => self
                .any_cell()
                .map_or(name_of::<Self>(), |cell| cell.name()),
        }
    }

    /// Tells the task from all others, if it has a handle. Otherwise it is 0.
    #[inline(always)]
    pub(crate) fn id(&self) -> usize {
        self.any_cell().map_or(0, |cell| cell.id().0)
    }

    /// Marks it as in a queue, or as out of it again. It fails if the task is not live.
    #[inline(always)]
    pub(crate) fn set_queued(&self, queued: bool) -> bool {
        self.cell().is_none_or(|cell| cell.set_queued(queued))
    }

    /// Tells its handle which pool to ask from now on.
    pub(crate) fn move_to(&self, owner: Weak<dyn Owner>) {
        if let Some(cell) = self.cell() {
            cell.move_to(owner);
        }
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Task").field("name", &self.name()())).finish_non_exhaustive()
    }
}
