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
    Until, Wait,
};

/// What a submitter does when the queue is full and the pool cannot grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Policy {
    /// Ends with [`Executed::Saturated`]. The host then rejects, drops or runs the task.
    Refuse,
    /// Waits for room.
    Block,
    /// Takes the place of the oldest waiting task; with none, as `Refuse`.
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

/// The places of `execute`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Execute {
    /// Is the pool running, and below its target?
    Load(Policy),
    /// Under [`Growth::ThreadsFirst`], try an idle worker before a new one.
    HandOff(Policy),
    /// Add a worker, up to the target.
    Grow(Policy, AddWorker),
    /// Queue the task.
    Enqueue(Policy),
    /// The queue is full: add a worker, up to max.
    Overflow(Policy, AddWorker),
    /// Older tasks have no worker: start one for them, then start over. It acts as a rescuer, so
    /// that every count it takes moves a task on. Otherwise, under a lasting refusal, two submitters
    /// could each leave the tasks to the other's count for ever.
    GiveWay(Policy, EnsureWorker),
    /// The spawn failed. Are there workers to queue for? From here on this call never tries for a
    /// worker of its own, or a lasting refusal would make it spin.
    FallBack(Policy),
    /// Queue the task for them.
    FallBackEnqueue(Policy),
    /// Wait for room.
    Wait(Until),
    /// Queue the task in place of the oldest.
    Displace,
    /// The task is queued. The workers that were seen may have left since.
    Ensure(EnsureWorker),
}

type Onward = Step<Execute, Executed>;

impl Execute {
    /// The first place.
    #[inline]
    pub const fn new(policy: Policy) -> Self {
        Self::Load(policy)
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
    fn after_add(added: Added, policy: Policy, if_at_limit: Onward) -> Onward {
        match added {
            Added::Started => Done(Executed::Accepted),
            Added::ShutDown => Done(Executed::ShutDown),
            Added::AtLimit => if_at_limit,
            Added::WouldOvertake => Next(Self::GiveWay(policy, EnsureWorker::Load(Role::Rescuer))),
            Added::SpawnFailed => Next(Self::FallBack(policy)),
        }
    }

    #[inline(always)]
    fn grow(policy: Policy, step: Step<AddWorker, Added>) -> Onward {
        step.nest(
            |inner| Self::Grow(policy, inner),
            |added| Self::after_add(added, policy, Next(Self::Enqueue(policy))),
        )
    }

    #[inline]
    fn saturated(policy: Policy, until: Until) -> Onward {
        match policy {
            Policy::Refuse => Done(Executed::Saturated),
            Policy::Block => Next(Self::Wait(until)),
            Policy::DiscardOldest => Next(Self::Displace),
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
            Self::Enqueue(_) | Self::FallBackEnqueue(_) => Effect::Push(Admit::IfRoom),
            Self::Displace => Effect::Push(Admit::Displacing),
            Self::Wait(until) => Effect::WaitForRoom(until),
            Self::Grow(_, inner) | Self::Overflow(_, inner) => inner.effect(),
            Self::GiveWay(_, inner) | Self::Ensure(inner) => inner.effect(),
        }
    }

    #[inline(always)]
    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load(policy) => {
                let seen = event.loaded()?;
                match (AddWorker::decide(Goal::Task, seen), seen.growth()) {
                    (Next(_), Growth::ThreadsFirst) => Next(Self::HandOff(policy)),
                    (step @ Next(_), Growth::QueueFirst) | (step @ Done(_), _) => {
                        Self::grow(policy, step)
                    }
                }
            }
            Self::HandOff(policy) => match event.pushed()? {
                // A taker is bound to this task, so there is nothing to ensure.
                Push::Queued | Push::Displaced => Done(Executed::Accepted),
                Push::Closed => Done(Executed::ShutDown),
                Push::Full => Next(Self::Grow(policy, AddWorker::Load(Goal::Task))),
            },
            Self::Grow(policy, inner) => Self::grow(policy, inner.step(event)?),
            Self::Enqueue(policy) => Self::after_push(
                event.pushed()?,
                Next(Self::Overflow(policy, AddWorker::Load(Goal::Overflow))),
            ),
            Self::Overflow(policy, inner) => inner.step(event)?.nest(
                |inner| Self::Overflow(policy, inner),
                |added| Self::after_add(added, policy, Self::saturated(policy, Until::BelowMax)),
            ),
            Self::GiveWay(policy, inner) => inner.step(event)?.nest(
                |inner| Self::GiveWay(policy, inner),
                |_| Next(Self::Load(policy)),
            ),
            Self::FallBack(policy) => {
                let seen = event.loaded()?;
                if !seen.is_running() {
                    Done(Executed::ShutDown)
                } else if seen.count_is(Comparison::Zero) {
                    Done(Executed::SpawnFailed)
                } else {
                    Next(Self::FallBackEnqueue(policy))
                }
            }
            Self::FallBackEnqueue(policy) => {
                Self::after_push(event.pushed()?, Self::saturated(policy, Until::NoWorkers))
            }
            Self::Wait(until) => match (event.waited()?, until) {
                (Wait::GaveUp, _) => Done(Executed::Saturated),
                (Wait::Retry, Until::BelowMax) => Next(Self::Load(Policy::Block)),
                (Wait::Retry, Until::NoWorkers) => Next(Self::FallBack(Policy::Block)),
            },
            Self::Displace => Self::after_push(event.pushed()?, Done(Executed::Saturated)),
            Self::Ensure(inner) => inner
                .step(event)?
                .nest(Self::Ensure, |_| Done(Executed::Accepted)),
        })
    }
}
