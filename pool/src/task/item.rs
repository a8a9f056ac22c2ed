//! A unit of work, as the queue holds it.

use std::sync::{Arc, Weak};
use std::{fmt, mem};

use super::cell::{Claim, Finish};
use super::closure::Closure;
use super::context::{self, Frame};
use super::latch::{Latch, Member, Opened};
use super::{AnyCell, Class, Owner, PanicHook, Phase};
use crate::sync::unwind::Payload;
use crate::sync::wait::{Wakeups, waking};
use crate::sync::{Instant, note, unwind};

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
    Cell(Hold),
}

enum Hold {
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
        Self(Kind::Cell(Hold::Unclaimed(task)))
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

/// The last task that a thread ran, if its handle or scope does not know yet.
#[derive(Default)]
pub(crate) struct Ran(Option<Unpublished>);

enum Unpublished {
    Cell(Finish),
    Member(Member),
    Opened(Opened),
}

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

    /// Follows `publish`, outside the locks. Says whether there was a task to tell of.
    #[inline(always)]
    pub(crate) fn notify(&mut self, wakeups: &mut Wakeups) -> bool {
        self.0.is_some() && self.collect(wakeups)
    }

    #[inline]
    fn collect(&mut self, wakeups: &mut Wakeups) -> bool {
        match self.0.take() {
            Some(Unpublished::Cell(mut finish)) if finish.is_published() => finish.notify(wakeups),
            Some(Unpublished::Opened(opened)) => opened.notify(wakeups),
            unpublished @ (Some(Unpublished::Cell(_) | Unpublished::Member(_)) | None) => {
                self.0 = unpublished
            }
        }
        self.0.is_none()
    }

    /// `next` is the task that this thread has taken to run next, if it has.
    #[inline(always)]
    pub(crate) fn publish(&mut self, next: Option<&Task>) {
        match &mut self.0 {
            None | Some(Unpublished::Opened(_)) => {}
            Some(Unpublished::Cell(finish)) => finish.publish(),
            Some(Unpublished::Member(_)) => {
                if let Some(Unpublished::Member(member)) = self.0.take() {
                    self.0 = member
                        .finish(next.and_then(Task::member))
                        .map(Unpublished::Opened);
                }
            }
        }
    }
}

impl Task {
    #[inline]
    pub(crate) fn plain(body: impl FnOnce() + Send + 'static) -> Self {
        Self(Kind::Plain(Closure::new(body)))
    }

    #[inline]
    pub(crate) fn of_member(closure: Closure) -> Self {
        Self(Kind::Plain(closure))
    }

    #[inline(always)]
    fn member(&self) -> Option<&Member> {
        match &self.0 {
            Kind::Plain(closure) => closure.member(),
            Kind::Cell(_) => None,
        }
    }

    pub(crate) fn is_member_of(&self, latch: &Latch) -> bool {
        self.member()
            .is_some_and(|member| std::ptr::eq(member.latch(), latch))
    }

    /// Drops the task, for a reason that its scope need not report.
    pub(crate) fn withdraw(self) {
        if let Kind::Plain(closure) = self.0 {
            let (member, body) = closure.split();
            unwind::discard(body);
            member.into_iter().for_each(Member::withdraw);
        }
    }

    #[inline]
    pub(crate) fn tracked(cell: Arc<AnyCell>) -> Self {
        Unclaimed::new(cell).into()
    }

    /// Wins this task of a lease if it is that of `joined`, and then owns nothing more.
    #[inline(always)]
    pub(crate) fn claim_if(&mut self, joined: &Arc<AnyCell>) -> Option<Claim> {
        let Kind::Cell(Hold::Unclaimed(Unclaimed(cell))) = &mut self.0 else {
            return None;
        };
        Claim::as_holder(
            cell.take_if(|cell| Arc::ptr_eq(cell, joined))?,
            Phase::Queued,
        )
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
        if !self.claim(Phase::Loose) {
            return;
        }
        match self.0 {
            Kind::Plain(closure) => {
                let _task = note::task_starts(None);
                context::within(Frame::Task(None, Instant::NEVER), || closure.call());
            }
            Kind::Cell(_) => {
                let mut ran = Ran::default();
                self.run_claimed(on_panic, Instant::NEVER, &mut ran);
                ran.publish_in(|ran, _| ran.publish(None));
            }
        }
    }

