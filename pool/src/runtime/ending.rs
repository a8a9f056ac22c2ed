//! The ways to end a pool, and waiting for its end.

use std::future::poll_fn;
use std::mem;
use std::task::Poll;

use ctlpool_core::{RunState, Shutdown};

use super::Runtime;
use super::host::PoolHost;
use crate::sync::note::{self, Line};
use crate::sync::{Entry, Instant, WaitsFor, Wake, thread};
use crate::task::{Awaited, Class, Task, context};

impl Runtime {
    pub(crate) fn shutdown(&self) {
        self.drive(Shutdown::GRACEFUL);
    }

    pub(crate) fn shutdown_now(&self) -> Vec<Task> {
        let mut host = PoolHost::new(self);
        host.drive(Shutdown::NOW);
        let mut tasks = mem::take(&mut host.drained);
        let jobs = self.groups.stop(&mut tasks);
        self.observer.queued(-(jobs as isize));
        tasks.extend(self.take_all_timers());
        // Dropping the others cancels them.
        tasks.retain(|task| task.is_live() && task.class() < Class::Periodic);
        tasks
    }

    /// Refuses outsiders, and lets the pool's own tasks finish. During a panic, it refuses them too,
    /// and interrupts them.
    pub(crate) fn finish(&self) {
        if thread::panicking() {
            self.signal.raise();
            self.shutdown();
            self.cancel_timers(|_, _| true);
        } else if !self.control.is_at_least(RunState::Shutdown) {
            let marked = self.control.change(|limits| limits.finishing = true, drop);
            marked.expect("the mark makes no limits invalid");
            self.drive(Shutdown::FINISH);
        }
    }

    /// As `finish`, and waits for the pool and its threads. It returns false if `deadline` passes
    /// before the pool has terminated. From a thread that the pool waits for, it does not wait.
    pub(crate) fn finish_and_wait(&self, deadline: Instant) -> bool {
        let waits = !context::is_awaited_by(self.id);
        let joins = waits && deadline == Instant::NEVER;
        if joins {
            self.threads.leave_to_owner();
        }
        self.finish();
        if joins {
            let _wait = self.record_wait(Awaited::Termination, deadline, None);
            self.threads.join_started();
        }
        let has_terminated = self.await_termination(deadline);
        if has_terminated {
            self.threads.await_all(deadline);
        }
        has_terminated || !waits
    }

    /// Follows the move of `ctl` to `state`.
    pub(super) fn state_advanced(&self, state: RunState) {
        if state == RunState::Stop {
            self.signal.raise();
        }
        self.observer.state_changed(state);
        if state <= RunState::Stop {
            self.queue.lock().wake_submitters();
            self.groups.report();
        }
        if state == RunState::Shutdown {
            self.cancel_timers_for_shutdown();
        } else if state == RunState::Terminated {
            self.timers.end();
            self.ending.change(|_| ());
        }
    }

    #[inline]
    pub(crate) fn has_stopped(&self) -> bool {
        self.control.is_at_least(RunState::Stop)
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.control.is_at_least(RunState::Terminated)
    }

    pub(crate) fn await_termination(&self, deadline: Instant) -> bool {
        if context::is_awaited_by(self.id) {
            return false;
        }
        let _wait = self.record_wait(Awaited::Termination, deadline, None);
        let reason = WaitsFor::Termination(self.id);
        self.ending.wait(deadline, reason, |_| self.is_terminated())
    }

    pub(crate) async fn terminated(&self, at: Line) {
        let mut entry = Entry(&self.ending, None);
        poll_fn(|context| {
            let _call = note::call_at("terminated", at);
            let wake = Wake::Future(context.waker().clone());
            match entry.0.look(&mut entry.1, wake, |_| self.is_terminated()) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        })
        .await;
    }
}
