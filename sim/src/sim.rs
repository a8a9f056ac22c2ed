//! The settings of a search, and its verdict.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::failure::{Failure, FailureKind};
use crate::report;
use crate::runtime::{Batch, Limits, Outcome, Program, Rules, Stop};
use crate::search::{Bytes, Exhaustive, Random, Schedule, Script, Strategy, shrink};

/// A default random search ends at this many executions, or at [`DEFAULT_STEPS`] in all. Counting
/// work, not time, makes it the same search on every machine.
const DEFAULT_EXECUTIONS: u64 = 4_000;
const DEFAULT_STEPS: u64 = 200_000;
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

/// Runs `program` under [`Sim::new`]'s schedules.
///
/// # Panics
///
/// With the report, if an execution fails.
#[track_caller]
pub fn check(program: impl Fn() + Send + Sync + 'static) {
    Sim::new().check(program);
}

#[derive(Clone, Debug)]
enum Mode {
    Random,
    Exhaustive(usize),
    Replay(String),
    Bytes(Vec<u8>),
}

/// A search of a program's schedules.
///
/// Of [`exhaustive`](Self::exhaustive), [`replay`](Self::replay) and [`bytes`](Self::bytes), the
/// last one called holds.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sim {
    mode: Mode,
    executions: Option<u64>,
    seed: u64,
    time_limit: Option<Duration>,
    stack_size: usize,
    rules: Rules,
}

impl Default for Sim {
    fn default() -> Self {
        Self::new()
    }
}

impl Sim {
    /// Random and PCT schedules from seed 0: 4,000 of them, or fewer if they are long.
    pub fn new() -> Self {
        Self {
            mode: Mode::Random,
            executions: None,
            seed: 0,
            time_limit: None,
            // Unoptimised frames are large, and pages that are never touched cost nothing.
            stack_size: 8 << 20,
            rules: Rules::default(),
        }
    }

    /// How many executions a random search runs, and an exhaustive one may run.
    pub fn executions(mut self, executions: u64) -> Self {
        self.executions = Some(executions);
        self
    }

    /// Which schedules a random search runs.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Runs every schedule that switches away from a thread which could go on at most `preemptions`
    /// times. Most bugs need no more than two.
    pub fn exhaustive(mut self, preemptions: usize) -> Self {
        self.mode = Mode::Exhaustive(preemptions);
        self
    }

    /// Lets each execution refuse up to `count` of the pools' threads. The default is 0.
    pub fn spawn_failures(mut self, count: usize) -> Self {
        self.rules.spawn_failures = count as u64;
        self
    }

    /// Lets up to `count` waits on a [`Condvar`](crate::sync::Condvar) or in
    /// [`park`](crate::thread::park) return for no reason in each execution. The default is 0.
    pub fn spurious_wakeups(mut self, count: usize) -> Self {
        self.rules.spurious_wakeups = count as u64;
        self
    }

