//! The core's effects, each one action under the pool's lock.

use core::mem;

use ctlpool_core::{
    Admit, BlockingHost, Ctl, Host, Patience, Peek, Policy, Push, Run, RunState, RunWorker, Sizes,
    Spawn, Start, Take, Terms, Until, Wait, drive,
};

use crate::platform::Work;
use crate::ring::{self, Ring};
use crate::shared::{Ref, Shared};
use crate::slab::Key;
use crate::state::Awaits;
use crate::{Local, Memory, Platform, Task, Worker};

const WORKERS_AND_SUBMITTERS: [Option<Awaits>; 2] = [Some(Awaits::Task), Some(Awaits::Room)];

/// One call into the pool, or one worker.
pub(crate) struct Call<'a, T: Task, P: Platform, M: Memory> {
    shared: &'a Shared<T, P, M>,
    /// The same pool, in the form that a new worker needs.
    for_workers: &'a Ref<dyn Work>,
    /// The task to place. Once that is placed, the task that it displaced, which the caller drops
    /// after the machine has ended, in case the destructor panics.
    pub submitted: Option<T>,
    /// Borrowed, because with fixed memory it is as large as the queue.
    pub drained: Option<&'a mut M::Tasks<T>>,
    current: Option<T>,
    loaded_sizes: Option<Sizes>,
    /// The last task's outcome. A load follows every task, and records it without a further lock.
    unrecorded: Option<Run>,
    /// Kept between tasks, so that the workers do not contend for the pool's reference count.
    own_pool: Option<Ref<dyn Work>>,
}

impl<'a, T: Task, P: Platform, M: Memory> Call<'a, T, P, M> {
    pub fn new(shared: &'a Shared<T, P, M>, for_workers: &'a Ref<dyn Work>) -> Self {
        Self {
            shared,
            for_workers,
            submitted: None,
            drained: None,
            current: None,
            loaded_sizes: None,
            unrecorded: None,
            own_pool: None,
        }
    }

    /// Waits for room, however long the queue stands still.
    fn wait_in_bound(&self, terms: Terms, until: Until) -> Wait {
        self.shared.wait(Awaits::Room, None, |state, _| {
            let answer = state.census().wait_for_room(terms, until, state.sizes);
            answer.ok_or(None)
        })
    }

    /// Waits for room as a task does, whose wait may be what keeps the room from coming.
    fn wait_as_task(&self, terms: Terms, until: Until) -> Wait {
        let permits = usize::from(terms.hold_permit());
        let mut is_counted = false;
        self.shared.wait(Awaits::Room, None, |state, _| {
            // Read under the lock, so that the watch never sees time go back.
            let now = self.shared.platform.now();
            if !mem::replace(&mut is_counted, true) {
                state.blocked = state.blocked.saturating_add(permits);
                state.watch.begin_wait(now);
            }
            // The worker that completes a gridlock sees it here, so nobody has to be woken for it.
            let census = state.census();
            let answer = match census.wait_for_room(terms, until, state.sizes) {
                Some(answer) => answer,
                None => state.watch.ask(now, census.queue).map(|()| Wait::Exceed)?,
            };
            state.blocked = state.blocked.saturating_sub(permits);
            state.watch.end_wait();
            Ok(answer)
        })
    }
}

impl<T: Task, P: Platform, M: Memory> Work for Shared<T, P, M> {
    fn work(&self, pool: &Ref<dyn Work>, launch: Key) {
        let mut host = Call::new(self, pool);
        host.current = self.lock(|state| state.launches.remove(launch)).flatten();
        let start = match host.current {
            Some(_) => Start::WithTask,
            None => Start::Idle,
        };
        drive(RunWorker::new(start), &mut host);
    }
}

