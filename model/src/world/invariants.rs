//! The invariants. They compare the numbers themselves, and never ask the code that they judge.

use ctlpool_core::{
    Admit, Cas, Change, Comparison, Ctl, Effect, Event, Executed, Growth, Occupancy, Patience,
    Policy, Push, RunState, Sizes, Start, Until, Wait,
};

use super::{Move, Need, Role, Thread, World};
use crate::Property::{
    CasFacts, CoreKept, CountHeld, EventsListed, InOrder, LastResort, NoBlockedCaller, NoStall,
    NoStrandedTask, OneFate, QueueBound, QuietAfterTidying, StateAdvances, SurplusLeaves,
    TakersCounted, TerminatedOnce, Terminates, TrueAnswer, WithinMax,
};
use crate::{Action, Budget, Outcome, Violation, jdk};

type Checked = Result<(), Violation>;

/// What each comparison is documented to mean, and so what the prover takes it to mean.
fn is_true(comparison: Comparison, count: u32, sizes: Sizes) -> bool {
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
        let counted = || CountHeld.require(thread.holds_count, "a thread acts without a count");
        let announced = || TakersCounted.require(thread.announced, "a thread has not announced");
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
                    || self.is_shut_down()
                    || self.is_java(),
                "a worker leaves a running pool without a CAS",
            )),
            Effect::Push(admit) | Effect::PushOwed(admit) => has_task().and(OneFate.require(
                admit != Admit::Displacing || self.scenario.policy == Policy::DiscardOldest,
                "a policy other than discard-oldest displaces a task",
            )),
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
                    thread.role == Role::Worker || (thread.refused && thread.found_no_worker),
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
            | Effect::WaitOrExceed(..)
            | Effect::Claim
            | Effect::CloseIfIdle
            | Effect::Hold
            | Effect::EndHold
            | Effect::Defer
            | Effect::EndDeferral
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
            Change::AddWorker => WithinMax.require(count < sizes.max(), "a count is taken at max"),
            Change::RemoveWorker => CoreKept.require(
                sizes.core_timeout() || count > sizes.core(),
                "a worker retires at or below core",
            ),
            Change::Tidy => Ok(()),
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
    pub(super) fn check_event(&self, action: Action, event: Event) -> Checked {
        if let Event::Pushed(answer) = event {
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
        let full = self.room().unwrap_or(0) == 0;
        let exact = match (answer, action) {
            (Push::Closed, _) => closed,
            _ if closed => false,
            (Push::Queued, Action::Core(Effect::Push(Admit::IfIdle))) => len <= takers,
            (Push::Queued, _) => self.room().is_some(),
            (Push::Full, Action::Core(Effect::Push(Admit::IfIdle))) => len >= takers,
            (Push::Full, Action::Core(Effect::Push(Admit::Displacing))) => full && len <= takers,
            (Push::Full, _) => full,
            (Push::Displaced, _) => {
                full && len > takers && action == Action::Core(Effect::Push(Admit::Displacing))
            }
        };
        QueueBound.require(exact, "the answer to a push is not true of the queue")
    }

    /// How many more tasks fit. `None` if too many wait, as they may when a taker has withdrawn.
    fn room(&self) -> Option<usize> {
        let queue = self.occupancy();
        self.scenario
            .capacity
            .saturating_add(queue.takers)
            .checked_sub(queue.len)
    }

    /// May this thread's call end so, after `last`?
    pub(super) fn check_return(&self, index: usize, last: Event, outcome: Outcome) -> Checked {
        let thread = &self.threads[index];
        CountHeld.require(!thread.holds_count, "a call ends with a count")?;
        TakersCounted.require(!thread.announced, "a call ends as a taker")?;
        OneFate.require(
            thread.current.is_none(),
            "a call ends with a task that it took",
        )?;
        let (count, sizes) = (self.ctl().worker_count(), self.sizes());
        let may_be_refused = self.scenario.spawn_failures != Budget::NONE;
        let executed = match outcome {
            Outcome::Executed(executed) => executed,
            Outcome::Prestarted(false) => {
                return TrueAnswer.require(
                    count >= sizes.core() || self.is_shut_down() || may_be_refused,
                    "a prestart does nothing below core",
                );
            }
            Outcome::Prestarted(true) | Outcome::Deferred(_) | Outcome::Returned => return Ok(()),
        };
        let (accepted, kept) = (executed == Executed::Accepted, thread.submitted.is_some());
        OneFate.require(!(accepted && kept), "an accepted task was never placed")?;
        OneFate.require(accepted || kept, "a refused task is in the pool")?;
        let true_answer = match executed {
            Executed::Accepted => !thread.late,
            Executed::ShutDown => self.is_shut_down(),
            // Java gives no reason.
            Executed::Saturated if self.is_java() => true,
            Executed::Saturated | Executed::SpawnFailed if thread.late => false,
            Executed::SpawnFailed => count == 0,
            Executed::Saturated if self.scenario.policy == Policy::Block => {
                last == Event::Waited(Wait::GaveUp)
            }
            // The look at the count was an earlier step, or else the call's spawn was refused.
            Executed::Saturated if last == Event::Pushed(Push::Full) => {
                self.scenario.policy == Policy::DiscardOldest || may_be_refused
            }
            Executed::Saturated => count >= sizes.max(),
        };
        TrueAnswer.require(true_answer, "the answer of execute is not true of the pool")
    }

    /// What holds after every step, which began with the word `before`.
    pub(super) fn check_state(&self, before: Ctl) -> Checked {
        let (state, count) = (self.ctl().run_state(), self.ctl().worker_count() as usize);
        let queue = self.occupancy();
        let threads = |with: fn(&Thread) -> bool| self.threads.iter().filter(|t| with(t)).count();
        StateAdvances.require(state >= before.run_state(), "the run state goes back")?;
        CountHeld.require(
            count == threads(|thread| thread.holds_count),
            "the count is not the number of threads that hold one",
        )?;
        TakersCounted.require(
            queue.takers == threads(|thread| thread.announced),
            "the takers are not the threads that announced",
        )?;
        if state >= RunState::Tidying {
            // Java's `execute` may queue a task now, as long as it takes it back.
            let provisional = threads(|thread| thread.java.offered.is_some());
            let running = threads(|thread| thread.current.is_some());
            QuietAfterTidying.require(
                count == 0 && running == 0 && queue.len == provisional,
                "a task or a worker outlives the pool",
            )?;
        }
        TerminatedOnce.require(
            state < RunState::Terminated || self.shared.hook_ran,
            "the pool terminates without its hook",
        )
    }

    /// Checks the invariants of a state in which nothing more is bound to happen, if this is one.
    /// `moves` are this world's [`moves`](Self::moves).
    pub fn check_rest(&self, moves: &[Move]) -> Result<(), Violation> {
        match moves.iter().map(|step| step.need).max() {
            Some(Need::Required) => Ok(()),
            Some(Need::TaskEnds) => self.check_while_tasks_block(),
            Some(Need::Optional | Need::Spurious) | None => self.check_at_rest(),
        }
    }

    fn check_while_tasks_block(&self) -> Checked {
        let (count, sizes, queue) = (self.ctl().worker_count(), self.sizes(), self.occupancy());
        if queue.len > 0 {
            let short = is_true(Comparison::BelowTarget, count, sizes);
            NoStall.require(
                self.waits().count() == 0,
                "a task waits beside an idle worker",
            )?;
            NoStall.require(
                !short || self.is_shut_down() || self.shared.stall_excused,
                "a task waits behind busy workers, and the pool is below its target",
            )?;
        }

        for (_, action) in self.calling() {
            if let Action::Core(Effect::WaitForRoom(until)) = action {
                let cannot_grow = until == Until::NoWorkers || count >= sizes.max();
                NoBlockedCaller.require(
                    self.room().unwrap_or(0) == 0 && cannot_grow && !self.is_shut_down(),
                    "a submitter waits for no reason",
                )?;
            }
        }
        Ok(())
    }

    fn check_at_rest(&self) -> Checked {
        let (ctl, sizes) = (self.ctl(), self.sizes());
        NoStrandedTask.require(
            self.occupancy().len == 0,
            "an accepted task is queued, and no thread will ever run it",
        )?;
        NoBlockedCaller.require(
            self.calling().count() == self.waits().count(),
            "a call never returns",
        )?;
        Terminates.require(
            matches!(ctl.run_state(), RunState::Running | RunState::Terminated),
            "the pool is shut down, and no thread will ever terminate it",
        )?;
        WithinMax.require(
            ctl.worker_count() <= sizes.max(),
            "the pool stays above max",
        )?;
        let may_stay = if sizes.core_timeout() {
            0
        } else {
            sizes.core()
        };
        let staying = self
            .waits()
            .filter(|&patience| patience == Patience::Forever);
        SurplusLeaves.require(
            staying.count() <= may_stay as usize,
            "a surplus worker waits without a timeout",
        )
    }

    /// How long each worker that is at a take may wait.
    fn waits(&self) -> impl Iterator<Item = Patience> {
        self.calling().filter_map(|(thread, action)| match action {
            Action::Core(Effect::Take(patience)) | Action::Jdk(jdk::Effect::Take(patience)) => {
                (thread.role == Role::Worker).then_some(patience)
            }
            Action::Core(_) | Action::Jdk(_) => None,
        })
    }
}
