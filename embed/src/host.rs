//! The core's effects, each one action under the pool's lock.
//!
//! The usual submit and the usual turn of a worker take the lock once for several effects. They run
//! the same machines on the same methods, in a [`Call`] that already holds the lock.

use core::{mem, time::Duration};

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::ensure_worker::{EnsureWorker, Role};
use ctlpool_core::get_task::GetTask;
use ctlpool_core::{
    Admit, BlockingHost, Ctl, Driver, Elastic, Execute, Executed, Host, Patience, Peek, Policy,
    Push, Run, RunWorker, Sizes, Spawn, Start, Step, Take, Terms, Until, Wait,
};

use crate::memory::Memory;
use crate::outcome::Cause;
use crate::platform::{Platform, Task};
use crate::shared::Shared;
use crate::slab::Key;
use crate::state::{Awaits, CALLERS, EVERYONE, State};
use crate::time::{minus, times};
use crate::worker::{Launcher, Work};

/// What one call, or one worker, keeps between effects.
pub(crate) struct Slots<T> {
    /// The task to place. Once that is placed, the task that it displaced, which the caller drops
    /// after the machine has ended, in case the destructor panics.
    pub submitted: Option<T>,
    /// When the submitter gives up, on the platform's clock.
    pub deadline: Option<Duration>,
    pub cause: Option<Cause>,
    current: Option<T>,
    loaded_resizes: usize,
    /// The last task's outcome. A load follows every task, and records it without a further lock.
    unrecorded: Option<Run>,
}

impl<T> Slots<T> {
    pub fn new(submitted: Option<T>) -> Self {
        Self {
            submitted,
            deadline: None,
            cause: None,
            current: None,
            loaded_resizes: 0,
            unrecorded: None,
        }
    }
}

/// One call into the pool, or one worker.
pub(crate) struct Call<'a, T: Task, P: Platform, M: Memory> {
    shared: &'a Shared<T, P, M>,
    /// `None` for a worker, whose machine starts no other.
    launcher: Option<&'a Launcher>,
    slots: &'a mut Slots<T>,
    /// Borrowed, because with fixed memory it is as large as the queue.
    pub drained: Option<&'a mut M::Tasks<T>>,
    /// The state, inside [`with_lock`](Self::with_lock).
    locked: Option<&'a mut State<T, P::Thread, M>>,
}

impl<'a, T: Task, P: Platform, M: Memory> Call<'a, T, P, M> {
    pub fn new(
        shared: &'a Shared<T, P, M>,
        launcher: Option<&'a Launcher>,
        slots: &'a mut Slots<T>,
    ) -> Self {
        Self {
            shared,
            launcher,
            slots,
            drained: None,
            locked: None,
        }
    }

    /// Runs [`Execute`]. Naming each state of the usual path lets the compiler fold the machine away.
    #[inline(always)]
    pub fn execute(&mut self, terms: Terms) -> Executed {
        const ENSURE: Execute = Execute::Ensure(EnsureWorker::Load(Role::Submitter));
        let mut driver = Driver::new();
        let position = self.with_lock(|host| {
            let mut position = driver.step(Execute::on(terms), host);
            if let Next(Execute::HandOff(terms)) = position {
                position = driver.step(Execute::HandOff(terms), host);
            } else if let Next(Execute::Enqueue(terms)) = position {
                position = driver.step(Execute::Enqueue(terms), host);
            }
            if let Next(ENSURE) = position {
                position = driver.step(ENSURE, host);
            }
            position
        });
        match position {
            Next(state) => driver.finish(state, self),
            Done(executed) => executed,
        }
    }

    /// A worker's steps from running one task to taking the next, as far as they need no wait.
    #[inline(always)]
    fn run_and_take(&mut self, driver: &mut Driver) -> Step<RunWorker, ()> {
        const LOAD: RunWorker = RunWorker::GetTask(GetTask::START);
        match driver.step(RunWorker::Run, self) {
            Next(LOAD) => self.with_lock(|host| {
                let mut position = driver.step(LOAD, host);
                if let Next(RunWorker::GetTask(GetTask::Announce(patience))) = position {
                    position = driver.step(RunWorker::GetTask(GetTask::Announce(patience)), host);
                }
                let has_task = host.change(|state, _| state.queue.occupancy().len > 0);
                match position {
                    Next(RunWorker::GetTask(GetTask::Take(patience))) if has_task => {
                        driver.step(RunWorker::GetTask(GetTask::Take(patience)), host)
                    }
                    position => position,
                }
            }),
            position => position,
        }
    }

