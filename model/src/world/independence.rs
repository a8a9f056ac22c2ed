//! Which steps need not be interleaved with those of other threads.
//!
//! The reduced search takes a thread's steps *first*, and nothing else in that state, if they move
//! left: wherever a schedule takes one later, taking it now instead leaves every other step
//! possible, with the same answer, and leads to the same state. Then nothing is lost.
//!
//! - A schedule that breaks an invariant at a step still does so with this step moved to its front,
//!   or added there. The rules below leave out steps that could be judged otherwise later.
//! - The thread is bound to step, so every schedule that comes to rest has its step. The exception
//!   is a call that begins and is refused in one step, which no invariant at rest can see.
//! - An endless schedule stays endless with the step at its front. No such step is spurious, so a
//!   cycle of them, which would starve the other threads, is itself reported as a livelock.
//!
//! A few steps move right instead: they can be put off until their thread's next step, so the two
//! are taken together.
//!
//! The rules speak of effects, and ask the step functions for the rest. So they also hold where a
//! fault has been planted.

use std::iter;

use ctlpool_core::{Change, Ctl, Effect, Event, Executed, RunState, Seen, Step, Wait};

use super::{Act, Role, Stage, Thread, Version, World};
use crate::{Action, Outcome, Place};

/// When the reduced search takes a thread's steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Order {
    /// In every order with the other threads' steps.
    Any,
    /// First, if another thread is in the same state.
    FirstOfTwins,
    /// First.
    First,
}

/// What a thread's later steps read of its last load.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reads {
    pub(crate) word: bool,
    pub(crate) sizes: bool,
}

