//! What tasks do.

use std::hint::black_box;
use std::sync::{Condvar, Mutex};

use crate::tally;
use crate::workloads::Size;

/// The body of a task. It is a type, so that a task captures only its 8-byte id.
pub trait Work: 'static {
    /// Returns `id`.
    fn run(id: u64) -> u64;
}

/// Only signs the tally.
pub struct Tiny;

impl Work for Tiny {
    #[inline]
    fn run(id: u64) -> u64 {
        tally::record(id);
        id
    }
}

impl Size {
    /// Steps of `Compute`. A step is a chain of 5 cycles, so these suit a 3 GHz core.
    pub const fn steps(self) -> u32 {
        match self {
            Self::Tiny => 0,
            Self::TenMicros => 6000,
            Self::OneMilli => 600_000,
        }
    }
}

/// A fixed computation. Watching the clock instead would count time off the CPU as work done.
pub struct Compute<const STEPS: u32>;

impl<const STEPS: u32> Work for Compute<STEPS> {
    // One copy of the loop for all pools, so that its alignment favours none.
    #[inline(never)]
    fn run(id: u64) -> u64 {
        let step = |x: u64, _| (x ^ (x >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        black_box((0..STEPS).fold(id, step));
        Tiny::run(id)
    }
}

/// Does nothing and is not counted. Joining it shows that the queue before it has been taken.
pub struct Marker;

impl Work for Marker {
    fn run(id: u64) -> u64 {
        id
    }
}

/// Signs the tally, then holds its worker until `Gate::open`.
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
