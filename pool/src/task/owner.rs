//! What a task asks of its pool, and of the queue or scope that has it.

use std::any::Any;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{AnyCell, Snapshot};
use crate::sync::wait::WaitList;
use crate::sync::{Instant, Mutex, Parker, PoolId, WaitsFor};

/// A worker that waits runs a task that it does not need only as a *last resort*: in a gridlock, or when
/// none of the tasks that it waits for has started for this long.
pub(crate) const LAST_RESORT_AFTER: Duration = Duration::from_secs(1);

/// What has a task until it starts: a pool's queue and timers, or a scope.
pub(crate) trait Holder {
    fn pool(&self) -> &dyn Owner;

    /// Cancels the task and says so, if it is still where it was `seen`.
    fn cancel(&self, cell: &AnyCell, seen: Snapshot) -> bool;

    /// Runs the task here, if it is still queued as it was `seen` and this thread may run the pool's tasks.
    fn run_here(&self, cell: &Arc<AnyCell>, seen: Snapshot);
}

/// A pool, as its tasks see it.
pub(crate) trait Owner: Holder + Any + Send + Sync {
    fn id(&self) -> PoolId;

    fn downgrade(&self) -> Weak<dyn Owner>;

    /// Parks a thread that waits for the pool's tasks, and counts it towards a gridlock if it is a worker.
    /// A worker that `can_go_on` without those tasks may be chosen to end a gridlock. It then does not
    /// park, and the result is true.
    fn park(&self, parker: &Parker, deadline: Instant, reason: WaitsFor, can_go_on: bool) -> bool;

    /// Whether all of the pool's tasks count as interrupted. Once true, it stays true.
    fn is_interrupting(&self) -> bool;

    /// Tasks in `sleep`, which the pool wakes when `is_interrupting` turns true.
    fn sleeping_tasks(&self) -> &Mutex<WaitList>;
}
