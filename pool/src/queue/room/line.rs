//! Who waits for room, in which order, and who of them is parked.

use std::collections::{BTreeMap, BTreeSet};
use std::task::Waker;

use ctlpool_core::{Gridlock, Standstill, Turns, Until};

use super::Request;
use crate::sync::Instant;
use crate::sync::wait::{Wake, Wakeups};

/// With no timer for a patrol, up to so many waiters are all woken instead. With more, the wake-ups
/// would grow with the square of their number, so the patrol is left to idle workers.
const FEW_WAITERS: usize = 64;

/// Says whether a joined task is still running. It takes no lock, and runs no user code.
pub(crate) type IsRunning = Box<dyn Fn() -> bool + Send>;

/// Numbers the submitters in the order in which they began to wait.
type Turn = u64;

/// One submitting call. Once it has waited, it keeps its turn until it ends.
#[derive(Default)]
pub(crate) struct Waiter(Option<Turn>);

impl Waiter {
    #[inline(always)]
    pub(crate) fn has_waited(&self) -> bool {
        self.0.is_some()
    }
}

pub(in crate::queue) struct Room {
    last_turn: Turn,
    /// Calls that have waited and not ended.
    submitters: usize,
    /// Those of them that a slot may be held for, parked or not.
    line: BTreeSet<Turn>,
    /// Those that are parked, in a list for each `Until`: what ends their wait, besides room.
    until_below_max: BTreeMap<Turn, Wake>,
    until_no_workers: BTreeMap<Turn, Wake>,
    /// Those in the core's `WaitOrExceed`, each with its thread if that holds a permit.
    insiders: BTreeMap<Turn, Option<usize>>,
    /// How many waits each of those threads has. With futures, it may have several.
    blocked: BTreeMap<usize, usize>,
    /// Workers that are parked in a join of one of the pool's tasks, by thread.
    joiners: BTreeMap<usize, IsRunning>,
    gridlock: Gridlock,
    pub(super) turns: Turns,
    pub(super) standstill: Standstill,
    alarm: Waker,
    patrol: Option<Patrol>,
}

/// A patrol that has been asked for.
#[derive(Clone, Copy, Default)]
struct Patrol {
    /// How many waiters the last patrol was allowed to wake.
    batch: usize,
    /// How many have looked since, and found no room.
    turned_away: usize,
    is_left_to_workers: bool,
}

impl Room {
    pub(in crate::queue) fn new(alarm: Waker) -> Self {
        Self {
            last_turn: 0,
            submitters: 0,
            line: BTreeSet::new(),
            until_below_max: BTreeMap::new(),
            until_no_workers: BTreeMap::new(),
            insiders: BTreeMap::new(),
            blocked: BTreeMap::new(),
            joiners: BTreeMap::new(),
            gridlock: Gridlock::default(),
            turns: Turns::default(),
            standstill: Standstill::new(),
            alarm,
            patrol: None,
        }
    }

    pub(in crate::queue) fn submitters(&self) -> usize {
        self.submitters
    }

    /// How many of the pool's `workers` wait for room, or for those who do.
    pub(in crate::queue) fn blocked_workers(&self, workers: usize) -> usize {
        Gridlock::blocked_workers(workers, self.blocked.len(), self.joiners.len(), || {
            self.joiners.values().all(|is_running| is_running())
        })
    }

    /// Returns what was set before.
    pub(super) fn set_joiner(
        &mut self,
        thread: usize,
        joins: Option<IsRunning>,
    ) -> Option<IsRunning> {
        match joins {
            Some(is_running) => self.joiners.insert(thread, is_running),
            None => self.joiners.remove(&thread),
        }
    }

    /// Whether a push concerns nobody here.
    #[inline(always)]
    pub(in crate::queue) fn is_vacant(&self) -> bool {
        self.submitters == 0 && !self.standstill.has_extra_room()
    }

    /// Whether a pop concerns anybody here.
    #[inline]
    pub(in crate::queue) fn watches_pops(&self) -> bool {
        self.any_parked() || self.watches_pace() || self.turns.is_due()
    }

