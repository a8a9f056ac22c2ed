//! Runs the engine's search, with a fork for each execution.
//!
//! Its functions return a plan in each fork. In the process that searches, they do not return.

use std::mem::ManuallyDrop;
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use ctlpool_engine::{End, Execution, Failure, FailureKind, Mode, Plan, Report, Search, Settings};

use super::child::{Ended, Nursery, Silence};
use super::closures::Closures;
use super::describe::NoLines;
use super::progress::EXECUTION;
use super::start::Process;
use crate::job::{Found, Message, OUT_OF_TIME, Verdict, flags};

/// The engine counts work in steps, which stand for this much of ours.
const STEP: u64 = 1_000;
/// A part of a search is worth a process if it has room for this many executions.
const LEAST_PART: u64 = 16;
/// One execution in this many is run twice, to see that the test repeats.
const REPEAT_EVERY: u64 = 64;
const PROGRESS_EVERY: u64 = 64;
/// The seconds for which an execution may take no step. Looking up lines for a report takes a while.
const PATIENCE: [u32; 2] = [5, 120];
const MOST_OUTPUT: u64 = 32 << 10;
const DOES_NOT_REPEAT: &str = "it does not repeat: the same schedule takes other steps";

#[derive(Debug)]
pub struct Outcome {
    /// Or why the program is unchecked.
    pub result: Result<Result<Report, Failure>, String>,
    pub work: u64,
    closures: Closures,
}

struct Searcher {
    process: &'static Process,
    nursery: Nursery,
    is_closure: bool,
    work: u64,
    closures: Closures,
    cause: Option<String>,
}

pub fn of_test(process: &'static Process) -> Plan {
    let mut settings = process.job.settings.clone();
    if replays_a_closure(&settings) {
        settings.mode = Mode::Bytes(Vec::new());
    }
    let Outcome {
        result, closures, ..
    } = match run(process, settings.clone(), false, process.job.is_debugged) {
        Break(plan) => return plan,
        Continue(outcome) => outcome,
    };
    let unchecked = |cause: &str, failure: &Failure| Verdict::Unchecked {
        cause: cause.into(),
        details: Some(failure.to_string()),
    };
    process.finish(match (result, closures.failure) {
        (Err(cause), _) => Verdict::unchecked(cause),
        (Ok(Ok(_)), _) if closures.executions > 0 => Verdict::Ok {
            executions: closures.executions,
            remark: None,
        },
        (Ok(Ok(report)), _) => Verdict::Ok {
            executions: report.executions(),
            remark: remark(&settings, &report),
        },
        // The test has printed the closure's report.
        (Ok(Err(failure)), Some(closure)) if failure.kind() == FailureKind::Panic => {
            Verdict::Failed(Found {
                report: output(process).trim().to_owned(),
                ..Found::from(&closure)
            })
        }
        (Ok(Err(failure)), _) => match failure.kind() {
            FailureKind::Incomplete if failure.executions() == 0 => Verdict::unchecked(OUT_OF_TIME),
            FailureKind::Incomplete => unchecked("the exhaustive search did not finish", &failure),
            _ if !failure.repeats() => unchecked("it failed once, but does not repeat", &failure),
            _ => Verdict::Failed(Found::from(&failure)),
        },
    })
}

pub fn replays_a_closure(settings: &Settings) -> bool {
    let plan = Search::new(settings.clone())
        .next_plan()
        .filter(Plan::is_replay);
    plan.is_some_and(|plan| Execution::new(plan).rules().front_end & flags::CLOSURE != 0)
}

fn remark(settings: &Settings, report: &Report) -> Option<String> {
    let covered = report.to_string().split_once(": ")?.1.to_owned();
    match settings.mode {
        Mode::Exhaustive(_) => Some(covered),
        _ => covered
            .contains("time limit")
            .then(|| "until the time limit".to_owned()),
    }
}

/// Breaks in each fork, and continues once the search is over. Under a debugger there is no fork.
pub fn run(
    process: &'static Process,
    settings: Settings,
    is_closure: bool,
    is_debugged: bool,
) -> ControlFlow<Plan, Outcome> {
    if let Some(plan) = is_debugged
        .then(|| Search::new(settings.clone()).next_plan())
        .flatten()
    {
        return Break(plan);
    }
    let nursery = Nursery::new().unwrap_or_else(|error| {
        process.finish(Verdict::Broken(format!("cannot map memory: {error}")))
    });
    let searcher = Searcher {
        process,
        nursery,
        is_closure,
        work: 0,
        closures: Closures::default(),
        cause: None,
    };
    // A fork would copy every page that it drops something on.
    ManuallyDrop::new(searcher).search(settings)
}

