//! Running a task for the pool: between its hooks, on a worker or by its joiner.

use std::any::Any;
use std::sync::Arc;

use ctlpool_core::{Effect, Event, Join, Machine, Run, Seen, Take, TryTerminate};

use super::host::PoolHost;
use super::{Runtime, Spawner, worker};
use crate::queue::{Item, Tally};
use crate::sync::Ordering::Relaxed;
use crate::sync::wait::{WaitList, Wakeups};
use crate::sync::{Instant, Mutex, PoolId, unwind};
use crate::task::context::{self, Frame};
use crate::task::{AnyCell, Class, Outcome, Owner, PanicHook, Phase, Ran, Snapshot, Task};

pub(super) type Hook = Option<Arc<dyn Fn() + Send + Sync>>;
type Wrapper = dyn Fn(Box<dyn FnOnce() + '_>) + Send + Sync;

/// The user code that a pool calls, besides tasks.
#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) spawner: Option<Spawner>,
    pub(crate) around_worker: Option<Arc<Wrapper>>,
    pub(crate) on_thread_start: Hook,
    pub(crate) on_thread_stop: Hook,
    pub(crate) before_task: Hook,
    pub(crate) after_task: Option<Arc<dyn Fn(Outcome) + Send + Sync>>,
    pub(crate) on_panic: PanicHook,
    pub(crate) on_shutdown: Hook,
    pub(crate) on_terminated: Hook,
}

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

    /// Runs a task that has been claimed. If it has a handle, that is left in `ran`.
    #[inline(always)]
    pub(super) fn run(&self, task: Task, deadline: Instant, ran: &mut Ran) -> Outcome {
        self.run_hook(&self.hooks.before_task);
        let outcome = task.run_claimed(&self.hooks.on_panic, deadline, ran);
        if let Some(after_task) = &self.hooks.after_task {
            self.call_out(move || after_task(outcome));
        }
        outcome
    }

    /// Runs `work`, which does not unwind, on a permit that this thread holds for another.
    pub(super) fn as_worker<R>(self: &Arc<Self>, work: impl FnOnce() -> R) -> R {
        context::gain_permit(Arc::clone(self) as _);
        let result = context::within(Frame::Worker(Arc::clone(self) as _), work);
        context::lose_permit(self.id);
        result
    }

    /// The core's `Join`. It has no `PoolHost`, which would make each level of nested joins cost far
    /// more of the stack.
    fn join(self: &Arc<Self>, cell: &Arc<AnyCell>, seen: Snapshot, deadline: Instant) {
        let (mut state, mut claimed) = (Some(Join::START), None);
        while let Some(join) = state {
            let event = match (join.effect(), claimed.take()) {
                (Effect::Load, _) => self.look(),
                (Effect::Claim, _) => {
                    claimed = self
                        .queue
                        .begin_joined(|| Task::claim_as_joiner(cell, seen));
                    Event::Took(if claimed.is_some() {
                        Take::Task
                    } else {
                        Take::Empty
                    })
                }
                (Effect::RunTask, Some(task)) => Event::Ran(self.run_joined(task, deadline)),
                (effect, _) => unreachable!("a join has no {effect:?}"),
            };
            state = join.step(event).expect("it answers the effect").next();
        }
    }

    #[inline(never)]
    fn look(&self) -> Event {
        let (ctl, sizes, _) = self.control.load();
        Event::Loaded(Seen::new(ctl, sizes))
    }

    fn run_joined(self: &Arc<Self>, task: Task, deadline: Instant) -> Run {
        self.observer.dequeued(1);
        let (mut ran, mut tally) = (Ran::default(), Tally::default());
        // The frame says whose task this is, since the joiner may be in a hook.
        let frame = Frame::Worker(Arc::clone(self) as _);
        let panicked =
            context::within(frame, || self.run(task, deadline, &mut ran)) == Outcome::Panicked;
        tally.count(panicked);
        ran.publish_in(|ran, wakeups| self.queue.end_joined(tally, wakeups, || ran.publish()));
        if panicked {
            Run::Panicked
        } else {
            Run::Completed
        }
    }
}

impl Owner for Runtime {
    fn id(&self) -> PoolId {
        self.id
    }

    fn cancel(self: Arc<Self>, cell: &AnyCell, seen: Snapshot) -> bool {
        let mut wakeups = Wakeups::default();
        let begin = || cell.begin_cancel(seen);
        let cancel = match seen.phase() {
            Phase::Queued => self.queue.remove(begin, &mut wakeups),
            Phase::Scheduled => self.timers.remove(seen.tag(), begin, &mut wakeups),
            Phase::Loose | Phase::Running | Phase::Cancelling | Phase::Finished => begin(),
        };
        let Some(cancel) = cancel else {
            return false;
        };
        self.counters.cancelled.fetch_add(1, Relaxed);
        // The submitters come first: the closure's destructor may be slow, or wait for one of them.
        context::mid_call(self.id, || {
            wakeups.deliver();
            cancel.complete();
        });
        if seen.phase() == Phase::Queued {
            self.observer.dequeued(1);
            PoolHost::new(&self).drive(TryTerminate::START);
        } else if seen.phase() == Phase::Scheduled {
            self.end_deferral();
        }
        true
    }

    fn help(self: Arc<Self>, cell: &Arc<AnyCell>, seen: Snapshot, deadline: Instant) {
        if context::holds_permit(self.id) {
            self.join(cell, seen, deadline);
        } else {
            worker::on_borrowed_permit(&self, || {
                self.as_worker(|| self.join(cell, seen, deadline))
            });
        }
    }

    fn note_join(self: Arc<Self>) -> Box<dyn Any> {
        Box::new(self.await_result())
    }

    fn is_interrupting(&self) -> bool {
        self.control.is_at_least(ctlpool_core::RunState::Stop) || self.ending.is_aborting()
    }

    fn sleeping_tasks(&self) -> &Mutex<WaitList> {
        &self.ending.sleeping_tasks
    }
}

impl Item for Task {
    #[inline(always)]
    fn enter(&self) -> bool {
        self.set_queued(true)
    }

    #[inline(always)]
    fn claim(&mut self) -> bool {
        self.claim(Phase::Queued)
    }

    fn release(&self) {
        self.set_queued(false);
    }

    #[inline]
    fn is_tombstone(&self) -> bool {
        !self.is_live()
    }

    fn is_protected(&self) -> bool {
        self.class() != Class::Ordinary
    }
}
