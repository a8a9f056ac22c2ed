//! What the properties say of single steps, each in terms of the state before it. It is stated in
//! numbers, never through the code that it judges.

use ctlpool_core::RunState::{Running, Stop};
use ctlpool_core::{
    Admit, Change, Effect, Event, Executed, Policy, Push, Spawn, Start, Swap, Terms, Wait,
};
use ctlpool_model::calls::Call;
use ctlpool_model::{Action, Outcome, Property, Protocol, jdk};

use crate::claims::waits_for_hooks;
use crate::holding::Holding;
use crate::host_steps::HostStep;
use crate::meaning::{cas, patience};
use crate::seen::SizeVars;
use crate::shipped;
use crate::system::{Place, Rule, System};
use crate::term::Var::{
    self, Capacity, Closed, Count, Deferred, Dormant, Elastic, Exempt, Finishing, HostAwaitsIdle,
    HostGuards, Joining, Len, Max, SlotHeld, Spared, State, Takers,
};
use crate::term::{Relate, Term, all, any};

/// What `property` demands of `rule`.
pub(crate) fn demand(property: Property, system: &System, rule: &Rule) -> Term {
    if property == Property::CasFacts {
        return backs_swaps(system, rule);
    }
    if property == Property::TimersKept {
        return keeps_timers(system, rule);
    }
    let Some(from) = system.source(rule) else {
        return true.into();
    };
    let step = Step {
        system,
        rule,
        from,
        has: from.holding,
        loaded: SizeVars::loaded(from.stale),
    };
    match property {
        Property::EventsListed => {
            (step.is(Effect::Load) || from.action.events().contains(&rule.event)).into()
        }
        Property::StateAdvances => step.if_changed(State, |new| new.at_least(State)),
        Property::WithinMax => step.if_changed(Count, |new| {
            let grows = new.clone().above(Count);
            grows.implies(new.at_most(step.loaded.max))
        }),
        Property::CoreKept => step.keeps_core(),
        Property::CountHeld => step.has_its_permit().into(),
        Property::OneFate => step.keeps_tasks(),
        Property::TrueAnswer => step.answers_truly(),
        Property::LastResort => {
            let entitled = step.has.worker || step.has.refused;
            (!from.runs_task() || entitled).into()
        }
        Property::QueueBound => step.keeps_bound(),
        Property::QuietAfterTidying => step.awaits_hooks(),
        Property::OwnTasksAccepted => step.accepts_own_tasks(),
        Property::StaysShut => step.if_changed(Closed, |new| Closed.implies(new)),
        _ => true.into(),
    }
}

/// A deferred task stops waiting only to be submitted, by a cancel, or in a pool that has stopped. Until
/// then its submission is accepted.
fn keeps_timers(system: &System, rule: &Rule) -> Term {
    let goes_on =
        rule.call == Some(Call::Execute(Terms::Due)) || rule.host == Some(HostStep::CancelTimer);
    let waits_on = rule
        .assigns(Dormant)
        .map_or(true.into(), |new| new.at_least(Dormant) | goes_on);
    let is_due = system.source(rule).is_some_and(|from| from.holding.due);
    let is_refused = rule
        .outcome
        .is_some_and(|it| it != Outcome::Executed(Executed::Accepted));
    waits_on & !(is_due && is_refused) | State.at_least(Stop)
}

/// A swap follows a load that shows its facts, and that leaves it a word to store. No other swap
/// comes between the two.
fn backs_swaps(system: &System, rule: &Rule) -> Term {
    let swaps_at = |place: Option<usize>| {
        let place = place.into_iter();
        place.flat_map(|place| system.places[place].swaps_ahead())
    };
    let action = system.source(rule).map(|from| from.action);
    let own = if action == Some(Action::Core(Effect::Load)) {
        all(swaps_at(rule.next()).map(|cas| {
            let applies = shipped::swap(cas.change).map(|(_, condition)| condition);
            SizeVars::CURRENT.facts(cas) & any(applies)
        }))
    } else {
        let has_loaded = action.is_some_and(|action| cas(action).is_none());
        (has_loaded || swaps_at(rule.next()).next().is_none()).into()
    };
    own & swaps_at(rule.worker()).next().is_none()
}

