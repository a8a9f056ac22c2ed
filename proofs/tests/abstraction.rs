//! The counter system against the explorer, which has real words, a real queue and named threads.
//! Each of its transitions must be a rule of the system, and each thread that it leaves blocked must
//! count as blocked. Otherwise the proof would be about something else.

use std::collections::{BTreeSet, HashMap};

use ctlpool_core::{Growth, Policy, Sizes};
use ctlpool_model::suite::{self, Depth};
use ctlpool_model::{
    Act, Budget, Need, Place, Protocol, Scenario, Search, Shipped, Shutdowns, Stage, Thread,
    Transition, Verdict, World,
};
use ctlpool_proofs::System;
use ctlpool_proofs::term::{Term, Valuation, Var};
use fastrand::Rng;

const CURRENT_SIZES: [Var; 4] = [Var::Core, Var::Max, Var::CoreTimeout, Var::ThreadsFirst];
const CHOSEN_SIZES: [Var; 4] = [
    Var::AnyCore,
    Var::AnyMax,
    Var::AnyCoreTimeout,
    Var::AnyThreadsFirst,
];
const CTL_AND_QUEUE: [Var; 6] = [
    Var::State,
    Var::Count,
    Var::Len,
    Var::Takers,
    Var::Closed,
    Var::Capacity,
];

/// A place, and whether the thread has a count, a taker and each of its two tasks.
type Looks = (Place, [bool; 4]);

struct Judge {
    system: System,
    /// The place of a thread whose sizes are current.
    places: HashMap<Looks, usize>,
    rules_from: HashMap<Option<usize>, Vec<usize>>,
    rules_used: BTreeSet<usize>,
    transitions: u64,
}

impl Judge {
    fn new(system: System) -> Self {
        let mut places = HashMap::new();
        for (index, place) in system.places.iter().enumerate() {
            let has = place.holding;
            let looks = (
                place.at,
                [has.permit, has.taker, has.submitted.is_some(), has.current],
            );
            if !place.stale && !has.nested && !has.deferral {
                assert_eq!(places.insert(looks, index), None, "{place} is ambiguous");
            }
        }
        let mut rules_from: HashMap<_, Vec<_>> = HashMap::new();
        for (index, rule) in system.rules.iter().enumerate() {
            rules_from.entry(rule.from).or_default().push(index);
        }
        Self {
            system,
            places,
            rules_from,
            rules_used: BTreeSet::new(),
            transitions: 0,
        }
    }

    fn explore(&mut self, scenario: &Scenario) -> Verdict {
        let search = Search::new(scenario).unwrap();
        search
            .visit(|before, step, after| self.judge(scenario, before, step, after))
            .verdict
    }

    /// One random schedule. A thread tends to keep its turn, so that others fall far behind it.
    fn walk(&mut self, scenario: &Scenario, random: &mut Rng) {
        let mut world = World::new(scenario, &Shipped).unwrap();
        let (mut moves, mut turn) = (Vec::new(), 0);
        for _ in 0..400 {
            world.moves(&mut moves);
            if random.u8(..4) > 0 && moves.iter().any(|step| step.thread == turn) {
                moves.retain(|step| step.thread == turn);
            }
            let Some(&step) = random.choice(&moves) else {
                return;
            };
            turn = step.thread;
            let before = world.clone();
            let transition = world.apply(step);
            self.judge(scenario, &before, &transition, &world);
        }
    }

    fn judge(&mut self, scenario: &Scenario, before: &World, step: &Transition, after: &World) {
        let all_sizes = scenario.resizes.iter().chain([&scenario.sizes]);
        let highest_max = all_sizes.map(|&sizes| sizes.max()).max().unwrap();
        assert!(
            self.has_rule(before, step, after, highest_max),
            "no rule for {step:?}\nin {scenario}\nfrom {before:?}"
        );
        if scenario.protocol == Protocol::Ctlpool {
            self.assert_blocked_threads_count_as_blocked(after);
        }
        self.transitions += 1;
    }

