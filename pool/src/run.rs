//! Running a task for the pool: between its hooks, with its panic contained.

use std::sync::Arc;

use ctlpool_core::RunState;

use crate::cell::AnyCell;
use crate::context::{self, Frame};
use crate::shared::Shared;
use crate::stats::{Outcome, Tally};
use crate::task::{self, Kind, Task, Tracked};
use crate::unwind;
use crate::wait::Wakeups;

/// A task that ran, and whose handle does not know yet.
pub(crate) struct Unpublished(Tracked, Outcome);

/// Runs `first`, and in the same action lets the handle of `ran` resolve.
#[inline(always)]
pub(crate) fn publish_after<R>(
    ran: &mut Option<Unpublished>,
    first: impl FnOnce(&mut Wakeups) -> R,
) -> R {
    // `waking`, written out: through its closure, this was not inlined into the worker's loop.
    let mut wakeups = Wakeups::default();
    let result = match ran {
        Some(Unpublished(Tracked(cell), outcome)) => {
            let result = cell.publish(*outcome, &mut wakeups, first);
            *ran = None;
            result
        }
        None => first(&mut wakeups),
    };
    wakeups.deliver();
    result
}

impl Shared {
    /// Runs `task` unless it is spent. If it has a handle, it is left in `ran`.
    #[inline(always)]
    pub(crate) fn run(&self, task: Task, ran: &mut Option<Unpublished>) -> Option<Outcome> {
        match task.0 {
            Kind::Plain(closure) => {
                self.run_hook(&self.hooks.before_task);
                Some(self.after_task(match unwind::contain(|| closure.call()) {
                    Some(()) => Outcome::Completed,
                    None => Outcome::Panicked,
                }))
            }
            Kind::Tracked(tracked) => tracked.0.claim().then(|| self.run_claimed(tracked, ran)),
        }
    }

    fn run_claimed(&self, tracked: Tracked, ran: &mut Option<Unpublished>) -> Outcome {
        self.run_hook(&self.hooks.before_task);
        let outcome = self.after_task(task::run_claimed(&tracked.0));
        *ran = Some(Unpublished(tracked, outcome));
        outcome
    }

    #[inline(always)]
    fn after_task(&self, outcome: Outcome) -> Outcome {
        if let Some(after_task) = &self.hooks.after_task {
            self.call_out(move || after_task(outcome));
        }
        outcome
    }

    pub(crate) fn as_worker<R>(self: &Arc<Self>, work: impl FnOnce() -> R) -> R {
        context::within(Frame::Worker(Arc::clone(self)), work)
    }

    /// Runs `task` in the middle of one of the pool's tasks or hooks, since the queue is full.
    ///
    /// A task that resubmits itself would nest until the stack overflows. So past some depth, a
    /// task that nobody can join runs after its submitter returns instead.
    pub(crate) fn run_nested(self: &Arc<Self>, task: Task) {
        let mut next = match task.cell() {
            Some(_) => Some(task),
            None => context::defer_if_deep(self.id, task),
        };
        context::within(Frame::Overflow(self.id, Vec::new()), || {
            while let Some(task) = next {
                self.nested(|ran| self.run(task, ran));
                next = context::take_deferred();
            }
        });
    }

    fn nested(self: &Arc<Self>, run: impl FnOnce(&mut Option<Unpublished>) -> Option<Outcome>) {
        let (mut ran, mut tally) = (None, Tally::default());
        tally.count(self.as_worker(|| run(&mut ran)));
        publish_after(&mut ran, |_| self.queue.report(&mut tally));
    }
}

/// Runs the task here if it has not started and this thread works for its pool, where waiting for
/// it could be waiting for oneself.
pub(crate) fn help(cell: &Arc<AnyCell>) {
    if !cell.is_pending() || !context::is_inside_any() {
        return;
    }
    let Some(home) = cell.home() else {
        return;
    };
    let may_run = match home.control.ctl().run_state() {
        // That includes a spawner, which holds the count of the worker that it would wait for.
        RunState::Running => context::is_inside(&home),
        RunState::Shutdown => context::is_worker_of(&home),
        RunState::Stop | RunState::Tidying | RunState::Terminated => false,
    };
    // A `shutdown_now` that comes after that look either finds the task claimed, or takes its home.
    if may_run && cell.claim_from(&home) {
        home.note_spent();
        home.nested(|ran| Some(home.run_claimed(Tracked(Arc::clone(cell)), ran)));
    }
}
