//! The results as text, JSON and JUnit.

use std::time::Duration;

use comfy_table::{CellAlignment, Table, presets};
use ctlpool_model::{Limit, Situation, Verdict};
use indicatif::HumanCount;
use junit_report::{ReportBuilder, TestCaseBuilder, TestSuiteBuilder};
use serde_json::{Value, json};

use crate::{Checked, worst};

fn groups(results: &[Checked]) -> impl Iterator<Item = &[Checked]> {
    results.chunk_by(|one, next| one.group == next.group)
}

fn states(results: &[Checked]) -> u64 {
    results
        .iter()
        .map(|checked| checked.report.states as u64)
        .sum()
}

fn seconds(results: &[Checked]) -> f64 {
    results
        .iter()
        .map(|checked| checked.time)
        .sum::<Duration>()
        .as_secs_f64()
}

fn flag(limit: Limit) -> &'static str {
    match limit {
        Limit::States => "--max-states",
        Limit::Memory => "--max-memory",
    }
}

fn not_covered(subject: &str, situations: &[Situation]) -> String {
    let line = |situation: &Situation| format!("\n  {situation:16}  {}", situation.description());
    let lines: String = situations.iter().map(line).collect();
    format!("{subject} never reached these, so the verdict says nothing about them:{lines}")
}

/// What concerns some scenario of a suite, and none reached.
fn never_reached(results: &[Checked]) -> Vec<Situation> {
    let missed = |situation: &Situation| {
        let mut concerned = results
            .iter()
            .filter(|each| situation.concerns(&each.scenario))
            .peekable();
        concerned.peek().is_some()
            && concerned.all(|each| each.report.never_reached.contains(situation))
    };
    Situation::ALL.iter().copied().filter(missed).collect()
}

fn names(situations: &[Situation]) -> Value {
    situations
        .iter()
        .map(|situation| situation.name())
        .collect()
}

pub fn text(checked: &Checked, mermaid: bool) -> String {
    let Checked {
        scenario,
        report,
        time,
        ..
    } = checked;
    let (verdict, states) = (&report.verdict, HumanCount(report.states as u64));
    let summary = format!(
        "{verdict} ({states} states, {:.1} s): {scenario}",
        time.as_secs_f64()
    );
    match verdict {
        Verdict::Holds if report.never_reached.is_empty() => summary,
        Verdict::Holds => format!("{summary}\n{}", not_covered("It", &report.never_reached)),
        // The summary is a comment, so that the output is a diagram as it stands.
        Verdict::Violated(trace) if mermaid => format!("{}    %% {summary}", trace.mermaid()),
        Verdict::Violated(trace) if !trace.is_shortest && trace.loop_start.is_none() => {
            format!("{summary}\n\n{trace}\nA limit ended the search for a shorter trace.")
        }
        Verdict::Violated(trace) => format!("{summary}\n\n{trace}"),
        Verdict::Incomplete(limit) => {
            format!(
                "{summary}\nThe search reached {} before its end.",
                flag(*limit)
            )
        }
    }
}

pub fn suite_text(results: &[Checked], mermaid: bool) -> String {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header(["group", "scenarios", "states", "seconds", "verdict"]);
    let named = groups(results).map(|group| (group[0].group, group));
    for (name, group) in named.chain([("total", results)]) {
        table.add_row([
            name.to_owned(),
            group.len().to_string(),
            HumanCount(states(group)).to_string(),
            format!("{:.1}", seconds(group)),
            worst(group).to_string(),
        ]);
    }
    for numbers in table.column_iter_mut().skip(1).take(3) {
        numbers.set_cell_alignment(CellAlignment::Right);
    }
    let failed = results
        .iter()
        .filter(|checked| checked.report.verdict != Verdict::Holds);
    let details: String = failed
        .map(|checked| text(checked, mermaid) + "\n\n")
        .collect();
    match (worst(results), never_reached(results)) {
        (Verdict::Holds, missed) if !missed.is_empty() => {
            format!("{table}\n{}", not_covered("The suite", &missed))
        }
        _ => format!("{details}{table}"),
    }
}

pub fn json(checked: &Checked) -> Value {
    let Checked {
        group,
        scenario,
        report,
        time,
    } = checked;
    let mut object = json!({
        "verdict": report.verdict.to_string(),
        "group": group,
        "scenario": scenario.to_string(),
        "states": report.states,
        "transitions": report.transitions,
        "seconds": time.as_secs_f64(),
    });
    match &report.verdict {
        Verdict::Holds => object["never_reached"] = names(&report.never_reached),
        Verdict::Incomplete(limit) => object["limit"] = flag(*limit).into(),
        Verdict::Violated(trace) => {
            let rows = trace.rows.iter().map(|row| {
                json!({
                    "thread": trace.threads[row.thread],
                    "machine": row.machine,
                    "place": row.place.map(|place| format!("{place:?}")),
                    "action": row.text(),
                    "ctl": row.ctl_text(),
                    "queue": row.queue,
                })
            });
            object["property"] = trace.violation.property.name().into();
            object["detail"] = trace.violation.detail.into();
            object["trace"] = rows.collect();
            object["shortest"] = trace.is_shortest.into();
            object["loop_start"] = trace.loop_start.into();
        }
    }
    object
}

pub fn suite_json(results: &[Checked]) -> Value {
    json!({
        "verdict": worst(results).to_string(),
        "states": states(results),
        "seconds": seconds(results),
        "scenarios": results.iter().map(json).collect::<Value>(),
    })
}

pub fn junit(results: &[Checked]) -> junit_report::Report {
    let case = |checked: &Checked| {
        let name = checked.scenario.to_string();
        let time = junit_report::Duration::seconds_f64(checked.time.as_secs_f64());
        let mut case = match &checked.report.verdict {
            Verdict::Holds => TestCaseBuilder::success(&name, time),
            Verdict::Violated(trace) => {
                let violation = trace.violation;
                TestCaseBuilder::failure(&name, time, violation.property.name(), violation.detail)
            }
            Verdict::Incomplete(limit) => {
                TestCaseBuilder::error(&name, time, "incomplete", flag(*limit))
            }
        };
        case.set_classname(checked.group)
            .set_trace(&text(checked, false))
            .build()
    };
    let suite = |group: &[Checked]| {
        TestSuiteBuilder::new(group[0].group)
            .add_testcases(group.iter().map(case))
            .build()
    };
    ReportBuilder::new()
        .add_testsuites(groups(results).map(suite))
        .build()
}
