//! Inside the waits: takers and submitters fall asleep, and steps wake them by the core's `Sleepers`.
//!
//! Threads that wait on the same condition share a *bed*, and a variable counts those of them that have
//! fallen asleep and not yet run again. A wake-up of one goes to the whole *line*, the takers or the
//! submitters, and any of its sleepers may be the one to get it.
//!
//! | Line | One is woken, if `Sleepers` says so, after | All are woken by |
//! |---|---|---|
//! | Takers | A push, or a take | The close, or `Wake` |
//! | Submitters | A change of the queue's numbers, or the end of a wait | Those, a new run state, a fall of the count, a stretch, or a joiner that completes a gridlock |

use crate::Action;
use ctlpool_core::{Admit, Change, Effect, Event, Patience, Push, Terms, Until};

use super::host_steps::HostStep;
use super::meaning::{cas, when};
use super::shipped;
use super::term::Var::{
    self, Asleep, Closed, Count, Exempt, Len, Searching, SleepingStaleTakers, SleepingTakers,
    SlotHeld, State, Takers, WakeOwed, WasAsleep,
};
use super::term::{Places, Relate, Term, sum};
use super::{Place, Rule, System};

/// The threads that wait on one condition.
#[derive(Debug)]
pub struct Bed {
    /// The name of `places` in the invariant.
    pub name: &'static str,
    pub places: Places,
    /// Those that have fallen asleep, and have not run since.
    pub sleepers: Var,
    pub waits_while: Term,
    pub holds_permit: bool,
    /// Whether an elastic queue may give them extra room.
    is_flexible: bool,
}

/// The takers, or the submitters that wait for room.
#[derive(Debug)]
pub struct Line {
    /// The name of `places` in the invariant.
    pub name: &'static str,
    pub places: Places,
    pub beds: Vec<Bed>,
    /// How many of the beds' sleepers have been woken.
    pub woken: Var,
}

impl Line {
    pub fn in_bed(&self) -> Term {
        sum(self.beds.iter().map(|bed| bed.sleepers.into()))
    }

    pub fn flexible_in_bed(&self) -> Term {
        let beds = self.beds.iter().filter(|bed| bed.is_flexible);
        sum(beds.map(|bed| bed.sleepers.into()))
    }

    pub fn asleep(&self) -> Term {
        self.in_bed() - self.woken
    }

    pub fn searching(&self) -> Term {
        Term::from(&self.places) - self.asleep()
    }

    fn is_left_by(&self, rule: &Rule) -> bool {
        rule.from.is_some_and(|from| self.places.contains(from))
    }

    /// A wait that times out ends while its thread is asleep.
    fn leave(&self, system: &System, rule: &mut Rule) {
        let is_source = |bed: &&Bed| rule.from.is_some_and(|from| bed.places.contains(from));
        if let Some(Bed {
            sleepers, places, ..
        }) = self.beds.iter().find(is_source)
        {
            let slept = sleepers.above(0) & (WasAsleep | sleepers.at_least(places));
            rule.set(*sleepers, *sleepers - slept.one_or_zero());
            rule.set(
                self.woken,
                self.woken.or_less(system.after(rule, &self.in_bed())),
            );
        }
    }

    fn wake_all_if(&self, system: &System, rule: &mut Rule, condition: &Term) {
        for var in self.beds.iter().map(|bed| bed.sleepers).chain([self.woken]) {
            rule.set(
                var,
                condition.clone().choose(0, system.after(rule, &var.into())),
            );
        }
    }

    /// `wakes` is a rule of `Sleepers`, which is asked about the state that the step leaves.
    fn wake_one_if(&self, system: &System, rule: &mut Rule, wakes: &Term) {
        let wakes = wakes.with(&[(Asleep, self.asleep()), (Searching, self.searching())]);
        rule.set(
            self.woken,
            system.after(rule, &(self.woken + wakes.one_or_zero())),
        );
    }

    fn steps(&self, bed: &Bed, sleeps_if: Term) -> [Rule; 3] {
        let Bed {
            sleepers, places, ..
        } = bed;
        let sleep = when(sleepers.below(places) & sleeps_if).set(*sleepers, *sleepers + 1);
        let runs = || when(sleepers.above(0)).set(*sleepers, *sleepers - 1);
        let rise = runs()
            .only_if(self.woken.above(0))
            .set(self.woken, self.woken - 1);
        let stir = runs().only_if(self.asleep().above(0)).caused_by(false);
        [
            HostStep::Sleep.rule(sleep),
            HostStep::Rise.rule(rise),
            HostStep::Stir.rule(stir),
        ]
    }
}

