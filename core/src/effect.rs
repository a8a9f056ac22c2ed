//! What a machine asks of its host, and what the host answers.

use core::{error::Error, fmt};

use crate::{
    Admit, Comparison, Ctl, Patience, Peek, Push, RunState, Seen, Take, Terms, arithmetic,
};

/// One action on shared state. The [`Host`](crate::Host) traits state the contract of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// Read `ctl` and the sizes. Answered by [`Event::Loaded`].
    Load,
    /// Change `ctl` if it is still the word last loaded. Answered by [`Event::Swapped`].
    Cas(Cas),
    /// As `Cas`, but it may also answer [`Swap::Held`]; see
    /// [`Census::holds_back`](crate::Census::holds_back).
    GuardedCas(Cas),
    /// Lower the count by one, whatever `ctl` holds.
    ReleaseCount,
    /// Raise the run state to at least this one, whatever `ctl` holds.
    Advance(RunState),
    /// Offer the submitted task to the queue. Answered by [`Event::Pushed`].
    Push(Admit),
    /// As `Push`, but the queue counts as closed only from [`RunState::Stop`] on.
    PushOwed(Admit),
    /// Take the task that this thread joins out of the queue, if it is there, as the current task.
    /// Answered by [`Event::Took`].
    Claim,
    /// Add a taker to the queue: this thread, or the worker that it is about to start.
    Announce,
    /// Remove the taker that stood for a worker that failed to start.
    Withdraw,
    /// End an announcement, with a task if there is one. May block. Answered by [`Event::Took`].
    Take(Patience),
    /// Look at the queue. Answered by [`Event::Peeked`].
    Peek,
    /// Close the queue, for good.
    Close,
    /// `Close`, if [`Census::has_finished`](crate::Census::has_finished).
    CloseIfIdle,
    /// Empty the queue, to hand its tasks back.
    Drain,
    /// Wait until a push may succeed. Blocks. Answered by [`Event::Waited`].
    WaitForRoom(Until),
    /// As `WaitForRoom`, but it ends with [`Wait::Exceed`] where room would never come.
    WaitOrExceed(Terms, Until),
    /// Make every waiting thread notice that the sizes changed.
    Wake,
    /// Start a worker, which inherits this thread's permit and gets a hold. Answered by
    /// [`Event::Spawned`].
    Spawn(Start),
    /// Run the current task. May block. Answered by [`Event::Ran`].
    RunTask,
    /// Keep the pool from terminating until this thread's `EndHold`.
    Hold,
    /// Run the hook that this worker or shutdown owes, and then end its hold.
    EndHold,
    /// Count a deferred task, unless the queue is closed. Answered by [`Event::Pushed`].
    Defer,
    /// Stop counting a deferred task.
    EndDeferral,
    /// Run the termination hook.
    OnTerminated,
}

impl Effect {
    /// Every answer that the contract allows in some state, for enumeration. A load is answered
    /// from state alone, so for it this is empty; see `Seen::from_answers`.
    #[doc(hidden)]
    pub const fn events(self) -> &'static [Event] {
        use Event::{Done, Peeked, Pushed, Ran, Spawned, Swapped, Took, Waited};
        match self {
            Self::Load => &[],
            Self::Cas(_) => &[Swapped(Swap::Won), Swapped(Swap::Lost)],
            Self::GuardedCas(_) => &[Swapped(Swap::Won), Swapped(Swap::Lost), Swapped(Swap::Held)],
            Self::Push(Admit::Beyond) | Self::PushOwed(Admit::Beyond) | Self::Defer => {
                &[Pushed(Push::Queued), Pushed(Push::Closed)]
            }
            Self::Claim => &[Took(Take::Task), Took(Take::Empty)],
            Self::Push(Admit::IfIdle | Admit::IfRoom)
            | Self::PushOwed(Admit::IfIdle | Admit::IfRoom) => &[
                Pushed(Push::Queued),
                Pushed(Push::Full),
                Pushed(Push::Closed),
            ],
            Self::Push(Admit::Displacing) | Self::PushOwed(Admit::Displacing) => &[
                Pushed(Push::Queued),
                Pushed(Push::Displaced),
                Pushed(Push::Full),
                Pushed(Push::Closed),
            ],
            Self::Take(Patience::Poll | Patience::Forever) => {
                &[Took(Take::Task), Took(Take::Empty), Took(Take::Closed)]
            }
            Self::Take(Patience::KeepAlive) => &[
                Took(Take::Task),
                Took(Take::Empty),
                Took(Take::TimedOut),
                Took(Take::Closed),
            ],
            Self::Peek => &[
                Peeked(Peek::Drained),
                Peeked(Peek::Empty),
                Peeked(Peek::Covered),
                Peeked(Peek::Backlog),
            ],
            Self::WaitForRoom(_) => &[Waited(Wait::Retry), Waited(Wait::GaveUp)],
            Self::WaitOrExceed(..) => &[
                Waited(Wait::Retry),
                Waited(Wait::GaveUp),
                Waited(Wait::Exceed),
            ],
            Self::Spawn(_) => &[Spawned(Spawn::Started), Spawned(Spawn::Refused)],
            Self::RunTask => &[Ran(Run::Completed), Ran(Run::Panicked)],
            Self::ReleaseCount
            | Self::Advance(_)
            | Self::Announce
            | Self::Withdraw
            | Self::Close
            | Self::CloseIfIdle
            | Self::Hold
            | Self::EndHold
            | Self::EndDeferral
            | Self::Drain
            | Self::Wake
            | Self::OnTerminated => &[Done],
        }
    }
}

