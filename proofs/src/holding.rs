//! What a thread holds, which follows from the actions that it has taken.

use ctlpool_core::{Change, Effect, Event, Executed, Push, RunState, Spawn, Start, Swap, Take};
use ctlpool_model::{Action, Outcome, jdk};

/// What a thread holds. The proof shows that these add up to the shared variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holding {
    /// The thread was started as a worker.
    pub worker: bool,
    /// It holds a count.
    pub count: bool,
    /// That count was meant for a worker that was refused.
    pub refused: bool,
    /// It has announced a taker.
    pub taker: bool,
    /// It has the submitted task.
    pub submitted: bool,
    /// It has a task to run.
    pub current: bool,
    /// It has moved the pool to `Tidying`, and not yet beyond.
    pub tidying: bool,
    /// It has also run the termination hook.
    pub hooked: bool,
}

/// What one action does to a thread's holding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handover {
    pub kept: Holding,
    /// The worker that it started.
    pub worker: Option<(Start, Holding)>,
    /// It neither used a task that it lacks, nor overwrote one that it has.
    pub tasks_in_order: bool,
}

impl Holding {
    pub(crate) fn after(self, action: Action, event: Event) -> Handover {
        let mut kept = self;
        let mut worker = None;
        let mut tasks_in_order = true;
        match action {
            Action::Core(Effect::Cas(cas)) if event == Event::Swapped(Swap::Won) => {
                match cas.change {
                    Change::AddWorker => kept.count = true,
                    Change::RemoveWorker => kept.count = false,
                    Change::Tidy => kept.tidying = true,
                }
            }
            Action::Core(Effect::ReleaseCount) => (kept.count, kept.refused) = (false, false),
            Action::Core(Effect::OnTerminated) => kept.hooked = true,
            Action::Core(Effect::Advance(RunState::Terminated)) => {
                (kept.tidying, kept.hooked) = (false, false);
            }
            Action::Core(Effect::Announce) => kept.taker = true,
            Action::Core(Effect::Withdraw) => kept.taker = false,
            Action::Core(Effect::Push(_)) | Action::Jdk(jdk::Effect::Offer) => {
                tasks_in_order = self.submitted;
                kept.submitted &= !matches!(event, Event::Pushed(Push::Queued | Push::Displaced));
            }
            Action::Jdk(jdk::Effect::Remove) => kept.submitted |= event == Event::Took(Take::Task),
            Action::Core(Effect::Take(_)) | Action::Jdk(jdk::Effect::Take(_)) => {
                tasks_in_order = !self.current;
                kept.taker = false;
                kept.current = event == Event::Took(Take::Task);
            }
            Action::Core(Effect::RunTask) => {
                tasks_in_order = self.current;
                kept.current = false;
            }
            Action::Core(Effect::Spawn(_)) if event == Event::Spawned(Spawn::Refused) => {
                kept.refused = true;
            }
            Action::Core(Effect::Spawn(start)) | Action::Jdk(jdk::Effect::Start(start)) => {
                let mut heir = Self {
                    worker: true,
                    count: self.count,
                    ..Self::default()
                };
                (kept.count, kept.refused) = (false, false);
                match start {
                    Start::WithTask => (heir.current, kept.submitted) = (self.submitted, false),
                    Start::Idle => (heir.taker, kept.taker) = (self.taker, false),
                }
                worker = Some((start, heir));
            }
            Action::Core(
                Effect::Load
                | Effect::Cas(_)
                | Effect::Advance(_)
                | Effect::Peek
                | Effect::Close
                | Effect::Drain
                | Effect::WaitForRoom(_)
                | Effect::Wake,
            )
            | Action::Jdk(
                jdk::Effect::Lock
                | jdk::Effect::Unlock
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
        Handover {
            kept,
            worker,
            tasks_in_order,
        }
    }

    /// Whether a call may end so: with no task to run, and with the submitted task exactly if it
    /// says that it refused it.
    pub(crate) fn may_end(self, outcome: Outcome) -> bool {
        let refuses = matches!(outcome, Outcome::Executed(answer) if answer != Executed::Accepted);
        !self.current && self.submitted == refuses
    }
}
