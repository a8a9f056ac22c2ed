//! Which workers can never go on.
//!
//! Every worker in an endless wait is suspected. One is cleared if its wait can end without any other suspect's
//! help, until none can be cleared. A wait that this cannot judge counts as one that can end.

use std::sync::Arc;

use super::activity::{Activity, Wait};
use crate::runtime::Runtime;
use crate::sync::unchecked::lock;
use crate::sync::{Instant, PoolId, Unparker};
use crate::task::{Awaited, Phase};

/// A worker of the dumped pool, or of one that those wait for.
pub(super) struct Node {
    pub(super) pool: PoolId,
    pub(super) activity: Arc<Activity>,
    /// Its wait, and the pool that this is for.
    pub(super) wait: Option<(Arc<Wait>, Arc<Runtime>)>,
}

/// Workers, which are named by their places here. The first are those of the dumped pool.
pub(super) struct Graph(pub(super) Vec<Node>);

impl Graph {
    pub(super) fn of(pool: Arc<Runtime>) -> Self {
        let (mut unread, mut known, mut nodes) = (vec![pool], Vec::new(), Vec::new());
        while let Some(pool) = unread.pop() {
            if !known.contains(&pool.id) {
                known.push(pool.id);
                let workers = lock(&pool.records.workers).clone();
                for activity in workers {
                    let wait = lock(&activity.wait).clone();
                    let wait = wait.and_then(|wait| wait.pool.upgrade().map(|pool| (wait, pool)));
                    unread.extend(wait.iter().map(|(_, pool)| Arc::clone(pool)));
                    nodes.push(Node {
                        pool: pool.id,
                        activity,
                        wait,
                    });
                }
            }
        }
        Self(nodes)
    }

    fn select(&self, wanted: impl Fn(&Node) -> bool) -> Vec<usize> {
        Vec::from_iter((0..self.0.len()).filter(|&index| wanted(&self.0[index])))
    }

    /// The workers that run what is `awaited`.
    pub(super) fn runners(&self, awaited: &Awaited) -> Vec<usize> {
        self.select(|node| match awaited {
            Awaited::Task(cell) => node.activity.runs(cell.id().0),
            Awaited::AllJobs(id) | Awaited::AnyJob(id) => node.activity.runs(*id),
            _ => false,
        })
    }

    /// For each worker that can never go on, a worker that it waits for.
    pub(super) fn stuck_on(&self) -> Vec<Option<usize>> {
        let needs = |node: &Node| Some(self.needs(node.wait.as_ref()?));
        let needs = Vec::from_iter(self.0.iter().map(needs));
        // A wait that is still the same lasted all through the looks above, so those saw one instant.
        let mut is_stuck = Vec::from_iter(self.0.iter().map(Node::still_waits));
        loop {
            let stuck_on =
                Vec::from_iter(needs.iter().zip(&is_stuck).map(|(needs, &is_suspect)| {
                    let (each, any) = needs.as_ref().filter(|_| is_suspect)?;
                    let of_any = any.first().filter(|_| any.iter().all(|&it| is_stuck[it]));
                    each.iter().find(|&&it| is_stuck[it]).or(of_any).copied()
                }));
            let are_still_stuck = Vec::from_iter(stuck_on.iter().map(Option::is_some));
            if are_still_stuck == is_stuck {
                return stuck_on;
            }
            is_stuck = are_still_stuck;
        }
    }

    /// The workers of which each must go on before `wait` can end, and those of which any one must.
    fn needs(&self, (wait, pool): &(Arc<Wait>, Arc<Runtime>)) -> (Vec<usize>, Vec<usize>) {
        let workers = self.select(|node| node.pool == pool.id);
        let ((ctl, sizes), (bound, is_elastic)) = (pool.control.load(), pool.control.bound());
        // These are all the workers that the pool has or would start. Until it stops, only they take its tasks.
        let are_all = |wanted: u32| {
            let count = ctl.worker_count();
            count as usize == workers.len() && count >= wanted && !pool.has_stopped()
        };
        let is_full = || !is_elastic && pool.queue.lock().counts().queued >= bound;
        let needs_any = match &wait.awaited {
            Awaited::Task(cell) => cell.state().phase() == Phase::Queued && are_all(sizes.target()),
            Awaited::AllJobs(_) | Awaited::AnyJob(_) => are_all(sizes.target()),
            Awaited::Room => is_full() && are_all(sizes.max()),
            Awaited::RoomForJob => are_all(sizes.max()),
            Awaited::Idleness | Awaited::Termination | Awaited::Other => false,
        };
        let is_busy = |node: &Node| node.pool == pool.id && node.activity.task().is_some();
        let each = match &wait.awaited {
            Awaited::Task(_) | Awaited::AllJobs(_) => self.runners(&wait.awaited),
            Awaited::Idleness | Awaited::Termination => self.select(is_busy),
            Awaited::AnyJob(_) | Awaited::Room | Awaited::RoomForJob | Awaited::Other => Vec::new(),
        };
        (each, if needs_any { workers } else { Vec::new() })
    }
}

impl Node {
    fn still_waits(&self) -> bool {
        let now = lock(&self.activity.wait).clone();
        self.wait.as_ref().zip(now).is_some_and(|((wait, _), now)| {
            let is_woken = wait.unparker.as_ref().is_some_and(Unparker::is_woken);
            Arc::ptr_eq(wait, &now) && wait.deadline == Instant::NEVER && !is_woken
        })
    }
}
