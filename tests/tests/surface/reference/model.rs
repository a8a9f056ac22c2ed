//! A pool as one thread could keep it on paper. A task runs until a command ends it.

use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::sample::select;
use proptest_state_machine::ReferenceStateMachine;

use crate::prelude::{Growth, Queue, RejectReason, RunState, every_shape};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    Abort,
    CallerRuns,
    Discard,
    DiscardOldest,
}

/// Tasks are numbered in the order of their `Submit`.
#[derive(Clone, Copy, Debug)]
pub enum Command {
    Submit {
        by_policy: bool,
    },
    Finish {
        task: usize,
        panics: bool,
    },
    Cancel(usize),
    Interrupt(usize),
    Resize {
        core: usize,
        max: usize,
    },
    Prestart,
    /// Lets the keep-alive time pass.
    Expire {
        core_too: bool,
    },
    RefuseThreads(bool),
    Shutdown,
    /// The caller then runs the tasks that it gets.
    ShutdownNow,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Rejected(RejectReason),
    Queued,
    Running,
    Returned { interrupted: bool },
    Panicked,
    RanOnCaller,
    Cancelled,
}

/// What the last command returned.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Nothing,
    Succeeded(bool),
    Started(usize),
    Drained(Vec<usize>),
}

#[derive(Clone, Debug)]
pub struct Model {
    pub kind: Queue,
    pub growth: Growth,
    pub policy: Policy,
    pub core: usize,
    pub max: usize,
    /// `Running`, `Shutdown` or `Stop`; see [`run_state`](Self::run_state).
    asked: RunState,
    refusing: bool,
    pub threads: usize,
    pub largest: usize,
    pub discarded: u64,
    pub queue: VecDeque<usize>,
    pub fates: Vec<Fate>,
    interrupted: Vec<bool>,
    pub answer: Answer,
}

impl Model {
    pub fn tasks(&self, wanted: impl Fn(Fate) -> bool) -> Vec<usize> {
        (0..self.fates.len())
            .filter(|&task| wanted(self.fates[task]))
            .collect()
    }

    pub fn active(&self) -> usize {
        self.tasks(|fate| fate == Fate::Running).len()
    }

    pub fn run_state(&self) -> RunState {
        match (self.asked, self.threads) {
            (RunState::Shutdown | RunState::Stop, 0) => RunState::Terminated,
            (asked, _) => asked,
        }
    }

    fn idle(&self) -> usize {
        self.threads - self.active()
    }

    /// The size below which the pool would rather start a thread than queue a task.
    fn target(&self) -> usize {
        match self.growth {
            Growth::QueueFirst => self.core.max(1),
            Growth::ThreadsFirst => self.max,
        }
    }

    fn grow_below(&mut self, limit: usize) -> bool {
        let grows = self.threads < limit && !self.refusing;
        self.threads += usize::from(grows);
        self.largest = self.largest.max(self.threads);
        grows
    }

    fn shrink_to(&mut self, limit: usize) {
        self.threads = self.threads.min(limit.max(self.active()));
    }

    fn has_room(&self) -> bool {
        match self.kind {
            Queue::Bounded(bound) => self.queue.len() < bound,
            Queue::Elastic | Queue::Unbounded => true,
            Queue::Handoff => false,
        }
    }

    fn place(&mut self, policy: Policy) -> Fate {
        let prefers_idle = self.growth == Growth::ThreadsFirst && self.idle() > 0;
        if self.asked != RunState::Running {
            Fate::Rejected(RejectReason::ShutDown)
        } else if prefers_idle || self.grow_below(self.target()) || self.idle() > 0 {
            Fate::Running
        } else if self.threads == 0 {
            Fate::Rejected(RejectReason::SpawnFailed)
        } else if self.has_room() {
            Fate::Queued
        } else if self.grow_below(self.max) {
            Fate::Running
        } else {
            self.saturated(policy)
        }
    }

    fn saturated(&mut self, policy: Policy) -> Fate {
        self.discarded += u64::from(matches!(policy, Policy::Discard | Policy::DiscardOldest));
        match policy {
            Policy::Abort => Fate::Rejected(RejectReason::Saturated),
            Policy::CallerRuns => Fate::RanOnCaller,
            Policy::Discard => Fate::Cancelled,
            Policy::DiscardOldest => self.queue.pop_front().map_or(Fate::Cancelled, |oldest| {
                self.fates[oldest] = Fate::Cancelled;
                Fate::Queued
            }),
        }
    }

    /// Follows each change of a setting.
    fn top_up(&mut self) {
        while self.queue.len() > self.idle() && self.grow_below(self.target()) {}
    }

