//! Accepting a task that is to be submitted later, as a timer's is.
//!
//! The pool does not terminate while a task is deferred. When its time comes, submit it on
//! [`Terms::Due`]. After that, or in place of it, run [`LetGo::DEFERRAL`](crate::LetGo::DEFERRAL).
//!
//! ```
//! use ctlpool_core::*;
//!
//! let seen = Seen::new(Ctl::INITIAL, Sizes::new(1, 1)?);
//! let count = Defer::OUTSIDE.step(Event::Loaded(seen))?.next().unwrap();
//! assert_eq!(count.step(Event::Pushed(Push::Queued))?, Step::Done(true));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::Step::{Done, Next};
use crate::{Effect, Event, Machine, Policy, Push, Stepped, Terms};

/// The states of a deferral. Its outcome is whether the task is accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Defer {
    /// Would the pool accept a task on these terms?
    #[doc(hidden)]
    Load(Terms),
    /// Count the task, unless the queue has closed since.
    #[doc(hidden)]
    Count,
}

impl Defer {
    /// The first state for a thread that holds no permit.
    pub const OUTSIDE: Self = Self::Load(Terms::Outside(Policy::Refuse));
    /// The first state for a thread that holds one.
    pub const TASK: Self = Self::Load(Terms::Task(Policy::Refuse));
}

impl Machine for Defer {
    type Outcome = bool;

    #[inline]
    fn effect(self) -> Effect {
        match self {
            Self::Load(_) => Effect::Load,
            Self::Count => Effect::Defer,
        }
    }

    #[inline]
    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load(terms) if terms.are_accepted(*event.loaded()?) => Next(Self::Count),
            Self::Load(_) => Done(false),
            Self::Count => Done(event.pushed()? == Push::Queued),
        })
    }
}
