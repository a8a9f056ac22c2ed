//! What delays termination, besides tasks and workers: hooks that are yet to run, and deferred tasks.
//!
//! They are counted under the queue's locks so that one action can see them all, and end the pool.

use ctlpool_core::{Change, Push, Swap};

use super::TaskQueue;

impl TaskQueue {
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

    pub(crate) fn close_if_idle(&self) {
        let mut locked = self.lock();
        // A thread that runs a task from a waker or a spawner may still count as a taker, so the
        // census would miss that task. This is called again when that thread next waits for work.
        if locked.tail.joined == 0 && locked.census().0.has_finished() {
            locked.close();
        }
    }

    /// Calls `swap` to move to `Tidying`, unless something is left.
    pub(crate) fn tidy(&self, swap: impl FnOnce() -> bool) -> Swap {
        let mut locked = self.lock();
        match locked.census().0.holds_back(Change::Tidy) {
            true => Swap::Held,
            false if swap() => Swap::Won,
            false => Swap::Lost,
        }
    }
}
