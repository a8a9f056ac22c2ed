//! Short waits that are cheaper than parking.
//!
//! They yield rather than spin, because the thread that they wait for may need this very core. But
//! beside a busy neighbour a yield gives away a whole time slice, where a parked thread would be
//! woken at once. So a thread that keeps losing slices that way stops yielding for a while. It then
//! spins through its long waits, and skips the others.
//!
//! A wait that is shorter than a wake-up has a trap: once one of two threads has parked, the other's
//! wait ends before that one is back, and from then on both park on every exchange. So a wait may be
//! long enough to span a wake-up. A thread does that for as long as its waits then turn out short, and
//! otherwise tries it more and more rarely, since it would burn CPU under a trickle of work.

use std::cell::Cell;
use std::time::{Duration, Instant};
use std::{hint, mem, thread};

/// A wait may yield this often, but only once under a trickle of work, where all the long waits fail.
const YIELDS: u32 = 4;
/// A wait that ends within this has cost less than parking.
const SHORT_WAIT: Duration = Duration::from_micros(25);
/// Longer than a wake-up takes.
const LONG_WAIT: Duration = Duration::from_micros(150);
/// Shorter, since a core that is busy needs no waking.
const LONG_SPIN: Duration = Duration::from_micros(50);
/// At worst, one wait in so many is long.
const RAREST_TRY: u32 = 256;
/// A yield this long let another thread compute.
const SLOW_YIELD: Duration = Duration::from_micros(500);
/// So many tasks during one yield are a flood.
const FLOOD: u64 = 64;
/// A ban begins short, and grows while the neighbour stays.
const SHORTEST_BAN: Duration = Duration::from_millis(4);
const BAN_GROWTH: u32 = 8;
const LONGEST_BAN: Duration = Duration::from_secs(1);
/// Time for a producer to add some dozens of tasks.
const GATHERING: Duration = Duration::from_micros(2);

/// What a thread has learned from its waits.
#[derive(Clone, Copy)]
struct Habits {
    /// When the last ban ends or ended, and its length. A first slow yield may be chance, so its ban
    /// has no length.
    ban: Option<(Instant, Duration)>,
    /// Waits that must stay brief before the next long one, and how many that will be if it fails too.
    brief_waits_left: u32,
    next_pause: u32,
    /// Whether the last long wait ended, but late.
    ended_late: bool,
}

thread_local! {
    static HABITS: Cell<Habits> = const {
        Cell::new(Habits { ban: None, brief_waits_left: 0, next_pause: 0, ended_late: false })
    };
}

/// Waits a moment for `done`, and returns false if it is time to park.
#[inline]
pub(crate) fn wait_briefly(done: impl FnMut() -> bool) -> bool {
    search_briefly(done, || 0)
}

/// As [`wait_briefly`], for a task, where `pushed` counts all tasks so far. If a flood of them comes during a slow
/// yield, the time slice has gone to their producer, and is no loss.
#[inline]
pub(crate) fn search_briefly(mut done: impl FnMut() -> bool, pushed: impl Fn() -> u64) -> bool {
    if_checked!(checker => checker.waits_briefly() && done());
    done() || learning(|habits| habits.wait(true, done, pushed))
}

/// Sleeps only for the sake of speed. A checker may hold up any thread anyway.
pub(crate) fn stand_back(time: Duration) {
    if_checked!(_checker =>);
    thread::sleep(time);
}

/// A consumer of a stream of tasks spins for a moment before it fetches more. If it came for each one, it would
/// keep taking the producer's lock from it.
pub(crate) fn let_gather() {
    if_checked!(_checker =>);
    spin(GATHERING, || false);
}

/// Waits for `done` without a yield, for at most `time`, and says whether it came.
pub(super) fn spin(time: Duration, mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() >= time {
            return false;
        }
        hint::spin_loop();
    }
    true
}

/// As [`wait_briefly`], for a thread that is running and a few instructions from its goal.
pub(super) fn wait_for_lock(acquired: impl FnMut() -> bool) {
    learning(|habits| habits.wait(false, acquired, || 0));
}

fn learning(wait: impl FnOnce(&mut Habits) -> bool) -> bool {
    let mut habits = HABITS.get();
    let ended = wait(&mut habits);
    HABITS.set(habits);
    ended
}

impl Habits {
    fn wait(
        &mut self,
        may_be_long: bool,
        mut done: impl FnMut() -> bool,
        pushed: impl Fn() -> u64,
    ) -> bool {
        let (start, pushed_before) = (Instant::now(), pushed());
        let is_long = may_be_long && self.brief_waits_left == 0;
        self.brief_waits_left -= u32::from(may_be_long && !is_long);
        if self.ban.is_some_and(|(until, _)| start < until) {
            // A spin pays where the other thread is running on another core.
            let ended = is_long && spin(LONG_SPIN, done);
            if is_long {
                self.waited_long(ended, start.elapsed());
            }
            return ended;
        }
        let is_trickle = may_be_long && self.next_pause == RAREST_TRY;
        let (mut before, mut yields) = (start, 0);
        let ended = loop {
            thread::yield_now();
            yields += 1;
            let after = Instant::now();
            if after - before >= SLOW_YIELD {
                // In a wait for a lock, the holder may have had that time.
                if may_be_long && pushed() < pushed_before + FLOOD {
                    self.lost_slice(before, after);
                }
                return done();
            }
            before = after;
            if done() {
                break true;
            }
            if (is_trickle || yields >= YIELDS) && (!is_long || after - start >= LONG_WAIT) {
                break false;
            }
        };
        if is_long {
            self.waited_long(ended, before - start);
        }
        ended
    }

    fn waited_long(&mut self, ended: bool, time: Duration) {
        let is_late = ended && time > SHORT_WAIT;
        // One late end is forgiven: it may have included the other thread's wake-up, which the
        // next wait will not.
        let late_again = mem::replace(&mut self.ended_late, is_late) && is_late;
        if !ended || late_again {
            self.brief_waits_left = self.next_pause;
            self.next_pause = RAREST_TRY.min(self.next_pause * 4 + 1);
            self.ended_late = false;
        } else if !is_late {
            self.next_pause /= 2;
        }
    }

    fn lost_slice(&mut self, yielded: Instant, now: Instant) {
        let length = match self.ban {
            Some((until, last)) if yielded < until + last.max(SHORTEST_BAN) => {
                (last * BAN_GROWTH).clamp(SHORTEST_BAN, LONGEST_BAN)
            }
            Some(_) | None => Duration::ZERO,
        };
        self.ban = Some((now + length, length));
    }
}
