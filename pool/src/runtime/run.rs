//! Running a task for the pool: between its hooks, on a worker or by its joiner.

use std::any::Any;
use std::sync::Arc;

use ctlpool_core::{Effect, Event, Join, Machine, Peek, Run, Take, TryTerminate};

use super::host::PoolHost;
use super::leasing::OwnLease;
use super::waiting::Joining;
use super::{Runtime, Spawner, worker};
use crate::queue::{Item, Tally};
use crate::sync::Ordering::Relaxed;
use crate::sync::wait::{WaitList, Wakeups, waking};
use crate::sync::{Instant, Mutex, PoolId, unwind};
use crate::task::context::{self, Frame};
use crate::task::{
    AnyCell, Claim, Class, Finish, Latch, Outcome, Owner, PanicHook, Phase, Ran, Snapshot, Task,
};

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

    /// Takes a task's panic that was joined on the user's behalf, and will not be returned after all.
    pub(crate) fn report_panic(&self, payload: unwind::Payload) {
        self.hooks.on_panic.receive(payload);
    }

    /// Takes the task from `slot`, which has been claimed, and runs it. If it has a handle, that is left in `ran`.
    #[inline(always)]
    pub(super) fn run(&self, slot: &mut Option<Task>, deadline: Instant, ran: &mut Ran) -> Outcome {
        self.run_hook(&self.hooks.before_task);
        let outcome = Task::run_from(slot, &self.hooks.on_panic, deadline, ran);
        self.run_after_task(outcome);
        outcome
    }

    #[inline(always)]
    fn run_after_task(&self, outcome: Outcome) {
        if let Some(after_task) = &self.hooks.after_task {
            self.call_out(move || after_task(outcome));
        }
    }

    /// Runs `work`, which does not unwind, on a permit that this thread holds for another.
    pub(super) fn as_worker<R>(self: &Arc<Self>, work: impl FnOnce() -> R) -> R {
        context::gain_permit(Arc::clone(self) as _);
        let result = context::within(Frame::Worker(&**self), work);
        context::lose_permit(self.id);
        result
    }

    /// As `join`, for a thread that lacks a permit or is in a hook.
    #[inline(never)]
    fn join_as_worker(&self, cell: &Arc<AnyCell>, seen: Snapshot, deadline: Instant) {
        let join = || self.join(cell, seen, deadline);
        match context::holds_permit(self.id) {
            // A frame must say whose task this is.
            true => context::within(Frame::Worker(self), join),
            false => worker::on_borrowed_permit(self, || self.to_arc().as_worker(join)),
        }
    }

    /// The core's `Join`. It has no `PoolHost`, which would make each level of nested joins cost far
    /// more of the stack.
    fn join(&self, cell: &Arc<AnyCell>, seen: Snapshot, deadline: Instant) {
        // Step by step, where a loop would keep the compiler from knowing the states.
        let answer = |join: Join, effect: Effect, event: Event| {
            assert_eq!(join.effect(), effect);
            join.step(event).expect("it answers the effect").next()
        };
        let Some(join) = answer(Join::START, Effect::Load, self.look()) else {
            return;
        };
        let Some(claim) = self.claim(cell, seen) else {
            return assert_eq!(answer(join, Effect::Claim, Event::Took(Take::Empty)), None);
        };
        let join = answer(join, Effect::Claim, Event::Took(Take::Task));
        let ran = Event::Ran(self.run_joined(claim, seen.is_leased(), deadline));
        assert_eq!(
            join.map(|join| answer(join, Effect::RunTask, ran)),
            Some(None)
        );
    }

    #[inline(never)]
    fn claim(&self, cell: &Arc<AnyCell>, seen: Snapshot) -> Option<Claim> {
        let from_own_lease = |lease: &OwnLease| lease.take_joined(|task| task.claim_if(cell));
        if seen.is_leased()
            && let Some(Some(claim)) = self.on_own_lease(from_own_lease)
        {
            return Some(claim);
        }
        // A task that has been stolen is no reason to recall the leases.
        let is_there = cell.state().phase() == Phase::Queued;
        let claim = || Claim::as_joiner(cell, seen);
        is_there.then(|| self.queue.begin_joined(seen.is_leased(), claim))?
    }

    #[inline(always)]
    fn run_joined(&self, claim: Claim, was_leased: bool, deadline: Instant) -> Run {
        self.observer.dequeued(1);
        self.run_hook(&self.hooks.before_task);
        let (mut finish, outcome) = claim.run(&self.hooks.on_panic, deadline);
        self.run_after_task(outcome);
        let mut tally = Tally::default();
        tally.count(outcome == Outcome::Panicked);
        let is_reported = was_leased
            && self.on_own_lease(
                #[inline(always)]
                |lease| lease.report(tally, || finish.publish()),
            ) == Some(true);
        match is_reported {
            true => waking(|wakeups| finish.notify(wakeups)),
            false => self.report_joined(&mut finish, !was_leased, tally),
        }
        outcome.into()
    }

    /// Apart, so that the way through a lease is short.
    #[inline(never)]
    fn report_joined(&self, finish: &mut Finish, was_begun: bool, tally: Tally) {
        waking(|wakeups| {
            (self.queue).end_joined(was_begun, tally, wakeups, || finish.publish());
            finish.notify(wakeups);
        });
    }

    /// Cancels the queued tasks that `latch` counts.
    pub(crate) fn cancel_members(self: &Arc<Self>, latch: &Latch) {
        let mut wakeups = Wakeups::default();
        let removed = self
            .queue
            .extract(|task| task.is_member_of(latch), &mut wakeups);
        self.counters
            .cancelled
            .fetch_add(removed.len() as u64, Relaxed);
        self.observer.dequeued(removed.len());
        context::mid_call(self.id, || {
            wakeups.deliver();
            removed.into_iter().for_each(Task::withdraw);
        });
        PoolHost::new(self).drive(TryTerminate::START);
    }
}

