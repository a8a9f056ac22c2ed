//! Tasks that wait for their time, and the one thread that keeps it.
//!
//! A delayed task is accepted by the core's `Defer`, which keeps the pool from terminating. Tasks that
//! come while it waits share its deferral, which ends with the last of them. When a task is due, the
//! [`keeper`] submits it like any other, on terms that no bound or policy can refuse. The keeper is no
//! worker: it starts with the first timer, and ends soon after the last.

mod agenda;
mod keeper;

use std::mem;
use std::sync::Arc;

use ctlpool_core::{Defer, LetGo, Priority, RunState};

use self::agenda::{Agenda, Timer};
pub(crate) use self::keeper::Pin;
pub(super) use self::keeper::alarm;
use super::{Refusal, Runtime};
use crate::sync::Ordering::Relaxed;
use crate::sync::{Instant, Monitor, WaitsFor, tell, unwind};
use crate::task::{Cell, Class, Holder, Name, RejectReason, Task, context};

#[derive(Default)]
pub(super) struct Timers(Monitor<State>);

#[derive(Default)]
struct State {
    agenda: Agenda,
    /// Whether the timers hold a deferral. They do while any task is in the agenda or in the keeper's hands.
    has_deferral: bool,
    /// When the queue wants its next patrol.
    patrol: Option<Instant>,
    /// Set as the pool ends, when it has removed such tasks for good.
    refuses_periodic: bool,
    refuses_all: bool,
    terminated: bool,
    keeper: keeper::Keeper,
}

impl State {
    fn refuses(&self, class: Class) -> bool {
        self.refuses_all || self.refuses_periodic && class == Class::Periodic
    }
}

impl Timers {
    pub(super) fn scheduled(&self) -> usize {
        self.0.with(|state| state.agenda.len)
    }

    pub(super) fn first(&self, most: usize) -> Vec<(Instant, Name)> {
        let describe = |timer: &Timer| (timer.due, timer.cell.name());
        (self.0).with(|state| state.agenda.first(most).map(describe).collect())
    }

    /// Removes the task at `entry`, if `cancel` wins it. If it was the last, it sets `was_last`, and
    /// the caller must call `end_deferral_if_no_timers`.
    pub(super) fn remove<R>(
        &self,
        entry: usize,
        cancel: impl FnOnce() -> Option<R>,
        was_last: &mut bool,
    ) -> Option<R> {
        self.update(|state| {
            let won = cancel()?;
            state.agenda.remove(entry);
            tell!(trace(Trace::CancelTimer));
            *was_last = state.agenda.len == 0;
            Some(won)
        })
    }

    /// The pool has terminated.
    pub(super) fn end(&self) {
        self.0.change(|state| state.terminated = true);
    }

    /// Changes the state, and wakes the keeper if it would now oversleep.
    #[inline]
    fn update<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let (result, wakes) = self.0.with(|state| (change(state), state.wakes_keeper()));
        if wakes {
            self.0.change(|_| ());
        }
        result
    }
}

impl Runtime {
    /// Accepts a new task, to be submitted at `due`.
    pub(crate) fn schedule(
        &self,
        cell: &Arc<Cell>,
        due: Instant,
        priority: Priority,
    ) -> Result<(), Refusal> {
        let class = cell.state().class();
        // The waiting tasks have a keeper, and a deferral under which the pool cannot terminate.
        let shares = |state: &mut State| {
            let can_share = state.agenda.len > 0 && !state.refuses(class) && due != Instant::NEVER;
            let is_added = can_share
                && !self.control.is_at_least(RunState::Shutdown)
                && state.agenda.insert(due, cell, priority);
            if is_added {
                tell!(trace(Trace::ShareDeferral));
            }
            is_added
        };
        match self.timers.update(shares) {
            true => Ok(()),
            false => self.defer(cell, due, priority),
        }
    }

    /// `schedule` by way of the core's `Defer`. The timers keep that deferral, unless they have one.
    #[inline(never)]
    fn defer(&self, cell: &Arc<Cell>, due: Instant, priority: Priority) -> Result<(), Refusal> {
        let class = cell.state().class();
        // A periodic task must not keep a pool that is finishing alive.
        let is_own = class != Class::Periodic && context::holds_permit(self.id);
        if !self.drive(if is_own { Defer::TASK } else { Defer::OUTSIDE }) {
            return Err((RejectReason::ShutDown, None));
        }
        let (mut is_added, mut keeps_deferral) = (false, false);
        let is_refused = self.with_keeper(|state| {
            // A pool that is ending has cancelled the timers that will never be due.
            let is_unwanted =
                state.refuses(class) || state.refuses_periodic && due == Instant::NEVER;
            is_added = !is_unwanted && state.agenda.insert(due, cell, priority);
            keeps_deferral = is_added && !mem::replace(&mut state.has_deferral, true);
            state.refuses(class)
        });
        if !is_added {
            if matches!(is_refused, Ok(false)) {
                self.cancel(cell, cell.state());
            }
            tell!(trace(Trace::CancelTimer));
        }
        if !keeps_deferral {
            self.drive(LetGo::DEFERRAL);
        }
        match is_refused {
            Ok(false) => Ok(()),
            Ok(true) => Err((RejectReason::ShutDown, None)),
            Err(error) => Err((RejectReason::SpawnFailed, Some(error))),
        }
    }

    /// Follows every change that may leave the timers without a task.
    pub(super) fn end_deferral_if_no_timers(&self) {
        let ends = |state: &mut State| {
            state.agenda.len == 0 && state.keeper.rounds == 0 && mem::take(&mut state.has_deferral)
        };
        if self.timers.0.with(ends) {
            self.drive(LetGo::DEFERRAL);
        }
    }

    /// A one-shot task that is due stays, whether or not the keeper has come to it. One that will never be
    /// due holds up nothing.
    pub(super) fn cancel_timers_for_shutdown(&self) {
        let (all, now) = (self.settings.cancel_delayed_on_shutdown, Instant::now());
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
        let (pending, mut tasks) = (self.remove_timers(|_, _| true), None);
        // The pool refuses what the keeper offers, so this wait is short.
        (self.timers.0).wait(Instant::NEVER, WaitsFor::Alarm(self.id), |state| {
            tasks = state.keeper.hand_back();
            tasks.is_some()
        });
        self.end_deferral_if_no_timers();
        tasks.into_iter().flatten().chain(pending).collect()
    }

    fn remove_timers(&self, ends: impl Fn(Instant, Class) -> bool) -> Vec<Task> {
        self.timers.update(|state| {
            state.refuses_periodic = true;
            state.refuses_all |= ends(Instant::LAST, Class::Timer);
            let is_ended = |timer: &Timer| ends(timer.due, timer.cell.state().class());
            let removed = state.agenda.extract(is_ended);
            (removed.iter()).for_each(|_| tell!(trace(Trace::CancelTimer)));
            removed.iter().map(Timer::loosen).collect()
        })
    }
}
