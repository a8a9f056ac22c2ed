//! Why a task gave no result.

use std::any::Any;
use std::error::Error;
use std::{fmt, io};

use crate::sync::unchecked::{self, Mutex, PoisonError};
use crate::sync::unwind::Payload;

/// Why a pool did not accept a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectReason {
    /// The queue was full, and the pool could not grow.
    Saturated,
    /// The pool is shut down.
    ShutDown,
    /// The pool has no worker, and none would start.
    SpawnFailed,
    /// A periodic task has a period of zero.
    ZeroPeriod,
}

impl fmt::Display for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Saturated => "the pool is saturated",
            Self::ShutDown => "the pool is shut down",
            Self::SpawnFailed => "the pool could not start a thread",
            Self::ZeroPeriod => "the period is zero, but must be longer",
        })
    }
}

impl Error for RejectReason {}

/// Why a task has no result.
pub struct JoinError(Failure);

/// The tag is a whole word, so that a result which holds one is copied in whole words.
#[repr(usize)]
enum Failure {
    /// The lock is there only to make the payload `Sync`.
    Panicked(Box<Mutex<Payload>>),
    Cancelled,
    Rejected(RejectReason),
    TimedOut,
}

impl JoinError {
    pub(crate) const CANCELLED: Self = Self(Failure::Cancelled);
    pub(crate) const TIMED_OUT: Self = Self(Failure::TimedOut);

    pub(crate) fn panicked(payload: Payload) -> Self {
        Self(Failure::Panicked(Box::new(Mutex::new(payload))))
    }

    pub(crate) fn rejected(reason: RejectReason) -> Self {
        Self(Failure::Rejected(reason))
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        matches!(self.0, Failure::Panicked(_))
    }

    /// Whether the task never started: it was cancelled, discarded or
    /// [rejected](Self::reject_reason), or its [`Task`](crate::Task) was dropped.
    pub fn is_cancelled(&self) -> bool {
        matches!(self.0, Failure::Cancelled | Failure::Rejected(_))
    }

    /// Why the pool did not accept a task of [`run`](crate::Handle::run) or of a
    /// [`map`](crate::Handle::map), if that is what happened.
    pub fn reject_reason(&self) -> Option<RejectReason> {
        match self.0 {
            Failure::Rejected(reason) => Some(reason),
            Failure::Panicked(_) | Failure::Cancelled | Failure::TimedOut => None,
        }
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
            Failure::Cancelled | Failure::Rejected(_) | Failure::TimedOut => Err(self),
        }
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Failure::Panicked(payload) => {
                let payload = unchecked::lock(payload);
                let literal = payload.downcast_ref::<&str>().copied();
                match literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str)) {
                    Some(message) => write!(f, "task panicked: {message}"),
                    None => f.write_str("task panicked"),
                }
            }
            Failure::Cancelled => f.write_str("task was cancelled"),
            Failure::Rejected(reason) => write!(f, "task was rejected: {reason}"),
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

impl From<JoinError> for io::Error {
    /// The kind is `TimedOut` for a timeout, and else `Other`.
    fn from(error: JoinError) -> Self {
        match error.0 {
            Failure::TimedOut => Self::new(io::ErrorKind::TimedOut, error),
            Failure::Panicked(_) | Failure::Cancelled | Failure::Rejected(_) => Self::other(error),
        }
    }
}

/// The task was interrupted, by its handle, its scope, the task that it is part of, or the end of its pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("task was interrupted")
    }
}

impl Error for Interrupted {}
