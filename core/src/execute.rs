//! Java's `execute`: a new worker, else the queue, else a surplus worker, else the policy.
//!
//! A push is final. Java takes a task out again if it then sees a shutdown; here the shutdown
//! closes the queue, and a task that got in before that runs.
//!
//! ```
//! use ctlpool_core::*;
//!
//! let at_max = Event::Loaded(Seen::new(Ctl::new(RunState::Running, 1).unwrap(), Sizes::new(1, 1)?));
//! let push = Execute::new(Policy::Refuse).step(at_max)?.next().unwrap();
//! let grow = push.step(Event::Pushed(Push::Full))?.next().unwrap();
//! assert_eq!(grow.step(at_max)?, Step::Done(Executed::Saturated));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::Step::{Done, Next};
use crate::add_worker::Goal;
use crate::ensure_worker::{EnsureWorker, Role};
use crate::{
    AddWorker, Added, Admit, Comparison, Effect, Event, Growth, Machine, Push, Step, Stepped,
    Terms, Until, Wait,
};

/// What a submitter does when the queue is full and the pool cannot grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Policy {
    /// Ends with [`Executed::Saturated`]. The host then rejects, drops or runs the task.
    Refuse,
    /// Waits for room.
    Block,
    /// Replaces the oldest waiting task; with none, as `Refuse`.
    DiscardOldest,
}

/// How `execute` ended. Unless it was accepted, the host still has the task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Executed {
    /// The task is with a worker or in the queue.
    Accepted,
    /// There is no room for it.
    Saturated,
    /// The pool is shut down.
    ShutDown,
    /// There is no worker, and none would start.
    SpawnFailed,
}

/// The states of `execute`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Execute {
    /// Does the pool accept the task, and is it below its target?
    #[doc(hidden)]
    Load(Terms),
    /// Under [`Growth::ThreadsFirst`], try an idle worker before a new one.
    #[doc(hidden)]
    HandOff(Terms),
    /// Add a worker, up to the target.
    #[doc(hidden)]
    Grow(Terms, AddWorker),
    /// Queue the task.
    #[doc(hidden)]
    Enqueue(Terms),
    /// The queue is full: add a worker, up to max.
    #[doc(hidden)]
    Overflow(Terms, AddWorker),
    /// Older tasks have no worker: start one for them, then start over. It acts as a rescuer, so
    /// that every permit it takes moves a task on. Otherwise, under a lasting refusal, two
    /// submitters could each leave the tasks to the other's permit for ever.
    #[doc(hidden)]
    GiveWay(Terms, EnsureWorker),
    /// The spawn failed. Are there workers to queue for? From here on this call never tries for a
    /// worker of its own, or a lasting refusal would make it spin.
    #[doc(hidden)]
    FallBack(Terms),
    /// Queue the task for them.
    #[doc(hidden)]
    FallBackEnqueue(Terms),
    /// Wait for room.
    #[doc(hidden)]
    Wait(Until),
    /// Wait for room, unless that wait would never end.
    #[doc(hidden)]
    WaitOrExceed(Terms, Until),
    /// Queue the task beyond the bound.
    #[doc(hidden)]
    Exceed(Terms),
    /// Queue the task in place of the oldest.
    #[doc(hidden)]
    Displace,
    /// The task is queued. The workers that were seen may have left since.
    #[doc(hidden)]
    Ensure(EnsureWorker),
}

type Onward = Step<Execute, Executed>;

impl Execute {
    /// The first state for a thread outside the pool.
    #[inline]
    pub const fn new(policy: Policy) -> Self {
        Self::on(Terms::Outside(policy))
    }

    /// The first state for any submitter.
    #[inline]
    pub const fn on(terms: Terms) -> Self {
        Self::Load(terms)
    }

    #[inline(always)]
    fn after_push(push: Push, if_full: Onward) -> Onward {
        match push {
            Push::Queued | Push::Displaced => {
                Next(Self::Ensure(EnsureWorker::Load(Role::Submitter)))
            }
            Push::Closed => Done(Executed::ShutDown),
            Push::Full => if_full,
        }
    }

    #[inline]
    fn after_add(added: Added, terms: Terms, if_at_limit: Onward) -> Onward {
        match added {
            Added::Started => Done(Executed::Accepted),
            Added::ShutDown => Self::after_shutdown(terms),
            Added::AtLimit => if_at_limit,
            Added::WouldOvertake => Next(Self::GiveWay(terms, EnsureWorker::Load(Role::Rescuer))),
            Added::SpawnFailed => Next(Self::FallBack(terms)),
        }
    }

    /// A shutdown has come since the first load, which some terms outlast.
    #[inline]
    fn after_shutdown(terms: Terms) -> Onward {
        if terms.delay_termination() {
            Next(Self::Load(terms))
        } else {
            Done(Executed::ShutDown)
        }
    }

    #[inline(always)]
    fn grow(terms: Terms, step: Step<AddWorker, Added>) -> Onward {
        step.nest(
            |inner| Self::Grow(terms, inner),
            |added| Self::after_add(added, terms, Next(Self::Enqueue(terms))),
        )
    }

