//! A pool and its threads as one value. The explorer, the fuzzer and the trace printer all run it.
//!
//! `moves` says what may happen next, `perform` and `java` make it happen, and `invariants` judges
//! it. The world is the least helpful host that the contract allows.

use std::fmt;

use ctlpool_core::{Ctl, Event, Fifo, Occupancy, Sizes, Step};

use crate::{
    Action, Budget, Outcome, Place, Property, Protocol, Scenario, Steps, Unsupported, Violation,
};

mod invariants;
mod java;
mod moves;
mod perform;
mod thread;

pub use moves::{Choice, Move, Need};
pub(crate) use thread::letters;
pub use thread::{Role, Stage, Task, Thread};

/// Everything but the threads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shared {
    ctl: Ctl,
    queue: Fifo<Task>,
    /// The version of the sizes.
    sizes: u8,
    /// The version at the last `Wake`. Nobody who waits is bound to notice a later one.
    woken_for: u8,
    spawn_failures: Budget,
    panics: Budget,
    /// The queue's tasks may be short of a worker because a spawn was refused.
    stall_excused: bool,
    hook_ran: bool,
}

/// One state of a pool and all its threads.
#[derive(Clone)]
pub struct World<'a> {
    scenario: &'a Scenario,
    steps: &'a dyn Steps,
    /// Names are for traces. No step reads them, so the explorer merges states by leaving them out.
    names_tasks: bool,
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
        /// Where it was.
        place: Place,
        /// The effect.
        action: Action,
        /// The answer.
        event: Event,
        /// Where that led. `None` if the machine refused the answer.
        next: Option<Step<Place, Outcome>>,
    },
    /// It stored new sizes, and will run `Resize`.
    Store(Sizes),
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
        let shared = Shared {
            ctl: Ctl::INITIAL,
            queue: Fifo::new(scenario.capacity),
            sizes: 0,
            woken_for: 0,
            spawn_failures: scenario.spawn_failures,
            panics: scenario.panics,
            stall_excused: false,
            hook_ran: false,
        };
        let threads = Thread::callers(scenario);
        Self {
            scenario,
            steps,
            names_tasks,
            shared,
            threads,
        }
    }

    /// The `ctl` word.
    pub fn ctl(&self) -> Ctl {
        self.shared.ctl
    }

    /// The sizes last stored.
    pub fn sizes(&self) -> Sizes {
        self.scenario.sizes_at(self.shared.sizes)
    }

    /// The queue.
    pub fn queue(&self) -> &Fifo<Task> {
        &self.shared.queue
    }

    /// The threads. A new worker is added at the end, and a thread that ends keeps its index.
    pub fn threads(&self) -> &[Thread] {
        &self.threads
    }

    /// The sizes that `thread` last loaded.
    pub fn sizes_loaded_by(&self, thread: &Thread) -> Sizes {
        self.scenario.sizes_at(thread.sizes)
    }

    /// Takes one of the [`moves`](Self::moves), and checks the invariants that hold at every step.
    pub fn apply(&mut self, step: Move) -> Transition {
        let Move { thread, choice, .. } = step;
        let before = self.ctl();
        if self.threads[thread].stage == Stage::Ready {
            self.begin_call(thread);
        }
        let (act, checked) = match (self.threads[thread].role, choice) {
            (Role::Resizer(version), Choice::Store) => {
                self.shared.sizes = version;
                (Act::Store(self.sizes()), Ok(()))
            }
            (_, Choice::Cancel(position)) => {
                self.remove_queued(position..position + 1);
                (Act::Remove, Ok(()))
            }
            (_, Choice::Purge) => {
                self.remove_queued(0..self.occupancy().len);
                (Act::Remove, Ok(()))
            }
            _ => self.step_machine(thread, choice),
        };
        self.expire_excuse();
        let violation = checked.and_then(|()| self.check_state(before)).err();
        Transition {
            thread,
            act,
            violation,
        }
    }

    fn begin_call(&mut self, index: usize) {
        let late = self.is_shut_down();
        let thread = &mut self.threads[index];
        thread.stage = Stage::Calling;
        if let Role::Submitter { left, watched } = thread.role {
            let number = self.scenario.tasks - left + 1;
            thread.late = late;
            thread.submitted = Some(Task {
                // Submitters are the first threads, and there are at most 255.
                name: self.names_tasks.then_some((index as u8, number)),
                rank: if watched { number } else { 0 },
            });
        }
    }

    fn step_machine(&mut self, index: usize, choice: Choice) -> (Act, Result<(), Violation>) {
        let place = self.threads[index].place;
        let action = self.steps.action(place);
        let allowed = self.check_action(index, action);
        let event = match action {
            Action::Core(effect) => self.perform(index, effect, choice),
            Action::Jdk(effect) => self.perform_java(index, effect, choice),
        };
        let next = self.steps.step(place, event).ok();
        let mut checked = allowed.and_then(|()| self.check_event(action, event));
        match next {
            Some(Step::Next(place)) => self.threads[index].place = place,
            Some(Step::Done(outcome)) => {
                checked = checked.and_then(|()| self.check_return(index, event, outcome));
                self.threads[index].end_call(self.scenario);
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

    /// A refusal excuses only the tasks that are queued by the time its count is given back.
    /// Java never tries again while it has a worker, so there the excuse lasts.
    fn expire_excuse(&mut self) {
        if self.shared.stall_excused && !self.is_java() && self.occupancy().len == 0 {
            self.shared.stall_excused = self.threads.iter().any(|thread| thread.refused);
        }
    }

    fn occupancy(&self) -> Occupancy {
        self.shared.queue.occupancy()
    }

    fn is_java(&self) -> bool {
        self.scenario.protocol == Protocol::Jdk
    }

    fn is_shut_down(&self) -> bool {
        self.ctl().run_state() > ctlpool_core::RunState::Running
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
