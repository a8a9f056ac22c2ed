//! Scheduling, cancelling and firing, with a whole round of timers pending.

use std::collections::VecDeque;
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

/// The timeouts of a steady flow are never due. So many are scheduled between two reads of the clock.
const TIMEOUT: Duration = Duration::from_secs(600);
const BATCH: u64 = 100;
/// How often the flow replaces all that are pending.
const TURNOVERS: u64 = 10;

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
    let [flow_schedule, flow_cancel] = round.flow();
    let times = [
        schedule,
        cancel,
        free,
        fire,
        schedule + free,
        schedule + fire,
        flow_schedule,
        flow_schedule + flow_cancel,
    ];
    Ok(times.map(|time| nanos(time) / plan.tasks as f64).into())
}

fn scatter(id: u64) -> Duration {
    Duration::from_nanos(id.wrapping_mul(0x9e37_79b9_7f4a_7c15) % SPREAD.as_nanos() as u64)
}

struct Round<P> {
    pool: P,
    given: Tally,
    timers: u64,
    allowance: Duration,
}

impl<P: Timers> Round<P> {
    fn schedule(&self, first_due: Instant, id: u64) -> P::Timer {
        self.pool
            .after(first_due + scatter(id) - Instant::now(), id)
    }

    /// The times to schedule a round of timeouts and to cancel one, while another round is pending.
    fn flow(&self) -> [Duration; 2] {
        let timeout = |id: u64| self.pool.after(TIMEOUT + scatter(id), id);
        let mut pending: VecDeque<P::Timer> = (0..self.timers).map(timeout).collect();
        let (mut schedule, mut cancel) = (Duration::ZERO, Duration::ZERO);
        for first in (0..TURNOVERS * self.timers).step_by(BATCH as usize) {
            let began = Instant::now();
            pending.extend((first..first + BATCH).map(timeout));
            let scheduled = Instant::now();
            pending.drain(..BATCH as usize).for_each(P::cancel);
            cancel += scheduled.elapsed();
            schedule += scheduled - began;
        }
        pending.into_iter().for_each(P::cancel);
        [schedule, cancel].map(|time| time / TURNOVERS as u32)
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
