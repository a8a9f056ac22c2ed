//! The submitters' side of the queue. A push never waits for another thread.

use std::mem;

use ctlpool_core::{Admit, Census, Occupancy, Priority, Push};

use super::{Locked, Tail, TaskQueue, Waiter};
use crate::sync::Ordering::{Relaxed, Release};
use crate::sync::{Wake, tell};
use crate::task::{Class, Task};

impl TaskQueue {
    /// The usual push, within the bound of an open queue, under the tail lock alone. It says whether it
    /// queued the task. If not, nothing has changed, and only [`Locked::push`] has the answer.
    #[inline(always)]
    pub(crate) fn push_at_once(&self, slot: &mut Option<Task>, priority: Priority) -> bool {
        let mut tail = self.tail.lock.lock();
        // If there is room by the old count of pops, there is room.
        let has_room = |queue: Occupancy| queue.push(Admit::IfRoom) == Push::Queued;
        let is_usual =
            tail.line.submitters == 0 && (priority == Priority::Normal || tail.has_levels);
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

    /// Stores the task unless it has been cancelled. Returns the sleeper to wake, if one is needed.
    #[inline(always)]
    fn append(&self, tail: &mut Tail, slot: &mut Option<Task>, priority: Priority) -> Option<Wake> {
        slot.as_ref().filter(|task| task.enter())?;
        self.store(tail, slot, priority);
        self.wake_one_if(tail, ctlpool_core::Sleepers::wake_after_push)
    }

    /// The first task that is not `Normal` needs both locks.
    #[inline(always)]
    fn store(&self, tail: &mut Tail, slot: &mut Option<Task>, priority: Priority) {
        let class = slot.as_ref().map_or(Class::Ordinary, Task::class);
        tail.blocks.push(slot, priority);
        if tail.has_levels || priority != Priority::Normal {
            tail.has_levels = true;
            let (stocked, level) = (self.hints.stocked.load(Relaxed), 1 << priority as u64);
            if stocked & level == 0 {
                self.hints.stocked.store(stocked | level, Release);
            }
        }
        self.count_in(class);
    }
}

impl Locked<'_> {
    /// Offers the task in `slot`, by the core's `Push` or, if it `is_owed`, `PushOwed`. Afterwards `slot` holds
    /// the task that is left over: this one if it was refused or has been cancelled, or the one that it displaced.
    pub(crate) fn push(
        &mut self,
        slot: &mut Option<Task>,
        priority: Priority,
        (admit, is_owed): (Admit, bool),
        waiter: &Waiter,
    ) -> Push {
        // Exempt tasks see each other, so that a backlog of them still makes the pool grow.
        let is_exempt = slot.as_ref().map(Task::class) >= Some(Class::Timer);
        let mut queue = match is_exempt {
            true => self.occupancy(),
            false => self.bounded(),
        };
        if is_owed {
            queue = Census::new(self.queue.control.ctl(), queue).queue_for_owed();
        }
        let is_bounded = !is_exempt && matches!(admit, Admit::IfRoom | Admit::Displacing);
        if is_bounded {
            queue = self.as_found_by(waiter, queue);
        }
        let answer = queue.push(admit);
        if answer == Push::Displaced {
            return self.displace(slot, priority);
        }
        if answer == Push::Queued {
            if is_bounded {
                self.tail.line.slot_taken_by(waiter);
            }
            self.wakeups
                .add(self.queue.append(&mut self.tail, slot, priority));
        }
        answer
    }

    /// Trades the task in `slot` for a waiting one. With none that may go, the queue is just full.
    fn displace(&mut self, slot: &mut Option<Task>, priority: Priority) -> Push {
        let Some((lane, index)) = self.victim(priority) else {
            return Push::Full;
        };
        if !slot.as_ref().is_some_and(Task::enter) {
            return Push::Queued;
        }
        let mut task = mem::replace(slot, lane.remove(index).filter(Task::release));
        self.queue.store(&mut self.tail, &mut task, priority);
        self.queue.count_out(Class::Ordinary);
        Push::Displaced
    }

    /// For a new worker whose first task has `priority`. Trades that task for a more urgent one, if one is
    /// queued, and says whether it did. The first task is then the next of its level, whose others came later.
    pub(crate) fn trade(&mut self, task: &mut Task, priority: Priority) -> bool {
        // The number of tasks that count against the bound must not rise.
        let is_fair =
            |&(_, class): &(_, Class)| task.class() >= Class::Timer || class < Class::Timer;
        let urgent = self.above(priority).filter(is_fair);
        let Some((level, _)) = urgent.filter(|_| task.enter()) else {
            return false;
        };
        let urgent = self.pop_at(level).filter(Task::release);
        tell!(trace(Trace::Trade));
        let own = mem::replace(task, urgent.expect("`above` has found it"));
        self.put_first(own, priority);
        // The trade of a helper or a timer for an ordinary task frees a slot.
        self.made_room();
        true
    }
}
