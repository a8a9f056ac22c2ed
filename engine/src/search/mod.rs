//! Decides which executions run, and gives the verdict.

mod exhaustive;
mod plan;
mod prefix;
mod races;
mod random;
mod script;
mod shrink;

use std::fmt;
use std::time::{Duration, Instant};

use crate::pass::Coverage;
use crate::report::verdicts;
use crate::schedule::Schedule;
use crate::{End, Failure, Mode, Report, Rules, Settings};
use exhaustive::{Exhaustive, Progress};
pub(crate) use plan::{Choice, Guide, Options, Preemption};
pub use plan::{Plan, Record};
pub(crate) use random::Lengths;
use random::Sampler;
use script::{Bytes, Script};
use shrink::Shrinker;

/// A turn given to a starving thread ends the reduction, so a reduced search is slow to give one.
const LEEWAY_UNDER_REDUCTION: u64 = 50_000;
/// Shrinking gets what is left of the time limit, within these bounds, and so do the repeats.
const LEAST_TIME_TO_SHRINK: Duration = Duration::from_secs(1);
const MOST_TIME_TO_SHRINK: Duration = Duration::from_secs(20);

/// A search of a program's schedules, with the shrinking of a failure that it finds.
///
/// Call [`next_plan`](Self::next_plan) and [`learn`](Self::learn) in turn until there is no plan.
pub struct Search {
    settings: Settings,
    deadline: Option<Instant>,
    /// Those that passed or failed, without those of shrinking.
    executions: u64,
    work: u64,
    state: State,
}

enum State {
    /// With the lengths of the last execution.
    Sampling(Lengths),
    Enumerating(Exhaustive),
    Replaying(Schedule),
    Fuzzing(Bytes),
    Shrinking(Box<Shrinker>),
    Over(Outcome),
}

enum Outcome {
    Passed {
        coverage: Coverage,
        cut_by_fairness: bool,
    },
    /// With whether the failure repeats.
    Failed(Box<Record>, bool),
    OutOfBudget,
    Diverged,
    Unreadable,
    /// With what the replay did instead.
    Stale(Box<Record>),
}

impl Outcome {
    fn passed(coverage: Coverage) -> Self {
        Self::Passed {
            coverage,
            cut_by_fairness: false,
        }
    }
}

impl Search {
    /// A search whose time starts now.
    pub fn new(settings: Settings) -> Self {
        Self {
            deadline: Instant::now().checked_add(settings.time_allowed()),
            executions: 0,
            work: 0,
            state: match &settings.mode {
                Mode::Random => State::Sampling(Lengths::default()),
                Mode::Exhaustive(bound) => {
                    State::Enumerating(Exhaustive::new(*bound, settings.reduces))
                }
                Mode::Replay(text) => {
                    Schedule::parse(text).map_or(State::Over(Outcome::Unreadable), State::Replaying)
                }
                Mode::Bytes(bytes) => State::Fuzzing(Bytes::new(bytes)),
            },
            settings,
        }
    }

    /// How many executions have ended, without those that shrink a failure.
    pub fn executions(&self) -> u64 {
        self.executions
    }

    /// False once it is shrinking a failure, or over.
    pub fn is_searching(&self) -> bool {
        !matches!(self.state, State::Shrinking(_) | State::Over(_))
    }

    /// Its settings. A change of the mode or the time limit comes too late.
    pub fn settings(&mut self) -> &mut Settings {
        &mut self.settings
    }

    /// At zero, the front end should end the running execution with [`End::Cut`].
    pub fn time_left(&self) -> Duration {
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        self.deadline.map_or(Duration::MAX, left)
    }

    /// The next execution to run, if there is one.
    pub fn next_plan(&mut self) -> Option<Plan> {
        if let Some(outcome) = self.limit() {
            self.state = State::Over(outcome);
        }
        let rules = self.settings.rules;
        let mut plan = match &self.state {
            State::Sampling(previous) => {
                let number = random::number(self.executions, self.settings.partition);
                let seed = self.settings.seed.unwrap_or(0);
                let (sampler, leeway) = Sampler::new(seed, number, previous);
                Plan::new(Rules { leeway, ..rules }, Guide::Sampler(sampler))
            }
            State::Enumerating(search) => {
                let guide = search.guide();
                let leeway_to_starve = if guide.reduces() {
                    LEEWAY_UNDER_REDUCTION
                } else {
                    0
                };
                Plan::new(
                    Rules {
                        leeway_to_starve,
                        ..rules
                    },
                    Guide::Prefix(guide),
                )
            }
            State::Fuzzing(bytes) => Plan::new(rules, Guide::Bytes(bytes.clone())),
            State::Replaying(schedule) => Plan {
                is_replay: true,
                step_cap: schedule.path.steps,
                ..Plan::new(schedule.rules, Guide::Script(Script::new(&schedule.turns)))
            },
            State::Shrinking(shrinker) => return shrinker.next_plan(),
            State::Over(_) => return None,
        };
        plan.wants_report = plan.is_replay || self.settings.reports_at_once;
        Some(plan)
    }

    /// How the search ends, if it may run no more executions.
    fn limit(&self) -> Option<Outcome> {
        let Settings {
            executions,
            budget,
            partition,
            ..
        } = self.settings;
        let is_spent = match self.state {
            State::Sampling(_) => {
                let number = random::number(self.executions, partition);
                let has_worked = self.work >= budget.steps / partition.1 && number >= budget.floor;
                executions.map_or(number >= budget.executions || has_worked, |most| {
                    number >= most
                })
            }
            State::Enumerating(_) => executions.is_some_and(|most| self.executions >= most),
            _ => return None,
        };
        if is_spent {
            // A part may be empty, if the whole is not.
            let has_run = self.executions > 0 || (partition.0 > 0 && executions != Some(0));
            return Some(self.cut(Coverage::Sample, has_run));
        }
        let is_late = self.executions > 0 && self.time_left().is_zero();
        is_late.then(|| self.cut(Coverage::ShortSample, true))
    }

