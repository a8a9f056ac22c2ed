//! Offering a task to the pool, and what becomes of one that finds no room.

use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::{io, mem};

use ctlpool_core::{AddWorker, Execute, Executed, Policy, Priority, Terms};

use super::Runtime;
use super::host::PoolHost;
use super::hot_path::{self, Onward};
use super::rejected::Rejected;
use super::saturation::Saturation;
use super::waiting::Waiting;
use crate::sync::Ordering::Relaxed;
use crate::sync::note::{self, Line, trace};
use crate::sync::{Instant, unwind};
use crate::task::context::{self, Frame};
use crate::task::{RejectReason, Task};

/// Why a task was not accepted, with the spawner's error if that is why.
pub(crate) type Refusal = (RejectReason, Option<io::Error>);

/// What one call does when the pool is saturated.
#[derive(Clone, Copy)]
pub(crate) enum WhenFull {
    /// What the pool's policy says.
    Policy,
    Reject,
    /// Waits for room, and rejects at the deadline. With none, it is `Block`.
    Wait(Instant),
}

impl Runtime {
    #[inline(always)]
    pub(crate) fn offer(
        &self,
        task: Task,
        when_full: WhenFull,
        priority: Priority,
    ) -> Result<(), Rejected> {
        let mut slot = Some(task);
        match self.offer_at_once(&mut slot, when_full, priority) {
            Ok(()) => {
                // `slot` is `None` here; forgetting it spares every task a call of its destructor.
                mem::forget(slot);
                Ok(())
            }
            Err(onward) => self.offer_on_host(slot, onward, when_full, priority),
        }
    }

    /// The usual way in. After an error, the task is still in `slot`.
    #[inline(never)]
    fn offer_at_once(
        &self,
        slot: &mut Option<Task>,
        when_full: WhenFull,
        priority: Priority,
    ) -> Result<(), Onward> {
        hot_path::execute(
            self,
            || self.terms(when_full).1,
            #[inline(always)]
            || self.queue.push_at_once(slot, priority),
        )
    }

    #[inline(never)]
    fn offer_on_host(
        &self,
        slot: Option<Task>,
        onward: Onward,
        when_full: WhenFull,
        priority: Priority,
    ) -> Result<(), Rejected> {
        let task = slot.expect("a task that is not accepted is still there");
        let mut host = PoolHost::new(self);
        let (policy, terms) = self.prepare(&mut host, task, when_full, priority);
        let executed = host.drive(onward(terms));
        self.settle(host, executed, when_full, policy)
    }

    /// Whether this thread may give the pool a job: a worker until the pool stops, and any other while it runs.
    #[inline]
    pub(crate) fn accepts_jobs(&self) -> bool {
        let seen = self.seen();
        Terms::HelpOutside.are_accepted(seen)
            || Terms::Help.are_accepted(seen)
                && context::holds_permit(self.id)
                && !self.ending.is_aborting()
    }

    /// Submits a helper, which never waits for room. It is dropped if it is refused.
    pub(crate) fn offer_helper(&self, helper: Task, priority: Priority) -> Result<(), Refusal> {
        let mut host = PoolHost::new(self);
        (host.submitted, host.priority) = (Some(helper), priority);
        let terms = if context::holds_permit(self.id) {
            Terms::Help
        } else {
            Terms::HelpOutside
        };
        match host.drive(Execute::on(terms)) {
            Executed::Accepted => Ok(()),
            Executed::SpawnFailed => Err((RejectReason::SpawnFailed, host.spawn_error.take())),
            Executed::ShutDown | Executed::Saturated => Err((RejectReason::ShutDown, None)),
        }
    }

    /// A group has as many jobs as the queue may have tasks, so the pool grows as for a full queue.
    pub(crate) fn grow(&self) {
        PoolHost::new(self).drive(AddWorker::surplus());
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
        match when_full {
            WhenFull::Policy => host.waiting.by_policy = true,
            WhenFull::Reject => {}
            WhenFull::Wait(deadline) => host.waiting.deadline = deadline,
        }
        self.terms(when_full)
    }

