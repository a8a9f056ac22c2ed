//! Which tests there are, and how to start the search of one.

use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use ctlpool_engine::Settings;
use tempfile::NamedTempFile;

use super::args::Args;
use super::cargo::Launch;
use super::output_of;
use crate::code::Map;
use crate::job::{self, JOB, Job};

#[derive(Debug)]
pub struct Suite {
    pub executables: Vec<Executable>,
    pub tests: Vec<Test>,
    workspace: PathBuf,
    /// The command that replays a test, up to its schedule.
    replay: String,
}

#[derive(Debug)]
pub struct Executable {
    pub launch: Launch,
    /// The file with its [`Map`], unless it has no test to run.
    map: Option<NamedTempFile>,
    has_harness: bool,
}

#[derive(Debug)]
pub struct Test {
    pub executable: usize,
    pub name: String,
    pub is_ignored: bool,
}

impl Suite {
    pub fn new(args: &Args, launches: Vec<Launch>, workspace: &Path) -> Result<Self> {
        let mut words = args.cargo.clone();
        // Cargo passes on the filter, and then the arguments after `--`.
        let passed = launches.first().map_or(&[][..], |launch| &launch.args);
        if let Some(filter) = passed
            .first()
            .filter(|word| passed.len() > args.libtest.len() && !word.starts_with('-'))
        {
            words
                .iter()
                .rposition(|word| word == filter)
                .map(|at| words.remove(at));
        }
        let replay = format!(
            "cargo ctlpool test {} --replay",
            shlex::try_join(words.iter().map(String::as_str))?
        );
        let mut suite = Self::empty(workspace, replay.replace("test  --", "test --"));
        for launch in launches {
            suite.add(launch)?;
        }
        if let Some((share, shares)) = args.partition {
            let mut number = 0..;
            suite.tests.retain(|_| {
                number
                    .next()
                    .is_some_and(|number| number % shares == share - 1)
            });
        }
        suite.map()
    }

    pub fn of(launch: Launch, workspace: &Path) -> Result<Self> {
        let mut suite = Self::empty(workspace, String::new());
        suite.add(launch)?;
        suite.map()
    }

    fn empty(workspace: &Path, replay: String) -> Self {
        Self {
            executables: Vec::new(),
            tests: Vec::new(),
            workspace: workspace.to_owned(),
            replay,
        }
    }

    fn add(&mut self, launch: Launch) -> Result<()> {
        let (executable, has_harness) = (
            self.executables.len(),
            crate::code::has_harness(&launch.executable)?,
        );
        let has = |option: &str| launch.args.iter().any(|word| word == option);
        let list = |more: &[&str]| -> Result<Vec<String>> {
            let words = launch.args.iter().filter(|word| *word != "--list");
            let text = output_of(
                launch
                    .command(&[])
                    .args(words)
                    .args(["--list", "--format=terse"])
                    .args(more),
            )?;
            let names = text.lines().filter_map(|line| {
                line.strip_suffix(": test")
                    .or(line.strip_suffix(": benchmark"))
            });
            Ok(names.map(str::to_owned).collect())
        };
        let (names, ignored) = match has_harness {
            true if has("--ignored") || has("--include-ignored") => (list(&[])?, Vec::new()),
            true => (list(&[])?, list(&["--ignored"])?),
            false => (
                Vec::from_iter(Some(launch.name()).filter(|name| is_selected(name, &launch.args))),
                Vec::new(),
            ),
        };
        let tests = names.into_iter().map(|name| Test {
            executable,
            is_ignored: ignored.contains(&name),
            name,
        });
        self.tests.extend(tests);
        self.executables.push(Executable {
            launch,
            map: None,
            has_harness,
        });
        Ok(())
    }

    fn map(mut self) -> Result<Self> {
        for test in self.tests.iter().filter(|test| !test.is_ignored) {
            let Executable {
                launch,
                map: map @ None,
                has_harness,
            } = &mut self.executables[test.executable]
            else {
                continue;
            };
            let path = &launch.executable;
            let marks = Map::new(path, &self.workspace, *has_harness)
                .with_context(|| format!("cannot read {}", path.display()))?;
            job::send(BufWriter::new(map.insert(NamedTempFile::new()?)), &marks)?;
        }
        Ok(self)
    }

    /// Whether all tests have the same name, and there is one.
    pub fn has_one_name(&self) -> bool {
        self.tests
            .first()
            .is_some_and(|first| self.tests.iter().all(|test| test.name == first.name))
    }

    /// The command that searches `test`, and the file that it reads its job from.
    pub fn command(
        &self,
        test: &Test,
        settings: Settings,
        debugger: &[&str],
    ) -> Result<(Command, NamedTempFile)> {
        let Executable {
            launch,
            map,
            has_harness,
        } = &self.executables[test.executable];
        let job = Job {
            test: test.name.clone(),
            settings,
            map: map
                .as_ref()
                .context("the test is ignored")?
                .path()
                .to_owned(),
            workspace: self.workspace.clone(),
            replay: [
                self.replay.clone(),
                format!(
                    "-- --exact {}{}",
                    shlex::try_quote(&test.name)?,
                    ignoring(&launch.args)
                ),
            ],
            is_debugged: !debugger.is_empty(),
        };
        let file = NamedTempFile::new()?;
        job::send(file.as_file(), &job)?;

        let mut command = launch.command(debugger);
        // A backtrace would take a thousand times as long as the execution.
        command
            .env(JOB, file.path())
            .env("RUST_BACKTRACE", "0")
            .env_remove("RUST_LIB_BACKTRACE")
            .env_remove("CTLPOOL_REPLAY");
        // Or each execution would look up libc's own symbols again.
        command.env("LD_BIND_NOW", "1");
        if *has_harness {
            command.args([
                "--exact",
                "--include-ignored",
                "--nocapture",
                "--test-threads=1",
                "--color=never",
                "--",
                &test.name,
            ]);
        }
        if debugger.is_empty() {
            command.stdin(Stdio::null()).stdout(Stdio::piped());
        }
        Ok((command, file))
    }
}

fn ignoring(args: &[String]) -> &'static str {
    let runs_ignored = args
        .iter()
        .any(|word| word == "--ignored" || word == "--include-ignored");
    if runs_ignored {
        " --include-ignored"
    } else {
        ""
    }
}

/// Whether libtest's arguments would select a test of this name that is not ignored.
fn is_selected(name: &str, args: &[String]) -> bool {
    let mut args = args.to_vec();
    let is_exact = args.iter().any(|word| word == "--exact");
    let matches = |filter: &str| {
        if is_exact {
            name == filter
        } else {
            name.contains(filter)
        }
    };
    let is_skipped =
        std::iter::from_fn(|| Args::take(&mut args, "--skip")).any(|filter| matches(&filter));
    Args::take(&mut args, "--test-threads");
    let mut filters = args.iter().filter(|word| !word.starts_with('-')).peekable();
    !is_skipped
        && !args.iter().any(|word| word == "--ignored")
        && (filters.peek().is_none() || filters.any(|filter| matches(filter)))
}