/// The takers and the submitters.
pub fn lines(system: &System) -> [Line; 2] {
    let line = |name, woken, belongs: fn(Effect) -> bool| {
        let belongs =
            |place: &Place| matches!(place.action, Action::Core(effect) if belongs(effect));
        let mut beds: Vec<Bed> = Vec::new();
        for place in system.places.iter().filter(|place| belongs(place)) {
            if let (Some((sleepers, name)), Some(waits_while)) = (bed(place), place.waits_while())
                && beds.iter().all(|bed| bed.sleepers != sleepers)
            {
                beds.push(Bed {
                    name,
                    places: system.places_where(|other| bed(other) == bed(place)),
                    sleepers,
                    waits_while,
                    holds_permit: place.is_blocked(),
                    is_flexible: matches!(place.action, Action::Core(Effect::WaitOrExceed(..))),
                });
            }
        }
        Line {
            name,
            places: system.places_where(belongs),
            beds,
            woken,
        }
    };
    [
        line("at_take", Var::WokenTakers, |effect| {
            matches!(effect, Effect::Take(_))
        }),
        line("at_wait_for_room", Var::WokenSubmitters, |effect| {
            matches!(effect, Effect::WaitForRoom(_) | Effect::WaitOrExceed(..))
        }),
    ]
}

fn bed(place: &Place) -> Option<(Var, &'static str)> {
    let Action::Core(effect) = place.action else {
        return None;
    };
    let (terms, until) = if let Effect::Take(Patience::KeepAlive | Patience::Forever) = effect {
        return Some(match place.stale {
            false => (SleepingTakers, "waiting_takers"),
            true => (SleepingStaleTakers, "waiting_stale_takers"),
        });
    } else if let Effect::WaitForRoom(until) = effect {
        (None, until)
    } else if let Effect::WaitOrExceed(terms, until) = effect {
        (Some(terms), until)
    } else {
        return None;
    };
    Some(match (terms, until == Until::NoWorkers) {
        (None, false) => (Var::SleepingOutsiders, "waiting_outsiders"),
        (None, true) => (Var::SleepingRefusedOutsiders, "waiting_refused_outsiders"),
        (Some(Terms::Task(_)), false) => (Var::SleepingTasks, "waiting_tasks"),
        (Some(Terms::Task(_)), true) => (Var::SleepingRefusedTasks, "waiting_refused_tasks"),
        (Some(Terms::Awaited), false) => (Var::SleepingAwaiters, "waiting_awaiters"),
        (Some(Terms::Awaited), true) => (Var::SleepingRefusedAwaiters, "waiting_refused_awaiters"),
        (Some(_), false) => (Var::SleepingGuests, "waiting_guests"),
        (Some(_), true) => (Var::SleepingRefusedGuests, "waiting_refused_guests"),
    })
}

pub(super) fn add(system: &mut System) {
    let [takers, submitters] = lines(system);
    if takers.beds.is_empty() {
        return;
    }
    let (after_push, after_take) = (shipped::wake_after_push(), shipped::wake_after_take());
    let full = shipped::push(Admit::IfRoom)
        .remove(&Push::Full)
        .unwrap_or(false.into());
    let for_room = after_take.with(&[(Len, full.choose(0, 1))]);
    let gridlocked = shipped::is_gridlocked();
    system.change_rules(|system, rule| {
        let action = system.source(rule).map(|from| from.action);
        let assigns =
            |rule: &Rule, vars: &[Var]| vars.iter().any(|&var| rule.assigns(var).is_some());
        let wakes_all = assigns(rule, &[Closed]) || action == Some(Effect::Wake.into());

        takers.leave(system, rule);
        if wakes_all {
            takers.wake_all_if(system, rule, &true.into());
        } else if rule.outdates {
            rule.set(SleepingStaleTakers, SleepingStaleTakers + SleepingTakers);
            rule.set(SleepingTakers, 0);
        } else if takers.is_left_by(rule) {
            takers.wake_one_if(system, rule, &after_take);
        } else if rule.event == Event::Pushed(Push::Queued) && assigns(rule, &[Len]) {
            takers.wake_one_if(system, rule, &after_push);
        }

        submitters.leave(system, rule);
        let grows = action
            .and_then(cas)
            .is_some_and(|cas| cas.change == Change::AddWorker);
        if rule.host == Some(HostStep::Stretch) {
            rule.cause = submitters.flexible_in_bed().above(0);
            submitters.wake_all_if(system, rule, &true.into());
        } else if wakes_all || assigns(rule, &[State, Count]) && !grows {
            submitters.wake_all_if(system, rule, &true.into());
        } else if rule.host == Some(HostStep::Park) {
            submitters.wake_all_if(system, rule, &system.after(rule, &gridlocked));
        } else if submitters.is_left_by(rule) || assigns(rule, &[Len, Takers, Exempt, SlotHeld]) {
            submitters.wake_one_if(system, rule, &for_room);
        }
    });
    for bed in &takers.beds {
        system
            .rules
            .extend(takers.steps(bed, bed.waits_while.clone()));
    }
    // A submitter looks at the settings as they are, where a taker goes by those that it loaded.
    for bed in &submitters.beds {
        let sleeps_if = bed.waits_while.with(&[(WakeOwed, false.into())]);
        system.rules.extend(submitters.steps(bed, sleeps_if));
    }
}
