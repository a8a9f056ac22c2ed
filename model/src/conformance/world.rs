//! A state of the counter system, with names for its threads and tasks, and the operations as its rules.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use ctlpool_core::shutdown::Mode;
use ctlpool_core::{Census, Effect, Event, Push, Seen, Take, Terms};

use super::log::{Deed, Features, Label, Setup};
use super::operations::{Answered, Operation, What};
use crate::calls::Call;
use crate::system::host_steps::HostStep;
use crate::system::seen::{Loads, SizeVars};
use crate::system::term::{Term, Valuation, Var};
use crate::system::{Rule, System};
use crate::{Place, Protocol, Shipped};

/// The system, with its rules by the place that they leave.
struct Rules {
    system: System,
    leaving: BTreeMap<Option<usize>, Vec<usize>>,
    loads: Loads,
}

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let system = System::of(Protocol::Ctlpool, &Shipped).expect("the machines take every answer");
    let mut leaving: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, rule) in system.rules.iter().enumerate() {
        leaving.entry(rule.from).or_default().push(index);
    }
    Rules {
        system,
        leaving,
        loads: Loads::default(),
    }
});

fn rules_from(place: Option<usize>) -> impl Iterator<Item = &'static Rule> {
    let indices = RULES.leaving.get(&place).into_iter().flatten();
    indices.map(|&index| &RULES.system.rules[index])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Task {
    label: Option<Label>,
    is_exempt: bool,
}

impl Task {
    fn number(self) -> Option<u32> {
        self.label.map(|label| label.number)
    }

    /// A lower number is more urgent.
    fn level(self) -> Option<usize> {
        self.label.map(|label| label.priority as usize)
    }

    fn is_more_urgent_than(self, other: Self) -> bool {
        self.level()
            .zip(other.level())
            .is_some_and(|(this, other)| this < other)
    }
}

/// A call of the host, as a thread of the system.
#[derive(Clone, Copy, Hash)]
struct Thread {
    place: usize,
    steps: usize,
    /// The values of `SizeVars` at its last load.
    loaded: [i64; 4],
}

/// A thread of the system whose machine the host has yet to begin: a worker, or what follows a deed.
#[derive(Clone, Copy, Hash)]
struct Owed {
    place: usize,
    /// The host's thread, unless it is a worker.
    by: Option<usize>,
    task: Option<Task>,
}

#[derive(Clone, Hash)]
pub(super) struct World {
    pub state: Valuation,
    exempts: bool,
    threads: BTreeMap<usize, Thread>,
    owed: Vec<Owed>,
    /// Oldest first.
    queue: Vec<Task>,
}

/// The labelled tasks that run at some time, and so are not among those that are removed.
type Started = BTreeSet<u32>;

impl World {
    /// One for each kind of host that `setup` allows.
    pub fn new(setup: Setup) -> impl Iterator<Item = Self> {
        let any = (0..16)
            .filter(move |_| setup.features.is_none())
            .map(|bits| {
                let [guards, holds, awaits_idle, exempts] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
                Features {
                    guards,
                    holds,
                    awaits_idle,
                    exempts,
                }
            });
        any.chain(setup.features).map(move |features| {
            let mut state = Valuation::default();
            SizeVars::CURRENT.assign(&mut state, setup.sizes);
            state.set(Var::HighestMax, setup.sizes.max());
            state.set(Var::Capacity, number(setup.capacity));
            state.set(Var::Elastic, setup.is_elastic);
            state.set(Var::HostGuards, features.guards);
            state.set(Var::HostCountsHolds, features.holds);
            state.set(Var::HostAwaitsIdle, features.awaits_idle);
            assert!(
                RULES.system.initial().holds(&state),
                "{setup:?} is no new pool"
            );
            Self {
                state,
                exempts: features.exempts,
                threads: BTreeMap::new(),
                owed: Vec::new(),
                queue: Vec::new(),
            }
        })
    }

    /// Every world that `operation` can lead to.
    pub fn after(&self, operation: &Operation, started: &Started) -> Vec<Self> {
        match &operation.what {
            What::Effect(step) => {
                let ready = self.ready_for(operation.thread, step).into_iter();
                ready
                    .flat_map(|world| world.after_step(step, started))
                    .collect()
            }
            What::Deed(deed) => self.after_deed(operation.thread, *deed, started),
            What::Quiet(census, blocked) => {
                let agrees = self.objections(*census, blocked).is_empty();
                Vec::from_iter(agrees.then(|| self.clone()))
            }
        }
    }

