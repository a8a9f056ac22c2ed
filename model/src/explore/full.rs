//! The full search: breadth first, on one thread, with every step of every state.

use super::codec::{self, Codec};
use super::graph::{Graph, Id};
use super::{Limit, Report, Search, Verdict};
use crate::world::Reached;
use crate::{Move, Need, Property, Trace, Transition, Violation, World};

pub(super) fn run(
    search: Search<'_>,
    visitor: &mut Visitor<'_>,
    progress: &mut dyn FnMut(usize),
) -> Report {
    let (start, mut codec) = (search.start(), Codec::new());
    let mut explorer = Explorer {
        graph: Graph::new(&codec.key(&start)),
        search,
        start,
        codec,
        reached: Reached::default(),
        transitions: 0,
    };
    Report {
        verdict: explorer.run(visitor, progress),
        states: explorer.graph.len(),
        transitions: explorer.transitions,
        never_reached: explorer.reached.missing(search.scenario),
    }
}

type Visitor<'v> = dyn FnMut(&World<'_>, &Transition, &World<'_>) + 'v;

struct Explorer<'a> {
    search: Search<'a>,
    start: World<'a>,
    codec: Codec,
    reached: Reached,
    graph: Graph,
    transitions: u64,
}

impl Explorer<'_> {
    fn run(&mut self, visitor: &mut Visitor<'_>, progress: &mut dyn FnMut(usize)) -> Verdict {
        let (mut world, mut next) = (self.start.clone(), self.start.clone());
        let (mut moves, mut key, mut next_key) = (Vec::new(), Vec::new(), Vec::new());
        let mut level = 0..1;
        while !level.is_empty() {
            // A bad step makes a longer trace than a bad state later in its level, so it waits.
            let mut bad_step = None;
            for id in level.clone() {
                self.graph.key(id).clone_into(&mut key);
                self.codec.decode(&key, &mut world);
                world.moves(&mut moves);
                if let Err(violation) = world.check_rest(&moves) {
                    return self.violated(id, &[], violation);
                }
                if bad_step.is_some() {
                    continue;
                }
                for &step in moves
                    .iter()
                    .filter(|step| !codec::has_twin(&key, step.thread))
                {
                    next.shared.clone_from(&world.shared);
                    next.threads.clone_from(&world.threads);
                    let transition = next.apply(step);
                    self.transitions += 1;
                    self.reached.note(&world, step, transition.act, &next);
                    visitor(&world, &transition, &next);
                    if let Some(violation) = transition.violation {
                        bad_step = Some((id, violation));
                        break;
                    }
                    self.codec
                        .encode(&next, Some((&world, &key)), &mut next_key);
                    self.graph.reach(id, &next_key, step.need != Need::Spurious);
                }
                self.graph.end_edges();
                if let (None, Some(limit)) = (bad_step, self.limit_reached()) {
                    return Verdict::Incomplete(limit);
                }
            }
            if let Some((id, violation)) = bad_step {
                return self.violated(id, &[], violation);
            }
            progress(self.graph.len());
            level = level.end..self.graph.len() as Id;
        }
        match self.graph.cycle() {
            Some(cycle) => self.violated(cycle[cycle.len() - 1], &cycle, Property::LIVELOCK),
            None => Verdict::Holds,
        }
    }

    fn limit_reached(&self) -> Option<Limit> {
        let limits = self.search.limits;
        if self.graph.len() > limits.states.min(Graph::MAX_STATES) {
            Some(Limit::States)
        } else {
            (self.graph.bytes() + self.codec.bytes() > limits.bytes).then_some(Limit::Memory)
        }
    }

    /// Finds real moves that lead to `id`, then round `cycle`, then into `violation`.
    fn violated(&mut self, id: Id, cycle: &[Id], violation: Violation) -> Verdict {
        let mut world = self.start.clone();
        let mut schedule = Vec::new();
        let stem = self.graph.path_to(id);
        let hops = stem.iter().map(|&id| (id, Need::Spurious));
        for (id, least) in hops.chain(cycle.iter().map(|&id| (id, Need::Optional))) {
            let step = advance(&mut world, |step, transition, next| {
                step.need >= least
                    && transition.violation.is_none()
                    && self.codec.key(next) == self.graph.key(id)
            });
            schedule.push(step.expect("a world has the steps of its stored form"));
        }
        let mut moves = Vec::new();
        world.moves(&mut moves);
        if cycle.is_empty() && world.check_rest(&moves).is_ok() {
            let step = advance(&mut world, |_, taken, _| taken.violation == Some(violation));
            schedule.push(step.expect("a world has the steps of its stored form"));
        }
        let loop_start = (!cycle.is_empty()).then_some(stem.len());
        let start = self.search.named_start();
        let trace = Trace::of_search(start, schedule, violation, loop_start, loop_start.is_none());
        Verdict::Violated(Box::new(trace))
    }
}

/// Takes the first move that is `wanted`.
fn advance<'a>(
    world: &mut World<'a>,
    mut wanted: impl FnMut(Move, &Transition, &World<'a>) -> bool,
) -> Option<Move> {
    let mut moves = Vec::new();
    world.moves(&mut moves);
    moves.into_iter().find(|&step| {
        let mut next = world.clone();
        let transition = next.apply(step);
        let found = wanted(step, &transition, &next);
        if found {
            *world = next;
        }
        found
    })
}
