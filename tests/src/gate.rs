//! Holds threads at a known point.

use std::sync::{Arc, Condvar, Mutex};

/// Stops threads until it is opened or dropped. Declare it after the pool, so that a failed
/// assertion opens it before the pool waits for its tasks.
#[derive(Debug, Default)]
pub struct Gate(Arc<(Mutex<State>, Condvar)>);

#[derive(Debug, Default)]
struct State {
    arrivals: usize,
    open: bool,
}

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// A task or a hook that arrives, and waits until the gate is open.
    pub fn stop(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let shared = Arc::clone(&self.0);
        move || {
            let (state, changed) = &*shared;
            let mut state = state.lock().unwrap();
            state.arrivals += 1;
            changed.notify_all();
            drop(changed.wait_while(state, |state| !state.open).unwrap());
        }
    }

    /// As [`stop`](Self::stop), and then runs `rest`.
    pub fn then<T, F: FnOnce() -> T>(&self, rest: F) -> impl FnOnce() -> T + use<T, F> {
        let stop = self.stop();
        move || {
            stop();
            rest()
        }
    }

    /// Waits until `count` threads have arrived, in all.
    pub fn await_arrivals(&self, count: usize) {
        let (state, changed) = &*self.0;
        let state = changed.wait_while(state.lock().unwrap(), |state| state.arrivals < count);
        drop(state.unwrap());
    }

    /// Lets everyone through, from now on.
    pub fn open(&self) {
        let (state, changed) = &*self.0;
        state.lock().unwrap().open = true;
        changed.notify_all();
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
    }
}
