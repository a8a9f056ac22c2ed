//! The settings of a search, and its verdict.

use std::sync::Arc;
use std::time::Duration;

use ctlpool_engine::{Failure, Mode, Report, Settings};

use crate::runtime;

/// Runs `program` under [`Sim::new`]'s schedules, and prints what a pass covered.
///
/// # Panics
///
/// With the report, if an execution fails.
#[track_caller]
pub fn check(program: impl Fn() + Send + Sync + 'static) {
    Sim::new().check(program);
}

/// A search of a program's schedules.
///
/// Of [`exhaustive`](Self::exhaustive), [`replay`](Self::replay) and [`bytes`](Self::bytes), the
/// last one called holds. `CTLPOOL_SEED`, `CTLPOOL_EXECUTIONS` and `CTLPOOL_REPLAY` set what the test
/// itself does not.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sim {
    settings: Settings,
    stack_size: usize,
}

impl Default for Sim {
    fn default() -> Self {
        Self::new()
    }
}

impl Sim {
    /// Random schedules from seed 0: 10,000 of them, or as few as 300 if they are long.
    pub fn new() -> Self {
        Self {
            settings: Settings::default(),
            // Unoptimised frames are large, and pages that are never touched cost nothing.
            stack_size: 8 << 20,
        }
    }

    /// How many executions a random search runs, and an exhaustive one may run.
    pub fn executions(mut self, executions: u64) -> Self {
        self.settings.executions = Some(executions);
        self
    }

    /// Which schedules a random search runs.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = Some(seed);
        self
    }

    /// Runs every schedule that switches away from a thread which could go on at most `preemptions`
    /// times. Most bugs need no more than two.
    pub fn exhaustive(mut self, preemptions: usize) -> Self {
        self.settings.mode = Mode::Exhaustive(preemptions);
        self
    }

    /// Whether an exhaustive search skips schedules that only reorder steps on different objects. The
    /// default is true. Turn it off if threads also share memory that is not simulated, such as a log
    /// behind std's `Mutex`, and its order matters.
    pub fn reduction(mut self, reduces: bool) -> Self {
        self.settings.reduces = reduces;
        self
    }

    /// For how long, in all, an execution may hold up threads that are ready, so that timeouts and
    /// sleeps no longer than that race with work. The default is 1 ms, and zero turns it off.
    pub fn stalls(mut self, duration: Duration) -> Self {
        self.settings.rules.stalls = duration;
        self
    }

    /// Lets each execution refuse up to `count` of the pools' threads. The default is 0.
    pub fn spawn_failures(mut self, count: usize) -> Self {
        self.settings.rules.spawn_failures = count as u64;
        self
    }

    /// Lets up to `count` waits on a [`Condvar`](crate::sync::Condvar) or in
    /// [`park`](crate::thread::park) return for no reason in each execution. The default is 0.
    pub fn spurious_wakeups(mut self, count: usize) -> Self {
        self.settings.rules.spurious_wakeups = count as u64;
        self
    }

    /// How much real time the search may take. The default is a minute, or no limit if
    /// [`executions`](Self::executions) is set.
    ///
    /// A random search then passes with the executions that it has run, and an exhaustive one is
    /// [`Incomplete`](crate::FailureKind::Incomplete).
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.settings.time_limit = Some(limit);
        self
    }

    /// After how many steps an execution is a [`Livelock`](crate::FailureKind::Livelock). The default
    /// is 500,000.
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.settings.rules.step_limit = steps;
        self
    }

    /// The stack of each simulated thread, in bytes. The default is 8 MiB, and the least 256 KiB.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = bytes.max(256 << 10);
        self
    }

    /// Runs the one execution that [`Failure::schedule`] names, with the faults and the step limit
    /// that it had. Its panics are printed as usual, with a backtrace if `RUST_BACKTRACE` is set.
    pub fn replay(mut self, schedule: &str) -> Self {
        self.settings.mode = Mode::Replay(schedule.trim().to_owned());
        self
    }

    /// Runs one execution, in which a fuzzer's `bytes` make the choices. Any bytes are valid.
    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.settings.mode = Mode::Bytes(bytes.to_vec());
        self
    }

    /// As [`run`](Self::run), for a test. A pass prints a line that says what it covered, unless it
    /// ran a fuzzer's bytes.
    ///
    /// # Panics
    ///
    /// With the report, if the search does not pass.
    #[track_caller]
    pub fn check(&self, program: impl Fn() + Send + Sync + 'static) -> Report {
        let report = match self.run(program) {
            Ok(report) => report,
            Err(failure) => panic!("{failure}"),
        };
        if !matches!(self.settings.mode, Mode::Bytes(_)) && !cfg!(ctlpool) {
            eprintln!("ctlpool-sim: {report}. std's own atomics, locks and `Arc` were not seen.");
        }
        report
    }

    /// Runs `program` once for each schedule, until one fails.
    ///
    /// # Panics
    ///
    /// If one of the environment variables has a value that cannot be read.
    #[track_caller]
    pub fn run(&self, program: impl Fn() + Send + Sync + 'static) -> Result<Report, Failure> {
        let settings = match self.settings.clone().with_environment() {
            Ok(settings) => settings,
            Err(complaint) => panic!("{complaint}"),
        };
        #[cfg(ctlpool)]
        if let Some(result) = crate::native::search(&settings, self.stack_size, &program) {
            return result;
        }
        runtime::search(settings, self.stack_size, Arc::new(program))
    }
}
