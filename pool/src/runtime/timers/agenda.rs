//! Items in the order of their times, any of which can be removed at once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter;

use crate::sync::Instant;

/// The agenda is rebuilt when it has this many entries for each item, and `SLACK` more. So memory
/// follows the items, and each removal costs constant time in all.
const SPARSENESS: usize = 4;
const SLACK: usize = 64;

/// An item that knows its entry, by which it is removed.
pub(super) trait Entered {
    /// It has this entry from now on.
    fn enter(&self, entry: usize);
}

/// The time and then the entry, as one number, which compares without a branch. The earliest is the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(Reverse<u128>);

impl Key {
    fn new(due: Instant, entry: usize) -> Self {
        Self(Reverse(u128::from(due.to_nanos()) << 64 | entry as u128))
    }

    fn due(self) -> Instant {
        Instant::from_nanos((self.0.0 >> 64) as u64)
    }

    fn entry(self) -> usize {
        self.0.0 as usize
    }
}

/// Items that are due together keep their order.
pub(super) struct Agenda<T> {
    /// In the order of insertion.
    entries: Vec<Option<(Instant, T)>>,
    /// A removal leaves its key here as a tombstone, since finding it would take a search.
    keys: BinaryHeap<Key>,
    len: usize,
}

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            keys: BinaryHeap::new(),
            len: 0,
        }
    }
}

impl<T: Entered> Agenda<T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// No item is due before this. It may be the time of one that has been removed.
    pub(super) fn first_due(&self) -> Option<Instant> {
        self.keys.peek().map(|key| key.due())
    }

    /// The next items, with their times.
    pub(super) fn first(&mut self, most: usize) -> impl Iterator<Item = &(Instant, T)> {
        let live =
            iter::from_fn(|| self.keys.pop()).filter(|key| self.entries[key.entry()].is_some());
        let keys = Vec::from_iter(live.take(most));
        self.keys.extend(&keys);
        keys.into_iter()
            .filter_map(|key| self.entries[key.entry()].as_ref())
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, due: Instant, item: T) {
        let entry = self.entries.len();
        // Made in place: a copy from the stack would wait for the stores that made it.
        self.entries.push(None);
        let (_, item) = self.entries[entry].insert((due, item));
        item.enter(entry);
        self.keys.push(Key::new(due, entry));
        self.len += 1;
    }

    /// Other items may get new entries.
    pub(super) fn remove(&mut self, entry: usize) -> Option<T> {
        let (_, item) = self.entries.get_mut(entry)?.take()?;
        self.count_removed(1);
        Some(item)
    }

    /// Removes up to `most` items that are due by `now`, and returns them in order.
    pub(super) fn take_due(&mut self, now: Instant, most: usize) -> Vec<T> {
        let mut keys = Vec::new();
        while let Some(first) = self.keys.peek()
            && keys.len() < most
            && (first.due() <= now || self.entries[first.entry()].is_none())
        {
            keys.extend(self.keys.pop());
        }
        // The entries are scattered. In a loop of their own, their cache misses overlap.
        let take = |key: Key| self.entries[key.entry()].take().map(|(_, item)| item);
        let due: Vec<T> = keys.into_iter().filter_map(take).collect();
        self.count_removed(due.len());
        due
    }

    fn count_removed(&mut self, count: usize) {
        self.len -= count;
        if self.entries.len() > SPARSENESS * self.len + SLACK {
            self.rebuild();
        } else if self.len == 0 {
            self.entries.clear();
            self.keys.clear();
        }
    }

    /// Removes the items that `pick` accepts, and returns them in order.
    pub(super) fn extract(&mut self, pick: impl Fn(Instant, &T) -> bool) -> Vec<T> {
        let entries = self.entries.iter_mut();
        let mut picked: Vec<(Instant, T)> = entries
            .filter_map(|entry| entry.take_if(|(due, item)| pick(*due, item)))
            .collect();
        self.len -= picked.len();
        self.rebuild();
        picked.sort_by_key(|(due, _)| *due);
        picked.into_iter().map(|(_, item)| item).collect()
    }

    #[cold]
    fn rebuild(&mut self) {
        self.entries.retain(Option::is_some);
        // Room for all that a steady flow adds until the next rebuild, which then needs no fresh memory.
        self.entries
            .shrink_to((SPARSENESS + 1) * self.len + 2 * SLACK);
        let mut keys = Vec::with_capacity(self.entries.capacity());
        for (entry, (due, item)) in self.entries.iter().flatten().enumerate() {
            item.enter(entry);
            keys.push(Key::new(*due, entry));
        }
        self.keys = keys.into();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::rc::Rc;

    use super::*;

    struct Item(u64, Cell<usize>);

    impl Entered for Rc<Item> {
        fn enter(&self, entry: usize) {
            self.1.set(entry);
        }
    }

    #[test]
    fn rebuilding_keeps_the_order_and_frees_the_memory() {
        let due = |id: u64| id * 7919 % 13;
        let items = Vec::from_iter((0..10_000).map(|id| Rc::new(Item(id, Cell::new(0)))));
        let mut agenda = Agenda::default();
        for item in &items {
            agenda.insert(Instant::from_nanos(due(item.0)), Rc::clone(item));
        }
        for item in items.iter().filter(|item| item.0 % 100 != 0) {
            assert_eq!(agenda.remove(item.1.get()).unwrap().0, item.0);
        }
        assert!(agenda.entries.capacity() < 1000);

        let mut expected = Vec::from_iter((0..10_000).step_by(100));
        expected.sort_by_key(|&id| due(id));
        let first = Vec::from_iter(agenda.first(3).map(|(_, item)| item.0));
        assert_eq!(first, expected[..3]);
        let mut popped = agenda.take_due(Instant::from_nanos(5), usize::MAX);
        assert_eq!(agenda.first_due(), Some(Instant::from_nanos(6)));
        popped.extend(agenda.extract(|_, _| true));
        assert_eq!(Vec::from_iter(popped.iter().map(|item| item.0)), expected);
        assert_eq!(agenda.first_due(), None);
    }
}
