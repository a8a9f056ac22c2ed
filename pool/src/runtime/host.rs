//! The core's effects, performed on real threads. Nothing here decides what comes next.

use std::time::Duration;
use std::{io, mem};

use ctlpool_core::{
    Admit, BlockingHost, Change, Ctl, Host, Machine, Patience, Peek, Policy, Priority, Push, Run,
    RunState, Sizes, Spawn, Start, Swap, Take, Terms, TryTerminate, Until, Wait,
};

use super::control::Epoch;
use super::hooks::Hook;
use super::patrol::PATROL_INTERVAL;
use super::run::as_event;
use super::waiting::Waiting;
use super::{Runtime, dump, launch};
use crate::queue::{Idling, Offer, WorkerState};
use crate::sync::Instant;
use crate::sync::Ordering::Relaxed;
use crate::sync::note::trace;
use crate::sync::wait::Wakeups;
use crate::task::{Class, Outcome, Phase, Ran, Task, context};

/// The host of one call into a pool, or of one worker.
pub(super) struct PoolHost<'a> {
    runtime: &'a Runtime,
    /// The task to place. After a displacing push, the task that it displaced.
    pub(super) submitted: Option<Task>,
    pub(super) priority: Priority,
    /// How a submitter waits for room.
    pub(super) waiting: Waiting<'a>,
    pub(super) spawn_error: Option<io::Error>,
    /// It has been claimed.
    pub(super) current: Option<Task>,
    /// Its handle resolves once this thread has announced or given back its permit, so that a
    /// joiner finds the worker free.
    ran: Ran,
    state: WorkerState,
    is_worker: bool,
    /// Whether its last timeout was ignored, because too many threads are still on their way out.
    was_kept_back: bool,
    /// Whether this is the timers' keeper, offering a due task.
    pub(super) is_keeper: bool,
    /// Of the last load.
    epoch: Epoch,
    /// The count that this thread's last CAS made.
    count: u32,
    /// What this thread's `end_hold` runs.
    last_hook: Option<&'a Hook>,
    pub(super) drained: Vec<Task>,
}

impl<'a> PoolHost<'a> {
    #[inline(always)]
    pub(super) fn new(runtime: &'a Runtime) -> Self {
        Self {
            runtime,
            submitted: None,
            priority: Priority::Normal,
            waiting: Waiting::new(runtime),
            spawn_error: None,
            current: None,
            ran: Ran::default(),
            state: WorkerState::default(),
            is_worker: false,
            was_kept_back: false,
            is_keeper: false,
            epoch: Epoch::default(),
            count: 0,
            last_hook: None,
            drained: Vec::new(),
        }
    }

    /// The host of a new worker. With [`Start::WithTask`], its starter has counted it as busy.
    pub(super) fn of_worker(runtime: &'a Runtime, start: Start, task: Option<Task>) -> Self {
        let mut host = Self::new(runtime);
        host.is_worker = true;
        host.last_hook = Some(&runtime.hooks.on_thread_stop);
        host.current = task.and_then(|mut task| task.claim(Phase::Loose).then_some(task));
        if start == Start::WithTask {
            host.state = WorkerState::busy();
        }
        host
    }

    #[inline(never)]
    pub(super) fn drive<M: Machine>(&mut self, machine: M) -> M::Outcome {
        context::mid_call(self.runtime.id, || ctlpool_core::drive(machine, self))
    }

    #[inline(never)]
    fn offer(&mut self, admit: Admit, is_owed: bool) -> Push {
        let runtime = self.runtime;
        let class = self.submitted.as_ref().map_or(Class::Ordinary, Task::class);
        let load = runtime.loader();
        let offer = Offer {
            admit,
            priority: self.priority,
            waiter: &self.waiting.waiter,
            owed: is_owed.then_some(&load),
        };
        // An open queue admits an owed task as any other.
        let answer = match admit == Admit::IfRoom
            && runtime
                .queue
                .push_at_once(&mut self.submitted, self.priority)
        {
            true => Push::Queued,
            false => runtime.queue.push(&mut self.submitted, offer),
        };
        if self.submitted.is_none() {
            runtime.observe_queue(|| class, 1);
        } else if answer == Push::Queued {
            // The task was cancelled on its way, which for the core is a push and a removal.
            trace!(Vanishes);
            PoolHost::new(runtime).drive(TryTerminate::START);
        }
        answer
    }

