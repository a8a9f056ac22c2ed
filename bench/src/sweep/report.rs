//! The sweep in Markdown: the extremes of each curve, and then every point.

use super::series::{Curve, Point, Sweep};
use crate::report::{beside_peer, notes, preface, summary, table};
use crate::workloads::Unit;

pub fn markdown(sweep: &Sweep) -> String {
    let extreme_headings = [
        "Workload",
        "Varied",
        "Lowest ratio",
        "At",
        "Highest ratio",
        "At",
        "Worst run",
    ];
    let point_headings = ["Workload", "Varied", "At", "ctlpool", "Peer", "Ratio"];
    let points = sweep.curves.iter().flat_map(|curve| {
        curve.points.iter().map(|point| {
            let mut record = heading(curve);
            record.push(curve.axis.show(point.value));
            record.extend(beside_peer(&point.row, point.comparison.as_ref()));
            record
        })
    });
    format!(
        "{}\n\n{}\n\n{}\n{}",
        preface(&sweep.conditions),
        table(
            extreme_headings.map(String::from).into(),
            sweep.curves.iter().map(extremes)
        ),
        table(point_headings.map(String::from).into(), points),
        notes(sweep.rows()),
    )
}

fn heading(curve: &Curve) -> Vec<String> {
    vec![curve.subject.label.into(), curve.axis.label().into()]
}

/// Left empty if a point is missing, since that may have been the worst.
fn extremes(curve: &Curve) -> Vec<String> {
    let mut record = heading(curve);
    let ratios = curve.points.iter().map(
        |Point {
             value, comparison, ..
         }| { Some((*value, &comparison.as_ref()?.ratio)) },
    );
    if let Some(mut ratios) = ratios.collect::<Option<Vec<_>>>() {
        ratios.sort_by(|a, b| a.1.median.total_cmp(&b.1.median));
        for (value, ratio) in [ratios[0], ratios[ratios.len() - 1]] {
            record.extend([summary(ratio, Unit::Factor), curve.axis.show(value)]);
        }
        let runs = ratios.iter().map(|(_, ratio)| ratio.min);
        record.push(format!("{:.3}×", runs.fold(f64::INFINITY, f64::min)));
    }
    record
}
