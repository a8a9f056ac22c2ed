//! Keeps a schedule fair. Without that, every spin loop would look like a livelock.
//!
//! A thread spins if it keeps rereading values that have not changed, or keeps yielding. It is set
//! aside until one of those values changes, or no other thread can run. If its loop also does things
//! whose effect cannot be seen, such as locking, the thread that has been ready longest gets a turn
//! instead. So does a thread that starves.

use rustc_hash::FxHashMap;

use super::Execution;
use super::clock::Tick;
use super::log::Use;
use crate::{Kind, Object};

/// A thread spins if it rereads one place, or yields, this often without a change or a new value.
const SPINNING_LAPS: u32 = 32;
const SPINNING_YIELDS: u32 = 4;
/// It must give way after this many yields without a switch, whatever else it does.
const YIELDS_IN_A_TURN: u32 = 16;
/// A thread starves if it is ready for this many steps, and some more for each other thread.
const STARVING_STEPS: u64 = 2_000;
const STARVING_STEPS_EACH: u64 = 100;
/// The clock ticks once threads have spun for this many laps in which nothing happened.
const POLLING_LAPS: u32 = 1_000;

#[derive(Debug, Default)]
pub(super) struct Fairness {
    /// Of the running thread.
    pub yields_in_turn: u32,
    /// The steps that took up [`Rules::leeway`](crate::Rules::leeway).
    pub waived: u64,
    /// Whether the next step is one of those.
    pub is_waived: bool,
    idle_laps: u32,
    has_polled: bool,
    last_released: usize,
}

impl Fairness {
    pub fn hear_news(&mut self) {
        self.idle_laps = 0;
    }
}

/// What a thread has read since it last changed something. A streak is the part of that since it
/// last found a new value, blocked or gave way.
#[derive(Debug, Default)]
pub(super) struct Looks {
    places: FxHashMap<u64, Place>,
    streak: u64,
    /// The objects that it has reread in this streak.
    watched: Vec<Object>,
    /// The most often that it has reread one of them.
    laps: u32,
    yields: u32,
    /// Whether the streak has a step whose effect cannot be seen.
    blurred: bool,
    /// Whether another thread has changed a watched object.
    outdated: bool,
    pub set_aside: bool,
}

#[derive(Debug)]
struct Place {
    value: u64,
    /// How often it was reread in that streak.
    laps: u32,
    streak: u64,
}

impl Looks {
    /// Returns whether the value is new to this thread.
    fn look(&mut self, object: Object, value: u64) -> bool {
        let streak = self.streak;
        match self.places.get_mut(&object.id) {
            Some(place) if place.value == value => {
                if place.streak != streak {
                    (place.laps, place.streak) = (0, streak);
                    self.watched.push(object);
                }
                place.laps += 1;
                self.laps = self.laps.max(place.laps);
                false
            }
            _ => {
                let laps = 0;
                self.places.insert(
                    object.id,
                    Place {
                        value,
                        laps,
                        streak,
                    },
                );
                self.end_streak();
                true
            }
        }
    }

    pub fn blur(&mut self) {
        self.blurred = true;
    }

    pub fn end_streak(&mut self) {
        self.streak += 1;
        self.watched.clear();
        (self.laps, self.yields) = (0, 0);
        (self.blurred, self.outdated, self.set_aside) = (false, false, false);
    }

    pub fn forget(&mut self) {
        if !self.places.is_empty() {
            // Clearing takes as long as the table is large.
            self.places.clear();
            self.places.shrink_to(16);
        }
        self.end_streak();
    }

    fn watches(&self, object: Object) -> bool {
        let reread = |place: &Place| place.streak == self.streak;
        !self.watched.is_empty() && self.places.get(&object.id).is_some_and(reread)
    }
}

impl Execution {
    /// Whether threads have spun for so long that the clock has ticked.
    pub fn has_polled(&self) -> bool {
        self.fairness.has_polled
    }

    /// Says that the program is getting somewhere, even if its steps only reread. Ticks then stay short.
    pub fn note_work(&mut self) {
        if !self.nears_a_livelock() {
            self.clock.slow_down();
        }
    }

    /// Judges the running thread's step by its kind, if the front end has not said what it did.
    pub(super) fn judge_step(&mut self) {
        if self.step_is_judged {
            return;
        }
        match self.me().step.kind {
            Kind::Write => self.judge_as_change(),
            Kind::Read | Kind::Probe => self.judge_as_look(0),
            Kind::Clock => self.judge_as_look(self.clock.now().as_nanos() as u64),
            Kind::Sync | Kind::Release | Kind::Return | Kind::Park => self.me().looks.blur(),
            Kind::Yield => {}
        }
        self.step_is_judged = true;
    }