    #[inline]
    fn any_parked(&self) -> bool {
        !(self.until_below_max.is_empty() && self.until_no_workers.is_empty())
    }

    #[inline]
    fn watches_pace(&self) -> bool {
        !self.insiders.is_empty() || self.standstill.awaits_move()
    }

    pub(super) fn note_move(&mut self) {
        if self.watches_pace() {
            self.standstill.moved(Instant::now().since_origin());
        }
    }

    pub(super) fn is_first(&self, waiter: &Waiter) -> bool {
        waiter.0 == self.line.first().copied()
    }

    /// A push has used a slot within the bound.
    pub(in crate::queue) fn slot_taken_by(&mut self, waiter: &Waiter) {
        self.standstill.lapse();
        if !self.line.is_empty() && !self.is_first(waiter) {
            self.turns.overtake();
        }
    }

    /// Begins a look for room. Returns the waker from the last one, if that is unused.
    pub(super) fn enter(&mut self, waiter: &mut Waiter, request: &Request<'_>) -> Option<Wake> {
        let turn = *waiter.0.get_or_insert_with(|| {
            self.submitters += 1;
            self.last_turn += 1;
            self.last_turn
        });
        if self.line.insert(turn) && self.is_first(waiter) {
            self.turns = Turns::default();
        }
        if request.insider.is_some() && self.insiders.is_empty() {
            self.standstill.begin_watch(Instant::now().since_origin());
        }
        // A future may have moved to another thread.
        self.end_wait(waiter);
        if let Some(thread) = request.insider {
            let blocks = request.terms.hold_permit().then_some(thread);
            self.insiders.insert(turn, blocks);
            if let Some(thread) = blocks {
                *self.blocked.entry(thread).or_default() += 1;
            }
        }
        self.unpark(turn)
    }

    /// Ends a look that has found no answer.
    pub(super) fn park(
        &mut self,
        waiter: &Waiter,
        until: Until,
        wake: Option<Wake>,
        wakeups: &mut Wakeups,
    ) {
        self.parked(until).extend(waiter.0.zip(wake));
        if let Some(patrol) = &mut self.patrol {
            patrol.turned_away += 1;
        }
        // A slot may be held for another waiter, and only a patrol wakes this one when that lapses.
        if self.turns.is_due() && !self.is_first(waiter) {
            self.ask_for_patrol(wakeups);
        }
    }

    /// Ends a look that has its answer.
    pub(super) fn end_wait(&mut self, waiter: &Waiter) {
        let blocked = waiter
            .0
            .and_then(|turn| self.insiders.remove(&turn))
            .flatten();
        if let Some(thread) = blocked
            && let Some(waits) = self.blocked.remove(&thread).filter(|&waits| waits > 1)
        {
            self.blocked.insert(thread, waits - 1);
        }
    }

    /// Ends the call. Returns its waker, if that is unused.
    pub(super) fn leave(&mut self, waiter: &mut Waiter) -> Option<Wake> {
        self.end_wait(waiter);
        if self.is_first(waiter) {
            self.turns = Turns::default();
        }
        let turn = waiter.0.take()?;
        self.submitters -= 1;
        self.line.remove(&turn);
        self.unpark(turn)
    }

    /// The first waiter has not come for its slot. It has its turn again if it does come.
    pub(super) fn pass_over_first(&mut self) {
        self.line.pop_first();
        self.turns = Turns::default();
    }

    /// Whether a gridlock admits this waiter's task. If not, it wakes the one that it does admit.
    pub(super) fn admits(&mut self, waiter: &Waiter, wakeups: &mut Wakeups) -> bool {
        let oldest = self.oldest_blocked();
        let is_admitted = self.gridlock.admits(oldest == waiter.0);
        if !is_admitted && let Some(oldest) = oldest {
            // The oldest stops counting as blocked until it looks again. It may be a future that is never
            // polled again, which would otherwise make the pool look gridlocked for ever.
            self.wake(oldest, wakeups);
            self.end_wait(&Waiter(Some(oldest)));
        }
        is_admitted
    }

