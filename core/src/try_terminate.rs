//! Java's `tryTerminate`: end a pool that is shut down and has no worker or task left.
//!
//! It follows every close, every removal from the queue, and the end of every permit, hold and
//! deferral, so whoever makes the last of the conditions true also sees them all.
//!
//! ```
//! use ctlpool_core::*;
//!
//! let seen = Seen::new(Ctl::new(RunState::Shutdown, 0).unwrap(), Sizes::new(1, 1)?);
//! let peek = TryTerminate::START.step(Event::Loaded(seen))?.next().unwrap();
//! // Empty is not enough: until the queue is closed, a push may still land.
//! assert_eq!(peek.step(Event::Peeked(Peek::Empty))?, Step::Done(()));
//! assert_eq!(peek.step(Event::Peeked(Peek::Drained))?, Step::Next(TryTerminate::Tidy));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::Step::{Done, Next};
use crate::{Cas, Change, Comparison, Effect, Event, Machine, Peek, RunState, Stepped, Swap};

/// The states of `tryTerminate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TryTerminate {
    /// Is the pool shut down, with no worker?
    #[doc(hidden)]
    Load,
    /// The pool is finishing, and may have run out of tasks.
    #[doc(hidden)]
    CloseIfIdle,
    /// As `Load`, after that.
    #[doc(hidden)]
    Reload,
    /// Is the queue closed and empty?
    #[doc(hidden)]
    Peek,
    /// Claim the termination. One thread wins. The swap is guarded because the word may have
    /// changed and changed back, and left a task or a hook behind.
    #[doc(hidden)]
    Tidy,
    /// Run the hook.
    #[doc(hidden)]
    Hook,
    /// Publish the last state.
    #[doc(hidden)]
    Finish,
}

impl TryTerminate {
    /// The first state.
    pub const START: Self = Self::Load;
}

impl Machine for TryTerminate {
    type Outcome = ();

    #[inline]
    fn effect(self) -> Effect {
        match self {
            Self::Load | Self::Reload => Effect::Load,
            Self::CloseIfIdle => Effect::CloseIfIdle,
            Self::Peek => Effect::Peek,
            Self::Tidy => Effect::GuardedCas(Cas {
                change: Change::Tidy,
                earliest: RunState::Shutdown,
                latest: RunState::Stop,
                count: Comparison::Zero,
            }),
            Self::Hook => Effect::OnTerminated,
            Self::Finish => Effect::Advance(RunState::Terminated),
        }
    }

    #[inline]
    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load | Self::Reload => {
                let seen = event.loaded()?;
                let ending = matches!(seen.run_state(), RunState::Shutdown | RunState::Stop);
                if ending && seen.is_finishing() && self == Self::Load {
                    Next(Self::CloseIfIdle)
                } else if ending && seen.count_is(Comparison::Zero) {
                    Next(Self::Peek)
                } else {
                    Done(())
                }
            }
            Self::CloseIfIdle => event.done(Next(Self::Reload))?,
            Self::Peek => match event.peeked()? {
                Peek::Drained => Next(Self::Tidy),
                Peek::Empty | Peek::Covered | Peek::Backlog => Done(()),
            },
            Self::Tidy => match event.swapped()? {
                Swap::Won => Next(Self::Hook),
                Swap::Lost => Next(Self::Reload),
                Swap::Held => Done(()),
            },
            Self::Hook => event.done(Next(Self::Finish))?,
            Self::Finish => event.done(Done(()))?,
        })
    }
}
