//! The invariants of a step. They compare the numbers themselves, and never ask the code that they
//! judge.

use ctlpool_core::{
    Admit, Cas, Change, Comparison, Ctl, Effect, Event, Executed, Growth, Occupancy, Policy, Push,
    RunState, Sizes, Start, Terms, Wait,
};

use super::{Checked, Choice, Progress, Role, Thread, World};
use crate::Property::{
    CasFacts, CoreKept, CountHeld, EventsListed, InOrder, LastResort, NoGridlock, OneFate,
    OwnTasksAccepted, QueueBound, QuietAfterTidying, StateAdvances, StaysShut, TakersCounted,
    TerminatedOnce, TrueAnswer, WithinMax,
};
use crate::calls::Call;
use crate::{Action, Budget, Outcome, jdk};

/// What each comparison is documented to mean, and so what the prover takes it to mean.
pub(super) fn is_true(comparison: Comparison, count: u32, sizes: Sizes) -> bool {
    match comparison {
        Comparison::Zero => count == 0,
        Comparison::BelowCore => count < sizes.core(),
        Comparison::BelowTarget => match sizes.growth() {
            Growth::QueueFirst => count < sizes.core() || count == 0,
            Growth::ThreadsFirst => count < sizes.max(),
        },
        Comparison::BelowMax => count < sizes.max(),
        Comparison::Expendable => count > sizes.core() || sizes.core_timeout(),
        Comparison::AboveMax => count > sizes.max(),
    }
}

