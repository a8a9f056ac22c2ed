//! Short busy waits for [`Std`](crate::Std). They change how fast a pool is, and never what it does.
//!
//! Waking a parked thread costs microseconds, and moving the lock between cores costs more than a tiny
//! task. So a thread spins before it parks, and in a flood it stays away for a while, so that each side
//! works in batches. It never yields, which beside a busy process would give away a whole time slice.

use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use core::{cell::Cell, hint, time::Duration};
use std::{thread_local, time::Instant};

/// In spins, which take some 20 ns each. Together the polls outlast another thread's wake-up.
const LONGEST_PAUSE: u32 = 2048;
const POLL_PAUSE: u32 = 128;
const POLLS: u32 = 24;
/// A thread stays away this long for each time that it has had the lock since it last waited. The other
/// side does more in that time, so batches grow until the queue's length or its bound limits them.
const PAUSE_FOR_EACH_LOCK: u32 = 4;
/// Two collisions at the lock within this time mean a flood.
const FLOOD: Duration = Duration::from_micros(20);
/// After two vain spins in a row, a thread spins only once in so many waits.
const RETRY_EVERY: u32 = 32;

/// Set by an unpark, for a spinning thread to see, which it cannot with std's own token. Threads may share
/// a flag: that costs a look or a spin, and the token still wakes the right one.
static FLAGS: [AtomicBool; 64] = [const { AtomicBool::new(false) }; 64];
static THREADS: AtomicUsize = AtomicUsize::new(0);
/// Counts the waits of all threads.
static WAITS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static FLAG: &'static AtomicBool = &FLAGS[THREADS.fetch_add(1, Relaxed) % FLAGS.len()];
    static LAST_COLLISION: Cell<Option<Instant>> = const { Cell::new(None) };
    static BATCH_PAUSE: Cell<u32> = const { Cell::new(0) };
    static PARKS_IN_A_ROW: Cell<u32> = const { Cell::new(0) };
}

fn pause(spins: u32) {
    (0..spins).for_each(|_| hint::spin_loop());
}

#[inline]
pub(crate) fn before_lock() {
    BATCH_PAUSE.set((BATCH_PAUSE.get() + PAUSE_FOR_EACH_LOCK).min(LONGEST_PAUSE));
}

/// The pause ends when another thread waits, since that may be for this one.
#[cold]
pub(crate) fn after_collision() {
    let waits = WAITS.load(Relaxed);
    if LAST_COLLISION.get().is_some_and(|it| it.elapsed() < FLOOD) {
        let spins = (0..LONGEST_PAUSE).take_while(|_| WAITS.load(Relaxed) == waits);
        spins.for_each(|_| hint::spin_loop());
    }
    LAST_COLLISION.set(Some(Instant::now()));
}

pub(crate) fn own_flag() -> &'static AtomicBool {
    FLAG.with(|flag| *flag)
}

/// Spins until this thread's flag is set, or else calls `park`.
pub(crate) fn spin_or(park: impl FnOnce()) {
    let (parks, batch_pause, flag) = (PARKS_IN_A_ROW.take(), BATCH_PAUSE.take(), own_flag());
    WAITS.fetch_add(1, Relaxed);
    let is_unparked = (parks < 2 || parks % RETRY_EVERY == 0) && {
        pause(batch_pause);
        (0..POLLS)
            .inspect(|_| pause(POLL_PAUSE))
            .any(|_| flag.load(Relaxed))
    };
    if !is_unparked {
        PARKS_IN_A_ROW.set(parks.wrapping_add(1));
        park();
    }
    flag.store(false, Relaxed);
}
