//! A pool's figures.

use std::fmt;

use ctlpool_core::RunState;

/// A pool's figures. They are exact whenever the pool is at rest.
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
    /// Tasks that wait for a worker.
    pub queued: usize,
    /// Tasks that the pool ran, those that panicked included. Cancelled tasks do not count, nor do
    /// those given to [`Task::run`](crate::Task::run), as `CallerRuns` does.
    pub completed: u64,
    /// Completed tasks that panicked.
    pub panicked: u64,
    /// Tasks that came back as an error, for any reason.
    pub rejected: u64,
    /// Tasks that `Discard` or `DiscardOldest` dropped.
    pub discarded: u64,
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?}, {} threads (core {}, max {}), {} active, {} queued, {} completed, {} rejected",
            self.run_state,
            self.threads,
            self.core_threads,
            self.max_threads,
            self.active,
            self.queued,
            self.completed,
            self.rejected,
        )
    }
}

/// How a task that ran ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// It returned.
    Completed,
    /// It panicked.
    Panicked,
}

/// A count of finished tasks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) completed: u64,
    pub(crate) panicked: u64,
}

impl Tally {
    #[inline]
    pub(crate) fn count(&mut self, outcome: Option<Outcome>) {
        if let Some(outcome) = outcome {
            self.completed += 1;
            self.panicked += u64::from(outcome == Outcome::Panicked);
        }
    }
}
