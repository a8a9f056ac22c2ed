//! The core's machines on the minimal host, under seeded random schedules of more threads than
//! loom can hold.

#[path = "core_host/altered.rs"]
mod altered;
#[path = "core_host/minimal.rs"]
mod minimal;
#[path = "core_host/race.rs"]
mod race;

mod sys {
    pub use shuttle::sync::{Condvar, Mutex, MutexGuard};
    pub use shuttle::thread;
}

use ctlpool_core::{Growth, Policy, Shutdown, Sizes};
use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::RandomScheduler;
use shuttle::{Config, FailurePersistence, Runner};

use altered::Alteration::{self, *};
use race::Race;

const SEED: u64 = 1;
const SCHEDULES: usize = 10_000;

/// The choice is part of the schedule, so a failure replays with it.
fn any<T: Copy>(choices: &[T]) -> T {
    choices[thread_rng().gen_range(0..choices.len())]
}

fn any_sizes(growth: Growth) -> Sizes {
    let (core, max) = any(&[(0, 1), (1, 1), (0, 2), (1, 3), (2, 2)]);
    let sizes = Sizes::new(core, max).unwrap().with_growth(growth);
    sizes.with_core_timeout(any(&[false, true]))
}

fn any_race(alterations: &[Alteration]) -> Race {
    let growth = any(&[Growth::QueueFirst, Growth::ThreadsFirst]);
    Race {
        sizes: any_sizes(growth),
        capacity: any(&[0, 1, usize::MAX]),
        times_out: any(&[false, true]),
        policy: any(&[Policy::Refuse, Policy::Block]),
        submitters: any(&[2, 4]),
        refusals: any(&[0, 0, 1, 3]),
        resize: any(&[None, Some(any_sizes(growth))]),
        shutdown: any(&[None, None, Some(Shutdown::GRACEFUL), Some(Shutdown::NOW)]),
        alteration: any(alterations),
        ..Race::plain()
    }
}

fn sample(alterations: &'static [Alteration]) {
    let mut config = Config::new();
    config.failure_persistence = FailurePersistence::Print;
    let scheduler = RandomScheduler::new_from_seed(SEED, SCHEDULES);
    let schedules = Runner::new(scheduler, config).run(|| any_race(alterations).run());
    assert_eq!(schedules, SCHEDULES);
}

#[test]
fn every_task_has_one_fate_and_the_pool_terminates() {
    sample(&[Unaltered, Spurious, EagerAnnounce]);
}

#[test]
#[should_panic(expected = "a task was lost")]
fn finds_a_dropped_task() {
    sample(&[DrainDropsTask]);
}

#[test]
#[should_panic(expected = "deadlock")]
fn finds_a_lost_wake_up() {
    sample(&[SilentPush]);
}
