//! The errors of the public surface.

use std::any::Any;
use std::error::Error;
use std::sync::{Mutex, PoisonError};
use std::{fmt, io};

use ctlpool_core::Ctl;

use crate::task::Task;

/// A setting that no pool can have. The message names it and its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError(Invalid);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Invalid {
    MaxIsZero,
    MaxBelowCore { core: usize, max: usize },
    TooManyThreads { core: usize, max: usize },
    EmptyQueue,
    CoreTimeoutWithoutKeepAlive,
    NulInName(String),
}

impl From<Invalid> for ConfigError {
    fn from(invalid: Invalid) -> Self {
        Self(invalid)
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Invalid::MaxIsZero => f.write_str("max_threads is 0, but must be at least 1"),
            Invalid::MaxBelowCore { core, max } => {
                write!(f, "max_threads is {max}, but must be at least core_threads, which is {core}")
            }
            Invalid::TooManyThreads { core, max } => write!(
                f,
                "core_threads is {core} and max_threads is {max}, but a pool has at most {} threads",
                Ctl::CAPACITY
            ),
            Invalid::EmptyQueue => f.write_str(
                "queue is Bounded(0), but its bound must be at least 1; for no queue, use Queue::Handoff",
            ),
            Invalid::CoreTimeoutWithoutKeepAlive => {
                f.write_str("keep_alive is 0, but must be longer while allow_core_timeout is true")
            }
            Invalid::NulInName(name) => {
                write!(f, "name is {name:?}, but a thread's name cannot hold a NUL")
            }
        }
    }
}

impl Error for ConfigError {}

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

/// Why a task has no result.
pub struct JoinError(Failure);

enum Failure {
    /// The lock is there only to make the payload `Sync`.
    Panicked(Mutex<Box<dyn Any + Send>>),
    Cancelled,
    TimedOut,
}

impl JoinError {
    pub(crate) const CANCELLED: Self = Self(Failure::Cancelled);
    pub(crate) const TIMED_OUT: Self = Self(Failure::TimedOut);

    pub(crate) fn panicked(payload: Box<dyn Any + Send>) -> Self {
        Self(Failure::Panicked(Mutex::new(payload)))
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        matches!(self.0, Failure::Panicked(_))
    }

    /// Whether the task never started: it was cancelled or discarded, or its [`Task`] was dropped.
    pub fn is_cancelled(&self) -> bool {
        matches!(self.0, Failure::Cancelled)
    }

    /// Whether the task was still running when the time of
    /// [`invoke_all_timeout`](crate::Handle::invoke_all_timeout) ran out.
    pub fn is_timeout(&self) -> bool {
        matches!(self.0, Failure::TimedOut)
    }

    /// The panic's payload, as for [`std::panic::resume_unwind`].
    ///
    /// # Panics
    ///
    /// If the task did not panic.
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send> {
        match self.try_into_panic() {
            Ok(payload) => payload,
            Err(error) => panic!("into_panic was called, but the {error}"),
        }
    }

    /// The panic's payload, or this error again if the task did not panic.
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send>, Self> {
        match self.0 {
            Failure::Panicked(payload) => {
                Ok(payload.into_inner().unwrap_or_else(PoisonError::into_inner))
            }
            Failure::Cancelled | Failure::TimedOut => Err(self),
        }
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Failure::Panicked(payload) => {
                let payload = payload.lock().unwrap_or_else(PoisonError::into_inner);
                let literal = payload.downcast_ref::<&str>().copied();
                match literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str)) {
                    Some(message) => write!(f, "task panicked: {message}"),
                    None => f.write_str("task panicked"),
                }
            }
            Failure::Cancelled => f.write_str("task was cancelled"),
            Failure::TimedOut => f.write_str("task was still running at the deadline"),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError({self})")
    }
}

impl Error for JoinError {}

/// The task was interrupted, by its handle or by `shutdown_now`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("task was interrupted")
    }
}

impl Error for Interrupted {}
