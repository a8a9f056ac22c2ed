//! What a thread holds, which follows from the actions that it has taken.

use crate::calls::{self, Call};
use crate::{Action, jdk};
use ctlpool_core::{Change, Effect, Event, Push, RunState, Spawn, Start, Swap, Take, Terms};

/// What a thread holds. The proof shows that these add up to the shared variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Holding {
    /// The thread was started as a worker.
    pub worker: bool,
    /// It is a call from a task. It stands for a thread at `RunTask`, which stays there meanwhile.
    pub nested: bool,
    /// It holds a permit.
    pub permit: bool,
    /// That permit was meant for a worker that was refused.
    pub refused: bool,
    /// It has announced a taker.
    pub taker: bool,
    /// Its take has ended, and its host still counts it as that taker.
    pub lasting: bool,
    /// It has the task that it submits on these terms.
    pub submitted: Option<Terms>,
    /// Ghost: that task is the later one of two whose order is watched.
    pub later: bool,
    /// It has a task to run.
    pub current: bool,
    /// It has a hold.
    pub hold: bool,
    /// It has a deferral, which it has just taken or is about to end.
    pub deferral: bool,
    /// It submits a deferred task.
    pub due: bool,
    /// It has moved the pool to `Tidying`, and not yet beyond.
    pub tidying: bool,
    /// It has also run the termination hook.
    pub hooked: bool,
}

impl Holding {
    /// What a thread holds as it begins `call`.
    pub fn at_start(call: Call) -> Self {
        Self {
            nested: call.holding() == calls::Holding::Permit,
            deferral: call == Call::EndDeferral,
            due: call == Call::Execute(Terms::Due),
            submitted: if let Call::Execute(terms) = call {
                Some(terms)
            } else {
                None
            },
            ..Self::default()
        }
    }

    /// What the thread keeps after an action, and what the worker gets that it may have started.
    pub fn after(self, action: Action, event: Event) -> (Self, Option<(Start, Self)>) {
        let mut kept = self;
        let mut worker = None;
        match action {
            Action::Core(Effect::Cas(cas) | Effect::GuardedCas(cas))
                if event == Event::Swapped(Swap::Won) =>
            {
                match cas.change {
                    Change::AddWorker => kept.permit = true,
                    Change::RemoveWorker => kept.permit = false,
                    Change::Tidy => kept.tidying = true,
                }
            }
            Action::Core(Effect::ReleaseCount) => (kept.permit, kept.refused) = (false, false),
            Action::Core(Effect::OnTerminated) => kept.hooked = true,
            Action::Core(Effect::Advance(RunState::Terminated)) => {
                (kept.tidying, kept.hooked) = (false, false);
            }
            Action::Core(Effect::Announce) => kept.taker = true,
            Action::Core(Effect::Withdraw) => kept.taker = false,
            Action::Core(Effect::Hold) => kept.hold = true,
            Action::Core(Effect::EndHold) => kept.hold = false,
            Action::Core(Effect::Defer) => kept.deferral |= event == Event::Pushed(Push::Queued),
            Action::Core(Effect::EndDeferral) => kept.deferral = false,
            Action::Core(Effect::Push(_) | Effect::PushOwed(_))
            | Action::Jdk(jdk::Effect::Offer) => {
                if matches!(event, Event::Pushed(Push::Queued | Push::Displaced)) {
                    kept.submitted = None;
                }
            }
            Action::Jdk(jdk::Effect::Remove) if event == Event::Took(Take::Task) => {
                kept.submitted = Some(Terms::Outside(ctlpool_core::Policy::Refuse));
            }
            Action::Core(Effect::Take(_)) | Action::Jdk(jdk::Effect::Take(_)) => {
                kept.taker = false;
                kept.current = event == Event::Took(Take::Task);
            }
            Action::Core(Effect::Claim) => kept.current = event == Event::Took(Take::Task),
            Action::Core(Effect::RunTask) => kept.current = false,
            Action::Core(Effect::Spawn(_)) if event == Event::Spawned(Spawn::Refused) => {
                kept.refused = true;
            }
            Action::Core(Effect::Spawn(start)) | Action::Jdk(jdk::Effect::Start(start)) => {
                let mut heir = Self {
                    worker: true,
                    permit: self.permit,
                    hold: matches!(action, Action::Core(_)),
                    ..Self::default()
                };
                (kept.permit, kept.refused) = (false, false);
                match start {
                    Start::WithTask => heir.current = kept.submitted.take().is_some(),
                    Start::Idle => (heir.taker, kept.taker) = (self.taker, false),
                }
                worker = Some((start, heir));
            }
            Action::Core(
                Effect::Load
                | Effect::Cas(_)
                | Effect::GuardedCas(_)
                | Effect::Advance(_)
                | Effect::Peek
                | Effect::Close
                | Effect::CloseIfIdle
                | Effect::Drain
                | Effect::WaitForRoom(_)
                | Effect::WaitOrExceed(..)
                | Effect::Wake,
            )
            | Action::Jdk(
                jdk::Effect::Lock
                | jdk::Effect::Unlock
                | jdk::Effect::Remove
                | jdk::Effect::DiscardHead
                | jdk::Effect::IsEmpty
                | jdk::Effect::IsNeeded
                | jdk::Effect::NewThread
                | jdk::Effect::Register
                | jdk::Effect::Unregister
                | jdk::Effect::InterruptAll
                | jdk::Effect::InterruptOne,
            ) => {}
        }
        kept.later &= kept.submitted.is_some();
        (kept, worker)
    }
}