    /// How much real time the search may take. The default is a minute, or no limit if
    /// [`executions`](Self::executions) is set.
    ///
    /// A random search then passes with the executions that it has run, and an exhaustive one is
    /// [`FailureKind::Incomplete`].
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// After how many steps an execution is a [`FailureKind::Livelock`]. The default is 500,000.
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.rules.step_limit = Some(steps);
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
        self.mode = Mode::Replay(schedule.trim().to_owned());
        self
    }

    /// Runs one execution, in which a fuzzer's `bytes` make the choices. Any bytes are valid.
    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.mode = Mode::Bytes(bytes.to_vec());
        self
    }

    /// As [`run`](Self::run), for a test.
    ///
    /// # Panics
    ///
    /// With the report, if the search does not pass.
    #[track_caller]
    pub fn check(&self, program: impl Fn() + Send + Sync + 'static) -> Report {
        match self.run(program) {
            Ok(report) => report,
            Err(failure) => panic!("{failure}"),
        }
    }

    /// Runs `program` once for each schedule, until one fails.
    pub fn run(&self, program: impl Fn() + Send + Sync + 'static) -> Result<Report, Failure> {
        let batch = self.batch(Arc::new(program));
        match &self.mode {
            Mode::Random => self.search(batch, Box::new(Random::new(self.seed))),
            Mode::Exhaustive(bound) => self.search(batch, Box::new(Exhaustive::new(*bound))),
            Mode::Bytes(bytes) => self.search(batch, Box::new(Bytes::new(bytes.clone()))),
            Mode::Replay(text) => replay(batch, text),
        }
    }

    fn batch(&self, program: Program) -> Batch {
        let limits = match (&self.mode, self.executions) {
            (Mode::Replay(_) | Mode::Bytes(_), _) | (Mode::Exhaustive(_), None) => Limits::NONE,
            (Mode::Random | Mode::Exhaustive(_), Some(executions)) => Limits {
                executions,
                ..Limits::NONE
            },
            (Mode::Random, None) => Limits {
                executions: DEFAULT_EXECUTIONS,
                steps: DEFAULT_STEPS,
                ..Limits::NONE
            },
        };
        let default_time = self.executions.is_none().then_some(DEFAULT_TIME_LIMIT);
        Batch {
            program,
            rules: self.rules,
            limits: limits.within(self.time_limit.or(default_time).unwrap_or(Duration::MAX)),
            stack_size: self.stack_size,
            prints_panics: false,
            before_abort: |execution, number| {
                eprintln!("{}", report::failure(execution, number, true));
            },
        }
    }

    fn search(&self, batch: Batch, strategy: Box<dyn Strategy>) -> Result<Report, Failure> {
        let Outcome {
            executions, stop, ..
        } = batch.run(strategy);
        let bound = match self.mode {
            Mode::Exhaustive(bound) => Some(bound),
            Mode::Random | Mode::Replay(_) | Mode::Bytes(_) => None,
        };
        match stop {
            Stop::Failed(found) if matches!(self.mode, Mode::Bytes(_)) => {
                Err(report::failure(&found, executions, true))
            }
            Stop::Failed(found) => {
                let (smallest, repeats) = shrink(&batch, *found);
                Err(report::failure(&smallest, executions, repeats))
            }
            Stop::Done(_) => Ok(Report { executions, bound }),
            Stop::Limit if bound.is_none() && executions > 0 => Ok(Report { executions, bound }),
            Stop::Limit => Err(report::out_of_budget(executions, bound)),
            Stop::Diverged => Err(report::not_deterministic(executions)),
        }
    }
}

fn replay(mut batch: Batch, text: &str) -> Result<Report, Failure> {
    let stale = |executions, why: &str| Failure {
        kind: FailureKind::StaleSchedule,
        schedule: text.to_owned(),
        report: format!("stale schedule: {text:?} {why}"),
        panic_message: None,
        executions,
    };
    let Some(schedule) = Schedule::parse(text) else {
        return Err(stale(0, "is not a schedule that this version prints."));
    };
    batch.rules = schedule.rules;
    batch.prints_panics = true;
    batch.limits.steps_each = schedule.path.steps;
    let changed = "no longer fits: the program takes other steps than it did. Search again.";
    match batch.run(Box::new(Script::new(&schedule.turns))).stop {
        Stop::Failed(found) if found.path == schedule.path => Err(report::failure(&found, 1, true)),
        Stop::Failed(found) => {
            let other = report::failure(&found, 1, true);
            Err(stale(
                1,
                &format!("{changed}\n\nThe execution failed all the same.\n\n{other}"),
            ))
        }
        Stop::Done(path) if path == schedule.path => Ok(Report {
            executions: 1,
            bound: None,
        }),
        Stop::Limit if batch.limits.is_out_of_time() => Err(report::out_of_budget(0, None)),
        Stop::Done(_) | Stop::Limit | Stop::Diverged => Err(stale(1, changed)),
    }
}

/// A search in which no execution failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    executions: u64,
    /// The preemptions within which every schedule ran.
    bound: Option<usize>,
}

impl Report {
    /// How many executions ran.
    pub fn executions(&self) -> u64 {
        self.executions
    }

    /// Whether every schedule within the bound of [`Sim::exhaustive`] ran.
    pub fn is_exhaustive(&self) -> bool {
        self.bound.is_some()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} passed: ",
            report::count(self.executions, "execution")
        )?;
        match self.bound {
            Some(bound) => {
                let preemptions = report::count(bound as u64, "preemption");
                write!(f, "every schedule within {preemptions}")
            }
            None => f.write_str("a sample of the schedules, not all of them"),
        }
    }
}
