//! One sample of one Rust pool, in this process. `java/Sample.java` does the same for Java's.

mod awaiting;
mod overload;
mod scoped;
mod tasks;
mod timers;
mod trial;

use std::hint::spin_loop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Result, bail};
use ctlpool::ThreadPool;
use scheduled_thread_pool::ScheduledThreadPool;
use tokio::runtime::Runtime;

use crate::plan::{Kind, Neighbours, Plan};
use crate::pools::{Blocking, Pool, PoolName, Rayon, Ring};
use crate::work::Compute;
use trial::{Trial, warmed};

/// Returns a measurement for each row of the workload.
pub fn sample(pool: PoolName, plan: &Plan) -> Result<Vec<f64>> {
    if let Some(reason) = pool.sits_out(plan) {
        bail!("{pool} sits this workload out: {reason}");
    }
    Compute::set_steps(plan.steps());
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..plan.neighbours.count() {
            scope.spawn(|| neighbour(plan.neighbours, &done));
        }
        // On a thread of its own, so that the neighbours are stopped after a panic too.
        let measurements = scope.spawn(|| measure(pool, plan)).join();
        done.store(true, Relaxed);
        measurements.unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

fn neighbour(neighbours: Neighbours, done: &AtomicBool) {
    while !done.load(Relaxed) {
        if neighbours == Neighbours::Bursts {
            thread::sleep(Duration::from_millis(19));
            let began = Instant::now();
            while began.elapsed() < Duration::from_millis(1) {
                spin_loop();
            }
        }
        spin_loop();
    }
}

fn measure(pool: PoolName, plan: &Plan) -> Result<Vec<f64>> {
    match pool {
        PoolName::Ctlpool => match plan.kind {
            Kind::Scoped(shape) => scoped::measure::<ThreadPool>(plan, shape),
            Kind::Await => warmed::<ThreadPool>(plan, Trial::awaiting),
            Kind::Overload => overload::measure(plan),
            Kind::Timers => timers::measure::<ThreadPool>(plan),
            _ => common::<ThreadPool>(plan),
        },
        PoolName::Rayon => match plan.kind {
            Kind::Scoped(shape) => scoped::measure::<Rayon>(plan, shape),
            _ => common::<Rayon>(plan),
        },
        PoolName::Tokio if plan.kind == Kind::Await => warmed::<Runtime>(plan, Trial::awaiting),
        PoolName::Tokio => common::<Runtime>(plan),
        PoolName::Threadpool => common::<threadpool::ThreadPool>(plan),
        PoolName::Blocking => common::<Blocking>(plan),
        PoolName::RustyPool => common::<rusty_pool::ThreadPool>(plan),
        PoolName::Qubit => common::<qubit_thread_pool::FixedThreadPool>(plan),
        PoolName::Scheduled => timers::measure::<ScheduledThreadPool>(plan),
        PoolName::Ring => common::<Ring>(plan),
        PoolName::Java => bail!("Java cannot run in this process; use `--pools java --samples 1`"),
    }
}

/// The kinds that need only execute, submit and join.
fn common<P: Pool>(plan: &Plan) -> Result<Vec<f64>> {
    match plan.kind {
        Kind::Flood => tasks::flood::<P>(plan),
        Kind::MixedFlood => warmed::<P>(plan, Trial::mixed_flood),
        Kind::RoundTrip => warmed::<P>(plan, Trial::round_trip),
        Kind::RoundTripMean => warmed::<P>(plan, Trial::round_trip_mean),
        Kind::SubmitCall => warmed::<P>(plan, Trial::submit_call),
        Kind::Batch => warmed::<P>(plan, Trial::batch),
        Kind::Trickle => warmed::<P>(plan, Trial::trickle),
        Kind::Lifecycle => tasks::lifecycle::<P>(plan),
        Kind::Memory => tasks::memory::<P>(plan),
        Kind::Scoped(_) | Kind::Await | Kind::Overload | Kind::Timers => {
            bail!("this pool has no measurement for {:?}", plan.kind)
        }
    }
}
