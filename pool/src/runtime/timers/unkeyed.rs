//! An agenda's entries that have no key yet.
//!
//! Most timers are timeouts, which are cancelled long before they are due. So entries are sorted only
//! in *runs*, each by its earliest time, and those of a run get their keys when that comes.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::keys::Key;
use crate::sync::Instant;

/// To give so many their keys delays the one that is due by a few microseconds.
const RUN: usize = 512;

#[derive(Default)]
pub(super) struct Unkeyed {
    /// Each with its earliest time and its first entry.
    full: BinaryHeap<Key>,
    /// The newest entries, and their earliest time.
    filling: Range<usize>,
    earliest: Option<Instant>,
}

impl Unkeyed {
    /// Adds the next entry. They are numbered from 0.
    #[inline]
    pub(super) fn push(&mut self, due: Instant) {
        let earliest = self.earliest.map_or(due, |earliest| earliest.min(due));
        self.earliest = Some(earliest);
        self.filling.end += 1;
        if self.filling.len() == RUN {
            let run = self.end_run();
            self.full.push(Key::new(earliest, run.start));
        }
    }

    pub(super) fn first_due(&self) -> Option<Instant> {
        let full = self.full.peek().map(|key| key.due());
        full.into_iter().chain(self.earliest).min()
    }

    /// Removes a run that has, or has had, an entry that is due by `now`.
    pub(super) fn pop_due(&mut self, now: Instant) -> Option<Range<usize>> {
        if self.full.peek().is_some_and(|key| key.due() <= now) {
            return self.full.pop().map(|key| key.entry()..key.entry() + RUN);
        }
        (self.earliest? <= now).then(|| self.end_run())
    }

    fn end_run(&mut self) -> Range<usize> {
        let run = self.filling.clone();
        (self.filling.start, self.earliest) = (run.end, None);
        run
    }
}
