//! Java's `shutdown` and `shutdownNow`.
//!
//! Closing the queue does the work of Java's interrupts and of its recheck after an offer: it wakes
//! every idle worker, and no push can land behind it. The state advances first, so a thread that
//! finds the queue closed also finds the pool shut down.
//!
//! ```
//! use ctlpool_core::*;
//!
//! let advance = Shutdown::GRACEFUL;
//! assert_eq!(advance.effect(), Effect::Advance(RunState::Shutdown));
//! assert_eq!(advance.step(Event::Done)?.next().unwrap().effect(), Effect::Close);
//! # Ok::<(), WrongEvent>(())
//! ```

use crate::Step::{Done, Next};
use crate::{Effect, Event, Machine, RunState, Stepped, TryTerminate};

/// What becomes of the queued tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    /// They run.
    Graceful,
    /// They are handed back.
    Now,
}

/// The places of both shutdowns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shutdown {
    /// Stop accepting tasks.
    Advance(Mode),
    /// Shut out the submitters that saw the pool running.
    Close(Mode),
    /// Take the queued tasks out.
    Drain,
    /// There may be no worker to end the pool.
    Terminate(TryTerminate),
}

impl Shutdown {
    /// The first place of `shutdown`.
    pub const GRACEFUL: Self = Self::Advance(Mode::Graceful);
    /// The first place of `shutdownNow`.
    pub const NOW: Self = Self::Advance(Mode::Now);
}

impl Machine for Shutdown {
    type Outcome = ();

    #[inline]
    fn effect(self) -> Effect {
        match self {
            Self::Advance(Mode::Graceful) => Effect::Advance(RunState::Shutdown),
            Self::Advance(Mode::Now) => Effect::Advance(RunState::Stop),
            Self::Close(_) => Effect::Close,
            Self::Drain => Effect::Drain,
            Self::Terminate(inner) => inner.effect(),
        }
    }

    #[inline]
    fn step(self, event: Event) -> Stepped<Self> {
        match self {
            Self::Advance(mode) => event.done(Next(Self::Close(mode))),
            Self::Close(Mode::Now) => event.done(Next(Self::Drain)),
            Self::Close(Mode::Graceful) | Self::Drain => {
                event.done(Next(Self::Terminate(TryTerminate::START)))
            }
            Self::Terminate(inner) => Ok(inner.step(event)?.nest(Self::Terminate, Done)),
        }
    }
}
