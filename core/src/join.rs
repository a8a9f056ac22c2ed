//! A thread that holds a permit joins a task of its own pool.
//!
//! If it only waited, every worker could end up waiting for a task that is still queued. So it takes
//! that very task out of the queue and runs it. Its permit keeps the pool from terminating meanwhile.
//! A thread without one must not run this machine, and just waits.
//!
//! A joiner may also run it for a task that the joined one cannot end without. It must not for any other,
//! which might need a lock that the joiner holds.
//!
//! ```
//! use ctlpool_core::*;
//!
//! let seen = Seen::new(Ctl::new(RunState::Shutdown, 1).unwrap(), Sizes::new(1, 1)?);
//! let claim = Join::START.step(Event::Loaded(seen))?.next().unwrap();
//! assert_eq!(claim.step(Event::Took(Take::Task))?.next().unwrap().effect(), Effect::RunTask);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::Step::{Done, Next};
use crate::{Effect, Event, Machine, RunState, Stepped, Take};

/// The states of a join. Afterwards the task has run, or another thread has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Join {
    /// Do queued tasks still run?
    #[doc(hidden)]
    Load,
    /// Take the task out of the queue.
    #[doc(hidden)]
    Claim,
    /// Run it.
    #[doc(hidden)]
    Run,
}

impl Join {
    /// The first state.
    pub const START: Self = Self::Load;
}

impl Machine for Join {
    type Outcome = ();

    #[inline]
    fn effect(self) -> Effect {
        match self {
            Self::Load => Effect::Load,
            Self::Claim => Effect::Claim,
            Self::Run => Effect::RunTask,
        }
    }

    #[inline]
    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load if event.loaded()?.run_state() < RunState::Stop => Next(Self::Claim),
            Self::Load => Done(()),
            Self::Claim => match event.took()? {
                Take::Task => Next(Self::Run),
                Take::Empty | Take::TimedOut | Take::Closed => Done(()),
            },
            Self::Run => event.ran().map(|_| Done(()))?,
        })
    }
}