    /// Wins the right to run the task, which is in the phase `from`. It fails if the task has been
    /// cancelled, or run by its joiner.
    #[inline(always)]
    pub(crate) fn claim(&mut self, from: Phase) -> bool {
        let Kind::Cell(Hold::Unclaimed(Unclaimed(cell))) = &mut self.0 else {
            return true;
        };
        let Some(claim) = cell.take().and_then(|cell| Claim::as_holder(cell, from)) else {
            return false;
        };
        // The old value is empty, and its drop would show in the cost of every task.
        mem::forget(mem::replace(&mut self.0, Kind::Cell(Hold::Claimed(claim))));
        true
    }

    /// As `run_claimed`, for the task in `slot`. The usual one goes from there straight to registers.
    #[inline(always)]
    pub(crate) fn run_from(
        slot: &mut Option<Self>,
        on_panic: &PanicHook,
        deadline: Instant,
        ran: &mut Ran,
    ) -> Outcome {
        if !matches!(slot, Some(Self(Kind::Plain(closure))) if closure.member().is_none()) {
            let task = slot.take().expect("there is a task to run");
            return task.run_claimed(on_panic, deadline, ran);
        }
        let _task = note::task_starts(None);
        let call = || match slot.take() {
            Some(Self(Kind::Plain(closure))) => closure.call(),
            other => mem::forget(other),
        };
        outcome(unwind::catch(call), |payload| on_panic.receive(payload))
    }

    /// Runs a task that has been claimed, with its panic contained. One that has a handle counts as
    /// interrupted from `deadline` on, and is left in `ran`.
    #[inline(always)]
    pub(crate) fn run_claimed(
        self,
        on_panic: &PanicHook,
        deadline: Instant,
        ran: &mut Ran,
    ) -> Outcome {
        match self.0 {
            Kind::Plain(closure) => {
                let _task = note::task_starts(None);
                match closure.split() {
                    (None, body) => outcome(unwind::catch(|| body.call()), |payload| {
                        on_panic.receive(payload)
                    }),
                    (Some(member), body) => {
                        // A cancel may have missed it on its way into the queue.
                        let run = || {
                            if member.latch().is_cancelled() {
                                drop(body)
                            } else {
                                body.call()
                            }
                        };
                        let result =
                            context::within(Frame::Member(member.latch()), || unwind::catch(run));
                        let outcome = outcome(result, |payload| {
                            member.latch().record_panic(on_panic.catch(payload))
                        });
                        ran.0 = Some(Unpublished::Member(member));
                        outcome
                    }
                }
            }
            Kind::Cell(Hold::Claimed(claim)) => {
                let (finish, outcome) = claim.run(on_panic, deadline);
                ran.0 = Some(Unpublished::Cell(finish));
                outcome
            }
            Kind::Cell(Hold::Unclaimed(_)) => unreachable!("a task is claimed before it runs"),
        }
    }

    /// The cell of a task that has a handle and is not claimed.
    #[inline(always)]
    pub(crate) fn cell(&self) -> Option<&Arc<AnyCell>> {
        match &self.0 {
            Kind::Plain(_) | Kind::Cell(Hold::Claimed(_)) => None,
            Kind::Cell(Hold::Unclaimed(Unclaimed(cell))) => cell.as_ref(),
        }
    }

    /// Whether it can still run.
    pub(crate) fn is_live(&self) -> bool {
        self.cell().is_none_or(|cell| cell.state().is_pending())
    }

    #[inline]
    pub(crate) fn class(&self) -> Class {
        let without_cell = if self.member().is_some() {
            Class::Scoped
        } else {
            Class::Ordinary
        };
        self.cell()
            .map_or(without_cell, |cell| cell.state().class())
    }

    /// Marks it as in a queue, or as out of it again. It fails if the task is not live.
    #[inline(always)]
    pub(crate) fn set_queued(&self, queued: bool) -> bool {
        self.cell().is_none_or(|cell| cell.set_queued(queued))
    }

    /// Marks it as in a lease. It fails if the task is not live.
    #[inline]
    pub(crate) fn enter_lease(&self) -> bool {
        self.cell().is_none_or(|cell| cell.enter_lease())
    }

    pub(crate) fn leave_lease(&self) {
        self.cell().inspect(|cell| cell.leave_lease());
    }

    /// Tells its handle which pool to ask from now on.
    pub(crate) fn move_to(&self, owner: Weak<dyn Owner>) {
        if let Some(cell) = self.cell() {
            cell.move_to(owner);
        }
    }
}

#[inline(always)]
fn outcome(result: Result<(), Payload>, on_panic: impl FnOnce(Payload)) -> Outcome {
    match result.map_err(on_panic) {
        Ok(()) => Outcome::Completed,
        Err(()) => Outcome::Panicked,
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}
