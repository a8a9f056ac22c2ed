//! The reduced search: level by level, on many threads, without the orders of steps that make no
//! difference. `world/independence.rs` says why it has the verdict of the full search.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{mem, panic, thread};

use super::codec::Codec;
use super::expand::{Expander, Halt};
use super::store::{Arrivals, Id, Store};
use super::table::{Pair, Table};
use super::{Limit, Report, Search, Verdict};
use crate::world::Reached;
use crate::{Move, Property, Stage, Trace, World};

/// How many states are expanded between two looks at the limits.
const BATCH: usize = 1 << 15;
/// How many of them a thread takes at a time.
const SHARE: usize = 1 << 11;

pub(super) fn run(search: Search<'_>, progress: &mut dyn FnMut(usize)) -> Report {
    let mut explorer = Explorer {
        search,
        world: search.start(),
        codec: Codec::merging_leavers(),
        table: Table::new(),
        store: Store::new(),
        reached: Reached::default(),
        transitions: 0,
    };
    Report {
        verdict: explorer.run(progress),
        states: explorer.store.size().states,
        transitions: explorer.transitions,
        never_reached: explorer.reached.missing(search.scenario),
    }
}

struct Explorer<'a> {
    search: Search<'a>,
    /// Scratch space for decoding.
    world: World<'a>,
    codec: Codec,
    table: Table,
    store: Store,
    reached: Reached,
    transitions: u64,
}

/// What one thread made of its share of a batch.
#[derive(Default)]
struct Harvest {
    /// Each with the number of its shared part.
    new: Vec<(u32, Id)>,
    /// Each expanded state that has steps which may loop, and how many of `edges` they are.
    rows: Vec<(Id, usize)>,
    edges: Vec<Id>,
    /// States in which no thread must step.
    resting: Vec<Id>,
    /// States to expand again, once the table has this entry.
    put_off: Vec<(Id, Pair)>,
    violating: Option<Id>,
    transitions: u64,
}

