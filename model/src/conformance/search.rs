//! The search for an order of the operations that keeps to their windows, and that the system allows.
//!
//! It takes each operation as late as it can, and tries others first only when that fails.

use std::collections::{BTreeSet, HashSet};
use std::hash::BuildHasher;

use super::log::Setup;
use super::mismatch::Mismatch;
use super::operations::{Operation, What};
use super::world::World;

/// Some operations have taken effect.
#[derive(Clone, Hash)]
struct Node {
    /// The first that has not, by the end of its window.
    next: usize,
    /// The later ones that have.
    early: BTreeSet<usize>,
    world: World,
}

impl Node {
    fn after(&self, index: usize, world: World) -> Self {
        let (mut next, mut early) = (self.next, self.early.clone());
        early.insert(index);
        while early.remove(&next) {
            next += 1;
        }
        Self { next, early, world }
    }
}

pub(super) fn explain(setup: Setup, operations: &[Operation]) -> Result<(), Mismatch> {
    let started = operations
        .iter()
        .filter_map(|operation| match operation.what {
            What::Effect(answered) => answered.starts,
            What::Deed(_) | What::Quiet(..) => None,
        });
    let started = BTreeSet::from_iter(started);
    let first = |world| Node {
        next: 0,
        early: BTreeSet::new(),
        world,
    };
    // Each with the candidate to try next.
    let mut stack = Vec::from_iter(World::new(setup).map(|world| (first(world), 0)));
    let (mut seen, mut furthest) = (HashSet::new(), stack[0].0.clone());
    while let Some((node, candidate)) = stack.pop() {
        let Some(due) = operations.get(node.next) else {
            return Ok(());
        };
        if node.next > furthest.next {
            furthest = node.clone();
        }
        let is_open =
            |&index: &usize| !node.early.contains(&index) && operations[index].opens <= due.closes;
        let Some(index) = (candidate.max(node.next)..operations.len()).find(is_open) else {
            continue;
        };
        let worlds = node.world.after(&operations[index], &started);
        let mut nodes = Vec::from_iter(worlds.into_iter().map(|world| node.after(index, world)));
        nodes.retain(|node| seen.insert(seen.hasher().hash_one(node)));
        stack.push((node, index + 1));
        stack.extend(nodes.into_iter().map(|node| (node, 0)));
    }
    let (before, stuck) = (&operations[..furthest.next], &operations[furthest.next]);
    Err(Mismatch::of_step(before, stuck, &furthest.world))
}