    fn take_permit(&mut self, count: u32) {
        self.count = count;
        if self.is_worker {
            context::gain_permit(self.runtime.id);
            self.record_largest();
        }
        self.runtime.observer.worker_added();
    }

    fn record_largest(&self) {
        let largest = &self.runtime.counters.largest;
        largest.fetch_max(self.count as usize, Relaxed);
    }

    /// One action with the queue, so that the pool cannot end before this thread's last task is
    /// counted and its handle resolved.
    pub(super) fn return_permit(&mut self, guarded: bool, swap: impl FnOnce() -> bool) -> Swap {
        let runtime = self.runtime;
        let answer = self.ran.publish_in(|ran, wakeups| {
            let swap_and_publish = || swap().then(|| ran.publish()).is_some();
            let look = (&runtime.loader() as _, guarded);
            let answer = runtime
                .queue
                .leave(&mut self.state, look, wakeups, swap_and_publish);
            // Before any waker runs, since that may call into the pool.
            if answer == Swap::Won && self.is_worker {
                context::lose_permit(runtime.id);
            }
            answer
        });
        if answer == Swap::Won {
            runtime.observer.worker_removed();
            runtime.patrol_if_left_to_workers(true);
        }
        answer
    }

    fn state_advanced(&mut self, from: RunState, to: RunState) {
        if from == RunState::Running {
            self.last_hook = Some(&self.runtime.hooks.on_shutdown);
        }
        self.runtime.state_advanced(to);
    }

    #[cold]
    fn wait_for_task(&mut self, patience: Patience) -> Take {
        let Runtime {
            queue,
            control,
            threads,
            workers_patrol,
            ..
        } = self.runtime;
        let are_piling_up = || threads.are_piling_up(control.load().1.max() as usize);
        let patrol = workers_patrol.due();
        let mut idling = Idling {
            patience,
            keep_alive: control.keep_alive(),
            is_worker: self.is_worker,
            outdated: &|| control.epoch() != self.epoch || workers_patrol.due() != patrol,
            ends_at: patrol,
        };
        if self.was_kept_back {
            (idling.keep_alive, idling.ends_at) = (Duration::MAX, Instant::after(PATROL_INTERVAL));
        }
        let answer = queue
            .take(&mut self.state, idling)
            .map(|task| self.current = Some(task));
        dump::has_idled();
        self.was_kept_back = answer == Err(Take::TimedOut) && are_piling_up();
        match answer {
            Ok(()) => Take::Task,
            Err(answer) => {
                self.runtime.patrol_if_left_to_workers(false);
                if self.was_kept_back {
                    Take::Empty
                } else {
                    answer
                }
            }
        }
    }

    /// A caller that holds the permit of a worker that did not start runs a task in its stead.
    #[cold]
    fn run_as_stand_in(&mut self) -> Option<Outcome> {
        let runtime = self.runtime;
        let mut run = || runtime.as_stand_in(|| runtime.run(&mut self.current, &mut self.ran));
        match self.is_keeper {
            true => runtime.timers.stand_in(&mut self.submitted, run),
            false => run(),
        }
    }
}

