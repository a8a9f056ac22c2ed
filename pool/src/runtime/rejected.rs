//! A task that a pool did not accept.

use std::error::Error;
use std::{fmt, io};

use crate::task::{RejectReason, Task};

/// Why a task was not accepted, with the spawner's error if that is why.
pub(crate) type Refusal = (RejectReason, Option<io::Error>);

/// A task that the pool did not accept, and has not run.
#[derive(Debug)]
pub struct Rejected {
    pub(crate) reason: RejectReason,
    pub(crate) task: Task,
    /// Why the thread did not start.
    pub(crate) cause: Option<io::Error>,
}

impl Rejected {
    /// Why. For [`RejectReason::SpawnFailed`], [`Error::source`] has the spawner's error.
    pub fn reason(&self) -> RejectReason {
        self.reason
    }

    /// The task, to [run](Task::run) here or [execute](crate::Handle::execute_task) elsewhere.
    pub fn into_task(self) -> Task {
        self.task
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task rejected: {}", self.reason)
    }
}

impl Error for Rejected {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.as_ref().map(|cause| cause as _)
    }
}

impl From<Rejected> for io::Error {
    /// The kind is `Other`, and the task is dropped with the error.
    fn from(rejected: Rejected) -> Self {
        Self::other(rejected)
    }
}
