//! A group's jobs that have not started, and the outputs that its owner has not taken.
//!
//! One lock for every job would make tiny jobs slow. So a runner may borrow a *share*: a short list under a
//! lock of its own, for its next jobs, the jobs that those spawn, and their outputs. A share is only a
//! cache. Whoever needs exact numbers, or finds no job, recalls it.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::Work;
use crate::queue::Tally;
use crate::sync::Mutex;
use crate::task::Phase;

/// The most jobs in a share. All of its slots count against the bound while it is lent.
pub(super) const SHARE_LEN: usize = 64;
/// The number of a job that another job has spawned. Those start first, newest first, so that a tree of jobs
/// takes memory for its depth only. All other jobs are numbered from 1, in the order in which they came.
pub(super) const SPAWNED: u64 = 0;

pub(super) struct Lists<W: Work> {
    /// Sorted by number.
    pub(super) jobs: VecDeque<(u64, W::Job)>,
    pub(super) outputs: Vec<(u64, W::Output)>,
    /// Jobs that have ended, and that the pool's stats do not have yet.
    pub(super) tally: Tally,
}

impl<W: Work> Default for Lists<W> {
    fn default() -> Self {
        Self {
            jobs: VecDeque::new(),
            outputs: Vec::new(),
            tally: Tally::default(),
        }
    }
}

impl<W: Work> Lists<W> {
    #[inline]
    pub(super) fn add_output(&mut self, number: u64, output: W::Output) {
        if size_of::<W::Output>() > 0 {
            self.outputs.push((number, output));
        }
    }
}

/// It has no job with a handle, so those change their phase only under the group's lock.
pub(super) struct Share<W: Work> {
    pub(super) is_lent: bool,
    pub(super) lists: Lists<W>,
}

pub(super) type OwnShare<W> = Arc<Mutex<Share<W>>>;

pub(super) struct Backlog<W: Work> {
    pub(super) lists: Lists<W>,
    /// Entries of jobs that their handles have cancelled or run.
    tombstones: usize,
    last_number: u64,
    lent: VecDeque<OwnShare<W>>,
}

impl<W: Work> Default for Backlog<W> {
    fn default() -> Self {
        Self {
            lists: Lists::default(),
            tombstones: 0,
            last_number: 0,
            lent: VecDeque::new(),
        }
    }
}

fn is_live<W: Work>((_, job): &mut (u64, W::Job)) -> bool {
    W::with_handle(job).is_none_or(|task| task.is_live())
}

impl<W: Work> Backlog<W> {
    /// The jobs that are not in a share.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.lists.jobs.len() - self.tombstones
    }

    /// As `len`, with every slot of the shares.
    #[inline]
    pub(super) fn slots(&self) -> usize {
        self.len() + self.lent.len() * SHARE_LEN
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// Follows a job's refusal, so that a group with one submitter has no gaps in its numbers.
    pub(super) fn return_number(&mut self, number: u64) {
        self.last_number -= u64::from(number == self.last_number);
    }

    #[inline]
    pub(super) fn add(&mut self, number: u64, mut job: W::Job) {
        W::with_handle(&mut job).map(|task| task.set_queued(true));
        match number {
            SPAWNED => self.lists.jobs.push_front((number, job)),
            _ => self.lists.jobs.push_back((number, job)),
        }
    }

    /// Where the first job is whose number is at least this.
    pub(super) fn position(&self, number: u64) -> usize {
        self.lists
            .jobs
            .partition_point(|&(other, _)| other < number)
    }

    pub(super) fn find(&self, number: u64) -> Option<usize> {
        Some(self.position(number)).filter(|&index| {
            self.lists
                .jobs
                .get(index)
                .is_some_and(|job| job.0 == number)
        })
    }

    /// Takes out the entry at `index`, and returns it unless it is a tombstone. The job is claimed if it `runs`.
    pub(super) fn remove(&mut self, index: usize, runs: bool) -> Option<(u64, W::Job)> {
        let mut entry = self.lists.jobs.remove(index)?;
        let is_live = W::with_handle(&mut entry.1).is_none_or(|task| match runs {
            true => task.claim(Phase::Queued),
            false => task.set_queued(false),
        });
        self.tombstones -= usize::from(!is_live);
        is_live.then_some(entry)
    }

    /// Claims the next job, from a share if there is no other.
    pub(super) fn claim_next(&mut self) -> Option<(u64, W::Job)> {
        while !self.lists.jobs.is_empty() || self.recall_one() {
            if let Some(entry) = self.remove(0, true) {
                return Some(entry);
            }
        }
        None
    }

    pub(super) fn drain(&mut self) -> Vec<(u64, W::Job)> {
        self.recall_all();
        (0..self.lists.jobs.len())
            .filter_map(|_| self.remove(0, false))
            .collect()
    }

    /// A job has become a tombstone. One sweep removes them all when they outnumber the live jobs.
    pub(super) fn count_tombstone(&mut self) {
        self.tombstones += 1;
        if self.tombstones > self.len() {
            self.lists.jobs.retain_mut(is_live::<W>);
            self.tombstones = 0;
        }
    }

    /// Lends `share`, with up to `most` of the next jobs.
    pub(super) fn lend(&mut self, share: &OwnShare<W>, most: usize) {
        let jobs = &mut self.lists.jobs;
        let plain = jobs
            .iter_mut()
            .take(most)
            .map_while(|(_, job)| W::with_handle(job).is_none().then_some(()));
        let count = plain.count();
        let mut own = share.lock();
        own.lists.jobs.extend(jobs.drain(..count));
        own.is_lent = true;
        self.lent.push_back(Arc::clone(share));
    }

    pub(super) fn recall(&mut self, share: &OwnShare<W>) {
        if let Some(index) = self.lent.iter().position(|lent| Arc::ptr_eq(lent, share)) {
            self.lent.swap(0, index);
            self.recall_one();
        }
    }

    pub(super) fn recall_all(&mut self) {
        while self.recall_one() {}
    }

    fn recall_one(&mut self) -> bool {
        let Some(share) = self.lent.pop_front() else {
            return false;
        };
        let mut share = share.lock();
        share.is_lent = false;
        while let Some(entry) = share.lists.jobs.pop_back() {
            self.lists.jobs.insert(self.position(entry.0), entry);
        }
        self.lists.outputs.append(&mut share.lists.outputs);
        self.lists.tally.absorb(&mut share.lists.tally);
        true
    }

    /// Fetches the shares' outputs and tallies, and leaves them lent. Returns how many jobs they have.
    pub(super) fn collect(&mut self) -> usize {
        let fetch = |share: &OwnShare<W>| {
            let lists = &mut share.lock().lists;
            self.lists.outputs.append(&mut lists.outputs);
            self.lists.tally.absorb(&mut lists.tally);
            lists.jobs.len()
        };
        self.lent.iter().map(fetch).sum()
    }

    /// Gives back the memory of a burst that is over.
    pub(super) fn shrink(&mut self) {
        if self.lists.jobs.is_empty() && self.lists.jobs.capacity() > 16 * SHARE_LEN {
            mem::take(&mut self.lists.jobs);
        }
    }
}
