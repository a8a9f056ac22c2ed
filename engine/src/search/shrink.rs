//! Looks for a simpler schedule with the same failure, and then checks that it repeats.

use super::exhaustive::{Exhaustive, Progress};
use super::script::Script;
use super::{Guide, Plan, Record};
use crate::schedule::Turn;
use crate::{End, FailureKind};

const ATTEMPTS: u64 = 500;
const EXECUTIONS_FOR_EACH_BOUND: u64 = 1_000;
const HIGHEST_BOUND: usize = 2;
/// How often the result is replayed, if the work allows. A failure that rests on chance may well
/// repeat a few times.
const REPEATS: u64 = 64;

enum Phase {
    /// Tries ever longer beginnings of the schedule. A livelock's schedule is mostly tail.
    CutTail {
        length: usize,
    },
    /// Removes runs of turns, from long ones to single turns, until none can go.
    Remove {
        width: usize,
        start: usize,
        improved: bool,
    },
    /// Removing turns cannot move them, so a schedule with fewer preemptions may still exist.
    Search {
        bound: usize,
        search: Exhaustive,
        executions: u64,
    },
    Repeat {
        done: u64,
    },
    Done,
}

pub(super) struct Shrinker {
    /// The failure to show. It has a report.
    pub told: Record,
    /// False once the same schedule has done something else.
    pub repeats: bool,
    best: Record,
    phase: Phase,
    has_searched: bool,
    has_retold: bool,
    /// Shrinking counts its work, so that it gives the same schedule on every machine.
    work: u64,
    work_left: u64,
    attempts_left: u64,
}

impl Shrinker {
    /// With `simplifies` false, it only repeats the failure.
    pub fn new(found: Record, simplifies: bool, work: u64) -> Self {
        Self {
            phase: match (is_too_slow_to_repeat(found.end), simplifies) {
                (true, _) => Phase::Done,
                (false, true) => Phase::CutTail { length: 0 },
                (false, false) => Phase::Repeat { done: REPEATS - 1 },
            },
            best: found.clone(),
            told: found,
            repeats: true,
            has_searched: false,
            has_retold: false,
            work,
            work_left: work,
            attempts_left: ATTEMPTS,
        }
    }

    /// Ends the search for a simpler schedule, and returns whether there was one under way.
    pub fn stop_simplifying(&mut self) -> bool {
        let simplifies = !matches!(self.phase, Phase::Repeat { .. } | Phase::Done);
        if simplifies {
            (self.phase, self.work_left) = (Phase::Repeat { done: 0 }, self.work);
        }
        simplifies
    }

    pub fn next_plan(&self) -> Option<Plan> {
        let turns = &self.best.schedule.turns[..];
        let script = |turns: &[Turn]| Guide::Script(Script::new(turns));
        let guide = match self.phase {
            Phase::CutTail { length } => script(&turns[..length]),
            Phase::Remove { width, start, .. } => {
                let end = turns.len().min(start + width);
                script(&[&turns[..start], &turns[end..]].concat())
            }
            Phase::Search { ref search, .. } => Guide::Prefix(search.guide()),
            Phase::Repeat { .. } => script(turns),
            Phase::Done => return None,
        };
        let mut plan = Plan::new(self.best.schedule.rules, guide);
        plan.wants_report = self.is_first_repeat();
        Some(plan)
    }

    fn is_first_repeat(&self) -> bool {
        matches!(self.phase, Phase::Repeat { .. }) && !self.has_retold
    }

    pub fn learn(&mut self, mut record: Record) {
        self.work_left = self.work_left.saturating_sub(record.work);
        if is_too_slow_to_repeat(record.end) {
            self.phase = Phase::Done;
            return;
        }
        let phase = std::mem::replace(&mut self.phase, Phase::Done);
        if let Phase::Repeat { done } = phase {
            return self.repeat(record, done + 1);
        }
        let (end, log) = (record.end, std::mem::take(&mut record.log));
        let cost = |record: &Record| (record.cost, record.schedule.turns.len());
        let alike = end == self.best.end;
        let simpler = alike && cost(&record) < cost(&self.best);
        if simpler {
            self.best = record;
        }
        let turns = self.best.schedule.turns.len();
        self.attempts_left -= u64::from(!matches!(phase, Phase::Search { .. }));
        self.phase = match phase {
            Phase::CutTail { .. } if alike => self.remove(turns.div_ceil(2), 0, false),
            Phase::CutTail { length } if length == turns => {
                self.repeats = end == End::Cut;
                Phase::Done
            }
            Phase::CutTail { length } => Phase::CutTail {
                length: turns.min(2 * length + 1),
            },
            Phase::Remove { width, start, .. } if simpler => self.remove(width, start, true),
            Phase::Remove {
                width,
                start,
                improved,
            } => self.remove(width, start + width, improved),
            Phase::Search { .. } if simpler => self.remove(turns.div_ceil(2), 0, false),
            Phase::Search {
                bound,
                mut search,
                executions,
            } => {
                let goes_on = end == End::Passed
                    && executions < EXECUTIONS_FOR_EACH_BOUND
                    && matches!(search.learn(log), Progress::Continues);
                let executions = executions + 1;
                match goes_on {
                    true => Phase::Search {
                        bound,
                        search,
                        executions,
                    },
                    false => self.search(bound + 1),
                }
            }
            Phase::Repeat { .. } | Phase::Done => Phase::Done,
        };
        if self.work_left == 0 || self.attempts_left == 0 {
            self.stop_simplifying();
        }
    }

    /// The first removal from this one on that fits the schedule, or else the next phase.
    fn remove(&mut self, width: usize, start: usize, improved: bool) -> Phase {
        match width {
            0 if self.has_searched => self.start_repeating(),
            0 => self.search(0),
            _ if start < self.best.schedule.turns.len() => Phase::Remove {
                width,
                start,
                improved,
            },
            1 if improved => self.remove(1, 0, false),
            _ => self.remove(width / 2, 0, false),
        }
    }

    fn search(&mut self, bound: usize) -> Phase {
        self.has_searched = true;
        if bound as u64 >= self.best.cost || bound > HIGHEST_BOUND {
            return self.start_repeating();
        }
        // The failure may rest on memory that the reduction cannot see.
        let search = Exhaustive::new(bound, false);
        Phase::Search {
            bound,
            search,
            executions: 1,
        }
    }

    fn start_repeating(&mut self) -> Phase {
        self.work_left = self.work;
        Phase::Repeat { done: 0 }
    }

    fn repeat(&mut self, record: Record, done: u64) {
        if (record.end, record.schedule.path) != (self.best.end, self.best.schedule.path) {
            self.repeats = record.end == End::Cut;
            return;
        }
        if !std::mem::replace(&mut self.has_retold, true) {
            self.told = record;
        }
        if done < REPEATS && self.work_left > 0 {
            self.phase = Phase::Repeat { done };
        }
    }
}

/// Each repeat of these would wait for seconds.
fn is_too_slow_to_repeat(end: End) -> bool {
    matches!(
        end.failure(),
        Some(FailureKind::BlockedOutside | FailureKind::Incomplete)
    )
}
