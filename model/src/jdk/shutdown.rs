//! `shutdown` and `shutdownNow`.

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::shutdown::Mode;
use ctlpool_core::{Effect as Core, Event, RunState};

use super::{Effect, Machine, Stepped, TryTerminate, done};
use crate::Action;

/// The states of both shutdowns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shutdown {
    /// Take the main lock.
    Lock(Mode),
    /// Stop accepting tasks.
    Advance(Mode),
    /// Interrupt the idle workers. `shutdownNow` interrupts busy ones too, but they will see the
    /// state before they next wait.
    Interrupt(Mode),
    /// Take the queued tasks out.
    Drain,
    /// Release the main lock.
    Unlock,
    /// There may be no worker to end the pool.
    Terminate(TryTerminate),
}

impl Shutdown {
    /// The first state of `shutdown`.
    pub const GRACEFUL: Self = Self::Lock(Mode::Graceful);
    /// The first state of `shutdownNow`.
    pub const NOW: Self = Self::Lock(Mode::Now);
}

impl Machine for Shutdown {
    type Outcome = ();

    fn effect(self) -> Action {
        match self {
            Self::Lock(_) => Effect::Lock.into(),
            Self::Advance(Mode::Graceful | Mode::Finish) => {
                Core::Advance(RunState::Shutdown).into()
            }
            Self::Advance(Mode::Now) => Core::Advance(RunState::Stop).into(),
            Self::Interrupt(_) => Effect::InterruptAll.into(),
            Self::Drain => Core::Drain.into(),
            Self::Unlock => Effect::Unlock.into(),
            Self::Terminate(inner) => inner.effect(),
        }
    }

    fn step(self, event: Event) -> Stepped<Self> {
        match self {
            Self::Lock(mode) => done(event, Next(Self::Advance(mode))),
            Self::Advance(mode) => done(event, Next(Self::Interrupt(mode))),
            Self::Interrupt(Mode::Now) => done(event, Next(Self::Drain)),
            Self::Interrupt(Mode::Graceful | Mode::Finish) | Self::Drain => {
                done(event, Next(Self::Unlock))
            }
            Self::Unlock => done(event, Next(Self::Terminate(TryTerminate::START))),
            Self::Terminate(inner) => Ok(inner.step(event)?.nest(Self::Terminate, Done)),
        }
    }
}
