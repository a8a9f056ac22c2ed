//! Offering a task to the pool, and what becomes of one that finds no room.

use std::future::poll_fn;
use std::mem;
use std::task::Poll;

use ctlpool_core::{Execute, Executed, Policy, Priority, Terms};

use super::host::PoolHost;
use super::hot_path::{self, Onward};
use super::waiting::{Waiting, WhenFull};
use super::{Refusal, Rejected, Runtime, Saturation};
use crate::sync::Ordering::Relaxed;
use crate::sync::note::{self, Call};
use crate::sync::{Instant, tell, unwind};
use crate::task::context::{self, Frame};
use crate::task::{RejectReason, Task};

type Offered = Result<(), Rejected>;
type Slot = Option<Task>;

impl Runtime {
    /// The task stays in the caller's `slot` until the queue takes it, which spares a copy.
    pub(crate) fn offer(&self, slot: &mut Slot, when_full: WhenFull, level: Priority) -> Offered {
        let terms = || self.terms(when_full).1;
        let Err(onward) = hot_path::execute(self, terms, slot, level) else {
            return Ok(());
        };
        let (policy, terms) = self.terms(when_full);
        let mut host = PoolHost::offering(self, slot.take(), level);
        host.waiting.when_full = when_full;
        let executed = host.drive(onward(terms));
        self.settle(host, executed, policy)
    }

    /// Offers `task`, and waits for room without blocking the thread. Dropping the future drops the task.
    pub(crate) async fn offer_async(&self, task: Task, priority: Priority, call: Call) -> Offered {
        // Between polls it keeps the call's turn, which its drop gives up.
        let (mut slot, mut paused) = (Some(task), Waiting::new(self));
        poll_fn(|context| {
            let _call = note::call_at(call.0, call.1);
            // A worker that polls is no longer part of a gridlock.
            if paused.waiter.blocks.is_some() {
                self.queue.lock().unblock(&mut paused.waiter);
                tell!(trace(Trace::Resume));
            }
            let terms = || self.terms(WhenFull::BLOCK).1;
            let at_once = match paused.waiter.turn {
                Some(_) => Err(Execute::on as Onward),
                None => hot_path::execute(self, terms, &mut slot, priority),
            };
            let Err(onward) = at_once else {
                return Poll::Ready(Ok(()));
            };
            // Each poll runs the core's `Execute` anew, on the terms of the thread that polls.
            let (policy, terms) = self.terms(WhenFull::BLOCK);
            let mut host = PoolHost::offering(self, slot.take(), priority);
            host.waiting.waker = Some(context.waker());
            mem::swap(&mut host.waiting.waiter, &mut paused.waiter);
            let executed = host.drive(onward(terms));
            // With no deadline and no policy, only a future that is pending gives up.
            if executed != Executed::Saturated {
                return Poll::Ready(self.settle(host, executed, policy));
            }
            slot = host.submitted.take();
            mem::swap(&mut host.waiting.waiter, &mut paused.waiter);
            if terms.hold_permit() {
                tell!(trace(Trace::Park));
            }
            Poll::Pending
        })
        .await
    }

    /// Whether this thread may give the pool a job: a worker until the pool stops, and any other while it runs.
    #[inline]
    pub(crate) fn accepts_jobs(&self) -> bool {
        let seen = self.control.seen();
        let is_worker = || context::holds_permit(self.id) && !self.signal.is_raised();
        Terms::HelpOutside.are_accepted(seen) || Terms::Help.are_accepted(seen) && is_worker()
    }

    /// Submits a helper, which never waits for room. It is dropped if it is refused.
    pub(crate) fn offer_helper(&self, helper: Task, priority: Priority) -> Result<(), Refusal> {
        let mut host = PoolHost::offering(self, Some(helper), priority);
        let terms = match context::holds_permit(self.id) {
            true => Terms::Help,
            false => Terms::HelpOutside,
        };
        match host.drive(Execute::on(terms)) {
            Executed::Accepted => Ok(()),
            Executed::SpawnFailed => Err((RejectReason::SpawnFailed, host.spawn_error.take())),
            Executed::ShutDown | Executed::Saturated => Err((RejectReason::ShutDown, None)),
        }
    }