    /// Only a random search that has run something passes when it is cut.
    fn cut(&self, coverage: Coverage, has_run: bool) -> Outcome {
        match self.state {
            State::Sampling(_) if has_run => Outcome::passed(coverage),
            _ => Outcome::OutOfBudget,
        }
    }

    /// Takes in the execution of the last plan.
    pub fn learn(&mut self, record: Record) {
        let is_late = |search: &Self| search.time_left().is_zero();
        if matches!(self.state, State::Shrinking(_)) {
            return self.shrink(record);
        }
        self.executions += u64::from(record.end != End::Cut);
        self.work = self.work.saturating_add(record.work);
        let has_failed = record.end.failure().is_some();
        let outcome = match &self.state {
            State::Replaying(_) if record.end == End::Cut && is_late(self) => Outcome::OutOfBudget,
            State::Replaying(asked)
                if record.end == End::Cut || record.schedule.path != asked.path =>
            {
                Outcome::Stale(Box::new(record))
            }
            State::Replaying(_) if has_failed => Outcome::Failed(Box::new(record), true),
            State::Fuzzing(_) if has_failed && self.settings.reports_at_once => {
                Outcome::Failed(Box::new(record), true)
            }
            _ if has_failed => {
                let simplifies = !matches!(self.state, State::Fuzzing(_));
                self.state = State::Shrinking(Box::new(Shrinker::new(
                    record,
                    simplifies,
                    self.settings.budget.shrinking,
                )));
                return self.allow_time_to_shrink();
            }
            _ if record.end == End::Cut => self.cut(Coverage::ShortSample, self.executions > 0),
            _ => match self.learn_from_pass(record) {
                Some(outcome) => outcome,
                None => return,
            },
        };
        self.state = State::Over(outcome);
    }

    fn learn_from_pass(&mut self, record: Record) -> Option<Outcome> {
        match (&mut self.state, &self.settings.mode) {
            (State::Sampling(_), _)
                if self.settings.stops_without_choices
                    && !record.had_choices
                    && record.lengths.threads.len() == 1 =>
            {
                Some(Outcome::passed(Coverage::All))
            }
            (State::Sampling(previous), _) => {
                *previous = record.lengths;
                None
            }
            (State::Enumerating(search), &Mode::Exhaustive(bound)) => {
                match search.learn(record.log) {
                    Progress::Continues => None,
                    Progress::Diverged => Some(Outcome::Diverged),
                    Progress::Done => Some(Outcome::Passed {
                        coverage: if search.cut_by_bound {
                            Coverage::Within(bound)
                        } else {
                            Coverage::All
                        },
                        cut_by_fairness: search.cut_by_fairness,
                    }),
                }
            }
            _ => Some(Outcome::passed(Coverage::Sample)),
        }
    }

    fn allow_time_to_shrink(&mut self) {
        let time = self
            .time_left()
            .clamp(LEAST_TIME_TO_SHRINK, MOST_TIME_TO_SHRINK);
        self.deadline = Some(Instant::now() + time);
    }

    fn shrink(&mut self, record: Record) {
        let is_late = self.time_left().is_zero();
        let State::Shrinking(shrinker) = &mut self.state else {
            return;
        };
        shrinker.learn(record);
        if is_late && shrinker.stop_simplifying() {
            self.allow_time_to_shrink();
        } else if is_late {
            self.state = State::Over(Outcome::Failed(
                Box::new(shrinker.told.clone()),
                shrinker.repeats,
            ));
        }
    }

    /// The result. `how_to_replay` makes a report's last line from its schedule.
    ///
    /// # Errors
    ///
    /// If an execution failed, or the search could not do what it was asked to.
    pub fn verdict(&self, how_to_replay: &dyn Fn(&str) -> String) -> Result<Report, Failure> {
        let executions = self.executions;
        let failed = |record, repeats| verdicts::failed(record, executions, repeats, how_to_replay);
        let (mut bound, mut asked) = (None, "");
        match &self.settings.mode {
            Mode::Exhaustive(preemptions) => bound = Some(*preemptions),
            Mode::Replay(text) => asked = text,
            Mode::Random | Mode::Bytes(_) => {}
        }
        Err(match &self.state {
            &State::Over(Outcome::Passed {
                coverage,
                cut_by_fairness,
            }) => {
                return Ok(Report {
                    executions,
                    coverage,
                    cut_by_fairness,
                });
            }
            State::Over(Outcome::Failed(record, repeats)) => failed(record, *repeats),
            State::Shrinking(shrinker) => failed(&shrinker.told, shrinker.repeats),
            State::Over(Outcome::Diverged) => verdicts::not_deterministic(executions),
            State::Over(Outcome::Unreadable) => verdicts::unreadable(asked),
            State::Over(Outcome::Stale(record)) => {
                verdicts::stale(asked, record.end.failure().map(|_| failed(record, true)))
            }
            _ => verdicts::out_of_budget(executions, bound),
        })
    }
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search")
            .field("settings", &self.settings)
            .field("executions", &self.executions)
            .finish_non_exhaustive()
    }
}
