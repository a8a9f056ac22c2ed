//! Who holds which lock, and who waits on which condition variable.

use super::{Execution, Key, Line, Wait};
use crate::search::Strategy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Mutex,
    Read,
    Write,
}

/// One way of holding one lock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    pub key: Key,
    pub made: Line,
    pub access: Access,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Hold {
    pub claim: Claim,
    pub thread: usize,
    pub at: Option<Line>,
}

impl Execution {
    pub fn holders(&self, lock: Key) -> impl Iterator<Item = &Hold> {
        self.holds.iter().filter(move |hold| hold.claim.key == lock)
    }

    /// A writer that waits for `lock`.
    pub fn waiting_writer(&self, lock: Key) -> Option<usize> {
        self.live.iter().copied().find(|&thread| {
            matches!(self.threads[thread].wait,
                Wait::Lock(claim) if claim.key == lock && claim.access == Access::Write)
        })
    }

    /// A waiting writer keeps new readers from joining others, as on Linux, macOS and Windows.
    pub fn is_free(&self, claim: Claim) -> bool {
        self.holders(claim.key).next().is_none_or(|hold| {
            (claim.access, hold.claim.access) == (Access::Read, Access::Read)
                && self.waiting_writer(claim.key).is_none()
        })
    }

    /// Gives the lock to the running thread, if it is free.
    pub fn acquire(&mut self, claim: Claim) -> bool {
        let free = self.is_free(claim);
        if free {
            let (thread, at) = (self.running, self.me().step.at);
            self.holds.push(Hold { claim, thread, at });
            self.me().wait = Wait::Nothing;
        }
        free
    }

    pub fn release(&mut self, lock: Key) {
        let mine = |hold: &Hold| hold.claim.key == lock && hold.thread == self.running;
        if let Some(position) = self.holds.iter().rposition(mine) {
            self.holds.remove(position);
        }
    }

    /// Notifies all threads that wait on `condvar`, or one that the strategy picks.
    pub fn notify(&mut self, strategy: &mut dyn Strategy, condvar: Key, all: bool) {
        let waiter = |&thread: &usize| match self.threads[thread].wait {
            Wait::Condvar { key, lock, .. } if key == condvar => Some((thread, lock)),
            _ => None,
        };
        let mut waiters: Vec<_> = self.live.iter().filter_map(waiter).collect();
        if !all && waiters.len() > 1 {
            waiters = vec![waiters[self.choose_value(strategy, waiters.len())]];
        }
        for (thread, lock) in waiters {
            self.threads[thread].wait = Wait::Lock(lock);
            self.threads[thread].deadline = None;
        }
    }

    /// Wakes the threads that wait for a change to `object`.
    pub fn changed(&mut self, object: Key) {
        for &thread in &self.live {
            let wait = &mut self.threads[thread].wait;
            if matches!(*wait, Wait::Change { key, .. } if key == object) {
                *wait = Wait::Nothing;
            }
        }
    }
}
