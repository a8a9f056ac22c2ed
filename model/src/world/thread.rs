//! One thread of the world: its state, and what a host would keep for it.

use std::{fmt, iter};

use ctlpool_core::{Ctl, Start, Terms, shutdown::Mode};

use super::Version;
use super::java::JavaThread;
use crate::calls::{self, Call};
use crate::{Place, Scenario, Shutdowns};

/// A task. It is only ever moved, so "exactly one fate" is a check on each slot that it passes.
///
/// It displays as its submitter's letter and its number: `b1` is submitter B's first. The tasks of
/// guests, timers and other tasks are `#1`, `#2` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    pub(super) name: Name,
    /// Its number if its order is watched, else 0.
    pub(super) rank: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Name {
    None,
    Submitted { submitter: u8, number: u8 },
    Other(u16),
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            Name::None => f.write_str("task"),
            Name::Submitted { submitter, number } => {
                write!(f, "{}{number}", letters(submitter.into()))
            }
            Name::Other(number) => write!(f, "#{number}"),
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
#[non_exhaustive]
pub enum Role {
    /// It calls `execute`.
    Submitter {
        /// Its calls that have not returned.
        left: u8,
        /// Whether its tasks' order is checked. Submitters are alike, so one stands for all.
        watched: bool,
    },
    /// It submits one task on [`Terms::Guest`].
    Guest,
    /// It submits one task on [`Terms::HelpOutside`].
    Scope,
    /// It starts a surplus worker.
    Grower,
    /// It shuts the pool down, or drops it.
    Closer(Mode),
    /// It stores the scenario's `n`th new sizes, counting from 1.
    Resizer(u8),
    /// It stores the scenario's `n`th new bound, counting from 1.
    QueueResizer(u8),
    /// It prestarts a worker.
    Prestarter,
    /// It removes queued tasks.
    Canceller,
    /// It defers a task.
    Scheduler,
    /// It submits a deferred task or gives it up, and then ends the deferral.
    Timer,
    /// The pool started it.
    Worker,
}

impl Role {
    /// The call that it begins with. A worker makes none.
    fn call(self, scenario: &Scenario) -> Option<Call> {
        Some(match self {
            Self::Submitter { .. } => Call::Execute(Terms::Outside(scenario.policy)),
            Self::Guest => Call::Execute(Terms::Guest),
            Self::Closer(mode) => Call::Shutdown(mode),
            Self::Resizer(_) | Self::QueueResizer(_) => Call::Resize,
            Self::Scope => Call::Execute(Terms::HelpOutside),
            Self::Grower => Call::Surplus,
            Self::Prestarter => Call::Prestart,
            Self::Canceller => Call::Cancel,
            Self::Scheduler => Call::Defer,
            Self::Timer => Call::Execute(Terms::Due),
            Self::Worker => return None,
        })
    }
}

/// How far a thread is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    /// Its next call has not begun, and need never begin unless it is a timer's.
    Ready,
    /// It is in a call.
    Calling,
    /// It has ended.
    Ended,
}

/// One thread. While its task makes a call, the fields describe that call, and
/// [`outer`](Self::outer) has the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Thread {
    /// What it is for.
    pub role: Role,
    /// How far it is.
    pub stage: Stage,
    /// The call that it makes, or is ready to make. `None` in a worker's own loop.
    pub call: Option<Call>,
    /// Its state, or the first state of its next call. Meaningless once it has ended.
    pub place: Place,
    /// The word that it last loaded. The explorer forgets it when no step can read it.
    pub word: Option<Ctl>,
    /// The task that `execute` is trying to place.
    pub submitted: Option<Task>,
    /// The task that it is to run.
    pub current: Option<Task>,
    /// Whether it holds a permit, besides that of `outer`.
    pub holds_count: bool,
    /// Whether it is one of the queue's takers.
    pub announced: bool,
    /// Whether it has a hold.
    pub has_hold: bool,
    /// Whether it has a deferral, besides that of `outer`.
    pub has_deferral: bool,
    /// Where it goes on once the call that its task is making has ended.
    pub outer: Option<Outer>,
    /// The sizes that it last loaded.
    pub(crate) sizes: Version,
    /// Its permit is that of a worker that did not start.
    pub(super) refused: bool,
    /// It is a caller, and took its permit when there was no other.
    pub(super) found_no_worker: bool,
    /// Its call began when the pool had to refuse it.
    pub(super) late: bool,
    /// It is a worker, or the call that ended RUNNING, and has not run its last hook.
    pub(super) owes_hook: bool,
    /// It holds a permit and is at `WaitOrExceed`.
    pub(super) blocked: bool,
    /// Its last step was a wait that answered `Exceed`.
    pub(super) may_exceed: bool,
    /// Its take has ended, and the host still counts it as a taker.
    pub(super) stays_taker: bool,
    pub(super) java: JavaThread,
}

