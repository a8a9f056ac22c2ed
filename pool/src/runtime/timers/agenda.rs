//! Timers in the order of their times, any of which can be removed at once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter;
use std::sync::Arc;

use ctlpool_core::Priority;

use crate::sync::Instant;
use crate::task::{Cell, Held, Task};

/// The agenda is rebuilt when it has this many entries for each timer, and `SLACK` more. So memory
/// follows the timers, and each removal costs constant time in all.
const SPARSENESS: usize = 4;
const SLACK: usize = 64;

/// Its cell knows its entry, by which a cancel removes it.
pub(super) struct Timer {
    pub(super) due: Instant,
    pub(super) cell: Arc<Cell>,
    pub(super) priority: Priority,
}

impl Timer {
    /// For one that has left the agenda, under the same lock.
    pub(super) fn loosen(&self) -> Task {
        self.cell.set_scheduled(None);
        Task::held(Held::new(&self.cell))
    }
}

/// Timers that are due together keep their order.
#[derive(Default)]
pub(super) struct Agenda {
    /// In the order of insertion.
    entries: Vec<Option<Timer>>,
    /// Each entry's time and index. A removal leaves its key here, since finding it would take a search.
    keys: BinaryHeap<Reverse<(Instant, usize)>>,
    pub(super) len: usize,
}

impl Agenda {
    /// No timer is due before this. It may be the time of one that has been removed.
    pub(super) fn first_due(&self) -> Option<Instant> {
        self.keys.peek().map(|Reverse((due, _))| *due)
    }

    /// The next timers.
    pub(super) fn first(&mut self, most: usize) -> impl Iterator<Item = &Timer> {
        let live = iter::from_fn(|| self.keys.pop()).filter(|key| self.entries[key.0.1].is_some());
        let keys = Vec::from_iter(live.take(most));
        self.keys.extend(&keys);
        keys.into_iter().flat_map(|key| &self.entries[key.0.1])
    }

    /// It fails if the task has been cancelled.
    #[inline]
    pub(super) fn insert(&mut self, due: Instant, cell: &Arc<Cell>, priority: Priority) -> bool {
        let is_live = cell.set_scheduled(Some(self.entries.len()));
        if is_live {
            let cell = Arc::clone(cell);
            self.keys.push(Reverse((due, self.entries.len())));
            self.entries.push(Some(Timer {
                due,
                cell,
                priority,
            }));
            self.len += 1;
        }
        is_live
    }

    /// Other timers may get new entries.
    pub(super) fn remove(&mut self, entry: usize) {
        self.entries[entry] = None;
        self.count_removed(1);
    }

    /// Removes timers that are due by `now`, and returns them in order. It pops `most` keys at most, also of
    /// timers that have been removed, so that those hold up no other.
    pub(super) fn take_due(&mut self, now: Instant, most: usize) -> Vec<Timer> {
        let (mut timers, mut pops) = (Vec::new(), 0..most);
        while let Some(&Reverse((due, entry))) = self.keys.peek()
            && (due <= now || self.entries[entry].is_none())
            && pops.next().is_some()
        {
            self.keys.pop();
            timers.extend(self.entries[entry].take());
        }
        self.count_removed(timers.len());
        timers
    }

    fn count_removed(&mut self, count: usize) {
        self.len -= count;
        if self.entries.len() > SPARSENESS * self.len + SLACK || self.len == 0 {
            self.rebuild();
        }
    }

    /// Removes the timers that `pick` accepts, and returns them in order.
    pub(super) fn extract(&mut self, pick: impl Fn(&Timer) -> bool) -> Vec<Timer> {
        let entries = self.entries.iter_mut();
        let mut picked = Vec::from_iter(entries.filter_map(|entry| entry.take_if(|it| pick(it))));
        self.len -= picked.len();
        self.rebuild();
        picked.sort_by_key(|timer| timer.due);
        picked
    }

    #[cold]
    fn rebuild(&mut self) {
        self.entries.retain(Option::is_some);
        // Room for all that a steady flow adds until the next rebuild, which then needs no fresh memory.
        (self.entries).shrink_to((SPARSENESS + 1) * self.len + 2 * SLACK);
        self.keys.clear();
        self.keys.shrink_to(self.entries.capacity());
        let timers = self.entries.iter().flatten().enumerate();
        // `extend` heapifies in linear time.
        self.keys.extend(timers.map(|(entry, timer)| {
            timer.cell.set_scheduled(Some(entry));
            Reverse((timer.due, entry))
        }));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Weak;

    use super::*;
    use crate::runtime::Runtime;
    use crate::task::{Class, TaskHandle};

    #[test]
    fn rebuilding_keeps_the_order_and_frees_the_memory() {
        let new = |_| TaskHandle::new::<()>(|| (), Class::Timer, Weak::<Runtime>::new());
        let (handles, mut agenda) = (Vec::from_iter((0..10_000).map(new)), Agenda::default());
        let cell = |id: usize| &handles[id].tracked().cell;
        let due = |id: usize| Instant(id as u64 * 7919 % 13);
        (0..10_000).for_each(|id| assert!(agenda.insert(due(id), cell(id), Priority::Low)));
        for cell in (0..10_000).filter(|id| id % 100 != 0).map(cell) {
            agenda.remove(cell.state().tag());
        }
        assert!(agenda.entries.capacity() < 1000);

        let mut left = Vec::from_iter((0..10_000).step_by(100));
        left.sort_by_key(|&id| due(id));
        let expected = || left.iter().map(|&id| cell(id).id());
        assert!((agenda.first(3).map(|it| it.cell.id())).eq(expected().take(3)));
        let mut popped = agenda.take_due(Instant(5), usize::MAX);
        assert_eq!(agenda.first_due(), Some(Instant(6)));
        popped.extend(agenda.extract(|_| true));
        assert!(popped.iter().map(|timer| timer.cell.id()).eq(expected()));
        assert_eq!(agenda.first_due(), None);
    }
}
