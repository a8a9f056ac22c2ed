//! The invariants of a state in which nothing more is bound to happen.

use ctlpool_core::{Comparison, Effect, Patience, RunState, Terms, Until};

use super::invariants::is_true;
use super::{Checked, Move, Need, Role, World};
use crate::Property::{
    NoBlockedCaller, NoGridlock, NoStall, NoStrandedTask, SurplusLeaves, Terminates, WithinMax,
};
use crate::{Action, Violation, jdk};

impl World<'_> {
    /// Checks the invariants of a state in which nothing more is bound to happen, if this is one.
    /// `moves` are this world's [`moves`](Self::moves).
    pub fn check_rest(&self, moves: &[Move]) -> Result<(), Violation> {
        match moves.iter().map(|step| step.need).max() {
            Some(Need::Required) => Ok(()),
            Some(Need::TaskEnds) => self.check_gridlock().and(self.check_while_tasks_block()),
            Some(Need::Optional | Need::Spurious) | None => {
                self.check_gridlock().and(self.check_at_rest())
            }
        }
    }

    fn check_gridlock(&self) -> Checked {
        let waiting = self
            .calling()
            .filter(|&(thread, action)| thread.outer.is_some() && wait_for_room(action).is_some());
        let waiting = waiting.count();
        NoGridlock.require(
            waiting == 0 || waiting < self.ctl().worker_count() as usize,
            "every thread that could make room waits for room",
        )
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
                !short || self.is_shut_down() && !self.is_finishing() || self.shared.stall_excused,
                "a task waits behind busy workers, and the pool is below its target",
            )?;
        }

        for (thread, action) in self.calling() {
            let Some(until) = wait_for_room(action) else {
                continue;
            };
            let cannot_grow = match until {
                Until::BelowMax => count >= sizes.max(),
                Until::NoWorkers => true,
            };
            let accepts = match thread.terms() {
                Some(Terms::Task(_)) => !self.is_shut_down() || self.is_finishing(),
                Some(Terms::Awaited) => self.ctl().run_state() < RunState::Stop,
                Some(Terms::Due | Terms::Help | Terms::HelpOutside) => false,
                _ => !self.is_shut_down(),
            };
            NoBlockedCaller.require(
                self.room().unwrap_or(0) == 0 && cannot_grow && accepts,
                "a submitter waits for no reason",
            )?;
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

/// What ends this action, if it is a wait for room.
fn wait_for_room(action: Action) -> Option<Until> {
    match action {
        Action::Core(Effect::WaitForRoom(until) | Effect::WaitOrExceed(_, until)) => Some(until),
        Action::Core(_) | Action::Jdk(_) => None,
    }
}
