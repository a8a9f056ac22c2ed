//! The effects that only Java's protocol has: the main lock, the worker set, interrupts, and a
//! queue with no takers.

use std::ops::Range;

use ctlpool_core::{Admit, Event, Patience, Peek, Push, Spawn, Take};

use super::{Choice, Need, Thread, World};
use crate::jdk::Effect;
use crate::{Action, Scenario};

/// What Java keeps for a thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct JavaThread {
    has_lock: bool,
    entry: Option<Entry>,
    interrupted: bool,
    /// Where in the queue its submitted task is, while `execute` may still take it back.
    pub(super) offered: Option<u16>,
}

/// Whom a thread's entry in the worker set stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Entry {
    /// The worker that it is about to start, which cannot be interrupted yet.
    Unstarted,
    Itself,
}

impl JavaThread {
    /// Gives up this starter's entry to its new worker.
    pub(super) fn started(&mut self) -> Self {
        let entry = self.entry.take().map(|_| Entry::Itself);
        Self {
            entry,
            ..Self::default()
        }
    }
}

impl Thread {
    fn interrupt_if_idle(&mut self) {
        self.java.interrupted |= self.java.entry == Some(Entry::Itself) && self.current.is_none();
    }
}

impl World<'_> {
    pub(super) fn java_choices(
        &self,
        thread: &Thread,
        effect: Effect,
        offer: &mut impl FnMut(Choice, Need),
    ) {
        let mut pick_among = |eligible: &dyn Fn(&Thread) -> bool| {
            let threads = self.threads.iter().enumerate();
            let picks = threads.filter(|(_, thread)| eligible(thread));
            picks
                .map(|(index, _)| offer(Choice::Pick(index), Need::Required))
                .count()
        };
        match effect {
            Effect::Lock if self.threads.iter().any(|thread| thread.java.has_lock) => {}
            Effect::Offer if self.scenario.capacity == Scenario::HANDOFF => {
                let takers = pick_among(&|thread| {
                    let action = self.steps.action(thread.place);
                    matches!(action, Action::Jdk(Effect::Take(_))) && thread.current.is_none()
                });
                // A worker on its way into `take` may not have parked yet.
                offer(
                    Choice::Fail,
                    if takers == 0 {
                        Need::Required
                    } else {
                        Need::Optional
                    },
                );
            }
            Effect::InterruptOne => {
                if pick_among(&|thread| thread.java.entry.is_some()) == 0 {
                    offer(Choice::Proceed, Need::Required);
                }
            }
            Effect::Take(patience) => {
                if thread.java.interrupted || thread.current.is_some() || self.occupancy().len > 0 {
                    offer(Choice::Proceed, Need::Required);
                } else if patience == Patience::KeepAlive {
                    offer(Choice::TimeOut, Need::Optional);
                }
            }
            Effect::NewThread => self.spawn_choices(offer),
            Effect::Lock
            | Effect::Unlock
            | Effect::Offer
            | Effect::Remove
            | Effect::DiscardHead
            | Effect::IsEmpty
            | Effect::IsNeeded
            | Effect::Register
            | Effect::Start(_)
            | Effect::Unregister
            | Effect::InterruptAll => offer(Choice::Proceed, Need::Required),
        }
    }

    pub(super) fn perform_java(&mut self, index: usize, effect: Effect, choice: Choice) -> Event {
        let len = self.occupancy().len;
        let thread = &mut self.threads[index];
        match effect {
            Effect::Lock => thread.java.has_lock = true,
            Effect::Unlock => thread.java.has_lock = false,
            Effect::Offer => return Event::Pushed(self.offer(index, choice)),
            Effect::Remove => {
                let Some(position) = thread.java.offered.map(usize::from) else {
                    return Event::Took(Take::Empty);
                };
                thread.submitted = self.shared.queue.iter().nth(position).copied();
                self.remove_queued(position..position + 1);
                return Event::Took(Take::Task);
            }
            Effect::DiscardHead => self.remove_queued(0..1),
            Effect::IsEmpty | Effect::IsNeeded if len == 0 => return Event::Peeked(Peek::Empty),
            Effect::IsNeeded if thread.word.is_some_and(|word| word.worker_count() > 1) => {
                return Event::Peeked(Peek::Covered);
            }
            Effect::IsEmpty | Effect::IsNeeded => return Event::Peeked(Peek::Backlog),
            Effect::Take(_) => return Event::Took(self.take(index, choice)),
            Effect::NewThread if choice == Choice::Fail => return self.refuse_spawn(index),
            Effect::NewThread => return Event::Spawned(Spawn::Started),
            Effect::Register => thread.java.entry = Some(Entry::Unstarted),
            Effect::Start(start) => self.start_worker(index, start),
            Effect::Unregister => (thread.java.entry, thread.java.interrupted) = (None, false),
            Effect::InterruptAll => self.threads.iter_mut().for_each(Thread::interrupt_if_idle),
            Effect::InterruptOne => {
                if let Choice::Pick(worker) = choice {
                    self.threads[worker].interrupt_if_idle();
                }
            }
        }
        Event::Done
    }

    fn offer(&mut self, index: usize, choice: Choice) -> Push {
        let position = self.occupancy().len as u16;
        let thread = &mut self.threads[index];
        let Some(task) = thread.submitted.take() else {
            return Push::Full;
        };
        if let Choice::Pick(taker) = choice {
            self.threads[taker].current = Some(task);
            return Push::Queued;
        }
        let (answer, left_over) = self.shared.queue.push(task, Admit::IfRoom);
        thread.submitted = left_over;
        thread.java.offered = left_over.is_none().then_some(position);
        answer
    }

    fn take(&mut self, index: usize, choice: Choice) -> Take {
        let thread = &mut self.threads[index];
        let interrupted = std::mem::take(&mut thread.java.interrupted);
        if thread.current.is_some() {
            Take::Task
        } else if interrupted {
            Take::Empty
        } else if choice == Choice::TimeOut {
            Take::TimedOut
        } else {
            thread.current = self.shared.queue.take();
            self.track_offers(0..1);
            Take::Task
        }
    }

    /// Keeps each `offered` on its task, after the tasks at `removed` have left the queue.
    pub(super) fn track_offers(&mut self, removed: Range<usize>) {
        for thread in &mut self.threads {
            let offered = &mut thread.java.offered;
            *offered = match *offered {
                Some(at) if usize::from(at) >= removed.end => Some(at - removed.len() as u16),
                at => at.filter(|&at| usize::from(at) < removed.start),
            };
        }
    }
}
