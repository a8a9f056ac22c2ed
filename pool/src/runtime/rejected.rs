//! Why a pool did not accept a task.

use std::error::Error;
use std::{fmt, io};

use crate::task::Task;

/// Why a pool did not accept a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RejectReason {
    /// The queue was full, and the pool could not grow.
    Saturated,
    /// The pool is shut down.
    ShutDown,
    /// The pool has no worker, and none would start.
    SpawnFailed,
}

impl RejectReason {
    /// Its name in metrics and events.
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Saturated => "saturated",
            Self::ShutDown => "shut_down",
            Self::SpawnFailed => "spawn_failed",
        }
    }
}

impl fmt::Display for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Saturated => "the pool is saturated",
            Self::ShutDown => "the pool is shut down",
            Self::SpawnFailed => "the pool could not start a thread",
        })
    }
}

impl Error for RejectReason {}

/// A task that the pool did not accept, and has not run.
#[derive(Debug)]
pub struct Rejected {
    pub(crate) reason: RejectReason,
    pub(crate) task: Task,
    /// Why the thread did not start, or what is wrong with a period.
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
        match (self.reason, &self.cause) {
            (RejectReason::Saturated, Some(cause)) => write!(f, "task rejected: {cause}"),
            (reason, _) => write!(f, "task rejected: {reason}"),
        }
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
