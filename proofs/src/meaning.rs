//! What each action does to shared state: the host's contract, as formulas. The proof trusts this
//! file, which knows nothing of the order in which the machines act.

use ctlpool_core::{
    Admit, Cas, Change, Ctl, Effect, Event, Patience, Peek, Push, RunState, Spawn, Swap, Take,
};
use ctlpool_model::{Action, jdk};

use crate::calls::Occasion;
use crate::seen::{SizeVars, load_shows};
use crate::term::Var::{
    self, Capacity, Closed, Count, HighestMax, Hooks, Len, Refused, Removed, Resized, State,
    Takers, WakeOwed,
};
use crate::term::{Relate, Term, all};

/// When something can happen, and the values that it leaves.
#[derive(Clone, Debug)]
pub(crate) struct Meaning {
    pub guard: Term,
    pub update: Vec<(Var, Term)>,
}

impl Meaning {
    pub fn set(mut self, var: Var, value: impl Into<Term>) -> Self {
        self.update.push((var, value.into()));
        self
    }
}

pub(crate) fn when(guard: impl Into<Term>) -> Meaning {
    Meaning {
        guard: guard.into(),
        update: Vec::new(),
    }
}

fn always() -> Meaning {
    when(true)
}

/// A new pool of any sizes and any capacity. A handoff has capacity 0, and a finite run cannot tell
/// an unbounded queue from a large one.
pub(crate) fn new_pool() -> Term {
    all([Count, Len, Takers, Hooks].map(|var| var.is(0)))
        & all([Closed, Refused, Resized, WakeOwed].map(|var| !var))
        & State.is(RunState::Running)
        & Capacity.at_least(0)
        & SizeVars::CURRENT.valid()
        & HighestMax.is(Var::Max)
}

/// What a caller does before its first place.
pub(crate) fn of_occasion(occasion: Occasion) -> Meaning {
    let (old, new) = (SizeVars::CURRENT, SizeVars::ANY);
    match occasion {
        Occasion::Call | Occasion::Submit => always(),
        Occasion::Remove => {
            when(Removed.at_least(0) & Removed.at_most(Len)).set(Len, Len - Removed)
        }
        Occasion::Resize => when(new.valid())
            .set(old.core, new.core)
            .set(old.max, new.max)
            .set(old.core_timeout, new.core_timeout)
            .set(old.threads_first, new.threads_first)
            .set(HighestMax, larger(HighestMax, new.max))
            .set(Resized, true)
            .set(WakeOwed, true),
    }
}

/// `event` as the answer to `action`, for a thread that last loaded the sizes `loaded`.
pub(crate) fn of_event(action: Action, event: Event, loaded: SizeVars) -> Meaning {
    match action {
        Action::Core(effect) => of_core(effect, event, loaded),
        Action::Jdk(effect) => of_jdk(effect, event),
    }
}

/// The condition under which a thread may stay blocked in `action`, timeouts aside; `None` if the
/// action ends by itself. `stale` says that the sizes were stored since the thread's last load.
pub(crate) fn waits_while(action: Action, stale: bool) -> Option<Term> {
    if let Action::Core(Effect::WaitForRoom(until)) = action {
        let full = push(Admit::IfRoom, Push::Full).guard;
        // New sizes may go unnoticed until the wake-up.
        Some((full & load_shows(|seen| !until.is_met(seen))) | WakeOwed)
    } else if patience(action)? == Patience::Poll {
        None
    } else if stale {
        Some(peek(Peek::Empty) & WakeOwed)
    } else {
        Some(peek(Peek::Empty))
    }
}

/// How long `action` waits for a task, if it is a take.
pub(crate) fn patience(action: Action) -> Option<Patience> {
    if let Action::Core(Effect::Take(patience)) | Action::Jdk(jdk::Effect::Take(patience)) = action
    {
        Some(patience)
    } else {
        None
    }
}

