//! Runs cases on simulated threads, and turns what the simulator finds into violations.

use std::fmt;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};

use ctlpool_sim::{Failure, FailureKind, Sim, control};

use super::case::{Case, Schedules};
use super::cases;
use super::clause::{Clause, Violation};
use super::fuzz::{self, CALL_BYTES};
use super::settings::Kit;
use super::trial::{Trial, Verdict};

/// What [`Kit::explore`] ran without finding a violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explored {
    /// Races between calls to the host.
    pub races: usize,
    /// Lives of a whole pool.
    pub pools: usize,
    /// Every schedule of each race within so many preemptions ran.
    pub race_preemptions: usize,
    /// Every schedule of each pool within so many preemptions ran.
    pub pool_preemptions: usize,
    /// Schedules in all, with those of the fixed sequences.
    pub executions: u64,
    /// False under `cargo ctlpool test`, where a sample of each race's and pool's schedules runs.
    pub is_exhaustive: bool,
}

/// Under `cargo ctlpool test` the kit's own locks are steps too, and an exhaustive search would take
/// hours. A race or a pool then gets this many random schedules for each preemption of its bound.
const SAMPLES: u64 = 48;

impl fmt::Display for Explored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_exhaustive {
            let Self {
                executions,
                races,
                pools,
                ..
            } = self;
            return write!(
                f,
                "{executions} executions passed: a sample of the schedules of {races} races and {pools} whole pools"
            );
        }
        write!(
            f,
            "{} executions passed: every schedule of {} races within {} preemptions, and of {} \
             whole pools within {}",
            self.executions, self.races, self.race_preemptions, self.pools, self.pool_preemptions
        )
    }
}

impl Kit {
    /// Runs the fixed sequences of [`check`](Self::check), then races between the host's calls, and
    /// then whole pools, under every schedule within the [bound](Self::preemptions). The same host
    /// always gets the same verdict.
    ///
    /// The host must take its locks, atomics, threads and clock from [`ctlpool_sim`], and `make` must
    /// create all of them anew. A host that waits on anything else gets a violation that is not
    /// [conclusive](Violation::is_conclusive). Under `cargo ctlpool test` it may use std's own.
    pub fn explore(&self) -> Result<Explored, Violation> {
        let mut explored = Explored {
            races: 0,
            pools: 0,
            race_preemptions: self.preemptions,
            pool_preemptions: self.preemptions.saturating_sub(1),
            executions: 0,
            is_exhaustive: !control::FORKS,
        };
        let cases = cases::on_simulated_threads().enumerate();
        for (number, case) in cases.filter(|(_, case)| self.checks_all(&case.needs)) {
            // With a number of executions the simulator sets no time limit, which would make the
            // verdict depend on the machine's load.
            let sim = simulator().executions(u64::MAX);
            let within = |preemptions: usize| match control::FORKS {
                true => sim
                    .clone()
                    .executions(SAMPLES * (preemptions as u64).max(1))
                    .seed(number as u64),
                false => sim.clone().exhaustive(preemptions),
            };
            let (sim, tally) = match case.schedules {
                Schedules::Sample(executions) => (sim.clone().executions(executions), None),
                Schedules::Race => (within(self.preemptions), Some(&mut explored.races)),
                Schedules::WholePool => {
                    (within(explored.pool_preemptions), Some(&mut explored.pools))
                }
            };
            if let Some(executions) = self.simulate(&sim, &case, &number.to_string())? {
                explored.executions += executions;
                tally.into_iter().for_each(|tally| *tally += 1);
            }
        }
        Ok(explored)
    }

    /// Makes one run, on a host as for [`explore`](Self::explore). The first 24 bytes choose a race,
    /// a whole pool or a sequence of calls, and the rest the schedule, with no bound on preemptions.
    /// Any bytes are valid.
    pub fn fuzz(&self, bytes: &[u8]) -> Result<(), Violation> {
        let (calls, schedule) = bytes.split_at(bytes.len().min(CALL_BYTES));
        let case = fuzz::case(calls);
        if self.checks_all(&case.needs) {
            let name = String::from_iter(calls.iter().map(|byte| format!("{byte:02x}")));
            let sim = simulator().spurious_wakeups(1).bytes(schedule);
            self.simulate(&sim, &case, &format!("x{name}"))?;
        }
        Ok(())
    }

