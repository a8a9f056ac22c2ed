//! Tasks and wakers that wait for their time, and the one thread that keeps it.
//!
//! A delayed task is accepted by the core's `Defer`, which keeps the pool from terminating. When it is
//! due, the [`keeper`] submits it like any other, on terms that no bound or policy can refuse. The
//! keeper is no worker: it starts with the first timer, and ends soon after the last.

mod agenda;
mod keeper;

use std::sync::{Arc, Weak};
use std::task::Waker;

use ctlpool_core::{Defer, LetGo, Priority};

use self::agenda::Agenda;
pub(crate) use self::keeper::Pin;
use super::host::PoolHost;
use super::{RejectReason, Rejected, Runtime};
use crate::sync::Ordering::Relaxed;
use crate::sync::wait::{self, WaitList, Wakeups, waking};
use crate::sync::{Instant, Mutex, MutexGuard, WaitsFor, unwind};
use crate::task::{Class, Task, context};

pub(super) struct Timers {
    cancel_delayed_on_shutdown: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tasks: Agenda<(Task, Priority)>,
    /// Each with a number that tells it from a later alarm in the same entry.
    alarms: Agenda<(Waker, u64)>,
    last_alarm: u64,
    /// Set as the pool ends, when it has removed such tasks for good.
    refuses_periodic: bool,
    refuses_all: bool,
    terminated: bool,
    keeper: keeper::Keeper,
    /// Due tasks that found the pool stopped, for `shutdown_now` to hand back.
    refused: Vec<Task>,
    handed_back: bool,
    /// `shutdown_now`, while the keeper has due tasks in hand.
    stoppers: WaitList,
}

/// A waker that the keeper will wake, unless this is dropped first.
pub(crate) struct Alarm {
    runtime: Weak<Runtime>,
    entry: usize,
    number: u64,
}

impl Alarm {
    pub(super) fn detach(mut self) {
        self.runtime = Weak::new();
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let Some(runtime) = self.runtime.upgrade() else {
            return;
        };
        let mut state = runtime.timers.state.lock();
        let is_mine = state
            .alarms
            .get(self.entry)
            .is_some_and(|(_, number)| *number == self.number);
        let _waker = is_mine.then(|| state.alarms.remove(self.entry));
        drop(state);
    }
}

impl Timers {
    pub(super) fn new(cancel_delayed_on_shutdown: bool) -> Self {
        Self {
            cancel_delayed_on_shutdown,
            state: Mutex::default(),
        }
    }

    pub(super) fn scheduled(&self) -> usize {
        self.state.lock().tasks.len()
    }

    /// Removes the task at `entry`, if `cancel` wins it.
    pub(super) fn remove<R>(
        &self,
        entry: usize,
        cancel: impl FnOnce() -> Option<R>,
        wakeups: &mut Wakeups,
    ) -> Option<R> {
        let mut state = self.state.lock();
        let won = cancel()?;
        state.tasks.remove(entry);
        state.wake_keeper_if_needed(wakeups);
        Some(won)
    }

    /// The pool has terminated.
    pub(super) fn end(&self) {
        self.change(self.state.lock(), |state| state.terminated = true);
    }

    fn change<R>(
        &self,
        mut state: MutexGuard<'_, State>,
        change: impl FnOnce(&mut State) -> R,
    ) -> R {
        waking(move |wakeups| {
            let result = change(&mut state);
            state.wake_keeper_if_needed(wakeups);
            result
        })
    }
}

impl Runtime {
    /// Accepts a task that has a handle, to be submitted at `due`.
    pub(crate) fn schedule(
        self: &Arc<Self>,
        task: Task,
        due: Instant,
        priority: Priority,
    ) -> Result<(), Rejected> {
        let class = task.class();
        // A periodic task must not keep a pool that is finishing alive.
        let is_own = class != Class::Periodic && context::holds_permit(self.id);
        if !PoolHost::new(self).drive(if is_own { Defer::TASK } else { Defer::OUTSIDE }) {
            return Err(self.reject(RejectReason::ShutDown, task, None));
        }
        let (reason, cause) = match self.lock_with_keeper() {
            Ok(state)
                if state.refuses_all || state.refuses_periodic && class == Class::Periodic =>
            {
                (RejectReason::ShutDown, None)
            }
            Ok(state) => {
                self.timers.change(state, |state| {
                    let scheduled = task.set_scheduled(Some(state.tasks.next_entry()));
                    debug_assert!(scheduled, "nobody has its handle yet");
                    state.tasks.insert(due, (task, priority));
                });
                return Ok(());
            }
            Err(error) => (RejectReason::SpawnFailed, Some(error)),
        };
        self.end_deferral();
        Err(self.reject(reason, task, cause))
    }

    /// Has `waker` woken at `due`. `None` if the keeper cannot be started.
    pub(super) fn set_alarm(self: &Arc<Self>, due: Instant, waker: Waker) -> Option<Alarm> {
        let state = self.lock_with_keeper().ok()?;
        Some(self.timers.change(state, |state| {
            state.last_alarm += 1;
            let (entry, number) = (state.alarms.next_entry(), state.last_alarm);
            state.alarms.insert(due, (waker, number));
            Alarm {
                runtime: Arc::downgrade(self),
                entry,
                number,
            }
        }))
    }

    pub(super) fn end_deferral(self: &Arc<Self>) {
        PoolHost::new(self).drive(LetGo::DEFERRAL);
    }

    pub(super) fn cancel_timers_for_shutdown(self: &Arc<Self>) {
        let all = self.timers.cancel_delayed_on_shutdown;
        self.cancel_timers(|class| all || class == Class::Periodic);
    }

    /// Cancels the tasks of each class that `ends` accepts, and refuses later ones.
    pub(super) fn cancel_timers(self: &Arc<Self>, ends: impl Fn(Class) -> bool) {
        for task in self.remove_timers(ends) {
            self.counters.cancelled.fetch_add(1, Relaxed);
            unwind::discard(task);
            self.end_deferral();
        }
    }

    /// Removes every task of a pool that has stopped, in the order of their times.
    pub(super) fn take_all_timers(self: &Arc<Self>) -> Vec<Task> {
        let pending = self.remove_timers(|_| true);
        // The pool refuses what the keeper has in hand, so this wait is short. On the keeper's own
        // thread it would never end, and the keeper cancels those tasks instead.
        let me = context::thread_key();
        let reason = WaitsFor::Alarm(self.id);
        let mut tasks = Vec::new();
        wait::park_on(
            &self.timers.state,
            |state| &mut state.stoppers,
            Instant::NEVER,
            reason,
            |state, _| {
                tasks.append(&mut state.refused);
                state.handed_back |= !state.keeper.is_submitting_unless(me);
                state.handed_back
            },
        );
        pending.iter().for_each(|_| self.end_deferral());
        tasks.extend(pending);
        tasks
    }

    fn remove_timers(&self, ends: impl Fn(Class) -> bool) -> Vec<Task> {
        self.timers.change(self.timers.state.lock(), |state| {
            state.refuses_periodic = true;
            state.refuses_all |= ends(Class::Protected);
            let removed = state.tasks.extract(|(task, _)| ends(task.class()));
            let loosen = |(task, _): (Task, Priority)| {
                task.set_scheduled(None);
                task
            };
            removed.into_iter().map(loosen).collect()
        })
    }
}
