//! The measurements that need only execute, submit and join.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use cpu_time::ProcessTime;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region};

use super::trial::{Trial, check_result, nanos, repeat, warmed};
use crate::plan::{ID_BYTES, Plan};
use crate::pools::Pool;
use crate::tally::Tally;
use crate::work::{Capturing, Compute, Gate, Work};

pub fn flood<P: Pool>(plan: &Plan) -> Result<Vec<f64>> {
    let measurement = match plan.captures {
        ID_BYTES => Trial::flood::<Compute>,
        24 => Trial::flood::<Capturing<3>>,
        32 => Trial::flood::<Capturing<4>>,
        56 => Trial::flood::<Capturing<7>>,
        120 => Trial::flood::<Capturing<15>>,
        248 => Trial::flood::<Capturing<31>>,
        bytes => bail!("no task captures {bytes} bytes"),
    };
    warmed::<P>(plan, measurement)
}

/// By nearest rank.
fn percentile(sorted: &[Duration], percent: usize) -> f64 {
    nanos(sorted[(sorted.len() * percent).div_ceil(100) - 1])
}

impl<P: Pool> Trial<P> {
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

    pub fn mixed_flood(&mut self, plan: &Plan) -> Result<Vec<f64>> {
        let round = repeat(plan.time, || {
            self.pool.execute_mixed(1..plan.tasks + 1);
            self.given.expect(plan.tasks);
            self.drain()
        })?;
        Ok(vec![round / plan.tasks as f64])
    }

    pub fn batch(&mut self, plan: &Plan) -> Result<Vec<f64>> {
        let mut handles = Vec::with_capacity(plan.tasks as usize);
        let round = repeat(plan.time, || {
            handles.extend((1..plan.tasks + 1).map(|id| self.pool.submit::<Compute>(id)));
            self.given.expect(plan.tasks);
            let mut handles = (1..).zip(handles.drain(..));
            handles.try_for_each(|(id, handle)| check_result(id, P::join(handle)))
        })?;
        self.given.settle()?;
        Ok(vec![round / plan.tasks as f64])
    }

    pub fn round_trip(&mut self, plan: &Plan) -> Result<Vec<f64>> {
        let times = self.round_trips(plan)?;
        Ok(vec![percentile(&times, 50), percentile(&times, 99)])
    }

    pub fn round_trip_mean(&mut self, plan: &Plan) -> Result<Vec<f64>> {
        let times = self.round_trips(plan)?;
        let mean = nanos(times.iter().sum()) / times.len() as f64;
        Ok(vec![percentile(&times, 50), mean])
    }

    fn round_trips(&mut self, plan: &Plan) -> Result<Vec<Duration>> {
        self.one_at_a_time(plan, |pool, id| {
            let began = Instant::now();
            let result = pool.call::<Compute>(id);
            (began.elapsed(), result)
        })
    }

    pub fn submit_call(&mut self, plan: &Plan) -> Result<Vec<f64>> {
        let times = self.one_at_a_time(plan, |pool, id| {
            let began = Instant::now();
            let handle = pool.submit::<Compute>(id);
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
                let (time, result) = timed_task(self.pool, id);
                times.push(time);
                check_result(id, result)
            })
        })?;
        self.given.settle()?;
        times.sort_unstable();
        Ok(times)
    }

    pub fn trickle(&mut self, plan: &Plan) -> Result<Vec<f64>> {
        let mut tasks = 0;
        let cpu = ProcessTime::now();
        repeat(plan.time, || {
            let began = Instant::now();
            for id in 1..=plan.tasks {
                self.pool.execute::<Compute>(id);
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

pub fn lifecycle<P: Pool>(plan: &Plan) -> Result<Vec<f64>> {
    let mut given = Tally::recorded();
    let mut round = || {
        let pool = P::build(plan);
        (1..=plan.tasks).for_each(|id| pool.execute::<Compute>(id));
        pool.close();
        given.expect(plan.tasks);
        Ok(())
    };
    repeat(plan.time / 5, &mut round)?;
    let time = repeat(plan.time, round)?;
    given.settle()?;
    Ok(vec![time])
}

pub fn memory<P: Pool>(plan: &Plan) -> Result<Vec<f64>> {
    ensure!(
        INSTRUMENTED_SYSTEM.stats().allocations > 0,
        "this binary does not count allocations; use the one named `counted`"
    );
    let tasks = plan.tasks as f64;

    // From before the pool is built, so that a preallocated queue is counted.
    let heap = Region::new(&INSTRUMENTED_SYSTEM);
    let mut trial = Trial::<P>::new(plan);
    trial.hold_workers(plan)?;
    (1..=plan.tasks).for_each(|id| trial.pool.execute::<Compute>(id));
    let held = heap.change();
    Gate::open();
    trial.given.expect(plan.tasks);
    trial.drain()?;
    let mut measurements =
        vec![(held.bytes_allocated as f64 - held.bytes_deallocated as f64) / tasks];

    let one_round = Plan {
        time: Duration::ZERO,
        ..*plan
    };
    for measurement in [Trial::flood::<Compute>, Trial::batch] {
        let heap = Region::new(&INSTRUMENTED_SYSTEM);
        measurement(&mut trial, &one_round)?;
        let calls = heap.change();
        measurements.push((calls.allocations + calls.reallocations) as f64 / tasks);
    }
    Ok(measurements)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{FLOOD, Variation};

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
            let plan = FLOOD.varied(0.001, Variation::default());
            Trial::<P>::new(&plan).flood::<Compute>(&plan).is_ok()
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
