//! Counts an execution's work, and tells a long execution from one that gets nowhere.
//!
//! A loop that gets somewhere reads something new in each round: a counter, an index, a pointer. So
//! an execution is a livelock if it reads nothing new for long, or if it only waits out timeouts.

use std::hash::BuildHasher;
use std::time::Duration;

use rustc_hash::FxBuildHasher;

/// What things cost, in about nanoseconds of a present-day core.
pub const CALL: u64 = 3;
pub const ACCESS: u64 = 8;
pub const STEP: u64 = 100;
pub const SYSTEM_CALL: u64 = 3_000;
pub const SWITCH: u64 = 2_000;
pub const THREAD: u64 = 50_000;
pub const EXECUTION: u64 = 500_000;

/// A thread that works this long without a step takes one, so that it cannot keep the baton.
pub const WORK_BETWEEN_STEPS: u64 = 200_000;
/// Short executions are spared the cost of watching, unless they seem to poll.
const UNWATCHED_WORK: u64 = 20_000_000;
const FRUITLESS_WORK: u64 = 300_000_000;
/// No test that ends under `cargo test` waits out this many timeouts, over this much time.
const ENDLESS_TIMEOUTS: (u64, Duration) = (100_000, Duration::from_secs(60));
const FILTER_WORDS: usize = 1 << 13;

#[derive(Debug)]
pub struct Progress {
    pub work: u64,
    /// The work at which the running thread must take a step.
    pub next_step: u64,
    pub timeouts: u64,
    /// The work from which reads are watched.
    pub watched_from: u64,
    /// Whether something new has been read since the last step.
    pub has_news: bool,
    /// A Bloom filter of what has been read, and how many things are in it.
    seen: Vec<u64>,
    count: usize,
    /// The work at which something new was last read.
    latest: u64,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            work: 0,
            next_step: WORK_BETWEEN_STEPS,
            timeouts: 0,
            watched_from: UNWATCHED_WORK,
            has_news: false,
            seen: Vec::new(),
            count: 0,
            latest: 0,
        }
    }
}

impl Progress {
    #[inline(always)]
    pub fn is_watching(&self) -> bool {
        self.work > self.watched_from
    }

    #[inline(never)]
    pub fn read(&mut self, address: usize, value: u64) {
        if self.count.is_multiple_of(FILTER_WORDS * 8) {
            (self.seen, self.count) = (vec![0; FILTER_WORDS], 1);
        }
        let hash = FxBuildHasher.hash_one((address, value)) as usize;
        let (word, bit) = (&mut self.seen[hash / 64 % FILTER_WORDS], 1 << (hash % 64));
        if *word & bit == 0 {
            *word |= bit;
            self.count += 1;
            (self.latest, self.has_news) = (self.work, true);
        }
    }

    /// Whether nothing new has been read since the running thread's last forced step.
    pub fn is_spinning(&self) -> bool {
        self.is_watching() && self.work - self.latest > WORK_BETWEEN_STEPS
    }

    /// If the execution seems to get nowhere, the work since which it has.
    pub fn stuck_since(&self, now: impl FnOnce() -> Duration) -> Option<u64> {
        if self.work - self.latest > FRUITLESS_WORK {
            return Some(self.work - FRUITLESS_WORK);
        }
        (self.timeouts > ENDLESS_TIMEOUTS.0 && now() > ENDLESS_TIMEOUTS.1).then_some(self.work / 2)
    }
}
