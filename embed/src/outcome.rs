//! What a pool's calls return.

use core::{error::Error, fmt};

use ctlpool_core::{Executed, RunState, Store};

#[cfg(feature = "alloc")]
use crate::memory::Heap;
use crate::memory::Memory;

/// A task that the pool did not accept.
#[non_exhaustive]
pub struct Rejected<T> {
    /// The task, which has not run.
    pub task: T,
    /// Why. It is never [`Executed::Accepted`].
    pub reason: Executed,
    /// What the system lacked, if the pool asked it for memory or a thread in vain.
    pub cause: Option<Cause>,
}

/// Why the pool got no memory or no thread.
#[derive(Debug)]
#[non_exhaustive]
pub enum Cause {
    /// The allocator failed, or fixed memory has no free slot.
    OutOfMemory,
    /// The platform started no thread, and did not say why.
    NoThread,
    /// The platform started no thread, with this error code.
    Code(i32),
    /// The spawner's error.
    #[cfg(feature = "std")]
    Io(std::io::Error),
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfMemory => f.write_str("out of memory"),
            Self::NoThread => f.write_str("the platform refused a thread"),
            Self::Code(code) => write!(f, "the platform refused a thread with error {code}"),
            #[cfg(feature = "std")]
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl Error for Cause {}

impl<T> fmt::Debug for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected")
            .field("reason", &self.reason)
            .field("cause", &self.cause)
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

impl<T> Error for Rejected<T> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self.cause.as_ref()? {
            #[cfg(feature = "std")]
            Cause::Io(error) => Some(error),
            cause => Some(cause),
        }
    }
}

/// The tasks that were taken out of the queue without running, oldest first.
pub struct Drained<
    T: Send,
    #[cfg(feature = "alloc")] M: Memory = Heap,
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
