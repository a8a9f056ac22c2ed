//! Running a task for the pool, between its hooks.

use ctlpool_core::Run;

use super::Runtime;
use super::hooks::Hook;
use crate::queue::{Item, Role};
use crate::sync::unwind;
use crate::task::context::{self, Frame};
use crate::task::{Class, Outcome, Phase, Ran, Task};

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

    #[inline(always)]
    pub(crate) fn between_hooks_if(
        &self,
        has_hooks: bool,
        task: impl FnOnce() -> Outcome,
    ) -> Outcome {
        if has_hooks {
            self.run_hook(&self.hooks.before_task);
        }
        let outcome = task();
        if has_hooks && let Some(after_task) = &self.hooks.after_task {
            self.call_out(move || after_task(outcome));
        }
        outcome
    }

    /// Takes the task from `slot`, which has been claimed, and runs it. If it has a handle, that is left in
    /// `ran`. A helper has no outcome.
    #[inline(always)]
    pub(super) fn run(&self, slot: &mut Option<Task>, ran: &mut Ran) -> Option<Outcome> {
        let task = slot.as_ref()?;
        if task.class() == Class::Helper {
            return self.run_helper(slot, ran);
        }
        Some(self.record_task(
            task.name(),
            task.id(),
            #[inline(always)]
            || {
                self.between_hooks_if(
                    true,
                    #[inline(always)]
                    || Task::run_from(slot, &self.hooks.on_panic, None, ran),
                )
            },
        ))
    }

    #[inline(never)]
    fn run_helper(&self, slot: &mut Option<Task>, ran: &mut Ran) -> Option<Outcome> {
        Task::run_from(slot, &self.hooks.on_panic, None, ran);
        None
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
        let holds_permit = context::holds_permit(self.id);
        if holds_permit && context::is_working_for(self) {
            work();
        } else if holds_permit {
            // A frame must say whose task this is.
            context::within(Frame::Worker(self), work);
        } else {
            return self.on_borrowed_permit(|| self.as_stand_in(work));
        }
        true
    }

    /// Tells the metrics that so many tasks of this class have entered the queue, or have left it.
    #[inline(always)]
    pub(super) fn observe_queue(&self, class: impl FnOnce() -> Class, change: isize) {
        if cfg!(feature = "metrics") && class() != Class::Helper {
            self.observer.queued(change);
        }
    }
}

/// The event for the core, which treats both outcomes alike.
#[inline(always)]
pub(super) fn as_event(outcome: Option<Outcome>) -> Run {
    match outcome {
        Some(Outcome::Panicked) => Run::Panicked,
        Some(Outcome::Completed) | None => Run::Completed,
    }
}

impl From<Class> for Role {
    #[inline(always)]
    fn from(class: Class) -> Self {
        match class {
            Class::Ordinary => Self::Ordinary,
            Class::Protected => Self::Protected,
            Class::Timer | Class::Periodic => Self::Timer,
            Class::Helper => Self::Helper,
        }
    }
}

impl Item for Task {
    #[inline(always)]
    fn enter(&self) -> bool {
        self.set_queued(true)
    }

    #[inline(always)]
    fn claim(&mut self) {
        let is_claimed = self.claim(Phase::Queued);
        debug_assert!(is_claimed, "only a holder of the locks makes a tombstone");
    }

    fn release(&self) {
        self.set_queued(false);
    }

    #[inline(always)]
    fn is_tombstone(&self) -> bool {
        !self.is_live()
    }

    #[inline(always)]
    fn role(&self) -> Role {
        self.class().into()
    }
}
