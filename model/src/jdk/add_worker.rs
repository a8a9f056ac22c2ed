//! `addWorker` and `addWorkerFailed`.

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::{Cas, Change, Comparison, Effect as Core, Event, RunState, Spawn, Start, Swap};

use super::{Effect, Machine, MainLock, Stepped, TryTerminate, done, is_empty};
use crate::Action;

/// The arguments of `addWorker`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Goal {
    /// The submitted task, up to core.
    Core,
    /// The submitted task, up to max.
    Overflow,
    /// No task, up to core.
    Prestart,
    /// No task, up to max.
    Replace,
}

impl Goal {
    const fn limit(self) -> Comparison {
        match self {
            Self::Core | Self::Prestart => Comparison::BelowCore,
            Self::Overflow | Self::Replace => Comparison::BelowMax,
        }
    }

    const fn start(self) -> Start {
        match self {
            Self::Core | Self::Overflow => Start::WithTask,
            Self::Prestart | Self::Replace => Start::Idle,
        }
    }
}

/// The last run state in which such a worker may be added.
const fn latest(start: Start) -> RunState {
    match start {
        Start::WithTask => RunState::Running,
        Start::Idle => RunState::Shutdown,
    }
}

/// The states of `addWorker`. It returns whether a worker started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AddWorker {
    /// Do the state and the count allow a worker?
    Load(Goal),
    /// The pool is shut down. Is there a task left for the worker?
    CheckQueue(Goal),
    /// Take a permit.
    Reserve(Goal),
    /// Call the thread factory.
    NewThread(Start),
    /// Take the main lock.
    Lock(Start),
    /// Look at the state again. Backing out here is fault A.
    Recheck(Start),
    /// Add the worker to the set.
    Register(Start),
    /// Release the main lock.
    Unlock(Start),
    /// Start the thread.
    Start(Start),
    /// The recheck failed: release the main lock.
    BackOut,
    /// `addWorkerFailed`: take the main lock.
    FailedLock,
    /// Give the permit back. Not looking after queued tasks here is fault B.
    FailedRelease,
    /// That may have been the last count.
    FailedTerminate(TryTerminate),
    /// Release the main lock.
    FailedUnlock,
}

impl AddWorker {
    /// The first state of `prestartCoreThread`.
    pub const fn prestart() -> Self {
        Self::Load(Goal::Prestart)
    }
}

impl Machine for AddWorker {
    type Outcome = bool;

    fn effect(self) -> Action {
        match self {
            Self::Load(_) | Self::Recheck(_) => Core::Load.into(),
            Self::CheckQueue(_) => Effect::IsEmpty.into(),
            Self::Reserve(goal) => Action::Core(Core::Cas(Cas {
                change: Change::AddWorker,
                earliest: RunState::Running,
                latest: latest(goal.start()),
                count: goal.limit(),
            })),
            Self::NewThread(_) => Effect::NewThread.into(),
            Self::Lock(_) | Self::FailedLock => Effect::Lock.into(),
            Self::Register(_) => Effect::Register.into(),
            Self::Unlock(_) | Self::BackOut | Self::FailedUnlock => Effect::Unlock.into(),
            Self::Start(start) => Effect::Start(start).into(),
            Self::FailedRelease => Core::ReleaseCount.into(),
            Self::FailedTerminate(inner) => inner.effect(),
        }
    }

    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load(goal) => {
                let seen = answer!(event as Loaded);
                if seen.run_state() > latest(goal.start()) || !seen.count_is(goal.limit()) {
                    Done(false)
                } else if seen.is_running() {
                    Next(Self::Reserve(goal))
                } else {
                    Next(Self::CheckQueue(goal))
                }
            }
            Self::CheckQueue(_) if is_empty(event)? => Done(false),
            Self::CheckQueue(goal) => Next(Self::Reserve(goal)),
            Self::Reserve(goal) => match answer!(event as Swapped) {
                Swap::Won => Next(Self::NewThread(goal.start())),
                Swap::Lost | Swap::Held => Next(Self::Load(goal)),
            },
            Self::NewThread(start) => match answer!(event as Spawned) {
                Spawn::Started => Next(Self::Lock(start)),
                Spawn::Refused => Next(Self::FailedLock),
            },
            Self::Lock(start) => done(event, Next(Self::Recheck(start)))?,
            Self::Recheck(start) => {
                if answer!(event as Loaded).run_state() <= latest(start) {
                    Next(Self::Register(start))
                } else {
                    Next(Self::BackOut)
                }
            }
            Self::Register(start) => done(event, Next(Self::Unlock(start)))?,
            Self::Unlock(start) => done(event, Next(Self::Start(start)))?,
            Self::Start(_) => done(event, Done(true))?,
            Self::BackOut => done(event, Next(Self::FailedLock))?,
            Self::FailedLock => done(event, Next(Self::FailedRelease))?,
            Self::FailedRelease => done(
                event,
                Next(Self::FailedTerminate(TryTerminate::Load(MainLock::Held))),
            )?,
            Self::FailedTerminate(inner) => inner
                .step(event)?
                .nest(Self::FailedTerminate, |()| Next(Self::FailedUnlock)),
            Self::FailedUnlock => done(event, Done(false))?,
        })
    }
}