impl<T: Task, P: Platform, M: Memory> Host for Call<'_, T, P, M> {
    fn load(&mut self) -> (Ctl, Sizes) {
        self.shared.lock(|state| {
            if let Some(run) = self.unrecorded.take() {
                state.record(run);
            }
            self.loaded_sizes = Some(state.sizes);
            (state.ctl, state.sizes)
        })
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        let mut won = false;
        self.shared.broadcast(|state| {
            won = state.ctl == current;
            if !won {
                return [None, None];
            }
            state.ctl = new;
            // One more worker is the only change that ends nobody's wait for room.
            let only_grew = current.with_worker_added() == Some(new);
            [
                (!only_grew).then_some(Awaits::Room),
                (new.run_state() == RunState::Terminated).then_some(Awaits::Termination),
            ]
        });
        won
    }

    fn push(&mut self, admit: Admit) -> Push {
        let Some(task) = self.submitted.take() else {
            return Push::Full;
        };
        let (answer, left_over) = self.shared.change(|state| {
            let pushed = state.queue.push(task, admit);
            if pushed.0 == Push::Queued && admit != Admit::Beyond {
                state.watch.found_room();
            }
            pushed
        });
        self.submitted = left_over;
        answer
    }

    fn announce(&mut self) {
        self.shared.change(|state| state.queue.announce());
    }

    fn withdraw(&mut self) {
        self.shared.lock(|state| state.queue.withdraw());
    }

    fn peek(&mut self) -> Peek {
        self.shared.lock(|state| state.queue.occupancy().peek())
    }

    fn close(&mut self) {
        self.shared.broadcast(|state| {
            state.queue.close();
            WORKERS_AND_SUBMITTERS
        });
    }

    fn close_if_idle(&mut self) {
        self.shared.broadcast(|state| {
            let has_finished = state.census().has_finished();
            if has_finished {
                state.queue.close();
            }
            WORKERS_AND_SUBMITTERS.map(|awaits| awaits.filter(|_| has_finished))
        });
    }

    fn drain(&mut self) {
        if let Some(drained) = self.drained.take() {
            self.shared.change(|state| *drained = state.queue.drain());
        }
    }

    fn wake(&mut self) {
        self.shared.broadcast(|_| WORKERS_AND_SUBMITTERS);
    }

    fn spawn(&mut self, start: Start) -> Spawn {
        let shared = self.shared;
        let task = self.submitted.take_if(|_| start == Start::WithTask);
        let refused = match shared.lock(|state| state.launches.insert(task)) {
            Ok(launch) => {
                let pool = self.for_workers.clone();
                if shared.platform.spawn(Worker { pool, launch }) {
                    return Spawn::Started;
                }
                shared.lock(|state| state.launches.remove(launch)).flatten()
            }
            Err(task) => task,
        };
        self.submitted = self.submitted.take().or(refused);
        Spawn::Refused
    }
}

impl<T: Task, P: Platform, M: Memory> BlockingHost for Call<'_, T, P, M> {
    fn take(&mut self, patience: Patience) -> Take {
        let timeout = (patience == Patience::KeepAlive).then_some(self.shared.config.keep_alive);
        self.shared.wait(Awaits::Task, timeout, |state, expired| {
            // The worker chose its patience by the sizes that it loaded, so with other sizes it
            // must choose again.
            let resized = self.loaded_sizes != Some(state.sizes);
            let patience = if resized { Patience::Poll } else { patience };
            let (answer, task) = state.queue.try_take(patience, expired).ok_or(None)?;
            if task.is_some() {
                state.watch.moved(|| self.shared.platform.now());
            }
            self.current = task;
            Ok(answer)
        })
    }

    fn wait_for_room(&mut self, until: Until) -> Wait {
        self.wait_in_bound(Terms::Outside(Policy::Block), until)
    }

    fn wait_or_exceed(&mut self, terms: Terms, until: Until) -> Wait {
        let wait = |ring| match ring {
            Ring::None => self.wait_in_bound(terms, until),
            Ring::Possible => self.wait_as_task(terms, until),
            Ring::Gridlocked => Wait::Exceed,
        };
        match self.shared.with_own_pool(|own_pool| own_pool.cloned()) {
            Some(own_pool) => ring::waiting(&own_pool, self.for_workers, wait),
            None => wait(Ring::Possible),
        }
    }

    fn run_task(&mut self) -> Run {
        let Some(task) = self.current.take() else {
            return Run::Completed;
        };
        let platform = &self.shared.platform;
        let own_pool = self
            .own_pool
            .take()
            .unwrap_or_else(|| self.for_workers.clone());
        let outer = platform.swap_local(Local(Some(own_pool)));
        let run = platform.run(task);
        self.own_pool = platform.swap_local(outer).0;
        *self.unrecorded.insert(run)
    }
}