impl Explorer<'_> {
    fn run(&mut self, progress: &mut dyn FnMut(usize)) -> Verdict {
        let mut first = Arrivals::default();
        first.add(None, &self.codec.key(&self.world), false);
        self.store.reach(&mut first);
        let mut level = vec![(0, first.all[0].id)];
        let mut next_level = Vec::new();
        while !level.is_empty() {
            for batch in level.chunks(BATCH) {
                if let Err(id) =
                    self.expand(batch.iter().map(|&(_, id)| id).collect(), &mut next_level)
                {
                    return self.violated(id, &[]);
                }
                let (size, limits) = (self.store.size(), self.search.limits);
                let queued = size_of_val(level.as_slice()) + size_of_val(next_level.as_slice());
                if size.states > limits.states || size.is_full {
                    return Verdict::Incomplete(Limit::States);
                } else if size.bytes + queued + self.table.bytes() + self.codec.bytes()
                    > limits.bytes
                {
                    return Verdict::Incomplete(Limit::Memory);
                }
                progress(size.states);
            }
            level = mem::take(&mut next_level);
            // States with the same shared part use the same few entries of the table.
            level.sort_unstable();
        }
        match self.store.cycle() {
            Some(cycle) => self.violated(cycle[cycle.len() - 1], &cycle),
            None => Verdict::Holds,
        }
    }

    /// Expands each of `states`. Fails with one that breaks an invariant, or has a step that does.
    fn expand(&mut self, mut states: Vec<Id>, new: &mut Vec<(u32, Id)>) -> Result<(), Id> {
        let (mut key, mut moves) = (Vec::new(), Vec::new());
        while !states.is_empty() {
            for harvest in self.share_out(&mem::take(&mut states)) {
                harvest.violating.map_or(Ok(()), Err)?;
                self.transitions += harvest.transitions;
                new.extend(harvest.new);
                let mut edges = harvest.edges.as_slice();
                for (id, length) in harvest.rows {
                    self.store.set_edges(id, &edges[..length]);
                    edges = &edges[length..];
                }
                for id in harvest.resting {
                    self.store.read_key(id, &mut key);
                    self.codec.decode(&key, &mut self.world);
                    self.world.moves(&mut moves);
                    self.world.check_rest(&moves).map_err(|_| id)?;
                }
                for (id, pair) in harvest.put_off {
                    self.table
                        .fill(pair, &mut self.codec, &mut self.world, &mut self.reached);
                    states.push(id);
                }
            }
        }
        Ok(())
    }

    fn share_out(&self, states: &[Id]) -> Vec<Harvest> {
        let (table, store, taken) = (&self.table, &self.store, AtomicUsize::new(0));
        let work = || {
            let shares =
                std::iter::from_fn(|| states.chunks(SHARE).nth(taken.fetch_add(1, Relaxed)));
            let (mut harvest, mut arrivals) = (Harvest::default(), Arrivals::default());
            shares.for_each(|share| harvest.add(share, table, store, &mut arrivals));
            harvest
        };
        let helpers = (self.search.threads.get() - 1).min(states.len() / SHARE);
        thread::scope(|scope| {
            // A thread that the system refuses only leaves more work for the others.
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (0..helpers).filter_map(start).collect();
            let own = work();
            let joined = helpers.into_iter().map(|helper| {
                helper
                    .join()
                    .unwrap_or_else(|why| panic::resume_unwind(why))
            });
            joined.chain([own]).collect()
        })
    }

    /// Finds real moves that lead to `id`, and then round `cycle` or into the violation.
    fn violated(&mut self, id: Id, cycle: &[Id]) -> Verdict {
        let stem = self.store.path_to(id);
        let hops = stem
            .windows(2)
            .flat_map(|hop| self.steps_between(hop[0], hop[1], false));
        let mut steps: Vec<u32> = hops.collect();
        let loop_start = (!cycle.is_empty()).then_some(steps.len());
        let mut from = id;
        for &to in cycle {
            steps.extend(self.steps_between(mem::replace(&mut from, to), to, true));
        }
        let mut expander = Expander::new(&self.table);
        if let Err(Halt::Violation) = expander.expand(&self.key(id), &mut |_, _, _| {}) {
            steps.extend(expander.path);
        }

        let (mut world, mut moves, mut last) = (self.search.start(), Vec::new(), None);
        let mut schedule: Vec<Move> = Vec::new();
        for step in steps.into_iter().map(|index| self.table.step(index)) {
            world.moves(&mut moves);
            let real = moves.iter().find(|real| {
                let thread = &world.threads[real.thread];
                real.choice == step.choice
                    && thread.stage != Stage::Ended
                    && self.codec.number_thread(&world, thread) == step.thread
            });
            schedule.push(*real.expect("a world has the steps of its stored form"));
            last = world.apply(schedule[schedule.len() - 1]).violation;
        }
        world.moves(&mut moves);
        let violation = last
            .or(world.check_rest(&moves).err())
            .unwrap_or(Property::LIVELOCK);
        Verdict::Violated(Box::new(Trace::of_search(
            self.search.named_start(),
            schedule,
            violation,
            loop_start,
            false,
        )))
    }

    fn steps_between(&self, from: Id, to: Id, must_loop: bool) -> Vec<u32> {
        let (goal, mut found) = (self.key(to), None);
        let expanded =
            Expander::new(&self.table).expand(&self.key(from), &mut |key, path, may_loop| {
                if key == goal && (may_loop || !must_loop) {
                    found.get_or_insert_with(|| path.to_vec());
                }
            });
        expanded
            .ok()
            .and(found)
            .expect("a state that was expanded has the same steps again")
    }

    fn key(&self, id: Id) -> Vec<u32> {
        let mut key = Vec::new();
        self.store.read_key(id, &mut key);
        key
    }
}

impl Harvest {
    fn add(&mut self, states: &[Id], table: &Table, store: &Store, arrivals: &mut Arrivals) {
        let (mut expander, mut key) = (Expander::new(table), Vec::new());
        arrivals.clear();
        for &id in states {
            store.read_key(id, &mut key);
            let known = arrivals.all.len();
            match expander.expand(&key, &mut |next, _, may_loop| {
                arrivals.add(Some(id), next, may_loop)
            }) {
                Ok(true) => {}
                Ok(false) => self.resting.push(id),
                Err(Halt::Missing(pair)) => {
                    arrivals.all.truncate(known);
                    self.put_off.push((id, pair));
                }
                Err(Halt::Violation) => {
                    self.violating = Some(id);
                    return;
                }
            }
        }
        store.reach(arrivals);
        self.transitions += arrivals.all.len() as u64;
        let new = arrivals.all.iter().filter(|arrival| arrival.is_new);
        self.new
            .extend(new.map(|arrival| (arrival.shared, arrival.id)));
        for steps in arrivals.all.chunk_by(|one, next| one.from == next.from) {
            let known = self.edges.len();
            self.edges.extend(
                steps
                    .iter()
                    .filter(|step| step.may_loop)
                    .map(|step| step.id),
            );
            if let (Some(id), length @ 1..) = (steps[0].from, self.edges.len() - known) {
                self.rows.push((id, length));
            }
        }
    }
}
