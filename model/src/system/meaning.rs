//! What each action does to shared state. Conditions on numbers come from `shipped`. The rest is the
//! host's contract, written by hand, and the prover checks it against the core.

use std::collections::BTreeMap;

use crate::calls::Occasion;
use crate::{Action, jdk};
use ctlpool_core::{
    Admit, Cas, Change, Effect, Event, Patience, Peek, Policy, Push, Run, RunState, Spawn, Swap,
    Take, Terms, Until, Wait,
};

use super::seen::{Loads, SizeVars};
use super::shipped;
use super::term::Var::{
    self, AnyCapacity, AnyElastic, Capacity, Closed, Count, Deferred, Elastic, Extra, Finishing,
    HighestMax, Holds, Hooks, HostAwaitsIdle, HostGuards, Len, Refused, Removed, Resized, SlotHeld,
    Spared, State, Takers, WakeOwed, Yields,
};
use super::term::{Relate, Term, all};

/// When something can happen, and the values that it leaves.
#[derive(Clone, Debug)]
pub struct Meaning {
    pub guard: Term,
    pub update: Vec<(Var, Term)>,
    /// Where this does not hold, it is a spurious wake-up.
    pub cause: Term,
}

impl Meaning {
    pub fn set(mut self, var: Var, value: impl Into<Term>) -> Self {
        self.update.push((var, value.into()));
        self
    }

    pub fn only_if(self, condition: impl Into<Term>) -> Self {
        let guard = self.guard & condition;
        Self { guard, ..self }
    }

    pub fn caused_by(self, cause: impl Into<Term>) -> Self {
        let cause = cause.into();
        Self { cause, ..self }
    }
}

pub fn when(guard: impl Into<Term>) -> Meaning {
    Meaning {
        guard: guard.into(),
        update: Vec::new(),
        cause: true.into(),
    }
}

fn always() -> Meaning {
    when(true)
}

/// The ways in which an action can end. One event may stand for several.
pub type Answers = Vec<(Event, Meaning)>;

/// A new pool of any sizes and any capacity, on any host. A handoff has capacity 0, and a finite run
/// cannot tell an unbounded queue from a large one.
pub fn new_pool() -> Term {
    let hosts = [HostGuards, Var::HostCountsHolds, HostAwaitsIdle];
    let settings = [State, Capacity, Elastic, HighestMax];
    let chosen = [&hosts[..], &settings, &SizeVars::CURRENT.vars()].concat();
    let unset = |var: Var| if var.sort() == "Int" { var.is(0) } else { !var };
    all(Var::lasting()
        .filter(|var| !chosen.contains(var))
        .map(unset))
        & State.is(RunState::Running)
        & Capacity.at_least(0)
        & SizeVars::CURRENT.valid()
        & HighestMax.is(Var::Max)
}

/// What a caller does before its machine's first state.
pub fn of_occasion(occasion: Occasion) -> Meaning {
    let (old, new) = (SizeVars::CURRENT, SizeVars::ANY);
    match occasion {
        Occasion::Call | Occasion::Submit => always(),
        Occasion::Remove => {
            when(Removed.at_least(0) & Removed.at_most(Len)).set(Len, Len - Removed)
        }
        Occasion::Resize => store_queue()
            .only_if(new.valid())
            .set(old.core, new.core)
            .set(old.max, new.max)
            .set(old.core_timeout, new.core_timeout)
            .set(old.threads_first, new.threads_first)
            .set(HighestMax, HighestMax.or_more(new.max))
            .set(Resized, true)
            .set(WakeOwed, true),
        Occasion::Finish => always().set(Finishing, true).set(WakeOwed, true),
    }
}

pub(super) fn store_queue() -> Meaning {
    when(AnyCapacity.at_least(0))
        .set(Capacity, AnyCapacity)
        .set(Elastic, AnyElastic)
        .set(Extra, AnyElastic.choose(Extra, 0))
}

/// As `of_occasion`, for a store of the very sizes that are in force. It makes no thread stale, so no
/// taker is owed a wake-up.
pub fn of_equal_store(occasion: Occasion) -> Option<Meaning> {
    let store = match occasion {
        Occasion::Call | Occasion::Submit | Occasion::Remove => return None,
        Occasion::Resize => store_queue(),
        Occasion::Finish => when(Finishing),
    };
    Some(store.set(WakeOwed, true))
}

/// The answers to any action but a load. `stale` says that sizes were stored since the thread's last
/// load.
pub fn answers(action: Action, stale: bool, loads: &Loads) -> Answers {
    let mut answers = match action {
        Action::Core(effect) => of_core(effect, stale, loads),
        Action::Jdk(effect) => of_jdk(effect),
    };
    answers.retain(|(_, meaning)| meaning.guard != false.into());
    answers
}

