//! Virtual time.
//!
//! Steps take no time, so the clock moves when every thread is blocked. The exception is a thread
//! that polls for something which only time can bring: long polling makes the clock tick.

use std::time::Duration;

use super::Kind;

/// Later deadlines never come, which keeps every instant within the range of std's.
const HORIZON: Duration = Duration::from_secs(1 << 33);
/// Threads are polling if they look this often while nothing is written.
const POLLING_LOOKS: u32 = 1_000;
/// They may be if they take this many steps, since a polling loop can also lock or write.
const BUSY_STEPS: u32 = 20_000;
/// Ticks grow, so that polling through an hour is quick, and work is not cut short by much.
const FIRST_TICK: Duration = Duration::from_millis(1);
const LONGEST_TICK: Duration = Duration::from_secs(1 << 24);
const TICK_GROWTH: u32 = 16;

/// What the steps since the clock last moved suggest.
pub(super) enum Pace {
    Working,
    /// Long work, or polling.
    Busy,
    Polling,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    now: Duration,
    last_tick: Duration,
    looks: u32,
    steps: u32,
    readings: u32,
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

    pub(super) fn count(&mut self, kind: Kind) -> Pace {
        self.steps = (self.steps + 1) % BUSY_STEPS;
        self.readings += u32::from(kind == Kind::Clock);
        match kind {
            Kind::Write => self.looks = 0,
            Kind::Read | Kind::Probe | Kind::Clock | Kind::Yield => self.looks += 1,
            Kind::Sync | Kind::Release | Kind::Return | Kind::PoolPark => {}
        }
        match self.steps {
            _ if self.looks >= POLLING_LOOKS => Pace::Polling,
            // A loop that keeps reading the clock may be waiting for it.
            0 if self.readings >= POLLING_LOOKS => Pace::Polling,
            0 => Pace::Busy,
            _ => Pace::Working,
        }
    }

    /// Hears that a step which might only have looked has changed something.
    pub fn progress(&mut self) {
        self.looks = 0;
    }

    /// Moves on by a tick, but not past the next deadline.
    pub fn tick(&mut self, next_deadline: Option<Duration>) {
        let tick = (self.last_tick * TICK_GROWTH).clamp(FIRST_TICK, LONGEST_TICK);
        self.advance(next_deadline.map_or(tick, |deadline| tick.min(deadline - self.now)));
        self.last_tick = tick;
    }
}
