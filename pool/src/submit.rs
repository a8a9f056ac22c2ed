//! Offering a task to the pool, and what becomes of one that finds no place.

use std::future::poll_fn;
use std::mem;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use ctlpool_core::{Execute, Executed, Policy, drive_async};

use crate::config::Saturation;
use crate::context;
use crate::error::{RejectReason, Rejected};
use crate::host::PoolHost;
use crate::hot_path;
use crate::shared::Shared;
use crate::task::Task;
use crate::unwind;
use crate::wait::Deadline;

/// What one call does when the pool is saturated.
#[derive(Clone, Copy)]
pub(crate) enum WhenFull {
    /// What the pool was built to do.
    Policy,
    Reject,
    /// Waits for room, and rejects at the deadline.
    Wait(Deadline),
    /// As `Wait`, but a thread that works for the pool runs the task.
    WaitOrRun(Deadline),
}

impl Shared {
    #[inline(never)]
    pub(crate) fn offer(self: &Arc<Self>, task: Task, when_full: WhenFull) -> Result<(), Rejected> {
        let mut host = PoolHost::new(self);
        let policy = self.prepare(&mut host, task, when_full);
        let executed = hot_path::execute(policy, &mut host);
        if !host.is_bare() {
            return self.settle(host, executed, when_full);
        }
        // Its drop, field by field, would be an eighth of the call.
        mem::forget(host);
        Ok(())
    }

    /// Dropping the future drops the task: it suspends only while it waits for room.
    pub(crate) async fn offer_async(self: &Arc<Self>, task: Task) -> Result<(), Rejected> {
        let when_full = WhenFull::WaitOrRun(Deadline::NEVER);
        let mut host = PoolHost::new(self);
        let policy = self.prepare(&mut host, task, when_full);
        let executed = {
            let mut machine = pin!(drive_async(Execute::new(policy), &mut host));
            poll_fn(|waker| context::mid_call(self.id, || machine.as_mut().poll(waker))).await
        };
        self.settle(host, executed, when_full)
    }

    #[inline(always)]
    fn prepare(&self, host: &mut PoolHost<'_>, task: Task, when_full: WhenFull) -> Policy {
        host.submitted = Some(task);
        match when_full {
            WhenFull::Policy => match self.saturation {
                Saturation::Block => Policy::Block,
                Saturation::DiscardOldest => Policy::DiscardOldest,
                Saturation::Abort
                | Saturation::CallerRuns
                | Saturation::Discard
                | Saturation::Custom(_) => Policy::Refuse,
            },
            WhenFull::Reject => Policy::Refuse,
            WhenFull::Wait(deadline) | WhenFull::WaitOrRun(deadline) => {
                host.room.deadline = deadline;
                host.room.unless_inside = matches!(when_full, WhenFull::WaitOrRun(_));
                Policy::Block
            }
        }
    }

    /// Deals with the task that is left over, if one is. The machine has ended, so user code that
    /// runs from here can neither hold up the protocol nor unwind through it.
    #[cold]
    fn settle(
        self: &Arc<Self>,
        mut host: PoolHost<'_>,
        executed: Executed,
        when_full: WhenFull,
    ) -> Result<(), Rejected> {
        let Some(task) = host.submitted.take() else {
            return Ok(());
        };
        let (must_not_wait, cause) = (host.must_not_wait(), host.spawn_error.take());
        drop(host);
        task.set_home(Weak::new());
        let (reason, task, cause) = match executed {
            Executed::Accepted => {
                self.discard(task);
                return Ok(());
            }
            Executed::Saturated => match self.saturated(task, when_full, must_not_wait) {
                Ok(()) => return Ok(()),
                Err(task) => (RejectReason::Saturated, task, None),
            },
            Executed::ShutDown => (RejectReason::ShutDown, task, None),
            Executed::SpawnFailed => (RejectReason::SpawnFailed, task, cause),
        };
        self.counters.rejected.fetch_add(1, Relaxed);
        self.observer.rejected(reason);
        Err(Rejected {
            reason,
            task,
            cause,
        })
    }

    fn saturated(
        self: &Arc<Self>,
        task: Task,
        when_full: WhenFull,
        must_not_wait: bool,
    ) -> Result<(), Task> {
        match when_full {
            WhenFull::WaitOrRun(_) if must_not_wait => self.run_nested(task),
            WhenFull::Reject | WhenFull::Wait(_) | WhenFull::WaitOrRun(_) => return Err(task),
            WhenFull::Policy => match &self.saturation {
                Saturation::Abort => return Err(task),
                Saturation::CallerRuns => task.run(),
                Saturation::Discard | Saturation::DiscardOldest => self.discard(task),
                // With no deadline, only a thread that works for the pool gives up.
                Saturation::Block => self.run_nested(task),
                Saturation::Custom(handler) => return (handler.0)(task, &self.stats()),
            },
        }
        Ok(())
    }

    fn discard(&self, task: Task) {
        if task.is_live() {
            self.counters.discarded.fetch_add(1, Relaxed);
            self.observer.discarded();
        }
        unwind::discard(task);
    }
}
