//! The core's effects, performed on real threads. Nothing here decides what comes next.

use std::{io, mem};

use ctlpool_core::{
    Admit, BlockingHost, Change, Ctl, Host, Machine, Patience, Peek, Policy, Priority, Push, Run,
    RunState, Sizes, Spawn, Start, Swap, Take, Terms, TryTerminate, Until, Wait,
};

use super::hooks::Hook;
use super::waiting::Waiting;
use super::{Runtime, dump};
use crate::queue::{PATROL_INTERVAL, WorkerState};
use crate::sync::Ordering::Relaxed;
use crate::sync::{Instant, tell};
use crate::task::{Class, Phase, Task, context};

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
    state: WorkerState,
    /// Whether this is the timers' keeper, offering a due task.
    pub(super) is_keeper: bool,
    /// No newer than the last load.
    epoch: u64,
    /// The count that this thread's last CAS made.
    count: u32,
    /// What this thread's `end_hold` runs.
    last_hook: &'a Hook,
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
            state: WorkerState::default(),
            is_keeper: false,
            epoch: 0,
            count: 0,
            last_hook: &None,
            drained: Vec::new(),
        }
    }

    /// The host of a call that submits `task`.
    pub(super) fn offering(runtime: &'a Runtime, task: Option<Task>, priority: Priority) -> Self {
        let mut host = Self::new(runtime);
        (host.submitted, host.priority) = (task, priority);
        host
    }

    /// The host of a new worker. With [`Start::WithTask`], its starter has counted it as busy.
    pub(super) fn of_worker(runtime: &'a Runtime, start: Start, task: Option<Task>) -> Self {
        let mut host = Self::new(runtime);
        (host.state.is_worker, host.last_hook) = (true, &runtime.settings.hooks.on_thread_stop);
        host.state.set_busy(start == Start::WithTask);
        host.current = task.and_then(|mut task| task.claim(Phase::Loose).then_some(task));
        host
    }

    #[inline(never)]
    pub(super) fn drive<M: Machine>(&mut self, machine: M) -> M::Outcome {
        context::mid_call(self.runtime.id, || ctlpool_core::drive(machine, self))
    }

    #[inline(never)]
    fn offer(&mut self, admit: Admit, is_owed: bool) -> Push {
        let (runtime, slot) = (self.runtime, &mut self.submitted);
        let class = slot.as_ref().map_or(Class::Ordinary, Task::class);
        let (queue, waiter) = (&runtime.queue, &self.waiting.waiter);
        // An open queue admits an owed task as any other.
        let answer = match admit == Admit::IfRoom && queue.push_at_once(slot, self.priority) {
            true => Push::Queued,
            false => (queue.lock()).push(slot, self.priority, (admit, is_owed), waiter),
        };
        if slot.is_none() {
            runtime.observe_queue(class, 1);
        } else if answer == Push::Queued {
            // The task was cancelled on its way, which for the core is a push and a removal.
            tell!(trace(Trace::Vanishes));
            runtime.drive(TryTerminate::START);
        }
        answer
    }

    fn record_largest(&self) {
        (self.runtime.counters.largest).fetch_max(self.count.into(), Relaxed);
    }

    /// One action with the queue, so that the pool cannot end before this thread's last task is
    /// counted and its handle resolved.
    pub(super) fn return_permit(&mut self, guarded: bool, swap: impl FnOnce() -> bool) -> Swap {
        let (runtime, is_worker) = (self.runtime, self.state.is_worker);
        let answer = runtime.queue.leave(&mut self.state, guarded, || {
            let won = swap();
            // Before any waker runs, since that may call into the pool.
            if won && is_worker {
                context::lose_permit(runtime.id);
            }
            won
        });
        if answer == Swap::Won {
            runtime.observer.workers(-1);
        }
        answer
    }

    #[cold]
    fn wait_for_task(&mut self, patience: Patience) -> Take {
        let runtime = self.runtime;
        let taken = runtime.queue.take(&mut self.state, patience, self.epoch);
        dump::has_idled();
        match taken.map(|task| self.current = Some(task)) {
            Ok(()) => Take::Task,
            Err(Take::TimedOut) if runtime.threads.are_piling_up(runtime.control.sizes()) => {
                self.state.stays_until = Some(Instant::after(PATROL_INTERVAL));
                Take::Empty
            }
            Err(answer) => answer,
        }
    }

    /// A caller that holds the permit of a worker that did not start runs a task in its stead.
    #[cold]
    fn run_as_stand_in(&mut self) -> Run {
        let runtime = self.runtime;
        let mut run = || runtime.as_stand_in(|| runtime.run(&mut self.current, &mut self.state));
        match self.is_keeper {
            true => runtime.timers.stand_in(&mut self.submitted, run),
            false => run(),
        }
    }
}

