//! A value that threads, simulated or real, can wait on. Channels, barriers and wakers are made of it.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::runtime::{self, Awaited, Noun, Object, Step, Until, Wait};

/// The closures that it takes run under a real lock, so they must not run the program's code.
#[derive(Debug)]
pub(crate) struct Monitor<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
    noun: Noun,
}

#[derive(Debug)]
struct State<T> {
    value: T,
    /// Real threads that wait. Without any, a change needs no system call.
    sleepers: usize,
}

impl<T> Monitor<T> {
    pub const fn new(noun: Noun, value: T) -> Self {
        Self {
            state: Mutex::new(State { value, sleepers: 0 }),
            changed: Condvar::new(),
            noun,
        }
    }

    /// What the steps that use it are on.
    pub fn object(&self) -> Object {
        self.noun.at(self, None)
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Looks, or changes something that nobody waits for.
    pub fn read<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        f(&mut self.lock().value)
    }

    /// Changes the value, and has every waiter look again.
    pub fn change<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        let mut state = self.lock();
        let result = f(&mut state.value);
        if state.sleepers > 0 {
            self.changed.notify_all();
        }
        runtime::tell(|run| _ = run.wake(self.object(), usize::MAX));
        result
    }

    /// Waits until `attempt` gives a result. A report says that the thread waits for `what`.
    pub fn wait<R>(
        &self,
        step: Step,
        what: &'static str,
        mut attempt: impl FnMut(&mut T) -> Option<R>,
    ) -> R {
        self.wait_timeout(step, what, Duration::MAX, |value, _| attempt(value))
    }

    /// As [`wait`](Self::wait). `attempt` is told when the time is up, and must then give a result.
    pub fn wait_timeout<R>(
        &self,
        step: Step,
        what: &'static str,
        timeout: Duration,
        mut attempt: impl FnMut(&mut T, bool) -> Option<R>,
    ) -> R {
        if runtime::active() {
            let deadline = runtime::deadline(timeout);
            let wait = Wait::until(Until::Signal(self.object())).deadline(deadline);
            loop {
                let expired = deadline.is_some_and(|at| at <= runtime::with(|run| run.now()));
                if let Some(result) = self.read(|value| attempt(value, expired)) {
                    return result;
                }
                runtime::block(step.on(self.object()), wait, Awaited::Text(what));
            }
        }
        let start = Instant::now();
        let mut state = self.lock();
        loop {
            let left = timeout.saturating_sub(start.elapsed());
            if let Some(result) = attempt(&mut state.value, left.is_zero()) {
                return result;
            }
            state.sleepers += 1;
            let woken = self.changed.wait_timeout(state, left);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
            state.sleepers -= 1;
        }
    }
}
