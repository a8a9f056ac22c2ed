//! `tryTerminate`, with the interrupt that it passes from one idle worker to the next.

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::{Cas, Change, Comparison, Effect as Core, Event, RunState, Step, Swap};

use super::{Effect, Machine, Stepped, done, is_empty};
use crate::Action;

/// Whether the caller has the main lock. It is reentrant, so such a caller skips the locking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MainLock {
    /// It has.
    Held,
    /// It has not.
    NotHeld,
}

/// The states of `tryTerminate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TryTerminate {
    /// Is the pool shut down?
    Load(MainLock),
    /// Is the queue empty? There are workers.
    CheckToInterrupt(MainLock),
    /// Take the main lock.
    LockToInterrupt,
    /// Interrupt one worker, which will call `tryTerminate` in turn.
    Interrupt(MainLock),
    /// Is the queue empty? There is no worker.
    CheckToTidy(MainLock),
    /// Take the main lock.
    LockToTidy,
    /// Claim the termination.
    Tidy(MainLock),
    /// The CAS was lost: release the main lock and start over.
    UnlockToRetry,
    /// Run the hook.
    Hook(MainLock),
    /// Publish the last state.
    Finish(MainLock),
    /// Release the main lock.
    Unlock,
}

impl TryTerminate {
    /// The first state, for a caller without the main lock.
    pub const START: Self = Self::Load(MainLock::NotHeld);

    const fn interrupt(lock: MainLock) -> Step<Self, ()> {
        match lock {
            MainLock::Held => Next(Self::Interrupt(lock)),
            MainLock::NotHeld => Next(Self::LockToInterrupt),
        }
    }

    const fn tidy(lock: MainLock) -> Step<Self, ()> {
        match lock {
            MainLock::Held => Next(Self::Tidy(lock)),
            MainLock::NotHeld => Next(Self::LockToTidy),
        }
    }

    const fn leave(lock: MainLock) -> Step<Self, ()> {
        match lock {
            MainLock::Held => Done(()),
            MainLock::NotHeld => Next(Self::Unlock),
        }
    }
}

impl Machine for TryTerminate {
    type Outcome = ();

    fn effect(self) -> Action {
        match self {
            Self::Load(_) => Core::Load.into(),
            Self::CheckToInterrupt(_) | Self::CheckToTidy(_) => Effect::IsEmpty.into(),
            Self::LockToInterrupt | Self::LockToTidy => Effect::Lock.into(),
            Self::Interrupt(_) => Effect::InterruptOne.into(),
            Self::Tidy(_) => Action::Core(Core::Cas(Cas {
                change: Change::Tidy,
                earliest: RunState::Shutdown,
                latest: RunState::Stop,
                count: Comparison::Zero,
            })),
            Self::Hook(_) => Core::OnTerminated.into(),
            Self::Finish(_) => Core::Advance(RunState::Terminated).into(),
            Self::UnlockToRetry | Self::Unlock => Effect::Unlock.into(),
        }
    }

    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load(lock) => {
                let seen = answer!(event as Loaded);
                match (seen.run_state(), seen.count_is(Comparison::Zero)) {
                    (RunState::Running | RunState::Tidying | RunState::Terminated, _) => Done(()),
                    (RunState::Shutdown, false) => Next(Self::CheckToInterrupt(lock)),
                    (RunState::Shutdown, true) => Next(Self::CheckToTidy(lock)),
                    (RunState::Stop, false) => Self::interrupt(lock),
                    (RunState::Stop, true) => Self::tidy(lock),
                }
            }
            Self::CheckToInterrupt(lock) if is_empty(event)? => Self::interrupt(lock),
            Self::CheckToTidy(lock) if is_empty(event)? => Self::tidy(lock),
            Self::CheckToInterrupt(_) | Self::CheckToTidy(_) => Done(()),
            Self::LockToInterrupt => done(event, Next(Self::Interrupt(MainLock::NotHeld)))?,
            Self::LockToTidy => done(event, Next(Self::Tidy(MainLock::NotHeld)))?,
            Self::Tidy(lock) => match (answer!(event as Swapped), lock) {
                (Swap::Won, _) => Next(Self::Hook(lock)),
                (Swap::Lost | Swap::Held, MainLock::Held) => Next(Self::Load(lock)),
                (Swap::Lost | Swap::Held, MainLock::NotHeld) => Next(Self::UnlockToRetry),
            },
            Self::UnlockToRetry => done(event, Next(Self::START))?,
            Self::Hook(lock) => done(event, Next(Self::Finish(lock)))?,
            Self::Interrupt(lock) | Self::Finish(lock) => done(event, Self::leave(lock))?,
            Self::Unlock => done(event, Done(()))?,
        })
    }
}
