//! Tasks that wait for their time, and the one thread that keeps it.
//!
//! A delayed task is accepted by the core's `Defer`, which keeps the pool from terminating. Tasks that
//! come while it waits share its deferral, which ends with the last of them. When a task is due, the
//! [`keeper`] submits it like any other, on terms that no bound or policy can refuse. The keeper is no
//! worker: it starts with the first timer, and ends soon after the last.

mod agenda;
mod keeper;

use std::mem;

use ctlpool_core::{Defer, LetGo, Priority, RunState};

use self::agenda::{Agenda, Entered};
pub(crate) use self::keeper::Pin;
use super::Runtime;
use super::host::PoolHost;
use super::rejected::Rejected;
use crate::sync::Ordering::Relaxed;
use crate::sync::note::trace;
use crate::sync::wait::{self, WaitList, Wakeups, waking};
use crate::sync::{Instant, Mutex, MutexGuard, WaitsFor, unwind};
use crate::task::{Class, Name, RejectReason, Task, Unclaimed, context};

pub(super) struct Timers {
    cancel_delayed_on_shutdown: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tasks: Agenda<Timer>,
    /// Whether the timers hold a deferral. They do while any task is here or in the keeper's hands.
    has_deferral: bool,
    /// When the queue wants its next patrol.
    patrol: Option<Instant>,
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

impl State {
    fn refuses(&self, class: Class) -> bool {
        self.refuses_all || self.refuses_periodic && class == Class::Periodic
    }

    fn has_tasks(&self) -> bool {
        self.tasks.len() > 0 || self.keeper.is_submitting()
    }
}

struct Timer(Unclaimed, Priority);

impl Timer {
    fn class(&self) -> Class {
        self.0.cell().state().class()
    }