    /// The policy that a call follows, and its terms.
    fn terms(&self, when_full: WhenFull) -> (Policy, Terms) {
        let policy = match when_full {
            WhenFull::Policy => self.saturation.lock().policy(),
            WhenFull::Reject => Policy::Refuse,
            WhenFull::Wait(_) => Policy::Block,
        };
        let terms = match policy {
            _ if context::holds_permit(self.id) => Terms::Task(policy),
            Policy::Block if when_full.deadline() == Instant::NEVER => Terms::Guest,
            Policy::Block | Policy::Refuse | Policy::DiscardOldest => Terms::Outside(policy),
        };
        (policy, terms)
    }

    /// Deals with the task that is left over, if one is. The machine has ended, so user code that
    /// runs from here can neither hold up the protocol nor unwind through it.
    fn settle(&self, mut host: PoolHost<'_>, executed: Executed, policy: Policy) -> Offered {
        let Some(task) = host.submitted.take() else {
            return Ok(());
        };
        let (priority, cause) = (host.priority, host.spawn_error.take());
        let by_policy = host.waiting.when_full == WhenFull::Policy;
        drop(host);
        let refusal = match executed {
            Executed::Accepted => return self.discard(task),
            Executed::Saturated if by_policy => return self.apply(policy, task, priority),
            Executed::Saturated => (RejectReason::Saturated, None),
            Executed::ShutDown => (RejectReason::ShutDown, None),
            Executed::SpawnFailed => (RejectReason::SpawnFailed, cause),
        };
        self.reject(task, refusal)
    }

    /// Applies the pool's policy to a task that has found no room under `policy`.
    fn apply(&self, policy: Policy, task: Task, priority: Priority) -> Offered {
        let reject = |task| self.reject(task, (RejectReason::Saturated, None));
        let retry = |task, when_full| self.offer(&mut Some(task), when_full, priority);
        let saturation = self.saturation.lock().clone();
        match saturation {
            // The policy has changed while this call ran, so it tries again under the new one.
            now if now.policy() != policy => retry(task, WhenFull::Policy),
            // `Block` gives up only if the policy was another for a moment.
            Saturation::Block => retry(task, WhenFull::Policy),
            Saturation::Abort => reject(task),
            Saturation::CallerRuns if context::is_caller_run() => retry(task, WhenFull::BLOCK),
            Saturation::CallerRuns => context::within(Frame::CallerRuns(self), || {
                task.run_uncounted(&|| self.sink());
                Ok(())
            }),
            Saturation::Discard | Saturation::DiscardOldest => self.discard(task),
            Saturation::Custom(handler) => (handler.0)(task, &self.stats()).or_else(reject),
        }
    }

    pub(crate) fn reject<T>(&self, task: Task, (reason, cause): Refusal) -> Result<T, Rejected> {
        self.count_rejected(reason);
        Err(Rejected {
            reason,
            task,
            cause,
        })
    }

    /// Drops a job that was refused, and cannot be handed back.
    pub(crate) fn drop_refused<J>(&self, (job, (reason, cause)): (J, Refusal)) -> RejectReason {
        self.count_rejected(reason);
        unwind::discard(job);
        unwind::discard(cause);
        reason
    }

    fn count_rejected(&self, reason: RejectReason) {
        self.counters.rejected.fetch_add(1, Relaxed);
        self.observer.rejected(reason);
    }

    fn discard(&self, task: Task) -> Offered {
        if task.is_live() {
            self.counters.discarded.fetch_add(1, Relaxed);
            self.observer.discarded();
        }
        unwind::discard(task);
        Ok(())
    }
}