impl Searcher {
    fn search(&mut self, settings: Settings) -> ControlFlow<Plan, Outcome> {
        let mut search = ManuallyDrop::new(Search::new(settings.clone()));
        let mut is_first = true;
        while let Some(plan) = next_plan(&mut search) {
            let is_sampling = settings.mode == Mode::Random && search.is_searching();
            let twin = (is_sampling && search.executions().is_multiple_of(REPEAT_EVERY))
                .then(|| plan.clone());
            let mut ended = self.execute(plan, search.time_left())?;
            let work = (ended.work + EXECUTION + ended.closures.work) / STEP;
            let has_closures = ended.closures.executions > 0 || ended.closures.failure.is_some();
            let is_long = work > settings.budget.steps;
            if let Some(twin) = twin.filter(|_| {
                ended.record.end() == End::Passed
                    && ended.record.has_choices()
                    && !is_long
                    && !has_closures
            }) {
                let again = self.execute(twin, Duration::MAX)?;
                if !again.record.is_like(&ended.record) {
                    ended.cause = again.cause.or(Some(DOES_NOT_REPEAT.into()));
                }
            }
            if ended.cause.is_some() && search.is_searching() {
                self.cause = ended.cause;
                break;
            }

            if std::mem::take(&mut is_first) && settings.partition.0 == 0 && !self.is_closure {
                let is_over = ended.record.end() != End::Passed
                    || !ended.record.has_choices()
                    || has_closures;
                let room = settings.executions.unwrap_or(settings.budget.steps / work) / LEAST_PART;
                let splits = is_sampling && !is_over && !ended.is_exclusive;
                // However many parts there are, part 0 begins with this execution.
                let parts = if splits {
                    room.clamp(1, settings.partition.1)
                } else {
                    1
                };
                search.settings().partition.1 = parts;
                self.process.tell(&Message::Parts(parts));
                if has_closures && is_sampling {
                    search.settings().executions = Some(1);
                }
            }
            self.work += work * STEP;
            ended.record.set_work(work);
            let has_failed_closure = ended.closures.failure.is_some()
                && ended.record.end().failure() == Some(FailureKind::Panic);
            if search.is_searching() {
                self.closures = ended.closures;
            }
            search.learn(ended.record);
            if has_failed_closure {
                break;
            } else if search.is_searching() && search.executions().is_multiple_of(PROGRESS_EVERY) {
                self.process.tell(&Message::Progress(PROGRESS_EVERY));
            }
        }
        let [before, after] = &self.process.job.replay;
        let replay = |schedule: &str| {
            format!("Replay it, or add --gdb to debug it:\n  {before} {schedule} {after}")
                .trim_end()
                .to_owned()
        };
        let result = self
            .cause
            .take()
            .map_or_else(|| Ok(search.verdict(&replay)), Err);
        Continue(Outcome {
            result,
            work: self.work,
            closures: std::mem::take(&mut self.closures),
        })
    }

    fn execute(&self, plan: Plan, time_left: Duration) -> ControlFlow<Plan, Ended> {
        let process = self.process;
        // A search of a closure adds to the output of the test that runs it.
        let start = match self.is_closure {
            true => output_size(process),
            false => process.output.set_len(0).map_or(0, |()| 0),
        };
        // Without a limit of the user's, an execution's work is limited instead.
        let is_timed = process.job.settings.time_limit.is_some() && !plan.wants_report();
        let time_left = if is_timed { time_left } else { Duration::MAX };
        let mut ended = match self
            .nursery
            .fork(PATIENCE[usize::from(plan.wants_report())], time_left)
        {
            Ok(None) => return Break(plan),
            Ok(Some(Ok(ended))) => ended,
            Ok(Some(Err(silence))) => unanswered(plan, silence),
            Err(error) => process.finish(Verdict::Broken(format!("cannot fork: {error}"))),
        };
        if ended.record.end().failure().is_some() {
            let text = output_from(process, start);
            let lines: Vec<String> = text
                .trim_matches('\n')
                .lines()
                .map(|line| format!("  {line}").trim_end().to_owned())
                .collect();
            if !lines.is_empty() {
                ended
                    .record
                    .append(&format!("output:\n{}", lines.join("\n")));
            }
        }
        if self.is_closure {
            process.output.set_len(start).ok();
        }
        Continue(ended)
    }
}

/// Gives each round of a random search its own random numbers, and so its own order in a `HashMap`.
/// Every third round favours preemptions in dependencies as well as in the user's code.
fn next_plan(search: &mut Search) -> Option<Plan> {
    const ROUND: u64 = 16;
    let rounds = search.executions() / ROUND;
    let Settings {
        mode,
        seed,
        partition,
        rules,
        ..
    } = search.settings();
    let round = if *mode == Mode::Random {
        rounds * partition.1 + partition.0
    } else {
        0
    };
    let seed = seed.unwrap_or(0).wrapping_add(round) % 4096;
    let near = flags::NEAR_DEPENDENCIES * u64::from(round % 3 == 1);
    rules.front_end = (rules.front_end % flags::NEAR_DEPENDENCIES) | near | seed << flags::BITS;
    search.next_plan()
}

fn unanswered(plan: Plan, silence: Silence) -> Ended {
    let cause = match silence {
        Silence::Late => None,
        Silence::Stuck => Some(format!(
            "it waits or computes for {} s in code that is not instrumented",
            PATIENCE[0]
        )),
        Silence::Died => Some("its process is killed or replaced".to_owned()),
    };
    Ended {
        record: Execution::new(plan).record(&NoLines),
        work: 0,
        cause,
        is_exclusive: false,
        closures: Closures::default(),
    }
}

fn output_size(process: &Process) -> u64 {
    process.output.metadata().map_or(0, |file| file.len())
}

/// What the latest execution printed.
pub fn output(process: &Process) -> String {
    output_from(process, 0)
}

fn output_from(process: &Process, start: u64) -> String {
    let end = output_size(process);
    let from = start.max(end.saturating_sub(MOST_OUTPUT));
    let mut bytes = vec![0; end.saturating_sub(from) as usize];
    process.output.read_exact_at(&mut bytes, from).ok();
    let text = String::from_utf8_lossy(&bytes);
    let lines = text
        .lines()
        .filter(|line| !line.starts_with("note: run with `RUST_BACKTRACE"));
    let omitted = (from > start).then(|| format!("({} earlier bytes)", from - start));
    omitted
        .into_iter()
        .chain(lines.map(str::to_owned))
        .collect::<Vec<_>>()
        .join("\n")
}