impl From<Outcome> for Run {
    #[inline]
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Completed => Self::Completed,
            Outcome::Panicked => Self::Panicked,
        }
    }
}

impl Owner for Runtime {
    fn id(&self) -> PoolId {
        self.id
    }

    fn cancel(&self, cell: &AnyCell, seen: Snapshot) -> bool {
        let mut wakeups = Wakeups::default();
        let mut was_last_timer = false;
        let begin = || cell.begin_cancel(seen);
        let cancel = match seen.phase() {
            Phase::Queued => self.queue.remove(begin, &mut wakeups),
            Phase::Scheduled => {
                self.timers
                    .remove(seen.tag(), begin, &mut was_last_timer, &mut wakeups)
            }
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
            PoolHost::new(&self.to_arc()).drive(TryTerminate::START);
        } else if was_last_timer {
            self.to_arc().end_deferral_if_no_timers();
        }
        true
    }

    #[inline(always)]
    fn help(&self, cell: &Arc<AnyCell>, seen: Snapshot, deadline: Instant) {
        match context::holds_permit(self.id) && context::is_working_for(self) {
            true => self.join(cell, seen, deadline),
            false => self.join_as_worker(cell, seen, deadline),
        }
    }

    fn has_backlog(&self) -> bool {
        self.queue.peek() == Peek::Backlog
    }

    fn note_join(&self, task: Option<&Arc<AnyCell>>) -> Box<dyn Any> {
        let runtime = self.to_arc();
        let own_task = task.filter(|_| context::holds_permit(self.id));
        Box::new((
            runtime.await_result(),
            own_task.map(|cell| Joining::begin(runtime, Arc::clone(cell))),
        ))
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

    #[inline]
    fn enter_lease(&self) -> bool {
        self.enter_lease()
    }

    fn leave_lease(&self) {
        self.leave_lease();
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