    /// What is wrong with this world, if no thread can run and these calls are blocked.
    pub fn objections(&self, census: Option<Census>, blocked: &[usize]) -> Vec<String> {
        let places = &RULES.system.places;
        let owed = self.owed.iter().map(|owed| &places[owed.place]);
        let owed = owed.filter(|place| !place.runs_task());
        let mut objections = Vec::from_iter(owed.map(|place| format!("nobody runs {place}")));
        // A wait with a deadline may keep the bound in a gridlock. One without would be a deadlock.
        let mut state = self.state.clone();
        state.set(Var::Blocked, 0);
        for place in blocked.iter().filter_map(|call| self.threads.get(call)) {
            let place = &places[place.place];
            if !place
                .waits_while
                .as_ref()
                .is_some_and(|waits| waits.holds(&state))
            {
                objections.push(format!("the wait at {place} has an answer"));
            }
        }
        let shown = census.into_iter().flat_map(numbers);
        let differ = shown.filter(|&(var, value)| self.state.get(var) != value);
        objections.extend(differ.map(|(var, _)| format!("`{}` differs", var.name())));
        objections
    }

    /// What a load shows.
    pub fn seen(&self) -> Seen {
        RULES.loads.at(&self.state)
    }

    /// The numbers of the queued tasks.
    pub fn queued(&self) -> impl Iterator<Item = Option<u32>> {
        self.queue.iter().map(|task| task.number())
    }

    /// The answers that the system has for this step's effect.
    pub fn answers(&self, thread: usize, step: &Answered) -> Option<BTreeSet<Event>> {
        let world = self.ready_for(thread, step).into_iter().next()?;
        let rules = rules_from(Some(world.threads[&step.call].place));
        let possible = rules.filter(|rule| rule.guard.holds(&world.choices(step)));
        Some(possible.map(|rule| rule.event).collect())
    }

    /// The worlds in which the call is at this step, which may be its first.
    fn ready_for(&self, thread: usize, step: &Answered) -> Vec<Self> {
        if step.number > 0 {
            let is_next = self
                .threads
                .get(&step.call)
                .is_some_and(|it| it.steps == step.number);
            return Vec::from_iter(is_next.then(|| self.clone()));
        }
        let is_worker = matches!(step.at, Place::Worker(_));
        let fits = |owed: &Owed| {
            let runs = owed.task.and_then(Task::number);
            RULES.system.places[owed.place].at == step.at
                && owed.by.is_none_or(|by| by == thread)
                && (step.starts.is_none() || runs.is_none() || step.starts == runs)
        };
        let begin = |mut world: Self, index: usize| {
            let place = world.owed.remove(index).place;
            world.threads.insert(
                step.call,
                Thread {
                    place,
                    steps: 0,
                    loaded: [0; 4],
                },
            );
            world
        };
        let owed = (0..self.owed.len()).filter(|&index| fits(&self.owed[index]));
        let worlds = Vec::from_iter(owed.map(|index| begin(self.clone(), index)));
        if is_worker || !worlds.is_empty() {
            return worlds;
        }
        let call =
            Call::all(Protocol::Ctlpool).find(|it| it.first(Protocol::Ctlpool) == Some(step.at));
        // A pool that has stopped need not report each timer that it gives up.
        let without_timers = std::iter::successors(Some(self.clone()), |world| {
            world.host_step(HostStep::StopTimer, &world.state)
        });
        let mut worlds = without_timers.take(if call == Some(Call::EndDeferral) {
            usize::MAX
        } else {
            1
        });
        let called = worlds.find_map(|world| world.call(thread, call?, &world.same_settings()));
        Vec::from_iter(called.map(|world| begin(world, self.owed.len())))
    }

    /// The state, with the free choices that the log decides for `step`.
    fn choices(&self, step: &Answered) -> Valuation {
        let mut state = self.state.clone();
        for (var, value) in SizeVars::ANY
            .vars()
            .into_iter()
            .zip(self.threads[&step.call].loaded)
        {
            state.set(var, value);
        }
        let task = self.submitted(step);
        let spared = self
            .queue
            .iter()
            .filter(|it| it.is_exempt || it.is_more_urgent_than(task));
        state.set(Var::Spared, number(spared.count()));
        state.set(
            Var::AnyExempt,
            task.is_exempt && matches!(step.event, Event::Pushed(_)),
        );
        state
    }

    fn submitted(&self, step: &Answered) -> Task {
        let terms = RULES.system.places[self.threads[&step.call].place]
            .holding
            .submitted;
        let is_exempt = matches!(terms, Some(Terms::Due | Terms::Help | Terms::HelpOutside));
        Task {
            label: step.submitted.filter(|_| !is_exempt),
            is_exempt: is_exempt && self.exempts,
        }
    }