/// The condition under which a thread may stay blocked in `action`, timeouts aside; `None` if the
/// action ends by itself. New sizes may go unnoticed until the wake-up that follows their store.
pub fn waits_while(action: Action, stale: bool, loads: &Loads) -> Option<Term> {
    if let Action::Core(Effect::WaitForRoom(until)) = action {
        let [by_queue, by_census] = plain_wait_goes_on(until, loads);
        Some(less_a_slot_if(SlotHeld, by_queue | by_census) | WakeOwed)
    } else if let Action::Core(Effect::WaitOrExceed(terms, until)) = action {
        Some(less_a_slot_if(SlotHeld, shipped::wait_answers(terms, until, None)) | WakeOwed)
    } else {
        let waits = shipped::take(patience(action)?, false).when(&Option::is_none);
        (waits != false.into()).then(|| waits & Term::from(stale).implies(WakeOwed))
    }
}

/// `formula`, for a submitter that must leave a slot to another if `condition` holds.
fn less_a_slot_if(condition: impl Into<Term>, formula: Term) -> Term {
    formula.with(&[(Capacity, Capacity - condition.one_or_zero())])
}

/// A host may decide a plain wait for room by `Until::is_met` and the queue, or by the census.
pub fn plain_wait_goes_on(until: Until, loads: &Loads) -> [Term; 2] {
    let full = shipped::push(Admit::IfRoom).remove(&Push::Full);
    [
        full.unwrap_or(false.into()) & loads.show(|seen| !until.is_met(loads.every[seen])),
        shipped::wait_answers(Terms::Outside(Policy::Block), until, None),
    ]
}

/// How long `action` waits for a task, if it is a take.
pub fn patience(action: Action) -> Option<Patience> {
    if let Action::Core(Effect::Take(patience)) | Action::Jdk(jdk::Effect::Take(patience)) = action
    {
        Some(patience)
    } else {
        None
    }
}

/// The swap that `action` is, if it is one.
pub fn cas(action: Action) -> Option<Cas> {
    if let Action::Core(Effect::Cas(cas) | Effect::GuardedCas(cas)) = action {
        Some(cas)
    } else {
        None
    }
}

fn of_core(effect: Effect, stale: bool, loads: &Loads) -> Answers {
    use Event::{Done, Peeked, Pushed, Ran, Spawned, Swapped, Took, Waited};
    let done = |meaning| vec![(Done, meaning)];
    match effect {
        Effect::Load => Vec::new(),
        Effect::Cas(cas) => swap(cas, stale, true.into()),
        Effect::GuardedCas(cas) => {
            let held = HostGuards & shipped::holds_back(cas.change);
            let must_hold = held.clone() & (cas.change == Change::Tidy);
            let mut answers = swap(cas, stale, !must_hold);
            answers.push((Swapped(Swap::Held), when(held)));
            answers
        }
        Effect::ReleaseCount => done(always().set(Count, one_fewer(Count))),
        Effect::Advance(state) => done(always().set(State, State.or_more(state))),
        Effect::Push(admit) => push(shipped::push(admit)),
        Effect::PushOwed(admit) => {
            // Until the close, which comes before the drain, a host need not look at the run state.
            let mut answers = shipped::push_owed(admit);
            let plain = shipped::push(admit)
                .remove(&Push::Queued)
                .unwrap_or(false.into());
            answers
                .entry(Push::Queued)
                .and_modify(|it| *it = it.clone() | plain);
            push(answers)
        }
        Effect::Claim => vec![(Took(Take::Task), remove()), (Took(Take::Empty), always())],
        Effect::Announce => done(always().set(Takers, Takers + 1)),
        Effect::Withdraw => done(always().set(Takers, one_fewer(Takers))),
        Effect::Take(patience) => take(patience, stale),
        Effect::Peek => {
            let answers = shipped::peek().into_iter();
            answers.map(|(peek, it)| (Peeked(peek), when(it))).collect()
        }
        Effect::Close => done(always().set(Closed, true)),
        Effect::CloseIfIdle => {
            let closes =
                HostAwaitsIdle.choose(shipped::has_finished(), State.above(RunState::Running));
            let stays_open = when(!closes.clone());
            vec![(Done, when(closes).set(Closed, true)), (Done, stays_open)]
        }
        Effect::Drain => done(always().set(Len, 0)),
        Effect::WaitForRoom(until) => {
            let retry = always().caused_by(!all(plain_wait_goes_on(until, loads)));
            vec![
                (Waited(Wait::Retry), retry),
                (Waited(Wait::GaveUp), always()),
            ]
        }
        Effect::WaitOrExceed(terms, until) => {
            let over = shipped::wait_answers(terms, until, Some(Wait::Retry));
            let must = shipped::wait_answers(terms, until, Some(Wait::Exceed));
            let may = Elastic | less_a_slot_if(SlotHeld & Yields, must);
            vec![
                (Waited(Wait::Retry), always().caused_by(over)),
                (Waited(Wait::GaveUp), always()),
                (Waited(Wait::Exceed), when(may)),
            ]
        }
        Effect::Wake => done(always().set(WakeOwed, false)),
        Effect::Spawn(_) => vec![
            (Spawned(Spawn::Started), always().set(Holds, Holds + 1)),
            (Spawned(Spawn::Refused), always().set(Refused, true)),
        ],
        Effect::RunTask => vec![
            (Ran(Run::Completed), always()),
            (Ran(Run::Panicked), always()),
        ],
        Effect::Hold => done(always().set(Holds, Holds + 1)),
        Effect::EndHold => done(always().set(Holds, Holds - 1)),
        Effect::Defer => {
            let open = HostGuards & !Closed;
            let refuse = when(!open.clone());
            let count = when(open).set(Deferred, Deferred + 1);
            vec![
                (Pushed(Push::Queued), count),
                (Pushed(Push::Closed), refuse),
            ]
        }
        Effect::EndDeferral => done(always().set(Deferred, Deferred - 1)),
        Effect::OnTerminated => done(always().set(Hooks, Hooks + 1)),
    }
}

