//! Virtual time.
//!
//! Steps take no time, so the clock moves when every thread is blocked. There are two exceptions.
//! A search may stall the ready threads until a near deadline. And a thread may poll for something
//! that only time can bring, so the clock ticks: at a slow machine's pace while threads change
//! things, which no watchdog notices, and ever faster while they change nothing.

use std::time::Duration;

use crate::Kind;

/// Later deadlines never come, which keeps every instant within the range of std's.
const HORIZON: Duration = Duration::from_secs(1 << 33);
/// Threads may be polling if they take this many steps, since a polling loop can also lock or write.
const BUSY_STEPS: u32 = 20_000;
/// A loop that reads the clock or yields this often among those steps may be waiting for time.
const POLLING_READINGS: u32 = 1_000;
/// How long those steps take.
const BUSY_TICK: Duration = Duration::from_millis(10);
/// Idle ticks grow, so that polling through an hour is quick.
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

/// Why the clock moves although threads can run.
#[derive(Clone, Copy)]
pub(super) enum Tick {
    Busy,
    /// The threads get nowhere.
    Idle,
}

#[derive(Debug, Default)]
pub(super) struct Clock {
    now: Duration,
    stalls_left: Duration,
    last_tick: Duration,
    steps: u32,
    readings: u32,
}

impl Clock {
    pub fn new(stalls: Duration) -> Self {
        Self {
            stalls_left: stalls,
            ..Self::default()
        }
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn will_reach(deadline: Duration) -> bool {
        deadline <= HORIZON
    }

    pub fn advance(&mut self, duration: Duration) {
        *self = Self {
            now: self.now.saturating_add(duration).min(HORIZON),
            ..Self::new(self.stalls_left)
        };
    }

    pub fn may_stall_until(&self, deadline: Duration) -> bool {
        deadline - self.now <= self.stalls_left
    }

    pub fn stall_until(&mut self, deadline: Duration) {
        self.stalls_left -= deadline - self.now;
        self.advance(deadline - self.now);
    }

    pub fn count(&mut self, kind: Kind) -> Pace {
        self.steps = (self.steps + 1) % BUSY_STEPS;
        self.readings =
            (self.readings).saturating_add(matches!(kind, Kind::Clock | Kind::Yield).into());
        match self.steps {
            0 if self.readings >= POLLING_READINGS => Pace::Polling,
            0 => Pace::Busy,
            _ => Pace::Working,
        }
    }

    /// Moves on by a tick, but not past the next deadline.
    pub fn tick(&mut self, tick: Tick, next_deadline: Option<Duration>) {
        let length = match tick {
            Tick::Busy => BUSY_TICK,
            Tick::Idle => (self.last_tick * TICK_GROWTH).clamp(FIRST_TICK, LONGEST_TICK),
        };
        self.advance(next_deadline.map_or(length, |deadline| length.min(deadline - self.now)));
        self.last_tick = length;
    }

    /// Makes the next idle tick a first one.
    pub fn slow_down(&mut self) {
        self.last_tick = Duration::ZERO;
    }
}
