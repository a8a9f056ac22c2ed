//! What the harness needs from a checker, on shuttle.

use std::env;
use std::sync::{self, atomic::Ordering};

use shuttle::future::batch_semaphore::{BatchSemaphore, Fairness};
use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::{PctScheduler, RandomScheduler, ReplayScheduler};
use shuttle::sync::atomic::AtomicU64;
use shuttle::{Config, Runner};

use crate::harness::model::{Model, is_deep};

/// Whether the search is systematic, so that it must reach every outcome.
pub const IS_SYSTEMATIC: bool = false;
/// Whether a load may return an old value.
pub const HAS_WEAK_MEMORY: bool = false;

/// Holds a schedule that a failure printed, to run in place of the search.
pub const REPLAY: &str = "CTLPOOL_REPLAY";

/// shuttle lets `SHUTTLE_RANDOM_SEED` override it.
const SEED: u64 = 0x00c7_1900;
const PCT_DEPTHS: [usize; 3] = [2, 3, 5];
const DEEP_FACTOR: usize = 3;

/// Calls `execution` once for each schedule, and tells it whether to be noisy.
pub fn search(model: Model, execution: impl Fn(bool) + Copy + Send + Sync + 'static) -> String {
    let execution = move || execution(model.noisy && pick(&[false, true]));
    let mut config = Config::new();
    // Its warning is that every atomic is `SeqCst` here.
    config.silence_warnings = true;
    if let Ok(schedule) = env::var(REPLAY) {
        Runner::new(ReplayScheduler::new_from_encoded(&schedule), config).run(execution);
        panic!("the replayed schedule did not fail");
    }
    let each = model.samples * if is_deep() { DEEP_FACTOR } else { 1 };
    let random = RandomScheduler::new_from_seed(SEED, each);
    let mut done = Runner::new(random, config.clone()).run(execution);
    for depth in PCT_DEPTHS {
        let pct = PctScheduler::new_from_seed(SEED + depth as u64, depth, each);
        done += Runner::new(pct, config.clone()).run(execution);
    }
    assert_eq!(done, each * (1 + PCT_DEPTHS.len()), "it was cut short");
    format!("random, and PCT of depths {PCT_DEPTHS:?}")
}

/// A random choice, which is part of the schedule.
pub fn pick<T: Copy>(choices: &[T]) -> T {
    choices[thread_rng().gen_range(0..choices.len())]
}

/// Samples cost the same wherever they differ, so the whole execution is explored.
pub fn set_exploring(_exploring: bool) -> bool {
    true
}

/// Whether to take a thread's `nth` chance of some noise.
pub fn takes_chance(_nth: u32) -> bool {
    pick(&[false, true])
}

pub fn spawn(body: impl FnOnce() + Send + 'static) {
    shuttle::thread::spawn(body);
}

/// Blocks one thread until another rings. shuttle's `park` would not do: it may return for no
/// reason, which hides a lost wake-up.
pub struct Bell(BatchSemaphore);

impl Default for Bell {
    fn default() -> Self {
        Self(BatchSemaphore::new(0, Fairness::Unfair))
    }
}

impl Bell {
    pub fn wait(&self) {
        self.0.acquire_blocking(1).expect("it is never closed");
    }

    pub fn ring(&self) {
        self.0.release(1);
    }
}

/// A lock without a guard.
pub struct Lock(BatchSemaphore);

impl Default for Lock {
    fn default() -> Self {
        Self(BatchSemaphore::new(1, Fairness::Unfair))
    }
}

impl Lock {
    pub fn acquire(&self) {
        self.0.acquire_blocking(1).expect("it is never closed");
    }

    pub fn release(&self) {
        self.0.release(1);
    }
}

/// Unsynchronised data. shuttle does not look for races on it.
pub struct Data<T>(sync::Mutex<T>);

impl<T: Copy> Data<T> {
    pub fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    pub fn get(&self) -> T {
        *self.0.lock().unwrap()
    }

    pub fn set(&self, value: T) {
        *self.0.lock().unwrap() = value;
    }
}

/// shuttle need not be told which accesses conflict. A touch only lets it switch threads.
#[derive(Default)]
pub struct Marks(AtomicU64);

impl Marks {
    pub fn touch(&self, _reader: usize) {
        self.0.load(Ordering::SeqCst);
    }

    pub fn attach(&self, _readers: impl Iterator<Item = usize>) {}
}

/// An atomic word.
pub struct Word(AtomicU64);

impl Word {
    pub fn new(initial: u64) -> Self {
        Self(AtomicU64::new(initial))
    }

    pub fn load(&self, order: Ordering) -> u64 {
        self.0.load(order)
    }

    pub fn update(&self, order: Ordering, change: &dyn Fn(u64) -> u64) -> u64 {
        let updated = (self.0).fetch_update(order, Ordering::SeqCst, |old| Some(change(old)));
        updated.expect("every value has a change")
    }

    pub fn store(&self, value: u64, order: Ordering) {
        self.0.store(value, order);
    }

    pub fn compare_exchange(
        &self,
        old: u64,
        new: u64,
        won: Ordering,
        lost: Ordering,
    ) -> Result<u64, u64> {
        self.0.compare_exchange(old, new, won, lost)
    }
}
