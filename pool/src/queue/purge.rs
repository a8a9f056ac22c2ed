//! Tasks that were cancelled, or run by their joiner, while they were queued.
//!
//! To find one would take a search, so it stays, as a shell without its closure, and a worker skips
//! it. One sweep removes them all when they are half of the queue, or in the way of a live task.

use std::mem;

use super::TaskQueue;
use crate::task::Task;
use crate::wait::waking;

impl TaskQueue {
    /// Notes a task that may be queued and will never run from there. Says whether to purge now.
    pub(crate) fn note_spent(&self) -> bool {
        waking(|wakeups| {
            let mut locked = self.lock();
            locked.tail.spent += 1;
            wakeups.add_oldest(&mut locked.head.submitters);
            locked.tail.spent >= locked.occupancy().len.div_ceil(2)
        })
    }

    /// Removes the spent tasks, and returns them to be dropped outside the locks.
    pub(crate) fn purge(&self) -> Vec<Task> {
        waking(|wakeups| {
            let mut locked = self.lock();
            let mut removed = Vec::new();
            if mem::take(&mut locked.tail.spent) == 0 {
                return removed;
            }
            // Each live task goes round to the back, which keeps the order and packs the blocks.
            for _ in 0..locked.occupancy().len {
                match locked.tail.blocks.pop(&mut locked.head.front) {
                    Some(task) if task.is_live() => locked.tail.blocks.push(task),
                    spent => {
                        removed.extend(spent);
                        wakeups.add_oldest(&mut locked.head.submitters);
                    }
                }
            }
            self.head.advance(removed.len());
            locked.announce_idleness(wakeups);
            removed
        })
    }
}
