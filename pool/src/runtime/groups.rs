//! The pool's scopes, batches and maps, whose jobs are not in its queue.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::sync::Mutex;
use crate::sync::wait::{Wakeups, waking};
use crate::task::{Name, Task};

/// A group, as its pool sees it. These are called under the list's lock, and run no user code.
pub(crate) trait OpenGroup: Send + Sync {
    /// Counts the jobs that have ended in the pool's stats, and follows a new bound or a shutdown. Returns
    /// how many jobs wait for a worker, and how many submitters for room.
    fn report(&self, wakeups: &mut Wakeups) -> (usize, usize);

    fn next_job(&self) -> Option<Name>;

    /// The pool has stopped. Turns the jobs that have not started into `tasks`, and returns their number.
    fn stop(self: Arc<Self>, tasks: &mut Vec<Task>, wakeups: &mut Wakeups) -> usize;
}

/// The groups that have had a job and are not closed, oldest first. Its lock comes before a group's own.
#[derive(Default)]
pub(crate) struct Groups(Mutex<(u64, ByKey)>);

type ByKey = BTreeMap<u64, Arc<dyn OpenGroup>>;

impl Groups {
    /// Returns the key for `remove`, which is not 0.
    pub(crate) fn add(&self, group: Arc<dyn OpenGroup>) -> u64 {
        let (last_key, groups) = &mut *self.0.lock();
        *last_key += 1;
        groups.insert(*last_key, group);
        *last_key
    }

    /// The caller has another reference to the group.
    pub(crate) fn remove(&self, key: u64) {
        self.0.lock().1.remove(&key);
    }

    pub(super) fn report(&self) -> (usize, usize) {
        waking(|wakeups| {
            let (_, groups) = &*self.0.lock();
            let reports = groups.values().map(|group| group.report(wakeups));
            reports.fold((0, 0), |sum, report| (sum.0 + report.0, sum.1 + report.1))
        })
    }

    pub(super) fn next_jobs(&self, most: usize) -> Vec<Name> {
        (self
            .0
            .lock()
            .1
            .values()
            .filter_map(|group| group.next_job())
            .take(most))
        .collect()
    }

    pub(super) fn stop(&self, tasks: &mut Vec<Task>) -> usize {
        waking(|wakeups| {
            let (_, groups) = &*self.0.lock();
            groups
                .values()
                .map(|group| Arc::clone(group).stop(tasks, wakeups))
                .sum()
        })
    }
}
