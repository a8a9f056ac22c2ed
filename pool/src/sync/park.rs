//! Parking a thread.
//!
//! std's `park` has one token for each thread, which belongs to the user: a wait in the pool must not use
//! it up. So each of the pool's waits has a token of its own.

use std::cell::Cell;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::{Instant, WaitsFor, wait_briefly};

const WAITING: u8 = 0;
const PARKED: u8 = 1;
const WOKEN: u8 = 2;

#[derive(Default)]
struct Token {
    state: AtomicU8,
    lock: Mutex<()>,
    signal: Condvar,
    /// A checker's number for the thread.
    #[cfg(feature = "checker")]
    checked: Option<usize>,
}

thread_local! {
    /// The token of this thread's last wait, which spares the next wait an allocation.
    static SPARE: Cell<Option<Arc<Token>>> = const { Cell::new(None) };
}

/// One wait of this thread. Once it has been woken, it never parks again.
pub(crate) struct Parker(Unparker);

/// The means to end one wait.
#[derive(Clone)]
pub(crate) struct Unparker(Arc<Token>);

impl Parker {
    pub(crate) fn new() -> Self {
        if_checked!(checker => {
            let checked = Some(checker.current());
            Self(Unparker(Arc::new(Token { checked, ..Token::default() })))
        });
        let token = SPARE.try_with(Cell::take).ok().flatten();
        let token = token.unwrap_or_default();
        // A late unpark of the last wait only makes this one return early.
        token.state.store(WAITING, Relaxed);
        Self(Unparker(token))
    }

    pub(crate) fn unparker(&self) -> Unparker {
        self.0.clone()
    }

    /// Waits a moment without parking, and says whether the wait was ended.
    pub(crate) fn wait_briefly(&self) -> bool {
        if_checked!(_checker => false);
        wait_briefly(|| self.0.is_woken())
    }

    /// Parks until `deadline` at the latest. It may return early, for no reason.
    pub(crate) fn park(&self, deadline: Instant, _reason: WaitsFor) {
        let deadline = (deadline != Instant::NEVER).then_some(deadline);
        if_checked!(checker => checker.park(deadline.map(|it| it.since(Instant::ORIGIN)), _reason));
        let token = &*self.0.0;
        let guard = token.lock.lock().unwrap_or_else(PoisonError::into_inner);
        if token.state.fetch_max(PARKED, AcqRel) == WOKEN {
            return;
        }
        match deadline.map(|deadline| deadline.since(Instant::now())) {
            Some(timeout) => drop(token.signal.wait_timeout(guard, timeout)),
            None => drop(token.signal.wait(guard)),
        }
    }
}

impl Drop for Parker {
    fn drop(&mut self) {
        if_checked!(_checker =>);
        // It fails only in the destructor of another thread-local.
        let _ = SPARE.try_with(|spare| spare.set(Some(Arc::clone(&self.0.0))));
    }
}

impl Unparker {
    pub(crate) fn unpark(&self) {
        let was_parked = self.0.state.swap(WOKEN, AcqRel) == PARKED;
        #[cfg(feature = "checker")]
        if let Some(thread) = self.0.checked {
            if_checked!(checker => checker.unpark(thread));
        }
        if was_parked {
            // The parker holds the lock until it is inside the condition variable's wait.
            drop(self.0.lock.lock());
            self.0.signal.notify_one();
        }
    }

    pub(crate) fn is_woken(&self) -> bool {
        self.0.state.load(Acquire) == WOKEN
    }
}
