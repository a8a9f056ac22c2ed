//! A moment's spin in the first poll of a task's handle.
//!
//! A runtime that has nothing else to do parks after that poll, and waking it takes far longer than a
//! short task does. So the poll spins for a fraction of that time, and never yields. It stops doing so
//! while the tasks outlast the spin, and while this thread awaits several at once, since their
//! round trips should then overlap.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::TaskId;

const SPIN: Duration = Duration::from_micros(3);
/// At worst, one first poll in so many spins in vain.
const RAREST_SPIN: u32 = 32;
/// One in so many does not spin, to see whether the runtime has other work.
const LONGEST_RUN: u32 = 256;

/// What a thread has learned from its polls.
#[derive(Clone, Copy)]
struct Habits {
    /// First polls that must not spin before the next that does, and how many that will be if it fails.
    pause: u32,
    next_pause: u32,
    spins: u32,
    /// The last task that was left pending, until it resolves here.
    awaited: Option<TaskId>,
}

thread_local! {
    static HABITS: Cell<Habits> = const {
        Cell::new(Habits { pause: 0, next_pause: 0, spins: 0, awaited: None })
    };
}

/// Begins the first poll of `task`.
pub(crate) fn before_first_poll(task: TaskId, is_finished: impl Fn() -> bool) {
    #[cfg(feature = "checker")]
    if super::checker::installed().is_some() {
        return;
    }

    let mut habits = HABITS.get();
    habits.spins = (habits.spins + 1) % LONGEST_RUN;
    if habits.awaited.is_some() {
        habits.pause = RAREST_SPIN;
    } else if habits.pause > 0 {
        habits.pause -= 1;
    } else if habits.spins > 0 {
        let start = Instant::now();
        while !is_finished() && start.elapsed() < SPIN {
            std::hint::spin_loop();
        }
        (habits.pause, habits.next_pause) = match is_finished() {
            true => (0, habits.next_pause / 2),
            false => (
                habits.next_pause,
                RAREST_SPIN.min(habits.next_pause * 2 + 1),
            ),
        };
    }
    habits.awaited = Some(task);
    HABITS.set(habits);
}

/// Ends the poll at which `task` resolves.
pub(crate) fn after_last_poll(task: TaskId) {
    let mut habits = HABITS.get();
    habits.awaited.take_if(|awaited| *awaited == task);
    HABITS.set(habits);
}