impl World<'_> {
    /// May this thread do this now?
    pub(super) fn check_action(&self, index: usize, action: Action) -> Checked {
        let thread = &self.threads[index];
        let state = self.ctl().run_state();
        let counted = || CountHeld.require(thread.holds_count, "a thread acts without a permit");
        let announced = || {
            TakersCounted.require(
                thread.announced && !thread.stays_taker,
                "a thread has not announced",
            )
        };
        let has_task = || OneFate.require(thread.submitted.is_some(), "a task is placed twice");
        let effect = match action {
            Action::Core(effect) => effect,
            Action::Jdk(jdk::Effect::Offer) => return has_task(),
            Action::Jdk(jdk::Effect::Start(Start::WithTask)) => return counted().and(has_task()),
            Action::Jdk(jdk::Effect::Start(Start::Idle) | jdk::Effect::Take(_)) => {
                return counted();
            }
            Action::Jdk(_) => return Ok(()),
        };
        match effect {
            Effect::Cas(cas) | Effect::GuardedCas(cas) => self.check_cas(thread, cas),
            // Java replaces a worker whose task threw.
            Effect::ReleaseCount => counted().and(CoreKept.require(
                thread.role != Role::Worker
                    || thread.refused
                    || self.is_shut_down() && (!self.is_finishing() || self.occupancy().closed)
                    || self.is_java(),
                "a worker leaves a running or finishing pool without a CAS",
            )),
            Effect::Push(admit) => has_task().and(check_admit(thread, admit)),
            Effect::PushOwed(admit) => {
                has_task()
                    .and(check_admit(thread, admit))
                    .and(StaysShut.require(
                        matches!(
                            thread.terms(),
                            Some(Terms::Awaited | Terms::Due | Terms::Help)
                        ),
                        "a task of no scope and no timer may pass a closed queue",
                    ))
            }
            Effect::WaitOrExceed(..) => QueueBound.require(
                matches!(
                    thread.terms(),
                    Some(Terms::Guest | Terms::Task(Policy::Block) | Terms::Awaited)
                ),
                "a submitter that must keep the bound may exceed it",
            ),
            Effect::Claim | Effect::RunTask if thread.call == Some(Call::Join) => OneFate.require(
                thread.current.is_some() == (effect == Effect::RunTask),
                "a join runs a task that it lacks, or drops one",
            ),
            Effect::Claim => Err(LastResort.broken("a thread claims a task outside a join")),
            Effect::EndHold => QuietAfterTidying.require(
                thread.has_hold || !self.has_holds(),
                "a thread ends a hold that it lacks",
            ),
            Effect::EndDeferral => QuietAfterTidying.require(
                thread.has_deferral,
                "a thread ends a deferral that it lacks",
            ),
            Effect::Announce => counted(),
            Effect::Withdraw => announced(),
            Effect::Take(_) => (counted().and(announced()))
                .and(OneFate.require(thread.current.is_none(), "a task is dropped for the next")),
            Effect::Drain => {
                OneFate.require(state >= RunState::Stop, "the queue is drained before STOP")
            }
            Effect::Spawn(Start::WithTask) => counted().and(has_task()),
            Effect::Spawn(Start::Idle) => counted().and(announced()),
            Effect::RunTask => counted()
                .and(self.check_start(thread))
                .and(LastResort.require(
                    thread.call.is_none() || (thread.refused && thread.found_no_worker),
                    "a caller runs a task that a worker could have run",
                )),
            Effect::OnTerminated => TerminatedOnce.require(
                state == RunState::Tidying && !self.shared.hook_ran,
                "the hook runs twice, or outside TIDYING",
            ),
            Effect::Load
            | Effect::Advance(_)
            | Effect::Peek
            | Effect::Close
            | Effect::CloseIfIdle
            | Effect::Hold
            | Effect::Defer
            | Effect::WaitForRoom(_)
            | Effect::Wake => Ok(()),
        }
    }

    fn check_cas(&self, thread: &Thread, cas: Cas) -> Checked {
        let word = thread
            .word
            .ok_or(CasFacts.broken("a CAS follows no load"))?;
        let (count, sizes) = (word.worker_count(), self.sizes_loaded_by(thread));
        match cas.change {
            Change::AddWorker => WithinMax.require(count < sizes.max(), "a permit is taken at max"),
            Change::RemoveWorker => CoreKept.require(
                sizes.core_timeout() || count > sizes.core(),
                "a worker retires at or below core",
            ),
            Change::Tidy => QuietAfterTidying.require(
                count == 0 && word.run_state() > RunState::Running,
                "a thread tries to end a pool that is running or has a worker",
            ),
        }?;
        CasFacts.require(
            (cas.earliest..=cas.latest).contains(&word.run_state()),
            "the loaded run state is not what the CAS claims",
        )?;
        CasFacts.require(
            is_true(cas.count, count, sizes),
            "the loaded count is not what the CAS claims",
        )
    }

    fn check_start(&self, thread: &Thread) -> Checked {
        let task = thread
            .current
            .ok_or(OneFate.broken("a thread runs a task that it lacks"))?;
        let in_hand = self
            .threads
            .iter()
            .filter_map(|thread| thread.current.as_ref());
        let mut unstarted = self.queue().iter().chain(in_hand);
        InOrder.require(
            task.rank <= 1 || !unstarted.any(|other| (1..task.rank).contains(&other.rank)),
            "a task starts before an earlier one of its submitter",
        )
    }

    /// Was this a possible answer?
    pub(super) fn check_event(&self, action: Action, choice: Choice, event: Event) -> Checked {
        let tally = self.shared.tally;
        QueueBound.require(
            (choice, event) != (Choice::Proceed, Event::Waited(Wait::Exceed))
                || tally.blocked >= tally.permits,
            "a wait must exceed the bound although another thread could make room",
        )?;
        if let Event::Pushed(answer) = event
            && action != Effect::Defer.into()
        {
            self.check_push(action, answer)?;
        }
        EventsListed.require(
            action == Action::Core(Effect::Load) || action.events().contains(&event),
            "an effect has an answer that it does not list",
        )
    }

    fn check_push(&self, action: Action, answer: Push) -> Checked {
        let Occupancy {
            len,
            takers,
            closed,
            ..
        } = self.occupancy();
        let (admit, closed) = match action {
            Action::Core(Effect::Push(admit)) => (admit, closed),
            Action::Core(Effect::PushOwed(admit)) => {
                (admit, self.ctl().run_state() >= RunState::Stop)
            }
            Action::Core(_) | Action::Jdk(_) => (Admit::IfRoom, closed),
        };
        let full = self.room().unwrap_or(0) == 0;
        let exact = match (answer, admit) {
            (Push::Closed, _) => closed,
            _ if closed => false,
            (_, Admit::Beyond) => answer == Push::Queued,
            (Push::Queued, Admit::IfIdle) => len <= takers,
            (Push::Queued, Admit::IfRoom | Admit::Displacing) => self.room().is_some(),
            (Push::Full, Admit::IfIdle) => len >= takers,
            (Push::Full, Admit::Displacing) => full && len <= takers,
            (Push::Full, Admit::IfRoom) => full,
            (Push::Displaced, _) => full && len > takers && admit == Admit::Displacing,
        };
        QueueBound.require(exact, "the answer to a push is not true of the queue")
    }

    /// Whether the pool must refuse the task of a `call` that begins now.
    pub(super) fn must_refuse(&self, call: Call) -> bool {
        match call {
            Call::Execute(Terms::Task(_)) | Call::DeferFromTask => {
                self.shared.shutdown == Progress::Returned
            }
            Call::Execute(Terms::Awaited | Terms::Due | Terms::Help) => {
                self.ctl().run_state() >= RunState::Stop
            }
            Call::Execute(_) | Call::Defer => self.is_shut_down(),
            _ => false,
        }
    }

    /// May this thread's call accept its task?
    fn check_acceptance(thread: &Thread) -> Checked {
        let property = if thread.outer.is_some() {
            StaysShut
        } else {
            TrueAnswer
        };
        property.require(
            !thread.late,
            "a call that began after a shutdown accepts its task",
        )
    }

    /// May this thread's call refuse its task because the pool is shut down?
    fn check_refusal(&self, thread: &Thread) -> Checked {
        TrueAnswer.require(
            self.is_shut_down(),
            "a running pool answers that it is shut down",
        )?;
        let may_refuse = match thread.call {
            Some(Call::Execute(Terms::Task(_)) | Call::DeferFromTask) => !self.is_finishing(),
            Some(Call::Execute(Terms::Awaited | Terms::Due | Terms::Help)) => {
                self.ctl().run_state() >= RunState::Stop
            }
            _ => true,
        };
        OwnTasksAccepted.require(
            may_refuse,
            "the pool refuses a task of work that it has accepted",
        )
    }

    /// May this thread's call end so, after `last`?
    pub(super) fn check_return(&self, index: usize, last: Event, outcome: Outcome) -> Checked {
        let thread = &self.threads[index];
        CountHeld.require(!thread.holds_count, "a call ends with a permit")?;
        TakersCounted.require(!thread.announced, "a call ends as a taker")?;
        OneFate.require(
            thread.current.is_none(),
            "a call ends with a task that it took",
        )?;
        QuietAfterTidying.require(
            thread.outer.is_some() || !(thread.has_hold || thread.owes_hook),
            "a call ends before its last hook",
        )?;
        QuietAfterTidying.require(
            thread.has_deferral
                == (outcome == Outcome::Deferred(true) || thread.terms() == Some(Terms::Due)),
            "a call ends with a deferral that nobody will end, or without the one that it promises",
        )?;
        match outcome {
            Outcome::Executed(executed) => self.check_executed(thread, last, executed),
            Outcome::Prestarted(false) => {
                let limit = match thread.call {
                    Some(Call::Surplus) => self.sizes().max(),
                    _ => self.sizes().core(),
                };
                TrueAnswer.require(
                    self.ctl().worker_count() >= limit
                        || self.is_shut_down()
                        || self.may_be_refused(),
                    "a prestart does nothing below its limit",
                )
            }
            Outcome::Deferred(true) => Self::check_acceptance(thread),
            Outcome::Deferred(false) => self.check_refusal(thread),
            Outcome::Returned if thread.call == Some(Call::Join) => NoGridlock.require(
                matches!(last, Event::Took(_) | Event::Ran(_))
                    || self.ctl().run_state() >= RunState::Stop,
                "a join waits for a task that may still be queued",
            ),
            Outcome::Prestarted(true) | Outcome::Returned => Ok(()),
        }
    }

    fn may_be_refused(&self) -> bool {
        self.scenario.spawn_failures != Budget::NONE
    }

    fn check_executed(&self, thread: &Thread, last: Event, executed: Executed) -> Checked {
        let (accepted, kept) = (executed == Executed::Accepted, thread.submitted.is_some());
        OneFate.require(!(accepted && kept), "an accepted task was never placed")?;
        OneFate.require(accepted || kept, "a refused task is in the pool")?;
        let (count, policy) = (self.ctl().worker_count(), policy(thread));
        let true_answer = match executed {
            Executed::Accepted => return Self::check_acceptance(thread),
            Executed::ShutDown => return self.check_refusal(thread),
            // Java gives no reason.
            Executed::Saturated if self.is_java() => true,
            Executed::Saturated | Executed::SpawnFailed if thread.terms() == Some(Terms::Due) => {
                return Err(OwnTasksAccepted.broken("a task that has come due is refused"));
            }
            Executed::Saturated | Executed::SpawnFailed if thread.late => false,
            Executed::SpawnFailed => count == 0,
            Executed::Saturated if policy == Policy::Block => last == Event::Waited(Wait::GaveUp),
            // The look at the count was an earlier step, or else the call's spawn was refused.
            Executed::Saturated if last == Event::Pushed(Push::Full) => {
                policy == Policy::DiscardOldest || self.may_be_refused()
            }
            Executed::Saturated => count >= self.sizes().max(),
        };
        TrueAnswer.require(true_answer, "the answer of execute is not true of the pool")
    }

    /// What holds after every step, which began with the word `before`.
    pub(super) fn check_state(&self, before: Ctl) -> Checked {
        let (state, count) = (self.ctl().run_state(), self.ctl().worker_count());
        let (queue, tally) = (self.occupancy(), self.shared.tally);
        StateAdvances.require(state >= before.run_state(), "the run state goes back")?;
        CountHeld.require(
            count == tally.permits.into(),
            "the count is not the number of permits",
        )?;
        TakersCounted.require(
            queue.takers == tally.takers.into(),
            "the takers are not the threads that announced",
        )?;
        if state >= RunState::Tidying {
            let threads =
                |with: fn(&Thread) -> bool| self.threads.iter().filter(|t| with(t)).count();
            // Java's `execute` may queue a task now, as long as it takes it back.
            let provisional = threads(|thread| thread.java.offered.is_some());
            let running = threads(|thread| thread.current.is_some());
            QuietAfterTidying.require(
                count == 0 && running == 0 && queue.len == provisional,
                "a task or a worker outlives the pool",
            )?;
            QuietAfterTidying.require(tally.hooks_owed == 0, "a hook outlives the pool")?;
            QuietAfterTidying.require(tally.deferred == 0, "a deferral outlives the pool")?;
        }
        TerminatedOnce.require(
            state < RunState::Terminated || self.shared.hook_ran,
            "the pool terminates without its hook",
        )
    }
}

/// A thread that has a task to run holds a permit. So the count tells whether another thread has
/// one, and `in-order` and `quiet-after-tidying` can be judged in a world of one thread.
pub(super) fn check_task_in_hand(thread: &Thread) -> Checked {
    CountHeld.require(
        thread.current.is_none() || thread.holds_count || thread.outer.is_some(),
        "a thread gives its permit back and keeps a task",
    )
}

/// What this thread's call does when the pool is saturated.
fn policy(thread: &Thread) -> Policy {
    match thread.terms() {
        Some(Terms::Outside(policy) | Terms::Task(policy)) => policy,
        _ => Policy::Block,
    }
}

/// May this thread push on this condition?
fn check_admit(thread: &Thread, admit: Admit) -> Checked {
    OneFate.require(
        admit != Admit::Displacing || policy(thread) == Policy::DiscardOldest,
        "a policy other than discard-oldest displaces a task",
    )?;
    QueueBound.require(
        admit != Admit::Beyond
            || thread.may_exceed
            || matches!(
                thread.terms(),
                Some(Terms::Due | Terms::Help | Terms::HelpOutside)
            ),
        "a task goes beyond the bound, and no wait allowed that",
    )
}
