//! The words of each verdict that is not a pass.

use super::count;
use crate::{Failure, FailureKind, Record};

const NOT_DETERMINISTIC: &str = "Look for state that outlives an execution, real time, random \
    numbers or the order of a `HashMap` or `HashSet`.";

fn failure(kind: FailureKind, executions: u64, schedule: &str, report: String) -> Failure {
    Failure {
        kind,
        schedule: schedule.to_owned(),
        report,
        panic_message: None,
        executions,
        repeats: true,
    }
}

pub(crate) fn failed(
    record: &Record,
    executions: u64,
    repeats: bool,
    how_to_replay: &dyn Fn(&str) -> String,
) -> Failure {
    let (Some(kind), Some(story)) = (record.end.failure(), &record.story) else {
        unreachable!("the execution has failed");
    };
    let schedule = record.schedule.to_string();
    let mut report = format!(
        "{}\nFound in execution {executions}. {}\n",
        story.body, story.circumstances
    );
    if !repeats {
        report += "The same schedule did not fail again in the same way, so the program is not \
            deterministic and a replay may pass. ";
        report += NOT_DETERMINISTIC;
        report += "\n";
    }
    report += &how_to_replay(&schedule);
    Failure {
        panic_message: story.panic_message.clone(),
        repeats,
        ..failure(kind, executions, &schedule, report)
    }
}

pub(crate) fn out_of_budget(executions: u64, bound: Option<usize>) -> Failure {
    let report = match bound {
        Some(bound) => format!(
            "incomplete: {} passed, but the search reached its limit before it had run every \
             schedule{}. Raise `time_limit` or `executions`, lower the bound, or shrink \
             the program.",
            count(executions, "execution"),
            match bound {
                usize::MAX => String::new(),
                _ => format!(" within {}", count(bound as u64, "preemption")),
            },
        ),
        None => "incomplete: no execution ended within `time_limit` and `executions`.".to_owned(),
    };
    failure(FailureKind::Incomplete, executions, "", report)
}

pub(crate) fn not_deterministic(executions: u64) -> Failure {
    let report = format!(
        "incomplete: after {}, the program took other steps under the same choices, so its \
         schedules cannot be enumerated. {NOT_DETERMINISTIC}",
        count(executions, "execution"),
    );
    failure(FailureKind::Incomplete, executions, "", report)
}

pub(crate) fn unreadable(schedule: &str) -> Failure {
    let report =
        format!("stale schedule: {schedule:?} is not a schedule that this version prints.");
    failure(FailureKind::StaleSchedule, 0, schedule, report)
}

pub(crate) fn stale(schedule: &str, other: Option<Failure>) -> Failure {
    let mut report = format!(
        "stale schedule: {schedule:?} no longer fits: the program takes other steps than it did. \
         Search again."
    );
    if let Some(other) = other {
        report += &format!("\n\nThe execution failed all the same.\n\n{other}");
    }
    failure(FailureKind::StaleSchedule, 1, schedule, report)
}
