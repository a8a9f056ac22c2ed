//! The products of the reduced search, on a shelf for each shared state. Only products on one shelf
//! can cover each other, so threads fill different shelves with no lock between them.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Mutex;
use std::{iter, panic, thread};

use super::cover::Cover;
use super::sets::{Set, Sets, Summary};

/// The fewest arrivals that are worth a thread.
const SHARE: usize = 1 << 10;

/// Where a product is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id {
    pub(super) shared: u32,
    index: u32,
}

#[derive(Default)]
pub(super) struct Store {
    shelves: Vec<Shelf>,
    len: usize,
}

#[derive(Default)]
struct Shelf {
    records: Vec<Record>,
    sets: Vec<Set>,
    /// The records that no other covers, oldest first.
    maximal: Vec<(Summary, u32)>,
}

struct Record {
    /// The product from which it was reached.
    parent: Option<Id>,
    sets: Range<usize>,
    is_covered: bool,
}

/// Products that are yet to be looked up.
#[derive(Default)]
pub(super) struct Arrivals {
    all: Vec<Arrival>,
    sets: Vec<Set>,
}

struct Arrival {
    parent: Option<Id>,
    shared: u32,
    sets: Range<usize>,
    is_progress: bool,
}

impl Arrivals {
    pub(super) fn add(&mut self, parent: Option<Id>, shared: u32, sets: &[Set], is_progress: bool) {
        self.all.push(Arrival {
            parent,
            shared,
            sets: append(&mut self.sets, sets),
            is_progress,
        });
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }
}

impl Store {
    /// Adds the arrivals that no product covers. Returns them in order, each with its `is_progress`.
    pub(super) fn add(
        &mut self,
        mut arrivals: Arrivals,
        sets: &Sets,
        threads: NonZeroUsize,
    ) -> Vec<(Id, bool)> {
        // The largest go first, since they may cover the others.
        arrivals.all.sort_by_cached_key(|arrival| {
            let own = arrivals.sets[arrival.sets.clone()].iter();
            let members: usize = own.map(|&set| sets.members(set).len()).sum();
            (arrival.shared, Reverse(members))
        });
        let needed = arrivals.all.last().map_or(0, |last| last.shared + 1);
        let shelves = self.shelves.len().max(needed as usize);
        self.shelves.resize_with(shelves, Shelf::default);

        let (mut rest, mut passed) = (self.shelves.iter_mut(), 0);
        let groups = arrivals.all.chunk_by(|one, next| one.shared == next.shared);
        let jobs = Mutex::new(groups.filter_map(|group| {
            let shelf = rest.nth((group[0].shared - passed) as usize)?;
            passed = group[0].shared + 1;
            Some((shelf, group))
        }));
        let work = || {
            let (mut cover, mut new) = (Cover::new(sets), Vec::new());
            let next = || jobs.lock().expect("taking a job does not panic").next();
            for (shelf, group) in iter::from_fn(next) {
                for arrival in group {
                    let (shared, own) = (arrival.shared, &arrivals.sets[arrival.sets.clone()]);
                    let added = shelf.add(arrival.parent, own, sets.summary(own), &mut cover);
                    new.extend(added.map(|index| (Id { shared, index }, arrival.is_progress)));
                }
            }
            new
        };
        let mut new = on_threads(threads.get().min(arrivals.len() / SHARE), work);
        new.sort_unstable();
        self.len += new.len();
        new
    }

    pub(super) fn sets(&self, id: Id) -> &[Set] {
        self.shelves[id.shared as usize].sets_of(id.index)
    }

    pub(super) fn is_covered(&self, id: Id) -> bool {
        self.record(id).is_covered
    }

    /// The products with this shared state that no other covers.
    pub(super) fn maximal(&self, shared: u32) -> impl Iterator<Item = Id> {
        let maximal = self.shelves[shared as usize].maximal.iter();
        maximal.map(move |&(_, index)| Id { shared, index })
    }

    /// The products from the first to `id`.
    pub(super) fn path_to(&self, id: Id) -> Vec<Id> {
        let mut path = Vec::from_iter(iter::successors(Some(id), |&id| self.record(id).parent));
        path.reverse();
        path
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn bytes(&self) -> usize {
        let bytes = |shelf: &Shelf| {
            size_of::<Shelf>()
                + shelf.records.capacity() * size_of::<Record>()
                + shelf.sets.capacity() * size_of::<Set>()
                + shelf.maximal.capacity() * size_of::<(Summary, u32)>()
        };
        self.shelves.iter().map(bytes).sum()
    }

    fn record(&self, id: Id) -> &Record {
        &self.shelves[id.shared as usize].records[id.index as usize]
    }
}

impl Shelf {
    /// Returns the product's index, unless it is covered.
    fn add(
        &mut self,
        parent: Option<Id>,
        sets: &[Set],
        summary: Summary,
        cover: &mut Cover<'_>,
    ) -> Option<u32> {
        // A cover is most often among the newest.
        let mut others = self.maximal.iter().rev();
        if others.any(|(other, index)| {
            other.may_include(&summary) && cover.covers(self.sets_of(*index), sets)
        }) {
            return None;
        }
        self.maximal.retain(|(other, index)| {
            let is_covered = summary.may_include(other) && {
                let record = &mut self.records[*index as usize];
                record.is_covered = cover.covers(sets, &self.sets[record.sets.clone()]);
                record.is_covered
            };
            !is_covered
        });
        let index = self.records.len() as u32;
        self.maximal.push((summary, index));
        self.records.push(Record {
            parent,
            sets: append(&mut self.sets, sets),
            is_covered: false,
        });
        Some(index)
    }

    fn sets_of(&self, index: u32) -> &[Set] {
        &self.sets[self.records[index as usize].sets.clone()]
    }
}

fn append(all: &mut Vec<Set>, sets: &[Set]) -> Range<usize> {
    all.extend_from_slice(sets);
    all.len() - sets.len()..all.len()
}

/// Runs `work` on this thread, and on others up to `threads` in all.
fn on_threads<T: Send>(threads: usize, work: impl Fn() -> Vec<T> + Sync) -> Vec<T> {
    thread::scope(|scope| {
        // A thread that the system refuses only leaves more work for the others.
        let start = |_| thread::Builder::new().spawn_scoped(scope, &work).ok();
        let helpers: Vec<_> = (1..threads).filter_map(start).collect();
        let mut results = work();
        for helper in helpers {
            results.extend(
                helper
                    .join()
                    .unwrap_or_else(|why| panic::resume_unwind(why)),
            );
        }
        results
    })
}