impl Host for PoolHost<'_> {
    #[inline(always)]
    fn load(&mut self) -> (Ctl, Sizes) {
        let (ctl, sizes, epoch) = self.runtime.control.load();
        self.epoch = epoch;
        (ctl, sizes)
    }

    #[inline(never)]
    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        let runtime = self.runtime;
        let swap = || runtime.control.compare_exchange(current, new);
        let won = match new.worker_count() < current.worker_count() {
            true => self.return_permit(false, swap) == Swap::Won,
            false => swap(),
        };
        if won && new.worker_count() > current.worker_count() {
            self.take_permit(new.worker_count());
        }
        if won && new.run_state() > current.run_state() {
            self.state_advanced(current.run_state(), new.run_state());
        }
        won
    }

    #[inline(never)]
    fn compare_exchange_guarded(&mut self, change: Change, current: Ctl, new: Ctl) -> Swap {
        let runtime = self.runtime;
        let swap = || runtime.control.compare_exchange(current, new);
        let answer = match change {
            Change::AddWorker => unreachable!("nothing holds a new worker back"),
            Change::RemoveWorker => return self.return_permit(true, swap),
            Change::Tidy => runtime.queue.tidy(&runtime.loader(), swap),
        };
        if answer == Swap::Won {
            runtime.state_advanced(RunState::Tidying);
        }
        answer
    }

    fn push(&mut self, admit: Admit) -> Push {
        self.offer(admit, false)
    }

    fn push_owed(&mut self, admit: Admit) -> Push {
        self.offer(admit, true)
    }

    #[inline(always)]
    fn announce(&mut self) {
        let queue = &self.runtime.queue;
        let (ran, mut wakeups) = (&mut self.ran, Wakeups::default());
        queue.announce(&mut self.state, &mut self.current, &mut wakeups, || {
            ran.publish()
        });
        ran.notify(&mut wakeups);
        wakeups.deliver();
    }

    fn withdraw(&mut self) {
        self.runtime.queue.withdraw();
    }

    fn peek(&mut self) -> Peek {
        self.runtime.queue.peek()
    }

    fn close(&mut self) {
        self.runtime.queue.close();
    }

    fn close_if_idle(&mut self) {
        // A worker that took a task as it announced is no taker.
        if self.current.is_none() {
            self.runtime.queue.close_if_idle(&self.runtime.loader());
        }
    }

    fn drain(&mut self) {
        self.drained = self.runtime.queue.drain();
        for task in &self.drained {
            self.runtime.observe_queue(|| task.class(), -1);
        }
    }

    fn wake(&mut self) {
        self.runtime.queue.wake_everyone();
    }

    #[inline(never)]
    fn spawn(&mut self, start: Start) -> Spawn {
        let runtime = self.runtime;
        let first_task = self.submitted.take_if(|_| start == Start::WithTask);
        if start == Start::WithTask {
            runtime.queue.count_busy(&mut self.state);
        }
        runtime.queue.hold();
        match launch::start(runtime, first_task.map(|task| (task, self.priority))) {
            Ok(()) => {
                // The queue now counts the new worker as busy, in place of this thread.
                self.state = WorkerState::default();
                self.record_largest();
                Spawn::Started
            }
            Err((error, first_task)) => {
                runtime.queue.end_hold();
                runtime.observer.spawn_failed(&error);
                self.submitted = self.submitted.take().or(first_task.map(|(task, _)| task));
                self.spawn_error = Some(error);
                Spawn::Refused
            }
        }
    }

    fn hold(&mut self) {
        self.runtime.queue.hold();
    }

    fn end_hold(&mut self) {
        if let Some(hook) = mem::take(&mut self.last_hook) {
            self.runtime.run_hook(hook);
        }
        self.runtime.queue.end_hold();
    }

    fn defer(&mut self) -> Push {
        self.runtime.queue.defer()
    }

    fn end_deferral(&mut self) {
        self.runtime.queue.end_deferral();
    }

    fn on_terminated(&mut self) {
        self.runtime.run_hook(&self.runtime.hooks.on_terminated);
    }

    #[cfg(feature = "checker")]
    fn trace(&mut self, state: &dyn std::any::Any, answer: Option<ctlpool_core::Event>) {
        trace!(Step(state, answer));
    }
}

impl BlockingHost for PoolHost<'_> {
    #[inline(always)]
    fn take(&mut self, patience: Patience) -> Take {
        // `announce` may have taken it already.
        let answer = match self.current {
            Some(_) => Take::Task,
            None => self.wait_for_task(patience),
        };
        if let Some(task) = &self.current {
            self.runtime.observe_queue(|| task.class(), -1);
        }
        answer
    }

    #[cold]
    fn wait_for_room(&mut self, until: Until) -> Wait {
        self.waiting.wait(Terms::Outside(Policy::Block), until)
    }

    #[cold]
    fn wait_or_exceed(&mut self, terms: Terms, until: Until) -> Wait {
        self.waiting.wait(terms, until)
    }

    #[inline(always)]
    fn run_task(&mut self) -> Run {
        // There is no task if a worker's first was cancelled on its way.
        let outcome = match self.is_worker {
            true => self.runtime.run(&mut self.current, &mut self.ran),
            false => self.run_as_stand_in(),
        };
        outcome.inspect(|&outcome| self.state.tally.count(outcome == Outcome::Panicked));
        as_event(outcome)
    }
}
