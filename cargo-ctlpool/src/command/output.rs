//! The results as text, JSON and JUnit XML.

use std::fs::File;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ctlpool_engine::{FailureKind, count};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use junit_report::{ReportBuilder, TestCaseBuilder, TestSuiteBuilder};
use serde_json::json;

use super::args::Args;
use super::queue::Listener;
use super::suite::{Suite, Test};
use crate::job::Verdict;

pub struct Output {
    is_json: bool,
    junit: Option<File>,
    progress: ProgressBar,
    executions: u64,
    began: Instant,
    results: Vec<Checked>,
}

struct Checked {
    test: usize,
    verdict: Option<Verdict>,
    time: Duration,
}

impl Checked {
    fn word(&self) -> &'static str {
        match self.verdict {
            None => "ignored",
            Some(Verdict::Ok { .. }) => "ok",
            Some(Verdict::Failed(_)) => "FAILED",
            Some(Verdict::Unchecked { .. } | Verdict::Broken(_)) => "unchecked",
        }
    }

    fn report(&self) -> Option<&str> {
        match self.verdict.as_ref()? {
            Verdict::Failed(found) => Some(&found.report),
            Verdict::Unchecked { details, .. } => details.as_deref(),
            Verdict::Ok { .. } | Verdict::Broken(_) => None,
        }
    }

    fn is_stale(&self) -> bool {
        matches!(&self.verdict, Some(Verdict::Failed(found)) if found.kind == FailureKind::StaleSchedule)
    }

    fn line(&self, test: &Test) -> String {
        let remark = match &self.verdict {
            Some(Verdict::Ok { executions, remark }) => {
                let schedules = count(*executions, "schedule").replace(
                    &executions.to_string(),
                    &HumanCount(*executions).to_string(),
                );
                format!(
                    " ({schedules}{})",
                    remark
                        .as_ref()
                        .map(|remark| format!(": {remark}"))
                        .unwrap_or_default()
                )
            }
            Some(Verdict::Unchecked { cause, .. }) => format!(" ({cause})"),
            _ => String::new(),
        };
        format!("test {} ... {}{remark}", test.name, self.word())
    }

    fn json(&self, suite: &Suite) -> serde_json::Value {
        let test = &suite.tests[self.test];
        let mut json = json!({
            "target": suite.executables[test.executable].launch.name(),
            "name": test.name,
            "status": self.word().to_lowercase(),
            "seconds": self.time.as_secs_f64(),
            "report": self.report(),
        });
        match &self.verdict {
            Some(Verdict::Ok { executions, .. }) => json["executions"] = json!(executions),
            Some(Verdict::Unchecked { cause, .. }) => json["cause"] = json!(cause),
            Some(Verdict::Failed(found)) => {
                (json["executions"], json["kind"], json["schedule"]) = (
                    json!(found.executions),
                    json!(found.kind),
                    json!(found.schedule),
                );
            }
            None | Some(Verdict::Broken(_)) => {}
        }
        json
    }

    fn junit(&self, suite: &Suite) -> junit_report::TestCase {
        let test = &suite.tests[self.test];
        let (name, time) = (
            &test.name,
            junit_report::Duration::seconds_f64(self.time.as_secs_f64()),
        );
        // XML has no way to write most control characters.
        let report = self.report().unwrap_or_default().replace(
            |letter: char| letter.is_control() && !letter.is_whitespace(),
            "\u{fffd}",
        );
        let mut case = match &self.verdict {
            None => TestCaseBuilder::skipped(name),
            Some(Verdict::Ok { .. }) => TestCaseBuilder::success(name, time),
            Some(Verdict::Failed(found)) => TestCaseBuilder::failure(
                name,
                time,
                &format!("{:?}", found.kind),
                report.lines().next().unwrap_or_default(),
            ),
            Some(Verdict::Unchecked { cause, .. } | Verdict::Broken(cause)) => {
                TestCaseBuilder::error(name, time, "unchecked", cause)
            }
        };
        case.set_classname(&suite.executables[test.executable].launch.name())
            .set_trace(&report)
            .build()
    }
}

