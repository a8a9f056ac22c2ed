//! Turns a violation in a product into a schedule of real moves.
//!
//! The path to the product says which thread took each step that is not silent. The silent ones are
//! found backwards, thread by thread, from the state that each must end in.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::Search;
use super::expand::{Exit, Expander, normalise};
use super::sets::{ONLY_ENDED, Set};
use super::store::{Id, Store};
use super::table::{ENDED, Step, Table};
use crate::{Choice, Move, Property, Stage, Trace};

/// A violation.
pub(super) struct Witness {
    pub(super) id: Id,
    /// For each of the product's sets, the member that its thread must be, if that matters.
    pub(super) picks: Vec<Option<u32>>,
    pub(super) ending: Ending,
}

/// What goes wrong from the state that was picked.
pub(super) enum Ending {
    /// It breaks an invariant at rest.
    Rest,
    /// This thread's step breaks one.
    Step(u32, Choice),
    /// These steps can be taken, and those from this index on repeated for ever.
    Cycle(Vec<Step>, usize),
}

/// A product on the path, with each thread in the same slot throughout, and the way on from it.
struct Hop {
    shared: u32,
    sets: Vec<Set>,
    slot: usize,
    exit: Exit,
}

impl Witness {
    pub(super) fn trace(
        self,
        search: Search<'_>,
        expander: &mut Expander<'_>,
        store: &Store,
    ) -> Trace {
        let mut world = search.start();
        let start = expander.table.codec.key(&world);
        let stem = self.stem(&start, expander, store);
        let brief = |step: &Step| (step.thread, step.choice);
        let (mut steps, mut loop_start) = (Vec::from_iter(stem.iter().map(brief)), None);
        match self.ending {
            Ending::Rest => {}
            Ending::Step(thread, choice) => steps.push((thread, choice)),
            Ending::Cycle(onward, index) => {
                loop_start = Some(steps.len() + index);
                steps.extend(onward.iter().map(brief));
            }
        }

        let codec = &mut expander.table.codec;
        let (mut schedule, mut moves) = (Vec::<Move>::new(), Vec::new());
        let (mut last, mut repeats) = (None, None);
        for (number, choice) in steps {
            if loop_start == Some(schedule.len()) {
                repeats = Some(codec.key(&world));
            }
            world.moves(&mut moves);
            let real = moves.iter().find(|real| {
                let thread = &world.threads[real.thread];
                real.choice == choice
                    && thread.stage != Stage::Ended
                    && codec.number_thread(&world, thread) == number
            });
            let real = *real.expect("a world has the steps of its stored form");
            schedule.push(real);
            last = world.apply(real).violation;
        }
        world.moves(&mut moves);
        let violation = match repeats {
            Some(key) => (key == codec.key(&world)).then_some(Property::LIVELOCK),
            None => last.or(world.check_rest(&moves).err()),
        };
        let violation = violation.expect("a world has the violation of its stored form");
        Trace::of_search(search.named_start(), schedule, violation, loop_start, false)
    }

    /// The steps from the state `start` to one that has the picks.
    fn stem(&self, start: &[u32], expander: &mut Expander<'_>, store: &Store) -> Vec<Step> {
        let close = |&thread| expander.close(start[0], vec![thread]);
        let mut sets = Vec::from_iter(start[1..].iter().map(close));
        let path = store.path_to(self.id);
        let hop = |ids: &[Id]| Hop::to(ids[1], ids[0].shared, &mut sets, expander, store);
        let hops = Vec::from_iter(path.windows(2).map(hop));

        let mut slots = Vec::from_iter((0..sets.len()).filter(|&slot| sets[slot] != ONLY_ENDED));
        slots.sort_by_key(|&slot| sets[slot]);
        let mut goals = vec![Some(ENDED); sets.len()];
        for (slot, &pick) in slots.into_iter().zip(&self.picks) {
            goals[slot] = pick;
        }

        let mut backwards = Vec::new();
        for hop in hops.iter().rev() {
            hop.retrace(&mut goals, expander, &mut backwards);
        }
        for (&thread, goal) in start[1..].iter().zip(goals) {
            retrace_silent(
                &mut expander.table,
                start[0],
                &[thread],
                goal,
                &mut backwards,
            );
        }
        backwards.reverse();
        backwards
    }
}

impl Hop {
    /// The hop from `shared` and `sets` to the product `id`. It leaves that one's sets in `sets`.
    fn to(
        id: Id,
        shared: u32,
        sets: &mut Vec<Set>,
        expander: &mut Expander<'_>,
        store: &Store,
    ) -> Self {
        let before = sets.clone();
        for (slot, &set) in before.iter().enumerate() {
            for &exit in &expander.outlook(shared, set).exits {
                expander.take(&before, slot, exit, sets);
                let mut stored = sets.clone();
                normalise(&mut stored);
                if exit.shared == id.shared && stored == store.sets(id) {
                    return Self {
                        shared,
                        sets: before,
                        slot,
                        exit,
                    };
                }
            }
        }
        unreachable!("a product that was expanded has the same successors again")
    }

    /// Adds the steps that meet the `goals` after this hop, and makes those the goals before it.
    fn retrace(
        &self,
        goals: &mut Vec<Option<u32>>,
        Expander { table, sets, .. }: &mut Expander<'_>,
        backwards: &mut Vec<Step>,
    ) {
        let mut steps = Vec::new();
        for &thread in sets.members(self.sets[self.slot]) {
            let own = table.steps_of(self.shared, thread).iter();
            steps.extend(own.filter(|step| self.exit.has(step)).copied());
        }
        let stepped = Vec::from_iter(steps.iter().map(|step| step.thread_after));
        let started = Vec::from_iter(self.exit.started.map(|(thread, _)| thread));
        for (slot, goal) in goals.iter_mut().enumerate() {
            let from = match self.sets.get(slot) {
                Some(_) if slot == self.slot => &stepped,
                Some(&set) => sets.members(set),
                None => &started,
            };
            *goal = retrace_silent(table, self.exit.shared, from, *goal, backwards);
        }
        goals.truncate(self.sets.len());
        let goal = goals[self.slot];
        let step = steps
            .iter()
            .find(|step| goal.is_none_or(|goal| goal == step.thread_after));
        let step = *step.expect("the goal is where one of the steps leads");
        goals[self.slot] = Some(step.thread);
        backwards.push(step);
    }
}

/// Adds the fewest silent steps that lead from one of `from` to `goal`, and returns that one.
fn retrace_silent(
    table: &mut Table<'_>,
    shared: u32,
    from: &[u32],
    goal: Option<u32>,
    backwards: &mut Vec<Step>,
) -> Option<u32> {
    let mut goal = goal?;
    let mut reached_by: HashMap<_, Option<Step>> = from.iter().map(|&it| (it, None)).collect();
    let mut open = VecDeque::from_iter(from.iter().copied());
    while !reached_by.contains_key(&goal) {
        let thread = open.pop_front().expect("the goal is in the closure");
        for step in table.steps_of(shared, thread) {
            if step.is_silent() && !reached_by.contains_key(&step.thread_after) {
                reached_by.insert(step.thread_after, Some(*step));
                open.push_back(step.thread_after);
            }
        }
    }
    while let Some(step) = reached_by[&goal] {
        backwards.push(step);
        goal = step.thread;
    }
    Some(goal)
}
