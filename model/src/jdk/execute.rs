//! `execute`, with its recheck and its rejection handlers.

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::{Comparison, Effect as Core, Event, Executed, Push, Seen, Step, Take};

use super::{AddWorker, Effect, Goal, Machine, Stepped, TryTerminate, done};
use crate::Action;

/// The `RejectedExecutionHandler`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Handler {
    /// `AbortPolicy`, `CallerRunsPolicy` or `DiscardPolicy`, none of which changes the pool.
    Refuse,
    /// `DiscardOldestPolicy`.
    DiscardOldest,
}

/// What follows from the attempt to take a task out of the queue again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Removal {
    /// It is out, and is rejected.
    Removed,
    /// It had left, and the recheck saw workers.
    Gone,
    /// It had left, and the recheck saw no worker.
    GoneWithoutWorkers,
}

/// The states of `execute`. Java gives no reason for a rejection, so each is
/// [`Executed::Saturated`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Execute {
    /// Is the pool below core?
    Load(Handler),
    /// Add a core worker.
    Grow(Handler, AddWorker),
    /// That failed. Is the pool running?
    Reload(Handler),
    /// Queue the task.
    Offer(Handler),
    /// Has the pool shut down, or lost its last worker?
    Recheck,
    /// It has shut down: take the task out again, or else go on as this says.
    Remove(Removal),
    /// The queue may have become empty.
    Terminate(Removal, TryTerminate),
    /// Start a worker for the queued task.
    Ensure(AddWorker),
    /// The queue is full: add a worker, up to max.
    Overflow(Handler, AddWorker),
    /// `DiscardOldestPolicy`: is the pool running?
    CheckRunning,
    /// Discard the oldest task, and start over.
    DiscardHead,
}

type Onward = Step<Execute, Executed>;

impl Execute {
    /// The first state.
    pub const fn new(handler: Handler) -> Self {
        Self::Load(handler)
    }

    const ENSURE: Onward = Next(Self::Ensure(AddWorker::Load(Goal::Replace)));

    const fn overflow(handler: Handler) -> Onward {
        Next(Self::Overflow(handler, AddWorker::Load(Goal::Overflow)))
    }

    fn offer_if_running(handler: Handler, seen: Seen) -> Onward {
        if seen.is_running() {
            Next(Self::Offer(handler))
        } else {
            Self::overflow(handler)
        }
    }
}

impl Machine for Execute {
    type Outcome = Executed;

    fn effect(self) -> Action {
        match self {
            Self::Load(_) | Self::Reload(_) | Self::Recheck | Self::CheckRunning => {
                Core::Load.into()
            }
            Self::Grow(_, inner) | Self::Overflow(_, inner) | Self::Ensure(inner) => inner.effect(),
            Self::Offer(_) => Effect::Offer.into(),
            Self::Remove(_) => Effect::Remove.into(),
            Self::Terminate(_, inner) => inner.effect(),
            Self::DiscardHead => Effect::DiscardHead.into(),
        }
    }

    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load(handler) => {
                let seen = answer!(event as Loaded);
                if seen.count_is(Comparison::BelowCore) {
                    Next(Self::Grow(handler, AddWorker::Load(Goal::Core)))
                } else {
                    Self::offer_if_running(handler, seen)
                }
            }
            Self::Grow(handler, inner) => inner.step(event)?.nest(
                |inner| Self::Grow(handler, inner),
                |started| {
                    if started {
                        Done(Executed::Accepted)
                    } else {
                        Next(Self::Reload(handler))
                    }
                },
            ),
            Self::Reload(handler) => Self::offer_if_running(handler, answer!(event as Loaded)),
            Self::Offer(handler) => match answer!(event as Pushed) {
                Push::Queued | Push::Displaced => Next(Self::Recheck),
                Push::Full | Push::Closed => Self::overflow(handler),
            },
            Self::Recheck => {
                let seen = answer!(event as Loaded);
                match (seen.is_running(), seen.count_is(Comparison::Zero)) {
                    (true, false) => Done(Executed::Accepted),
                    (true, true) => Self::ENSURE,
                    (false, false) => Next(Self::Remove(Removal::Gone)),
                    (false, true) => Next(Self::Remove(Removal::GoneWithoutWorkers)),
                }
            }
            Self::Remove(if_gone) => {
                let removal = match answer!(event as Took) {
                    Take::Task => Removal::Removed,
                    Take::Empty | Take::TimedOut | Take::Closed => if_gone,
                };
                Next(Self::Terminate(removal, TryTerminate::START))
            }
            Self::Terminate(removal, inner) => inner.step(event)?.nest(
                |inner| Self::Terminate(removal, inner),
                |()| match removal {
                    // The pool is shut down, so no handler does anything.
                    Removal::Removed => Done(Executed::Saturated),
                    Removal::Gone => Done(Executed::Accepted),
                    Removal::GoneWithoutWorkers => Self::ENSURE,
                },
            ),
            Self::Ensure(inner) => inner
                .step(event)?
                .nest(Self::Ensure, |_| Done(Executed::Accepted)),
            Self::Overflow(handler, inner) => inner.step(event)?.nest(
                |inner| Self::Overflow(handler, inner),
                |started| match (started, handler) {
                    (true, _) => Done(Executed::Accepted),
                    (false, Handler::Refuse) => Done(Executed::Saturated),
                    (false, Handler::DiscardOldest) => Next(Self::CheckRunning),
                },
            ),
            Self::CheckRunning if answer!(event as Loaded).is_running() => Next(Self::DiscardHead),
            Self::CheckRunning => Done(Executed::Saturated),
            Self::DiscardHead => done(event, Next(Self::Load(Handler::DiscardOldest)))?,
        })
    }
}
