//! The thread that sleeps until the next timer or patrol is due.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::task::{self, Waker};
use std::time::Duration;
use std::{io, mem};

use ctlpool_core::{Execute, Priority, Terms};

use super::{State, Timers};
use crate::queue::PATROL_INTERVAL;
use crate::runtime::Runtime;
use crate::runtime::host::PoolHost;
use crate::sync::{Instant, Parker, WaitsFor, Wake, unwind};
use crate::task::{Awaited, Class, Phase, Snapshot, Task, context};

/// How long the keeper stays without a timer, so that a stream of short ones starts one thread.
const KEEP_ALIVE: Duration = Duration::from_secs(1);
/// How many due tasks it takes at once. Until it has submitted them, patrols wait.
const BATCH: usize = 64;

#[derive(Default)]
pub(super) struct Keeper {
    /// Whether a thread is the keeper, or has been started and will be.
    exists: bool,
    /// The keeper's key, once it runs. Any other thread that was started ends at once.
    thread: Option<usize>,
    /// When it will wake by itself, while it is parked.
    wakes_at: Option<Instant>,
    /// It does not end while there is a pin.
    pins: usize,
    /// The calls of `submit_due` in progress. They nest only through a task that runs on its thread.
    pub(super) rounds: usize,
    /// Whether it is in such a call, and not in such a task.
    is_offering: bool,
    /// The due tasks that it has yet to offer, and those that a stopped pool has refused or `stand_in` has set aside.
    in_hand: VecDeque<(Task, Priority)>,
    refused: Vec<Task>,
    /// Whether `shutdown_now` has come for those.
    has_handed_back: bool,
}

impl Keeper {
    /// The due tasks of a pool that has stopped, unless another thread is still offering one.
    pub(super) fn hand_back(&mut self) -> Option<Vec<Task>> {
        self.has_handed_back |= !self.is_offering || self.thread == Some(context::thread_key());
        self.has_handed_back.then(|| {
            let later = self.in_hand.drain(..).map(|(task, _)| task);
            self.refused.drain(..).chain(later).collect()
        })
    }
}

/// Keeps the keeper from ending, so that a periodic task never depends on another spawn.
pub(crate) struct Pin(Arc<Runtime>);

impl Drop for Pin {
    fn drop(&mut self) {
        self.0.timers.update(|state| state.keeper.pins -= 1);
    }
}

/// The waker by which the queue asks for a patrol.
pub(in crate::runtime) fn alarm(runtime: Weak<Runtime>) -> Waker {
    Arc::new(Alarm(runtime)).into()
}

struct Alarm(Weak<Runtime>);

impl task::Wake for Alarm {
    fn wake(self: Arc<Self>) {
        let due = Some(Instant::after(PATROL_INTERVAL));
        if let Some(runtime) = self.0.upgrade()
            && runtime.with_keeper(|state| state.patrol = due).is_err()
        {
            runtime.queue.lock().patrol_without_timer();
        }
    }
}

impl State {
    /// When the keeper has something to do. `None` if it need not stay.
    fn next_due(&self) -> Option<Instant> {
        let pinned = (self.keeper.pins > 0).then_some(Instant::NEVER);
        let due = self.agenda.first_due().or(self.patrol).or(pinned)?;
        Some(due.min(self.patrol.unwrap_or(Instant::NEVER)))
    }

    /// Whether the keeper would oversleep the next timer, or its own end. The caller then wakes it.
    pub(super) fn wakes_keeper(&mut self) -> bool {
        let due = (self.next_due()).unwrap_or_else(|| Instant::after(KEEP_ALIVE));
        self.keeper.wakes_at.take_if(|time| due < *time).is_some()
    }
}

impl Timers {
    /// The keeper runs a task as the last resort, for which `shutdown_now` must not wait. That may
    /// take `offered` meanwhile, which the keeper does not miss: its next load finds the pool stopped.
    pub(in crate::runtime) fn stand_in<R>(
        &self,
        offered: &mut Option<Task>,
        run: impl FnOnce() -> R,
    ) -> R {
        let has_task = offered.is_some();
        self.0.change(|State { keeper, .. }| {
            keeper.is_offering = false;
            keeper.refused.extend(offered.take());
        });
        let result = run();
        self.0.with(|State { keeper, .. }| {
            (keeper.is_offering, *offered) = (true, keeper.refused.pop_if(|_| has_task));
        });
        result
    }
}

impl Runtime {
    pub(crate) fn pin_keeper(&self) -> Pin {
        self.timers.0.with(|state| state.keeper.pins += 1);
        Pin(self.to_arc())
    }

