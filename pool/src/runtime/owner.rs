//! What the pool does for a task's handle: cancelling the task, running it for its joiner, and waiting.

use std::sync::{Arc, Weak};

use ctlpool_core::{Effect, Event, Join, Machine, Take, TryTerminate};

use super::Runtime;
use super::host::PoolHost;
use super::run::as_event;
use crate::queue::Tally;
use crate::sync::Ordering::Relaxed;
use crate::sync::wait::{WaitList, Wakeups, waking};
use crate::sync::{Instant, Mutex, Parker, PoolId, note, thread};
use crate::task::{
    AnyCell, Awaited, Claim, Class, Holder, Outcome, Owner, Phase, Ran, Snapshot, Task, context,
};

impl Runtime {
    /// The core's `Join`. It has no `PoolHost`, which would make each level of nested joins cost far
    /// more of the stack.
    fn join(&self, cell: &Arc<AnyCell>, seen: Snapshot) {
        // Step by step, where a loop would keep the compiler from knowing the states.
        let answer = |join: Join, effect: Effect, event: Event| {
            assert_eq!(join.effect(), effect);
            note::step(|| join, Some(event));
            let next = join.step(event).expect("it answers the effect").next();
            next.inspect(|&next| note::step(|| next, None))
        };
        note::step(|| Join::START, None);
        let Some(join) = answer(Join::START, Effect::Load, self.look()) else {
            return;
        };
        let claim = || Claim::as_joiner(cell, seen);
        let Some(claim) = self.queue.begin_joined(seen.class().into(), claim) else {
            return assert_eq!(answer(join, Effect::Claim, Event::Took(Take::Empty)), None);
        };
        let join = answer(join, Effect::Claim, Event::Took(Take::Task));
        self.observe_queue(|| seen.class(), -1);
        let mut ran = Ran::default();
        let outcome = self.run(&mut Some(Task::from(claim)), &mut ran);
        self.report_joined(outcome, ran);
        let ran = Event::Ran(as_event(outcome));
        assert_eq!(
            join.map(|join| answer(join, Effect::RunTask, ran)),
            Some(None)
        );
    }

    #[inline(never)]
    fn report_joined(&self, outcome: Option<Outcome>, mut ran: Ran) {
        let mut tally = Tally::default();
        outcome.inspect(|&outcome| tally.count(outcome == Outcome::Panicked));
        waking(|wakeups| {
            self.queue.end_joined(tally, wakeups, || ran.publish());
            ran.notify(wakeups);
        });
    }
}

impl Holder for Runtime {
    fn pool(&self) -> &dyn Owner {
        self
    }

    fn cancel(&self, cell: &AnyCell, seen: Snapshot) -> bool {
        let mut wakeups = Wakeups::default();
        let mut was_last_timer = false;
        let begin = || cell.begin_cancel(seen);
        let cancel = match seen.phase() {
            Phase::Queued => self.queue.remove(seen.class().into(), begin, &mut wakeups),
            Phase::Scheduled => {
                (self.timers).remove(seen.tag(), begin, &mut was_last_timer, &mut wakeups)
            }
            Phase::Loose | Phase::Running | Phase::Cancelling | Phase::Finished => begin(),
        };
        let Some(cancel) = cancel else {
            return false;
        };
        if seen.class() != Class::Helper {
            self.counters.cancelled.fetch_add(1, Relaxed);
        }
        // The submitters come first: the closure's destructor may be slow, or wait for one of them.
        context::mid_call(self.id, || {
            wakeups.deliver();
            cancel.complete();
        });
        if seen.phase() == Phase::Queued {
            self.observe_queue(|| seen.class(), -1);
            PoolHost::new(self).drive(TryTerminate::START);
        } else if was_last_timer {
            self.end_deferral_if_no_timers();
        }
        true
    }

    fn run_here(&self, cell: &Arc<AnyCell>, seen: Snapshot) {
        self.if_worker(|| self.join(cell, seen));
    }
}

impl Owner for Runtime {
    fn id(&self) -> PoolId {
        self.id
    }

    fn downgrade(&self) -> Weak<dyn Owner> {
        self.this.clone()
    }

    fn park(&self, parker: &Parker, deadline: Instant, awaited: Awaited, can_go_on: bool) -> bool {
        let worker = context::holds_permit(self.id).then(context::thread_key);
        let reason = awaited.reason(self.id);
        if worker.is_some()
            && awaited.is_timer()
            && self.park_if_keeper(|due| parker.park(due.min(deadline), reason))
        {
            return false;
        }
        let goes_on = worker.is_some_and(|thread| {
            (self.queue).begin_join(thread, parker, can_go_on, &self.loader())
        });
        if !goes_on {
            self.record_wait(awaited, deadline, Some(parker), || {
                parker.park(deadline, reason)
            });
        }
        worker.inspect(|&thread| self.queue.end_join(thread));
        goes_on
    }

    #[cold]
    fn on_new_stack(&self, work: &(dyn Fn() + Sync)) {
        let between_hooks = || {
            self.run_hook(&self.hooks.on_thread_start);
            work();
            self.run_hook(&self.hooks.on_thread_stop);
        };
        let life = || {
            context::adopt_thread(self.id);
            self.in_wrapper(|| self.as_stand_in(between_hooks));
        };
        if !(context::holds_permit(self.id) && thread::run_in_twin(self.stack_size, life)) {
            work();
        }
    }

    fn is_interrupting(&self) -> bool {
        self.has_stopped() || self.ending.is_aborting()
    }

    fn sleeping_tasks(&self) -> &Mutex<WaitList> {
        &self.ending.sleeping_tasks
    }
}
