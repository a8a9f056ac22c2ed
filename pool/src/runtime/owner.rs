//! What the pool does for a task's handle: cancelling the task, running it for its joiner, and waiting.

use std::sync::Arc;

use ctlpool_core::{Effect, Event, Join, Machine, Take, TryTerminate};

use super::Runtime;
use crate::queue::WorkerState;
use crate::sync::Ordering::Relaxed;
use crate::sync::{Instant, Parker, PoolId, note, thread};
use crate::task::{
    Awaited, Cell, Class, Held, Holder, Owner, Phase, Signal, Snapshot, Task, context,
};

impl Runtime {
    /// The core's `Join`. It has no `PoolHost`, which would make each level of nested joins cost far
    /// more of the stack.
    fn join(&self, cell: &Arc<Cell>, seen: Snapshot) {
        let (mut join, mut task) = (Some(Join::START), None);
        while let Some(state) = join {
            note::step(|| state, None);
            let event = match state.effect() {
                Effect::Load => Event::Loaded(self.control.seen()),
                Effect::Claim => {
                    task = self.claim(cell, seen);
                    Event::Took(task.as_ref().map_or(Take::Empty, |_| Take::Task))
                }
                Effect::RunTask => {
                    let mut joiner = WorkerState::default();
                    let ran = self.run(&mut task, &mut joiner);
                    self.queue.end_joined(&mut joiner);
                    Event::Ran(ran)
                }
                other => unreachable!("a join does not ask for {other:?}"),
            };
            note::step(|| state, Some(event));
            join = state.step(event).expect("it answers the effect").next();
        }
    }

    #[inline(never)]
    fn claim(&self, cell: &Arc<Cell>, seen: Snapshot) -> Option<Task> {
        let mut queue = self.queue.lock();
        let task = Task::held(Held::seize(cell, seen)?);
        queue.begin_joined(seen.class());
        drop(queue);
        self.observe_queue(seen.class(), -1);
        Some(task)
    }
}

impl Holder for Runtime {
    fn pool(&self) -> &dyn Owner {
        self
    }

    fn cancel(&self, cell: &Cell, seen: Snapshot) -> bool {
        let (is_counted, mut was_last_timer) = (seen.class() != Class::Helper, false);
        let count = |_: &_| _ = (self.counters.cancelled).fetch_add(is_counted.into(), Relaxed);
        let begin = || cell.begin_cancel(seen).inspect(count);
        // The submitters are woken first: the closure's destructor may be slow, or wait for one of them.
        let mut cancel = || match seen.phase() {
            Phase::Queued => self.queue.lock().remove(seen.class(), begin),
            Phase::Scheduled => self.timers.remove(seen.tag(), begin, &mut was_last_timer),
            Phase::Loose | Phase::Running | Phase::Cancelling | Phase::Finished => begin(),
        };
        let is_cancelled = context::mid_call(self.id, || cancel().is_some());
        if is_cancelled && seen.phase() == Phase::Queued {
            self.observe_queue(seen.class(), -1);
            self.drive(TryTerminate::START);
        } else if was_last_timer {
            self.end_deferral_if_no_timers();
        }
        is_cancelled
    }

    fn run_here(&self, cell: &Arc<Cell>, seen: Snapshot) {
        self.if_worker(|| self.join(cell, seen));
    }
}

impl Owner for Runtime {
    fn id(&self) -> PoolId {
        self.id
    }

    fn signal(&self) -> &Arc<Signal> {
        &self.signal
    }

    fn park(&self, parker: &Parker, deadline: Instant, awaited: Awaited, can_go_on: bool) -> bool {
        let (is_worker, reason) = (context::holds_permit(self.id), awaited.reason(self.id));
        let park = |until: Instant| parker.park(until.min(deadline), reason);
        if is_worker && self.park_if_keeper(&awaited, park) {
            return false;
        }
        let goes_on = is_worker && self.queue.lock().begin_join(parker, can_go_on);
        if !goes_on {
            let _wait = self.record_wait(awaited, deadline, Some(parker));
            park(deadline);
        }
        if is_worker {
            self.queue.end_join();
        }
        goes_on
    }

    #[cold]
    fn on_new_stack(&self, work: &(dyn Fn() + Sync)) {
        let between_hooks = || {
            self.run_hook(&self.settings.hooks.on_thread_start);
            work();
            self.run_hook(&self.settings.hooks.on_thread_stop);
        };
        let life = || {
            context::adopt_thread(self.id);
            self.in_wrapper(|| self.as_stand_in(between_hooks));
        };
        if !(context::holds_permit(self.id) && thread::run_in_twin(self.settings.stack_size, life))
        {
            work();
        }
    }
}
