//! What tells one kind of group from another.

use std::sync::Arc;

use super::Group;
use crate::task::{Cell, Name, Outcome, Ran, Task};

pub(crate) trait Work: Sized {
    type Job;
    type Output;

    /// If not, the jobs are parts of the task that opened the group. No hook, count, bound or shutdown
    /// applies to them, and the group's owner must be a worker.
    const JOBS_ARE_TASKS: bool = true;

    fn name(&self, job: &Self::Job) -> Name;

    /// Runs a job, with its panic contained. A job that has a handle is left in `ran`.
    fn run(group: &Group<Self>, job: Self::Job, ran: &mut Option<Ran>) -> (Outcome, Self::Output);

    /// Drops a job that will not run, with the panic of its destructor contained.
    fn abandon(&self, job: Self::Job) -> Self::Output;

    /// Drops an output that the group's owner will not take, in the same way.
    fn lose(&self, _output: Self::Output) {}

    /// The task of a job that has a handle, which may be cancelled or joined while the group has it.
    fn with_handle(_job: &mut Self::Job) -> Option<&mut Task> {
        None
    }

    /// Follows the run of a job that has a handle, before that resolves.
    fn has_run(&self, _cell: &Arc<Cell>) {}
}
