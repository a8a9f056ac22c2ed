//! The workers that wait inside a call to their own pool, and who of them ends a gridlock.
//!
//! In a gridlock every worker waits, for room or for a task. One that waits for room may then go beyond the
//! bound, and one that waits for any of several tasks may run one. The worker that is awake does so, which
//! costs no switch of threads, but only so often in a row. Then the one that has waited longest does.

use std::collections::{BTreeMap, BTreeSet};

use super::line::{Line, Turn};
use crate::sync::Unparker;
use crate::sync::wait::{Wake, Wakeups};

const MOST_IN_A_ROW: u32 = 256;

/// Both maps are by the key of the worker's thread.
#[derive(Default)]
pub(in crate::queue) struct Stalls {
    /// The waits for room that have no deadline. With futures, a worker may have several.
    blocked: BTreeMap<usize, BTreeSet<Turn>>,
    joiners: BTreeMap<usize, Joiner>,
    in_a_row: u32,
}

pub(super) struct Joiner {
    pub(super) turn: Turn,
    pub(super) unparker: Unparker,
    pub(super) can_go_on: bool,
}

impl Stalls {
    /// How many of the pool's `workers` wait for room, and how many others for a task.
    pub(in crate::queue) fn count(&self, workers: usize) -> (usize, usize) {
        let (blocked, joining) = (self.blocked.len(), self.joiners.len());
        if blocked + joining < workers {
            return (blocked, joining);
        }
        let still_waits = |(thread, joiner): &(&usize, &Joiner)| {
            !joiner.unparker.is_woken() && !self.blocked.contains_key(thread)
        };
        (blocked, self.joiners.iter().filter(still_waits).count())
    }

    /// Whether a worker that waits only for room has been woken. Its next look ends the gridlock, if there is one.
    pub(super) fn is_one_woken(&self, line: &Line) -> bool {
        self.blocked.iter().any(|(thread, turns)| {
            !self.joiners.contains_key(thread) && !turns.iter().any(|&turn| line.is_parked(turn))
        })
    }

    pub(super) fn block(&mut self, thread: usize, turn: Turn) {
        self.blocked.entry(thread).or_default().insert(turn);
    }

    pub(super) fn unblock(&mut self, thread: usize, turn: Turn) {
        if (self.blocked.get_mut(&thread))
            .is_some_and(|turns| turns.remove(&turn) && turns.is_empty())
        {
            self.blocked.remove(&thread);
        }
    }

    pub(super) fn set_joiner(&mut self, thread: usize, joiner: Option<Joiner>) {
        match joiner {
            Some(joiner) => self.joiners.insert(thread, joiner),
            None => self.joiners.remove(&thread),
        };
    }

    /// Ends a gridlock, if there is one. Says whether the `awake` waiter does that; otherwise it wakes another.
    pub(super) fn resolve(
        &mut self,
        workers: usize,
        awake: Option<Turn>,
        line: &mut Line,
        wakeups: &mut Wakeups,
    ) -> bool {
        loop {
            let (blocked, joining) = self.count(workers);
            if blocked + joining < workers {
                return false;
            }
            if awake.is_some() && self.in_a_row < MOST_IN_A_ROW {
                self.in_a_row += 1;
                return true;
            }
            let Some((oldest, thread)) = self.oldest() else {
                return false;
            };
            self.in_a_row = 0;
            if awake == Some(oldest) {
                return true;
            }
            if let Some(joiner) = self
                .joiners
                .get(&thread)
                .filter(|joiner| joiner.turn == oldest)
            {
                wakeups.add(Some(Wake::Thread(joiner.unparker.clone())));
                return false;
            }
            // It may be a future that nobody polls, so it is not counted until it looks again. If its
            // worker also waits for something else, the gridlock is still there.
            self.unblock(thread, oldest);
            line.wake(oldest, wakeups);
        }
    }

    /// The oldest wait that could end a gridlock, and its thread.
    fn oldest(&self) -> Option<(Turn, usize)> {
        let blocked =
            (self.blocked.iter()).filter_map(|(&thread, turns)| Some((*turns.first()?, thread)));
        let joiners = self.joiners.iter().filter(|(_, joiner)| joiner.can_go_on);
        blocked
            .chain(joiners.map(|(&thread, joiner)| (joiner.turn, thread)))
            .min()
    }
}
