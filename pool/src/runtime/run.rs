//! Running a task for the pool, between its hooks.

use std::sync::Arc;

use ctlpool_core::Run;

use super::Runtime;
use super::hooks::Hook;
use crate::queue::WorkerState;
use crate::sync::unwind::{self, Payload, Sink};
use crate::task::context::{self, Frame};
use crate::task::{Class, Name, Outcome, Task};

impl Runtime {
    #[inline(always)]
    pub(super) fn run_hook(&self, hook: &Hook) {
        if let Some(hook) = hook {
            self.call_out(&**hook);
        }
    }

    /// Runs user code that is not a task.
    #[inline(never)]
    pub(super) fn call_out(&self, user_code: impl FnOnce()) {
        context::within(Frame::Hook(self.id), || unwind::contain(user_code));
    }

    /// The hook `on_panic`, or nowhere. It does not keep the pool alive.
    #[cold]
    pub(crate) fn sink(&self) -> Sink {
        let (pool, hook) = (self.id, self.settings.hooks.on_panic.clone());
        Arc::new(move |payload: Payload| match &hook {
            Some(hook) => {
                _ = context::within(Frame::Hook(pool), || unwind::contain(|| hook(payload)))
            }
            None => unwind::lose(payload),
        })
    }

    /// Runs a task or a job where a dump sees it, and between the hooks if it `has_hooks`. `id` is 0 if
    /// nobody can wait for it.
    #[inline(always)]
    pub(crate) fn run_as(
        &self,
        name: Name,
        id: usize,
        has_hooks: bool,
        task: impl FnOnce() -> Outcome,
    ) -> Outcome {
        let (hooks, _running) = (&self.settings.hooks, self.record_task(name, id));
        if has_hooks {
            self.run_hook(&hooks.before_task);
        }
        let outcome = task();
        if has_hooks && let Some(after_task) = &hooks.after_task {
            self.call_out(move || after_task(outcome));
        }
        outcome
    }

    /// Takes the task from `slot`, which has been claimed, runs it, and leaves it to `worker` to report. There is
    /// no task if a worker's first was cancelled on its way.
    #[inline(always)]
    pub(super) fn run(&self, slot: &mut Option<Task>, worker: &mut WorkerState) -> Run {
        let Some(task) = slot.as_ref().filter(|task| task.class() != Class::Helper) else {
            return self.run_helper(slot, worker);
        };
        let outcome = self.run_as(
            task.name(),
            task.id(),
            true,
            #[inline(always)]
            || Task::run_from(slot, &|| self.sink(), None, &mut worker.ran),
        );
        worker.tally.count(outcome);
        match outcome {
            Outcome::Completed => Run::Completed,
            Outcome::Panicked => Run::Panicked,
        }
    }

    #[inline(never)]
    fn run_helper(&self, slot: &mut Option<Task>, worker: &mut WorkerState) -> Run {
        if slot.is_some() {
            Task::run_from(slot, &|| self.sink(), None, &mut worker.ran);
        }
        Run::Completed
    }

    /// Runs `work`, which does not unwind, on a permit that this thread holds for another.
    pub(super) fn as_stand_in<R>(&self, work: impl FnOnce() -> R) -> R {
        context::gain_permit(self.id);
        let result = context::within(Frame::Worker(self), work);
        context::lose_permit(self.id);
        result
    }

    /// Runs `work`, which does not unwind, if this thread may run the pool's tasks: a worker, also in a
    /// hook, or the spawner. Says whether it did.
    #[inline(always)]
    pub(crate) fn if_worker(&self, work: impl FnOnce()) -> bool {
        if !context::holds_permit(self.id) {
            return self.on_borrowed_permit(|| self.as_stand_in(work));
        }
        match context::is_working_for(self) {
            true => work(),
            // A frame must say whose task this is.
            false => context::within(Frame::Worker(self), work),
        }
        true
    }

    /// Tells the metrics that so many tasks of this class have entered the queue, or have left it.
    #[inline(always)]
    pub(super) fn observe_queue(&self, class: Class, change: isize) {
        if class != Class::Helper {
            self.observer.queued(change);
        }
    }
}