struct Step<'a> {
    system: &'a System,
    rule: &'a Rule,
    from: &'a Place,
    has: Holding,
    loaded: SizeVars,
}

impl Step<'_> {
    fn is(&self, effect: Effect) -> bool {
        self.from.action == Action::Core(effect)
    }

    fn is_java(&self) -> bool {
        self.system.protocol == Protocol::Jdk
    }

    fn if_changed(&self, var: Var, demand: impl Fn(Term) -> Term) -> Term {
        self.rule.assigns(var).map_or(true.into(), demand)
    }

    fn kept(&self) -> Holding {
        self.has.after(self.from.action, self.rule.event).0
    }

    /// The condition of a push, and whether it is owed.
    fn push(&self) -> Option<(Admit, bool)> {
        match self.from.action {
            Action::Core(Effect::Push(admit)) => Some((admit, false)),
            Action::Core(Effect::PushOwed(admit)) => Some((admit, true)),
            Action::Core(_) | Action::Jdk(_) => None,
        }
    }

    fn is_owed(&self) -> bool {
        matches!(
            self.has.submitted,
            Some(Terms::Awaited | Terms::Due | Terms::Help)
        )
    }

    fn has_policy(&self, policy: Policy) -> bool {
        [Terms::Outside(policy), Terms::Task(policy)]
            .map(Some)
            .contains(&self.has.submitted)
    }

    fn keeps_core(&self) -> Term {
        let working = State.is(Running) | (Finishing & !Closed & State.below(Stop));
        self.if_changed(Count, |new| {
            let leaves = working.clone() & self.has.worker & new.clone().below(Count);
            leaves.implies(self.loaded.core_timeout | new.at_least(self.loaded.core))
        })
    }

    /// A task that a join runs is the last thing in that call. So whatever calls it makes can be
    /// counted as those of the task that joined it.
    fn has_its_permit(&self) -> bool {
        let takes = patience(self.from.action).is_some();
        if self.is(Effect::RunTask) && self.has.nested {
            self.rule.outcome.is_some()
        } else if self.is(Effect::Claim) {
            self.has.nested
        } else {
            self.has.permit || !(takes || self.from.runs_task() || self.rule.worker().is_some())
        }
    }

    fn keeps_tasks(&self) -> Term {
        let places = self.push().is_some()
            || self.is(Effect::Spawn(Start::WithTask))
            || self.from.action == Action::Jdk(jdk::Effect::Offer);
        let takes = patience(self.from.action).is_some() || self.is(Effect::Claim);
        let displaces = matches!(self.push(), Some((Admit::Displacing, _)));
        let kept = self.kept();
        let ends_rightly = self.rule.outcome.is_none_or(|outcome| {
            let refuses = matches!(outcome, Outcome::Executed(it) if it != Executed::Accepted);
            let deferral_is_right = match outcome {
                Outcome::Executed(_) => true,
                Outcome::Deferred(deferred) => kept.deferral == deferred,
                Outcome::Prestarted(_) | Outcome::Returned => !kept.deferral,
            };
            !kept.current && kept.submitted.is_some() == refuses && deferral_is_right
        });
        let rules = [
            !places || self.has.submitted.is_some(),
            !takes || !self.has.current,
            !self.is(Effect::RunTask) || self.has.current,
            !displaces || self.has_policy(Policy::DiscardOldest),
            ends_rightly,
        ];
        all(rules.map(Term::from))
            & Term::from(self.is(Effect::Drain)).implies(State.at_least(Stop))
    }

    fn answers_truly(&self) -> Term {
        let due = self.has.submitted == Some(Terms::Due);
        let event = self.rule.event;
        match self.rule.outcome {
            Some(Outcome::Executed(Executed::ShutDown)) => State.above(Running),
            // Java gives no reason.
            Some(_) if self.is_java() => true.into(),
            Some(Outcome::Executed(Executed::SpawnFailed)) => Count.is(0) & !due,
            Some(Outcome::Executed(Executed::Saturated)) => {
                let full = event == Event::Pushed(Push::Full);
                if self.has_policy(Policy::Refuse) {
                    Count.at_least(Max) | full
                } else if self.has_policy(Policy::DiscardOldest) {
                    (Len - Spared.or_more(0)).at_most(Takers) & full
                } else {
                    (event == Event::Waited(Wait::GaveUp) && !due).into()
                }
            }
            Some(Outcome::Prestarted(started)) => {
                (!started || event == Event::Spawned(Spawn::Started)).into()
            }
            Some(Outcome::Deferred(false)) => State.above(Running) | !HostGuards,
            Some(Outcome::Executed(Executed::Accepted) | Outcome::Deferred(true))
            | Some(Outcome::Returned)
            | None => true.into(),
        }
    }

    fn keeps_bound(&self) -> Term {
        if let Action::Core(Effect::WaitOrExceed(terms, _)) = self.from.action {
            let waiting = self.system.threads(Place::is_blocked);
            let gridlock = (waiting + Joining).at_least(Count) & self.has.nested;
            let exceeds = self.rule.event == Event::Waited(Wait::Exceed);
            let entitled = self.has.submitted == Some(terms) && !matches!(terms, Terms::Outside(_));
            return exceeds.implies(Elastic | gridlock) & entitled;
        }
        let (Some((admit, owed)), Event::Pushed(answer)) = (self.push(), self.rule.event) else {
            return true.into();
        };
        let closed = if owed {
            State.at_least(Stop)
        } else {
            Closed.into()
        };
        let is_exempt = matches!(
            self.has.submitted,
            Some(Terms::Due | Terms::Help | Terms::HelpOutside)
        );
        let uncounted = is_exempt.choose(Takers, Takers.or_more(Exempt));
        let room_beside = |held: Term| match admit {
            Admit::IfIdle => Len.below(Takers),
            Admit::IfRoom | Admit::Displacing => (Len + held).below(Capacity + uncounted.clone()),
            Admit::Beyond => true.into(),
        };
        let (room, full) = (room_beside(0.into()), !room_beside(SlotHeld.one_or_zero()));
        let may_displace = admit == Admit::Displacing;
        let is_true = match answer {
            Push::Closed => closed,
            Push::Queued => !(closed & Closed) & room,
            Push::Displaced => !closed & full & may_displace & Len.above(Takers),
            Push::Full => {
                !closed & full & may_displace.implies((Len - Spared.or_more(0)).at_most(Takers))
            }
        };
        is_true & (!owed || self.is_owed())
    }

    /// The call that shuts the pool down has a hold by then, and tidying waits for every hold.
    fn awaits_hooks(&self) -> Term {
        let tidies = cas(self.from.action).is_some_and(|cas| cas.change == Change::Tidy)
            && self.rule.event == Event::Swapped(Swap::Won);
        if self.is_java() {
            true.into()
        } else if tidies {
            waits_for_hooks().implies(self.system.threads(|place| place.holding.hold).is(0))
        } else {
            self.if_changed(State, |_| State.above(Running) | self.has.hold)
        }
    }

    fn accepts_own_tasks(&self) -> Term {
        let stopped = State.at_least(Stop);
        let refused = self.rule.outcome == Some(Outcome::Executed(Executed::ShutDown));
        if refused && self.is_owed() {
            stopped
        } else if refused && self.has.nested {
            stopped | Closed | !Finishing
        } else if self.rule.outcome == Some(Outcome::Deferred(false)) && self.has.nested {
            stopped | Closed | !Finishing | !HostGuards
        } else if self.is(Effect::CloseIfIdle) {
            self.if_changed(Closed, |_| {
                let running = self.system.threads(|place| place.holding.current);
                HostAwaitsIdle.implies(Len.is(0) & Deferred.is(0) & running.is(0))
            })
        } else {
            true.into()
        }
    }
}
