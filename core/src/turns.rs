//! Whose turn it is among submitters that want room.
//!
//! Strict order would cost a wake-up for every task, so newcomers may pass those who wait. But not
//! without limit: then a slot is held for the first waiter. That may be a future that is never polled
//! again, so the hold lapses after a while.

use core::time::Duration;

use crate::Occupancy;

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
    /// time runs from the first such call, and it does not keep a worker idle.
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
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Admit, Push};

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
}
