//! Offering a task to the pool, and what becomes of one that finds no room.

use std::future::poll_fn;
use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};

use ctlpool_core::{Execute, Executed, Policy, Priority, Terms};

use super::host::PoolHost;
use super::waiting::Progress;
use super::{Alarm, RejectReason, Rejected, Runtime, Saturation, hot_path};
use crate::sync::Ordering::Relaxed;
use crate::sync::note::{self, Line};
use crate::sync::{Instant, unwind};
use crate::task::Task;
use crate::task::context::{self, Frame};

/// What one call does when the pool is saturated.
#[derive(Clone, Copy)]
pub(crate) enum WhenFull {
    /// What the pool's policy says.
    Policy,
    Reject,
    /// Waits for room, and rejects at the deadline. With none, it is `Block`.
    Wait(Instant),
    /// As `Block` until the deadline, for a task that its submitter will wait for.
    Awaited(Instant),
}

impl Runtime {
    #[inline(always)]
    pub(crate) fn offer(
        self: &Arc<Self>,
        task: Task,
        when_full: WhenFull,
        priority: Priority,
    ) -> Result<(), Rejected> {
        let mut slot = Some(task);
        match priority == Priority::Normal && self.offer_at_once(&mut slot) {
            true => {
                // It is empty, and its drop would show in the cost of every task.
                mem::forget(slot);
                Ok(())
            }
            false => self.offer_on_host(slot, when_full, priority),
        }
    }

    /// As `offer`, for a task of a scope, which a worker may keep in its lease. One that is rejected
    /// stays in `slot`.
    #[inline(never)]
    pub(crate) fn offer_scoped(
        self: &Arc<Self>,
        slot: &mut Option<Task>,
        priority: Priority,
    ) -> Result<(), RejectReason> {
        if priority == Priority::Normal
            && hot_path::execute(
                self,
                #[inline(always)]
                || self.push_to_own_lease(slot) || self.queue.push_at_once(slot),
            )
        {
            return Ok(());
        }
        let offered = self.offer_on_host(slot.take(), WhenFull::Awaited(Instant::NEVER), priority);
        offered.map_err(|rejected| {
            *slot = Some(rejected.task);
            // It is the user's, and a scope must not unwind here.
            unwind::discard(rejected.cause);
            rejected.reason
        })
    }

    /// The usual way in for a `Normal` task. Unless it says so, the task is still in `slot`.
    #[inline(never)]
    pub(crate) fn offer_at_once(self: &Arc<Self>, slot: &mut Option<Task>) -> bool {
        hot_path::execute(
            self,
            #[inline(always)]
            || self.queue.push_at_once(slot),
        )
    }

    #[inline(never)]
    fn offer_on_host(
        self: &Arc<Self>,
        slot: Option<Task>,
        when_full: WhenFull,
        priority: Priority,
    ) -> Result<(), Rejected> {
        let task = slot.expect("a task that is not accepted is still there");
        let mut host = PoolHost::new(self);
        let (policy, terms) = self.prepare(&mut host, task, when_full, priority);
        let executed = host.drive(Execute::on(terms));
        self.settle(host, executed, when_full, policy)
    }

    /// Submits tasks whose timers have fired, in order. They come back only if the pool has stopped.
    pub(super) fn offer_due(self: &Arc<Self>, mut due: Vec<(Option<Task>, Priority)>) -> Vec<Task> {
        // Pushed one by one, short tasks would each wake a worker and fight it for the lock.
        let slots = due.iter_mut();
        let usual = slots.map_while(|(slot, level)| (*level == Priority::Normal).then_some(slot));
        hot_path::execute_burst(self, || self.queue.push_burst(usual));
        let offer = |(task, priority): (Task, Priority)| {
            let mut host = PoolHost::new(self);
            host.is_keeper = true;
            (host.submitted, host.priority) = (Some(task), priority);
            host.drive(Execute::on(Terms::Due));
            host.submitted.take().filter(Task::is_live)
        };
        let rest = due
            .into_iter()
            .filter_map(|(task, priority)| Some((task?, priority)));
        self.timers
            .one_by_one(rest.collect())
            .filter_map(offer)
            .collect()
    }

    /// Returns the policy that the call follows, and its terms.
    fn prepare(
        &self,
        host: &mut PoolHost<'_>,
        task: Task,
        when_full: WhenFull,
        priority: Priority,
    ) -> (Policy, Terms) {
        (host.submitted, host.priority) = (Some(task), priority);
        let policy = match when_full {
            WhenFull::Policy => {
                host.waiting.by_policy = true;
                self.saturation.policy()
            }
            WhenFull::Reject => Policy::Refuse,
            WhenFull::Wait(deadline) | WhenFull::Awaited(deadline) => {
                host.waiting.deadline = deadline;
                host.waiting.may_exceed =
                    deadline == Instant::NEVER || matches!(when_full, WhenFull::Awaited(_));
                Policy::Block
            }
        };
        match context::is_inside_any() {
            false => (policy, Terms::Outside(policy)),
            true => (policy, self.terms_inside(policy, when_full)),
        }
    }

    fn terms_inside(&self, policy: Policy, when_full: WhenFull) -> Terms {
        if context::holds_permit(self.id) {
            match when_full {
                WhenFull::Awaited(_) if !self.ending.is_aborting() => Terms::Awaited,
                WhenFull::Policy | WhenFull::Reject | WhenFull::Wait(_) | WhenFull::Awaited(_) => {
                    Terms::Task(policy)
                }
            }
        } else if policy == Policy::Block {
            Terms::Guest
        } else {
            Terms::Outside(policy)
        }
    }

