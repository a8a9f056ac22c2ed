//! One sample of one Rust pool. `java/Sample.java` does the same for Java's.

use std::hint::spin_loop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region};

use crate::pools::Pool;
use crate::tally::Tally;
use crate::work::{Compute, Gate, Marker, Tiny, Work};
use crate::workloads::{Kind, Plan, Size};

/// Returns a figure for each row of the workload.
pub fn sample<P: Pool>(plan: &Plan) -> Result<Vec<f64>> {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..plan.neighbours.count() {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    spin_loop();
                }
            });
        }
        // On a thread of its own, so that the neighbours are stopped after a panic too.
        let figures = scope.spawn(|| measure::<P>(plan)).join();
        done.store(true, Relaxed);
        figures.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn measure<P: Pool>(plan: &Plan) -> Result<Vec<f64>> {
    match plan.kind {
        Kind::Flood => warmed::<P>(
            plan,
            match plan.size {
                Size::Tiny => Trial::flood::<Tiny>,
                Size::TenMicros => Trial::flood::<Compute<{ Size::TenMicros.steps() }>>,
                Size::OneMilli => Trial::flood::<Compute<{ Size::OneMilli.steps() }>>,
            },
        ),
        Kind::RoundTrip => warmed::<P>(plan, Trial::round_trip),
        Kind::SubmitCall => warmed::<P>(plan, Trial::submit_call),
        Kind::Batch => warmed::<P>(plan, Trial::batch),
        Kind::Trickle => warmed::<P>(plan, Trial::trickle),
        Kind::Lifecycle => lifecycle::<P>(plan),
        Kind::Memory => memory::<P>(plan),
    }
}

type Measurement<P> = fn(&mut Trial<P>, &Plan) -> Result<Vec<f64>>;

