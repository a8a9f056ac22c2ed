//! A pool and its threads as one value. The explorer, the fuzzer and the trace printer all run it.
//!
//! `moves` says what may happen next, `perform` and `java` make it happen, and `invariants` and
//! `rest` judge it. The world is the least helpful host that the contract allows.

use std::fmt;

use ctlpool_core::shutdown::Mode;
use ctlpool_core::{
    Census, Ctl, Effect, Event, Fifo, Occupancy, RunState, Sizes, Start, Step, Terms, Wait,
};

use crate::calls::Call;
use crate::{Action, Outcome, Place, Property, Protocol, Scenario, Steps, Unsupported, Violation};

mod invariants;
mod java;
mod moves;
mod perform;
mod reads;
mod rest;
mod shared;
mod situation;
mod thread;

use invariants::check_task_in_hand;
pub use moves::{Choice, Move, Need};
use shared::Progress;
pub(crate) use shared::{Shared, Version};
pub(crate) use situation::Reached;
pub use situation::Situation;
use thread::Name;
pub(crate) use thread::letters;
pub use thread::{Outer, Role, Stage, Task, Thread};

type Checked = Result<(), Violation>;

/// One state of a pool and all its threads.
#[derive(Clone)]
pub struct World<'a> {
    scenario: &'a Scenario,
    steps: &'a dyn Steps,
    /// Names are for traces. No step reads them, so the explorer merges states by leaving them out.
    names_tasks: bool,
    /// How many tasks have been named that no submitter brought.
    other_tasks: u16,
    pub(crate) shared: Shared,
    pub(crate) threads: Vec<Thread>,
}

/// One step that was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transition {
    /// The index of its thread in [`World::threads`].
    pub thread: usize,
    /// What the thread did.
    pub act: Act,
    /// The invariant that the step broke. The world cannot go on from there.
    pub violation: Option<Violation>,
}

/// What a thread did in one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    /// Its machine's effect.
    Effect {
        /// Its state.
        place: Place,
        /// The effect.
        action: Action,
        /// The answer.
        event: Event,
        /// Where that led. `None` if the machine refused the answer.
        next: Option<Step<Place, Outcome>>,
    },
    /// It stored new sizes, and will run `Resize`, or `Shutdown::FINISH` if it drops the pool.
    Store(Sizes),
    /// It changed the queue's capacity, and will run `Resize`.
    Bound(usize),
    /// Its task began this call, or it is a timer and gave its task up.
    Begin(Call),
    /// It removed queued tasks, and will run `TryTerminate`.
    Remove,
}

impl<'a> World<'a> {
    /// A new pool, with no call begun.
    pub fn new(scenario: &'a Scenario, steps: &'a dyn Steps) -> Result<Self, Unsupported> {
        scenario.validate()?;
        Ok(Self::begin(scenario, steps, true))
    }

    pub(crate) fn begin(scenario: &'a Scenario, steps: &'a dyn Steps, names_tasks: bool) -> Self {
        Self {
            scenario,
            steps,
            names_tasks,
            other_tasks: 0,
            shared: Shared::new(scenario),
            threads: Thread::callers(scenario),
        }
    }

    /// The `ctl` word.
    pub fn ctl(&self) -> Ctl {
        self.shared.ctl
    }

    /// The sizes last stored.
    pub fn sizes(&self) -> Sizes {
        self.shared.sizes.of(self.scenario)
    }

    /// The queue.
    pub fn queue(&self) -> &Fifo<Task> {
        &self.shared.queue
    }

    /// The pool as the core's rules see it.
    pub fn census(&self) -> Census {
        self.shared.census(self.occupancy())
    }

    /// The threads. A new worker or timer is added at the end, and a thread that ends keeps its index.
    pub fn threads(&self) -> &[Thread] {
        &self.threads
    }

    /// The sizes that `thread` last loaded.
    pub fn sizes_loaded_by(&self, thread: &Thread) -> Sizes {
        thread.sizes.of(self.scenario)
    }

    /// Takes one of the [`moves`](Self::moves), and checks the invariants that hold at every step.
    pub fn apply(&mut self, step: Move) -> Transition {
        let Move { thread, choice, .. } = step;
        let (before, known) = (self.ctl(), self.threads.len());
        let was = self.threads[thread];
        let (act, checked) = match choice {
            Choice::Call(call) => (Act::Begin(call), self.make_call(thread, call)),
            _ => {
                if was.stage == Stage::Ready {
                    self.begin_call(thread);
                }
                self.take_step(thread, choice)
            }
        };
        self.shared.tally.remove(&was);
        for thread in self.threads[known..].iter().chain([&self.threads[thread]]) {
            self.shared.tally.add(thread);
        }
        self.expire_excuse();
        let violation = checked
            .and_then(|()| self.check_state(before))
            .and_then(|()| check_task_in_hand(&self.threads[thread]))
            .err();
        Transition {
            thread,
            act,
            violation,
        }
    }

    fn take_step(&mut self, index: usize, choice: Choice) -> (Act, Checked) {
        let act = match (self.threads[index].role, choice) {
            (Role::Resizer(number), Choice::Store) => {
                self.shared.sizes.resize = number;
                Act::Store(self.sizes())
            }
            (Role::QueueResizer(number), Choice::Store) => {
                let capacity = self.scenario.queue_resizes[usize::from(number) - 1];
                self.shared.queue.set_capacity(capacity);
                Act::Bound(capacity)
            }
            (Role::Closer(Mode::Finish), Choice::Store) => {
                self.shared.sizes.finishing = true;
                Act::Store(self.sizes())
            }
            (_, Choice::Cancel(slot)) => {
                self.remove_queued(slot..slot + 1);
                Act::Remove
            }
            (_, Choice::Purge) => {
                self.remove_queued(0..self.occupancy().len);
                Act::Remove
            }
            _ => return self.step_machine(index, choice),
        };
        (act, Ok(()))
    }