    fn after_step(&self, step: &Answered, started: &Started) -> Vec<Self> {
        if matches!(step.event, Event::Loaded(seen) if seen != self.seen()) {
            return Vec::new();
        }
        let answers =
            |rule: &&Rule| matches!(step.event, Event::Loaded(_)) || rule.event == step.event;
        let mut worlds = Vec::new();
        for queue in self.queues_after(step, started) {
            let mut state = self.choices(step);
            if queue.len() < self.queue.len() {
                state.set(Var::AnyExempt, exempt(&self.queue) - exempt(&queue));
            }
            for rule in rules_from(Some(self.threads[&step.call].place)).filter(answers) {
                let fired = self.fire(rule, &state);
                worlds.extend(
                    fired.map(|world| world.moved(self.submitted(step), step, rule, &queue)),
                );
            }
        }
        worlds
    }

    fn moved(mut self, submitted: Task, step: &Answered, rule: &Rule, queue: &[Task]) -> Self {
        self.queue = queue.to_vec();
        let thread = self.threads.remove(&step.call).zip(rule.next());
        if let Some((
            Thread {
                mut loaded, steps, ..
            },
            place,
        )) = thread
        {
            if let Event::Loaded(_) = step.event {
                loaded = SizeVars::CURRENT.vars().map(|var| self.state.get(var));
            }
            self.threads.insert(
                step.call,
                Thread {
                    place,
                    steps: steps + 1,
                    loaded,
                },
            );
        }
        self.owed.extend(rule.worker().map(|place| Owed {
            place,
            by: None,
            task: RULES.system.places[place].runs_task().then_some(submitted),
        }));
        self
    }

    /// The queues that `step` may leave. A take gets the oldest task of some priority, and so does a
    /// displacing push, of those that no taker is free for.
    fn queues_after(&self, step: &Answered, started: &Started) -> Vec<Vec<Task>> {
        let task = self.submitted(step);
        let with_task = |queue: Vec<Task>| [queue, vec![task]].concat();
        match step.event {
            Event::Pushed(_) if step.at.action() == Effect::Defer.into() => {
                vec![self.queue.clone()]
            }
            Event::Pushed(Push::Queued) => vec![with_task(self.queue.clone())],
            Event::Pushed(Push::Displaced) => {
                let queues = self.without(|it, older| {
                    let may_go = !it.is_exempt && !it.is_more_urgent_than(task);
                    may_go && never_starts(it, started) && older <= self.state.get(Var::Takers)
                });
                queues
                    .into_iter()
                    .map(|(_, queue)| with_task(queue))
                    .collect()
            }
            Event::Took(Take::Task) => {
                let is_claim = step.at.action() == Effect::Claim.into();
                let queues = self
                    .without(|it, older| it.number() == step.starts && (is_claim || older == 0));
                queues.into_iter().map(|(_, queue)| queue).collect()
            }
            _ if step.at.action() == Effect::Drain.into() => vec![Vec::new()],
            _ => vec![self.queue.clone()],
        }
    }

    /// Each task that `may_leave` accepts, and the queue without it. `may_leave` is also told how many older
    /// tasks are known to have the same priority.
    fn without(&self, may_leave: impl Fn(Task, i64) -> bool) -> Vec<(Task, Vec<Task>)> {
        let tasks = self.queue.iter().enumerate().filter_map(|(index, &task)| {
            let (older, newer) = (&self.queue[..index], &self.queue[index + 1..]);
            let peers = older
                .iter()
                .filter(|it| it.level().is_some() && it.level() == task.level());
            let is_new = !older.contains(&task);
            (is_new && may_leave(task, number(peers.count())))
                .then(|| (task, [older, newer].concat()))
        });
        tasks.collect()
    }

    fn after_deed(&self, thread: usize, deed: Deed, started: &Started) -> Vec<Self> {
        let mut state = self.same_settings();
        let world = match deed {
            Deed::Resize(sizes) => {
                SizeVars::ANY.assign(&mut state, sizes);
                self.call(thread, Call::Resize, &state)
            }
            Deed::Rebound(capacity, is_elastic) => {
                state.set(Var::AnyCapacity, number(capacity));
                state.set(Var::AnyElastic, is_elastic);
                match self.owed.iter().any(|owed| owed.by == Some(thread)) {
                    true => self.host_step(HostStep::Rebound, &state),
                    false => self.call(thread, Call::Resize, &state),
                }
            }
            Deed::Finish => self.call(thread, Call::Shutdown(Mode::Finish), &state),
            Deed::Remove => return self.after_removal(thread, started),
            Deed::Trade => return self.after_trade(),
            Deed::ShareDeferral => self.host_step(HostStep::ShareDeferral, &state),
            Deed::CancelTimer => self.host_step(HostStep::CancelTimer, &state),
            Deed::Park => self.host_step(HostStep::Park, &state),
            Deed::Resume => self.host_step(HostStep::Resume, &state),
            Deed::Submits(_) | Deed::Starts(_) | Deed::Quiet(_) => unreachable!("it is no step"),
        };
        Vec::from_iter(world)
    }

