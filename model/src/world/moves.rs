//! What may happen next, and which of it must.

use ctlpool_core::shutdown::Mode;
use ctlpool_core::{Cas, Change, Effect, Occupancy, Patience, Seen, Terms, Until, Wait};

use super::{Role, Stage, Thread, Version, World};
use crate::calls::Call;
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
#[non_exhaustive]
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
    /// A resizer stores its sizes or its bound, or a drop its mark.
    Store,
    /// The task in this slot of the queue is removed.
    Cancel(usize),
    /// All queued tasks are removed.
    Purge,
    /// A guard holds a CAS back where it need not.
    Held,
    /// An elastic queue gives a submitter that waits extra room.
    Exceed,
    /// The task that a thread joins is the one in this slot of the queue.
    Claim(usize),
    /// A running task makes this call, or a timer gives its task up.
    Call(Call),
}

/// Whether progress may rely on a move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It may happen for no reason, any number of times.
    Spurious,
    /// It may never happen: a new call, a timeout, a refusal, a panic.
    Optional,
    /// A task returns, unless it blocks, or a timer comes due.
    TaskEnds,
    /// The thread will step if it is scheduled.
    Required,
}

impl World<'_> {
    /// Replaces the contents of `moves` with every step that can be taken now.
    pub fn moves(&self, moves: &mut Vec<Move>) {
        moves.clear();
        (0..self.threads.len()).for_each(|index| self.add_moves_of(index, moves));
    }

    /// Adds the steps that one thread can take now.
    pub(crate) fn add_moves_of(&self, index: usize, moves: &mut Vec<Move>) {
        let thread = &self.threads[index];
        let at_most = match (thread.stage, thread.role) {
            (Stage::Ended, _) => return,
            (Stage::Ready, Role::Timer) => Need::TaskEnds,
            (Stage::Ready, _) => Need::Optional,
            (Stage::Calling, _) => Need::Required,
        };
        let mut offer = |choice, need: Need| {
            moves.push(Move {
                thread: index,
                choice,
                need: need.min(at_most),
            });
        };
        match (thread.stage, thread.role) {
            (
                Stage::Ready,
                Role::Resizer(_) | Role::QueueResizer(_) | Role::Closer(Mode::Finish),
            ) => {
                offer(Choice::Store, Need::Optional);
            }
            (Stage::Ready, Role::Canceller) => {
                let len = self.occupancy().len;
                (0..len).for_each(|slot| offer(Choice::Cancel(slot), Need::Optional));
                if len > 1 {
                    offer(Choice::Purge, Need::Optional);
                }
            }
            (stage, role) => {
                match self.steps.action(thread.place) {
                    Action::Core(effect) => self.choices(thread, effect, &mut offer),
                    Action::Jdk(effect) => self.java_choices(thread, effect, &mut offer),
                }
                if (stage, role) == (Stage::Ready, Role::Timer) {
                    offer(Choice::Call(Call::EndDeferral), Need::Optional);
                }
            }
        }
    }

    fn choices(&self, thread: &Thread, effect: Effect, offer: &mut impl FnMut(Choice, Need)) {
        match effect {
            Effect::Cas(cas) | Effect::GuardedCas(cas) => {
                let current = thread.word == Some(self.ctl());
                offer(Choice::Proceed, Need::Required);
                if current && !self.is_java() {
                    offer(Choice::Fail, Need::Spurious);
                }
                // A host may look at the guard before the word, or after it.
                if effect == Effect::GuardedCas(cas)
                    && self.holds_back(cas)
                    && !self.must_hold(thread, cas)
                {
                    offer(Choice::Held, Need::Optional);
                }
            }
            Effect::Take(patience) if self.would_take(patience) => {
                offer(Choice::Proceed, Need::Required);
            }
            Effect::Take(patience) => {
                let (now, (woken_for, _)) = (self.shared.sizes, self.shared.woken_for);
                offer(
                    Choice::WakeUp,
                    wake_up(thread.sizes != now && woken_for == now),
                );
                if patience == Patience::KeepAlive {
                    offer(Choice::TimeOut, Need::Optional);
                }
            }
            Effect::WaitForRoom(until) => {
                let over = self.noticed().map(|setting| self.ends_wait(until, setting));
                offer(Choice::WakeUp, wake_up(over == [true; 2]));
                offer(Choice::TimeOut, Need::Optional);
            }
            Effect::WaitOrExceed(terms, until) => {
                let owed = self.noticed().map(|(sizes, queue)| {
                    let census = self.shared.census(queue);
                    census.wait_for_room(terms, until, sizes.of(self.scenario))
                });
                offer(Choice::WakeUp, wake_up(owed == [Some(Wait::Retry); 2]));
                offer(Choice::TimeOut, Need::Optional);
                if owed == [Some(Wait::Exceed); 2] {
                    offer(Choice::Proceed, Need::Required);
                } else {
                    offer(Choice::Exceed, Need::Optional);
                }
            }
            Effect::Claim => {
                offer(Choice::Proceed, Need::Required);
                let slots = 0..self.occupancy().len;
                slots.for_each(|slot| offer(Choice::Claim(slot), Need::Optional));
            }
            Effect::Spawn(_) => self.spawn_choices(offer),
            Effect::RunTask => {
                offer(Choice::Proceed, Need::TaskEnds);
                if self.shared.left.panics != Budget::NONE {
                    offer(Choice::Fail, Need::Optional);
                }
                // A joined task makes no call. Its joiner can make the same calls right after it.
                if thread.outer.is_none() {
                    self.calls_of_tasks()
                        .for_each(|call| offer(Choice::Call(call), Need::Optional));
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
        if self.shared.left.spawn_failures != Budget::NONE {
            offer(Choice::Fail, Need::Optional);
        }
    }

    /// The calls that a task may still make.
    fn calls_of_tasks(&self) -> impl Iterator<Item = Call> {
        let mut left = self.shared.left;
        let submits = [
            Terms::Task(self.scenario.policy),
            Terms::Awaited,
            Terms::Help,
        ]
        .map(Call::Execute);
        let calls = submits.into_iter().chain([Call::Join, Call::DeferFromTask]);
        calls.filter(move |&call| left.calls(call).is_some_and(|left| *left > 0))
    }

    fn holds_back(&self, cas: Cas) -> bool {
        !self.scenario.plain_host && self.census().holds_back(cas.change)
    }

    /// Whether a guard must keep this swap from winning.
    pub(super) fn must_hold(&self, thread: &Thread, cas: Cas) -> bool {
        let queue = self.occupancy();
        let is_counted_on = thread.stays_taker && queue.len >= queue.takers;
        (cas.change == Change::Tidy || is_counted_on)
            && thread.word == Some(self.ctl())
            && self.holds_back(cas)
    }

    fn would_take(&self, patience: Patience) -> bool {
        // The first test only saves copying the tasks.
        self.occupancy().len > 0 || self.queue().clone().try_take(patience, false).is_some()
    }

    /// The sizes and the queue as they are, and with the settings of the last `Wake`. A wait is
    /// bound to end only for a reason that holds of both.
    fn noticed(&self) -> [(Version, Occupancy); 2] {
        let (queue, (sizes, capacity)) = (self.occupancy(), self.shared.woken_for);
        [
            (self.shared.sizes, queue),
            (sizes, Occupancy { capacity, ..queue }),
        ]
    }

    fn ends_wait(&self, until: Until, (sizes, queue): (Version, Occupancy)) -> bool {
        let seen = Seen::new(self.ctl(), sizes.of(self.scenario));
        if queue == self.occupancy() {
            return !self.queue().keeps_waiting(until, seen);
        }
        let mut earlier = self.queue().clone();
        earlier.set_capacity(queue.capacity);
        !earlier.keeps_waiting(until, seen)
    }
}

fn wake_up(is_owed: bool) -> Need {
    if is_owed {
        Need::Required
    } else {
        Need::Spurious
    }
}