    /// Changes the state, once there is a keeper. Callers that race each start a thread, so none waits for another.
    pub(super) fn with_keeper<R>(&self, change: impl FnOnce(&mut State) -> R) -> io::Result<R> {
        // No keeper ends meanwhile, so a thread that is started here finds one or becomes it.
        let _pin = self.pin_keeper();
        if (self.timers.0).with(|state| !state.keeper.exists && !state.terminated) {
            let (name, runtime) = (format!("{}-timer", self.name), self.to_arc());
            let spawned = self.threads.spawn(name, None, move || runtime.keep_time());
            let exists = self.timers.0.with(|State { keeper, .. }| {
                keeper.exists |= spawned.is_ok();
                keeper.exists
            });
            spawned.or_else(|error| exists.then_some(()).ok_or(error))?;
        }
        let if_alive = |state: &mut State| (!state.terminated).then(|| change(state));
        let changed = self.timers.update(if_alive);
        changed.ok_or_else(|| io::Error::other("the pool has terminated"))
    }

    fn keep_time(&self) {
        let (own, mut idle_until, mut ticket) = (context::thread_key(), None, None);
        if (self.timers.0).with(|state| *state.keeper.thread.get_or_insert(own) != own) {
            return;
        }
        loop {
            let (now, parker) = (Instant::now(), Parker::new());
            let (mut until, mut has_patrol) = (None, false);
            let is_due = self.timers.0.look(&mut ticket, Wake::of(&parker), |state| {
                let (due, ends_at) = (state.next_due(), idle_until.unwrap_or(now.plus(KEEP_ALIVE)));
                idle_until = due.is_none().then_some(ends_at);
                // `None` if the keeper ends.
                until = (due.or(idle_until.filter(|&end| end > now))).filter(|_| !state.terminated);
                has_patrol = state.patrol.take_if(|due| *due <= now).is_some();
                state.keeper.exists = until.is_some();
                state.keeper.thread = until.and(Some(own));
                state.keeper.wakes_at = until.filter(|&until| until > now);
                state.keeper.wakes_at.is_none()
            });
            match until {
                None => return,
                Some(until) if !is_due => parker.park(until, WaitsFor::Alarm(self.id)),
                Some(_) if has_patrol => self.queue.lock().patrol(),
                Some(_) => self.submit_due(now),
            }
        }
    }

    /// Parks this thread if it is the keeper, inside a task that joins a timer and that it runs as the last resort.
    /// It then submits what is due, as nobody else would. Says whether it did so.
    pub(in crate::runtime) fn park_if_keeper(
        &self,
        awaited: &Awaited,
        park: impl FnOnce(Instant),
    ) -> bool {
        let is_timer = |seen: Snapshot| {
            seen.class() == Class::Timer && matches!(seen.phase(), Phase::Scheduled | Phase::Loose)
        };
        let first_due = |state: &mut State| {
            let is_keeper = state.keeper.thread == Some(context::thread_key());
            let in_hand = state.keeper.in_hand.front().map(|_| Instant::ORIGIN);
            let due = in_hand.or(state.agenda.first_due());
            is_keeper.then(|| due.unwrap_or(Instant::NEVER))
        };
        let is_parked = matches!(awaited, Awaited::Task(cell) if is_timer(cell.state()))
            && self.timers.0.with(first_due).map(park).is_some();
        if is_parked {
            self.submit_due(Instant::now());
        }
        is_parked
    }

    fn submit_due(&self, now: Instant) {
        let (due, was_offering) = self.timers.0.with(|State { agenda, keeper, .. }| {
            let due = agenda.take_due(now, BATCH);
            (keeper.in_hand).extend(due.iter().map(|timer| (timer.loosen(), timer.priority)));
            keeper.rounds += 1;
            (due, mem::replace(&mut keeper.is_offering, true))
        });
        let mut refused = Vec::new();
        // One by one, so that `shutdown_now` finds the rest while this thread runs a task as the last resort.
        while let Some((task, priority)) = self.timers.0.with(|it| it.keeper.in_hand.pop_front()) {
            let mut host = PoolHost::offering(self, Some(task), priority);
            host.is_keeper = true;
            host.drive(Execute::on(Terms::Due));
            refused.extend(host.submitted.take().filter(Task::is_live));
        }
        due.into_iter().for_each(|timer| timer.cell.wake_waiters());
        self.timers.0.change(|State { keeper, .. }| {
            (keeper.rounds, keeper.is_offering) = (keeper.rounds - 1, was_offering);
            // `shutdown_now` may have returned already, if this thread called it or was running a task
            // meanwhile. Then the tasks are cancelled below.
            if !keeper.has_handed_back {
                keeper.refused.append(&mut refused);
            }
        });
        unwind::discard(refused);
        self.end_deferral_if_no_timers();
    }
}
