use std::panic::Location;
use std::sync::LockResult;
use std::time::Duration;

use super::MutexGuard;
use super::lock_state::ignore_poison;
use crate::runtime::{self, Access, Fault, Key, Kind, Line, Step, Wait};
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
        guard.lock.state.result(guard)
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
        guard
            .lock
            .state
            .result((guard, WaitTimeoutResult(timed_out)))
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
            true => self.notify(Step::new("notify_one", Kind::Sync), false),
            false => self.inner.notify_one(),
        }
    }

    /// Wakes all waiters.
    #[track_caller]
    pub fn notify_all(&self) {
        match runtime::active() {
            true => self.notify(Step::new("notify_all", Kind::Sync), true),
            false => self.inner.notify_all(),
        }
    }

    fn notify(&self, step: Step, all: bool) {
        runtime::step(step);
        runtime::with_strategy(|execution, strategy| {
            execution.notify(strategy, Key::of(self), all);
        });
    }

    /// Returns whether the time was up.
    #[track_caller]
    fn sleep<T>(&self, guard: &mut MutexGuard<'_, T>, timeout: Option<Duration>) -> bool {
        let inner = guard.inner.take().expect("a guard holds its lock");
        let (inner, timed_out) = match timeout {
            _ if runtime::active() => {
                let verb = timeout.map_or("wait", |_| "wait_timeout");
                let step = Step::new(verb, Kind::Sync);
                // A notifier that does not take the lock can come between the check and the wait.
                runtime::step(step);
                drop(inner);
                let timed_out = self.simulate(step, guard, timeout);
                (ignore_poison(guard.lock.inner.lock()), timed_out)
            }
            None => (ignore_poison(self.inner.wait(inner)), false),
            Some(timeout) => {
                let (inner, result) = ignore_poison(self.inner.wait_timeout(inner, timeout));
                (inner, result.timed_out())
            }
        };
        guard.inner = Some(inner);
        timed_out
    }

    fn simulate<T>(
        &self,
        step: Step,
        guard: &MutexGuard<'_, T>,
        timeout: Option<Duration>,
    ) -> bool {
        let lock = guard.lock.state.claim(Access::Mutex);
        runtime::with(|execution| execution.release(lock.key));
        let (key, made) = (Key::of(self), self.made);
        if runtime::injects(Fault::SpuriousWakeup) {
            guard.lock.state.acquire(step, Access::Mutex);
            return false;
        }
        let deadline = timeout.and_then(runtime::deadline);
        runtime::block(step, Wait::Condvar { key, made, lock }, deadline);
        let notified = runtime::with(|execution| {
            matches!(execution.me().wait, Wait::Lock(_)) && execution.acquire(lock)
        });
        if !notified {
            guard.lock.state.acquire(step, Access::Mutex);
        }
        !notified
    }
}
