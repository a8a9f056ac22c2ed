//! What delays termination, besides tasks and workers: hooks that are yet to run, and deferred tasks.
//!
//! They are counted under the queue's locks so that one action can see them all, and end the pool.

use ctlpool_core::{Change, Push, Swap};

use super::{Item, Load, TaskQueue};
use crate::sync::wait::waking;

impl<T: Item> TaskQueue<T> {
    pub(crate) fn hold(&self) {
        self.tail.lock.lock().holds += 1;
    }

    pub(crate) fn end_hold(&self) {
        self.tail.lock.lock().holds -= 1;
    }

    pub(crate) fn defer(&self) -> Push {
        let mut tail = self.tail.lock.lock();
        if tail.closed {
            return Push::Closed;
        }
        tail.deferred += 1;
        Push::Queued
    }

    pub(crate) fn end_deferral(&self) {
        self.tail.lock.lock().deferred -= 1;
    }

    pub(crate) fn close_if_idle(&self, load: Load<'_>) {
        waking(|wakeups| {
            let mut locked = self.lock();
            // A thread that runs a task from a waker or a spawner may still count as a taker, so the
            // census would miss that task. This is called again when that thread next waits for work.
            if locked.tail.joined == 0 && locked.census(load().0).has_finished() {
                locked.close(wakeups);
            }
        });
    }

    /// Calls `swap` to move to `Tidying`, unless something is left.
    pub(crate) fn tidy(&self, load: Load<'_>, swap: impl FnOnce() -> bool) -> Swap {
        let mut locked = self.lock();
        if locked.census(load().0).holds_back(Change::Tidy) {
            Swap::Held
        } else if swap() {
            Swap::Won
        } else {
            Swap::Lost
        }
    }
}