impl World<'_> {
    /// When to take the step `act`, which leads from this world to `after` and breaks no invariant.
    /// All of a thread's steps must agree.
    pub(crate) fn order_of(&self, index: usize, act: Act, after: &Self) -> Order {
        let Act::Effect {
            place,
            action: Action::Core(effect),
            event,
            next: Some(next),
            ..
        } = act
        else {
            return Order::Any;
        };
        let thread = &self.threads[index];
        let refused_at_once =
            self.is_shut_down() && thread.role != Role::Timer && next.next().is_none();
        if !self.is_judged_alike_later(event, next)
            || thread.stage == Stage::Ready && !refused_at_once
        {
            return Order::Any;
        }
        let mut expected = self.shared.clone();
        let (tally, now) = (&mut expected.tally, &after.shared);
        let order = match effect {
            // Refusals share a budget, but their order does not matter to it. The new worker's hold
            // only lets a guard answer `Held` to a CAS that must fail, since the count is not 0.
            Effect::Spawn(_) => {
                (tally.holds, tally.hooks_owed) = (now.tally.holds, now.tally.hooks_owed);
                tally.refused = now.tally.refused;
                expected.left.spawn_failures = now.left.spawn_failures;
                expected.stall_excused = now.stall_excused;
                Order::First
            }
            // Only termination asks whether any hold is left. Until the first of two twins steps,
            // the other's hold gives the same answer.
            Effect::EndHold => {
                (tally.holds, tally.hooks_owed) = (now.tally.holds, now.tally.hooks_owed);
                match (self.scenario.can_end(), self.may_tidy()) {
                    (false, _) => Order::First,
                    (true, true) => Order::FirstOfTwins,
                    (true, false) => Order::Any,
                }
            }
            // Nothing asks for the takers of a queue that is closed and stays empty.
            Effect::Announce | Effect::Withdraw | Effect::Take(_) if self.stays_empty() => {
                tally.takers = now.tally.takers;
                expected.queue = now.queue.clone();
                Order::First
            }
            Effect::Load if self.every_later_load_leads(place, next, &after.threads[index]) => {
                Order::First
            }
            _ if self.is_settled(index, effect) => Order::First,
            _ => Order::Any,
        };
        if expected == after.shared {
            order
        } else {
            Order::Any
        }
    }

    /// Whether the step `act` can be put off until its thread's next, which is always possible. No
    /// other thread then needs a turn between the two.
    pub(crate) fn runs_on(&self, index: usize, act: Act, after: &Self) -> bool {
        let Act::Effect {
            action: Action::Core(effect),
            next: Some(Step::Next(_)),
            ..
        } = act
        else {
            return false;
        };
        let next = self.steps.action(after.threads[index].place);
        if !matches!(next, Action::Core(Effect::Load | Effect::Advance(_))) {
            return false;
        }
        match effect {
            // Nobody sees that a task has ended until its thread does something else.
            Effect::RunTask => self.shared == after.shared,
            // Only the CAS to TIDYING looks at holds. A schedule that takes these steps while they
            // cannot change its answer can as well take them just after they have come to matter.
            Effect::Hold => !self.is_shut_down() || self.census().holds_back(Change::Tidy),
            Effect::EndHold => !self.may_tidy(),
            _ => false,
        }
    }

    fn may_tidy(&self) -> bool {
        self.is_shut_down() && self.ctl().worker_count() == 0
    }

    /// Whether a call that may end so now could also end so at any later time.
    fn is_judged_alike_later(&self, last: Event, next: Step<Place, Outcome>) -> bool {
        match next {
            Step::Done(Outcome::Executed(Executed::Saturated | Executed::SpawnFailed)) => {
                last == Event::Waited(Wait::GaveUp)
            }
            Step::Done(Outcome::Prestarted(false)) => self.is_shut_down(),
            Step::Done(_) | Step::Next(_) => true,
        }
    }

    /// Whether the queue is closed and empty, and no task can get past that.
    fn stays_empty(&self) -> bool {
        let (state, queue) = (self.ctl().run_state(), self.occupancy());
        let may_be_owed = self.scenario.scoped > 0 || self.scenario.has_timers();
        queue.closed && queue.len == 0 && (state >= RunState::Stop || !may_be_owed)
    }

    /// Whether `effect` changes nothing and has the same answer from now on.
    fn is_settled(&self, index: usize, effect: Effect) -> bool {
        let (state, queue) = (self.ctl().run_state(), self.occupancy());
        match effect {
            Effect::Cas(_) => self.threads[index]
                .word
                .is_some_and(|word| word.run_state() < state),
            Effect::Advance(to) => to <= state,
            Effect::Push(_) | Effect::Defer | Effect::Close | Effect::CloseIfIdle => queue.closed,
            Effect::PushOwed(_) => state >= RunState::Stop,
            Effect::Peek | Effect::Drain => self.stays_empty(),
            Effect::WaitForRoom(_) => self.is_shut_down(),
            _ => false,
        }
    }

    /// Whether a load at `place` leads to `next` whenever it happens, and leaves nothing behind that
    /// could differ.
    fn every_later_load_leads(
        &self,
        place: Place,
        next: Step<Place, Outcome>,
        after: &Thread,
    ) -> bool {
        let scenario = self.scenario;
        let resizes = 0..=scenario.resizes.len() as u8;
        let marks = [self.shared.sizes.finishing, scenario.drop];
        let versions =
            resizes.flat_map(|resize| marks.map(|finishing| Version { resize, finishing }));
        let versions: Vec<Version> = versions.collect();
        if after.stage == Stage::Calling {
            let reads = self.reads_of(after);
            if reads.word || reads.sizes && versions.iter().any(|&each| each != self.shared.sizes) {
                return false;
            }
        }
        let all_sizes = || versions.iter().map(|version| version.of(scenario));
        // A count above every max has already broken `within-max`.
        let highest = all_sizes().map(|sizes| sizes.max()).max().unwrap_or(0);
        let now = self.ctl().run_state();
        let mut states = RunState::ALL
            .into_iter()
            .filter(|&state| state == now || state > now && scenario.can_end());
        states.all(|state| {
            all_sizes().all(|sizes| {
                // Every comparison changes its answer next to one of these numbers.
                let near = [0, sizes.core(), sizes.max()]
                    .into_iter()
                    .flat_map(|at| at.saturating_sub(1)..=at + 1);
                let counts = near
                    .chain(iter::once(highest))
                    .filter(|&count| count <= highest);
                counts
                    .filter_map(|count| Ctl::new(state, count))
                    .all(|ctl| {
                        self.steps.step(place, Event::Loaded(Seen::new(ctl, sizes))) == Ok(next)
                    })
            })
        })
    }

    /// What `thread` can still read of its last load. A task's call and the machine that runs the
    /// task share that load.
    pub(crate) fn reads_of(&self, thread: &Thread) -> Reads {
        let own = self.reads_at(thread.place);
        let outer = thread.outer.map_or(own, |outer| self.reads_at(outer.place));
        Reads {
            word: own.word || outer.word,
            sizes: own.sizes || outer.sizes,
        }
    }

    /// What a thread at `place` can still read of its last load, before it loads again.
    fn reads_at(&self, place: Place) -> Reads {
        use ctlpool_core::Patience::{Forever, KeepAlive};
        let mut reads = Reads {
            word: false,
            sizes: false,
        };
        let mut places = vec![place];
        let mut done = 0;
        while let Some(&place) = places.get(done) {
            let action = self.steps.action(place);
            match action {
                Action::Core(Effect::Cas(_) | Effect::GuardedCas(_)) => {
                    return Reads {
                        word: true,
                        sizes: true,
                    };
                }
                Action::Core(Effect::Take(KeepAlive | Forever)) => reads.sizes = true,
                Action::Jdk(crate::jdk::Effect::IsNeeded) => reads.word = true,
                Action::Core(_) | Action::Jdk(_) => {}
            }
            // A load lists no events, which ends this path.
            for &event in action.events() {
                match self.steps.step(place, event) {
                    Ok(Step::Next(next)) if !places.contains(&next) => places.push(next),
                    Ok(Step::Next(_) | Step::Done(_)) | Err(_) => {}
                }
            }
            done += 1;
        }
        reads
    }
}
