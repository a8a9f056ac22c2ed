//! Short waits that are cheaper than parking.
//!
//! They yield rather than spin, because the thread that they wait for may need this very core. But
//! beside a busy neighbour a yield gives away a whole time slice, where a parked thread would be
//! woken at once. So a thread that loses a slice that way stops yielding for a while.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

/// More would burn CPU under a trickle of work.
const YIELDS: u32 = 4;
/// A yield this long let another thread compute.
const SLOW_YIELD: Duration = Duration::from_micros(500);
/// A ban begins short, since one slow yield may be chance, and grows while the neighbour stays.
const SHORTEST_BAN: Duration = Duration::from_millis(4);
const BAN_GROWTH: u32 = 8;
const LONGEST_BAN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
struct Ban {
    until: Instant,
    length: Duration,
}

thread_local! {
    static LAST_BAN: Cell<Option<Ban>> = const { Cell::new(None) };
}

/// Waits a moment for `done`, and returns false if it is time to park.
///
/// After a slow yield, `well_spent` says whether the pool's own threads made good use of that time.
pub(crate) fn wait_briefly(
    mut done: impl FnMut() -> bool,
    well_spent: impl FnOnce(Duration) -> bool,
) -> bool {
    if_checked!(checker => checker.waits_briefly() && done());
    if done() {
        return true;
    }
    let mut before = Instant::now();
    if LAST_BAN.get().is_some_and(|ban| before < ban.until) {
        return false;
    }
    for _ in 0..YIELDS {
        thread::yield_now();
        let after = Instant::now();
        if after - before >= SLOW_YIELD {
            if !well_spent(after - before) {
                ban(before, after);
            }
            return done();
        }
        if done() {
            return true;
        }
        before = after;
    }
    false
}

fn ban(yielded: Instant, now: Instant) {
    let length = match LAST_BAN.get() {
        Some(last) if yielded < last.until + last.length => {
            LONGEST_BAN.min(last.length * BAN_GROWTH)
        }
        Some(_) | None => SHORTEST_BAN,
    };
    let until = now + length;
    LAST_BAN.set(Some(Ban { until, length }));
}
