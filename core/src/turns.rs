//! Whose turn it is among submitters that want room.
//!
//! Strict order would cost a wake-up for every task, so newcomers may pass those who wait. But not
//! without limit: then a slot is held for the first waiter. That may be a future that is never polled
//! again, so the hold lapses after a while.

use core::time::Duration;

use crate::{Admit, Occupancy, Push};

/// The first waiter's claim on the queue. Times are durations since any fixed instant.
///
/// Begin a new one whenever another submitter becomes the first, or the hold lapses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Turns {
    overtakes: u32,
    held_until: Option<Duration>,
}

impl Turns {
    /// How many tasks may pass the first waiter before a slot is held for it.
    pub const MAX_OVERTAKES: u32 = 1000;
    /// How long a free slot is held.
    pub const HOLD: Duration = Duration::from_millis(100);

    /// Another submitter has taken a slot within the bound.
    pub const fn overtake(&mut self) {
        self.overtakes = self.overtakes.saturating_add(1);
    }

    /// Whether the next free slot is the first waiter's.
    pub const fn is_due(&self) -> bool {
        self.overtakes >= Self::MAX_OVERTAKES
    }

    /// A slot is free, and the first waiter [is due](Self::is_due). Says whether the hold lasts. Its
    /// time runs from the first such call, and it ends if it [would idle](Self::would_idle) a worker.
    pub fn holds(&mut self, now: Duration, a_worker_is_idle: bool) -> bool {
        let end = *self
            .held_until
            .get_or_insert(now.saturating_add(Self::HOLD));
        now < end && !a_worker_is_idle
    }

    /// The queue as all others find it while a slot is held.
    pub const fn with_slot_held(queue: Occupancy) -> Occupancy {
        Occupancy {
            len: queue.len.saturating_add(1),
            ..queue
        }
    }

    /// Whether to hold the free slot of `queue` would keep a worker idle: others would find no room,
    /// although a taker is free, and `asleep` takers sleep. Takers that are awake do not count, since
    /// the host ends the hold before one goes to sleep.
    pub fn would_idle(queue: Occupancy, asleep: usize) -> bool {
        // Whether a closed queue admits the task is for the submitter to find out.
        let open = Occupancy {
            closed: false,
            ..queue
        };
        asleep > 0
            && open.push(Admit::IfIdle) == Push::Queued
            && Self::with_slot_held(open).push(Admit::IfRoom) == Push::Full
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_held_after_a_thousand_overtakes_for_a_tenth_of_a_second() {
        let (mut turns, start) = (Turns::default(), Duration::from_secs(7));
        for _ in 0..1000 {
            assert!(!turns.is_due());
            turns.overtake();
        }
        assert!(turns.is_due() && turns.holds(start, false) && !turns.holds(start, true));
        assert!(turns.holds(start + Duration::from_millis(99), false));
        assert!(!turns.holds(start + Duration::from_millis(100), false));
    }

    #[test]
    fn only_the_last_slot_is_held() {
        let push = |len| {
            let queue = Occupancy {
                len,
                takers: 0,
                capacity: 4,
                closed: false,
            };
            Turns::with_slot_held(queue).push(Admit::IfRoom)
        };
        assert_eq!([push(2), push(3)], [Push::Queued, Push::Full]);
    }

    #[test]
    fn a_hold_idles_a_worker_only_if_the_last_slot_is_a_sleeping_takers() {
        for closed in [false, true] {
            let would_idle = |len, takers, capacity, asleep| {
                let queue = Occupancy {
                    len,
                    takers,
                    capacity,
                    closed,
                };
                Turns::would_idle(queue, asleep)
            };
            assert!(would_idle(0, 1, 0, 1) && would_idle(1, 2, 0, 1));
            assert!(!would_idle(0, 1, 0, 0), "the taker is awake");
            assert!(!would_idle(0, 2, 0, 2), "others have a second taker");
            assert!(!would_idle(0, 1, 1, 1), "others have a slot");
            assert!(!would_idle(1, 1, 1, 1), "the taker has a task");
        }
    }
}