    fn terms(&self, when_full: WhenFull) -> (Policy, Terms) {
        let (policy, deadline) = match when_full {
            WhenFull::Policy => (self.saturation.policy(), Instant::NEVER),
            WhenFull::Reject => (Policy::Refuse, Instant::NEVER),
            WhenFull::Wait(deadline) => (Policy::Block, deadline),
        };
        let terms = match policy {
            _ if context::holds_permit(self.id) => Terms::Task(policy),
            Policy::Block if deadline == Instant::NEVER => Terms::Guest,
            Policy::Block | Policy::Refuse | Policy::DiscardOldest => Terms::Outside(policy),
        };
        (policy, terms)
    }

    /// Deals with the task that is left over, if one is. The machine has ended, so user code that
    /// runs from here can neither hold up the protocol nor unwind through it.
    fn settle(
        &self,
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
                Saturation::CallerRuns if context::is_caller_run() => {
                    return self.offer(task, WhenFull::Wait(Instant::NEVER), priority);
                }
                Saturation::CallerRuns => {
                    let run = || task.run_uncounted(&self.hooks.on_panic);
                    context::within(Frame::CallerRuns(self), run);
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
            (Executed::Saturated, WhenFull::Reject | WhenFull::Wait(_)) => {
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
        cause: Option<io::Error>,
    ) -> Rejected {
        self.count_rejected(reason);
        Rejected {
            reason,
            task,
            cause,
        }
    }

    pub(crate) fn count_rejected(&self, reason: RejectReason) {
        self.counters.rejected.fetch_add(1, Relaxed);
        self.observer.rejected(&reason, reason.label());
    }

    fn discard(&self, task: Task) {
        if task.is_live() {
            self.counters.discarded.fetch_add(1, Relaxed);
            self.observer.discarded();
        }
        unwind::discard(task);
    }
}

impl Runtime {
    /// Offers `task`, and waits for room without blocking the thread. Dropping the future drops the task.
    /// `name` and `at` describe the user's call.
    pub(crate) async fn offer_async(
        &self,
        task: Task,
        priority: Priority,
        (name, at): (&'static str, Line),
    ) -> Result<(), Rejected> {
        // Between polls it keeps the call's turn, which its drop gives up.
        let (mut slot, mut paused) = (Some(task), Waiting::new(self));
        let poll = |waker: &Waker, slot: &mut Option<Task>, paused: &mut Waiting<'_>| {
            let _call = note::call_at(name, at);
            // A worker that polls is no longer part of a gridlock.
            if self.queue.unblock(&mut paused.waiter) {
                trace!(Resume);
            }
            let when_full = WhenFull::Wait(Instant::NEVER);
            let at_once = match paused.waiter.has_waited() {
                true => Err(Execute::on as Onward),
                false => self.offer_at_once(slot, when_full, priority),
            };
            let Err(onward) = at_once else {
                return Poll::Ready(Ok(()));
            };
            // Each poll runs the core's `Execute` anew, on the terms of the thread that polls.
            let mut host = PoolHost::new(self);
            let task = slot.take().expect("a submission ends once");
            let (policy, terms) = self.prepare(&mut host, task, when_full, priority);
            (host.waiting.waker, host.waiting.waiter) =
                (Some(waker), mem::take(&mut paused.waiter));
            let executed = host.drive(onward(terms));
            if !host.waiting.is_pending {
                return Poll::Ready(self.settle(host, executed, when_full, policy));
            }
            (*slot, paused.waiter) = (host.submitted.take(), mem::take(&mut host.waiting.waiter));
            if terms.hold_permit() {
                trace!(Park);
            }
            Poll::Pending
        };
        poll_fn(|context| poll(context.waker(), &mut slot, &mut paused)).await
    }
}
