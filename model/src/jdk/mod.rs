//! The protocol of Java's `ThreadPoolExecutor` (OpenJDK 17), faults included, as machines of the
//! same shape as the core's.
//!
//! It exists to show that the checkers find real faults. It covers `execute`, both shutdowns,
//! `prestartCoreThread`, `remove`, a thread factory that fails and tasks that throw, but not
//! resizing. One pass over the worker set is one action, and a worker can be interrupted from its
//! first step on, so it has fewer schedules than Java.
//!
//! ```
//! use ctlpool_core::{Effect, Event, Spawn, Swap};
//! use ctlpool_model::jdk::{self, AddWorker, Goal, Machine};
//!
//! // Unlike the core, Java takes the main lock after its CAS, to look at the state again.
//! let create = AddWorker::Reserve(Goal::Core).step(Event::Swapped(Swap::Won))?.next().unwrap();
//! let lock = create.step(Event::Spawned(Spawn::Started))?.next().unwrap();
//! assert_eq!(lock.effect(), jdk::Effect::Lock.into());
//! assert_eq!(lock.step(Event::Done)?.next().unwrap().effect(), Effect::Load.into());
//! # Ok::<(), ctlpool_core::WrongEvent>(())
//! ```

use std::{fmt::Debug, hash::Hash};

use ctlpool_core::{Event, Patience, Peek, Push, Spawn, Start, Step, Take, WrongEvent};

use crate::Action;

/// The payload of an event of the given kind; any other kind is a [`WrongEvent`].
macro_rules! answer {
    ($event:ident as $kind:ident) => {{
        let ctlpool_core::Event::$kind(answer) = $event else {
            return Err(ctlpool_core::WrongEvent);
        };
        answer
    }};
}

mod add_worker;
mod execute;
mod get_task;
mod run_worker;
mod shutdown;
mod try_terminate;

pub use add_worker::{AddWorker, Goal};
pub use execute::{Execute, Handler, Removal};
pub use get_task::{GetTask, Reason};
pub use run_worker::{Exit, RunWorker};
pub use shutdown::Shutdown;
pub use try_terminate::{MainLock, TryTerminate};

/// [`ctlpool_core::Machine`], with Java's effects.
pub trait Machine: Copy + Ord + Hash + Debug {
    /// What the call returns.
    type Outcome: Copy + Ord + Hash + Debug;

    /// The one thing to do next.
    fn effect(self) -> Action;

    /// Moves on, given the effect's result.
    fn step(self, event: Event) -> Stepped<Self>;
}

/// The result of [`Machine::step`].
pub type Stepped<M> = Result<Step<M, <M as Machine>::Outcome>, WrongEvent>;

/// The effects that only Java's protocol has. Its queue has no takers and is never closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// Wait for the main lock, and take it.
    Lock,
    /// Release the main lock.
    Unlock,
    /// Offer the submitted task to the queue: `Queued` or `Full`.
    Offer,
    /// Take the submitted task out of the queue again: `Task`, or `Empty` if it has left.
    Remove,
    /// Discard the oldest queued task, if there is one.
    DiscardHead,
    /// Look at the queue: `Empty` or `Backlog`.
    IsEmpty,
    /// As `IsEmpty`, but `Covered` in place of `Backlog` if the count last loaded is above 1.
    IsNeeded,
    /// Wait for a task: `Task`, `TimedOut`, or `Empty` for an interrupt, which wins over a task and
    /// is cleared. Getting a task clears a later interrupt too.
    Take(Patience),
    /// Ask the thread factory for a thread: `Started` if it gives one, else `Refused`.
    NewThread,
    /// Add that thread to the worker set.
    Register,
    /// Start it. It inherits this thread's count.
    Start(Start),
    /// Remove this worker from the worker set.
    Unregister,
    /// Interrupt every worker in the set that has no task.
    InterruptAll,
    /// Pick any one worker in the set, and interrupt it if it has no task.
    InterruptOne,
}

impl Effect {
    /// Every answer that is possible in some state.
    pub const fn events(self) -> &'static [Event] {
        use Event::{Done, Peeked, Pushed, Spawned, Took};
        match self {
            Self::Offer => &[Pushed(Push::Queued), Pushed(Push::Full)],
            Self::Remove | Self::Take(Patience::Poll | Patience::Forever) => {
                &[Took(Take::Task), Took(Take::Empty)]
            }
            Self::Take(Patience::KeepAlive) => {
                &[Took(Take::Task), Took(Take::Empty), Took(Take::TimedOut)]
            }
            Self::IsEmpty => &[Peeked(Peek::Empty), Peeked(Peek::Backlog)],
            Self::IsNeeded => &[
                Peeked(Peek::Empty),
                Peeked(Peek::Covered),
                Peeked(Peek::Backlog),
            ],
            Self::NewThread => &[Spawned(Spawn::Started), Spawned(Spawn::Refused)],
            Self::Lock
            | Self::Unlock
            | Self::DiscardHead
            | Self::Register
            | Self::Start(_)
            | Self::Unregister
            | Self::InterruptAll
            | Self::InterruptOne => &[Done],
        }
    }
}

/// Goes on to `next`, after an effect that has no result.
fn done<T>(event: Event, next: T) -> Result<T, WrongEvent> {
    (event == Event::Done).then_some(next).ok_or(WrongEvent)
}

/// Reads the answer to [`Effect::IsEmpty`].
fn is_empty(event: Event) -> Result<bool, WrongEvent> {
    Ok(match answer!(event as Peeked) {
        Peek::Empty | Peek::Drained => true,
        Peek::Covered | Peek::Backlog => false,
    })
}
