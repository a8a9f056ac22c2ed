//! When a task that waits for room in its own pool gets some, although no gridlock can be seen.
//!
//! The other workers may be stuck on something that the pool knows nothing of, such as a lock that the
//! waiter holds. All that shows is that no task leaves the queue. So after some patience the waiters
//! get extra room, and twice as much at each further standstill, as in Parks' scheduling of process
//! networks. Slow tasks look the same at first, so the wait doubles too, and the patience is learned from how
//! long the pool really takes to move.

use core::time::Duration;

/// The patience of a new pool. After extra room that changed nothing, the waits double from here.
const FIRST_PATIENCE: Duration = Duration::from_millis(25);
const LEAST_PATIENCE: Duration = Duration::from_micros(50);
/// The patience is this many times the pause that it was learned from.
const MARGIN: u32 = 4;
/// A move answers the extra room if it follows within this fraction of the whole standstill.
const PROMPT: u32 = 32;
/// So many standstills in a row take six seconds. From then on the room grows faster than the time,
/// or a task that submits very many under one lock would take hours.
const CAUTIOUS_STANDSTILLS: u32 = 8;
/// The first extra room is this fraction of the bound.
const FRACTION_OF_BOUND: usize = 64;

/// What a pool has learned of its pace. Times are durations since any fixed instant.
///
/// ```
/// use core::time::Duration;
///
/// let mut standstill = ctlpool_core::Standstill::new();
/// standstill.begin_watch(Duration::ZERO);
/// let patience = standstill.ask(Duration::ZERO, 16, 16).unwrap_err();
/// assert_eq!(standstill.ask(patience, 16, 16), Ok(()));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standstill {
    patience: Duration,
    /// When the pool last moved or gave extra room, or the watch began.
    since: Duration,
    /// As `since`, but for the extra room.
    still_since: Duration,
    /// Standstills since the pool last moved.
    in_a_row: u32,
    /// The extra room at the first standstill in a row.
    first_grant: usize,
    /// Tasks that may still go beyond the bound.
    extra: usize,
}

impl Standstill {
    /// A pool that has learned nothing.
    pub const fn new() -> Self {
        Self {
            patience: FIRST_PATIENCE,
            since: Duration::ZERO,
            still_since: Duration::ZERO,
            in_a_row: 0,
            first_grant: 1,
            extra: 0,
        }
    }

    /// A task begins to wait for room, and no other does.
    pub fn begin_watch(&mut self, now: Duration) {
        // After a long time without waiters, a patience learned from slow tasks may be out of date.
        if now.saturating_sub(self.since) > self.patience.saturating_mul(MARGIN) {
            self.patience = self.patience.min(FIRST_PATIENCE);
        }
        if self.in_a_row == 0 {
            self.still_since = now;
        }
        self.since = now;
    }

    /// Whether [`moved`](Self::moved) must be called even if nobody waits.
    #[inline]
    pub const fn awaits_move(&self) -> bool {
        self.in_a_row > 0
    }

    /// Whether some extra room is unused.
    #[inline]
    pub const fn has_extra_room(&self) -> bool {
        self.extra > 0
    }

    /// Admits one task beyond the bound, or says when to ask again.
    ///
    /// # Errors
    ///
    /// The time at which the patience ends, unless the pool moves.
    pub fn ask(&mut self, now: Duration, queued: usize, capacity: usize) -> Result<(), Duration> {
        if self.extra == 0 {
            let end = self.since.saturating_add(self.window());
            if now < end {
                return Err(end);
            }
            // The queue at most doubles at the first standstill, whatever earlier ones taught.
            self.first_grant = self.first_grant.min(queued.max(FRACTION_OF_BOUND));
            let first = self.first_grant.max(capacity / FRACTION_OF_BOUND);
            let doublings = self.in_a_row + self.in_a_row.saturating_sub(CAUTIOUS_STANDSTILLS);
            self.extra = first.saturating_mul(2_usize.saturating_pow(doublings));
            self.in_a_row += 1;
            self.since = now;
        }
        self.extra -= 1;
        Ok(())
    }