/// Starts the workers, runs a short measurement to warm up, and then the one that counts.
fn warmed<P: Pool>(plan: &Plan, measurement: Measurement<P>) -> Result<Vec<f64>> {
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
    let figures = measurement(&mut trial, plan)?;
    // The process ends next, and some pools take seconds to stop 1,000 threads.
    std::mem::forget(trial);
    Ok(figures)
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
fn repeat(time: Duration, mut round: impl FnMut() -> Result<()>) -> Result<f64> {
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

fn nanos(time: Duration) -> f64 {
    time.as_nanos() as f64
}

/// By nearest rank.
fn percentile(sorted: &[Duration], percent: usize) -> f64 {
    nanos(sorted[(sorted.len() * percent).div_ceil(100) - 1])
}

fn check_result(id: u64, result: u64) -> Result<()> {
    ensure!(result == id, "task {id} returned {result}");
    Ok(())
}

/// A pool, and the tasks that it has been given.
struct Trial<P> {
    pool: P,
    given: Tally,
}

impl<P: Pool> Trial<P> {
    fn new(plan: &Plan) -> Self {
        Self {
            given: Tally::recorded(),
            pool: P::build(plan),
        }
    }

    /// Returns once every worker has started and is waiting for `Gate::open`.
    fn hold_workers(&mut self, plan: &Plan) -> Result<()> {
        let workers = plan.workers as u64;
        (1..=workers).for_each(|id| self.pool.execute::<Gate>(id));
        self.given.expect(workers);
        self.given.settle()
    }

    /// Waits for the tasks, asleep until the last few so as to leave the cores to the workers.
    fn drain(&self) -> Result<()> {
        self.pool.call::<Marker>(0);
        self.given.settle()
    }

    fn flood<W: Work>(&mut self, plan: &Plan) -> Result<Vec<f64>> {
        let share = plan.tasks.div_ceil(plan.producers);
        let round = repeat(plan.time, || {
            let produce = || (1..share + 1).for_each(|id| self.pool.execute::<W>(id));
            thread::scope(|scope| {
                for _ in 1..plan.producers {
                    scope.spawn(produce);
                }
                produce();
            });
            (0..plan.producers).for_each(|_| self.given.expect(share));
            self.drain()
        })?;
        Ok(vec![round / (share * plan.producers) as f64])
    }

    fn batch(&mut self, plan: &Plan) -> Result<Vec<f64>> {
        let mut handles = Vec::with_capacity(plan.tasks as usize);
        let round = repeat(plan.time, || {
            handles.extend((1..plan.tasks + 1).map(|id| self.pool.submit::<Tiny>(id)));
            self.given.expect(plan.tasks);
            let mut handles = (1..).zip(handles.drain(..));
            handles.try_for_each(|(id, handle)| check_result(id, P::join(handle)))
        })?;
        self.given.settle()?;
        Ok(vec![round / plan.tasks as f64])
    }

    fn round_trip(&mut self, plan: &Plan) -> Result<Vec<f64>> {
        let times = self.one_at_a_time(plan, |pool, id| {
            let began = Instant::now();
            let result = pool.call::<Tiny>(id);
            (began.elapsed(), result)
        })?;
        Ok(vec![percentile(&times, 50), percentile(&times, 99)])
    }

    fn submit_call(&mut self, plan: &Plan) -> Result<Vec<f64>> {
        let times = self.one_at_a_time(plan, |pool, id| {
            let began = Instant::now();
            let handle = pool.submit::<Tiny>(id);
            (began.elapsed(), P::join(handle))
        })?;
        Ok(vec![percentile(&times, 50)])
    }

    /// Returns the times that `timed_task` reports beside each task's result, sorted.
    fn one_at_a_time(
        &mut self,
        plan: &Plan,
        timed_task: impl Fn(&P, u64) -> (Duration, u64),
    ) -> Result<Vec<Duration>> {
        let mut times = Vec::new();
        repeat(plan.time, || {
            self.given.expect(plan.tasks);
            (1..=plan.tasks).try_for_each(|id| {
                let (time, result) = timed_task(&self.pool, id);
                times.push(time);
                check_result(id, result)
            })
        })?;
        self.given.settle()?;
        times.sort_unstable();
        Ok(times)
    }

    fn trickle(&mut self, plan: &Plan) -> Result<Vec<f64>> {
        let mut tasks = 0;
        let cpu = ProcessTime::now();
        repeat(plan.time, || {
            let began = Instant::now();
            for id in 1..=plan.tasks {
                self.pool.execute::<Tiny>(id);
                thread::sleep(Duration::from_millis(id).saturating_sub(began.elapsed()));
            }
            self.given.expect(plan.tasks);
            tasks += plan.tasks;
            Ok(())
        })?;
        let cpu = cpu.elapsed();
        self.given.settle()?;
        Ok(vec![nanos(cpu) / tasks as f64])
    }
}

fn lifecycle<P: Pool>(plan: &Plan) -> Result<Vec<f64>> {
    let mut given = Tally::recorded();
    let mut round = || {
        let pool = P::build(plan);
        (1..=plan.tasks).for_each(|id| pool.execute::<Tiny>(id));
        pool.close();
        given.expect(plan.tasks);
        Ok(())
    };
    repeat(plan.time / 5, &mut round)?;
    let time = repeat(plan.time, round)?;
    given.settle()?;
    Ok(vec![time])
}

fn memory<P: Pool>(plan: &Plan) -> Result<Vec<f64>> {
    ensure!(
        INSTRUMENTED_SYSTEM.stats().allocations > 0,
        "this binary does not count allocations; use the one named `counted`"
    );
    let tasks = plan.tasks as f64;

    // From before the pool is built, so that a preallocated queue is counted.
    let heap = Region::new(&INSTRUMENTED_SYSTEM);
    let mut trial = Trial::<P>::new(plan);
    trial.hold_workers(plan)?;
    (1..=plan.tasks).for_each(|id| trial.pool.execute::<Tiny>(id));
    let held = heap.change();
    Gate::open();
    trial.given.expect(plan.tasks);
    trial.drain()?;
    let mut figures = vec![(held.bytes_allocated as f64 - held.bytes_deallocated as f64) / tasks];

    let one_round = Plan {
        time: Duration::ZERO,
        ..*plan
    };
    for measurement in [Trial::flood::<Tiny>, Trial::batch] {
        let heap = Region::new(&INSTRUMENTED_SYSTEM);
        measurement(&mut trial, &one_round)?;
        let calls = heap.change();
        figures.push((calls.allocations + calls.reallocations) as f64 / tasks);
    }
    Ok(figures)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::WORKLOADS;

    /// Runs task 1 `FIRST` times, task 2 `SECOND` times and the others once, on the caller.
    struct Faulty<const FIRST: usize, const SECOND: usize>;

    impl<const FIRST: usize, const SECOND: usize> Pool for Faulty<FIRST, SECOND> {
        type Handle = u64;

        fn build(_: &Plan) -> Self {
            Self
        }

        fn execute<W: Work>(&self, id: u64) {
            let runs = match id {
                1 => FIRST,
                2 => SECOND,
                _ => 1,
            };
            for _ in 0..runs {
                W::run(id);
            }
        }

        fn submit<W: Work>(&self, id: u64) -> u64 {
            W::run(id)
        }

        fn join(handle: u64) -> u64 {
            handle
        }
    }

    // One test, since the tally belongs to the process.
    #[test]
    fn a_lost_or_repeated_task_fails_the_sample() {
        fn passes<P: Pool>() -> bool {
            let plan = WORKLOADS[0].plan(0.001);
            Trial::<P>::new(&plan).flood::<Tiny>(&plan).is_ok()
        }
        assert!(passes::<Faulty<1, 1>>());
        assert!(!passes::<Faulty<0, 1>>());
        assert!(!passes::<Faulty<2, 1>>());
        assert!(!passes::<Faulty<0, 2>>());
    }

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let times: Vec<_> = (1..=200).map(Duration::from_nanos).collect();
        assert_eq!(percentile(&times, 50), 100.0);
        assert_eq!(percentile(&times, 99), 198.0);
        assert_eq!(percentile(&times[..1], 99), 1.0);
    }
}
