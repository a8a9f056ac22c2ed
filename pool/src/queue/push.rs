//! The submitters' side of the queue. A push never waits for another thread.

use std::mem;

use ctlpool_core::{Admit, Census, Occupancy, Priority, Push};

use super::{Item, Load, Locked, Tail, TaskQueue, Waiter};
use crate::sync::Ordering::{Relaxed, Release};
use crate::sync::note::trace;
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

    /// The usual push, within the bound of an open queue, under the tail lock alone. It says whether it
    /// queued the task. If not, nothing has changed, and only `push` has the answer.
    #[inline(always)]
    pub(crate) fn push_at_once(&self, slot: &mut Option<T>, priority: Priority) -> bool {
        let mut tail = self.tail.lock.lock();
        // If there is room by the old count of pops, there is room.
        let has_room = |queue: Occupancy| queue.push(Admit::IfRoom) == Push::Queued;
        let is_usual = tail.line.is_empty() && (priority == Priority::Normal || tail.has_levels);
        if !(is_usual && (has_room(self.estimate(&tail)) || has_room(self.occupancy(&mut tail)))) {
            return false;
        }
        let sleeper = self.append(&mut tail, slot, priority);
        drop(tail);
        if let Some(sleeper) = sleeper {
            sleeper.deliver();
        }
        slot.is_none()
    }

    /// For a new worker whose first task has `priority`. Trades that task for a more urgent one, if one is
    /// queued, and says whether it did. The first task is then the next of its level, whose others came later.
    pub(crate) fn trade(&self, task: &mut T, priority: Priority) -> bool {
        let mut locked = self.lock();
        let Locked { head, tail, .. } = &mut locked;
        // The number of tasks that count against the bound must not rise.
        let is_fair = |(_, role): &(_, super::Role)| task.role().is_exempt() || !role.is_exempt();
        let urgent = head
            .fronts
            .above(priority, &mut tail.blocks)
            .filter(is_fair);
        let Some((level, _)) = urgent.filter(|_| task.enter()) else {
            return false;
        };
        let urgent = head.fronts.pop_at(level, &mut tail.blocks);
        let own = mem::replace(task, urgent.expect("`above` has found it"));
        task.release();
        trace!(Trade);
        self.count_exempt(&own);
        head.fronts.put_first(own, priority, &mut tail.blocks);
        tail.has_levels = true;
        self.tail.advance();
        self.count_out(task.role());
        // The trade of a helper or a timer for an ordinary task frees a slot.
        waking(move |wakeups| locked.made_room(wakeups));
        true
    }

    /// Returns the sleeper to wake, if one is needed.
    #[inline(always)]
    fn append(&self, tail: &mut Tail<T>, slot: &mut Option<T>, priority: Priority) -> Option<Wake> {
        slot.as_ref().filter(|task| task.enter())?;
        self.store(tail, slot, priority);
        self.sleep.after_push(&mut tail.asleep)
    }

    #[inline(always)]
    fn count_exempt(&self, task: &T) {
        if let Some(count) = self.count_of(task.role()) {
            count.fetch_add(1, Relaxed);
        }
    }

    /// The first task that is not `Normal` needs both locks.
    #[inline(always)]
    fn store(&self, tail: &mut Tail<T>, slot: &mut Option<T>, priority: Priority) {
        slot.iter().for_each(|task| self.count_exempt(task));
        tail.blocks.push(slot, priority);
        if tail.has_levels || priority != Priority::Normal {
            tail.has_levels = true;
            let (stocked, level) = (self.stocked.load(Relaxed), 1 << priority as usize);
            if stocked & level == 0 {
                self.stocked.store(stocked | level, Release);
            }
        }
        self.tail.advance();
    }
}

impl<T: Item> Locked<'_, T> {
    fn push(&mut self, slot: &mut Option<T>, offer: Offer<'_>, wakeups: &mut Wakeups) -> Push {
        // Exempt tasks see each other, so that a backlog of them still makes the pool grow.
        let is_exempt = slot.as_ref().is_some_and(|task| task.role().is_exempt());
        let mut queue = if is_exempt {
            self.occupancy()
        } else {
            self.bounded()
        };
        if let Some(load) = offer.owed {
            queue = Census::new(load().0, queue).queue_for_owed();
        }
        let is_bounded = !is_exempt && matches!(offer.admit, Admit::IfRoom | Admit::Displacing);
        if is_bounded {
            queue = self.as_found_by(offer.waiter, queue, wakeups);
        }
        let answer = queue.push(offer.admit);
        match answer {
            Push::Full | Push::Closed => {}
            Push::Displaced => return self.displace(slot, offer.priority),
            Push::Queued => {
                if is_bounded {
                    self.tail.line.slot_taken_by(offer.waiter);
                }
                wakeups.add(self.queue.append(&mut self.tail, slot, offer.priority));
            }
        }
        answer
    }

    /// Trades the task in `slot` for a waiting one. With none that may go, the queue is just full.
    fn displace(&mut self, slot: &mut Option<T>, priority: Priority) -> Push {
        let takers = self.tail.takers;
        let Some((lane, index)) = self
            .head
            .fronts
            .victim(priority, takers, &mut self.tail.blocks)
        else {
            return Push::Full;
        };
        if !slot.as_ref().is_some_and(T::enter) {
            return Push::Queued;
        }
        let mut task = mem::replace(slot, lane.remove(index).inspect(T::release));
        self.queue.store(&mut self.tail, &mut task, priority);
        self.queue.head.advance();
        Push::Displaced
    }
}
