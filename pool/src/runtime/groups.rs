//! The pool's scopes, batches and maps, whose jobs are not in its queue.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::sync::{Mutex, Wakeups};
use crate::task::{Name, Task};

/// A group, as its pool sees it. These are called under the list's lock, and run no user code.
pub(crate) trait OpenGroup: Send + Sync {
    /// Counts the jobs that have ended in the pool's stats, and follows a new bound or a shutdown. Returns
    /// how many jobs wait for a worker, and how many submitters for room.
    fn report(&self, wakeups: &mut Wakeups) -> (usize, usize);

    fn next_job(&self) -> Option<Name>;

    /// The pool has stopped. Turns the jobs that have not started into `tasks`, and returns their number.
    fn stop(&self, tasks: &mut Vec<Task>, wakeups: &mut Wakeups) -> usize;
}

/// The groups that are not closed, oldest first. Its lock comes before a group's own.
#[derive(Default)]
pub(crate) struct Groups(Mutex<BTreeMap<u64, Arc<dyn OpenGroup>>>);

impl Groups {
    /// Returns the key for `remove`.
    pub(crate) fn add(&self, group: Arc<dyn OpenGroup>) -> u64 {
        let mut groups = self.0.lock();
        let key = groups.last_key_value().map_or(0, |(last, _)| last + 1);
        groups.insert(key, group);
        key
    }

    /// The caller has another reference to the group.
    pub(crate) fn remove(&self, key: u64) {
        self.0.lock().remove(&key);
    }

    pub(super) fn report(&self) -> (usize, usize) {
        let mut wakeups = Wakeups::default();
        let groups = self.0.lock();
        let reports = groups.values().map(|group| group.report(&mut wakeups));
        reports.fold((0, 0), |sum, report| (sum.0 + report.0, sum.1 + report.1))
    }

    pub(super) fn next_jobs(&self, most: usize) -> Vec<Name> {
        let groups = self.0.lock();
        let jobs = groups.values().filter_map(|group| group.next_job());
        jobs.take(most).collect()
    }

    pub(super) fn stop(&self, tasks: &mut Vec<Task>) -> usize {
        let mut wakeups = Wakeups::default();
        let groups = self.0.lock();
        (groups.values().map(|group| group.stop(tasks, &mut wakeups))).sum()
    }
}