    fn after_removal(&self, thread: usize, started: &Started) -> Vec<Self> {
        let removals = self
            .without(|task, _| never_starts(task, started))
            .into_iter();
        let worlds = removals.filter_map(|(task, queue)| {
            let mut state = self.state.clone();
            state.set(Var::Removed, 1);
            state.set(Var::AnyExempt, task.is_exempt);
            Some(Self {
                queue,
                ..self.call(thread, Call::Cancel, &state)?
            })
        });
        worlds.collect()
    }

    fn after_trade(&self) -> Vec<Self> {
        let mut worlds = Vec::new();
        for (index, first) in self
            .owed
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, it.task?)))
        {
            let is_urgent = |task: Task| {
                task.label.is_none() || first.label.is_none() || task.is_more_urgent_than(first)
            };
            for (task, mut queue) in self.without(|task, older| older == 0 && is_urgent(task)) {
                queue.insert(0, first);
                let mut state = self.state.clone();
                state.set(Var::AnyExempt, exempt(&self.queue) - exempt(&queue));
                worlds.extend(self.host_step(HostStep::Trade, &state).map(|mut world| {
                    (world.queue, world.owed[index].task) = (queue, Some(task));
                    world
                }));
            }
        }
        worlds
    }

    /// The state, with the choices of a store that changes nothing.
    fn same_settings(&self) -> Valuation {
        let mut state = self.state.clone();
        let sizes = SizeVars::ANY
            .vars()
            .into_iter()
            .zip(SizeVars::CURRENT.vars());
        let queue = [
            (Var::AnyCapacity, Var::Capacity),
            (Var::AnyElastic, Var::Elastic),
        ];
        for (chosen, current) in sizes.chain(queue) {
            state.set(chosen, self.state.get(current));
        }
        state
    }

    /// Begins `call`, whose machine `thread` then owes.
    fn call(&self, thread: usize, call: Call, state: &Valuation) -> Option<Self> {
        let values = |vars: SizeVars| vars.vars().map(|var| state.get(var));
        let outdates = match call {
            Call::Resize => values(SizeVars::ANY) != values(SizeVars::CURRENT),
            Call::Shutdown(Mode::Finish) => state.get(Var::Finishing) == 0,
            _ => false,
        };
        let rule = rules_from(None).find(|it| it.call == Some(call) && it.outdates == outdates)?;
        let mut world = self.fire(rule, state)?;
        world.owed.push(Owed {
            place: rule.next()?,
            by: Some(thread),
            task: None,
        });
        Some(world)
    }

    fn host_step(&self, step: HostStep, state: &Valuation) -> Option<Self> {
        self.fire(
            rules_from(None).find(|rule| rule.host == Some(step))?,
            state,
        )
    }

    /// Every change of the system's state goes through here. `state` is the present one with free choices.
    fn fire(&self, rule: &Rule, state: &Valuation) -> Option<Self> {
        let mut state = RULES.system.fire(rule, state)?;
        Var::ALL[Var::lasting().count()..]
            .iter()
            .for_each(|&choice| state.set(choice, 0));
        let mut world = Self {
            state,
            ..self.clone()
        };
        if rule.outdates {
            let threads = world.threads.values_mut().map(|thread| &mut thread.place);
            for place in threads.chain(world.owed.iter_mut().map(|owed| &mut owed.place)) {
                *place = RULES.system.places[*place].outdated;
            }
        }
        Some(world)
    }
}

fn never_starts(task: Task, started: &Started) -> bool {
    task.number()
        .is_none_or(|number| !started.contains(&number))
}

fn exempt(queue: &[Task]) -> i64 {
    number(queue.iter().filter(|task| task.is_exempt).count())
}

/// An unbounded capacity becomes a large one.
fn number(value: usize) -> i64 {
    u32::try_from(value).unwrap_or(u32::MAX).into()
}

/// The system's variables that a census shows.
pub(super) fn numbers(census: Census) -> [(Var, i64); 7] {
    let state = Term::from(census.ctl.run_state()).value(&Valuation::default());
    [
        (Var::State, state),
        (Var::Count, census.ctl.worker_count().into()),
        (Var::Len, number(census.queue.len)),
        (Var::Takers, number(census.queue.takers)),
        (Var::Closed, census.queue.closed.into()),
        (Var::Holds, number(census.holds)),
        (Var::Deferred, number(census.deferred)),
    ]
}
