//! Runs one search, in a process that ends with it.

use std::process::exit;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use clap::ValueEnum;
use cpu_time::ProcessTime;
use ctlpool_sim::Sim;
use shuttle::scheduler::{
    DfsScheduler, PctScheduler, RandomScheduler, Scheduler, UrwRandomScheduler,
};

/// What each of shuttle's random schedulers may run.
const SHUTTLE_EXECUTIONS: usize = 4_000;
const PCT_DEPTH: usize = 3;

const MOST_TIME: Duration = Duration::from_secs(10);

static EXECUTIONS: AtomicU64 = AtomicU64::new(0);

macro_rules! compiled_for {
    ($($module:ident: $checker:ident),*) => {$(
        #[path = "."]
        #[allow(clippy::duplicate_mod)]
        pub mod $module {
            use $checker::{sync, thread};
            pub mod programs;
        }
    )*};
}
compiled_for!(on_sim: ctlpool_sim, on_shuttle: shuttle, on_loom: loom);

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Tool {
    Sim,
    SimAll,
    SimTwo,
    Random,
    Pct,
    Urw,
    Dfs,
    Loom,
    LoomTwo,
}

/// Prints the verdict, the executions and the seconds of CPU time.
fn finish(verdict: &str, executions: u64) -> ! {
    println!(
        "{verdict} {executions} {}",
        ProcessTime::now().as_duration().as_secs_f64()
    );
    exit(0)
}

pub fn search(tool: Tool, program: usize, buggy: bool, seed: u64, most: u64) -> ! {
    let counted = |programs: &[crate::Program]| {
        let run = programs[program].run;
        move || {
            let done = EXECUTIONS.fetch_add(1, Relaxed);
            if done == most
                || (done.is_multiple_of(64) && ProcessTime::now().as_duration() > MOST_TIME)
            {
                finish("cut", done);
            }
            run(buggy);
        }
    };
    let sim = |sim: Sim| {
        if let Err(failure) = sim
            .time_limit(Duration::MAX)
            .run(counted(on_sim::programs::ALL))
        {
            finish("failed", failure.executions());
        }
    };
    // The peers report by panicking, and may abort while they unwind.
    let stop_at_a_panic =
        || std::panic::set_hook(Box::new(|_| finish("failed", EXECUTIONS.load(Relaxed))));
    let shuttle = |scheduler: Box<dyn Scheduler + Send>| {
        stop_at_a_panic();
        let mut config = shuttle::Config::new();
        config.failure_persistence = shuttle::FailurePersistence::None;
        shuttle::Runner::new(scheduler, config).run(counted(on_shuttle::programs::ALL));
    };
    let loom = |preemption_bound| {
        stop_at_a_panic();
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = preemption_bound;
        builder.check(counted(on_loom::programs::ALL));
    };
    match tool {
        Tool::Sim => sim(Sim::new().seed(seed)),
        Tool::SimAll => sim(Sim::new().exhaustive(usize::MAX)),
        Tool::SimTwo => sim(Sim::new().exhaustive(2)),
        Tool::Random => shuttle(Box::new(RandomScheduler::new_from_seed(
            seed,
            SHUTTLE_EXECUTIONS,
        ))),
        Tool::Pct => shuttle(Box::new(PctScheduler::new_from_seed(
            seed,
            PCT_DEPTH,
            SHUTTLE_EXECUTIONS,
        ))),
        Tool::Urw => shuttle(Box::new(UrwRandomScheduler::new_from_seed(
            seed,
            SHUTTLE_EXECUTIONS,
        ))),
        Tool::Dfs => shuttle(Box::new(DfsScheduler::new(None, false))),
        Tool::Loom => loom(None),
        Tool::LoomTwo => loom(Some(2)),
    }
    finish("passed", EXECUTIONS.load(Relaxed))
}
