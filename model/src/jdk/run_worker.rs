//! `runWorker` and `processWorkerExit`.

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::{Comparison, Effect as Core, Event, Run, RunState, Start};

use super::{AddWorker, Effect, GetTask, Goal, Machine, Stepped, TryTerminate, done, is_empty};
use crate::Action;

/// Why a worker ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Exit {
    /// `getTask` had nothing for it.
    Normal,
    /// Its task threw.
    Abrupt,
}

/// The states of a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RunWorker {
    /// Run the current task.
    Run,
    /// Find the next one.
    GetTask(GetTask),
    /// The task threw: give back the count.
    Release,
    /// Take the main lock.
    Lock(Exit),
    /// Leave the worker set.
    Unregister(Exit),
    /// Release the main lock.
    Unlock(Exit),
    /// That may have been the last count.
    Terminate(Exit, TryTerminate),
    /// Is a replacement needed?
    Load(Exit),
    /// There is no worker, and none need stay. Is a task queued?
    CheckQueue,
    /// Start a replacement.
    Replace(AddWorker),
}

impl RunWorker {
    /// The first state of the worker that [`Effect::Start`] started.
    pub const fn new(start: Start) -> Self {
        match start {
            Start::WithTask => Self::Run,
            Start::Idle => Self::GetTask(GetTask::START),
        }
    }
}

impl Machine for RunWorker {
    type Outcome = ();

    fn effect(self) -> Action {
        match self {
            Self::Run => Core::RunTask.into(),
            Self::GetTask(inner) => inner.effect(),
            Self::Release => Core::ReleaseCount.into(),
            Self::Lock(_) => Effect::Lock.into(),
            Self::Unregister(_) => Effect::Unregister.into(),
            Self::Unlock(_) => Effect::Unlock.into(),
            Self::Terminate(_, inner) => inner.effect(),
            Self::Load(_) => Core::Load.into(),
            Self::CheckQueue => Effect::IsEmpty.into(),
            Self::Replace(inner) => inner.effect(),
        }
    }

    fn step(self, event: Event) -> Stepped<Self> {
        let replace = Next(Self::Replace(AddWorker::Load(Goal::Replace)));
        Ok(match self {
            Self::Run => match answer!(event as Ran) {
                Run::Completed => Next(Self::GetTask(GetTask::START)),
                Run::Panicked => Next(Self::Release),
            },
            Self::GetTask(inner) => inner.step(event)?.nest(Self::GetTask, |has_task| {
                Next(if has_task {
                    Self::Run
                } else {
                    Self::Lock(Exit::Normal)
                })
            }),
            Self::Release => done(event, Next(Self::Lock(Exit::Abrupt)))?,
            Self::Lock(exit) => done(event, Next(Self::Unregister(exit)))?,
            Self::Unregister(exit) => done(event, Next(Self::Unlock(exit)))?,
            Self::Unlock(exit) => done(event, Next(Self::Terminate(exit, TryTerminate::START)))?,
            Self::Terminate(exit, inner) => inner.step(event)?.nest(
                |inner| Self::Terminate(exit, inner),
                |()| Next(Self::Load(exit)),
            ),
            Self::Load(exit) => {
                let seen = answer!(event as Loaded);
                // Below core, a count is expendable only if core workers time out.
                let below_minimum =
                    seen.count_is(Comparison::BelowCore) && !seen.count_is(Comparison::Expendable);
                if seen.run_state() >= RunState::Stop {
                    Done(())
                } else if exit == Exit::Abrupt || below_minimum {
                    replace
                } else if seen.count_is(Comparison::Zero) {
                    Next(Self::CheckQueue)
                } else {
                    Done(())
                }
            }
            Self::CheckQueue if is_empty(event)? => Done(()),
            Self::CheckQueue => replace,
            Self::Replace(inner) => inner.step(event)?.nest(Self::Replace, |_| Done(())),
        })
    }
}
