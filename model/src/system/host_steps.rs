//! What a host does besides the machines' effects.

use crate::{Place, Protocol};
use ctlpool_core::{Resize, RunState};

use super::meaning::{Meaning, store_queue, when};
use super::term::Relate;
use super::term::Var::{
    AnyAmount, AnyExempt, Dormant, Elastic, Exempt, Extra, InTask, Joining, Len, Refused, SlotHeld,
    State, WakeOwed,
};
use super::{Rule, System};

/// A step of no machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HostStep {
    /// A refused spawn stops excusing a stall, since the queue is empty.
    Forget,
    /// A task begins to wait for another task of its pool.
    Park,
    /// It goes on.
    Resume,
    /// A running pool defers a task under the deferral of another that waits.
    ShareDeferral,
    /// A deferred task is cancelled, or goes back to its caller.
    CancelTimer,
    /// A pool that has stopped gives a deferred task up.
    StopTimer,
    /// A thread that has stored sizes, and is yet to wake anyone, also stores the queue's bound.
    Rebound,
    /// One slot is kept for a submitter that has waited long.
    HoldSlot,
    /// It is kept no longer. This is bound to follow.
    ReleaseSlot,
    /// A submitter's wait on an elastic queue runs out, which adds extra room.
    Stretch,
    /// A new worker trades its first task for a more urgent one. The first is the next of its priority.
    Trade,
    /// A thread that waits, and has no answer, falls asleep.
    Sleep,
    /// A sleeper that was woken runs again.
    Rise,
    /// A sleeper wakes for no reason.
    Stir,
}

impl HostStep {
    pub fn rule(self, meaning: Meaning) -> Rule {
        Rule {
            host: Some(self),
            ..Rule::new(format!("the host's step {self:?}"), meaning)
        }
    }
}

/// Adds the steps that have nothing to do with sleep.
pub(super) fn add(system: &mut System) {
    let chosen = |meaning: Meaning| meaning.caused_by(false);
    let forget = chosen(when(Len.is(0)).set(Refused, false));
    system.rules.push(HostStep::Forget.rule(forget));
    if system.protocol == Protocol::Jdk {
        return;
    }
    let moves = |from, to| {
        when(Relate::above(from, 0))
            .set(from, from - 1)
            .set(to, to + 1)
    };
    let exempt = || Exempt - AnyExempt;
    let trade = when(InTask.above(0) & Len.above(0) & exempt().at_least(0) & exempt().at_most(Len));
    let share = when(Dormant.above(0) & State.is(RunState::Running)).set(Dormant, Dormant + 1);
    let give_up = || when(Dormant.above(0)).set(Dormant, Dormant - 1);
    let resizers = system.threads(|place| place.at == Place::Resize(Resize::START));
    let rebound = store_queue().only_if(resizers.above(0)).set(WakeOwed, true);
    let stopped = State.at_least(RunState::Stop);
    let steps = [
        (HostStep::Park, chosen(moves(InTask, Joining))),
        (HostStep::Resume, moves(Joining, InTask)),
        (HostStep::ShareDeferral, chosen(share)),
        (HostStep::CancelTimer, give_up()),
        (HostStep::StopTimer, give_up().only_if(stopped)),
        (HostStep::Rebound, chosen(rebound)),
        (HostStep::HoldSlot, chosen(when(true).set(SlotHeld, true))),
        (HostStep::ReleaseSlot, when(SlotHeld).set(SlotHeld, false)),
        (
            HostStep::Stretch,
            when(Elastic).set(Extra, Extra + AnyAmount.or_more(1)),
        ),
        (HostStep::Trade, chosen(trade.set(Exempt, exempt()))),
    ];
    system
        .rules
        .extend(steps.map(|(step, meaning)| step.rule(meaning)));
}
