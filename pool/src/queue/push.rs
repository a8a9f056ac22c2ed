//! The submitters' side of the queue. A push never waits for another thread.

use std::mem;

use ctlpool_core::{Admit, Occupancy, Priority, Push};

use super::{Item, Load, Locked, Tail, TaskQueue, Waiter};
use crate::sync::wait::{Wake, Wakeups, waking};

/// How a task is offered.
pub(crate) struct Offer<'a> {
    pub(crate) admit: Admit,
    pub(crate) priority: Priority,
    /// The call's turn among those who wait for room.
    pub(crate) waiter: &'a Waiter,
    /// For the core's `PushOwed`.
    pub(crate) owed: Option<Load<'a>>,
}

impl<T: Item> TaskQueue<T> {
    /// Offers the task in `slot`. Afterwards `slot` holds the task that is left over: this one if
    /// it was refused or has been cancelled, or the one that it displaced.
    pub(crate) fn push(&self, slot: &mut Option<T>, offer: Offer<'_>) -> Push {
        waking(|wakeups| self.lock().push(slot, offer, wakeups))
    }

    /// The usual push, of a `Normal` task within the bound, under the tail lock alone. It says whether
    /// it queued the task. If not, nothing has changed, and only `push` has the answer.
    #[inline(always)]
    pub(crate) fn push_at_once(&self, slot: &mut Option<T>) -> bool {
        let mut tail = self.tail.lock.lock();
        if !self.admits_at_once(&mut tail) {
            return false;
        }
        let sleeper = self.append(&mut tail, slot, Priority::Normal);
        drop(tail);
        if let Some(sleeper) = sleeper {
            sleeper.deliver();
        }
        slot.is_none()
    }

    /// As `push_at_once` for each slot in turn, until there is no room. Returns how many it queued.
    pub(crate) fn push_burst<'a>(&self, slots: impl Iterator<Item = &'a mut Option<T>>) -> usize
    where
        T: 'a,
    {
        waking(|wakeups| {
            let (mut tail, mut queued) = (self.tail.lock.lock(), 0);
            for slot in slots {
                if !self.admits_at_once(&mut tail) {
                    break;
                }
                wakeups.add(self.append(&mut tail, slot, Priority::Normal));
                queued += usize::from(slot.is_none());
            }
            queued
        })
    }

    #[inline(always)]
    fn admits_at_once(&self, tail: &mut Tail<T>) -> bool {
        // If there is room by the old count of pops, there is room.
        let has_room = |queue: Occupancy| queue.push(Admit::IfRoom) == Push::Queued;
        tail.room.is_vacant() && (has_room(self.estimate(tail)) || has_room(self.occupancy(tail)))
    }

    /// Returns the sleeper to wake, if one is needed.
    #[inline(always)]
    fn append(&self, tail: &mut Tail<T>, slot: &mut Option<T>, priority: Priority) -> Option<Wake> {
        slot.as_ref().filter(|task| task.enter())?;
        tail.lanes.push(slot, priority);
        self.tail.advance();
        self.sleep.after_push(&mut tail.asleep)
    }
}

impl<T: Item> Locked<'_, T> {
    fn push(&mut self, slot: &mut Option<T>, offer: Offer<'_>, wakeups: &mut Wakeups) -> Push {
        let queue = match offer.owed {
            Some(load) => self.census(load().0).queue_for_owed(),
            None => self.occupancy(),
        };
        let answer = match offer.admit {
            // A held slot keeps no worker idle, and is within the bound.
            Admit::IfIdle | Admit::Beyond => queue,
            Admit::IfRoom | Admit::Displacing => self.as_found_by(offer.waiter, queue, wakeups),
        }
        .push(offer.admit);
        match answer {
            Push::Full | Push::Closed => answer,
            Push::Displaced => self.displace(slot, offer.priority),
            Push::Queued => {
                if queue.push(Admit::IfRoom) == Push::Queued {
                    self.tail.room.slot_taken_by(offer.waiter);
                }
                wakeups.add(self.queue.append(&mut self.tail, slot, offer.priority));
                answer
            }
        }
    }

    /// Trades the task in `slot` for a waiting one. With none that may go, the queue is just full.
    fn displace(&mut self, slot: &mut Option<T>, priority: Priority) -> Push {
        let takers = self.tail.takers;
        let Some((lane, index)) = self.tail.lanes.victim(priority, takers, &mut self.head) else {
            return Push::Full;
        };
        if !slot.as_ref().is_some_and(T::enter) {
            return Push::Queued;
        }
        let displaced = lane.remove(index).inspect(T::release);
        let task = mem::replace(slot, displaced).expect("it has just entered");
        self.tail.lanes.push(&mut Some(task), priority);
        Push::Displaced
    }
}