    /// Makes the effects of `body` one action. They must be loads, pushes, announcements, and takes
    /// that find a task: any other would take the lock again.
    #[inline(always)]
    fn with_lock<R>(&mut self, body: impl FnOnce(&mut Call<'_, T, P, M>) -> R) -> R {
        let action = |state: &mut _| {
            let mut host = Call::new(self.shared, None, self.slots);
            host.locked = Some(state);
            body(&mut host)
        };
        self.shared.change(action).0
    }

    /// An effect that may be part of [`with_lock`](Self::with_lock), and may end another's wait.
    #[inline(always)]
    fn change<R>(
        &mut self,
        effect: impl FnOnce(&mut State<T, P::Thread, M>, &mut Slots<T>) -> R,
    ) -> R {
        match &mut self.locked {
            Some(state) => effect(state, self.slots),
            None => self.shared.change(|state| effect(state, self.slots)).0,
        }
    }

    /// Waits until the core's rule has an answer or the deadline has come.
    ///
    /// With no deadline, an elastic queue stretches if no room comes. The first in line waits for
    /// [`Elastic::next_wait`], the second for twice that, and so on. So a line that moves at that pace
    /// has no timeouts, and no submitter has to keep time for another.
    fn wait_as_submitter(&self, terms: Terms, until: Until) -> Wait {
        // The queue has room by its numbers, so a retry would spin.
        if let Some(Cause::OutOfMemory) = self.slots.cause {
            return Wait::GaveUp;
        }
        let (shared, deadline) = (self.shared, self.slots.deadline);
        let may_stretch = shared.config.is_elastic && !matches!(terms, Terms::Outside(_));
        let (awaits, timeout, elastic) = match deadline {
            Some(deadline) => (
                Awaits::Room,
                Some(minus(deadline, shared.platform.now())),
                None,
            ),
            None if may_stretch => shared.lock(|state| {
                let place = state.waiting_for(Awaits::ExtraRoom).len().saturating_add(1);
                let timeout = times(state.elastic.next_wait(), place);
                (Awaits::ExtraRoom, Some(timeout), Some(state.elastic))
            }),
            None => (Awaits::Room, None, None),
        };
        // A wait with a deadline ends by itself, so it is no part of a gridlock and keeps the bound.
        let permits = usize::from(terms.hold_permit() && deadline.is_none());
        let mut uncounted = permits;
        let on_expiry = deadline.map_or(Wait::Retry, |_| Wait::GaveUp);
        shared.wait(awaits, timeout, |state, expired| {
            if expired && elastic == Some(state.elastic) {
                state.elastic.stretch();
            }
            // The worker that completes a gridlock sees it here, so nobody has to be woken for it.
            state.blocked = state.blocked.saturating_add(mem::take(&mut uncounted));
            let answer = state.census().wait_for_room(terms, until, state.sizes);
            let answer = answer.filter(|&it| deadline.is_none() || it != Wait::Exceed);
            let answer = answer.or(expired.then_some(on_expiry))?;
            state.blocked = state.blocked.saturating_sub(permits);
            Some(answer)
        })
    }
}

impl<T: Task, P: Platform, M: Memory> Work for Shared<T, P, M> {
    fn work(&self, launch: Key) {
        let mut slots = Slots::new(None);
        slots.current = self.lock(|state| state.launches.remove(launch)).flatten();
        let mut position = Next(RunWorker::new(match slots.current {
            Some(_) => Start::WithTask,
            None => Start::Idle,
        }));
        let (mut host, mut driver) = (Call::new(self, None, &mut slots), Driver::new());
        while let Next(state) = position {
            position = match state {
                RunWorker::Run => host.run_and_take(&mut driver),
                state => driver.step(state, &mut host),
            };
        }
    }
}

impl<T: Task, P: Platform, M: Memory> Host for Call<'_, T, P, M> {
    #[inline(always)]
    fn load(&mut self) -> (Ctl, Sizes) {
        let mut load = |state: &mut State<T, P::Thread, M>| {
            if let Some(run) = self.slots.unrecorded.take() {
                state.record(run);
            }
            self.slots.loaded_resizes = state.resizes;
            (state.ctl, state.sizes)
        };
        match &mut self.locked {
            Some(state) => load(state),
            None => self.shared.lock(load),
        }
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        let mut won = false;
        self.shared.broadcast(CALLERS, |state| {
            won = state.ctl == current;
            if won {
                state.ctl = new;
            }
            // One more worker is the only change that ends nobody's wait.
            won && current.with_worker_added() != Some(new)
        });
        won
    }

