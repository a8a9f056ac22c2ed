//! What the measurements share: a warmed pool, and rounds against the clock.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;

use crate::plan::Plan;
use crate::pools::Pool;
use crate::tally::Tally;
use crate::work::{Gate, Marker};

/// Starts the workers, runs a short measurement to warm up, and then the one that counts.
pub fn warmed<P: Pool>(
    plan: &Plan,
    measurement: impl Fn(&mut Trial<P>, &Plan) -> Result<Vec<f64>>,
) -> Result<Vec<f64>> {
    let mut trial = Trial::new(plan);
    // Under `threads_first`, growing is part of the workload.
    if !plan.threads_first {
        trial.hold_workers(plan)?;
        Gate::open();
        if plan.neighbours.count() == 0 {
            wait_until_quiet();
        }
        let warm_up = Plan {
            tasks: plan.tasks.div_ceil(4),
            time: plan.time / 5,
            ..*plan
        };
        measurement(&mut trial, &warm_up)?;
    }
    measurement(&mut trial, plan)
}

/// Waits, for a second or so at most, until the workers have gone to sleep.
fn wait_until_quiet() {
    for _ in 0..100 {
        let cpu = ProcessTime::now();
        thread::sleep(Duration::from_millis(10));
        if cpu.elapsed() < Duration::from_millis(1) {
            return;
        }
    }
}

/// Runs rounds until `time` has passed, at least one. Returns the nanoseconds for each.
pub fn repeat(time: Duration, mut round: impl FnMut() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    let mut rounds = 0.0;
    loop {
        round()?;
        rounds += 1.0;
        let elapsed = began.elapsed();
        if elapsed >= time {
            return Ok(nanos(elapsed) / rounds);
        }
    }
}

pub fn nanos(time: Duration) -> f64 {
    time.as_nanos() as f64
}

pub fn check_result(id: u64, result: u64) -> Result<()> {
    ensure!(result == id, "task {id} returned {result}");
    Ok(())
}

/// A pool, and the tasks that it has been given.
pub struct Trial<P: 'static> {
    /// Leaked, since the process ends next, and some pools take seconds to stop 1,000 threads.
    pub pool: &'static P,
    pub given: Tally,
}

impl<P: Pool> Trial<P> {
    pub fn new(plan: &Plan) -> Self {
        Self {
            given: Tally::recorded(),
            pool: Box::leak(Box::new(P::build(plan))),
        }
    }

    /// Returns once every worker has started and is waiting for `Gate::open`.
    pub fn hold_workers(&mut self, plan: &Plan) -> Result<()> {
        let workers = plan.workers as u64;
        (1..=workers).for_each(|id| self.pool.execute::<Gate>(id));
        self.given.expect(workers);
        self.given.settle()
    }

    /// Waits for the tasks, asleep until the last few so as to leave the cores to the workers.
    pub fn drain(&self) -> Result<()> {
        self.pool.call::<Marker>(0);
        self.given.settle()
    }
}
