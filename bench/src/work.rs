//! What tasks do.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex};

use crossbeam_utils::CachePadded;

use crate::tally;

/// The body of a task. It is a type, so that a task captures only its 8-byte id.
pub trait Work: 'static {
    /// Returns `id`.
    fn run(id: u64) -> u64;

    /// The closure that a pool is given.
    #[inline]
    fn task(id: u64) -> impl Fn() -> u64 + Copy + Send + 'static {
        move || Self::run(id)
    }

    /// The same for a pool's `execute`, which wants no result.
    #[inline]
    fn detached(id: u64) -> impl Fn() + Copy + Send + 'static {
        let task = Self::task(id);
        move || _ = task()
    }
}

/// A fixed computation, which may be empty, and an entry in the tally. Watching the clock instead
/// would count time off the CPU as work done.
pub struct Compute;

static STEPS: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(0));

impl Compute {
    /// Sets the length of every task in this process. Call it before any pool starts.
    pub fn set_steps(steps: u64) {
        STEPS.store(steps, Relaxed);
    }
}

impl Work for Compute {
    #[inline]
    fn run(id: u64) -> u64 {
        let steps = STEPS.load(Relaxed);
        if steps > 0 {
            compute(id, steps);
        }
        tally::record(id);
        id
    }
}

// One copy of the loop for all pools, so that its alignment favours none.
#[inline(never)]
fn compute(seed: u64, steps: u64) {
    let step = |x: u64, _| (x ^ (x >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    black_box((0..steps).fold(seed, step));
}

/// As `Compute`, in a closure that captures this many words and reads them all.
pub struct Capturing<const WORDS: usize>;

impl<const WORDS: usize> Work for Capturing<WORDS> {
    fn run(id: u64) -> u64 {
        Compute::run(id)
    }

    #[inline]
    fn task(id: u64) -> impl Fn() -> u64 + Copy + Send + 'static {
        let words = [id; WORDS];
        move || Self::run(black_box(words)[WORDS - 1])
    }
}

/// Does nothing and is not counted. Joining it shows that the queue before it has been taken.
pub struct Marker;

impl Work for Marker {
    fn run(id: u64) -> u64 {
        id
    }
}

/// Adds to the tally, then holds its worker until `Gate::open`.
pub struct Gate;

static OPENINGS: Mutex<u64> = Mutex::new(0);
static OPENED: Condvar = Condvar::new();

impl Gate {
    pub fn open() {
        *OPENINGS.lock().unwrap() += 1;
        OPENED.notify_all();
    }
}

impl Work for Gate {
    fn run(id: u64) -> u64 {
        let openings = OPENINGS.lock().unwrap();
        let before = *openings;
        tally::record(id);
        drop(OPENED.wait_while(openings, |now| *now == before));
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_capture_the_stated_bytes() {
        assert_eq!(size_of_val(&Compute::detached(1)), 8);
        assert_eq!(size_of_val(&Capturing::<7>::detached(1)), 56);
    }
}
