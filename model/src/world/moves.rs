//! What may happen next, and which of it must.

use ctlpool_core::{Effect, Patience, Seen, Until};

use super::{Role, Stage, Thread, World};
use crate::{Action, Budget};

/// A step that a thread can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// The thread's index in [`World::threads`].
    pub thread: usize,
    /// Which way the step goes.
    pub choice: Choice,
    /// Whether it is bound to happen.
    pub need: Need,
}

/// The part of a step that the scheduler decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// The state decides the answer.
    Proceed,
    /// A weak CAS fails, a spawn is refused, a task panics, or Java's handoff finds nobody parked.
    Fail,
    /// A wait ends with nothing to show for it.
    WakeUp,
    /// The keep-alive time, or a submitter's patience, runs out.
    TimeOut,
    /// Java interrupts this thread, or hands it the task.
    Pick(usize),
    /// A resizer stores its sizes.
    Store,
    /// The task at this position in the queue is removed.
    Cancel(usize),
    /// All queued tasks are removed.
    Purge,
}

/// Whether progress may rely on a move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It may happen for no reason, any number of times.
    Spurious,
    /// It may never happen: a new call, a timeout, a refusal, a panic.
    Optional,
    /// A task returns, unless it blocks.
    TaskEnds,
    /// The thread will step if it is scheduled.
    Required,
}

impl World<'_> {
    /// Replaces the contents of `moves` with every step that can be taken now.
    pub fn moves(&self, moves: &mut Vec<Move>) {
        moves.clear();
        for (index, thread) in self.threads.iter().enumerate() {
            let mut offer = |choice, need: Need| {
                let ready = thread.stage == Stage::Ready;
                let need = if ready {
                    need.min(Need::Optional)
                } else {
                    need
                };
                moves.push(Move {
                    thread: index,
                    choice,
                    need,
                });
            };
            match (thread.stage, thread.role) {
                (Stage::Ended, _) => {}
                (Stage::Ready, Role::Resizer(_)) => offer(Choice::Store, Need::Optional),
                (Stage::Ready, Role::Canceller) => {
                    let len = self.occupancy().len;
                    (0..len).for_each(|position| offer(Choice::Cancel(position), Need::Optional));
                    if len > 1 {
                        offer(Choice::Purge, Need::Optional);
                    }
                }
                (Stage::Ready | Stage::Calling, _) => match self.steps.action(thread.place) {
                    Action::Core(effect) => self.choices(thread, effect, &mut offer),
                    Action::Jdk(effect) => self.java_choices(thread, effect, &mut offer),
                },
            }
        }
    }

    fn choices(&self, thread: &Thread, effect: Effect, offer: &mut impl FnMut(Choice, Need)) {
        match effect {
            Effect::Cas(_) | Effect::GuardedCas(_) => {
                offer(Choice::Proceed, Need::Required);
                if thread.word == Some(self.ctl()) && !self.is_java() {
                    offer(Choice::Fail, Need::Spurious);
                }
            }
            Effect::Take(patience) if self.would_take(patience) => {
                offer(Choice::Proceed, Need::Required);
            }
            Effect::Take(patience) => {
                let (now, woken_for) = (self.shared.sizes, self.shared.woken_for);
                let woken = thread.sizes != now && woken_for == now;
                offer(
                    Choice::WakeUp,
                    if woken {
                        Need::Required
                    } else {
                        Need::Spurious
                    },
                );
                if patience == Patience::KeepAlive {
                    offer(Choice::TimeOut, Need::Optional);
                }
            }
            Effect::WaitForRoom(until) | Effect::WaitOrExceed(_, until) => {
                let over = self.ends_wait(until, self.shared.sizes)
                    && self.ends_wait(until, self.shared.woken_for);
                offer(
                    Choice::WakeUp,
                    if over { Need::Required } else { Need::Spurious },
                );
                offer(Choice::TimeOut, Need::Optional);
            }
            Effect::Spawn(_) => self.spawn_choices(offer),
            Effect::RunTask => {
                offer(Choice::Proceed, Need::TaskEnds);
                if self.shared.panics != Budget::NONE {
                    offer(Choice::Fail, Need::Optional);
                }
            }
            Effect::Load
            | Effect::ReleaseCount
            | Effect::Advance(_)
            | Effect::Push(_)
            | Effect::Announce
            | Effect::Withdraw
            | Effect::Peek
            | Effect::Close
            | Effect::Drain
            | Effect::PushOwed(_)
            | Effect::Claim
            | Effect::CloseIfIdle
            | Effect::Hold
            | Effect::EndHold
            | Effect::Defer
            | Effect::EndDeferral
            | Effect::Wake
            | Effect::OnTerminated => offer(Choice::Proceed, Need::Required),
        }
    }

    pub(super) fn spawn_choices(&self, offer: &mut impl FnMut(Choice, Need)) {
        offer(Choice::Proceed, Need::Required);
        if self.shared.spawn_failures != Budget::NONE {
            offer(Choice::Fail, Need::Optional);
        }
    }

    fn would_take(&self, patience: Patience) -> bool {
        // The first test only saves copying the tasks.
        self.occupancy().len > 0 || self.queue().clone().try_take(patience, false).is_some()
    }

    fn ends_wait(&self, until: Until, version: u8) -> bool {
        let seen = Seen::new(self.ctl(), self.scenario.sizes_at(version));
        !self.queue().keeps_waiting(until, seen)
    }
}
