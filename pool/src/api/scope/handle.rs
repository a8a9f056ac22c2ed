//! The submitter's handle to a task of a scope.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use super::jobs::ScopeJobs;
use crate::jobs::Group;
use crate::sync::{Instant, note};
use crate::task::{Cell, FirstHolder, JoinError, Output, Tracked};

/// The result to come of a task in a [`Scope`](crate::Scope). Its methods are those of
/// [`TaskHandle`](crate::TaskHandle).
pub struct ScopedTaskHandle<'scope, T> {
    cell: Arc<Cell<dyn Output<T>>>,
    scope: &'scope Arc<Group<ScopeJobs>>,
}

impl<'scope, T> ScopedTaskHandle<'scope, T> {
    #[inline]
    pub(super) fn new(
        cell: Arc<Cell<dyn Output<T>>>,
        scope: &'scope Arc<Group<ScopeJobs>>,
    ) -> Self {
        Self { cell, scope }
    }

    #[inline]
    fn tracked<R>(&self, act: impl FnOnce(Tracked<'_>) -> R) -> R {
        let first = FirstHolder::Borrowed(self.scope);
        self.cell.as_any(|cell| act(Tracked { cell, first }))
    }

    /// As [`TaskHandle::join`](crate::TaskHandle::join). A panic that is joined does not make the
    /// scope panic.
    #[inline]
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        let _call = note::call("join");
        self.tracked(|task| task.complete());
        self.cell.join()
    }

    /// As [`TaskHandle::wait_timeout`](crate::TaskHandle::wait_timeout).
    #[track_caller]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        let _call = note::call("wait_timeout");
        self.tracked(|task| task.wait_until(Instant::after(timeout)))
    }

    /// As [`TaskHandle::is_finished`](crate::TaskHandle::is_finished).
    #[must_use]
    #[track_caller]
    pub fn is_finished(&self) -> bool {
        let _call = note::call("is_finished");
        self.cell.state().is_finished()
    }

    /// As [`TaskHandle::cancel`](crate::TaskHandle::cancel).
    #[track_caller]
    pub fn cancel(&self) -> bool {
        let _call = note::call("cancel");
        self.tracked(|task| task.cancel())
    }

    /// As [`TaskHandle::interrupt`](crate::TaskHandle::interrupt).
    #[track_caller]
    pub fn interrupt(&self) {
        let _call = note::call("interrupt");
        self.cell.interrupt();
    }
}

impl<T> Drop for ScopedTaskHandle<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.cell.detach();
    }
}

// A panic cannot leave a cell half changed.
impl<T> UnwindSafe for ScopedTaskHandle<'_, T> {}
impl<T> RefUnwindSafe for ScopedTaskHandle<'_, T> {}

impl<T> fmt::Debug for ScopedTaskHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("ScopedTaskHandle")
            .field("finished", &self.cell.state().is_finished()))
        .finish_non_exhaustive()
    }
}
