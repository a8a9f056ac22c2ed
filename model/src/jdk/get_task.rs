//! `getTask`.

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::{
    Cas, Change, Comparison, Effect as Core, Event, Patience, Peek, RunState, Step, Swap, Take,
};

use super::{Effect, Machine, Stepped, done, is_empty};
use crate::Action;

/// What the loaded count, and the last wait, ask of a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    /// To wait without limit.
    Core,
    /// To wait for the keep-alive time.
    Expendable,
    /// To retire, having done so.
    TimedOut,
    /// To retire, being above max.
    AboveMax,
}

/// The states of `getTask`. It returns whether there is a task; if not, the permit is given back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GetTask {
    /// Should this worker stay, and how long may it wait?
    Load {
        /// Whether its last wait timed out.
        timed_out: bool,
    },
    /// The pool is shut down. Is a task left? Waiting on the strength of this answer is fault D.
    CheckQueue(Reason),
    /// Is this the last worker, with a task queued? Leaving on any other answer is fault C.
    CheckNeeded(Reason),
    /// Give back the count by CAS.
    Retire(Reason),
    /// Wait for a task.
    Take(Patience),
    /// The pool is ending: give back the count.
    Release,
}

impl GetTask {
    /// The first state.
    pub const START: Self = Self::Load { timed_out: false };

    const fn act_on(reason: Reason) -> Step<Self, bool> {
        match reason {
            Reason::Core => Next(Self::Take(Patience::Forever)),
            Reason::Expendable => Next(Self::Take(Patience::KeepAlive)),
            Reason::TimedOut | Reason::AboveMax => Next(Self::CheckNeeded(reason)),
        }
    }
}

impl Machine for GetTask {
    type Outcome = bool;

    fn effect(self) -> Action {
        match self {
            Self::Load { .. } => Core::Load.into(),
            Self::CheckQueue(_) => Effect::IsEmpty.into(),
            Self::CheckNeeded(_) => Effect::IsNeeded.into(),
            Self::Retire(reason) => Action::Core(Core::Cas(Cas {
                change: Change::RemoveWorker,
                earliest: RunState::Running,
                latest: RunState::Shutdown,
                count: if reason == Reason::AboveMax {
                    Comparison::AboveMax
                } else {
                    Comparison::Expendable
                },
            })),
            Self::Take(patience) => Effect::Take(patience).into(),
            Self::Release => Core::ReleaseCount.into(),
        }
    }

    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load { timed_out } => {
                let seen = answer!(event as Loaded);
                let timed = seen.count_is(Comparison::Expendable);
                let reason = if timed && timed_out {
                    Reason::TimedOut
                } else if seen.count_is(Comparison::AboveMax) {
                    Reason::AboveMax
                } else if timed {
                    Reason::Expendable
                } else {
                    Reason::Core
                };
                match seen.run_state() {
                    RunState::Running => Self::act_on(reason),
                    RunState::Shutdown => Next(Self::CheckQueue(reason)),
                    RunState::Stop | RunState::Tidying | RunState::Terminated => {
                        Next(Self::Release)
                    }
                }
            }
            Self::CheckQueue(_) if is_empty(event)? => Next(Self::Release),
            Self::CheckQueue(reason) => Self::act_on(reason),
            Self::CheckNeeded(reason) => match answer!(event as Peeked) {
                Peek::Backlog => Next(Self::Take(Patience::KeepAlive)),
                Peek::Empty | Peek::Drained | Peek::Covered => Next(Self::Retire(reason)),
            },
            Self::Retire(reason) => match answer!(event as Swapped) {
                Swap::Won => Done(false),
                Swap::Lost | Swap::Held => Next(Self::Load {
                    timed_out: reason == Reason::TimedOut,
                }),
            },
            Self::Take(_) => match answer!(event as Took) {
                Take::Task => Done(true),
                Take::TimedOut => Next(Self::Load { timed_out: true }),
                Take::Empty | Take::Closed => Next(Self::START),
            },
            Self::Release => done(event, Done(false))?,
        })
    }
}
