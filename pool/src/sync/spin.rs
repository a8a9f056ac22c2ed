//! Two ways for a poll of a task's handle to get a short task's result without a wake-up.
//!
//! A runtime that has nothing else to do parks after the first poll, and waking it takes far longer than a
//! short task does. So the poll *spins* for a fraction of that time. It stops doing so while the tasks
//! outlast the spin.
//!
//! A thread that awaits several tasks at once should let their round trips overlap. There the poll
//! *yields*: it wakes its own future, and leaves no waker. That spares the runtime's thread a wake-up
//! from another core, and its cache misses. It pays only once most of the futures do it, since a
//! runtime polls a lone one again at once. So a thread saves up *credit*, and then yields for as long
//! as that lasts.

use std::cell::RefCell;
use std::time::Duration;

use super::{TaskId, brief};

const SPIN: Duration = Duration::from_micros(3);
/// At worst, one first poll in so many spins in vain.
const RAREST_SPIN: u32 = 32;
/// One in so many does not spin, to see whether the runtime has other work.
const LONGEST_RUN: u32 = 256;
/// Each result earns one credit, so yields that never pay cost half a poll for each task.
const YIELD_COST: u32 = 2;
/// What a result earns besides, if it came without a wake-up.
const WAKE_UP_COST: u32 = 8;
/// The credit at which yields begin, and the most that a thread can have.
const STAKE: u32 = 4096;

/// What a thread has learned from its polls.
#[derive(Default)]
struct Habits {
    /// First polls that must not spin before the next that does, and how many that will be if it fails.
    pause: u32,
    next_pause: u32,
    spins: u32,
    credit: u32,
    is_yielding: bool,
    /// The last task that was left pending, until it resolves here.
    awaited: Option<TaskId>,
}

thread_local! {
    static HABITS: RefCell<Habits> = RefCell::default();
}

/// Begins a poll of `task` that has no waker to renew, and says whether it should yield.
pub(crate) fn before_poll(task: TaskId, after_yield: bool, is_finished: impl Fn() -> bool) -> bool {
    if_checked!(_checker => false);
    HABITS.with_borrow_mut(|habits| habits.before_poll(task, after_yield, is_finished))
}

/// Ends the poll at which `task` resolves.
pub(crate) fn after_last_poll(task: TaskId, after_yield: bool) {
    HABITS.with_borrow_mut(|habits| habits.after_last_poll(task, after_yield));
}

impl Habits {
    fn before_poll(
        &mut self,
        task: TaskId,
        after_yield: bool,
        is_finished: impl Fn() -> bool,
    ) -> bool {
        if after_yield {
            return !is_finished() && self.yields();
        }
        self.spins = (self.spins + 1) % LONGEST_RUN;
        if self.awaited.replace(task).is_some() {
            self.pause = RAREST_SPIN;
            return !is_finished() && self.yields();
        }
        if self.pause > 0 {
            self.pause -= 1;
        } else if self.spins > 0 {
            self.spin(is_finished);
        }
        false
    }

    fn yields(&mut self) -> bool {
        self.is_yielding = self.credit >= if self.is_yielding { YIELD_COST } else { STAKE };
        self.credit -= YIELD_COST * u32::from(self.is_yielding);
        self.is_yielding
    }

    fn spin(&mut self, is_finished: impl Fn() -> bool) {
        (self.pause, self.next_pause) = match brief::spin(SPIN, is_finished) {
            true => (0, self.next_pause / 2),
            false => (self.next_pause, RAREST_SPIN.min(self.next_pause * 2 + 1)),
        };
    }

    fn after_last_poll(&mut self, task: TaskId, after_yield: bool) {
        self.awaited.take_if(|awaited| *awaited == task);
        let earned = 1 + WAKE_UP_COST * u32::from(after_yield);
        self.credit = (self.credit + earned).min(STAKE);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// The yields in so many rounds of 16 tasks at once, each of which takes so many polls.
    fn yields(habits: &mut Habits, rounds: usize, polls: usize) -> usize {
        let mut yields = 0;
        for _ in 0..rounds {
            let mut yielding = Vec::from_iter((0..16).map(TaskId));
            for poll in 0..polls {
                yielding.retain(|task| habits.before_poll(*task, poll > 0, || false));
                yields += yielding.len();
            }
            for task in (0..16).map(TaskId) {
                habits.after_last_poll(task, yielding.contains(&task));
            }
        }
        yields
    }

    #[test]
    fn polls_go_on_yielding_only_where_that_pays() {
        let mut habits = Habits::default();
        assert_eq!(yields(&mut habits, 256, 2), 0);
        assert_eq!(yields(&mut habits, 1000, 2), 1000 * 15 * 2);
        let in_vain = yields(&mut habits, 1000, 10_000);
        assert!(in_vain <= (1000 * 16 + 4096) / 2, "{in_vain}");
    }

    #[test]
    fn a_lone_task_is_spun_for_until_spins_keep_failing() {
        let (mut habits, mut spins) = (Habits::default(), 0);
        for _ in 0..200 {
            let looked = Cell::new(false);
            assert!(!habits.before_poll(TaskId(0), false, || {
                looked.set(true);
                false
            }));
            habits.after_last_poll(TaskId(0), false);
            spins += u32::from(looked.get());
        }
        assert!((6..=12).contains(&spins), "{spins}");
    }
}
