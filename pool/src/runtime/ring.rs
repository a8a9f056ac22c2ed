//! Pools whose workers wait for each other.
//!
//! A worker that waits for room in another pool, or joins one of its tasks, records an *edge* with its
//! own pool, and then follows the edges from the other. Of two that do so at once, at least one sees
//! both edges. The pools are read one after another, so a ring that has just opened may still be seen,
//! which admits one task too many. A plain pipeline has no ring at any time, and keeps its bounds.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::Runtime;
use crate::sync::{Mutex, PoolId};
use crate::task::context;

/// What a worker waits for in another pool.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Room,
    Result,
}

/// The pool that is waited for, why, and the key of the worker's thread.
type Edge = (PoolId, Need, usize);

/// The edges from one pool, each with the number of waits that it stands for.
#[derive(Default)]
pub(super) struct Waits(Mutex<BTreeMap<Edge, (Weak<Runtime>, usize)>>);

/// One wait's edges, from each pool whose permit its thread holds. Dropping it removes them.
#[derive(Default)]
pub(super) struct Edges(Option<Box<(Edge, Vec<Arc<Runtime>>)>>);

/// Whether this thread's wait for room in a pool may be a wait for itself.
pub(super) enum Ring {
    None,
    /// Some of the pool's workers wait, through others, for one that this thread works for.
    Possible,
    /// And every worker of all those pools waits for room.
    Gridlocked,
}

fn runtimes(permits: Vec<Arc<dyn crate::task::Owner>>) -> Vec<Arc<Runtime>> {
    let as_runtime = |owner| Arc::<dyn Any + Send + Sync>::downcast(owner).ok();
    permits
        .into_iter()
        .filter_map(|owner| as_runtime(owner))
        .collect()
}

impl Runtime {
    /// Records that this thread waits for room in this pool.
    pub(super) fn await_room(self: &Arc<Self>) -> Edges {
        self.add_edges(Need::Room)
    }

    /// Records that this thread waits for a task of this pool. If that closes a ring, those in it who
    /// wait for room look again, and find it.
    pub(super) fn await_result(self: &Arc<Self>) -> Edges {
        let edges = self.add_edges(Need::Result);
        if edges.0.is_some() {
            let reached = self.reach();
            if leads_here(&reached) {
                reached
                    .iter()
                    .for_each(|(pool, _)| pool.queue.wake_insiders());
            }
        }
        edges
    }

    fn add_edges(self: &Arc<Self>, need: Need) -> Edges {
        let own_pools = runtimes(context::permits_besides(self.id));
        let edge = (self.id, need, context::thread_key());
        for pool in &own_pools {
            let mut edges = pool.waits.0.lock();
            edges
                .entry(edge)
                .or_insert_with(|| (Arc::downgrade(self), 0))
                .1 += 1;
        }
        Edges((!own_pools.is_empty()).then(|| Box::new((edge, own_pools))))
    }

    /// For a thread that waits for room in this pool.
    pub(super) fn ring(self: &Arc<Self>) -> Ring {
        let reached = self.reach();
        // The queue itself sees a gridlock within one pool.
        if reached.len() == 1 || !leads_here(&reached) {
            return Ring::None;
        }
        let is_gridlocked = |(pool, blocked_elsewhere): &(Arc<Self>, usize)| {
            let mut census = pool.queue.census(&pool.loader());
            census.blocked += blocked_elsewhere;
            census.is_gridlocked()
        };
        match reached.iter().all(is_gridlocked) {
            true => Ring::Gridlocked,
            false => Ring::Possible,
        }
    }

    /// This pool and all that its edges lead to, each with how many of its workers wait for room in
    /// others.
    fn reach(self: &Arc<Self>) -> Vec<(Arc<Self>, usize)> {
        let mut reached = vec![(Arc::clone(self), 0)];
        let mut next = 0;
        while let Some((pool, _)) = reached.get(next) {
            let edges = pool.waits.0.lock().clone();
            let for_room = edges.keys().filter(|(_, need, _)| *need == Need::Room);
            let threads: std::collections::BTreeSet<usize> = for_room.map(|edge| edge.2).collect();
            reached[next].1 = threads.len();
            for ((id, ..), (target, _)) in edges {
                if !reached.iter().any(|(known, _)| known.id == id) {
                    reached.extend(target.upgrade().map(|target| (target, 0)));
                }
            }
            next += 1;
        }
        reached
    }
}

/// Whether this thread works for one of the pools.
fn leads_here(reached: &[(Arc<Runtime>, usize)]) -> bool {
    reached
        .iter()
        .any(|(pool, _)| context::holds_permit(pool.id))
}

impl Drop for Edges {
    #[inline]
    fn drop(&mut self) {
        let Some((edge, own_pools)) = self.0.as_deref() else {
            return;
        };
        for pool in own_pools {
            let mut edges = pool.waits.0.lock();
            if let Some((target, waits)) = edges.remove(edge).filter(|(_, waits)| *waits > 1) {
                edges.insert(*edge, (target, waits - 1));
            }
        }
    }
}