    /// Deals with the task that is left over, if one is. The machine has ended, so user code that
    /// runs from here can neither hold up the protocol nor unwind through it.
    fn settle(
        self: &Arc<Self>,
        mut host: PoolHost<'_>,
        executed: Executed,
        when_full: WhenFull,
        policy: Policy,
    ) -> Result<(), Rejected> {
        let Some(task) = host.submitted.take() else {
            return Ok(());
        };
        let (priority, cause) = (host.priority, host.spawn_error.take());
        drop(host);
        let (reason, task, cause) = match (executed, when_full) {
            (Executed::Accepted, _) => {
                self.discard(task);
                return Ok(());
            }
            (Executed::Saturated, WhenFull::Policy) => match self.saturation.get() {
                // The policy has changed while this call ran, so it tries again under the new one.
                // `Block` gives up only if the policy was another for a moment.
                now if now.policy() != policy => return self.offer(task, when_full, priority),
                Saturation::Block => return self.offer(task, when_full, priority),
                Saturation::Abort => (RejectReason::Saturated, task, None),
                Saturation::CallerRuns if context::is_caller_run(|_| true) => {
                    return self.offer(task, WhenFull::Wait(Instant::NEVER), priority);
                }
                Saturation::CallerRuns => {
                    let run = || task.run_uncounted(&self.hooks.on_panic);
                    context::within(Frame::CallerRuns(self.id), run);
                    return Ok(());
                }
                Saturation::Discard | Saturation::DiscardOldest => {
                    self.discard(task);
                    return Ok(());
                }
                Saturation::Custom(handler) => match (handler.0)(task, &self.stats()) {
                    Ok(()) => return Ok(()),
                    Err(task) => (RejectReason::Saturated, task, None),
                },
            },
            (Executed::Saturated, WhenFull::Reject | WhenFull::Wait(_) | WhenFull::Awaited(_)) => {
                (RejectReason::Saturated, task, None)
            }
            (Executed::ShutDown, _) => (RejectReason::ShutDown, task, None),
            (Executed::SpawnFailed, _) => (RejectReason::SpawnFailed, task, cause),
        };
        Err(self.reject(reason, task, cause))
    }

    pub(crate) fn reject(
        &self,
        reason: RejectReason,
        task: Task,
        cause: Option<std::io::Error>,
    ) -> Rejected {
        self.counters.rejected.fetch_add(1, Relaxed);
        self.observer.rejected(&reason, reason.label());
        Rejected {
            reason,
            task,
            cause,
        }
    }

    fn discard(&self, task: Task) {
        if task.is_live() {
            self.counters.discarded.fetch_add(1, Relaxed);
            self.observer.discarded();
        }
        unwind::discard(task);
    }
}

/// A submission that waits for room without blocking its thread. Dropping it drops the task.
///
/// Each poll runs the core's `Execute` anew, on the terms of the thread that polls.
pub(crate) struct Submission<'a> {
    runtime: &'a Arc<Runtime>,
    task: Option<Task>,
    when_full: WhenFull,
    priority: Priority,
    progress: Progress,
    alarm: Option<Alarm>,
}

impl<'a> Submission<'a> {
    pub(crate) fn new(
        runtime: &'a Arc<Runtime>,
        task: Task,
        when_full: WhenFull,
        priority: Priority,
    ) -> Self {
        Self {
            runtime,
            task: Some(task),
            when_full,
            priority,
            progress: Progress::default(),
            alarm: None,
        }
    }

    /// Gives up the wait for room.
    pub(crate) fn into_task(mut self) -> Task {
        self.task.take().expect("the submission has not ended")
    }

    /// `name` and `at` describe the user's call.
    pub(crate) async fn accepted(mut self, name: &'static str, at: Line) -> Result<(), Rejected> {
        poll_fn(|context| {
            let _call = note::call_at(name, at);
            self.poll(context.waker())
        })
        .await
    }

    fn poll(&mut self, waker: &Waker) -> Poll<Result<(), Rejected>> {
        let mut has_no_timer = false;
        loop {
            self.alarm = None;
            match self.attempt(waker, has_no_timer) {
                Ok(result) => return Poll::Ready(result),
                Err(Instant::NEVER) => return Poll::Pending,
                Err(next_look) => self.alarm = self.runtime.set_alarm(next_look, waker.clone()),
            }
            if self.alarm.is_some() {
                return Poll::Pending;
            }
            has_no_timer = true;
        }
    }

    /// Returns the call's result, or else a time at which to try again even if `waker` is not woken.
    pub(crate) fn attempt(
        &mut self,
        waker: &Waker,
        has_no_timer: bool,
    ) -> Result<Result<(), Rejected>, Instant> {
        let runtime = self.runtime;
        if self.priority == Priority::Normal
            && !self.progress.has_waited()
            && runtime.offer_at_once(&mut self.task)
        {
            return Ok(Ok(()));
        }
        let task = self.task.take().expect("a submission ends once");
        let mut host = PoolHost::new(runtime);
        let (policy, terms) = runtime.prepare(&mut host, task, self.when_full, self.priority);
        (host.waiting.waker, host.waiting.has_no_timer) = (Some(waker), has_no_timer);
        host.waiting.progress = mem::take(&mut self.progress);
        let executed = host.drive(Execute::on(terms));
        let Some(next_look) = host.waiting.pending else {
            return Ok(runtime.settle(host, executed, self.when_full, policy));
        };
        self.task = host.submitted.take();
        self.progress = mem::take(&mut host.waiting.progress);
        Err(next_look)
    }
}

impl Drop for Submission<'_> {
    fn drop(&mut self) {
        self.progress.end(self.runtime);
    }
}
