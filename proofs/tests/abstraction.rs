//! The counter system against the explorer, which has real words, a real queue and named threads.
//! Each of its transitions must be a rule of the system, and each thread that it leaves blocked must
//! count as blocked. Otherwise the proof would be about something else.

use std::collections::{BTreeSet, HashMap};

use ctlpool_core::shutdown::Mode;
use ctlpool_core::{Event, Growth, Policy, Resize, Shutdown, Sizes, Step, Terms, Wait};
use ctlpool_model::calls::Call;
use ctlpool_model::suite::{self, Depth};
use ctlpool_model::{
    Act, Budget, Need, Outer, Place, Protocol, Scenario, Search, Shipped, Shutdowns, Stage, Thread,
    Transition, Verdict, World,
};
use ctlpool_proofs::term::{Term, Valuation, Var};
use ctlpool_proofs::{HostStep, Rule, System};
use fastrand::Rng;

const CURRENT_SIZES: [Var; 4] = [Var::Core, Var::Max, Var::CoreTimeout, Var::ThreadsFirst];
const CHOSEN_SIZES: [Var; 4] = [
    Var::AnyCore,
    Var::AnyMax,
    Var::AnyCoreTimeout,
    Var::AnyThreadsFirst,
];
/// What the explorer and the system must agree on, besides the sizes and the threads.
const SHARED: [Var; 13] = [
    Var::State,
    Var::Count,
    Var::Len,
    Var::Takers,
    Var::Closed,
    Var::Capacity,
    Var::Finishing,
    Var::Holds,
    Var::Deferred,
    Var::Dormant,
    Var::Kept,
    Var::InTask,
    Var::Blocked,
];