/// The main lock, the worker set and interrupts are left out: the lock never blocks, and an
/// interrupt may come at any time or never. That only adds behaviours. Java's handoff, which goes
/// past the queue, is not covered.
fn of_jdk(effect: jdk::Effect) -> Answers {
    use jdk::Effect::{
        DiscardHead, InterruptAll, InterruptOne, IsEmpty, IsNeeded, Lock, NewThread, Offer,
        Register, Remove, Start, Unlock, Unregister,
    };
    let room = || Len.below(Capacity);
    let meaning = |event| match (effect, event) {
        (Offer, Event::Pushed(Push::Queued)) => when(room()).set(Len, Len + 1),
        (Offer, _) => when(!room()),
        (Remove | jdk::Effect::Take(_), Event::Took(Take::Task)) => remove(),
        (jdk::Effect::Take(_), Event::Took(Take::TimedOut)) => when(Len.is(0)),
        (jdk::Effect::Take(_), _) => always().caused_by(false),
        (DiscardHead, _) => always().set(Len, one_fewer(Len)),
        (IsEmpty | IsNeeded, Event::Peeked(Peek::Empty)) => when(Len.is(0)),
        (IsEmpty | IsNeeded, _) => when(Len.above(0)),
        (NewThread, Event::Spawned(Spawn::Refused)) => always().set(Refused, true),
        (Remove | NewThread | Start(_) | Lock | Unlock, _)
        | (Register | Unregister | InterruptAll | InterruptOne, _) => always(),
    };
    let events = effect.events().iter();
    events.map(|&event| (event, meaning(event))).collect()
}

/// A swap wins only on the word that was loaded, so what was true of that word is true now.
fn swap(cas: Cas, stale: bool, allowed: Term) -> Answers {
    let loaded = SizeVars::loaded(stale);
    let facts = loaded.plausible() & loaded.facts(cas) & allowed;
    let wins = shipped::swap(cas.change).map(|(update, condition)| {
        let meaning = when(facts.clone() & condition);
        (Event::Swapped(Swap::Won), Meaning { update, ..meaning })
    });
    let loses = (Event::Swapped(Swap::Lost), always());
    wins.chain([loses]).collect()
}

/// The core's `answers`, which a host may narrow in two ways. It may keep a slot for a submitter that has
/// waited long, and a push that fails for that alone counts as spurious. And it may have no task to displace,
/// if takers are free for all that it does not spare.
fn push(answers: BTreeMap<Push, Term>) -> Answers {
    let found = |answer| {
        let condition = answers.get(&answer).cloned().unwrap_or(false.into());
        less_a_slot_if(SlotHeld & Yields, condition)
    };
    let no_victim = found(Push::Displaced) & (Len - Spared).at_most(Takers);
    let meaning = |answer, condition: &Term| match answer {
        Push::Queued => when(found(answer)).set(Len, Len + 1),
        Push::Full if answers.contains_key(&Push::Displaced) => {
            when(found(answer) | no_victim.clone())
        }
        Push::Full => when(found(answer)).caused_by(condition.clone()),
        Push::Displaced | Push::Closed => when(found(answer)),
    };
    let answers = answers.iter();
    answers
        .map(|(&answer, condition)| (Event::Pushed(answer), meaning(answer, condition)))
        .collect()
}

/// A take that could go on waiting may also be woken, and then answers `Empty`.
fn take(patience: Patience, stale: bool) -> Answers {
    let [early, late] = [false, true].map(|expired| shipped::take(patience, expired).results());
    let mut results: Vec<_> = early.into_iter().chain(late).collect();
    results.sort();
    results.dedup();
    let took = |(answer, condition): (Option<Take>, Term)| {
        let meaning = when(condition).set(Takers, one_fewer(Takers));
        match answer {
            Some(Take::Task) => (Event::Took(Take::Task), meaning.set(Len, Len - 1)),
            Some(none @ (Take::Empty | Take::TimedOut | Take::Closed)) => {
                (Event::Took(none), meaning)
            }
            None => (Event::Took(Take::Empty), meaning.caused_by(stale)),
        }
    };
    results.into_iter().map(took).collect()
}

fn remove() -> Meaning {
    when(Len.above(0)).set(Len, Len - 1)
}

pub fn one_fewer(var: Var) -> Term {
    var.above(0).choose(var - 1, 0)
}
