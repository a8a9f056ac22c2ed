//! Runs the tests' searches on all cores.
//!
//! A search is split in parts, each a process. Its verdict is that of the first part that is not ok,
//! so it does not depend on which part is quickest.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::process::Child;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ctlpool_engine::{Mode, Settings};
use tempfile::NamedTempFile;

use super::suite::Suite;
use crate::job::{self, Message, Verdict};

/// The parts of a search that is given no size. It is fixed, because each has a share of the work,
/// and every machine must run the same schedules.
const PARTS: u64 = 8;

/// A test, and a part of its search.
type Part = (usize, u64);

/// Hears of the searches. Tests end in their order in the suite.
pub trait Listener {
    fn progress(&mut self, _test: usize, _executions: u64) {}
    /// An ignored test has no verdict.
    fn verdict(&mut self, suite: &Suite, test: usize, verdict: Option<Verdict>, time: Duration);
}

#[derive(Default)]
struct Search {
    /// Known once part 0 has run an execution.
    parts: Option<u64>,
    verdicts: BTreeMap<u64, Verdict>,
    began: Option<Instant>,
    time: Duration,
}

struct Process {
    child: Child,
    core: usize,
    _job: NamedTempFile,
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

struct Queue<'a> {
    suite: &'a Suite,
    settings: &'a Settings,
    jobs: usize,
    searches: Vec<Search>,
    waiting: std::collections::BTreeSet<Part>,
    running: BTreeMap<Part, Process>,
    messages: Sender<(Part, Message)>,
}

pub fn run(
    suite: &Suite,
    settings: &Settings,
    jobs: usize,
    listener: &mut dyn Listener,
) -> Result<()> {
    let (messages, inbox) = mpsc::channel();
    let tests = 0..suite.tests.len();
    let searches = tests.clone().map(|_| Search::default()).collect();
    let waiting = tests
        .clone()
        .filter(|&test| !suite.tests[test].is_ignored)
        .map(|test| (test, 0))
        .collect();
    let mut queue = Queue {
        suite,
        settings,
        jobs,
        searches,
        waiting,
        running: BTreeMap::new(),
        messages,
    };
    for test in tests {
        while queue
            .waiting
            .iter()
            .chain(queue.running.keys())
            .any(|part| part.0 == test)
        {
            queue.start_parts()?;
            if !queue.running.is_empty() {
                match inbox.recv()? {
                    (part, _) if !queue.running.contains_key(&part) => {}
                    (part, Message::Progress(executions)) => listener.progress(part.0, executions),
                    (part, Message::Parts(parts)) => queue.split(part.0, parts),
                    (part, Message::Verdict(verdict)) => queue.end_part(part, verdict)?,
                }
            }
        }
        let search = std::mem::take(&mut queue.searches[test]);
        listener.verdict(
            suite,
            test,
            search.verdicts.into_values().reduce(merge),
            search.time,
        );
    }
    Ok(())
}

impl Queue<'_> {
    fn start_parts(&mut self) -> Result<()> {
        while self.running.len() < self.jobs
            && let Some(part @ (test, number)) = self.waiting.pop_first()
        {
            let search = &mut self.searches[test];
            let mut settings = self.settings.clone();
            // With a number of executions the parts are long, so they must all run at once.
            let most_parts = settings.executions.map_or(PARTS, |_| {
                (self.jobs / self.suite.tests.len()).max(1) as u64
            });
            settings.partition = (number, search.parts.unwrap_or(most_parts));
            let elapsed = search.began.get_or_insert_with(Instant::now).elapsed();
            if let Some(limit) = settings.time_limit.as_mut().filter(|_| number > 0) {
                let Some(left) = limit.checked_sub(elapsed) else {
                    continue;
                };
                *limit = left;
            }

            let core = (0..)
                .find(|&core| self.running.values().all(|process| process.core != core))
                .unwrap_or(0);
            let (mut command, job) = self.suite.command(&self.suite.tests[test], settings, &[])?;
            command.env(job::CORE, (std::process::id() as usize + core).to_string());
            let mut child = command
                .spawn()
                .with_context(|| format!("cannot run {}", command.get_program().display()))?;
            let (mut pipe, messages) = (
                BufReader::new(child.stdout.take().context("it has a pipe")?),
                self.messages.clone(),
            );
            thread::spawn(move || {
                while let Ok(message) = job::receive(&mut pipe) {
                    messages.send((part, message)).ok();
                }
                messages
                    .send((
                        part,
                        Message::Verdict(Verdict::unchecked(
                            "its process ends before the search does",
                        )),
                    ))
                    .ok();
            });
            self.running.insert(
                part,
                Process {
                    child,
                    core,
                    _job: job,
                },
            );
        }
        Ok(())
    }

    fn split(&mut self, test: usize, parts: u64) {
        self.searches[test].parts = Some(parts);
        self.waiting.extend((1..parts).map(|number| (test, number)));
    }

    fn end_part(&mut self, (test, number): Part, verdict: Verdict) -> Result<()> {
        self.running.remove(&(test, number));
        if let Verdict::Broken(why) = verdict {
            bail!("cannot check {}: {why}", self.suite.tests[test].name);
        }
        let search = &mut self.searches[test];
        search.time = search
            .began
            .map(|began| began.elapsed())
            .unwrap_or_default();
        let is_out_of_time =
            matches!(&verdict, Verdict::Unchecked { cause, .. } if cause == job::OUT_OF_TIME);
        if is_out_of_time && number > 0 {
            return Ok(());
        } else if !matches!(verdict, Verdict::Ok { .. }) {
            // A long search does not wait for its earlier parts.
            let is_needed = |part: &Part| {
                part.0 != test || (part.1 < number && self.settings.executions.is_none())
            };
            self.waiting.retain(is_needed);
            self.running.retain(|part, _| is_needed(part));
        }
        search.verdicts.insert(number, verdict);
        Ok(())
    }
}

/// The verdict of two parts, in their order.
fn merge(first: Verdict, second: Verdict) -> Verdict {
    match (first, second) {
        (
            Verdict::Ok { executions, remark },
            Verdict::Ok {
                executions: more,
                remark: other,
            },
        ) => Verdict::Ok {
            executions: executions + more,
            remark: remark.or(other),
        },
        (Verdict::Ok { executions, .. }, Verdict::Failed(mut found)) => {
            let phrase = |executions: u64| format!("Found in execution {executions}.");
            found.report = found.report.replace(
                &phrase(found.executions),
                &phrase(found.executions + executions),
            );
            found.executions += executions;
            Verdict::Failed(found)
        }
        (Verdict::Ok { .. }, other) | (other, _) => other,
    }
}

/// Replays a test under gdb.
pub fn debug(suite: &Suite, settings: &Settings) -> Result<u8> {
    const GDB: [&str; 7] = [
        "gdb",
        "-quiet",
        "-iex",
        "set print thread-events off",
        "-ex",
        "run",
        "--args",
    ];
    let ([test], Mode::Replay(_)) = (&suite.tests[..], &settings.mode) else {
        bail!(
            "--gdb is for one test, and {} are selected. Name it with `-- --exact NAME`, and `--test` or `--lib`",
            suite.tests.len()
        );
    };
    let (mut command, _job) = suite.command(test, settings.clone(), &GDB)?;
    ensure!(
        command.status().context("cannot run gdb")?.success(),
        "gdb failed"
    );
    Ok(0)
}