/// What tells the system's places apart, staleness aside.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Looks {
    at: Place,
    nested: bool,
    permit: bool,
    taker: bool,
    submitted: bool,
    current: bool,
    deferral: bool,
}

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
            let looks = Looks {
                at: place.at,
                nested: has.nested,
                permit: has.permit,
                taker: has.taker,
                submitted: has.submitted.is_some(),
                current: has.current,
                deferral: has.deferral || has.due,
            };
            if !place.stale && !has.later {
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
        assert!(
            self.has_rules(scenario, before, step, after),
            "no rule for {step:?}\nin {scenario}\nfrom {before:?}"
        );
        if scenario.protocol == Protocol::Ctlpool {
            self.assert_blocked_threads_count_as_blocked(scenario, after);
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

    /// The explorer begins most calls with their first effect, and goes from a due task straight on
    /// to end its deferral. The system takes a step of its own to begin each call.
    fn has_rules(
        &mut self,
        scenario: &Scenario,
        before: &World,
        step: &Transition,
        after: &World,
    ) -> bool {
        let (mut state, expected) = (self.state(scenario, before), self.state(scenario, after));
        let thread = &before.threads()[step.thread];
        state.set(Var::Removed, state.get(Var::Len) - expected.get(Var::Len));
        state.set(Var::AnyCapacity, expected.get(Var::Capacity));
        set_sizes(&mut state, CHOSEN_SIZES, after.sizes());
        // The explorer lets any wait exceed the bound, as only an elastic queue may.
        let exceeds = matches!(
            step.act,
            Act::Effect {
                event: Event::Waited(Wait::Exceed),
                ..
            }
        );
        state.set(Var::Elastic, exceeds);
        if step.act == Act::Begin(Call::EndDeferral) {
            self.fire_first(|it| it.host == Some(HostStep::CancelTimer), &mut state);
        }
        let (from, ends) = match step.act {
            Act::Store(_) | Act::Bound(_) | Act::Begin(_) | Act::Remove => (None, false),
            Act::Effect { next, .. } => {
                let from = if thread.stage == Stage::Ready {
                    self.begin(thread.call.unwrap(), &mut state)
                } else {
                    set_sizes(&mut state, CHOSEN_SIZES, before.sizes_loaded_by(thread));
                    self.place(before, thread)
                };
                (Some(from), matches!(next, Some(Step::Done(_))))
            }
        };
        let ends_deferral = ends && thread.call == Some(Call::Execute(Terms::Due));
        for rule in self.rules_from.get(&from).cloned().unwrap_or_default() {
            let Some(mut next) = self.system.fire(&self.system.rules[rule], &state) else {
                continue;
            };
            if ends_deferral && self.system.rules[rule].outcome.is_some() {
                self.begin(Call::EndDeferral, &mut next);
            }
            let mut vars = SHARED.into_iter().chain(CURRENT_SIZES);
            if next.threads == expected.threads
                && vars.all(|var| next.get(var) == expected.get(var))
            {
                self.rules_used.insert(rule);
                return true;
            }
        }
        false
    }

    /// Returns the call's first place.
    fn begin(&mut self, call: Call, state: &mut Valuation) -> usize {
        self.fire_first(|it| it.call == Some(call), state).to[0]
    }

    fn fire_first(&mut self, pick: impl Fn(&Rule) -> bool, state: &mut Valuation) -> &Rule {
        let rules = &self.system.rules;
        let index = rules.iter().position(pick).unwrap();
        self.rules_used.insert(index);
        *state = self.system.fire(&rules[index], state).unwrap();
        &rules[index]
    }

    fn assert_blocked_threads_count_as_blocked(&self, scenario: &Scenario, world: &World) {
        let mut moves = Vec::new();
        world.moves(&mut moves);
        for (index, thread) in calling(world) {
            let mut own_moves = moves.iter().filter(|step| step.thread == index);
            if own_moves.all(|step| step.need < Need::TaskEnds) {
                let wait = self.system.places[self.place(world, thread)].waits_while();
                assert!(
                    wait.is_some_and(|wait| wait.holds(&self.state(scenario, world))),
                    "thread {index} of {world:?}"
                );
            }
        }
    }

    fn place(&self, world: &World, thread: &Thread) -> usize {
        let place = self.find(Looks {
            at: thread.place,
            nested: thread.outer.is_some(),
            permit: thread.holds_count,
            taker: thread.announced,
            submitted: thread.submitted.is_some(),
            current: thread.current.is_some(),
            deferral: thread.has_deferral,
        });
        if world.sizes_loaded_by(thread) == world.sizes() {
            place
        } else {
            self.system.places[place].outdated
        }
    }

    /// Where a thread stays while its task makes a call.
    fn outer_place(&self, outer: Outer) -> usize {
        self.find(Looks {
            at: outer.place,
            nested: false,
            permit: true,
            taker: false,
            submitted: outer.submitted.is_some(),
            current: outer.current.is_some(),
            deferral: outer.has_deferral,
        })
    }

    fn find(&self, looks: Looks) -> usize {
        let place = self.places.get(&looks);
        *place.unwrap_or_else(|| panic!("no place for {looks:?}"))
    }

    fn state(&self, scenario: &Scenario, world: &World) -> Valuation {
        let mut state = Valuation::default();
        let (census, queue) = (world.census(), world.queue().occupancy());
        let is_dormant = |it: &&Thread| it.stage == Stage::Ready && it.has_deferral;
        for (var, value) in [
            (Var::Count, census.ctl.worker_count() as usize),
            (Var::Len, queue.len),
            (Var::Takers, queue.takers),
            (Var::Capacity, queue.capacity),
            (Var::Blocked, census.blocked),
            (Var::Deferred, census.deferred),
            (
                Var::Dormant,
                world.threads().iter().filter(is_dormant).count(),
            ),
        ] {
            state.set(var, u32::try_from(value).unwrap_or(u32::MAX));
        }
        for (var, value) in [
            (Var::Closed, queue.closed),
            (Var::Finishing, world.sizes().is_finishing()),
            (Var::Resized, !scenario.resizes.is_empty()),
            (Var::HostGuards, !scenario.plain_host),
            (Var::HostCountsHolds, !scenario.plain_host),
            (Var::HostAwaitsIdle, !scenario.plain_host),
        ] {
            state.set(var, value);
        }
        state.set(Var::State, Term::from(census.ctl.run_state()).value(&state));
        let all_sizes = scenario.resizes.iter().chain([&scenario.sizes]);
        state.set(
            Var::HighestMax,
            all_sizes.map(|&it| it.max()).max().unwrap(),
        );
        set_sizes(&mut state, CURRENT_SIZES, world.sizes());

        let (mut holds, mut in_task) = (0, 0);
        for (_, thread) in calling(world) {
            let outer = thread.outer.map(|outer| self.outer_place(outer));
            for index in outer.into_iter().chain([self.place(world, thread)]) {
                let place = &self.system.places[index];
                state.add_threads(index, 1);
                holds += i64::from(place.holding.hold);
                in_task += i64::from(place.runs_task()) - i64::from(place.holding.nested);
            }
            if owes_wake_up(thread.place) {
                state.set(Var::WakeOwed, true);
            }
        }
        assert!(
            scenario.plain_host || holds == census.holds as i64,
            "{world:?}"
        );
        state.set(Var::Holds, holds);
        state.set(Var::InTask, in_task);
        let due = state
            .threads
            .iter()
            .filter(|(place, _)| self.system.places[**place].holding.due);
        let due: i64 = due.map(|(_, threads)| threads).sum();
        state.set(Var::ComingDue, due);
        state.set(Var::Kept, state.get(Var::Dormant) + due);
        state
    }
}

fn owes_wake_up(at: Place) -> bool {
    let finishing = [
        Shutdown::FINISH,
        Shutdown::Advance(Mode::Finish),
        Shutdown::Wake,
    ];
    at == Place::Resize(Resize::Wake) || finishing.map(Place::Shutdown).contains(&at)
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
    let plain_host = random.u8(..4) == 0;
    let mut own = |most: u8| if plain_host { 0 } else { random.u8(..=most) };
    Scenario {
        nested: own(4),
        scoped: own(4),
        joins: own(2),
        guests: own(2),
        helpers: own(2),
        surplus: own(1),
        timers: own(3),
        nested_timers: own(1),
        lasting_takers: own(1) == 1,
        plain_host,
        drop: random.bool(),
        queue_resizes: (0..random.u8(..2)).map(|_| random.usize(..3)).collect(),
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
    let (used, rules) = (judge.rules_used.len(), judge.system.rules.len());
    // Nearly half of the rules are copies for the later ghost task, which no schedule has.
    assert!(used * 4 > rules, "the schedules are too tame");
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
