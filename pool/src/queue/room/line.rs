//! Who waits for room, in which order, and who of them is parked.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::task::Waker;
use std::time::Duration;

use ctlpool_core::{Elastic, Until};

use crate::sync::Instant;
use crate::sync::wait::{Wake, Wakeups};

/// Strict order would cost a wake-up for every task, so newcomers may pass the first waiter this often.
pub(super) const MOST_PASSES: u32 = 1000;
/// Then a free slot is reserved for that waiter, but only this long: it may be a future that nobody polls.
const RESERVATION: Duration = Duration::from_millis(100);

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
    pub(super) turn: Option<Turn>,
    /// The worker's thread that `Stalls` counts as blocked for this call.
    pub(super) blocks: Option<usize>,
}

impl Waiter {
    #[inline(always)]
    pub(crate) fn has_waited(&self) -> bool {
        self.turn.is_some()
    }
}

pub(in crate::queue) struct Line {
    /// Calls that have waited and not ended.
    pub(in crate::queue) submitters: usize,
    last_turn: Turn,
    /// Those calls that a slot may be reserved for, parked or not.
    order: BTreeSet<Turn>,
    parked: [BTreeMap<Turn, Wake>; 4],
    /// How often the first waiter has been passed, and when its reservation lapses.
    passes: u32,
    lapses_at: Option<Instant>,
    /// `None` for a chosen bound.
    pub(in crate::queue) elastic: Option<Elastic>,
    /// When the queue stretches, unless room comes first.
    pub(super) stretches_at: Option<Instant>,
    /// Asks the pool for a patrol.
    alarm: Waker,
    pub(super) patrol: Option<Patrol>,
}

/// A patrol that has been asked for.
#[derive(Clone, Copy, Default)]
pub(super) struct Patrol {
    /// How many waiters the last patrol was allowed to wake.
    pub(super) batch: usize,
    /// How many have looked since, and found no room.
    pub(super) turned_away: usize,
}

impl Line {
    pub(in crate::queue) fn new(alarm: Waker) -> Self {
        Self {
            submitters: 0,
            last_turn: 0,
            order: BTreeSet::new(),
            parked: Default::default(),
            passes: 0,
            lapses_at: None,
            elastic: None,
            stretches_at: None,
            alarm,
            patrol: None,
        }
    }

    #[inline(always)]
    pub(in crate::queue) fn is_empty(&self) -> bool {
        self.submitters == 0
    }

    #[inline]
    pub(in crate::queue) fn parked(&self) -> usize {
        self.parked.iter().map(BTreeMap::len).sum()
    }

    pub(super) fn is_parked(&self, turn: Turn) -> bool {
        self.parked.iter().any(|list| list.contains_key(&turn))
    }

    pub(super) fn next_turn(&mut self) -> Turn {
        self.last_turn += 1;
        self.last_turn
    }

    /// Begins a look for room. Returns the call's turn, and the waker from its last look if that is unused.
    pub(super) fn enter(&mut self, waiter: &mut Waiter) -> (Turn, Option<Wake>) {
        let turn = *waiter.turn.get_or_insert_with(|| {
            self.submitters += 1;
            self.next_turn()
        });
        if self.order.insert(turn) && self.is_first(waiter) {
            self.begin_count();
        }
        (turn, self.unpark(turn))
    }

    /// Ends a look that has found no answer.
    pub(super) fn park(&mut self, turn: Turn, until: Until, has_deadline: bool, wake: Wake) {
        let list = 2 * usize::from(until == Until::NoWorkers) + usize::from(!has_deadline);
        self.parked[list].insert(turn, wake);
        if let Some(patrol) = &mut self.patrol {
            patrol.turned_away += 1;
        }
    }

    /// Ends the call. Returns its waker, if that is unused.
    pub(super) fn leave(&mut self, waiter: &mut Waiter) -> Option<Wake> {
        if self.is_first(waiter) {
            self.begin_count();
        }
        let turn = waiter.turn.take()?;
        self.submitters -= 1;
        self.stretches_at.take_if(|_| self.submitters == 0);
        self.order.remove(&turn);
        self.unpark(turn)
    }

    pub(super) fn is_first(&self, waiter: &Waiter) -> bool {
        waiter.turn == self.order.first().copied()
    }

    fn begin_count(&mut self) {
        (self.passes, self.lapses_at) = (0, None);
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

    /// Whether the reservation of a free slot lasts. Its time runs from the first such call.
    pub(super) fn keeps_reservation(&mut self) -> bool {
        let lapses_at = self
            .lapses_at
            .get_or_insert_with(|| Instant::after(RESERVATION));
        !lapses_at.has_passed()
    }

    /// The first waiter has not come for its slot. It has its turn again if it does come.
    pub(super) fn pass_over_first(&mut self) {
        self.order.pop_first();
        self.begin_count();
    }

    /// The time at which an elastic queue stretches, which this sets if it must. `NEVER` for a chosen bound.
    pub(super) fn next_stretch(&mut self) -> Instant {
        let set = |elastic: Elastic| {
            *(self.stretches_at).get_or_insert_with(|| Instant::after(elastic.next_wait()))
        };
        self.elastic.map_or(Instant::NEVER, set)
    }

    pub(super) fn stretch_if_due(&mut self) {
        if self
            .stretches_at
            .take_if(|time| time.has_passed())
            .is_some()
        {
            self.elastic.iter_mut().for_each(Elastic::stretch);
        }
    }

    pub(super) fn oldest(&self, lists: Lists) -> Option<Turn> {
        let firsts = lists
            .iter()
            .filter_map(|&list| self.parked[list].keys().next());
        firsts.min().copied()
    }

    pub(super) fn wake_oldest(&mut self, lists: Lists, wakeups: &mut Wakeups) -> bool {
        self.oldest(lists)
            .is_some_and(|turn| self.wake(turn, wakeups))
    }

    pub(in crate::queue) fn wake_all(&mut self, wakeups: &mut Wakeups) {
        let parked = mem::take(&mut self.parked).into_iter().flatten();
        parked.for_each(|(_, wake)| wakeups.add(Some(wake)));
    }

    pub(super) fn wake(&mut self, turn: Turn, wakeups: &mut Wakeups) -> bool {
        let Some(wake) = self.unpark(turn) else {
            return false;
        };
        let may_be_lost = matches!(wake, Wake::Future(_));
        wakeups.add(Some(wake));
        if may_be_lost && self.parked() > 0 {
            self.ask_for_patrol(Patrol::default(), wakeups);
        }
        true
    }

    fn unpark(&mut self, turn: Turn) -> Option<Wake> {
        self.parked.iter_mut().find_map(|list| list.remove(&turn))
    }

    pub(super) fn ask_for_patrol(&mut self, patrol: Patrol, wakeups: &mut Wakeups) {
        if self.patrol.is_none() {
            self.patrol = Some(patrol);
            wakeups.add(Some(Wake::Future(self.alarm.clone())));
        }
    }
}
