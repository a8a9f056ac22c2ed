//! What a pool's calls return.

use core::{error::Error, fmt};

use ctlpool_core::{Executed, RunState, Store};

use crate::Memory;

/// A task that the pool did not accept.
#[non_exhaustive]
pub struct Rejected<T> {
    /// The task, which has not run.
    pub task: T,
    /// Why. It is never [`Executed::Accepted`].
    pub reason: Executed,
}

impl<T> fmt::Debug for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected")
            .field("reason", &self.reason)
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Display for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.reason {
            Executed::Accepted => "the task was accepted",
            Executed::Saturated => "the queue is full and the pool cannot grow",
            Executed::ShutDown => "the pool is shut down",
            Executed::SpawnFailed => "the pool has no worker, and no thread would start",
        })
    }
}

impl<T> Error for Rejected<T> {}

/// The tasks that were taken out of the queue without running, oldest first.
pub struct Drained<
    T: Send,
    #[cfg(feature = "alloc")] M: Memory = crate::Heap,
    #[cfg(not(feature = "alloc"))] M: Memory,
>(pub(crate) M::Tasks<T>);

impl<T: Send, M: Memory> Iterator for Drained<T, M> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.pop()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.count(), Some(self.0.count()))
    }
}

impl<T: Send, M: Memory> ExactSizeIterator for Drained<T, M> {}

impl<T: Send, M: Memory> fmt::Debug for Drained<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Drained").field(&self.len()).finish()
    }
}

/// A pool at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Where the pool is in its life.
    pub state: RunState,
    /// Workers, with those that are starting.
    pub workers: usize,
    /// Workers for which there is no task.
    pub idle: usize,
    /// Tasks for which there is no worker.
    pub queued: usize,
    /// Tasks that have run, with those that panicked.
    pub completed: u64,
    /// Tasks whose panic the platform caught.
    pub panicked: u64,
}