    /// Makes the one run that a [`Violation::schedule`] names, for a debugger or for print
    /// statements. It does not pass a host that now takes other steps: explore that one again.
    pub fn replay(&self, schedule: &str) -> Result<(), Violation> {
        let named = schedule.trim().split_once('/');
        let Some((case, (name, turns))) = named.and_then(|it| Some((case_named(it.0)?, it))) else {
            let evidence = format!("{schedule:?} is not a schedule that this kit prints");
            return Err(Violation {
                is_conclusive: false,
                ..Clause::OneInstant.broken(evidence)
            });
        };
        self.simulate(&Sim::new().replay(turns), &case, name)
            .map(drop)
    }

    /// The number of executions, or `None` if the host got stuck on a waived clause.
    fn simulate(&self, sim: &Sim, case: &Case, name: &str) -> Verdict<Option<u64>> {
        let mut run = Run::new(self, sim, case);
        let failure = match run.result {
            Ok(executions) => return Ok(Some(executions)),
            Err(ref failure) => failure.clone(),
        };
        let is_conclusive = matches!(
            failure.kind(),
            FailureKind::Panic
                | FailureKind::Deadlock
                | FailureKind::Livelock
                | FailureKind::Crash
                | FailureKind::DataRace
                | FailureKind::UseAfterFree
        );
        // The simulator has since tried shorter schedules, so the last run need not be this one.
        if is_conclusive && run.executions > 1 {
            run = Run::new(self, &Sim::new().replay(failure.schedule()), case);
        }
        let violation = Violation {
            schedule: is_conclusive.then(|| format!("{name}/{}", failure.schedule())),
            is_conclusive,
            ..run.violation(&failure)
        };
        self.excuse(Err(violation)).map(|()| None)
    }
}

/// The kit judges exact times, and the order of calls in a history that is not simulated.
fn simulator() -> Sim {
    Sim::new()
        .stalls(std::time::Duration::ZERO)
        .reduction(false)
}

fn case_named(name: &str) -> Option<Case> {
    let Some(digits) = name.strip_prefix('x') else {
        return cases::on_simulated_threads().nth(name.parse().ok()?);
    };
    let byte = |index| u8::from_str_radix(digits.get(index..index + 2)?, 16).ok();
    let bytes: Option<Vec<u8>> = (0..digits.len()).step_by(2).map(byte).collect();
    Some(fuzz::case(&bytes?))
}

/// One call of the simulator, and what the kit knows of its last execution.
struct Run {
    result: Result<u64, Failure>,
    executions: u64,
    trial: Arc<Trial>,
    found: Option<Violation>,
}

impl Run {
    fn new(kit: &Kit, sim: &Sim, case: &Case) -> Self {
        let trial = Arc::new(Trial::new(kit));
        let last = Arc::new(Mutex::new((0, None)));
        let (case, runner, notes) = (case.clone(), Arc::clone(&trial), Arc::clone(&last));
        let result = sim.run(move || {
            let mut note = notes.lock().unwrap();
            *note = (note.0 + 1, None);
            drop(note);
            let Err(violation) = (case.run)(&runner) else {
                return;
            };
            let Err(violation) = runner.kit.excuse(Err(violation)) else {
                control::stop();
            };
            control::note(|| violation.to_note(true));
            notes.lock().unwrap().1 = Some(violation);
            // Unlike `panic!`, this prints nothing on a replay.
            resume_unwind(Box::new("the host breaks the contract"));
        });
        let (executions, found) = last.lock().unwrap().clone();
        Self {
            result: result.map(|report| report.executions()),
            executions,
            trial,
            found,
        }
    }

    fn violation(self, failure: &Failure) -> Violation {
        let mut found = self.found;
        match failure
            .panic_message()
            .filter(|_| control::FORKS)
            .and_then(Violation::from_note)
        {
            Some((violation, true)) => found = Some(violation),
            Some((awaited, false)) => self.trial.awaiting(awaited.clause, awaited.evidence),
            None => {}
        }
        let what = match (failure.kind(), found) {
            (FailureKind::Panic, Some(violation)) => return violation,
            (FailureKind::Panic, None) => "panicked",
            (FailureKind::Deadlock | FailureKind::Livelock, _) => "got stuck",
            (FailureKind::Crash | FailureKind::DataRace | FailureKind::UseAfterFree, _) => {
                "went wrong in memory or crashed"
            }
            _ => "could not be simulated",
        };
        let mut violation = self.trial.failure(what);
        violation.evidence += &format!("\n{failure}");
        violation
    }
}