fn of_core(effect: Effect, event: Event, loaded: SizeVars) -> Meaning {
    match (effect, event) {
        (Effect::Load, Event::Loaded(seen)) => when(load_shows(|other| other == seen)),
        (Effect::Cas(cas), Event::Swapped(Swap::Won)) => swap(cas, loaded),
        (Effect::ReleaseCount, _) => always().set(Count, one_fewer(Count)),
        (Effect::Advance(state), _) => always().set(State, larger(State, state)),
        (Effect::Push(admit), Event::Pushed(answer)) => push(admit, answer),
        (Effect::Announce, _) => always().set(Takers, Takers + 1),
        (Effect::Withdraw, _) => always().set(Takers, one_fewer(Takers)),
        (Effect::Take(_), Event::Took(answer)) => take(answer).set(Takers, one_fewer(Takers)),
        (Effect::Peek, Event::Peeked(answer)) => when(peek(answer)),
        (Effect::Close, _) => always().set(Closed, true),
        (Effect::Drain, _) => always().set(Len, 0),
        (Effect::Wake, _) => always().set(WakeOwed, false),
        (Effect::OnTerminated, _) => always().set(Hooks, Hooks + 1),
        (Effect::Spawn(_), Event::Spawned(Spawn::Refused)) => always().set(Refused, true),
        (Effect::Cas(_), Event::Swapped(Swap::Lost))
        | (Effect::Spawn(_), Event::Spawned(Spawn::Started))
        | (Effect::WaitForRoom(_) | Effect::RunTask, _) => always(),
        (
            Effect::Load
            | Effect::Cas(_)
            | Effect::Push(_)
            | Effect::Take(_)
            | Effect::Peek
            | Effect::Spawn(_),
            _,
        ) => unreachable!("{event:?} does not answer {effect:?}"),
    }
}

/// The main lock, the worker set and interrupts are left out: the lock never blocks, and an
/// interrupt may come at any time or never. That only adds behaviours. Java's handoff, which goes
/// past the queue, is not covered.
fn of_jdk(effect: jdk::Effect, event: Event) -> Meaning {
    use jdk::Effect::{
        DiscardHead, InterruptAll, InterruptOne, IsEmpty, IsNeeded, Lock, NewThread, Offer,
        Register, Remove, Start, Unlock, Unregister,
    };
    match (effect, event) {
        (Offer, Event::Pushed(answer)) => push(Admit::IfRoom, answer),
        (Remove | jdk::Effect::Take(_), Event::Took(Take::Empty)) => always(),
        (Remove | jdk::Effect::Take(_), Event::Took(answer)) => take(answer),
        (DiscardHead, _) => always().set(Len, one_fewer(Len)),
        (IsEmpty | IsNeeded, Event::Peeked(Peek::Empty)) => when(Len.is(0)),
        (IsEmpty | IsNeeded, _) => when(Len.above(0)),
        (NewThread, Event::Spawned(Spawn::Refused)) => always().set(Refused, true),
        (NewThread | Start(_) | Lock | Unlock, _)
        | (Register | Unregister | InterruptAll | InterruptOne, _) => always(),
        (Offer | Remove | jdk::Effect::Take(_), _) => {
            unreachable!("{event:?} does not answer {effect:?}")
        }
    }
}

/// A swap wins only on the word that was loaded, so what was true of that word is true now.
fn swap(cas: Cas, loaded: SizeVars) -> Meaning {
    let facts = loaded.plausible() & loaded.facts(cas);
    match cas.change {
        Change::AddWorker => when(facts & Count.below(Ctl::CAPACITY)).set(Count, Count + 1),
        Change::RemoveWorker => when(facts & Count.above(0)).set(Count, Count - 1),
        Change::Tidy => when(facts).set(State, larger(State, RunState::Tidying)),
    }
}

fn push(admit: Admit, answer: Push) -> Meaning {
    let (room, displaces) = match admit {
        Admit::IfIdle => (Len.below(Takers), false.into()),
        Admit::IfRoom => (Len.below(Capacity + Takers), false.into()),
        Admit::Displacing => (Len.below(Capacity + Takers), Len.above(Takers)),
    };
    match answer {
        Push::Closed => when(Closed),
        Push::Queued => when(!Closed & room).set(Len, Len + 1),
        Push::Displaced => when(!Closed & !room & displaces),
        Push::Full => when(!Closed & !room & !displaces),
    }
}

