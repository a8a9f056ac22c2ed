//! What is swept, and what comes of it. This is also the shape of `sweep.json`.

use anyhow::Result;
use serde::Serialize;

use crate::plan::Variation;
use crate::pools::PoolName::{self, Ctlpool, Rayon, RustyPool, Tokio};
use crate::results::{Comparison, Conditions, RowResult};
use crate::runner::{Case, Runner};
use crate::workloads::{self, Peer};

/// The thing that varies.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    TaskNanos,
    Captures,
    Depth,
    Workers,
}

impl Axis {
    fn values(self) -> &'static [u64] {
        match self {
            Self::TaskNanos => &[0, 300, 1000, 3000, 10_000, 30_000, 100_000],
            Self::Captures => &[8, 24, 32, 56, 120, 248],
            Self::Depth => &[2, 6, 10, 14, 18],
            Self::Workers => &[1, 2, 4, 8, 16],
        }
    }

    fn variation(self, value: u64) -> Variation {
        let mut variation = Variation::default();
        let varied = match self {
            Self::TaskNanos => &mut variation.task_ns,
            Self::Captures => &mut variation.captures,
            Self::Depth => &mut variation.depth,
            Self::Workers => &mut variation.workers,
        };
        *varied = Some(value);
        variation
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::TaskNanos => "task length, µs",
            Self::Captures => "captures, bytes",
            Self::Depth => "depth",
            Self::Workers => "workers",
        }
    }

    /// A value in the unit of the label.
    pub fn show(self, value: u64) -> String {
        match self {
            Self::TaskNanos => (value as f64 / 1000.0).to_string(),
            Self::Captures | Self::Depth | Self::Workers => value.to_string(),
        }
    }
}

/// A workload, of which the first row is swept.
#[derive(Serialize)]
pub struct Subject {
    pub workload: &'static str,
    pub label: &'static str,
    /// Each point is compared with the best of these.
    pub peers: &'static [PoolName],
}

const fn subject(
    workload: &'static str,
    label: &'static str,
    peers: &'static [PoolName],
) -> Subject {
    Subject {
        workload,
        label,
        peers,
    }
}

const EXECUTE: &Subject = &subject("tiny", "execute", &[Rayon, RustyPool]);
const ROUND_TRIP: &Subject = &subject("round-trip", "submit and join", &[Rayon, RustyPool]);
const SCOPE: &Subject = &subject("scope", "one large scope", &[Rayon]);
const SMALL_SCOPES: &Subject = &subject("small-scopes", "scopes of 8 tasks", &[Rayon]);
const TREE: &Subject = &subject("tree", "a tree in one scope", &[Rayon]);
const FORK: &Subject = &subject("join", "recursive join", &[Rayon]);
const AWAIT: &Subject = &subject("await", "await one task", &[Tokio]);
const MAP: &Subject = &subject("map", "map", &[Rayon]);

pub const SERIES: &[(&Subject, Axis)] = &[
    (EXECUTE, Axis::TaskNanos),
    (ROUND_TRIP, Axis::TaskNanos),
    (AWAIT, Axis::TaskNanos),
    (MAP, Axis::TaskNanos),
    (SCOPE, Axis::TaskNanos),
    (SMALL_SCOPES, Axis::TaskNanos),
    (TREE, Axis::TaskNanos),
    (FORK, Axis::TaskNanos),
    (EXECUTE, Axis::Captures),
    (TREE, Axis::Depth),
    (FORK, Axis::Depth),
    (EXECUTE, Axis::Workers),
    (ROUND_TRIP, Axis::Workers),
    (SCOPE, Axis::Workers),
    (TREE, Axis::Workers),
    (FORK, Axis::Workers),
];

#[derive(Serialize)]
pub struct Point {
    pub value: u64,
    pub comparison: Option<Comparison>,
    pub row: RowResult,
}

#[derive(Serialize)]
pub struct Curve {
    #[serde(flatten)]
    pub subject: &'static Subject,
    pub axis: Axis,
    pub points: Vec<Point>,
}

#[derive(Serialize)]
pub struct Sweep {
    #[serde(flatten)]
    pub conditions: Conditions,
    pub curves: Vec<Curve>,
}

impl Sweep {
    pub fn run(runner: &Runner, series: &[(&'static Subject, Axis)]) -> Result<Self> {
        let curve = |&(subject, axis): &(&'static Subject, Axis)| {
            eprintln!("sweeping {} by {}", subject.workload, axis.label());
            let workload = workloads::named(subject.workload)?;
            let pools = [&[Ctlpool], subject.peers].concat();
            let point = |&value| {
                let variation = axis.variation(value);
                let row = runner
                    .run(
                        Case {
                            workload,
                            variation,
                        },
                        &pools,
                    )?
                    .remove(0);
                let comparison = row.compare(Peer::Best);
                Ok(Point {
                    value,
                    comparison,
                    row,
                })
            };
            let points = axis.values().iter().map(point).collect::<Result<_>>()?;
            Ok(Curve {
                subject,
                axis,
                points,
            })
        };
        Ok(Self {
            conditions: runner.conditions(Variation::default()),
            curves: series.iter().map(curve).collect::<Result<_>>()?,
        })
    }

    pub fn rows(&self) -> impl Iterator<Item = &RowResult> {
        let points = self.curves.iter().flat_map(|curve| &curve.points);
        points.map(|point| &point.row)
    }
}