    #[inline(always)]
    fn push(&mut self, admit: Admit) -> Push {
        self.change(|state, slots| {
            let Some(task) = slots.submitted.take() else {
                return Push::Full;
            };
            let answer;
            (answer, slots.submitted) = state.queue.push(task, admit);
            if answer == Push::Full && state.queue.occupancy().push(admit) != Push::Full {
                slots.cause = Some(Cause::OutOfMemory);
            }
            answer
        })
    }

    #[inline(always)]
    fn announce(&mut self) {
        self.change(|state, _| state.queue.announce());
    }

    fn withdraw(&mut self) {
        self.shared.lock(|state| state.queue.withdraw());
    }

    fn peek(&mut self) -> Peek {
        self.shared.lock(|state| state.queue.occupancy().peek())
    }

    fn close(&mut self) {
        self.shared.broadcast(EVERYONE, |state| {
            state.queue.close();
            true
        });
    }

    fn close_if_idle(&mut self) {
        self.shared.broadcast(EVERYONE, |state| {
            let closes = state.census().has_finished() && !state.queue.occupancy().closed;
            if closes {
                state.queue.close();
            }
            closes
        });
    }

    fn drain(&mut self) {
        if let Some(drained) = self.drained.take() {
            self.shared.change(|state| *drained = state.queue.drain());
        }
    }

    fn wake(&mut self) {
        self.shared.broadcast(EVERYONE, |_| true);
    }

    fn spawn(&mut self, start: Start) -> Spawn {
        let shared = self.shared;
        let task = self.slots.submitted.take_if(|_| start == Start::WithTask);
        let (cause, refused) = match shared.lock(|state| state.launches.insert(task)) {
            Ok(launch) => {
                let worker = self.launcher.and_then(|it| it.worker(launch));
                let spawned = worker.map(|worker| shared.platform.try_spawn(worker));
                let Err(cause) = spawned.unwrap_or(Err(Cause::OutOfMemory)) else {
                    return Spawn::Started;
                };
                let task = shared.lock(|state| state.launches.remove(launch));
                (cause, task.flatten())
            }
            Err(task) => (Cause::OutOfMemory, task),
        };
        self.slots.submitted = self.slots.submitted.take().or(refused);
        // A submitter that found no memory for its task must still give up, and not wait.
        self.slots.cause.get_or_insert(cause);
        Spawn::Refused
    }

    fn on_terminated(&mut self) {
        self.shared.platform.on_terminated();
    }

    #[cfg(any(test, feature = "kit"))]
    fn trace(&mut self, state: &dyn core::any::Any, answer: Option<ctlpool_core::Event>) {
        ctlpool_model::conformance::trace(state, answer);
    }
}

impl<T: Task, P: Platform, M: Memory> BlockingHost for Call<'_, T, P, M> {
    #[inline(always)]
    fn take(&mut self, patience: Patience) -> Take {
        let mut look = |state: &mut State<T, P::Thread, M>, expired| {
            // The worker chose its patience by the sizes that it loaded, so with other sizes it
            // must choose again.
            let is_empty = state.queue.occupancy().len == 0;
            let resized = is_empty && self.slots.loaded_resizes != state.resizes;
            let patience = if resized { Patience::Poll } else { patience };
            let answer;
            (answer, self.slots.current) = state.queue.try_take(patience, expired)?;
            if state.queue.occupancy().len == 0 && state.elastic != Elastic::NONE {
                state.elastic = Elastic::NONE;
            }
            Some(answer)
        };
        if let Some(answer) = self.locked.as_mut().and_then(|state| look(state, false)) {
            return answer;
        }
        let timeout = (patience == Patience::KeepAlive).then_some(self.shared.config.keep_alive);
        self.shared.wait(Awaits::Task, timeout, look)
    }

    fn wait_for_room(&mut self, until: Until) -> Wait {
        self.wait_as_submitter(Terms::Outside(Policy::Block), until)
    }

    fn wait_or_exceed(&mut self, terms: Terms, until: Until) -> Wait {
        self.wait_as_submitter(terms, until)
    }

    #[inline(always)]
    fn run_task(&mut self) -> Run {
        let Some(task) = self.slots.current.take() else {
            return Run::Completed;
        };
        let platform = &self.shared.platform;
        let outer = platform.swap_local(self.shared.local());
        let run = platform.run(task);
        platform.swap_local(outer);
        *self.slots.unrecorded.insert(run)
    }
}
