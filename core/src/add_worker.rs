//! Java's `addWorker`: the CAS loop on the count, then the spawn.
//!
//! The CAS is the commit. Java looks at the state again afterwards and may back out, which strands
//! any task that was queued on the strength of that permit. Here a worker that has one always
//! starts.
//!
//! ```
//! use ctlpool_core::add_worker::Goal;
//! use ctlpool_core::*;
//!
//! let seen = Seen::new(Ctl::new(RunState::Running, 1).unwrap(), Sizes::new(1, 2)?);
//! let load = AddWorker::Load(Goal::Overflow);
//! let reserve = load.step(Event::Loaded(seen))?.next().unwrap();
//! assert_eq!(reserve.step(Event::Swapped(Swap::Lost))?, Step::Next(load));
//! let spawn = reserve.step(Event::Swapped(Swap::Won))?.next().unwrap();
//! assert_eq!(spawn.step(Event::Spawned(Spawn::Started))?, Step::Done(Added::Started));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::Step::{Done, Next};
use crate::ensure_worker::EnsureWorker;
use crate::{
    Cas, Change, Comparison, Effect, Event, Machine, Peek, RunState, Seen, Spawn, Start, Step,
    Stepped, Swap,
};

/// What the worker is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(hidden)]
pub enum Goal {
    /// The submitted task, before it tries the queue. Up to the target.
    Task,
    /// The submitted task, which the queue refused. Up to max.
    Overflow,
    /// As `Overflow`, also after a shutdown. For a submitter that keeps the pool from terminating.
    OwnOverflow,
    /// Tasks to come. Up to core.
    Prestart,
    /// Work that waits outside the queue. Up to max.
    Surplus,
}

impl Goal {
    #[inline]
    const fn limit(self) -> Comparison {
        match self {
            Self::Task => Comparison::BelowTarget,
            Self::Overflow | Self::OwnOverflow | Self::Surplus => Comparison::BelowMax,
            Self::Prestart => Comparison::BelowCore,
        }
    }

    /// The last run state in which the worker may be added.
    #[inline]
    const fn latest(self) -> RunState {
        match self {
            Self::Task | Self::Overflow | Self::Prestart | Self::Surplus => RunState::Running,
            Self::OwnOverflow => RunState::Shutdown,
        }
    }

    #[inline]
    const fn start(self) -> Start {
        match self {
            Self::Task | Self::Overflow | Self::OwnOverflow => Start::WithTask,
            Self::Prestart | Self::Surplus => Start::Idle,
        }
    }
}

/// How `addWorker` ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Added {
    /// A worker will run.
    Started,
    /// The pool has as many workers as the goal allows.
    AtLimit,
    /// The pool is shut down.
    ShutDown,
    /// The pool's only worker would run the submitted task ahead of queued ones.
    WouldOvertake,
    /// The host could not start the worker. Its permit is given back.
    SpawnFailed,
}

/// The states of `addWorker`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AddWorker {
    /// Is the pool running, and below the limit?
    #[doc(hidden)]
    Load(Goal),
    /// There is no worker. Did the last one leave tasks that must start first?
    #[doc(hidden)]
    CheckOrder(Goal),
    /// Take a permit.
    #[doc(hidden)]
    Reserve(Goal),
    /// Announce for an idle worker, so that it can be handed a task at once.
    #[doc(hidden)]
    Announce,
    /// Start the worker.
    #[doc(hidden)]
    Spawn(Start),
    /// It did not start: undo, and look after tasks that counted on it.
    #[doc(hidden)]
    Recover(EnsureWorker),
}

impl AddWorker {
    /// The first state of Java's `prestartCoreThread`.
    pub const fn prestart() -> Self {
        Self::Load(Goal::Prestart)
    }

    /// As [`prestart`](Self::prestart), up to max. For a host whose scopes keep their own backlog, when that
    /// reaches the bound.
    pub const fn surplus() -> Self {
        Self::Load(Goal::Surplus)
    }

    /// The step from [`Load`](Self::Load), for a caller that has just loaded.
    #[inline(always)]
    pub(crate) fn decide(goal: Goal, seen: &Seen) -> Step<Self, Added> {
        if seen.run_state() > goal.latest() {
            Done(Added::ShutDown)
        } else if !seen.count_is(goal.limit()) {
            Done(Added::AtLimit)
        } else if goal.start() == Start::WithTask && seen.count_is(Comparison::Zero) {
            Next(Self::CheckOrder(goal))
        } else {
            Next(Self::Reserve(goal))
        }
    }
}

impl Machine for AddWorker {
    type Outcome = Added;

    #[inline]
    fn effect(self) -> Effect {
        match self {
            Self::Load(_) => Effect::Load,
            Self::CheckOrder(_) => Effect::Peek,
            Self::Reserve(goal) => Effect::Cas(Cas {
                change: Change::AddWorker,
                earliest: RunState::Running,
                latest: goal.latest(),
                count: goal.limit(),
            }),
            Self::Announce => Effect::Announce,
            Self::Spawn(start) => Effect::Spawn(start),
            Self::Recover(inner) => inner.effect(),
        }
    }

    #[inline]
    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load(goal) => Self::decide(goal, event.loaded()?),
            Self::CheckOrder(goal) => match event.peeked()? {
                Peek::Empty | Peek::Drained => Next(Self::Reserve(goal)),
                Peek::Covered | Peek::Backlog => Done(Added::WouldOvertake),
            },
            Self::Reserve(goal) => match (event.swapped()?, goal.start()) {
                (Swap::Lost | Swap::Held, _) => Next(Self::Load(goal)),
                (Swap::Won, Start::WithTask) => Next(Self::Spawn(Start::WithTask)),
                (Swap::Won, Start::Idle) => Next(Self::Announce),
            },
            Self::Announce => event.done(Next(Self::Spawn(Start::Idle)))?,
            Self::Spawn(start) => match (event.spawned()?, start) {
                (Spawn::Started, _) => Done(Added::Started),
                (Spawn::Refused, Start::WithTask) => Next(Self::Recover(EnsureWorker::Release)),
                (Spawn::Refused, Start::Idle) => Next(Self::Recover(EnsureWorker::Withdraw)),
            },
            Self::Recover(inner) => inner
                .step(event)?
                .nest(Self::Recover, |_| Done(Added::SpawnFailed)),
        })
    }
}
