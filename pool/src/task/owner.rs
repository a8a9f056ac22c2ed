//! What a task asks of its pool, and of the queue or scope that has it.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::{Cell, Signal, Snapshot};
use crate::sync::{Instant, Parker, PoolId, WaitsFor};

/// A worker that waits runs a task that it does not need only as a *last resort*: in a gridlock, or when
/// none of the tasks that it waits for has started for this long.
pub(crate) const LAST_RESORT_AFTER: Duration = Duration::from_secs(1);

/// What a thread waits for in a pool. The numbers are the addresses of groups and of offered halves.
pub(crate) enum Awaited {
    Task(Arc<Cell>),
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
pub(crate) trait Holder: Send + Sync {
    fn pool(&self) -> &dyn Owner;

    /// Cancels the task and says so, if it is still where it was `seen`.
    fn cancel(&self, cell: &Cell, seen: Snapshot) -> bool;

    /// Runs the task here, if it is still queued as it was `seen` and this thread may run the pool's tasks.
    fn run_here(&self, cell: &Arc<Cell>, seen: Snapshot);
}

/// A pool, as its tasks see it.
pub(crate) trait Owner: Any + Sync {
    fn id(&self) -> PoolId;

    /// What interrupts all of the pool's tasks.
    fn signal(&self) -> &Arc<Signal>;

    /// Parks a thread that waits for the pool's tasks, and counts it towards a gridlock if it is a worker.
    /// A worker that `can_go_on` without those tasks may be chosen to end a gridlock. It then does not
    /// park, and the result is true.
    fn park(&self, parker: &Parker, deadline: Instant, awaited: Awaited, can_go_on: bool) -> bool;

    /// Runs `work`, which does not unwind. A worker lends its permit to a new thread for that, and waits.
    fn on_new_stack(&self, work: &(dyn Fn() + Sync));
}

/// [`Owner::park`] in the pool of `holder`, or a plain park if there is none.
pub(crate) fn park_in(
    holder: Option<Arc<dyn Holder>>,
    parker: &Parker,
    deadline: Instant,
    awaited: Awaited,
    can_go_on: bool,
) -> bool {
    let Some(holder) = holder else {
        parker.park(deadline, awaited.reason(PoolId(0)));
        return false;
    };
    holder.pool().park(parker, deadline, awaited, can_go_on)
}
