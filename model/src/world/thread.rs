//! One thread of the world: its place, and what a host would keep for it.

use std::{fmt, iter};

use ctlpool_core::{Ctl, Start, Terms, shutdown::Mode};

use super::java::JavaThread;
use crate::calls::{self, Call};
use crate::{Place, Scenario, Shutdowns};

/// A task. It is only ever moved, so "exactly one fate" is a check on each slot that it passes.
///
/// It displays as its submitter's letter and its number: `b1` is submitter B's first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    pub(super) name: Option<(u8, u8)>,
    /// Its number if its order is watched, else 0.
    pub(super) rank: u8,
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            Some((submitter, number)) => write!(f, "{}{number}", letters(submitter.into())),
            None => f.write_str("task"),
        }
    }
}

/// `a` to `z`, then `aa`, `ab` and so on.
pub(crate) fn letters(index: usize) -> String {
    let prefix = (index / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{prefix}{}", char::from(b'a' + (index % 26) as u8))
}

/// What a thread is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It calls `execute`.
    Submitter {
        /// Its calls that have not returned.
        left: u8,
        /// Whether its tasks' order is checked. Submitters are alike, so one stands for all.
        watched: bool,
    },
    /// It shuts the pool down.
    Closer(Mode),
    /// It stores the scenario's `n`th new sizes, counting from 1.
    Resizer(u8),
    /// It prestarts a worker.
    Prestarter,
    /// It removes queued tasks.
    Canceller,
    /// The pool started it.
    Worker,
}

/// How far a thread is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    /// Its next call has not begun, and need never begin.
    Ready,
    /// It is in a call.
    Calling,
    /// It has ended.
    Ended,
}

/// One thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Thread {
    /// What it is for.
    pub role: Role,
    /// How far it is.
    pub stage: Stage,
    /// Its place, or the first place of its next call. Meaningless once it has ended.
    pub place: Place,
    /// The word that it last loaded. The explorer forgets it when no step can read it.
    pub word: Option<Ctl>,
    /// The task that `execute` is trying to place.
    pub submitted: Option<Task>,
    /// The task that it is to run.
    pub current: Option<Task>,
    /// Whether it is one of `ctl`'s count.
    pub holds_count: bool,
    /// Whether it is one of the queue's takers.
    pub announced: bool,
    /// The version of the sizes that it last loaded.
    pub(crate) sizes: u8,
    /// Its count is that of a worker that did not start.
    pub(super) refused: bool,
    /// It is a caller, and took its count when there was no other.
    pub(super) found_no_worker: bool,
    /// Its call began after a shutdown.
    pub(super) late: bool,
    pub(super) java: JavaThread,
}

impl Thread {
    /// The scenario's own threads, submitters first.
    pub(super) fn callers(scenario: &Scenario) -> Vec<Self> {
        let submitters = (0..scenario.submitters).map(|index| Role::Submitter {
            left: scenario.tasks,
            watched: index == 0 && scenario.promises_order(),
        });
        let modes: &[Mode] = match scenario.shutdown {
            Shutdowns::None => &[],
            Shutdowns::Graceful => &[Mode::Graceful],
            Shutdowns::Now => &[Mode::Now],
            Shutdowns::Both => &[Mode::Graceful, Mode::Now],
        };
        submitters
            .chain(modes.iter().copied().map(Role::Closer))
            .chain(
                (1..=u8::MAX)
                    .take(scenario.resizes.len())
                    .map(Role::Resizer),
            )
            .chain(iter::repeat_n(Role::Prestarter, scenario.prestarts.into()))
            .chain(iter::repeat_n(Role::Canceller, scenario.cancels.into()))
            .map(|role| Self::new(scenario, role, Start::Idle))
            .collect()
    }

    /// A thread before its call. `start` matters only to a worker.
    pub(super) fn new(scenario: &Scenario, role: Role, start: Start) -> Self {
        let ended = matches!(role, Role::Submitter { left: 0, .. });
        Self {
            role,
            stage: if ended { Stage::Ended } else { Stage::Ready },
            place: first_place(scenario, role, start),
            word: None,
            submitted: None,
            current: None,
            holds_count: false,
            announced: false,
            sizes: 0,
            refused: false,
            found_no_worker: false,
            late: false,
            java: JavaThread::default(),
        }
    }

    pub(super) fn give_up_count(&mut self) {
        (self.holds_count, self.refused, self.found_no_worker) = (false, false, false);
    }

    pub(super) fn end_call(&mut self, scenario: &Scenario) {
        if let Role::Submitter { left, watched } = self.role {
            let role = Role::Submitter {
                left: left - 1,
                watched,
            };
            *self = Self::new(scenario, role, Start::Idle);
        } else {
            self.stage = Stage::Ended;
        }
    }
}

fn first_place(scenario: &Scenario, role: Role, start: Start) -> Place {
    let call = match role {
        Role::Submitter { .. } => Call::Execute(Terms::Outside(scenario.policy)),
        Role::Closer(mode) => Call::Shutdown(mode),
        Role::Resizer(_) => Call::Resize,
        Role::Prestarter => Call::Prestart,
        Role::Canceller => Call::Cancel,
        Role::Worker => return calls::worker(scenario.protocol, start),
    };
    (call.first(scenario.protocol)).expect("a valid scenario has only its protocol's calls")
}
