//! Java's `runWorker`: the whole life of a worker. Unlike in Java, a panic does not end it.
//!
//! ```
//! use ctlpool_core::*;
//!
//! let worker = RunWorker::new(Start::WithTask);
//! assert_eq!(worker.effect(), Effect::RunTask);
//! assert_eq!(worker.step(Event::Ran(Run::Panicked)), worker.step(Event::Ran(Run::Completed)));
//! ```

use crate::Step::{Done, Next};
use crate::ensure_worker::{EnsureWorker, Ensured, Role};
use crate::get_task::{GetTask, Got};
use crate::{Effect, Event, LetGo, Machine, Patience, Start, Stepped};

/// The states of a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RunWorker {
    /// Run the current task.
    #[doc(hidden)]
    Run,
    /// Find the next one.
    #[doc(hidden)]
    GetTask(GetTask),
    /// It has given back its permit, but a submitter may have relied on it.
    #[doc(hidden)]
    Retired(EnsureWorker),
    /// The pool is ending: give back the permit.
    #[doc(hidden)]
    Release,
    /// It has left for good: end the hold that it started with.
    #[doc(hidden)]
    Exit(LetGo),
}

impl RunWorker {
    /// The first state of the worker that [`Effect::Spawn`] asked for.
    #[inline]
    pub const fn new(start: Start) -> Self {
        match start {
            Start::WithTask => Self::Run,
            // It is a taker already, and has not loaded `ctl` to know how long it may wait.
            Start::Idle => Self::GetTask(GetTask::Take(Patience::Poll)),
        }
    }
}

impl Machine for RunWorker {
    type Outcome = ();

    #[inline(always)]
    fn effect(self) -> Effect {
        match self {
            Self::Run => Effect::RunTask,
            Self::GetTask(inner) => inner.effect(),
            Self::Retired(inner) => inner.effect(),
            Self::Release => Effect::ReleaseCount,
            Self::Exit(inner) => inner.effect(),
        }
    }

    #[inline(always)]
    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Run => event.ran().map(|_| Next(Self::GetTask(GetTask::START)))?,
            Self::GetTask(inner) => inner.step(event)?.nest(Self::GetTask, |got| match got {
                Got::Task => Next(Self::Run),
                Got::Retired => Next(Self::Retired(EnsureWorker::Load(Role::Retiree))),
                Got::Dismissed => Next(Self::Release),
            }),
            Self::Retired(inner) => {
                inner
                    .step(event)?
                    .nest(Self::Retired, |ensured| match ensured {
                        Ensured::Rehired => Next(Self::GetTask(GetTask::START)),
                        Ensured::Settled => Next(Self::Exit(LetGo::Hold)),
                    })
            }
            Self::Release => event.done(Next(Self::Retired(EnsureWorker::Load(Role::Retiree))))?,
            Self::Exit(inner) => inner.step(event)?.nest(Self::Exit, Done),
        })
    }
}
