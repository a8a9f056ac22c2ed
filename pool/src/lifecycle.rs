//! Waiting for a pool to stop, and to end.
//!
//! `ctl` says TERMINATED when the last count is back, but a worker runs `on_thread_stop` after it
//! gives back its count. So the pool has ended only when, besides, no thread is *present*.

use crate::sys::Mutex;
use crate::wait::{self, Deadline, Ticket, WaitList, Wake, waking};

#[derive(Default)]
pub(crate) struct Lifecycle(Mutex<State>);

#[derive(Default)]
struct State {
    present: usize,
    terminated: bool,
    /// Whether `on_shutdown` has returned, or `ctl` has reached TIDYING.
    half_ready: bool,
    /// Once set, it stays set.
    ended: bool,
    end_waiters: WaitList,
    /// Tasks in `sleep`.
    stop_waiters: WaitList,
}

impl Lifecycle {
    /// Holds back the end until [`depart`](Self::depart).
    pub(crate) fn arrive(&self) {
        self.0.lock().present += 1;
    }

    pub(crate) fn depart(&self) {
        self.change(|state| state.present -= 1);
    }

    /// Follows both the return of `on_shutdown` and the move to TIDYING, and says whether this is
    /// the later. A second shutdown can bring TIDYING while the first is still in its hook.
    pub(crate) fn is_ready_for_last_hook(&self) -> bool {
        std::mem::replace(&mut self.0.lock().half_ready, true)
    }

    /// Follows the move of `ctl` to TERMINATED.
    pub(crate) fn terminate(&self) {
        self.change(|state| state.terminated = true);
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        waking(|wakeups| {
            let mut state = self.0.lock();
            change(&mut state);
            if state.terminated && state.present == 0 {
                state.ended = true;
                wakeups.add_all(&mut state.end_waiters);
            }
        });
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.0.lock().ended
    }

    pub(crate) fn wait_for_end(&self, deadline: Deadline) -> bool {
        wait::park_on(
            &self.0,
            |state| &mut state.end_waiters,
            deadline,
            |state, _| state.ended,
        )
    }

    /// Follows the move of `ctl` to STOP.
    pub(crate) fn stop(&self) {
        waking(|wakeups| wakeups.add_all(&mut self.0.lock().stop_waiters));
    }

    /// Has this thread unparked by [`stop`](Self::stop).
    pub(crate) fn watch_stop(&self) -> Ticket {
        self.0.lock().stop_waiters.add(Wake::this_thread())
    }

    pub(crate) fn unwatch_stop(&self, ticket: Ticket) {
        wait::leave(&self.0, |state| &mut state.stop_waiters, ticket);
    }
}
