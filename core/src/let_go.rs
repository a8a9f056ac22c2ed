//! Ending what has kept the pool from terminating: a hold or a deferral.
//!
//! ```
//! use ctlpool_core::*;
//!
//! assert_eq!(LetGo::DEFERRAL.effect(), Effect::EndDeferral);
//! assert_eq!(LetGo::DEFERRAL.step(Event::Done)?, Step::Next(LetGo::Terminate(TryTerminate::START)));
//! # Ok::<(), WrongEvent>(())
//! ```

use crate::Step::{Done, Next};
use crate::{Effect, Event, Machine, Stepped, TryTerminate};

/// The states of letting go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LetGo {
    /// Run this thread's last hook, and end its hold.
    #[doc(hidden)]
    Hold,
    /// A deferred task has been submitted, or never will be.
    #[doc(hidden)]
    Deferral,
    /// That may have been all that the pool was waiting for.
    #[doc(hidden)]
    Terminate(TryTerminate),
}

impl LetGo {
    /// The first state after a task that [`Defer`](crate::Defer) accepted.
    pub const DEFERRAL: Self = Self::Deferral;
}

impl Machine for LetGo {
    type Outcome = ();

    #[inline]
    fn effect(self) -> Effect {
        match self {
            Self::Hold => Effect::EndHold,
            Self::Deferral => Effect::EndDeferral,
            Self::Terminate(inner) => inner.effect(),
        }
    }

    #[inline]
    fn step(self, event: Event) -> Stepped<Self> {
        match self {
            Self::Hold | Self::Deferral => event.done(Next(Self::Terminate(TryTerminate::START))),
            Self::Terminate(inner) => Ok(inner.step(event)?.nest(Self::Terminate, Done)),
        }
    }
}
