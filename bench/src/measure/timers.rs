//! Scheduling, cancelling and firing, with a whole round of timers pending.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::trial::nanos;
use crate::plan::Plan;
use crate::pools::Timers;
use crate::tally::Tally;

/// A round's timers fall due within this time, in a scattered order. No pool fires them that fast.
const SPREAD: Duration = Duration::from_millis(1);
/// The time allowed for setting up a round, before its first timer is due.
const ALLOWANCE: Duration = Duration::from_millis(100);

pub fn measure<P: Timers>(plan: &Plan) -> Result<Vec<f64>> {
    let mut round = Round {
        given: Tally::recorded(),
        pool: P::build(plan),
        timers: plan.tasks,
        allowance: ALLOWANCE,
    };
    // To warm up.
    round.fire()?;
    let [schedule, cancel, discard] = round.cancel()?;
    let (free, fire) = (cancel + discard, round.fire()?);
    let times = [
        schedule,
        cancel,
        free,
        fire,
        schedule + free,
        schedule + fire,
    ];
    Ok(times.map(|time| nanos(time) / plan.tasks as f64).into())
}

struct Round<P> {
    pool: P,
    given: Tally,
    timers: u64,
    allowance: Duration,
}

impl<P: Timers> Round<P> {
    fn schedule(&self, first_due: Instant, id: u64) -> P::Timer {
        let scatter = id.wrapping_mul(0x9e37_79b9_7f4a_7c15) % SPREAD.as_nanos() as u64;
        let due = first_due + Duration::from_nanos(scatter);
        self.pool.after(due - Instant::now(), id)
    }

    /// Sleeps until `due`. If setting up overran it, says so, and allows longer for the next try.
    fn was_in_time(&mut self, due: Instant) -> bool {
        let left = due.checked_duration_since(Instant::now());
        match left {
            Some(left) => thread::sleep(left),
            None => self.allowance *= 2,
        }
        left.is_some()
    }

    /// The time from when the first timer is due until the last has run.
    fn fire(&mut self) -> Result<Duration> {
        loop {
            let due = Instant::now() + self.allowance;
            (1..=self.timers).for_each(|id| drop(self.schedule(due, id)));
            self.given.expect(self.timers);
            let in_time = self.was_in_time(due);
            self.given.settle()?;
            if in_time {
                return Ok(due.elapsed());
            }
        }
    }

    /// The times to schedule the timers, to cancel them, and to discard them when they are due.
    /// A pool whose cancel only sets a flag does most of its work in the last.
    fn cancel(&mut self) -> Result<[Duration; 3]> {
        let mut timers = Vec::with_capacity(self.timers as usize);
        loop {
            let began = Instant::now();
            let due = began + self.allowance;
            timers.extend((1..=self.timers).map(|id| self.schedule(due, id)));
            let scheduled = Instant::now();
            timers.drain(..).for_each(P::cancel);
            let cancelled = Instant::now();
            if !self.was_in_time(due) {
                // Some ran before they were cancelled. Count afresh once they have finished.
                thread::sleep(self.allowance);
                self.given = Tally::recorded();
                continue;
            }
            // This one runs once the pool has got past all the others.
            let last_due = due + SPREAD;
            drop(self.pool.after(last_due - Instant::now(), 1));
            self.given.expect(1);
            self.given.settle()?;
            return Ok([scheduled - began, cancelled - scheduled, last_due.elapsed()]);
        }
    }
}
