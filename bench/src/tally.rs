//! Checks that every task ran once, without a counter that the workers would fight over.
//!
//! Each thread counts its tasks and sums their ids in a cache line of its own, with plain stores.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossbeam_utils::CachePadded;

/// With no task finishing for this long, the missing ones are taken for lost.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Slot {
    count: AtomicU64,
    sum: AtomicU64,
}

static SLOTS: Mutex<Vec<&'static Slot>> = Mutex::new(Vec::new());

thread_local! {
    static SLOT: &'static Slot = {
        let slot: &CachePadded<Slot> = Box::leak(Box::default());
        SLOTS.lock().unwrap().push(slot);
        slot
    };
}

/// Notes that the task `id` ran on this thread.
#[inline]
pub fn record(id: u64) {
    SLOT.with(|slot| {
        slot.sum
            .store(slot.sum.load(Relaxed).wrapping_add(id), Relaxed);
        // Pairs with the load in `Tally::recorded`, which then sees the sum too.
        slot.count.store(slot.count.load(Relaxed) + 1, Release);
    });
}

/// A number of tasks and the sum of their ids.
#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    count: u64,
    sum: u64,
}

impl Tally {
    /// What has run in this process so far.
    pub fn recorded() -> Self {
        let mut total = Self::default();
        for slot in SLOTS.lock().unwrap().iter() {
            total.count += slot.count.load(Acquire);
            total.sum = total.sum.wrapping_add(slot.sum.load(Relaxed));
        }
        total
    }

    /// Expects `tasks` more, with the ids `1..=tasks`.
    pub fn expect(&mut self, tasks: u64) {
        self.count += tasks;
        self.sum = self.sum.wrapping_add(tasks * (tasks + 1) / 2);
    }

    /// Waits until as many tasks have run as are expected, and checks that they were those.
    pub fn settle(&self) -> Result<()> {
        let mut ran = Self::recorded();
        let began = Instant::now();
        let mut progressed = began;
        while ran.count < self.count && progressed.elapsed() < PATIENCE {
            // The last tasks are usually a moment away, and a sleep would be timed with them.
            if began.elapsed() < Duration::from_micros(100) {
                thread::yield_now();
            } else {
                thread::sleep(Duration::from_micros(50));
            }
            let before = ran.count;
            ran = Self::recorded();
            if ran.count > before {
                progressed = Instant::now();
            }
        }
        ensure!(
            ran == *self,
            "tasks were lost or repeated: expected {self:?}, ran {ran:?}"
        );
        Ok(())
    }
}