/// A compare-and-swap, with the facts about the loaded word that the decision relied on.
///
/// A host needs only [`apply`](Self::apply). The facts are for the prover, which lets the swap win
/// only where they hold, and for the explorer, which checks that they are true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cas {
    /// What it does to the word.
    pub change: Change,
    /// The run state is at least this.
    pub earliest: RunState,
    /// The run state is at most this.
    pub latest: RunState,
    /// This holds of the count, against the sizes that were loaded with it.
    pub count: Comparison,
}

impl Cas {
    /// The word to store in place of `expected`. `None` if the count would leave its range, which
    /// the facts rule out.
    #[inline]
    pub fn apply(self, expected: Ctl) -> Option<Ctl> {
        arithmetic::apply(self.change, expected)
    }
}

/// What a [`Cas`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Change {
    /// Takes a permit.
    AddWorker,
    /// Gives a permit back.
    RemoveWorker,
    /// Moves to [`RunState::Tidying`].
    Tidy,
}

/// How a [`Cas`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Swap {
    /// The word is changed.
    Won,
    /// The word had changed, or a weak swap failed for no reason.
    Lost,
    /// The guard of an [`Effect::GuardedCas`] kept the word as it is.
    Held,
}

/// How a new worker begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Start {
    /// With the submitted task as its current task.
    WithTask,
    /// As a taker: it inherits its starter's announcement.
    Idle,
}

/// How a spawn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Spawn {
    /// The worker will run.
    Started,
    /// It never will, and the host still has the submitted task.
    Refused,
}

/// How a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Run {
    /// It returned.
    Completed,
    /// It panicked, and the host caught the panic.
    Panicked,
}

/// What ends a wait for room, besides room and shutdown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Until {
    /// The pool can grow.
    BelowMax,
    /// No worker is left to make room. For a submitter whose own spawn has failed.
    NoWorkers,
}

impl Until {
    /// Whether `ctl` and the sizes end the wait, whatever the queue holds.
    #[inline]
    pub fn is_met(self, seen: Seen) -> bool {
        !seen.is_running() || seen.count_is(self.count())
    }

    /// What ends the wait in a pool that still accepts the task.
    #[inline]
    pub const fn count(self) -> Comparison {
        match self {
            Self::BelowMax => Comparison::BelowMax,
            Self::NoWorkers => Comparison::Zero,
        }
    }
}

/// How a wait for room ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Wait {
    /// Something may have changed.
    Retry,
    /// The submitter will wait no longer.
    GaveUp,
    /// Room might never come, so the task goes beyond the bound. Only for [`Effect::WaitOrExceed`].
    Exceed,
}

/// The result of an [`Effect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
// A tag of its own. Packed into a niche of `Seen`, it would be decoded at run time.
#[repr(u8)]
pub enum Event {
    /// Answers every effect that has no result.
    Done,
    /// Answers [`Effect::Load`].
    Loaded(Seen),
    /// Answers [`Effect::Cas`].
    Swapped(Swap),
    /// Answers [`Effect::Push`].
    Pushed(Push),
    /// Answers [`Effect::Take`].
    Took(Take),
    /// Answers [`Effect::Peek`].
    Peeked(Peek),
    /// Answers [`Effect::WaitForRoom`].
    Waited(Wait),
    /// Answers [`Effect::Spawn`].
    Spawned(Spawn),
    /// Answers [`Effect::RunTask`].
    Ran(Run),
}

macro_rules! accessors {
    ($($name:ident: $variant:ident($result:ty),)*) => {$(
        #[inline(always)]
        pub(crate) fn $name(self) -> Result<$result, WrongEvent> {
            if let Self::$variant(result) = self { Ok(result) } else { Err(WrongEvent) }
        }
    )*};
}

impl Event {
    /// By reference: packed into a `Result`, every comparison would be computed, wanted or not.
    #[inline(always)]
    pub(crate) fn loaded(&self) -> Result<&Seen, WrongEvent> {
        if let Self::Loaded(seen) = self {
            Ok(seen)
        } else {
            Err(WrongEvent)
        }
    }

    accessors! {
        swapped: Swapped(Swap),
        pushed: Pushed(Push),
        took: Took(Take),
        peeked: Peeked(Peek),
        waited: Waited(Wait),
        spawned: Spawned(Spawn),
        ran: Ran(Run),
    }

    /// Goes on to `next`, after an effect that has no result.
    #[inline(always)]
    pub(crate) fn done<T>(self, next: T) -> Result<T, WrongEvent> {
        matches!(self, Self::Done).then_some(next).ok_or(WrongEvent)
    }
}

/// A machine was given an event that answers another kind of effect than the one it named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrongEvent;

impl fmt::Display for WrongEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the event does not answer the machine's effect")
    }
}

impl Error for WrongEvent {}
