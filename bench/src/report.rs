//! The Markdown report.

use tabled::builder::Builder;
use tabled::settings::Style;

use crate::results::{Absence, Cell, Results, RowResult, Summary, Verdict};
use crate::workloads::{Target, Unit};

pub fn markdown(results: &Results) -> String {
    let Results {
        cores,
        samples,
        scale,
        ..
    } = results;
    let java = results.java.as_deref().unwrap_or("Java was not run");
    let mut table = Builder::new();
    let headings = ["Workload", "Ratio", "Target", "Met"].map(String::from);
    table.push_record(
        headings
            .into_iter()
            .chain(results.pools.iter().map(ToString::to_string)),
    );
    for row in &results.rows {
        table.push_record(record(row));
    }
    format!(
        "Cores: {cores}. Samples: {samples}. Scale: {scale}. {java}.\n\n\
         Each cell is the median (lowest–highest), and lower is better. The ratio is the best Rust\n\
         peer's median over ctlpool's: above 1×, ctlpool is ahead. Java and the ring are not peers.\n\n\
         {}\n{}",
        table.build().with(Style::markdown()),
        notes(results),
    )
}

fn record(row: &RowResult) -> Vec<String> {
    let ratio = match row.ratio.zip(row.best_peer) {
        Some((ratio, peer)) if ratio < 0.1 => format!("1/{:.0} {peer}", ratio.recip()),
        Some((ratio, peer)) => format!("{ratio:.2}× {peer}"),
        None => String::new(),
    };
    let list =
        |text: fn(&Verdict) -> String| row.verdicts.iter().map(text).collect::<Vec<_>>().join("; ");
    let mut record = vec![row.label.to_owned(), ratio, list(target), list(met)];
    record.extend(row.pools.values().map(|cell| match cell {
        Cell::Measured(summary) => figures(summary, row.unit),
        Cell::Absent(Absence::SatOut(_)) => "–".to_owned(),
        Cell::Absent(Absence::TimedOut(_)) => "timed out".to_owned(),
        Cell::Absent(Absence::Failed(_)) => "**failed**".to_owned(),
    }));
    record
}

fn target(verdict: &Verdict) -> String {
    match verdict.target {
        Target::Ratio(least) => format!("≥ {least:.2}×"),
        Target::JavaRatio(least) => format!("≥ {least:.2}× Java"),
        Target::AtMost(most) => format!("≤ {most}"),
    }
}

fn met(verdict: &Verdict) -> String {
    match verdict.met {
        Some(true) => "yes",
        Some(false) => "**no**",
        None => "not judged",
    }
    .to_owned()
}

fn figures(summary: &Summary, unit: Unit) -> String {
    let (divisor, suffix) = match unit {
        Unit::Nanoseconds if summary.median >= 1e6 => (1e6, " ms"),
        Unit::Nanoseconds if summary.median >= 1e3 => (1e3, " µs"),
        Unit::Nanoseconds => (1.0, " ns"),
        Unit::Bytes => (1.0, " B"),
        Unit::Allocations => (1.0, ""),
    };
    let [median, min, max] = [summary.median, summary.min, summary.max].map(|x| x / divisor);
    let decimals = match median {
        _ if unit == Unit::Allocations => 3,
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{median:.decimals$}{suffix} ({min:.decimals$}–{max:.decimals$})")
}

/// A line for each reason that a cell is empty, with the pools and workloads that it applies to.
fn notes(results: &Results) -> String {
    let mut notes: Vec<(String, Vec<String>, Vec<String>)> = Vec::new();
    for row in &results.rows {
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
