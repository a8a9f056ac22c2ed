//! Which workers can never go on.
//!
//! Every worker in an endless wait is suspected. One is cleared if its wait can end without any other suspect's
//! help, until none can be cleared. A wait that this cannot judge counts as one that can end.

use std::sync::Arc;

use super::activity::{Activity, Wait};
use crate::runtime::Runtime;
use crate::sync::Unparker;
use crate::task::{Awaited, Phase};

/// A worker of the dumped pool, or of one that those wait for.
pub(super) struct Node {
    pub(super) pool: Arc<Runtime>,
    pub(super) activity: Arc<Activity>,
    pub(super) wait: Option<Arc<Wait>>,
    pub(super) awaited_pool: Option<Arc<Runtime>>,
    /// The workers that run what it waits for.
    pub(super) runners: Vec<usize>,
    /// A worker that it waits for, if it can never go on.
    pub(super) stuck_on: Option<usize>,
}

/// The first nodes are the workers of `pool`.
pub(super) fn analyse(pool: Arc<Runtime>) -> Vec<Node> {
    let (mut pools, mut nodes) = (vec![pool], Vec::<Node>::new());
    let mut next = 0;
    while let Some(pool) = pools.get(next).cloned() {
        for activity in pool.records.workers() {
            let wait = activity.wait();
            let awaited_pool = wait.as_ref().and_then(|wait| wait.pool.upgrade());
            pools.extend(
                awaited_pool
                    .clone()
                    .filter(|awaited| pools.iter().all(|known| known.id != awaited.id)),
            );
            let (pool, runners) = (Arc::clone(&pool), Vec::new());
            nodes.push(Node {
                pool,
                activity,
                wait,
                awaited_pool,
                runners,
                stuck_on: None,
            });
        }
        next += 1;
    }
    for index in 0..nodes.len() {
        let id = nodes[index]
            .wait
            .as_ref()
            .and_then(|wait| wait.awaited.id());
        nodes[index].runners = (0..nodes.len())
            .filter(|&other| id.is_some_and(|id| nodes[other].activity.runs(id)))
            .collect();
    }
    let needs = Vec::from_iter(nodes.iter().map(|node| needs(node, &nodes)));
    // A wait that is still the same lasted all through the looks above, so those saw one instant.
    let mut is_stuck = Vec::from_iter(nodes.iter().map(Node::still_waits));
    let stuck_on = |index: usize, is_stuck: &[bool]| {
        let (each, any) = &needs[index];
        let all_stuck = any
            .first()
            .filter(|_| any.iter().all(|&other| is_stuck[other]));
        each.iter()
            .find(|&&other| is_stuck[other])
            .or(all_stuck)
            .copied()
            .filter(|_| is_stuck[index])
    };
    while let Some(cleared) =
        (0..nodes.len()).find(|&index| is_stuck[index] && stuck_on(index, &is_stuck).is_none())
    {
        is_stuck[cleared] = false;
    }
    (nodes.iter_mut().enumerate())
        .for_each(|(index, node)| node.stuck_on = stuck_on(index, &is_stuck));
    nodes
}

impl Node {
    fn still_waits(&self) -> bool {
        (self.wait.as_ref().zip(self.activity.wait())).is_some_and(|(wait, now)| {
            Arc::ptr_eq(wait, &now)
                && wait.is_endless
                && !wait.unparker.as_ref().is_some_and(Unparker::is_woken)
        })
    }
}

/// The workers of which each must go on before the wait of `node` can end, and those of which any one must.
fn needs(node: &Node, nodes: &[Node]) -> (Vec<usize>, Vec<usize>) {
    let (Some(wait), Some(pool)) = (&node.wait, &node.awaited_pool) else {
        return Default::default();
    };
    let workers = Vec::from_iter((0..nodes.len()).filter(|&index| nodes[index].pool.id == pool.id));
    let (ctl, sizes, _) = pool.control.load();
    let (bound, is_elastic) = pool.control.bound();
    // These are all the workers that the pool has or would start. Until it stops, only they take its tasks.
    let are_all = |wanted: u32| {
        ctl.worker_count() as usize == workers.len()
            && ctl.worker_count() >= wanted
            && !pool.has_stopped()
    };
    let any_if = |is_needed: bool| {
        if is_needed {
            workers.clone()
        } else {
            Vec::new()
        }
    };
    match &wait.awaited {
        Awaited::Task(cell) => (
            node.runners.clone(),
            any_if(cell.state().phase() == Phase::Queued && are_all(sizes.target())),
        ),
        Awaited::AllJobs(_) => (node.runners.clone(), any_if(are_all(sizes.target()))),
        Awaited::AnyJob(_) => (Vec::new(), any_if(are_all(sizes.target()))),
        Awaited::Room => (
            Vec::new(),
            any_if(!is_elastic && pool.queue.counts().queued >= bound && are_all(sizes.max())),
        ),
        Awaited::RoomForJob => (Vec::new(), any_if(are_all(sizes.max()))),
        Awaited::Idleness | Awaited::Termination => (
            workers
                .iter()
                .copied()
                .filter(|&index| nodes[index].activity.task().is_some())
                .collect(),
            Vec::new(),
        ),
        Awaited::Other => Default::default(),
    }
}