    /// A running task makes a call, or a timer gives its task up.
    fn make_call(&mut self, index: usize, call: Call) -> Checked {
        let mut checked = Ok(());
        if let Some(left) = self.shared.left.calls(call) {
            *left -= 1;
            checked = self.check_action(index, Effect::RunTask.into());
            self.threads[index].nest();
        }
        self.threads[index].enter(self.scenario, call);
        self.begin_call(index);
        checked
    }

    fn begin_call(&mut self, index: usize) {
        let thread = &self.threads[index];
        let late = thread.call.is_some_and(|call| self.must_refuse(call));
        let task = match (thread.terms(), thread.role) {
            (None, _) => None,
            (Some(Terms::Outside(_)), Role::Submitter { left, watched }) => {
                let number = self.scenario.tasks - left + 1;
                // Submitters are the first threads, and there are at most 255.
                let submitter = index as u8;
                Some((
                    Name::Submitted { submitter, number },
                    if watched { number } else { 0 },
                ))
            }
            (Some(_), _) => {
                self.other_tasks += u16::from(self.names_tasks);
                Some((Name::Other(self.other_tasks), 0))
            }
        };
        let thread = &mut self.threads[index];
        (thread.stage, thread.late) = (Stage::Calling, late);
        thread.submitted = task.map(|(name, rank)| Task {
            name: if self.names_tasks { name } else { Name::None },
            rank,
        });
    }

    fn step_machine(&mut self, index: usize, choice: Choice) -> (Act, Checked) {
        let place = self.threads[index].place;
        let action = self.steps.action(place);
        let allowed = self.check_action(index, action);
        let event = match action {
            Action::Core(effect) => self.perform(index, effect, choice),
            Action::Jdk(effect) => self.perform_java(index, effect, choice),
        };
        let next = self.steps.step(place, event).ok();
        let mut checked = allowed.and_then(|()| self.check_event(action, choice, event));
        let thread = &mut self.threads[index];
        thread.may_exceed = event == Event::Waited(Wait::Exceed);
        thread.blocked = false;
        match next {
            Some(Step::Next(place)) => {
                thread.place = place;
                thread.blocked = thread.outer.is_some()
                    && matches!(
                        self.steps.action(place),
                        Action::Core(Effect::WaitOrExceed(..))
                    );
            }
            Some(Step::Done(outcome)) => {
                checked = checked.and_then(|()| self.check_return(index, event, outcome));
                self.end_call(index, outcome);
            }
            None => {
                let refused = Property::EventsListed.broken("a machine refused its answer");
                checked = checked.and(Err(refused));
            }
        }
        (
            Act::Effect {
                place,
                action,
                event,
                next,
            },
            checked,
        )
    }

    /// Whether the end of `call` is remembered. Only the calls of tasks are judged by whether a
    /// shutdown has returned, and without those it would only add states.
    fn notes_return(&self, call: Option<Call>) -> bool {
        matches!(call, Some(Call::Shutdown(Mode::Graceful | Mode::Now)))
            && (self.scenario.nested > 0 || self.scenario.nested_timers > 0)
    }

    fn end_call(&mut self, index: usize, outcome: Outcome) {
        if self.notes_return(self.threads[index].call) {
            self.shared.shutdown = Progress::Returned;
        }
        let thread = &mut self.threads[index];
        let deferred = outcome == Outcome::Deferred(true);
        thread.has_deferral &= !deferred;
        thread.end_call(self.scenario);
        if deferred {
            let mut timer = Thread::new(self.scenario, Role::Timer, Start::Idle);
            timer.has_deferral = true;
            self.threads.push(timer);
        }
    }

    /// A refusal excuses only the tasks that are queued by the time its permit is given back.
    /// Java never tries again while it has a worker, so there the excuse lasts.
    fn expire_excuse(&mut self) {
        if self.shared.stall_excused && !self.is_java() && self.occupancy().len == 0 {
            self.shared.stall_excused = self.shared.tally.refused > 0;
        }
    }

    fn occupancy(&self) -> Occupancy {
        self.shared.queue.occupancy()
    }

    /// How many more tasks fit. `None` if more wait than the bound allows.
    fn room(&self) -> Option<usize> {
        let queue = self.occupancy();
        queue
            .capacity
            .saturating_add(queue.takers)
            .checked_sub(queue.len)
    }

    /// Whether the pool was dropped and not shut down, and so must work as a running pool does.
    fn is_finishing(&self) -> bool {
        self.is_shut_down()
            && self.shared.shutdown == Progress::NotBegun
            && !self.scenario.plain_host
    }

    fn is_java(&self) -> bool {
        self.scenario.protocol == Protocol::Jdk
    }

    fn is_shut_down(&self) -> bool {
        self.ctl().run_state() > RunState::Running
    }

    /// The threads that are in a call, each with its next action.
    fn calling(&self) -> impl Iterator<Item = (&Thread, Action)> {
        let calling = self
            .threads
            .iter()
            .filter(|thread| thread.stage == Stage::Calling);
        calling.map(|thread| (thread, self.steps.action(thread.place)))
    }
}

impl fmt::Debug for World<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("World")
            .field("shared", &self.shared)
            .field("threads", &self.threads)
            .finish_non_exhaustive()
    }
}
