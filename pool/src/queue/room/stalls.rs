//! The workers that wait inside a call to their own pool, and who of them ends a gridlock.
//!
//! In a gridlock every worker waits, for room or for a task. One that waits for room may then go beyond the
//! bound, and one that waits for any of several tasks may run one. The worker that is awake does so, which
//! costs no switch of threads, but only so often in a row. Then the one that has waited longest does.

use std::collections::{BTreeMap, BTreeSet};

use super::line::{Turn, Waiter};
use crate::queue::{Locked, TaskQueue};
use crate::sync::{Parker, Unparker, Wake, tell};
use crate::task::context::thread_key;

const MOST_IN_A_ROW: u32 = 256;

/// Both maps are by the key of the worker's thread.
#[derive(Default)]
pub(in crate::queue) struct Stalls {
    /// The waits for room that have no deadline. With futures, a worker may have several.
    blocked: BTreeMap<usize, BTreeSet<Turn>>,
    /// The waits for a task. One has a turn if its worker could go on without that task.
    joiners: BTreeMap<usize, (Unparker, Option<Turn>)>,
    in_a_row: u32,
}

impl Stalls {
    /// How many of the pool's `workers` wait for room, and how many others for a task.
    pub(in crate::queue) fn count(&self, workers: usize) -> (usize, usize) {
        let (blocked, joining) = (self.blocked.len(), self.joiners.len());
        if blocked + joining < workers {
            return (blocked, joining);
        }
        let still_waits = |(thread, (joiner, _)): &(_, &(Unparker, _))| {
            !joiner.is_woken() && !self.blocked.contains_key(*thread)
        };
        (blocked, self.joiners.iter().filter(still_waits).count())
    }

    fn unblock(&mut self, thread: usize, turn: Turn) {
        let turns = self.blocked.get_mut(&thread);
        if turns.is_some_and(|turns| turns.remove(&turn) && turns.is_empty()) {
            self.blocked.remove(&thread);
        }
    }

    /// The oldest wait that could end a gridlock, and its thread.
    fn oldest(&self) -> Option<(Turn, usize)> {
        let blocked = self.blocked.iter();
        let blocked = blocked.filter_map(|(&thread, turns)| Some((*turns.first()?, thread)));
        let joiners = (self.joiners.iter()).filter_map(|(&thread, it)| Some((it.1?, thread)));
        blocked.chain(joiners).min()
    }
}

impl TaskQueue {
    pub(crate) fn end_join(&self) {
        self.tail.lock.lock().stalls.joiners.remove(&thread_key());
        tell!(trace(Trace::Resume));
    }
}

impl Locked<'_> {
    /// Counts this worker, which is about to park until a task of the pool ends. It says whether the worker,
    /// which `can_go_on`, must end a gridlock instead. Either way `end_join` follows.
    pub(crate) fn begin_join(&mut self, parker: &Parker, can_go_on: bool) -> bool {
        let turn = can_go_on.then(|| self.tail.line.next_turn());
        tell!(trace(Trace::Park));
        let joiner = (parker.unparker(), turn);
        self.tail.stalls.joiners.insert(thread_key(), joiner);
        !self.is_one_woken() && self.resolve_gridlock(turn)
    }

    /// Whether a worker that waits only for room has been woken. Its next look ends the gridlock, if there is one.
    fn is_one_woken(&self) -> bool {
        let (stalls, parked) = (&self.tail.stalls, &self.tail.line.parked);
        let is_parked = |turn| parked.iter().any(|list| list.contains_key(turn));
        stalls.blocked.iter().any(|(thread, turns)| {
            !stalls.joiners.contains_key(thread) && !turns.iter().any(is_parked)
        })
    }

    /// Counts this worker as waiting for room.
    pub(super) fn block(&mut self, waiter: &mut Waiter, turn: Turn) {
        let thread = *waiter.blocks.insert(thread_key());
        let turns = self.tail.stalls.blocked.entry(thread).or_default();
        turns.insert(turn);
    }

    pub(crate) fn unblock(&mut self, waiter: &mut Waiter) {
        if let Some((thread, turn)) = waiter.blocks.take().zip(waiter.turn) {
            self.tail.stalls.unblock(thread, turn);
        }
    }

    /// Ends a gridlock, if there is one. Says whether the `awake` waiter does that; otherwise it wakes another.
    pub(super) fn resolve_gridlock(&mut self, awake: Option<Turn>) -> bool {
        loop {
            let (workers, stalls) = (self.queue.control.workers(), &mut self.tail.stalls);
            let (blocked, joining) = stalls.count(workers);
            let is_gridlocked = blocked + joining >= workers;
            if is_gridlocked && awake.is_some() && stalls.in_a_row < MOST_IN_A_ROW {
                stalls.in_a_row += 1;
                return true;
            }
            let Some((oldest, thread)) = is_gridlocked.then(|| stalls.oldest()).flatten() else {
                return false;
            };
            stalls.in_a_row = 0;
            if awake == Some(oldest) {
                return true;
            }
            if let Some((joiner, turn)) = stalls.joiners.get(&thread)
                && *turn == Some(oldest)
            {
                self.wakeups.add([Wake::Thread(joiner.clone())]);
                return false;
            }
            // It may be a future that nobody polls, so it is not counted until it looks again. If its
            // worker also waits for something else, the gridlock is still there.
            stalls.unblock(thread, oldest);
            self.wake(Some(oldest));
        }
    }
}
