//! The submitter's handle to a task of a scope.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use crate::task::{JoinError, TaskHandle};

/// The result to come of a task in a [`Scope`](crate::Scope). Its methods are those of [`TaskHandle`].
pub struct ScopedTaskHandle<'scope, T>(
    pub(super) TaskHandle<T>,
    pub(super) PhantomData<&'scope ()>,
);

impl<T> ScopedTaskHandle<'_, T> {
    /// As [`TaskHandle::join`]. A panic that is joined does not make the scope panic.
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        self.0.join()
    }

    /// As [`TaskHandle::wait_timeout`].
    #[track_caller]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.0.wait_timeout(timeout)
    }

    /// As [`TaskHandle::is_finished`].
    #[must_use]
    #[track_caller]
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// As [`TaskHandle::cancel`].
    #[track_caller]
    pub fn cancel(&self) -> bool {
        self.0.cancel()
    }

    /// As [`TaskHandle::interrupt`].
    #[track_caller]
    pub fn interrupt(&self) {
        self.0.interrupt();
    }
}

impl<T> fmt::Debug for ScopedTaskHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scoped").and_then(|()| self.0.fmt(f))
    }
}
