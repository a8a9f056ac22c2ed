//! The ways to end a pool, and waiting for its end.

use std::future::poll_fn;
use std::task::Poll;

use ctlpool_core::{RunState, Shutdown};

use super::Runtime;
use super::host::PoolHost;
use crate::sync::Ordering::SeqCst;
use crate::sync::note::{self, Line};
use crate::sync::wait::{self, Ticket, WaitList, waking};
use crate::sync::{Atomic, Instant, Mutex, WaitsFor, thread};
use crate::task::{Awaited, Class, Task, context};

#[derive(Default)]
pub(super) struct Ending {
    /// 1 once the pool has been dropped during a panic.
    aborting: Atomic<usize>,
    pub(super) sleeping_tasks: Mutex<WaitList>,
    /// Those who wait for `Terminated`.
    waiters: Mutex<WaitList>,
}

impl Ending {
    pub(super) fn is_aborting(&self) -> bool {
        self.aborting.load(SeqCst) > 0
    }

    fn wake_sleeping_tasks(&self) {
        waking(|wakeups| wakeups.add_all(&mut self.sleeping_tasks.lock()));
    }
}

impl Runtime {
    pub(crate) fn shutdown(&self) {
        PoolHost::new(self).drive(Shutdown::GRACEFUL);
    }

    pub(crate) fn shutdown_now(&self) -> Vec<Task> {
        let mut host = PoolHost::new(self);
        host.drive(Shutdown::NOW);
        let mut tasks = std::mem::take(&mut host.drained);
        let jobs = self.groups.stop(&mut tasks);
        self.observer.queued(-(jobs as isize));
        tasks.extend(self.take_all_timers());
        // Dropping the others cancels them.
        tasks.retain(|task| {
            task.is_live() && !matches!(task.class(), Class::Periodic | Class::Helper)
        });
        tasks
    }

    /// Refuses outsiders, and lets the pool's own tasks finish. During a panic, it refuses them too,
    /// and interrupts them.
    pub(crate) fn finish(&self) {
        if thread::panicking() {
            self.ending.aborting.store(1, SeqCst);
            self.ending.wake_sleeping_tasks();
            self.shutdown();
            self.cancel_timers(|_, _| true);
        } else if !self.control.is_at_least(RunState::Shutdown) {
            let marked = self.control.change(|limits| limits.finishing = true, drop);
            marked.expect("the mark makes no limits invalid");
            PoolHost::new(self).drive(Shutdown::FINISH);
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
            self.record_wait(Awaited::Termination, deadline, None, || {
                self.threads.join_started()
            });
        }
        let has_terminated = waits && self.await_termination(deadline);
        if has_terminated {
            self.threads.await_all(deadline);
        }
        has_terminated || !waits
    }

    /// Follows the move of `ctl` to `state`.
    pub(super) fn state_advanced(&self, state: RunState) {
        self.observer.state_changed(state);
        match state {
            RunState::Running | RunState::Tidying => {}
            RunState::Shutdown => {
                self.queue.wake_submitters();
                self.groups.report();
                self.cancel_timers_for_shutdown();
            }
            RunState::Stop => {
                self.queue.wake_submitters();
                self.groups.report();
                self.ending.wake_sleeping_tasks();
            }
            RunState::Terminated => {
                self.timers.end();
                waking(|wakeups| wakeups.add_all(&mut self.ending.waiters.lock()));
            }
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
        let reason = WaitsFor::Termination(self.id);
        // Woken by `state_advanced`.
        !context::is_awaited_by(self.id)
            && self.record_wait(Awaited::Termination, deadline, None, || {
                wait::park_on(
                    &self.ending.waiters,
                    |list| list,
                    deadline,
                    reason,
                    |_, _| self.is_terminated(),
                )
            })
    }

    pub(crate) async fn terminated(&self, at: Line) {
        struct Entry<'a>(&'a Mutex<WaitList>, Option<Ticket>);

        impl Drop for Entry<'_> {
            fn drop(&mut self) {
                if let Some(ticket) = self.1 {
                    wait::leave(self.0, |list| list, ticket);
                }
            }
        }

        let mut entry = Entry(&self.ending.waiters, None);
        poll_fn(|context| {
            let _call = note::call_at("terminated", at);
            match wait::poll_on(
                entry.0,
                |list| list,
                &mut entry.1,
                context.waker(),
                |_| self.is_terminated(),
            ) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        })
        .await;
    }
}