    /// A task has left the queue.
    pub fn moved(&mut self, now: Duration) {
        let pause = now.saturating_sub(self.since);
        let stillness = now.saturating_sub(self.still_since);
        let kept = if self.in_a_row == 0 {
            // A pace that has become faster is learned slowly.
            (self.patience - self.patience / 64).max(self.patience.min(FIRST_PATIENCE))
        } else if pause <= stillness.max(FIRST_PATIENCE) / PROMPT {
            // The pool moved just after it got extra room, so it was stuck for want of that room.
            self.first_grant = self.first_grant.saturating_mul(2);
            stillness / MARGIN
        } else {
            self.first_grant = self.first_grant.div_ceil(2);
            stillness.saturating_mul(2)
        };
        self.patience = kept.max(pause.saturating_mul(MARGIN)).max(LEAST_PATIENCE);
        self.in_a_row = 0;
        (self.since, self.still_since) = (now, now);
    }

    /// The queue is back under its bound.
    pub const fn lapse(&mut self) {
        self.extra = 0;
    }

    /// How long the pool may stand still before the next extra room.
    fn window(&self) -> Duration {
        match self.in_a_row {
            0 => self.patience,
            in_a_row => FIRST_PATIENCE.saturating_mul(2_u32.saturating_pow(in_a_row)),
        }
    }
}

impl Default for Standstill {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOUND: usize = 16;

    /// Waits until a task is admitted, or until `limit`. Says which.
    fn wait(pool: &mut Standstill, now: &mut Duration, queued: usize, limit: Duration) -> bool {
        loop {
            match pool.ask(*now, queued, BOUND) {
                Ok(()) => return true,
                Err(end) => *now = end.min(limit),
            }
            if *now == limit {
                return false;
            }
        }
    }

    /// The longest queue, and the last, when an endless producer feeds tasks that take `each`.
    fn endless_producer(each: Duration) -> (usize, usize) {
        let (mut pool, mut now, mut queued, mut longest) =
            (Standstill::new(), Duration::ZERO, BOUND, 0);
        for task in 1..=600 {
            while wait(&mut pool, &mut now, queued, each * task) {
                queued += 1;
            }
            longest = longest.max(queued);
            pool.moved(now);
            if queued == BOUND {
                pool.lapse();
            } else {
                queued -= 1;
            }
        }
        (longest, queued)
    }

    #[test]
    fn an_endless_producer_levels_off_at_the_bound() {
        for millis in 1..6000 {
            let (longest, last) = endless_producer(Duration::from_millis(millis));
            assert!(
                longest <= BOUND + 300 && last == BOUND,
                "{millis} ms: {longest}, {last}"
            );
        }
    }

    #[test]
    fn a_crawler_whose_frontier_keeps_crossing_the_bound_loses_seconds() {
        let (mut pool, mut now) = (Standstill::new(), Duration::ZERO);
        for _ in 0..20_000 {
            pool.begin_watch(now);
            for link in 0..10 {
                assert!(wait(&mut pool, &mut now, BOUND + link, Duration::MAX));
            }
            now += Duration::from_micros(5);
            pool.moved(now);
            pool.lapse();
        }
        assert!(now < Duration::from_secs(3), "{now:?}");
    }

    #[test]
    fn slow_tasks_cost_a_later_crawler_little_more_than_one_patience() {
        for (rest, limit) in [(0, 30), (3600, 2)] {
            let (mut pool, mut now) = (Standstill::new(), Duration::from_secs(5));
            pool.moved(now);
            now += Duration::from_secs(rest);
            let start = now;
            for _ in 0..100 {
                pool.begin_watch(now);
                (0..10).for_each(|link| {
                    assert!(wait(&mut pool, &mut now, BOUND + link, Duration::MAX))
                });
                pool.moved(now);
            }
            assert!(
                now - start < Duration::from_secs(limit),
                "{:?}",
                now - start
            );
        }
    }

    #[test]
    fn a_task_that_submits_many_under_one_lock_gets_through() {
        let (mut pool, mut now) = (Standstill::new(), Duration::ZERO);
        for queued in BOUND..10_000 {
            assert!(wait(&mut pool, &mut now, queued, Duration::MAX));
        }
        assert!(now < Duration::from_secs(120), "{now:?}");
    }
}