impl Host for PoolHost<'_> {
    #[inline(always)]
    fn load(&mut self) -> (Ctl, Sizes) {
        self.epoch = self.runtime.control.epoch();
        self.runtime.control.load()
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
            self.count = new.worker_count();
            if self.state.is_worker {
                context::gain_permit(runtime.id);
                self.record_largest();
            }
            runtime.observer.workers(1);
        }
        if won && new.run_state() > current.run_state() {
            if current.run_state() == RunState::Running {
                self.last_hook = &runtime.settings.hooks.on_shutdown;
            }
            runtime.state_advanced(new.run_state());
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
            Change::Tidy => runtime.queue.tidy(swap),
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
        (self.runtime.queue).announce(&mut self.state, &mut self.current);
    }

    fn withdraw(&mut self) {
        self.runtime.queue.withdraw();
    }

    fn peek(&mut self) -> Peek {
        self.runtime.queue.lock().occupancy().peek()
    }

    fn close(&mut self) {
        self.runtime.queue.lock().close();
    }

    fn close_if_idle(&mut self) {
        // A worker that took a task as it announced is no taker.
        if self.current.is_none() {
            self.runtime.queue.close_if_idle();
        }
    }

    fn drain(&mut self) {
        self.drained = self.runtime.queue.lock().drain();
        (self.drained.iter()).for_each(|task| self.runtime.observe_queue(task.class(), -1));
    }

    fn wake(&mut self) {
        self.runtime.queue.lock().wake_everyone();
    }

    #[inline(never)]
    fn spawn(&mut self, start: Start) -> Spawn {
        let runtime = self.runtime;
        let mut first_task = self.submitted.take_if(|_| start == Start::WithTask);
        if start == Start::WithTask {
            runtime.queue.count_busy(&mut self.state);
        }
        runtime.queue.hold();
        let Err(error) = runtime.start_worker(&mut first_task, self.priority) else {
            // The queue now counts the new worker as busy, in place of this thread.
            self.state.set_busy(false);
            self.record_largest();
            return Spawn::Started;
        };
        runtime.queue.end_hold();
        runtime.observer.spawn_failed(&error);
        (self.submitted, self.spawn_error) = (self.submitted.take().or(first_task), Some(error));
        Spawn::Refused
    }

    fn hold(&mut self) {
        self.runtime.queue.hold();
    }

    fn end_hold(&mut self) {
        (self.runtime).run_hook(mem::replace(&mut self.last_hook, &None));
        self.runtime.queue.end_hold();
    }

    fn defer(&mut self) -> Push {
        self.runtime.queue.defer()
    }

    fn end_deferral(&mut self) {
        self.runtime.queue.end_deferral();
    }

    fn on_terminated(&mut self) {
        (self.runtime).run_hook(&self.runtime.settings.hooks.on_terminated);
    }

    #[cfg(feature = "checker")]
    fn trace(&mut self, state: &dyn std::any::Any, answer: Option<ctlpool_core::Event>) {
        tell!(trace(Trace::Step(state, answer)));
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
            self.runtime.observe_queue(task.class(), -1);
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
        match self.state.is_worker {
            true => self.runtime.run(&mut self.current, &mut self.state),
            false => self.run_as_stand_in(),
        }
    }
}
