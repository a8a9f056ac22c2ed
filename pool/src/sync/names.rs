//! How a wait names what it is for.

use std::sync::atomic::{AtomicU64, Ordering};

/// A pool. Unique in the process: an address would not do, as a later pool may reuse it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PoolId(pub(crate) u64);

impl PoolId {
    pub(crate) fn next() -> Self {
        static POOLS: AtomicU64 = AtomicU64::new(0);
        Self(POOLS.fetch_add(1, Ordering::Relaxed))
    }
}

/// A task that has a handle. Unique while the task or its handle exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub(crate) usize);

/// Why a thread parks. A checker's reports use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WaitsFor {
    /// An idle worker waits for a task.
    Work(PoolId),
    /// A submitter waits for room in the queue.
    Room(PoolId),
    /// The end of this task.
    Task(TaskId),
    /// The end of any of several tasks.
    AnyTask,
    /// An instant at which the pool has no task.
    Idleness(PoolId),
    /// The pool's termination, or the end of its threads.
    Termination(PoolId),
    /// The pool's timer thread waits for its next alarm.
    Alarm(PoolId),
    /// The end of a `ctlpool::sleep`.
    Time,
}
