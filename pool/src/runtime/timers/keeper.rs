//! The thread that sleeps until the next timer is due.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use ctlpool_core::{Execute, Priority, Terms};

use super::{State, Timer, Timers};
use crate::runtime::Runtime;
use crate::runtime::host::PoolHost;
use crate::sync::wait::{Wake, Wakeups, waking};
use crate::sync::{Instant, MutexGuard, Parker, Unparker, WaitsFor, unwind};
use crate::task::{Task, context};

/// How long the keeper stays without a timer, so that a stream of short ones starts one thread.
const KEEP_ALIVE: Duration = Duration::from_secs(1);
/// How many due tasks it takes at once. Until it has submitted them, patrols wait.
const BATCH: usize = 64;

#[derive(Default)]
pub(super) struct Keeper {
    last_number: u64,
    /// The number of the thread that is the keeper. Any other that was started ends at once.
    current: Option<u64>,
    /// Its thread, and when that will wake by itself, while it is parked.
    parked: Option<(Unparker, Instant)>,
    /// It does not end while there is a pin.
    pins: usize,
    /// The key of its thread, while it has due tasks in hand.
    submitting: Option<usize>,
    /// Those of them that it has yet to offer.
    in_hand: VecDeque<(Task, Priority)>,
    /// Whether it is running a task as the last resort, and the one that it was offering then.
    is_standing_in: bool,
    set_aside: Option<Task>,
}

impl Keeper {
    #[inline]
    pub(super) fn would_oversleep(&self, due: Instant) -> bool {
        self.parked.as_ref().is_some_and(|(_, until)| due < *until)
    }

    pub(super) fn is_submitting(&self) -> bool {
        self.submitting.is_some()
    }

    /// Whether it is another thread than `thread`, and will soon be done with its due tasks.
    pub(super) fn is_submitting_unless(&self, thread: usize) -> bool {
        !self.is_standing_in && self.submitting.is_some_and(|keeper| keeper != thread)
    }

    /// Takes the due tasks that it is not offering at this moment, in order.
    pub(super) fn hand_back(&mut self) -> impl Iterator<Item = Task> {
        let later = self.in_hand.drain(..).map(|(task, _)| task);
        self.set_aside.take().into_iter().chain(later)
    }
}

/// Keeps the keeper from ending, so that a periodic task never depends on another spawn.
pub(crate) struct Pin(Arc<Runtime>);

impl Drop for Pin {
    fn drop(&mut self) {
        let timers = &self.0.timers;
        timers.change(timers.state.lock(), |state| state.keeper.pins -= 1);
    }
}

impl State {
    /// When the keeper has something to do: at the next timer, or else at its own end.
    fn next_due(&self) -> Option<Instant> {
        let timer = self.tasks.first_due().into_iter().chain(self.patrol).min();
        (timer.or((self.keeper.pins > 0).then_some(Instant::NEVER))).filter(|_| !self.terminated)
    }

    pub(super) fn wake_keeper_if_needed(&mut self, wakeups: &mut Wakeups) {
        let Some((_, until)) = self.keeper.parked else {
            return;
        };
        let idle_until = || {
            if self.terminated {
                Instant::ORIGIN
            } else {
                Instant::after(KEEP_ALIVE)
            }
        };
        if self.next_due().unwrap_or_else(idle_until) < until {
            wakeups.add(
                self.keeper
                    .parked
                    .take()
                    .map(|(thread, _)| Wake::Thread(thread)),
            );
        }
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
        waking(|wakeups| {
            let mut state = self.state.lock();
            (state.keeper.is_standing_in, state.keeper.set_aside) = (true, offered.take());
            wakeups.add_all(&mut state.stoppers);
        });
        let result = run();
        let keeper = &mut self.state.lock().keeper;
        (keeper.is_standing_in, *offered) = (false, keeper.set_aside.take());
        result
    }
}

impl Runtime {
    pub(crate) fn pin_keeper(&self) -> Pin {
        self.timers.state.lock().keeper.pins += 1;
        Pin(self.to_arc())
    }

