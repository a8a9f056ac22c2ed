//! A group's jobs that have not started, and the outputs that its owner has not taken.
//!
//! One lock for every job would make tiny jobs slow. So a runner may borrow a *share*: a short list under a
//! lock of its own, for its next jobs, the jobs that those spawn, and their outputs. A share is only a
//! cache. Whoever needs exact numbers, or finds no job, recalls it.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::Work;
use crate::queue::{STRIDE, Tally, claim_ahead};
use crate::sync::Mutex;
use crate::task::{Outcome, Phase};

/// The most jobs in a share. All of its slots count against the bound while it is lent.
pub(super) const SHARE_LEN: usize = 64;
/// The number of a job that another job has spawned. Those start first, newest first, so that a tree of jobs
/// takes memory for its depth only. All other jobs are numbered from 1, in the order in which they came.
pub(super) const SPAWNED: u64 = 0;

/// A job and its number.
pub(super) type Entry<W> = (u64, <W as Work>::Job);
/// A job's number and its output, and how it ended if the stats count that.
pub(super) type Done<W> = (u64, <W as Work>::Output, Option<Outcome>);

/// A share has no job with a handle, so those change their phase only under the group's lock.
pub(super) type Share<W> = Arc<Mutex<Backlog<W>>>;

/// A group's backlog, or a share of it.
pub(super) struct Backlog<W: Work> {
    /// Sorted by number.
    pub(super) jobs: VecDeque<Entry<W>>,
    pub(super) outputs: Vec<(u64, W::Output)>,
    /// Jobs that have ended, and that the pool's stats do not have yet.
    pub(super) tally: Tally,
    /// Entries of jobs that their handles have cancelled or run.
    tombstones: usize,
    /// The shares that are lent from this one, and whether this one is lent.
    lent: VecDeque<Share<W>>,
    pub(super) is_lent: bool,
}

impl<W: Work> Default for Backlog<W> {
    fn default() -> Self {
        Self {
            jobs: VecDeque::new(),
            outputs: Vec::new(),
            tally: Tally::default(),
            tombstones: 0,
            lent: VecDeque::new(),
            is_lent: false,
        }
    }
}

impl<W: Work> Backlog<W> {
    /// The jobs that are not in a share.
    pub(super) fn len(&self) -> usize {
        self.jobs.len() - self.tombstones
    }

    /// As `len`, with every slot of the shares.
    pub(super) fn slots(&self) -> usize {
        self.len() + self.lent.len() * SHARE_LEN
    }

    #[inline]
    pub(super) fn add(&mut self, (number, mut job): Entry<W>) {
        W::with_handle(&mut job).map(|task| task.enter());
        // Claims the next slots once in each stride, as the queue does. That takes a `Vec`, and the conversion moves
        // the jobs, so they must be few and no larger than a cache line.
        let is_short = self.jobs.len() <= 4 * SHARE_LEN && size_of::<Entry<W>>() <= 64;
        if is_short && (number + 1).is_multiple_of(STRIDE as u64) {
            let mut jobs = Vec::from(mem::take(&mut self.jobs));
            claim_ahead(&mut jobs);
            self.jobs = jobs.into();
        }
        match number {
            SPAWNED => self.jobs.push_front((number, job)),
            _ => self.jobs.push_back((number, job)),
        }
    }

    #[inline]
    pub(super) fn record(&mut self, done: impl IntoIterator<Item = Done<W>>) {
        for (number, output, outcome) in done {
            outcome.inspect(|&outcome| self.tally.count(outcome));
            if size_of::<W::Output>() > 0 {
                self.outputs.push((number, output));
            }
        }
    }

    /// Where the first job is whose number is at least this.
    pub(super) fn position(&self, number: u64) -> usize {
        self.jobs.partition_point(|&(other, _)| other < number)
    }

    pub(super) fn find(&self, number: u64) -> Option<usize> {
        (self.jobs.binary_search_by_key(&number, |entry| entry.0)).ok()
    }

    /// Takes out the entry at `index`, and returns it unless it is a tombstone. The job is claimed if it `runs`.
    pub(super) fn remove(&mut self, index: usize, runs: bool) -> Option<Entry<W>> {
        let mut entry = self.jobs.remove(index)?;
        let is_live = W::with_handle(&mut entry.1).is_none_or(|task| match runs {
            true => task.claim(Phase::Queued),
            false => task.release(),
        });
        self.tombstones -= usize::from(!is_live);
        is_live.then_some(entry)
    }

    /// Claims the next job, from a share if there is no other.
    pub(super) fn claim_next(&mut self) -> Option<Entry<W>> {
        while !self.jobs.is_empty() || self.recall(|_| true) {
            if let Some(entry) = self.remove(0, true) {
                return Some(entry);
            }
        }
        None
    }

    pub(super) fn drain(&mut self) -> Vec<Entry<W>> {
        self.recall_all();
        Vec::from_iter((0..self.jobs.len()).filter_map(|_| self.remove(0, false)))
    }

    /// A job has become a tombstone. One sweep removes them all when they outnumber the live jobs.
    pub(super) fn count_tombstone(&mut self) {
        self.tombstones += 1;
        if self.tombstones > self.len() {
            (self.jobs)
                .retain_mut(|(_, job)| W::with_handle(job).is_none_or(|task| task.is_live()));
            self.tombstones = 0;
        }
    }

    /// Lends `share`, with up to `most` of the next jobs, and returns their number.
    pub(super) fn lend(&mut self, share: &Share<W>, most: usize) -> usize {
        let has_handle = |(_, job): &mut Entry<W>| W::with_handle(job).is_some();
        let count = self.jobs.iter_mut().take(most).position(has_handle);
        let mut own = share.lock();
        own.jobs.extend(self.jobs.drain(..count.unwrap_or(most)));
        own.is_lent = true;
        self.lent.push_back(Arc::clone(share));
        own.jobs.len()
    }

    /// Takes back the first share that is `wanted`, and says whether there was one.
    pub(super) fn recall(&mut self, wanted: impl Fn(&Share<W>) -> bool) -> bool {
        let index = self.lent.iter().position(wanted);
        let Some(share) = index.and_then(|index| self.lent.remove(index)) else {
            return false;
        };
        let mut share = share.lock();
        share.is_lent = false;
        while let Some(entry) = share.jobs.pop_back() {
            self.jobs.insert(self.position(entry.0), entry);
        }
        self.outputs.append(&mut share.outputs);
        self.tally.absorb(&mut share.tally);
        true
    }

    pub(super) fn recall_all(&mut self) {
        while self.recall(|_| true) {}
    }
}