    fn print_coverage(&self) {
        let (used, rules) = (self.rules_used.len(), self.system.rules.len());
        println!(
            "{} transitions used {used} of {rules} rules",
            self.transitions
        );
    }

    fn has_rule(
        &mut self,
        before: &World,
        step: &Transition,
        after: &World,
        highest_max: u32,
    ) -> bool {
        let (mut state, expected) = (self.state(before), self.state(after));
        let thread = &before.threads()[step.thread];
        state.set(Var::HighestMax, highest_max);
        state.set(Var::Removed, state.get(Var::Len) - expected.get(Var::Len));
        let from = match step.act {
            Act::Store(sizes) => {
                set_sizes(&mut state, CHOSEN_SIZES, sizes);
                None
            }
            Act::Remove => None,
            Act::Effect { .. } if thread.stage == Stage::Ready => {
                // The explorer begins a call with its first effect. The system takes two steps.
                set_sizes(&mut state, CHOSEN_SIZES, before.sizes());
                let mut calls = self.rules_from[&None]
                    .iter()
                    .map(|&index| (index, &self.system.rules[index]));
                let begins_here = |&to: &usize| self.system.places[to].at == thread.place;
                let (index, call) = calls
                    .find(|(_, rule)| rule.to.iter().any(begins_here))
                    .unwrap();
                self.rules_used.insert(index);
                state = self.system.fire(call, &state).unwrap();
                Some(call.to[0])
            }
            Act::Effect { .. } => {
                set_sizes(&mut state, CHOSEN_SIZES, before.sizes_loaded_by(thread));
                Some(self.place(before, thread))
            }
        };
        let mut rules = self.rules_from.get(&from).into_iter().flatten();
        let rule = rules.find(|&&rule| {
            let next = self.system.fire(&self.system.rules[rule], &state);
            next.is_some_and(|next| {
                let mut vars = CTL_AND_QUEUE.into_iter().chain(CURRENT_SIZES);
                next.threads == expected.threads
                    && vars.all(|var| next.get(var) == expected.get(var))
            })
        });
        self.rules_used.extend(rule);
        rule.is_some()
    }

    fn assert_blocked_threads_count_as_blocked(&self, world: &World) {
        let mut moves = Vec::new();
        world.moves(&mut moves);
        let state = self.state(world);
        for (index, thread) in calling(world) {
            let mut own_moves = moves.iter().filter(|step| step.thread == index);
            if own_moves.all(|step| step.need < Need::TaskEnds) {
                let wait = self.system.places[self.place(world, thread)].waits_while();
                assert!(
                    wait.is_some_and(|wait| wait.holds(&state)),
                    "thread {index} of {world:?}"
                );
            }
        }
    }

    fn place(&self, world: &World, thread: &Thread) -> usize {
        let has = [
            thread.holds_count,
            thread.announced,
            thread.submitted.is_some(),
            thread.current.is_some(),
        ];
        let Some(&place) = self.places.get(&(thread.place, has)) else {
            panic!("no place for {thread:?}");
        };
        if world.sizes_loaded_by(thread) == world.sizes() {
            place
        } else {
            self.system.places[place].outdated
        }
    }

    fn state(&self, world: &World) -> Valuation {
        let mut state = Valuation::default();
        let (ctl, queue) = (world.ctl(), world.queue().occupancy());
        let number = |value: usize| u32::try_from(value).unwrap_or(u32::MAX);
        state.set(Var::State, Term::from(ctl.run_state()).value(&state));
        state.set(Var::Count, ctl.worker_count());
        state.set(Var::Len, number(queue.len));
        state.set(Var::Takers, number(queue.takers));
        state.set(Var::Closed, queue.closed);
        state.set(Var::Capacity, number(queue.capacity));
        set_sizes(&mut state, CURRENT_SIZES, world.sizes());
        state.threads = vec![0; self.system.places.len()];
        for (_, thread) in calling(world) {
            let place = self.place(world, thread);
            state.threads[place] += 1;
            let runs = self.system.places[place].runs_task();
            state.set(Var::InTask, state.get(Var::InTask) + i64::from(runs));
            if thread.place == Place::Resize(ctlpool_core::Resize::Wake) {
                state.set(Var::WakeOwed, true);
            }
        }
        state
    }
}

