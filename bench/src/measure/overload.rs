//! What a request costs while the queue is full, timeouts cancel, and a dashboard polls.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use ctlpool::ThreadPool;

use super::trial::{Trial, nanos};
use crate::plan::Plan;
use crate::work::{Marker, Work};

const SMALL_BOUND: usize = 1000;

pub fn measure(plan: &Plan) -> Result<Vec<f64>> {
    let small = at_bound(&Plan {
        capacity: SMALL_BOUND,
        ..*plan
    })?;
    let large = at_bound(plan)?;
    Ok(vec![small, large, large / small])
}

/// The time for one cancel, one submit and one read of the stats.
fn at_bound(plan: &Plan) -> Result<f64> {
    let mut trial = Trial::<ThreadPool>::new(plan);
    trial.hold_workers(plan)?;
    let submit = || trial.pool.try_submit(Marker::task(0)).ok();
    let mut queued: VecDeque<_> = std::iter::from_fn(submit).collect();
    ensure!(
        queued.len() == plan.capacity,
        "the queue took {} tasks",
        queued.len()
    );
    // The first task stays, so that the pool cannot just drop tombstones from the queue's front.
    let _first = queued.pop_front();

    // A round turns the large queue over twice, so that it pays for any occasional sweep.
    let began = Instant::now();
    for _ in 0..plan.tasks {
        let oldest = queued.pop_front().context("nothing is queued")?;
        ensure!(oldest.cancel(), "a queued task could not be cancelled");
        queued.push_back(submit().context("a cancel did not make room")?);
        let stats = trial.pool.stats();
        ensure!(stats.queued == plan.capacity, "not full: {stats}");
    }
    Ok(nanos(began.elapsed()) / plan.tasks as f64)
}
