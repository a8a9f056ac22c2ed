//! Java's `setCorePoolSize` and its kin: what follows once the host has stored new [`Sizes`].
//!
//! ```
//! use ctlpool_core::*;
//!
//! assert_eq!(Resize::START.effect(), Effect::Wake);
//! let top_up = Resize::START.step(Event::Done)?.next().unwrap();
//! // Core has risen to 4, so look for tasks that a second worker could take.
//! let seen = Seen::new(Ctl::new(RunState::Running, 1).unwrap(), Sizes::new(4, 4)?);
//! assert_eq!(top_up.step(Event::Loaded(seen))?.next().unwrap().effect(), Effect::Peek);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Sizes`]: crate::Sizes

use crate::Step::{Done, Next};
use crate::ensure_worker::{EnsureWorker, Role};
use crate::{Effect, Event, Machine, Stepped};

/// The states of a resize.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resize {
    /// Idle workers may now be surplus, and blocked submitters may now grow the pool.
    #[doc(hidden)]
    Wake,
    /// Start workers for the backlog.
    #[doc(hidden)]
    TopUp(EnsureWorker),
}

impl Resize {
    /// The first state.
    pub const START: Self = Self::Wake;
}

impl Machine for Resize {
    type Outcome = ();

    #[inline]
    fn effect(self) -> Effect {
        match self {
            Self::Wake => Effect::Wake,
            Self::TopUp(inner) => inner.effect(),
        }
    }

    #[inline]
    fn step(self, event: Event) -> Stepped<Self> {
        match self {
            Self::Wake => event.done(Next(Self::TopUp(EnsureWorker::Load(Role::Resizer)))),
            Self::TopUp(inner) => Ok(inner.step(event)?.nest(Self::TopUp, |_| Done(()))),
        }
    }
}
