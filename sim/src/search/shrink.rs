//! Looks for a simpler schedule with the same failure.

use std::time::Duration;

use super::{Exhaustive, Script, Strategy, Turn};
use crate::runtime::{Batch, End, Execution, Limits, Stop};

/// Shrinking counts its work, so that it gives the same schedule on every machine. The time limit
/// only matters to programs whose steps are slow.
const STEPS: u64 = 400_000;
const ATTEMPTS: u64 = 500;
const EXECUTIONS_FOR_EACH_BOUND: u64 = 1_000;
const LEAST_TIME: Duration = Duration::from_secs(1);
const MOST_TIME: Duration = Duration::from_secs(20);

/// Returns the simplest execution found that fails as `found` did, and whether the failure repeats.
pub(crate) fn shrink(batch: &Batch, found: Execution) -> (Execution, bool) {
    // Each repeat would take seconds, and cost an OS thread.
    if found.end == Some(End::BlockedOutside) {
        return (found, true);
    }
    let mut batch = batch.clone();
    batch.limits = Limits::NONE.within(batch.limits.time_left().clamp(LEAST_TIME, MOST_TIME));
    let mut shrinker = Shrinker {
        batch,
        best: found,
        repeats: false,
        steps_left: STEPS,
        attempts_left: ATTEMPTS,
    };
    shrinker.cut_the_tail();
    let repeats = shrinker.repeats || shrinker.is_spent();
    if shrinker.repeats {
        shrinker.remove_turns();
        shrinker.search_with_fewer_preemptions();
    }
    (shrinker.best, repeats)
}

struct Shrinker {
    batch: Batch,
    best: Execution,
    repeats: bool,
    steps_left: u64,
    attempts_left: u64,
}

impl Shrinker {
    /// Tries ever longer beginnings of the schedule, up to all of it. A livelock's schedule is
    /// mostly tail.
    fn cut_the_tail(&mut self) {
        let turns = self.best.turns.clone();
        let mut length = 0;
        loop {
            self.try_turns(&turns[..length]);
            if self.repeats || length == turns.len() {
                return;
            }
            length = (2 * length + 1).min(turns.len());
        }
    }

    /// Removes runs of turns, from long ones to single turns, until none can go.
    fn remove_turns(&mut self) {
        let mut width = self.best.turns.len().div_ceil(2);
        while width > 0 && !self.is_spent() {
            let mut improved = false;
            let mut start = 0;
            while start < self.best.turns.len() && !self.is_spent() {
                let mut turns = self.best.turns.clone();
                turns.drain(start..(start + width).min(turns.len()));
                if self.try_turns(&turns) {
                    improved = true;
                } else {
                    start += width;
                }
            }
            if width > 1 || !improved {
                width /= 2;
            }
        }
    }

    /// Removing turns cannot move them, so a schedule with fewer preemptions may still exist.
    fn search_with_fewer_preemptions(&mut self) {
        self.batch.limits.executions = EXECUTIONS_FOR_EACH_BOUND;
        for bound in 0..self.best.preemptions.min(3) {
            if self.attempt(Box::new(Exhaustive::new(bound))) {
                return self.remove_turns();
            }
        }
    }

    fn try_turns(&mut self, turns: &[Turn]) -> bool {
        self.attempt(Box::new(Script::new(turns)))
    }

    /// Returns whether it found a simpler execution.
    fn attempt(&mut self, strategy: Box<dyn Strategy>) -> bool {
        if self.is_spent() {
            return false;
        }
        self.batch.limits.steps = self.steps_left;
        let outcome = self.batch.run(strategy);
        self.steps_left = self.steps_left.saturating_sub(outcome.steps);
        self.attempts_left -= 1;
        let Stop::Failed(found) = outcome.stop else {
            return false;
        };
        if found.end == Some(End::BlockedOutside) {
            self.attempts_left = 0;
        }
        if !found.fails_like(&self.best) {
            return false;
        }
        self.repeats = true;
        let cost = |execution: &Execution| (execution.preemptions, execution.turns.len());
        let simpler = cost(&found) < cost(&self.best);
        if simpler {
            self.best = *found;
        }
        simpler
    }

    fn is_spent(&self) -> bool {
        self.steps_left == 0 || self.attempts_left == 0 || self.batch.limits.is_out_of_time()
    }
}
