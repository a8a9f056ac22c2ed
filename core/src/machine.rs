//! The shape that all machines share.

use core::{fmt::Debug, hash::Hash};

use crate::{Effect, Event, WrongEvent};

/// A thread's state in the protocol.
///
/// It holds no number and no task. The host keeps the tasks, and the driver keeps the `ctl` word
/// that was last loaded. A machine must be run to its end, because it may hold a permit or a duty
/// to look at the queue; the one state in which it may be dropped is [`Effect::WaitForRoom`].
pub trait Machine: Copy + Ord + Hash + Debug + 'static {
    /// What the call returns.
    type Outcome: Copy + Ord + Hash + Debug;

    /// The one thing to do next.
    fn effect(self) -> Effect;

    /// Moves on, given the effect's result.
    fn step(self, event: Event) -> Stepped<Self>;
}

/// The result of [`Machine::step`].
pub type Stepped<M> = Result<Step<M, <M as Machine>::Outcome>, WrongEvent>;

/// Where a step leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[must_use]
pub enum Step<M, O> {
    /// To another state.
    Next(M),
    /// To the end of the call.
    Done(O),
}

impl<M, O> Step<M, O> {
    /// The next state, unless the call has ended.
    pub fn next(self) -> Option<M> {
        match self {
            Self::Next(machine) => Some(machine),
            Self::Done(_) => None,
        }
    }

    /// Makes this step of an inner machine a step of its caller: `inside` wraps the inner state,
    /// and `after` says where the caller goes with the inner outcome.
    #[doc(hidden)]
    #[inline(always)]
    pub fn nest<Caller, Outcome>(
        self,
        inside: impl FnOnce(M) -> Caller,
        after: impl FnOnce(O) -> Step<Caller, Outcome>,
    ) -> Step<Caller, Outcome> {
        match self {
            Self::Next(machine) => Step::Next(inside(machine)),
            Self::Done(outcome) => after(outcome),
        }
    }
}
