//! What a task asks of its pool, and of the queue or scope that has it.

use std::any::Any;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{AnyCell, Class, Phase, Snapshot};
use crate::sync::wait::WaitList;
use crate::sync::{Instant, Mutex, Parker, PoolId, WaitsFor};

/// A worker that waits runs a task that it does not need only as a *last resort*: in a gridlock, or when
/// none of the tasks that it waits for has started for this long.
pub(crate) const LAST_RESORT_AFTER: Duration = Duration::from_secs(1);

/// What a thread waits for in a pool. The numbers are the addresses of groups and of offered halves.
pub(crate) enum Awaited {
    Task(Arc<AnyCell>),
    AllJobs(usize),
    AnyJob(usize),
    Room,
    RoomForJob,
    Idleness,
    Termination,
    /// Any of a set of tasks, or a periodic task.
    Other,
}

impl Awaited {
    /// Whether it is a delayed task that the pool has not submitted yet.
    pub(crate) fn is_timer(&self) -> bool {
        matches!(self, Self::Task(cell) if cell.state().class() == Class::Timer && matches!(cell.state().phase(), Phase::Scheduled | Phase::Loose))
    }

    /// What a worker that runs the awaited thing has recorded.
    pub(crate) fn id(&self) -> Option<usize> {
        match self {
            Self::Task(cell) => Some(cell.id().0),
            Self::AllJobs(id) | Self::AnyJob(id) => Some(*id),
            Self::Room | Self::RoomForJob | Self::Idleness | Self::Termination | Self::Other => {
                None
            }
        }
    }

    /// The same for a checker.
    pub(crate) fn reason(&self, pool: PoolId) -> WaitsFor {
        match self {
            Self::Task(cell) => WaitsFor::Task(cell.id()),
            Self::AllJobs(_) | Self::AnyJob(_) | Self::Other => WaitsFor::AnyTask,
            Self::Room | Self::RoomForJob => WaitsFor::Room(pool),
            Self::Idleness => WaitsFor::Idleness(pool),
            Self::Termination => WaitsFor::Termination(pool),
        }
    }
}

/// What has a task until it starts: a pool's queue and timers, or a scope.
pub(crate) trait Holder: Sync {
    fn pool(&self) -> &dyn Owner;

    /// Cancels the task and says so, if it is still where it was `seen`.
    fn cancel(&self, cell: &AnyCell, seen: Snapshot) -> bool;

    /// Runs the task here, if it is still queued as it was `seen` and this thread may run the pool's tasks.
    fn run_here(&self, cell: &Arc<AnyCell>, seen: Snapshot);
}

/// A pool, as its tasks see it.
pub(crate) trait Owner: Holder + Any + Send {
    fn id(&self) -> PoolId;

    fn downgrade(&self) -> Weak<dyn Owner>;

    /// Parks a thread that waits for the pool's tasks, and counts it towards a gridlock if it is a worker.
    /// A worker that `can_go_on` without those tasks may be chosen to end a gridlock. It then does not
    /// park, and the result is true.
    fn park(&self, parker: &Parker, deadline: Instant, awaited: Awaited, can_go_on: bool) -> bool;

    /// Runs `work`, which does not unwind. A worker lends its permit to a new thread for that, and waits.
    fn on_new_stack(&self, work: &(dyn Fn() + Sync));

    /// Whether all of the pool's tasks count as interrupted. Once true, it stays true.
    fn is_interrupting(&self) -> bool;

    /// Tasks in `sleep`, which the pool wakes when `is_interrupting` turns true.
    fn sleeping_tasks(&self) -> &Mutex<WaitList>;
}
