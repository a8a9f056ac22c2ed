//! Java's `getTask`: take the next task, or find that this worker should end.
//!
//! ```
//! use ctlpool_core::get_task::{GetTask, Got};
//! use ctlpool_core::*;
//!
//! // Two workers and core 1: the wait is timed, and a timeout retires this worker.
//! let seen = Event::Loaded(Seen::new(Ctl::new(RunState::Running, 2).unwrap(), Sizes::new(1, 2)?));
//! let announce = GetTask::START.step(seen)?.next().unwrap();
//! let take = announce.step(Event::Done)?.next().unwrap();
//! assert_eq!(take.effect(), Effect::Take(Patience::KeepAlive));
//! let load = take.step(Event::Took(Take::TimedOut))?.next().unwrap();
//! let retire = load.step(seen)?.next().unwrap();
//! assert_eq!(retire.step(Event::Swapped(Swap::Won))?, Step::Done(Got::Retired));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::Step::{Done, Next};
use crate::{
    Cas, Change, Comparison, Effect, Event, Machine, Patience, RunState, Seen, Stepped, Swap, Take,
};

/// How `getTask` ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Got {
    /// The host has a current task.
    Task,
    /// The worker was surplus, and has given back its permit.
    Retired,
    /// The pool will never have another task for it. It still holds its permit.
    Dismissed,
}

/// The states of `getTask`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GetTask {
    /// Should this worker stay, and how long may it wait?
    Load {
        /// Whether its last wait timed out.
        timed_out: bool,
    },
    /// Become a taker. This is apart from the take so that a host can publish the last task's
    /// result in between: whoever sees that result then finds the worker free.
    Announce(Patience),
    /// As `Announce`, in a pool that is finishing.
    AnnounceFinishing(Patience),
    /// This worker may have run the pool's last task.
    CloseIfIdle(Patience),
    /// Wait for a task.
    Take(Patience),
    /// Give back the permit by CAS, so that racing workers cannot all leave.
    Retire {
        /// Whether for a timeout, rather than for being above max.
        timed_out: bool,
    },
}

impl GetTask {
    /// The first state.
    pub const START: Self = Self::Load { timed_out: false };

    #[inline(always)]
    const fn announce(patience: Patience, seen: &Seen) -> Self {
        if seen.is_finishing() {
            Self::AnnounceFinishing(patience)
        } else {
            Self::Announce(patience)
        }
    }
}

impl Machine for GetTask {
    type Outcome = Got;

    #[inline(always)]
    fn effect(self) -> Effect {
        match self {
            Self::Load { .. } => Effect::Load,
            Self::Announce(_) | Self::AnnounceFinishing(_) => Effect::Announce,
            Self::CloseIfIdle(_) => Effect::CloseIfIdle,
            Self::Take(patience) => Effect::Take(patience),
            Self::Retire { timed_out } => Effect::GuardedCas(Cas {
                change: Change::RemoveWorker,
                earliest: RunState::Running,
                latest: RunState::Shutdown,
                count: if timed_out {
                    Comparison::Expendable
                } else {
                    Comparison::AboveMax
                },
            }),
        }
    }

    #[inline(always)]
    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load { timed_out } => {
                let seen = event.loaded()?;
                if seen.run_state() >= RunState::Stop {
                    Done(Got::Dismissed)
                } else if !seen.count_is(Comparison::Expendable) {
                    Next(Self::announce(Patience::Forever, seen))
                } else if timed_out || seen.count_is(Comparison::AboveMax) {
                    Next(Self::Retire { timed_out })
                } else {
                    Next(Self::announce(Patience::KeepAlive, seen))
                }
            }
            Self::AnnounceFinishing(patience) => event.done(Next(Self::CloseIfIdle(patience)))?,
            Self::Announce(patience) | Self::CloseIfIdle(patience) => {
                event.done(Next(Self::Take(patience)))?
            }
            Self::Take(_) => match event.took()? {
                Take::Task => Done(Got::Task),
                Take::Empty => Next(Self::START),
                Take::TimedOut => Next(Self::Load { timed_out: true }),
                Take::Closed => Done(Got::Dismissed),
            },
            Self::Retire { timed_out } => match event.swapped()? {
                Swap::Won => Done(Got::Retired),
                Swap::Lost => Next(Self::Load { timed_out }),
                Swap::Held => Next(Self::Announce(Patience::Poll)),
            },
        })
    }
}
