//! Items in the order of their times, any of which can be removed at once.

use crate::sync::Instant;

/// An agenda that has held more than this gives its memory back when it is empty.
const KEPT_LEN: usize = 64;

/// A heap whose items know their positions. Items that are due together keep their order.
pub(super) struct Agenda<T> {
    heap: Vec<Key>,
    entries: Vec<Option<(usize, T)>>,
    free: Vec<usize>,
    last_number: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    due: Instant,
    number: u64,
    entry: usize,
}

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Self {
            heap: Vec::new(),
            entries: Vec::new(),
            free: Vec::new(),
            last_number: 0,
        }
    }
}

impl<T> Agenda<T> {
    pub(super) fn len(&self) -> usize {
        self.heap.len()
    }

    pub(super) fn first_due(&self) -> Option<Instant> {
        self.heap.first().map(|key| key.due)
    }

    /// The entry that the next item gets. It stands for that item until the item is removed.
    pub(super) fn next_entry(&self) -> usize {
        self.free.last().copied().unwrap_or(self.entries.len())
    }

    pub(super) fn insert(&mut self, due: Instant, item: T) {
        let entry = self.free.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() - 1
        });
        self.last_number += 1;
        self.entries[entry] = Some((self.heap.len(), item));
        let number = self.last_number;
        self.heap.push(Key { due, number, entry });
        self.settle(self.heap.len() - 1);
    }

    pub(super) fn get(&self, entry: usize) -> Option<&T> {
        self.entries.get(entry)?.as_ref().map(|(_, item)| item)
    }

    pub(super) fn remove(&mut self, entry: usize) -> Option<T> {
        let (position, item) = self.entries.get_mut(entry)?.take()?;
        self.free.push(entry);
        self.heap.swap_remove(position);
        if position < self.heap.len() {
            self.settle(position);
        } else if self.heap.is_empty() && self.entries.len() > KEPT_LEN {
            (self.heap, self.entries, self.free) = Default::default();
        }
        Some(item)
    }

    /// Removes the first item, if it is due by `now`.
    pub(super) fn pop(&mut self, now: Instant) -> Option<T> {
        let first = self.heap.first().filter(|key| key.due <= now)?;
        self.remove(first.entry)
    }

    /// Removes the items that `pick` accepts, and returns them in order.
    pub(super) fn extract(&mut self, pick: impl Fn(&T) -> bool) -> Vec<T> {
        let mut keys = self.heap.clone();
        keys.retain(|key| self.get(key.entry).is_some_and(&pick));
        keys.sort_unstable();
        keys.iter()
            .filter_map(|key| self.remove(key.entry))
            .collect()
    }

    /// Moves the key at `position` up or down to where it belongs.
    fn settle(&mut self, mut position: usize) {
        let key = self.heap[position];
        while position > 0 && key < self.heap[(position - 1) / 2] {
            self.put(self.heap[(position - 1) / 2], position);
            position = (position - 1) / 2;
        }
        while let Some(child) = (2 * position + 1..self.heap.len().min(2 * position + 3))
            .min_by_key(|&child| self.heap[child])
            .filter(|&child| self.heap[child] < key)
        {
            self.put(self.heap[child], position);
            position = child;
        }
        self.put(key, position);
    }

    fn put(&mut self, key: Key, position: usize) {
        self.heap[position] = key;
        if let Some((at, _)) = &mut self.entries[key.entry] {
            *at = position;
        }
    }
}