fn take(answer: Take) -> Meaning {
    match answer {
        Take::Task => when(Len.above(0)).set(Len, Len - 1),
        Take::Empty | Take::TimedOut => when(peek(Peek::Empty)),
        Take::Closed => when(peek(Peek::Drained)),
    }
}

pub(crate) fn peek(answer: Peek) -> Term {
    match answer {
        Peek::Drained => Len.is(0) & Closed,
        Peek::Empty => Len.is(0) & !Closed,
        Peek::Covered => Len.above(0) & Len.at_most(Takers),
        Peek::Backlog => Len.above(Takers),
    }
}

fn one_fewer(var: Var) -> Term {
    var.above(0).choose(var - 1, 0)
}

fn larger(var: Var, other: impl Into<Term> + Copy) -> Term {
    var.below(other).choose(other, var)
}

#[cfg(test)]
mod tests {
    use ctlpool_core::{Fifo, Until};
    use itertools::iproduct;

    use super::*;
    use crate::seen::tests::small_pools;
    use crate::term::Valuation;

    fn small_queues() -> impl Iterator<Item = Fifo<()>> {
        iproduct!(0..=4, 0..=3, 0..=2, [false, true]).map(|(len, takers, capacity, closed)| {
            let mut queue = Fifo::new(capacity);
            for _ in 0..len {
                queue.announce();
                queue.push((), Admit::IfIdle);
            }
            (0..len).for_each(|_| queue.withdraw());
            (0..takers).for_each(|_| queue.announce());
            if closed {
                queue.close();
            }
            queue
        })
    }

    fn with_queue(mut at: Valuation, queue: &Fifo<()>) -> Valuation {
        let occupancy = queue.occupancy();
        at.set(Len, occupancy.len as i64);
        at.set(Takers, occupancy.takers as i64);
        at.set(Capacity, occupancy.capacity as i64);
        at.set(Closed, occupancy.closed);
        at
    }

    /// The answers that the formulas allow, each with the state that it leaves.
    fn allowed(effect: Effect, queue: &Fifo<()>) -> Vec<(Event, Valuation)> {
        let before = with_queue(Valuation::default(), queue);
        let mut allowed = Vec::new();
        for &event in effect.events() {
            let meaning = of_core(effect, event, SizeVars::CURRENT);
            if meaning.guard.holds(&before) {
                let mut after = before.clone();
                for (var, value) in meaning.update {
                    after.set(var, value.value(&before));
                }
                allowed.push((event, after));
            }
        }
        allowed
    }

    #[test]
    fn the_queue_acts_as_the_cores_fifo() {
        let state = |queue: &Fifo<()>| with_queue(Valuation::default(), queue);
        for queue in small_queues() {
            let peeked = Event::Peeked(queue.occupancy().peek());
            assert_eq!(allowed(Effect::Peek, &queue), [(peeked, state(&queue))]);
            for admit in [Admit::IfIdle, Admit::IfRoom, Admit::Displacing] {
                let mut after = queue.clone();
                let pushed = Event::Pushed(after.push((), admit).0);
                assert_eq!(
                    allowed(Effect::Push(admit), &queue),
                    [(pushed, state(&after))]
                );
            }
            for patience in [Patience::Poll, Patience::KeepAlive, Patience::Forever] {
                let effect = Effect::Take(patience);
                let waits = waits_while(effect.into(), false);
                assert_eq!(
                    waits.is_some_and(|waits| waits.holds(&state(&queue))),
                    queue.clone().try_take(patience, false).is_none()
                );
                let mut after = queue.clone();
                if let Some((took, _)) = after.try_take(patience, true) {
                    assert!(allowed(effect, &queue).contains(&(Event::Took(took), state(&after))));
                }
            }
        }
    }

    #[test]
    fn a_submitter_waits_as_at_the_cores_fifo() {
        let pools = small_pools();
        for until in [Until::BelowMax, Until::NoWorkers] {
            let waits = waits_while(Effect::WaitForRoom(until).into(), false).unwrap();
            for (queue, (seen, at)) in iproduct!(small_queues(), &pools) {
                let at = with_queue(at.clone(), &queue);
                assert_eq!(waits.holds(&at), queue.keeps_waiting(until, *seen));
            }
        }
    }
}
