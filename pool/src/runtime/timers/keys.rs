//! The order in which an agenda's entries are due.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use crate::sync::Instant;

/// Once this fraction of the heap has been due without a break, the rest that is due is sorted. That
/// is several times faster than popping it, and the pops so far have paid for the search.
const FLOOD: usize = 32;

/// The time and then the entry, as one number, which compares without a branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(Reverse<u128>);

impl Key {
    pub(super) fn new(due: Instant, entry: usize) -> Self {
        Self(Reverse(u128::from(due.to_nanos()) << 64 | entry as u128))
    }

    pub(super) fn due(self) -> Instant {
        Instant::from_nanos((self.0.0 >> 64) as u64)
    }

    pub(super) fn entry(self) -> usize {
        self.0.0 as usize
    }
}

/// A priority queue, in which the earliest key is the greatest.
#[derive(Default)]
pub(super) struct Keys {
    heap: BinaryHeap<Key>,
    /// Keys that were due in a flood, with the earliest last.
    sorted: Vec<Key>,
    /// Pops from the heap since it last had nothing due.
    streak: usize,
}

impl Keys {
    pub(super) fn first(&self) -> Option<Key> {
        self.heap.peek().max(self.sorted.last()).copied()
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.heap.len() + self.sorted.len()
    }

    pub(super) fn extend(&mut self, keys: impl IntoIterator<Item = Key>) {
        self.heap.extend(keys);
    }

    pub(super) fn pop(&mut self, now: Instant) -> Option<Key> {
        if self.sorted.last() > self.heap.peek() {
            return self.sorted.pop();
        }
        let first = self.heap.pop();
        let is_due = |key: &Key| key.due() <= now;
        self.streak = self
            .heap
            .peek()
            .filter(|key| is_due(key))
            .map_or(0, |_| self.streak + 1);
        if self.streak > FLOOD + self.heap.len() / FLOOD && self.sorted.is_empty() {
            let mut keys = mem::take(&mut self.heap).into_vec();
            self.sorted.extend(keys.extract_if(.., |key| is_due(key)));
            self.sorted.sort_unstable();
            (self.heap, self.streak) = (keys.into(), 0);
        }
        first
    }

    /// Keeps the memory.
    pub(super) fn clear(&mut self) {
        self.heap.clear();
        self.sorted.clear();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn keys_that_come_during_a_flood_take_their_turn_in_it() {
        let key = |entry: usize| Key::new(Instant::from_nanos(entry as u64 * 7919 % 1000), entry);
        let mut keys = Keys::default();
        keys.extend((0..1000).map(key));
        let (mut expected, mut flooded) = (BTreeSet::from_iter((0..1000).map(key)), false);
        for round in 1000..2500 {
            if round % 3 == 0 {
                keys.extend([key(round)]);
                expected.insert(key(round));
            }
            assert!(keys.first() == expected.last().copied());
            assert!(keys.pop(Instant::from_nanos(800)) == expected.pop_last());
            flooded |= !keys.sorted.is_empty();
        }
        assert!(flooded);
    }
}
