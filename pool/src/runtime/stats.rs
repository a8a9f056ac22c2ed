//! A pool's stats.

use std::fmt;

use ctlpool_core::RunState;

use super::Runtime;
use crate::queue::Tally;
use crate::sync::Atomic;
use crate::sync::Ordering::Relaxed;

/// A pool's stats. They are exact whenever the pool is at rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Where the pool is in its life.
    pub run_state: RunState,
    /// How many workers stay when idle.
    pub core_threads: usize,
    /// How many workers there may be.
    pub max_threads: usize,
    /// How many there are.
    pub threads: usize,
    /// How many of them have a task.
    pub active: usize,
    /// The most that there have been at once.
    pub largest: usize,
    /// Tasks that wait for a worker, those of scopes, batches and maps included.
    pub queued: usize,
    /// Calls that wait for room in the queue, on a thread or as a future.
    pub waiting_submitters: usize,
    /// Delayed and periodic tasks that wait for their time.
    pub scheduled: usize,
    /// Tasks that the pool ran, those that panicked included. Cancelled tasks do not count, nor do
    /// those given to [`Task::run`](crate::Task::run), as `CallerRuns` does.
    pub completed: u64,
    /// Completed tasks that panicked.
    pub panicked: u64,
    /// Tasks that came back as an error, for any reason.
    pub rejected: u64,
    /// Tasks that `Discard` or `DiscardOldest` dropped.
    pub discarded: u64,
    /// Tasks that were cancelled before they started: by their handle, scope or batch, or as timers
    /// by a shutdown.
    pub cancelled: u64,
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (state, threads) = (self.run_state, self.threads);
        let (core, max) = (self.core_threads, self.max_threads);
        write!(f, "{state:?}, {threads} threads (core {core}, max {max}), ")?;
        write!(f, "{} active, {} queued, ", self.active, self.queued)?;
        write!(f, "{} completed, ", self.completed)?;
        write!(f, "{} rejected", self.rejected)
    }
}

/// Counts that nothing depends on, so all accesses are relaxed.
#[derive(Default)]
pub(crate) struct Counters {
    pub(super) largest: Atomic,
    pub(super) rejected: Atomic,
    pub(super) discarded: Atomic,
    pub(crate) cancelled: Atomic,
    /// The jobs of groups. The queue counts all other tasks.
    completed: Atomic,
    panicked: Atomic,
}

impl Counters {
    #[inline]
    pub(crate) fn add(&self, jobs: Tally) {
        if jobs.completed > 0 {
            self.completed.fetch_add(jobs.completed, Relaxed);
            self.panicked.fetch_add(jobs.panicked, Relaxed);
        }
    }
}

impl Runtime {
    pub(crate) fn stats(&self) -> Stats {
        let (ctl, sizes) = self.control.load();
        let scheduled = self.timers.scheduled();
        let (jobs, submitters_of_jobs) = self.groups.report();
        let queue = self.queue.lock().counts();
        let threads = ctl.worker_count() as usize;
        Stats {
            run_state: ctl.run_state(),
            core_threads: sizes.core() as usize,
            max_threads: sizes.max() as usize,
            threads,
            // These are read at other instants than `ctl`, and must not contradict it.
            active: queue.active.min(threads),
            largest: (self.counters.largest.load(Relaxed) as usize).max(threads),
            queued: queue.queued + jobs,
            waiting_submitters: queue.submitters + submitters_of_jobs,
            scheduled,
            completed: queue.finished.completed + self.counters.completed.load(Relaxed),
            panicked: queue.finished.panicked + self.counters.panicked.load(Relaxed),
            rejected: self.counters.rejected.load(Relaxed),
            discarded: self.counters.discarded.load(Relaxed),
            cancelled: self.counters.cancelled.load(Relaxed),
        }
    }
}