    /// For one that has left the agenda, under the same lock.
    fn loosen(self) -> (Task, Priority) {
        self.0.cell().set_scheduled(None);
        (self.0.into(), self.1)
    }
}

impl Entered for Timer {
    #[inline]
    fn enter(&self, entry: usize) {
        let scheduled = self.0.cell().set_scheduled(Some(entry));
        debug_assert!(scheduled, "a cancel takes the lock of the timers");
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

    pub(super) fn first(&self, most: usize) -> Vec<(Instant, Name)> {
        let mut state = self.state.lock();
        state
            .tasks
            .first(most)
            .map(|(due, timer)| (*due, timer.0.cell().name()))
            .collect()
    }

    /// Removes the task at `entry`, if `cancel` wins it. If it was the last, it sets `was_last`, and
    /// the caller must call `end_deferral_if_no_timers`.
    pub(super) fn remove<R>(
        &self,
        entry: usize,
        cancel: impl FnOnce() -> Option<R>,
        was_last: &mut bool,
        wakeups: &mut Wakeups,
    ) -> Option<R> {
        let mut state = self.state.lock();
        let won = cancel()?;
        state.tasks.remove(entry);
        trace!(CancelTimer);
        *was_last = state.tasks.len() == 0;
        if *was_last {
            state.wake_keeper_if_needed(wakeups);
        }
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
        &self,
        task: Unclaimed,
        due: Instant,
        priority: Priority,
    ) -> Result<(), Box<Rejected>> {
        let timer = Timer(task, priority);
        let class = timer.class();
        // A periodic task must not keep a pool that is finishing alive.
        let is_own = class != Class::Periodic && context::holds_permit(self.id);
        let defer = if is_own { Defer::TASK } else { Defer::OUTSIDE };
        let mut state = self.timers.state.lock();
        // The waiting tasks have a keeper, and a deferral under which the pool cannot terminate.
        let can_share = state.tasks.len() > 0 && !state.refuses(class) && due != Instant::NEVER;
        if can_share && !self.control.is_at_least(RunState::Shutdown) {
            trace!(ShareDeferral);
            state.tasks.insert(due, timer);
            if state.keeper.would_oversleep(due) {
                self.timers.change(state, |_| ());
            }
            return Ok(());
        }
        drop(state);
        self.schedule_first(timer, due, defer).map_err(Box::new)
    }

    #[inline(never)]
    fn schedule_first(&self, timer: Timer, due: Instant, defer: Defer) -> Result<(), Rejected> {
        if !PoolHost::new(self).drive(defer) {
            return Err(self.reject(RejectReason::ShutDown, timer.0.into(), None));
        }
        let (reason, cause) = match self.lock_with_keeper() {
            Ok(state) if state.refuses(timer.class()) => (RejectReason::ShutDown, None),
            // The pool is ending, and has cancelled such timers already.
            Ok(state) if state.refuses_periodic && due == Instant::NEVER => {
                drop(state);
                self.counters.cancelled.fetch_add(1, Relaxed);
                drop(timer);
                trace!(CancelTimer);
                self.end_deferral();
                return Ok(());
            }
            Ok(state) => {
                let had_deferral = self.timers.change(state, |state| {
                    state.tasks.insert(due, timer);
                    mem::replace(&mut state.has_deferral, true)
                });
                if had_deferral {
                    self.end_deferral();
                }
                return Ok(());
            }
            Err(error) => (RejectReason::SpawnFailed, Some(error)),
        };
        trace!(CancelTimer);
        self.end_deferral();
        Err(self.reject(reason, timer.0.into(), cause))
    }

    /// Has the keeper make a patrol at `due`. It fails if the keeper cannot be started.
    pub(super) fn set_patrol(&self, due: Instant) -> bool {
        let set = |state| self.timers.change(state, |state| state.patrol = Some(due));
        self.lock_with_keeper().map(set).is_ok()
    }

    /// Follows every change that may leave the timers without a task.
    pub(super) fn end_deferral_if_no_timers(&self) {
        let mut state = self.timers.state.lock();
        if !state.has_tasks() && mem::take(&mut state.has_deferral) {
            drop(state);
            self.end_deferral();
        }
    }

    fn end_deferral(&self) {
        PoolHost::new(self).drive(LetGo::DEFERRAL);
    }

    /// A one-shot task that is due stays, whether or not the keeper has come to it. One that will never be
    /// due holds up nothing.
    pub(super) fn cancel_timers_for_shutdown(&self) {
        let (all, now) = (self.timers.cancel_delayed_on_shutdown, Instant::now());
        self.cancel_timers(|due, class| {
            class == Class::Periodic || due == Instant::NEVER || all && due > now
        });
    }

    /// Cancels the tasks that `ends` accepts by their time and class, and refuses later ones.
    pub(super) fn cancel_timers(&self, ends: impl Fn(Instant, Class) -> bool) {
        for task in self.remove_timers(ends) {
            self.counters.cancelled.fetch_add(1, Relaxed);
            unwind::discard(task);
        }
        self.end_deferral_if_no_timers();
    }

    /// Removes every task of a pool that has stopped, in the order of their times.
    pub(super) fn take_all_timers(&self) -> Vec<Task> {
        let pending = self.remove_timers(|_, _| true);
        // The pool refuses what the keeper has in hand, so this wait is short. On the keeper's own
        // thread it would never end, and the keeper cancels the task that it is offering instead.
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
                if state.handed_back {
                    tasks.extend(state.keeper.hand_back());
                }
                state.handed_back
            },
        );
        self.end_deferral_if_no_timers();
        tasks.extend(pending);
        tasks
    }

    fn remove_timers(&self, ends: impl Fn(Instant, Class) -> bool) -> Vec<Task> {
        self.timers.change(self.timers.state.lock(), |state| {
            state.refuses_periodic = true;
            state.refuses_all |= ends(Instant::LAST, Class::Timer);
            let removed = state.tasks.extract(|due, timer| ends(due, timer.class()));
            removed.iter().for_each(|_| trace!(CancelTimer));
            removed.into_iter().map(|timer| timer.loosen().0).collect()
        })
    }
}