    fn oldest_blocked(&self) -> Option<Turn> {
        let mut insiders = self.insiders.iter();
        insiders.find_map(|(&turn, blocks)| blocks.map(|_| turn))
    }

    pub(super) fn wake_oldest_blocked(&mut self, wakeups: &mut Wakeups) -> bool {
        self.oldest_blocked()
            .is_some_and(|turn| self.wake(turn, wakeups))
    }

    pub(super) fn wake_oldest(&mut self, wakeups: &mut Wakeups) -> bool {
        let firsts = [&self.until_below_max, &self.until_no_workers].map(|list| list.keys().next());
        let oldest = firsts.into_iter().flatten().min().copied();
        oldest.is_some_and(|turn| self.wake(turn, wakeups))
    }

    pub(super) fn wake_one(&mut self, until: Until, wakeups: &mut Wakeups) -> bool {
        let oldest = self.parked(until).keys().next().copied();
        oldest.is_some_and(|turn| self.wake(turn, wakeups))
    }

    pub(super) fn wake_insiders(&mut self, wakeups: &mut Wakeups) {
        for turn in self.insiders.keys().copied().collect::<Vec<Turn>>() {
            wakeups.add(self.unpark(turn));
        }
    }

    pub(in crate::queue) fn wake_all(&mut self, wakeups: &mut Wakeups) {
        for until in [Until::BelowMax, Until::NoWorkers] {
            let parked = std::mem::take(self.parked(until));
            parked
                .into_values()
                .for_each(|wake| wakeups.add(Some(wake)));
        }
    }

    fn wake(&mut self, turn: Turn, wakeups: &mut Wakeups) -> bool {
        let Some(wake) = self.unpark(turn) else {
            return false;
        };
        let may_be_lost = matches!(wake, Wake::Future(_));
        wakeups.add(Some(wake));
        if may_be_lost && self.any_parked() {
            self.ask_for_patrol(wakeups);
        }
        true
    }

    fn unpark(&mut self, turn: Turn) -> Option<Wake> {
        (self.until_below_max.remove(&turn)).or_else(|| self.until_no_workers.remove(&turn))
    }

    fn parked(&mut self, until: Until) -> &mut BTreeMap<Turn, Wake> {
        match until {
            Until::BelowMax => &mut self.until_below_max,
            Until::NoWorkers => &mut self.until_no_workers,
        }
    }

    fn ask_for_patrol(&mut self, wakeups: &mut Wakeups) {
        if self.patrol.is_none() || self.is_patrolled_by_workers() && self.has_few_waiters() {
            self.patrol = Some(Patrol::default());
            wakeups.add(Some(Wake::Future(self.alarm.clone())));
        }
    }

    fn has_few_waiters(&self) -> bool {
        self.until_below_max.len() + self.until_no_workers.len() <= FEW_WAITERS
    }

    /// Leaves the patrol to idle workers if the waiters are many, and says whether it did.
    pub(super) fn leave_patrol_to_workers(&mut self) -> bool {
        let is_crowded = !self.has_few_waiters();
        self.patrol.get_or_insert_default().is_left_to_workers = is_crowded;
        is_crowded
    }

    pub(in crate::queue) fn is_patrolled_by_workers(&self) -> bool {
        self.patrol.is_some_and(|patrol| patrol.is_left_to_workers)
    }

    /// Returns how many waiters this patrol may wake.
    pub(super) fn begin_patrol(&mut self) -> usize {
        let Patrol {
            batch, turned_away, ..
        } = self.patrol.unwrap_or_default();
        let batch = if turned_away > batch / 2 {
            1
        } else {
            batch.saturating_mul(2).max(1)
        };
        self.patrol = Some(Patrol {
            batch,
            turned_away: 0,
            is_left_to_workers: false,
        });
        batch
    }

    pub(super) fn end_patrol(&mut self, again: bool, wakeups: &mut Wakeups) {
        if again && self.any_parked() {
            wakeups.add(Some(Wake::Future(self.alarm.clone())));
        } else {
            self.patrol = None;
        }
    }
}