    fn obey(&mut self, command: Command) -> Answer {
        match command {
            Command::Submit { by_policy } => {
                let fate = self.place(if by_policy {
                    self.policy
                } else {
                    Policy::Abort
                });
                self.queue
                    .extend((fate == Fate::Queued).then_some(self.fates.len()));
                self.fates.push(fate);
                self.interrupted.push(false);
            }
            Command::Finish { task, panics: true } => self.fates[task] = Fate::Panicked,
            Command::Finish {
                task,
                panics: false,
            } => {
                let interrupted = self.interrupted[task] || self.asked == RunState::Stop;
                self.fates[task] = Fate::Returned { interrupted };
            }
            Command::Cancel(task) => {
                if self.fates[task] == Fate::Queued {
                    self.fates[task] = Fate::Cancelled;
                    self.queue.retain(|&queued| queued != task);
                }
                return Answer::Succeeded(self.fates[task] == Fate::Cancelled);
            }
            Command::Interrupt(task) => self.interrupted[task] = true,
            Command::Resize { core, max } => {
                let valid = core <= max && max > 0;
                if valid {
                    (self.core, self.max) = (core, max);
                    self.top_up();
                }
                return Answer::Succeeded(valid);
            }
            Command::Prestart => {
                let before = self.threads;
                while self.asked == RunState::Running && self.grow_below(self.core) {}
                return Answer::Started(self.threads - before);
            }
            Command::Expire { core_too } => {
                self.shrink_to(if core_too { 0 } else { self.core });
                self.top_up();
            }
            Command::RefuseThreads(refusing) => self.refusing = refusing,
            Command::Shutdown => self.asked = self.asked.max(RunState::Shutdown),
            Command::ShutdownNow => {
                self.asked = RunState::Stop;
                let drained: Vec<_> = self.queue.drain(..).collect();
                drained
                    .iter()
                    .for_each(|&task| self.fates[task] = Fate::RanOnCaller);
                return Answer::Drained(drained);
            }
        }
        Answer::Nothing
    }

    /// What the idle workers do next.
    fn settle(&mut self) {
        self.shrink_to(self.max);
        for _ in 0..self.idle().min(self.queue.len()) {
            self.fates[self.queue.pop_front().unwrap()] = Fate::Running;
        }
        if self.asked != RunState::Running {
            self.shrink_to(0);
        }
    }
}

impl ReferenceStateMachine for Model {
    type State = Self;
    type Transition = Command;

    fn init_state() -> BoxedStrategy<Self> {
        use Policy::*;
        let policies = select(&[Abort, CallerRuns, Discard, DiscardOldest]);
        let settings = (select(every_shape()), policies, 0..3_usize, 0..3_usize);
        let model = settings.prop_map(|((kind, growth), policy, core, surplus)| Self {
            kind,
            growth,
            policy,
            core,
            max: (core + surplus).max(1),
            asked: RunState::Running,
            refusing: false,
            threads: 0,
            largest: 0,
            discarded: 0,
            queue: VecDeque::new(),
            fates: Vec::new(),
            interrupted: Vec::new(),
            answer: Answer::Nothing,
        });
        model.boxed()
    }

    fn transitions(model: &Self) -> BoxedStrategy<Command> {
        use proptest::bool::weighted;
        // With nothing to choose from, the precondition turns down task 0.
        let pick = |tasks: Vec<usize>| select(if tasks.is_empty() { vec![0] } else { tasks });
        let running = pick(model.tasks(|fate| fate == Fate::Running));
        let unfinished = pick(model.tasks(|fate| matches!(fate, Fate::Running | Fate::Queued)));
        prop_oneof![
            45 => weighted(0.9).prop_map(|by_policy| Command::Submit { by_policy }),
            22 => (running, weighted(0.2))
                .prop_map(|(task, panics)| Command::Finish { task, panics }),
            6 => unfinished.clone().prop_map(Command::Cancel),
            2 => pick(model.tasks(|_| true)).prop_map(Command::Cancel),
            4 => unfinished.prop_map(Command::Interrupt),
            10 => (0..4_usize, 0..5_usize).prop_map(|(core, max)| Command::Resize { core, max }),
            3 => Just(Command::Prestart),
            4 => any::<bool>().prop_map(|core_too| Command::Expire { core_too }),
            4 => weighted(0.4).prop_map(Command::RefuseThreads),
            1 => Just(Command::Shutdown),
            1 => Just(Command::ShutdownNow),
        ]
        .boxed()
    }

    fn preconditions(model: &Self, command: &Command) -> bool {
        match *command {
            Command::Finish { task, .. } => model.fates.get(task) == Some(&Fate::Running),
            Command::Cancel(task) | Command::Interrupt(task) => {
                !matches!(model.fates.get(task), None | Some(Fate::Rejected(_)))
            }
            Command::Submit { .. }
            | Command::Resize { .. }
            | Command::Prestart
            | Command::Expire { .. }
            | Command::RefuseThreads(_)
            | Command::Shutdown
            | Command::ShutdownNow => true,
        }
    }

    fn apply(mut model: Self, command: &Command) -> Self {
        model.answer = model.obey(*command);
        model.settle();
        model
    }
}