    #[inline(always)]
    fn overflow(terms: Terms) -> Onward {
        let goal = if terms.delay_termination() {
            Goal::OwnOverflow
        } else {
            Goal::Overflow
        };
        Next(Self::Overflow(terms, AddWorker::Load(goal)))
    }

    #[inline]
    fn saturated(terms: Terms, until: Until) -> Onward {
        match terms {
            Terms::Outside(Policy::Refuse) | Terms::Task(Policy::Refuse) => {
                Done(Executed::Saturated)
            }
            Terms::Outside(Policy::DiscardOldest) | Terms::Task(Policy::DiscardOldest) => {
                Next(Self::Displace)
            }
            Terms::Outside(Policy::Block) => Next(Self::Wait(until)),
            Terms::Guest | Terms::Task(Policy::Block) | Terms::Awaited => {
                Next(Self::WaitOrExceed(terms, until))
            }
            Terms::Due | Terms::Help | Terms::HelpOutside => Next(Self::Exceed(terms)),
        }
    }

    #[inline]
    fn retry(terms: Terms, until: Until) -> Onward {
        match until {
            Until::BelowMax => Next(Self::Load(terms)),
            Until::NoWorkers => Next(Self::FallBack(terms)),
        }
    }
}

impl Machine for Execute {
    type Outcome = Executed;

    #[inline(always)]
    fn effect(self) -> Effect {
        match self {
            Self::Load(_) | Self::FallBack(_) => Effect::Load,
            Self::HandOff(_) => Effect::Push(Admit::IfIdle),
            Self::Enqueue(terms) | Self::FallBackEnqueue(terms) => terms.push(Admit::IfRoom),
            Self::Exceed(terms) => terms.push(Admit::Beyond),
            Self::Displace => Effect::Push(Admit::Displacing),
            Self::Wait(until) => Effect::WaitForRoom(until),
            Self::WaitOrExceed(terms, until) => Effect::WaitOrExceed(terms, until),
            Self::Grow(_, inner) | Self::Overflow(_, inner) => inner.effect(),
            Self::GiveWay(_, inner) | Self::Ensure(inner) => inner.effect(),
        }
    }

    #[inline(always)]
    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load(terms) => {
                let seen = event.loaded()?;
                if seen.is_running() {
                    match (AddWorker::decide(Goal::Task, seen), seen.growth()) {
                        (Next(_), Growth::ThreadsFirst) => Next(Self::HandOff(terms)),
                        (step @ Next(_), Growth::QueueFirst) | (step @ Done(_), _) => {
                            Self::grow(terms, step)
                        }
                    }
                } else if terms.are_accepted(*seen) {
                    // Only the queue knows whether it has closed, so the task must not go past it
                    // to a new worker. `Ensure` starts one if the pool is below its target.
                    Next(Self::Enqueue(terms))
                } else {
                    Done(Executed::ShutDown)
                }
            }
            Self::HandOff(terms) => match event.pushed()? {
                // A taker is bound to this task, so there is nothing to ensure.
                Push::Queued | Push::Displaced => Done(Executed::Accepted),
                Push::Closed => Self::after_shutdown(terms),
                Push::Full => Next(Self::Grow(terms, AddWorker::Load(Goal::Task))),
            },
            Self::Grow(terms, inner) => Self::grow(terms, inner.step(event)?),
            Self::Enqueue(terms) => Self::after_push(event.pushed()?, Self::overflow(terms)),
            Self::Overflow(terms, inner) => inner.step(event)?.nest(
                |inner| Self::Overflow(terms, inner),
                |added| Self::after_add(added, terms, Self::saturated(terms, Until::BelowMax)),
            ),
            Self::GiveWay(terms, inner) => inner.step(event)?.nest(
                |inner| Self::GiveWay(terms, inner),
                |_| Next(Self::Load(terms)),
            ),
            Self::FallBack(terms) => {
                let seen = event.loaded()?;
                if !terms.are_accepted(*seen) {
                    Done(Executed::ShutDown)
                } else if seen.count_is(Comparison::Zero) && terms != Terms::Due {
                    Done(Executed::SpawnFailed)
                } else {
                    Next(Self::FallBackEnqueue(terms))
                }
            }
            Self::FallBackEnqueue(terms) => {
                Self::after_push(event.pushed()?, Self::saturated(terms, Until::NoWorkers))
            }
            Self::Wait(until) => match event.waited()? {
                Wait::GaveUp => Done(Executed::Saturated),
                Wait::Retry | Wait::Exceed => Self::retry(Terms::Outside(Policy::Block), until),
            },
            Self::WaitOrExceed(terms, until) => match event.waited()? {
                Wait::GaveUp => Done(Executed::Saturated),
                Wait::Retry => Self::retry(terms, until),
                Wait::Exceed => Next(Self::Exceed(terms)),
            },
            Self::Exceed(_) | Self::Displace => {
                Self::after_push(event.pushed()?, Done(Executed::Saturated))
            }
            Self::Ensure(inner) => inner
                .step(event)?
                .nest(Self::Ensure, |_| Done(Executed::Accepted)),
        })
    }
}
