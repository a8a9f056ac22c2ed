//! What a search is asked to do.

use std::env::{self, VarError};
use std::time::Duration;

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

plain_data! {
    /// Which executions run.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum Mode {
        /// A seeded sample.
        Random,
        /// Every schedule with at most this many preemptions.
        Exhaustive(usize),
        /// The one that a failure's schedule names.
        Replay(String),
        /// One, in which a fuzzer's bytes make the choices.
        Bytes(Vec<u8>),
    }

    /// The size of a random search that was not given one. It counts work, not time, so that the
    /// search is the same on every machine.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Budget {
        /// The search ends at this many executions.
        pub executions: u64,
        /// It ends earlier at this many steps in all.
        pub steps: u64,
        /// But not before this many executions.
        pub floor: u64,
        /// The steps for shrinking a failure, and as many for repeating it.
        pub shrinking: u64,
    }

    /// The settings that change what an execution does, and so belong in its schedule.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Rules {
        /// How many threads may be refused.
        pub spawn_failures: u64,
        /// How many waits may end for no reason.
        pub spurious_wakeups: u64,
        /// The length at which an execution is a livelock.
        pub step_limit: u64,
        /// How much time may pass, in all, while threads are ready.
        pub stalls: Duration,
        /// For how many steps fairness is waived. A random search sets it for each execution.
        pub leeway: u64,
        /// The same for only the rule against starving. A reduced search sets it.
        pub leeway_to_starve: u64,
        /// The front end's own.
        pub front_end: u64,
    }

    /// What a search is asked to do.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Settings {
        /// Which executions run.
        pub mode: Mode,
        /// How many executions a random search runs, and an exhaustive one may run.
        pub executions: Option<u64>,
        /// Which schedules a random search runs. The default is 0.
        pub seed: Option<u64>,
        /// Real time. The default is a minute, or no limit if `executions` is set.
        pub time_limit: Option<Duration>,
        /// What a random search runs if `executions` is not set.
        pub budget: Budget,
        /// `(i, n)`: run part `i`, from 0, of `n` parts of a random search.
        pub partition: (u64, u64),
        /// Whether a random search ends after an execution that had no choice to make.
        pub stops_without_choices: bool,
        /// Whether an exhaustive search skips schedules that only reorder independent steps.
        pub reduces: bool,
        /// Whether the search's own executions [want a report](crate::Plan::wants_report). If not,
        /// a failure that does not repeat has only a bare one.
        pub reports_at_once: bool,
        /// What each execution does.
        pub rules: Rules,
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            spawn_failures: 0,
            spurious_wakeups: 0,
            step_limit: 500_000,
            stalls: Duration::from_millis(1),
            leeway: 0,
            leeway_to_starve: 0,
            front_end: 0,
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mode: Mode::Random,
            executions: None,
            seed: None,
            time_limit: None,
            budget: Budget {
                executions: 10_000,
                steps: 2_000_000,
                floor: 300,
                shrinking: 400_000,
            },
            partition: (0, 1),
            stops_without_choices: false,
            reduces: true,
            reports_at_once: true,
            rules: Rules::default(),
        }
    }
}

impl Settings {
    /// Fills in what is not set from `CTLPOOL_SEED`, `CTLPOOL_EXECUTIONS` and `CTLPOOL_REPLAY`.
    /// The first two apply to random searches, and the last to exhaustive ones too.
    ///
    /// # Errors
    ///
    /// With a message that names the variable, if its value cannot be read.
    pub fn with_environment(mut self) -> Result<Self, String> {
        if self.mode == Mode::Random {
            self.seed = self.seed.or(number("CTLPOOL_SEED")?);
            self.executions = self.executions.or(number("CTLPOOL_EXECUTIONS")?);
        }
        if let Mode::Random | Mode::Exhaustive(_) = self.mode
            && let Some(schedule) = variable("CTLPOOL_REPLAY")?
        {
            self.mode = Mode::Replay(schedule);
        }
        Ok(self)
    }

    /// How much real time the search may take.
    pub fn time_allowed(&self) -> Duration {
        let default = self.executions.is_none().then_some(DEFAULT_TIME_LIMIT);
        self.time_limit.or(default).unwrap_or(Duration::MAX)
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Result<Option<String>, String> {
    match env::var(name) {
        Ok(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(error) => Err(format!("{name}: {error}")),
    }
}

fn number(name: &str) -> Result<Option<u64>, String> {
    let parse = |text: String| {
        let digits = text.replace(['_', ',', ' '], "");
        let complaint = |_| format!("{name} must be a whole number below 2^64, and is {text:?}");
        digits.parse().map_err(complaint)
    };
    variable(name)?.map(parse).transpose()
}
