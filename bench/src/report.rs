//! The Markdown report.

use std::collections::BTreeSet;

use tabled::builder::Builder;
use tabled::settings::Style;

use crate::pools::PoolName;
use crate::results::{Absence, Cell, Comparison, Conditions, Results, RowResult, Summary, Verdict};
use crate::workloads::{Peer, Target, Unit};

pub fn markdown(results: &Results) -> String {
    format!(
        "{}\n\n{}\n{}{}",
        preface(&results.conditions),
        verdicts(&results.rows),
        all_pools(&results.rows),
        notes(&results.rows),
    )
}

pub fn preface(conditions: &Conditions) -> String {
    let Conditions {
        cores,
        samples,
        scale,
        changes,
        java,
    } = conditions;
    let mut text = format!("Cores: {cores}. Samples: {samples}. Scale: {scale}.");
    if !changes.is_empty() {
        text += &format!(" Workloads changed by `{}`.", changes.join(" "));
    }
    if let Some(java) = java {
        text += &format!(" Java: {java}.");
    }
    text + "\n\nMeasurements are the median (lowest–highest), and lower is better. A ratio is the peer's median\n\
            over ctlpool's (worst run–best run): above 1×, ctlpool is ahead."
}

pub fn table(headings: Vec<String>, records: impl Iterator<Item = Vec<String>>) -> String {
    let table: Builder = [headings].into_iter().chain(records).collect();
    table.build().with(Style::markdown()).to_string()
}

/// A line for each target.
fn verdicts(rows: &[RowResult]) -> String {
    let headings = ["Row", "ctlpool", "Peer", "Ratio", "Target", "Met"];
    let records = rows.iter().flat_map(|row| {
        row.verdicts.iter().map(|verdict| {
            let mut record = vec![row.label.to_owned()];
            record.extend(beside_peer(row, verdict.comparison.as_ref()));
            record.extend([target(verdict.target), met(verdict).to_owned()]);
            record
        })
    });
    table(headings.map(String::from).into(), records)
}

/// The cells for ctlpool, its peer, and their ratio.
pub fn beside_peer(row: &RowResult, comparison: Option<&Comparison>) -> [String; 3] {
    let (peer, ratio) = comparison.map_or_else(Default::default, |Comparison { peer, ratio }| {
        (
            format!("{peer} {}", cell(row, *peer)),
            summary(ratio, Unit::Factor),
        )
    });
    [cell(row, PoolName::Ctlpool), peer, ratio]
}

/// Every pool's measurements, in the rows where more ran than the first table shows.
fn all_pools(rows: &[RowResult]) -> String {
    let rows: Vec<_> = rows.iter().filter(|row| row.pools.len() > 2).collect();
    if rows.is_empty() {
        return String::new();
    }
    let pools: BTreeSet<_> = rows.iter().flat_map(|row| row.pools.keys()).collect();
    let mut headings = vec!["Row".to_owned()];
    headings.extend(pools.iter().map(ToString::to_string));
    let records = rows.iter().map(|row| {
        let cells = pools.iter().map(|&&pool| cell(row, pool));
        [row.label.to_owned()].into_iter().chain(cells).collect()
    });
    format!("\n{}\n", table(headings, records))
}

fn cell(row: &RowResult, pool: PoolName) -> String {
    match row.pools.get(&pool) {
        Some(Cell::Measured(measured)) => summary(measured, row.unit),
        Some(Cell::Absent(Absence::SatOut(_))) | None => "–".to_owned(),
        Some(Cell::Absent(Absence::TimedOut(_))) => "timed out".to_owned(),
        Some(Cell::Absent(Absence::Failed(_))) => "**failed**".to_owned(),
    }
}

fn target(target: Target) -> String {
    let name = |peer| match peer {
        Peer::Best => "the best peer".to_owned(),
        Peer::Named(pool) => pool.to_string(),
    };
    match target {
        Target::Ratio(peer, least) => format!("≥ {least:.2}× {}", name(peer)),
        Target::EveryRun(peer, least) => format!("≥ {least:.2}× {}, on every run", name(peer)),
        Target::AtMost(most) => format!("≤ {most}"),
        Target::None => String::new(),
    }
}

fn met(verdict: &Verdict) -> &'static str {
    match (verdict.met, verdict.target) {
        (Some(true), _) => "yes",
        (Some(false), _) => "**no**",
        (None, Target::None) => "",
        (None, _) => "not judged",
    }
}

pub fn summary(summary: &Summary, unit: Unit) -> String {
    let (divisor, suffix) = match unit {
        Unit::Nanoseconds if summary.median >= 1e6 => (1e6, " ms"),
        Unit::Nanoseconds if summary.median >= 1e3 => (1e3, " µs"),
        Unit::Nanoseconds => (1.0, " ns"),
        Unit::Bytes => (1.0, " B"),
        Unit::Allocations => (1.0, ""),
        Unit::Factor => (1.0, "×"),
    };
    let [median, min, max] = [summary.median, summary.min, summary.max].map(|x| x / divisor);
    let decimals = match median {
        _ if unit == Unit::Allocations => 3,
        ..0.1 => 3,
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{median:.decimals$}{suffix} ({min:.decimals$}–{max:.decimals$})")
}

/// A line for each reason that a cell is empty, with the pools and workloads that it applies to.
pub fn notes<'a>(rows: impl IntoIterator<Item = &'a RowResult>) -> String {
    let mut notes: Vec<(String, Vec<String>, Vec<String>)> = Vec::new();
    for row in rows {
        for (pool, cell) in &row.pools {
            let reason = match cell {
                Cell::Measured(_) => continue,
                Cell::Absent(Absence::SatOut(reason)) => (*reason).to_owned(),
                Cell::Absent(Absence::TimedOut(seconds)) => {
                    format!("a sample of {pool} took over {seconds} s")
                }
                Cell::Absent(Absence::Failed(cause)) => {
                    format!("a sample of {pool} failed: {cause}")
                }
            };
            let known = notes.iter().position(|note| note.0 == reason);
            let index = known.unwrap_or_else(|| {
                notes.push((reason, Vec::new(), Vec::new()));
                notes.len() - 1
            });
            let (_, pools, workloads) = &mut notes[index];
            for (names, name) in [
                (pools, pool.to_string()),
                (workloads, format!("`{}`", row.workload)),
            ] {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
    }
    let lines = notes.iter().map(|(reason, pools, workloads)| {
        format!(
            "\n- {} in {}: {reason}.",
            pools.join(", "),
            workloads.join(", ")
        )
    });
    lines.collect::<String>() + "\n"
}