/// The rest of a thread whose task is making a call. It holds a permit, and is at `RunTask`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Outer {
    /// Its state.
    pub place: Place,
    /// The task that it is trying to place, if it runs another as a last resort.
    pub submitted: Option<Task>,
    /// The task that makes the call.
    pub current: Option<Task>,
    /// Whether it has a deferral.
    pub has_deferral: bool,
    call: Option<Call>,
    pub(super) refused: bool,
    found_no_worker: bool,
    late: bool,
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
        let numbers = |how_many| (1..=u8::MAX).take(how_many);
        let each = |role, threads: u8| iter::repeat_n(role, threads.into());
        submitters
            .chain(each(Role::Guest, scenario.guests))
            .chain(modes.iter().copied().map(Role::Closer))
            .chain(each(Role::Closer(Mode::Finish), scenario.drop.into()))
            .chain(numbers(scenario.resizes.len()).map(Role::Resizer))
            .chain(numbers(scenario.queue_resizes.len()).map(Role::QueueResizer))
            .chain(each(Role::Prestarter, scenario.prestarts))
            .chain(each(Role::Canceller, scenario.cancels))
            .chain(each(Role::Scheduler, scenario.timers))
            .chain(each(Role::Scope, scenario.helpers))
            .chain(each(Role::Grower, scenario.surplus))
            .map(|role| Self::new(scenario, role, Start::Idle))
            .collect()
    }

    /// A thread before its call. `start` matters only to a worker.
    pub(super) fn new(scenario: &Scenario, role: Role, start: Start) -> Self {
        let ended = matches!(role, Role::Submitter { left: 0, .. });
        let call = role.call(scenario);
        let worker = calls::worker(scenario.protocol, start);
        Self {
            role,
            stage: if ended { Stage::Ended } else { Stage::Ready },
            call,
            place: call.map_or(worker, |call| first_place(scenario, call)),
            word: None,
            submitted: None,
            current: None,
            holds_count: false,
            announced: false,
            has_hold: false,
            has_deferral: false,
            outer: None,
            sizes: Version::default(),
            refused: false,
            found_no_worker: false,
            late: false,
            owes_hook: false,
            blocked: false,
            may_exceed: false,
            stays_taker: false,
            java: JavaThread::default(),
        }
    }

    /// The terms on which it is submitting a task.
    pub(super) fn terms(&self) -> Option<Terms> {
        match self.call {
            Some(Call::Execute(terms)) => Some(terms),
            _ => None,
        }
    }

    pub(super) fn give_up_permit(&mut self) {
        (self.holds_count, self.refused, self.found_no_worker) = (false, false, false);
    }

    /// Sets the running task aside, so that it can make a call.
    pub(super) fn nest(&mut self) {
        self.outer = Some(Outer {
            place: self.place,
            submitted: self.submitted.take(),
            current: self.current.take(),
            has_deferral: std::mem::take(&mut self.has_deferral),
            call: self.call,
            refused: self.refused,
            found_no_worker: self.found_no_worker,
            late: self.late,
        });
        self.give_up_permit();
    }

    pub(super) fn enter(&mut self, scenario: &Scenario, call: Call) {
        (self.call, self.place) = (Some(call), first_place(scenario, call));
        (self.submitted, self.late) = (None, false);
    }

    pub(super) fn end_call(&mut self, scenario: &Scenario) {
        if let Some(outer) = self.outer.take() {
            (self.call, self.place, self.late) = (outer.call, outer.place, outer.late);
            (self.submitted, self.current) = (outer.submitted, outer.current);
            (self.refused, self.found_no_worker) = (outer.refused, outer.found_no_worker);
            (self.holds_count, self.has_deferral) = (true, outer.has_deferral);
        } else if self.terms() == Some(Terms::Due) {
            self.enter(scenario, Call::EndDeferral);
        } else if let Role::Submitter { left, watched } = self.role {
            let left = left - 1;
            *self = Self::new(scenario, Role::Submitter { left, watched }, Start::Idle);
        } else {
            self.stage = Stage::Ended;
        }
    }
}

fn first_place(scenario: &Scenario, call: Call) -> Place {
    let first = call.first(scenario.protocol);
    first.expect("a valid scenario has only its protocol's calls")
}
