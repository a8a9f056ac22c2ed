//! Who makes the patrol that the queue asks for: the timer thread, or idle workers if the OS refuses that.

use std::sync::{Arc, Weak};
use std::task::{self, Waker};
use std::time::Duration;

use super::Runtime;
use crate::sync::Ordering::Relaxed;
use crate::sync::{Atomic, Instant};

/// How long room may go unused behind a future that has been woken.
pub(super) const PATROL_INTERVAL: Duration = Duration::from_millis(10);

/// When an idle worker must make the patrol. A taker reads it under the queue's locks, which whoever sets
/// it takes afterwards.
pub(super) struct WorkersPatrol(Atomic<u64>);

impl WorkersPatrol {
    pub(super) fn new() -> Self {
        Self(Atomic::<u64>::new(Instant::NEVER.to_nanos()))
    }

    pub(super) fn due(&self) -> Instant {
        Instant::from_nanos(self.0.load(Relaxed))
    }
}

/// The waker by which the queue asks.
pub(super) fn alarm(runtime: Weak<Runtime>) -> Waker {
    Arc::new(Alarm(runtime)).into()
}

struct Alarm(Weak<Runtime>);

impl task::Wake for Alarm {
    fn wake(self: Arc<Self>) {
        let due = Instant::after(PATROL_INTERVAL);
        if let Some(runtime) = self.0.upgrade().filter(|runtime| !runtime.set_patrol(due)) {
            // Stored first, for a last worker that leaves after `give_up_patrol` has counted it.
            runtime.workers_patrol.0.store(due.to_nanos(), Relaxed);
            if !runtime.queue.give_up_patrol(&runtime.loader()) {
                runtime.queue.wake_takers();
            }
        }
    }
}

impl Runtime {
    /// For a worker whose take has found no task, or that `is_leaving`.
    pub(super) fn patrol_if_left_to_workers(&self, is_leaving: bool) {
        let due = self.workers_patrol.due();
        if due.has_passed() || is_leaving && due != Instant::NEVER {
            (self.workers_patrol.0).store(Instant::NEVER.to_nanos(), Relaxed);
            self.queue.patrol(&self.loader());
        }
    }
}
