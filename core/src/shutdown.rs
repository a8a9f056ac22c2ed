//! Java's `shutdown` and `shutdownNow`, and a third way to end that lets tasks go on submitting.
//!
//! Closing the queue does the work of Java's interrupts and of its recheck after an offer: it wakes
//! every idle worker, and no push can land behind it. The state advances first, so a thread that
//! finds the queue closed also finds the pool shut down.
//!
//! A pool that *finishes* leaves its queue open. The run state refuses outsiders, while its own tasks
//! submit and its workers come and go as before. Whoever finds it idle closes the queue.
//!
//! ```
//! use ctlpool_core::*;
//!
//! let advance = Shutdown::GRACEFUL.step(Event::Done)?.next().unwrap();
//! assert_eq!(advance.effect(), Effect::Advance(RunState::Shutdown));
//! assert_eq!(advance.step(Event::Done)?.next().unwrap().effect(), Effect::Close);
//! # Ok::<(), WrongEvent>(())
//! ```

use crate::Step::{Done, Next};
use crate::{Effect, Event, LetGo, Machine, RunState, Stepped};

/// What becomes of the queued tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(hidden)]
pub enum Mode {
    /// They run.
    Graceful,
    /// They are handed back.
    Now,
    /// They run, and so do all that they submit.
    Finish,
}

/// The states of every shutdown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shutdown {
    /// This call may owe the shutdown hook, and no other may end the pool before that has run.
    #[doc(hidden)]
    Hold(Mode),
    /// Stop accepting tasks.
    #[doc(hidden)]
    Advance(Mode),
    /// Shut out the submitters that saw the pool running.
    #[doc(hidden)]
    Close(Mode),
    /// Make the idle workers see that the pool is finishing.
    #[doc(hidden)]
    Wake,
    /// Take the queued tasks out.
    #[doc(hidden)]
    Drain,
    /// Run the hook. There may then be no worker to end the pool.
    #[doc(hidden)]
    Exit(LetGo),
}

impl Shutdown {
    /// The first state of `shutdown`.
    pub const GRACEFUL: Self = Self::Hold(Mode::Graceful);
    /// The first state of `shutdownNow`.
    pub const NOW: Self = Self::Hold(Mode::Now);
    /// The first state of finishing, once the host has stored
    /// [`Sizes::finishing`](crate::Sizes::finishing).
    pub const FINISH: Self = Self::Hold(Mode::Finish);
}

impl Machine for Shutdown {
    type Outcome = ();

    #[inline]
    fn effect(self) -> Effect {
        match self {
            Self::Hold(_) => Effect::Hold,
            Self::Advance(Mode::Graceful | Mode::Finish) => Effect::Advance(RunState::Shutdown),
            Self::Advance(Mode::Now) => Effect::Advance(RunState::Stop),
            Self::Close(_) => Effect::Close,
            Self::Wake => Effect::Wake,
            Self::Drain => Effect::Drain,
            Self::Exit(inner) => inner.effect(),
        }
    }

    #[inline]
    fn step(self, event: Event) -> Stepped<Self> {
        match self {
            Self::Hold(mode) => event.done(Next(Self::Advance(mode))),
            Self::Advance(Mode::Finish) => event.done(Next(Self::Wake)),
            Self::Advance(mode @ (Mode::Graceful | Mode::Now)) => {
                event.done(Next(Self::Close(mode)))
            }
            Self::Close(Mode::Now) => event.done(Next(Self::Drain)),
            Self::Close(Mode::Graceful | Mode::Finish) | Self::Wake | Self::Drain => {
                event.done(Next(Self::Exit(LetGo::Hold)))
            }
            Self::Exit(inner) => Ok(inner.step(event)?.nest(Self::Exit, Done)),
        }
    }
}