    pub(super) fn judge_as_look(&mut self, value: u64) {
        self.step_is_judged = true;
        self.log.amend_step(Use::Read);
        let me = self.me();
        let clock = (me.step.kind == Kind::Clock).then_some(Object::CLOCK);
        let object = me.step.object.or(clock);
        me.looks.blurred |= object.is_none();
        if me.looks.look(object.unwrap_or(Object::EVERYTHING), value) {
            self.fairness.hear_news();
        }
    }

    pub(super) fn judge_as_change(&mut self) {
        self.step_is_judged = true;
        self.log.amend_step(Use::Write);
        self.me().looks.forget();
        self.fairness.hear_news();
        self.note_work();
        if let Some(object) = self.me().step.object {
            self.wake_spinners(object);
        }
    }

    pub(super) fn wake_spinners(&mut self, changed: Object) {
        for &thread in &self.live {
            let looks = &mut self.threads[thread].looks;
            if looks.watches(changed) {
                (looks.outdated, looks.set_aside) = (true, false);
            }
        }
    }

    pub(super) fn count_yield(&mut self) {
        self.me().looks.yields += 1;
        self.fairness.yields_in_turn += 1;
    }

    /// Applies the rules before the running thread's next step. Returns a thread that must run now.
    pub(super) fn be_fair(&mut self) -> Option<usize> {
        let me = &self.threads[self.running];
        let laps_again = me.step.object.is_none_or(|object| me.looks.watches(object));
        let spins = !me.ended
            && laps_again
            && (me.looks.laps >= SPINNING_LAPS || me.looks.yields >= SPINNING_YIELDS)
            && self.can_run(self.running);
        let hogs = self.fairness.yields_in_turn >= YIELDS_IN_A_TURN;
        let patience = STARVING_STEPS + STARVING_STEPS_EACH * self.live.len() as u64;
        if !spins && !hogs && self.path.steps <= patience {
            return None;
        }

        let others = self.live.iter().copied();
        let others = others.filter(|&thread| thread != self.running && self.can_run(thread));
        let oldest = others.min_by_key(|&thread| self.threads[thread].ready_since);
        let starves =
            oldest.is_some_and(|t| self.path.steps - self.threads[t].ready_since > patience);
        if !spins && !hogs && !starves {
            return None;
        }
        let leeway = match spins || hogs {
            true => self.rules.leeway,
            false => self.rules.leeway.max(self.rules.leeway_to_starve),
        };
        if oldest.is_some() && self.fairness.waived < leeway {
            self.fairness.waived += 1;
            self.fairness.is_waived = true;
            return None;
        }
        self.log.cut_by_fairness |= self.live.len() > 1 && (spins || oldest.is_some());
        self.fairness.yields_in_turn = 0;
        if spins
            && self.stop_spinning()
            && (!starves || self.fairness.waived < self.rules.leeway_to_starve)
        {
            return None;
        }
        // These rules count steps, so they tell apart schedules that the reduction takes as equal.
        self.log.order_matters |= self.live.len() > 1;
        self.guide.demote(self.running);
        oldest
    }

    /// Returns whether all that the running thread waits for is known.
    fn stop_spinning(&mut self) -> bool {
        self.log_watched();
        let looks = &mut self.threads[self.running].looks;
        self.fairness.idle_laps += looks.laps.max(looks.yields);
        let is_known = !looks.blurred && !looks.watched.is_empty();
        match is_known && !looks.outdated {
            true => looks.set_aside = true,
            false => looks.end_streak(),
        }
        if self.fairness.idle_laps >= POLLING_LAPS {
            self.fairness.has_polled = true;
            self.tick(Tick::Idle);
        }
        is_known
    }

    fn log_watched(&mut self) {
        for &object in &self.threads[self.running].looks.watched {
            self.log.push(object, Use::Read);
        }
    }

    /// Starts a new streak for the running thread, if it was set aside.
    pub(super) fn resume_spinner(&mut self) {
        let looks = &self.threads[self.running].looks;
        let was_spinning = looks.laps >= SPINNING_LAPS || looks.yields >= SPINNING_YIELDS;
        if looks.set_aside || (was_spinning && looks.outdated) {
            self.log_watched();
            self.me().looks.end_streak();
        }
    }

    /// The next in turn of the threads that are set aside.
    pub(super) fn next_spinner(&mut self) -> Option<usize> {
        let live = self.live.iter().copied();
        let spinners = live.filter(|&thread| self.threads[thread].looks.set_aside);
        let last = self.fairness.last_released;
        let next = spinners.min_by_key(|&thread| (thread <= last, thread))?;
        self.fairness.last_released = next;
        Some(next)
    }
}
