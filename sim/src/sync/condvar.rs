use std::panic::Location;
use std::sync::LockResult;
use std::time::Duration;

use super::MutexGuard;
use crate::runtime::{self, Kind, Line, Noun, Object, Step, step_here};
use crate::time::Instant;

/// As [`std::sync::Condvar`].
///
/// In a simulation `notify_one` may wake any waiter, and a wait ends for no reason only under
/// [`Sim::spurious_wakeups`](crate::Sim::spurious_wakeups).
#[derive(Debug)]
pub struct Condvar {
    inner: std::sync::Condvar,
    made: Line,
}

/// As [`std::sync::WaitTimeoutResult`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitTimeoutResult(bool);

impl WaitTimeoutResult {
    /// Whether the wait ended because its time was up.
    pub fn timed_out(&self) -> bool {
        self.0
    }
}

impl Default for Condvar {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl Condvar {
    /// A condition variable. Reports name it by the line of this call.
    #[track_caller]
    pub const fn new() -> Self {
        Self {
            inner: std::sync::Condvar::new(),
            made: Location::caller(),
        }
    }

    /// Unlocks, waits for a notification, and locks again.
    #[track_caller]
    pub fn wait<'a, T>(&self, mut guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
        self.sleep(&mut guard, None);
        guard.0.lock().result(guard)
    }

    /// Waits for as long as `condition` holds.
    #[track_caller]
    pub fn wait_while<'a, T, F: FnMut(&mut T) -> bool>(
        &self,
        mut guard: MutexGuard<'a, T>,
        mut condition: F,
    ) -> LockResult<MutexGuard<'a, T>> {
        while condition(&mut guard) {
            guard = self.wait(guard)?;
        }
        Ok(guard)
    }

    /// As [`wait`](Self::wait), for at most `timeout`.
    #[track_caller]
    pub fn wait_timeout<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        timeout: Duration,
    ) -> LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)> {
        let timed_out = self.sleep(&mut guard, Some(timeout));
        guard.0.lock().result((guard, WaitTimeoutResult(timed_out)))
    }

    /// As [`wait_while`](Self::wait_while), for at most `timeout` in all.
    #[track_caller]
    pub fn wait_timeout_while<'a, T, F: FnMut(&mut T) -> bool>(
        &self,
        mut guard: MutexGuard<'a, T>,
        timeout: Duration,
        mut condition: F,
    ) -> LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)> {
        let start = Instant::now();
        while condition(&mut guard) {
            let left = timeout.saturating_sub(start.elapsed());
            if left.is_zero() {
                return Ok((guard, WaitTimeoutResult(true)));
            }
            guard = self.wait_timeout(guard, left)?.0;
        }
        Ok((guard, WaitTimeoutResult(false)))
    }

    /// Wakes one waiter, if there is any.
    #[track_caller]
    pub fn notify_one(&self) {
        match runtime::active() {
            true => self.notify(step_here("notify_one", Kind::Sync), 1),
            false => self.inner.notify_one(),
        }
    }

    /// Wakes all waiters.
    #[track_caller]
    pub fn notify_all(&self) {
        match runtime::active() {
            true => self.notify(step_here("notify_all", Kind::Sync), usize::MAX),
            false => self.inner.notify_all(),
        }
    }

    fn object(&self) -> Object {
        Noun::Condvar.at(self, Some(self.made))
    }

    fn notify(&self, step: Step, count: usize) {
        runtime::step(step.on(self.object()));
        runtime::with(|run| run.wake(self.object(), count));
    }

    /// Returns whether the time was up.
    #[track_caller]
    fn sleep<T>(&self, guard: &mut MutexGuard<'_, T>, timeout: Option<Duration>) -> bool {
        let step =
            step_here(timeout.map_or("wait", |_| "wait_timeout"), Kind::Sync).on(self.object());
        guard.0.wait(&self.inner, step, timeout)
    }
}
