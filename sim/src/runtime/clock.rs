//! Virtual time.
//!
//! Steps take no time, so the clock moves when every thread is blocked. The exception is a thread
//! that polls for something which only time can bring: long polling makes the clock tick.

use std::time::Duration;

use super::Kind;

/// Later deadlines never come, which keeps every instant within the range of std's.
const HORIZON: Duration = Duration::from_secs(1 << 33);
/// A tick is due after this many steps that show no progress. A read counts as ten.
const STALL_FOR_A_TICK: u32 = 10_000;
/// A tick is due after this many steps of any kind, since a polling loop may also write.
const STEPS_FOR_A_TICK: u32 = 20_000;
/// Ticks grow, so that polling through an hour is quick, and work is not cut short by much.
const FIRST_TICK: Duration = Duration::from_millis(1);
const LONGEST_TICK: Duration = Duration::from_secs(1 << 24);
const TICK_GROWTH: u32 = 16;

#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    now: Duration,
    last_tick: Duration,
    stall: u32,
    steps: u32,
}

impl Clock {
    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn will_reach(deadline: Duration) -> bool {
        deadline <= HORIZON
    }

    pub fn advance(&mut self, duration: Duration) {
        *self = Self {
            now: self.now.saturating_add(duration).min(HORIZON),
            ..Self::default()
        };
    }

    /// Counts a step, and returns whether a tick is due.
    pub fn count(&mut self, kind: Kind) -> bool {
        self.steps += 1;
        self.stall = match kind {
            Kind::Write => 0,
            Kind::Read | Kind::Probe | Kind::Clock | Kind::Yield => self.stall + 10,
            Kind::Sync | Kind::Release | Kind::Return | Kind::PoolPark => self.stall + 1,
        };
        self.stall >= STALL_FOR_A_TICK || self.steps >= STEPS_FOR_A_TICK
    }

    /// Hears that a step which might only have looked has changed something.
    pub fn progress(&mut self) {
        self.stall = 0;
    }

    /// Moves on by a tick, but not past the next deadline.
    pub fn tick(&mut self, next_deadline: Option<Duration>) {
        let tick = (self.last_tick * TICK_GROWTH).clamp(FIRST_TICK, LONGEST_TICK);
        self.advance(next_deadline.map_or(tick, |deadline| tick.min(deadline - self.now)));
        self.last_tick = tick;
    }
}
