//! Who waits for room, in which order, and who of them is parked.

use std::collections::{BTreeMap, BTreeSet};

use ctlpool_core::Until;

use super::stretch::Stretch;
use crate::sync::{Instant, Wake};

/// Strict order would cost a wake-up for every task, so newcomers may pass the first waiter this often.
const MOST_PASSES: u32 = 1000;

/// Numbers the waits in the order in which they began.
pub(super) type Turn = u64;

/// The parked submitters are on four lists, by their `Until` and by whether they may use extra room.
pub(super) type Lists = &'static [usize];
pub(super) const ALL: Lists = &[0, 1, 2, 3];
pub(super) const WITHOUT_DEADLINE: Lists = &[1, 3];
pub(super) const UNTIL_BELOW_MAX: Lists = &[0, 1];
pub(super) const UNTIL_NO_WORKERS: Lists = &[2, 3];

/// One submitting call. Once it has waited, it keeps its turn until it ends.
#[derive(Default)]
pub(crate) struct Waiter {
    pub(crate) turn: Option<Turn>,
    /// The worker's thread that `Stalls` counts as blocked for this call.
    pub(crate) blocks: Option<usize>,
}

#[derive(Default)]
pub(in crate::queue) struct Line {
    /// Calls that have waited and not ended.
    pub(in crate::queue) submitters: usize,
    last_turn: Turn,
    /// Those calls that a slot may be reserved for, parked or not.
    order: BTreeSet<Turn>,
    pub(super) parked: [BTreeMap<Turn, Wake>; 4],
    /// How often the first waiter has been passed, and when its reservation lapses.
    passes: u32,
    pub(super) lapses_at: Option<Instant>,
    /// Under a chosen bound this is false, and `stretch` stays at its default.
    pub(in crate::queue) is_elastic: bool,
    pub(in crate::queue) stretch: Stretch,
    /// Whether a patrol has been asked for, and when an idle worker must make it for want of a timer.
    pub(super) expects_patrol: bool,
    pub(in crate::queue) workers_patrol: Instant,
    /// How many waiters the last patrol woke, and how many have since looked and found no room.
    pub(super) batch: usize,
    pub(super) turned_away: usize,
}

impl Line {
    pub(in crate::queue) fn parked(&self) -> usize {
        self.parked.iter().map(BTreeMap::len).sum()
    }

    pub(super) fn next_turn(&mut self) -> Turn {
        self.last_turn += 1;
        self.last_turn
    }

    /// Begins a look for room, and returns the call's turn.
    pub(super) fn enter(&mut self, waiter: &mut Waiter) -> Turn {
        self.submitters += usize::from(waiter.turn.is_none());
        let turn = *waiter.turn.get_or_insert_with(|| self.next_turn());
        if self.order.insert(turn) && self.is_first(waiter) {
            (self.passes, self.lapses_at) = (0, None);
        }
        turn
    }

    /// Ends a look that has found no answer.
    pub(super) fn park(&mut self, turn: Turn, until: Until, has_deadline: bool, wake: Wake) {
        let list = 2 * usize::from(until == Until::NoWorkers) + usize::from(!has_deadline);
        self.parked[list].insert(turn, wake);
        self.turned_away += 1;
    }

    pub(super) fn unpark(&mut self, turn: Turn) -> Option<Wake> {
        self.parked.iter_mut().find_map(|list| list.remove(&turn))
    }

    pub(super) fn oldest(&self, lists: Lists) -> Option<Turn> {
        let first_of = |&list: &usize| self.parked[list].keys().next().copied();
        lists.iter().filter_map(first_of).min()
    }

    /// Ends the call. Returns its waker, if that is unused.
    pub(super) fn leave(&mut self, waiter: &mut Waiter) -> Option<Wake> {
        if self.is_first(waiter) {
            self.pass_over_first();
        }
        let turn = waiter.turn.take()?;
        self.submitters -= 1;
        self.stretch.due.take_if(|_| self.submitters == 0);
        self.order.remove(&turn);
        self.unpark(turn)
    }

    pub(super) fn is_first(&self, waiter: &Waiter) -> bool {
        waiter.turn == self.order.first().copied()
    }

    pub(in crate::queue) fn slot_taken_by(&mut self, waiter: &Waiter) {
        if !self.order.is_empty() && !self.is_first(waiter) {
            self.passes = self.passes.saturating_add(1);
        }
    }

    /// Whether the next free slot is the first waiter's.
    pub(super) fn is_first_overdue(&self) -> bool {
        self.passes >= MOST_PASSES
    }

    /// The first waiter has its turn again if it comes back.
    pub(super) fn pass_over_first(&mut self) {
        self.order.pop_first();
        (self.passes, self.lapses_at) = (0, None);
    }

    /// `NEVER` for a chosen bound.
    pub(super) fn next_stretch(&mut self) -> Instant {
        match self.is_elastic {
            true => self.stretch.next(),
            false => Instant::NEVER,
        }
    }
}