fn calling<'a>(world: &'a World) -> impl Iterator<Item = (usize, &'a Thread)> {
    let threads = world.threads().iter().enumerate();
    threads.filter(|(_, thread)| thread.stage == Stage::Calling)
}

fn set_sizes(state: &mut Valuation, [core, max, timeout, threads_first]: [Var; 4], sizes: Sizes) {
    state.set(core, sizes.core());
    state.set(max, sizes.max());
    state.set(timeout, sizes.core_timeout());
    state.set(threads_first, sizes.growth() == Growth::ThreadsFirst);
}

fn system(protocol: Protocol) -> System {
    System::of(protocol, &Shipped).unwrap()
}

fn judge_suite(system: System, depth: Depth) {
    let mut judge = Judge::new(system);
    for group in suite::groups(depth) {
        for scenario in &group.scenarios {
            assert_eq!(judge.explore(scenario), Verdict::Holds, "{scenario}");
        }
    }
    assert!(judge.transitions > 0);
    judge.print_coverage();
}

/// A pool in which everything races with everything.
fn random_scenario(random: &mut Rng) -> Scenario {
    let growth = random
        .choice([Growth::QueueFirst, Growth::ThreadsFirst])
        .unwrap();
    // A thread's sizes count as stale here if they differ from those in force, so no two are equal.
    let mut pairs = [(0, 1), (1, 1), (0, 2), (1, 2), (2, 2), (1, 3), (3, 4)];
    random.shuffle(&mut pairs);
    let [first, resizes @ ..] = pairs.map(|(core, max)| {
        let sizes = Sizes::new(core, max).unwrap();
        sizes.with_growth(growth).with_core_timeout(random.bool())
    });
    Scenario {
        capacity: random.usize(..3),
        policy: random
            .choice([Policy::Refuse, Policy::Block, Policy::DiscardOldest])
            .unwrap(),
        submitters: random.u8(2..6),
        tasks: random.u8(1..4),
        shutdown: random
            .choice([Shutdowns::None, Shutdowns::Graceful, Shutdowns::Both])
            .unwrap(),
        resizes: resizes[..random.usize(..4)].to_vec(),
        prestarts: random.u8(..3),
        cancels: random.u8(..3),
        spawn_failures: random.choice([Budget::UpTo(2), Budget::Unlimited]).unwrap(),
        panics: Budget::Unlimited,
        ..Scenario::new(first)
    }
}

#[test]
fn the_system_has_every_transition_of_random_schedules() {
    let mut judge = Judge::new(system(Protocol::Ctlpool));
    let mut random = Rng::with_seed(5);
    for _ in 0..10_000 {
        judge.walk(&random_scenario(&mut random), &mut random);
    }
    judge.print_coverage();
    assert!(judge.rules_used.len() > 322, "the schedules are too tame");
}

#[test]
fn the_system_has_every_transition_of_the_quick_suite() {
    judge_suite(system(Protocol::Ctlpool), Depth::Quick);
}

#[test]
#[ignore = "takes minutes"]
fn the_system_has_every_transition_of_the_standard_suite() {
    judge_suite(system(Protocol::Ctlpool), Depth::Standard);
}

#[test]
fn javas_system_has_every_transition_up_to_each_fault() {
    let mut judge = Judge::new(system(Protocol::Jdk));
    for scenario in &suite::java_faults(Protocol::Jdk).scenarios {
        assert!(judge.explore(scenario).violated().is_some(), "{scenario}");
    }
}

#[test]
#[should_panic = "no rule for"]
fn a_system_that_ignores_stale_sizes_is_caught() {
    let mut system = system(Protocol::Ctlpool);
    for (index, place) in system.places.iter_mut().enumerate() {
        place.outdated = index;
    }
    judge_suite(system, Depth::Quick);
}
