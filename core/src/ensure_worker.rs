//! See that waiting tasks have a worker. It stands for Java's `processWorkerExit` and for the
//! recheck in `execute`.
//!
//! A thread that adds a task then reads the count, and a thread that gives back a permit then looks
//! at the queue. So if the two race, at least one sees what the other did. This goes on during
//! [`RunState::Shutdown`], whose queued tasks must still run.
//!
//! ```
//! use ctlpool_core::ensure_worker::{EnsureWorker, Ensured, Role};
//! use ctlpool_core::*;
//!
//! // The last worker has just retired, and a task came in meanwhile: it takes its permit again.
//! let seen = Seen::new(Ctl::new(RunState::Shutdown, 0).unwrap(), Sizes::new(0, 1)?);
//! let peek = EnsureWorker::Load(Role::Retiree).step(Event::Loaded(seen))?.next().unwrap();
//! let reserve = peek.step(Event::Peeked(Peek::Backlog))?.next().unwrap();
//! assert_eq!(reserve.step(Event::Swapped(Swap::Won))?, Step::Done(Ensured::Rehired));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::Step::{Done, Next};
use crate::{
    Cas, Change, Comparison, Effect, Event, Machine, Patience, Peek, RunState, Spawn, Start, Step,
    Stepped, Swap, Take, TryTerminate,
};

/// Why a thread is looking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// It has queued a task, so it starts at most one worker.
    Submitter,
    /// It has changed the sizes, so it starts as many as are needed.
    Resizer,
    /// It is a worker that has given back its permit, so it can take the work itself.
    Retiree,
    /// Its spawn has failed, or it has found tasks with no worker. It acts only if there is no
    /// worker at all, and runs a task itself if none will start.
    Rescuer,
}

impl Role {
    #[inline]
    const fn acts_if(self) -> Comparison {
        match self {
            Self::Submitter | Self::Resizer | Self::Retiree => Comparison::BelowTarget,
            Self::Rescuer => Comparison::Zero,
        }
    }

    #[inline]
    const fn finish(self) -> Step<EnsureWorker, Ensured> {
        match self {
            // A retiree tries to terminate once its last hook has run.
            Self::Submitter | Self::Resizer | Self::Retiree => Done(Ensured::Settled),
            // The permit that it gave back may have been the last.
            Self::Rescuer => Next(EnsureWorker::Terminate(TryTerminate::START)),
        }
    }
}

/// How the look ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ensured {
    /// This thread has nothing more to do for the queue.
    Settled,
    /// The retiree holds a permit again, and must go back to work.
    Rehired,
}

/// The states of the look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EnsureWorker {
    /// Is the pool short of workers?
    Load(Role),
    /// Does a task wait?
    Peek(Role),
    /// Take a permit.
    Reserve(Role),
    /// Announce for the new worker, so that the next look counts its task as covered.
    Announce(Role),
    /// Start it.
    Spawn(Role),
    /// It did not start: take back its announcement.
    Withdraw,
    /// It did not start, and there is no other: take a task instead.
    Poll,
    /// Run one task only. Running all could keep this caller for ever.
    Run,
    /// Give back the permit of a worker that did not start.
    Release,
    /// End the pool, if that was its last permit.
    Terminate(TryTerminate),
}

impl Machine for EnsureWorker {
    type Outcome = Ensured;

    #[inline(always)]
    fn effect(self) -> Effect {
        match self {
            Self::Load(_) => Effect::Load,
            Self::Peek(_) => Effect::Peek,
            Self::Reserve(role) => Effect::Cas(Cas {
                change: Change::AddWorker,
                earliest: RunState::Running,
                latest: RunState::Shutdown,
                count: role.acts_if(),
            }),
            Self::Announce(_) => Effect::Announce,
            Self::Spawn(_) => Effect::Spawn(Start::Idle),
            Self::Withdraw => Effect::Withdraw,
            Self::Poll => Effect::Take(Patience::Poll),
            Self::Run => Effect::RunTask,
            Self::Release => Effect::ReleaseCount,
            Self::Terminate(inner) => inner.effect(),
        }
    }

    #[inline(always)]
    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load(role) => {
                let seen = event.loaded()?;
                if seen.run_state() < RunState::Stop && seen.count_is(role.acts_if()) {
                    Next(Self::Peek(role))
                } else {
                    role.finish()
                }
            }
            Self::Peek(role) => match event.peeked()? {
                Peek::Backlog => Next(Self::Reserve(role)),
                Peek::Drained | Peek::Empty | Peek::Covered => role.finish(),
            },
            Self::Reserve(role) => match (event.swapped()?, role) {
                (Swap::Lost | Swap::Held, _) => Next(Self::Load(role)),
                (Swap::Won, Role::Retiree) => Done(Ensured::Rehired),
                (Swap::Won, Role::Submitter | Role::Resizer | Role::Rescuer) => {
                    Next(Self::Announce(role))
                }
            },
            Self::Announce(role) => event.done(Next(Self::Spawn(role)))?,
            Self::Spawn(role) => match event.spawned()? {
                Spawn::Started if role == Role::Resizer => Next(Self::Load(role)),
                Spawn::Started => Done(Ensured::Settled),
                Spawn::Refused if role == Role::Rescuer => Next(Self::Poll),
                Spawn::Refused => Next(Self::Withdraw),
            },
            Self::Withdraw => event.done(Next(Self::Release))?,
            Self::Poll => match event.took()? {
                Take::Task => Next(Self::Run),
                Take::Empty | Take::TimedOut | Take::Closed => Next(Self::Release),
            },
            Self::Run => event.ran().map(|_| Next(Self::Release))?,
            Self::Release => event.done(Next(Self::Load(Role::Rescuer)))?,
            Self::Terminate(inner) => inner
                .step(event)?
                .nest(Self::Terminate, |()| Done(Ensured::Settled)),
        })
    }
}
