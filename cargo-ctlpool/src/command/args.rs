//! The command line. What it does not know goes to `cargo test`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, bail};
use clap::{CommandFactory, Parser};
use ctlpool_engine::{Budget, Mode, Rules, Search, Settings};

use crate::job::flags;

/// Runs a crate's tests under many schedules.
#[derive(Debug, Parser)]
#[command(
    name = "cargo-ctlpool",
    bin_name = "cargo ctlpool test",
    version,
    allow_negative_numbers = true,
    override_usage = "cargo ctlpool test [OPTIONS] [cargo test's options] [FILTER] [-- --exact NAME | --skip NAME | --ignored]",
    after_help = "Exit status: 0 all are ok, 1 one failed, 2 bad arguments or a failed build, 3 one is unchecked."
)]
pub struct Args {
    /// How many schedules of each test to run [default: as many as --work allows]
    #[arg(long, value_name = "N", env = "CTLPOOL_EXECUTIONS", value_parser = count)]
    pub executions: Option<NonZeroU64>,
    /// Each test's share of work, as time on a typical core; the same on every machine [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = time, conflicts_with = "executions")]
    pub work: Option<Duration>,
    /// End a test's search after this much real time [default: 60s, or none with --executions]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub time_limit: Option<Duration>,
    /// Which schedules to run [default: 0]
    #[arg(long, value_name = "N", env = "CTLPOOL_SEED")]
    pub seed: Option<u64>,
    /// Run every schedule with at most K preemptions and stale loads
    #[arg(long, value_name = "K", conflicts_with = "bytes")]
    pub exhaustive: Option<usize>,
    /// How long a ready thread may be held up; 0 for never [default: 1ms]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub stalls: Option<Duration>,
    /// Run the one execution that a report names
    #[arg(long, value_name = "TEXT", env = "CTLPOOL_REPLAY")]
    pub replay: Option<String>,
    /// Replay under gdb, which stops at each panic and at the failure
    #[arg(long, requires = "replay")]
    pub gdb: bool,
    /// Run the one execution that a fuzzer's input chooses
    #[arg(long, value_name = "FILE", conflicts_with = "replay")]
    pub bytes: Option<PathBuf>,
    /// Do not look for data races
    #[arg(long)]
    pub no_races: bool,
    /// Let every load read the newest store
    #[arg(long)]
    pub no_weak_memory: bool,
    /// How many executions run at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Run only the Ith of N shares of the tests, counting from 1
    #[arg(long, value_name = "I/N", value_parser = partition)]
    pub partition: Option<(usize, usize)>,
    /// Print a line of JSON for each test, and no text
    #[arg(long)]
    pub json: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,

    /// The arguments for `cargo test`, up to `--`.
    #[arg(skip)]
    pub cargo: Vec<String>,
    /// The arguments after `--`.
    #[arg(skip)]
    pub libtest: Vec<String>,
}

impl Args {
    /// Parses what follows `test`, or ends the process with the error.
    pub fn from_words(words: &[String]) -> Self {
        let mut command = Self::command();
        command.build();
        let (mut ours, mut cargo) = (vec![String::new()], Vec::new());
        let mut words = words.iter().cloned();
        while let Some(word) = words.next().filter(|word| word != "--") {
            let name = word.split('=').next().unwrap_or_default();
            let known = command.get_arguments().find(|arg| {
                arg.get_long()
                    .is_some_and(|long| name == format!("--{long}"))
                    || arg
                        .get_short()
                        .is_some_and(|short| name == format!("-{short}"))
            });
            let Some(arg) = known else {
                cargo.push(word);
                continue;
            };
            let value_follows = arg.get_action().takes_values() && name == word;
            ours.push(word);
            ours.extend(value_follows.then(|| words.next()).flatten());
        }
        Self {
            cargo,
            libtest: words.collect(),
            ..Self::parse_from(ours)
        }
    }

    pub fn jobs(&self) -> usize {
        self.jobs
            .or(thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
    }

    pub fn settings(&self) -> Result<Settings> {
        let mut settings = default_settings();
        settings.mode = match (&self.replay, &self.bytes, self.exhaustive) {
            (Some(text), ..) => Mode::Replay(text.clone()),
            (_, Some(path), _) => {
                Mode::Bytes(fs::read(path).with_context(|| format!("--bytes {}", path.display()))?)
            }
            (.., Some(bound)) => Mode::Exhaustive(bound),
            _ => Mode::Random,
        };
        if let Some(Err(failure)) = Some(Search::new(settings.clone()))
            .filter(|search| !search.is_searching())
            .map(|search| search.verdict(&str::to_owned))
        {
            bail!("--replay: {failure}");
        }
        (settings.executions, settings.seed, settings.time_limit) = (
            self.executions.map(NonZeroU64::get),
            self.seed,
            self.time_limit,
        );
        if let Some(work) = self.work {
            (settings.budget.steps, settings.budget.executions) =
                (work.as_micros().try_into()?, u64::MAX);
            let time = work.saturating_mul(30);
            settings.time_limit = settings
                .time_limit
                .or((time > settings.time_allowed()).then_some(time));
        }
        settings.rules.stalls = self.stalls.unwrap_or(settings.rules.stalls);
        let flags = [
            (flags::NO_RACES, self.no_races),
            (flags::NO_WEAK_MEMORY, self.no_weak_memory),
            (flags::EXHAUSTIVE, self.exhaustive.is_some()),
        ];
        settings.rules.front_end = flags
            .iter()
            .map(|&(flag, is_set)| flag * u64::from(is_set))
            .sum();
        Ok(settings)
    }

    /// Removes one of cargo's options, and returns its value.
    pub fn take(words: &mut Vec<String>, option: &str) -> Option<String> {
        let at = words
            .iter()
            .position(|word| word.split('=').next() == Some(option))?;
        match words.remove(at).split_once('=') {
            Some((_, value)) => Some(value.to_owned()),
            None => (at < words.len()).then(|| words.remove(at)),
        }
    }
}

pub fn default_settings() -> Settings {
    Settings {
        // The runtime counts a microsecond's work as a step.
        budget: Budget {
            executions: 4_000,
            steps: 2_000_000,
            floor: 1,
            shrinking: 1_000_000,
        },
        stops_without_choices: true,
        reports_at_once: false,
        // The runtime tells a livelock by what it reads, and not by its length.
        rules: Rules {
            step_limit: Rules::default().step_limit + (1 << 32),
            ..Rules::default()
        },
        ..Settings::default()
    }
}

fn count(text: &str) -> Result<NonZeroU64, std::num::ParseIntError> {
    text.trim().replace([',', '_'], "").parse()
}

fn time(text: &str) -> Result<Duration, humantime::DurationError> {
    humantime::parse_duration(&text.trim().to_lowercase())
}

fn partition(text: &str) -> Result<(usize, usize), String> {
    let numbers = text.split_once('/').and_then(|(share, shares)| {
        Some((share.trim().parse().ok()?, shares.trim().parse().ok()?))
    });
    let valid = numbers.filter(|&(share, shares)| 1 <= share && share <= shares);
    valid.ok_or_else(|| "expected I/N with I from 1 to N, such as 2/4".to_owned())
}