impl Output {
    pub fn new(args: &Args) -> Result<Self> {
        let create = |path| {
            File::create(path)
                .with_context(|| format!("--junit {}", std::path::Path::display(path)))
        };
        let junit = args.junit.as_deref().map(create).transpose()?;
        Ok(Self {
            is_json: args.json,
            junit,
            progress: ProgressBar::hidden(),
            executions: 0,
            began: Instant::now(),
            results: Vec::new(),
        })
    }

    /// A reader that has seen enough does not change the verdict, so errors are ignored.
    fn print(&self, text: &str) {
        self.progress
            .suspend(|| writeln!(io::stdout(), "{text}"))
            .ok();
    }

    pub fn list(&self, suite: &Suite) {
        suite
            .tests
            .iter()
            .for_each(|test| self.print(&format!("{}: test", test.name)));
    }

    pub fn begin(&mut self, suite: &Suite) {
        let style =
            ProgressStyle::with_template("{elapsed} {bar:30} {pos}/{len} tests, {wide_msg}")
                .expect("the template is valid");
        self.progress = ProgressBar::new(suite.tests.len() as u64).with_style(style);
        self.progress.enable_steady_tick(Duration::from_millis(250));
        self.began = Instant::now();
    }

    /// Prints the reports, and returns the exit status.
    pub fn end(mut self, suite: &Suite) -> Result<u8> {
        self.progress.finish_and_clear();
        let tally = |word: &str| {
            self.results
                .iter()
                .filter(|checked| checked.word() == word)
                .count()
        };
        let [ok, failed, unchecked, ignored] = ["ok", "FAILED", "unchecked", "ignored"].map(tally);
        let (word, status) = match (failed, unchecked) {
            (1.., _) => ("FAILED", 1),
            (0, 1..) => ("unchecked", 3),
            (0, 0) => ("ok", 0),
        };
        if !self.is_json {
            for checked in &self.results {
                checked.report().inspect(|report| {
                    self.print(&format!(
                        "\n---- {} ----\n{report}",
                        suite.tests[checked.test].name
                    ))
                });
            }
            let seconds = self.began.elapsed().as_secs_f64();
            self.print(&format!(
                "\ntest result: {word}. {ok} passed; {failed} failed; {unchecked} unchecked; {ignored} ignored; finished in {seconds:.2}s"
            ));
        }
        if let Some(file) = self.junit.take() {
            let executable = |checked: &Checked| suite.tests[checked.test].executable;
            let suites = self
                .results
                .chunk_by(|one, next| executable(one) == executable(next))
                .map(|group| {
                    let cases = group.iter().map(|checked| checked.junit(suite));
                    TestSuiteBuilder::new(&suite.executables[executable(&group[0])].launch.name())
                        .add_testcases(cases)
                        .build()
                });
            ReportBuilder::new()
                .add_testsuites(suites)
                .build()
                .write_xml(file)
                .context("--junit")?;
        }
        // A schedule fits only one of several tests that have the same name.
        let stale = self
            .results
            .iter()
            .filter(|checked| checked.is_stale())
            .count();
        Ok(if stale > 0 && stale == self.results.len() {
            2
        } else {
            status
        })
    }
}

impl Listener for Output {
    fn progress(&mut self, _test: usize, executions: u64) {
        self.executions += executions;
        self.progress
            .set_message(format!("{} schedules", HumanCount(self.executions)));
    }

    fn verdict(&mut self, suite: &Suite, test: usize, verdict: Option<Verdict>, time: Duration) {
        let (checked, executable) = (
            Checked {
                test,
                verdict,
                time,
            },
            suite.tests[test].executable,
        );
        let is_first = self
            .results
            .last()
            .is_none_or(|last| suite.tests[last.test].executable != executable);
        if self.is_json {
            self.print(&checked.json(suite).to_string());
        } else {
            if is_first {
                let tests = suite
                    .tests
                    .iter()
                    .filter(|test| test.executable == executable)
                    .count();
                self.print(&format!(
                    "\nrunning {} of {}",
                    count(tests as u64, "test"),
                    suite.executables[executable].launch.name()
                ));
            }
            self.print(&checked.line(&suite.tests[test]));
        }
        self.progress.inc(1);
        self.results.push(checked);
    }
}