    /// Locks the timers, once there is a keeper.
    pub(super) fn lock_with_keeper(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.timers.state.lock();
        if state.terminated {
            return Err(io::Error::other("the pool has terminated"));
        }
        if state.keeper.current.is_some() {
            return Ok(state);
        }
        state.keeper.last_number += 1;
        state.keeper.pins += 1;
        let (number, runtime) = (state.keeper.last_number, self.to_arc());
        drop(state);
        let spawned = self
            .threads
            .spawn(format!("{}-timer", self.name), None, move || {
                runtime.keep_time(number)
            });
        let mut state = self.timers.state.lock();
        state.keeper.pins -= 1;
        if state.terminated {
            return Err(io::Error::other("the pool has terminated"));
        }
        // The pin has kept every keeper from ending. So if none is recorded, the new thread has not
        // begun yet, and it is safe to record it.
        match spawned {
            Ok(()) => _ = state.keeper.current.get_or_insert(number),
            Err(error) if state.keeper.current.is_none() => return Err(error),
            Err(_) => {}
        }
        Ok(state)
    }

    fn keep_time(&self, number: u64) {
        if *self
            .timers
            .state
            .lock()
            .keeper
            .current
            .get_or_insert(number)
            != number
        {
            return;
        }
        let mut idle_until = None;
        loop {
            let mut state = self.timers.state.lock();
            state.keeper.parked = None;
            let now = Instant::now();
            let until = match state.next_due() {
                Some(due) => {
                    idle_until = None;
                    due
                }
                None => *idle_until.get_or_insert(now.plus(KEEP_ALIVE)),
            };
            if idle_until.is_some() && (state.terminated || until <= now) {
                state.keeper.current = None;
                return;
            }
            if until > now {
                let parker = Parker::new();
                state.keeper.parked = Some((parker.unparker(), until));
                drop(state);
                parker.park(until, WaitsFor::Alarm(self.id));
                continue;
            }
            let patrol = state.patrol.take_if(|due| *due <= now);
            drop(state);
            if patrol.is_some() {
                self.queue.patrol(&self.loader());
            }
            self.submit_due(now);
        }
    }

    /// Parks this thread if it is the keeper, inside a task that it runs as the last resort, and then submits
    /// what is due. Nobody else would submit a timer which that task joins. Says whether it was the keeper.
    pub(in crate::runtime) fn park_if_keeper(&self, park: impl FnOnce(Instant)) -> bool {
        let state = self.timers.state.lock();
        if !state.keeper.is_standing_in || state.keeper.submitting != Some(context::thread_key()) {
            return false;
        }
        let next_due = (state.keeper.in_hand.is_empty())
            .then(|| state.tasks.first_due().unwrap_or(Instant::NEVER));
        drop(state);
        next_due.map(park);
        self.submit_due(Instant::now());
        true
    }

    fn submit_due(&self, now: Instant) {
        let mut state = self.timers.state.lock();
        let due = state.tasks.take_due(now, BATCH);
        // Loads alone come first, as their cache misses overlap and those of the swaps below would not.
        let cells = due.iter().map(|timer| timer.0.cell());
        let joinable = Vec::from_iter(cells.filter(|cell| !cell.state().is_detached()).cloned());
        state
            .keeper
            .in_hand
            .extend(due.into_iter().map(Timer::loosen));
        let outer = state.keeper.submitting.replace(context::thread_key());
        let mut refused = Vec::new();
        // One by one, so that `shutdown_now` finds the rest while this thread runs a task as the last resort.
        while let Some((task, priority)) = state.keeper.in_hand.pop_front() {
            drop(state);
            let mut host = PoolHost::new(self);
            (host.submitted, host.priority, host.is_keeper) = (Some(task), priority, true);
            host.drive(Execute::on(Terms::Due));
            refused.extend(host.submitted.take().filter(Task::is_live));
            drop(host);
            state = self.timers.state.lock();
        }
        drop(state);
        joinable.into_iter().for_each(|cell| cell.wake_joiners());
        waking(|wakeups| {
            let mut state = self.timers.state.lock();
            state.keeper.submitting = outer;
            // `shutdown_now` hands these back. But it may have returned already, if this thread called it
            // or was running a task meanwhile. Then they are cancelled below.
            if !state.handed_back {
                state.refused.append(&mut refused);
            }
            wakeups.add_all(&mut state.stoppers);
        });
        unwind::discard(refused);
        self.end_deferral_if_no_timers();
    }
}
