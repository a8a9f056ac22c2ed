//! Medians, ratios and verdicts. This is also the shape of `results.json`.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::pools::PoolName;
use crate::runner::Samples;
use crate::workloads::{Row, Target, Unit, Workload, cores};

/// Why a pool has no figure in a row.
#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Absence {
    SatOut(&'static str),
    /// After this many seconds.
    TimedOut(u64),
    Failed(String),
}

#[derive(Serialize)]
pub struct Summary {
    pub median: f64,
    pub min: f64,
    pub max: f64,
    /// In the order that they were taken.
    samples: Vec<f64>,
}

impl Summary {
    fn of(samples: Vec<f64>) -> Self {
        let mut sorted = samples.clone();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        Self {
            median: sorted[last / 2].midpoint(sorted[last.div_ceil(2)]),
            min: sorted[0],
            max: sorted[last],
            samples,
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Cell {
    Measured(Summary),
    Absent(Absence),
}

#[derive(Serialize)]
pub struct Verdict {
    pub target: Target,
    /// `None` when a figure that it needs is missing.
    pub met: Option<bool>,
}

#[derive(Serialize)]
pub struct RowResult {
    pub workload: &'static str,
    pub label: &'static str,
    pub unit: Unit,
    pub pools: BTreeMap<PoolName, Cell>,
    pub best_peer: Option<PoolName>,
    /// The best Rust peer's median over ctlpool's: above 1, ctlpool is ahead.
    pub ratio: Option<f64>,
    pub verdicts: Vec<Verdict>,
}

impl RowResult {
    fn new(workload: &'static str, row: &Row, pools: BTreeMap<PoolName, Cell>) -> Self {
        let median = |pool| match pools.get(&pool)? {
            Cell::Measured(summary) => Some(summary.median),
            Cell::Absent(_) => None,
        };
        let peers = pools.keys().filter(|pool| pool.is_rust_peer());
        let best_peer = peers
            .filter_map(|&pool| Some((pool, median(pool)?)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(pool, _)| pool);
        let ratio_to = |pool| Some(median(pool)? / median(PoolName::Ctlpool)?);
        // A ratio to almost no allocations would say nothing.
        let ratio = best_peer
            .and_then(ratio_to)
            .filter(|_| row.unit != Unit::Allocations);
        let judge = |&target| {
            let met = match target {
                Target::Ratio(least) => ratio.map(|ratio| ratio >= least),
                Target::JavaRatio(least) => ratio_to(PoolName::Java).map(|ratio| ratio >= least),
                Target::AtMost(most) => median(PoolName::Ctlpool).map(|figure| figure <= most),
            };
            Verdict { target, met }
        };
        let verdicts = row.targets.iter().map(judge).collect();
        Self {
            workload,
            label: row.label,
            unit: row.unit,
            pools,
            best_peer,
            ratio,
            verdicts,
        }
    }

    pub fn summary(&self, pool: PoolName) -> Option<&Summary> {
        match self.pools.get(&pool)? {
            Cell::Measured(summary) => Some(summary),
            Cell::Absent(_) => None,
        }
    }
}

#[derive(Serialize)]
pub struct Results {
    pub cores: usize,
    pub java: Option<String>,
    pub samples: u32,
    pub scale: f64,
    pub pools: Vec<PoolName>,
    pub rows: Vec<RowResult>,
}

impl Results {
    pub fn new(pools: &[PoolName], samples: u32, scale: f64, java: Option<String>) -> Self {
        Self {
            cores: cores(),
            java,
            samples,
            scale,
            pools: pools.to_vec(),
            rows: Vec::new(),
        }
    }

    pub fn add(&mut self, workload: &Workload, samples: &BTreeMap<PoolName, Samples>) {
        for (index, row) in workload.rows.iter().enumerate() {
            let cell = |samples: &Samples| match samples {
                Ok(taken) => Cell::Measured(Summary::of(taken.iter().map(|s| s[index]).collect())),
                Err(absence) => Cell::Absent(absence.clone()),
            };
            let pools = samples.iter().map(|(&pool, samples)| (pool, cell(samples)));
            self.rows
                .push(RowResult::new(workload.name, row, pools.collect()));
        }
    }

    /// A slow peer is a result. A crash, a lost task or a hang in ctlpool is a failure.
    pub fn has_failure(&self) -> bool {
        let mut cells = self.rows.iter().flat_map(|row| &row.pools);
        cells.any(|(&pool, cell)| match cell {
            Cell::Measured(_) | Cell::Absent(Absence::SatOut(_)) => false,
            Cell::Absent(Absence::TimedOut(_)) => pool == PoolName::Ctlpool,
            Cell::Absent(Absence::Failed(_)) => true,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_has_the_median_and_the_range() {
        let odd = Summary::of(vec![9.0, 1.0, 2.0]);
        assert_eq!((odd.min, odd.median, odd.max), (1.0, 2.0, 9.0));
        assert_eq!(Summary::of(vec![9.0, 1.0, 2.0, 4.0]).median, 3.0);
    }

    #[test]
    fn the_ratio_is_against_the_best_rust_peer() {
        let row = Row {
            label: "",
            unit: Unit::Nanoseconds,
            targets: &[
                Target::Ratio(3.0),
                Target::Ratio(3.1),
                Target::JavaRatio(1.0),
                Target::AtMost(10.0),
            ],
        };
        let medians = [
            (PoolName::Ctlpool, 10.0),
            (PoolName::Rayon, 50.0),
            (PoolName::Tokio, 30.0),
            (PoolName::Java, 9.0),
            (PoolName::Ring, 5.0),
        ];
        let pools = medians.map(|(pool, median)| (pool, Cell::Measured(Summary::of(vec![median]))));
        let result = RowResult::new("", &row, pools.into());
        assert_eq!(result.ratio, Some(3.0));
        let met: Vec<_> = result.verdicts.iter().map(|verdict| verdict.met).collect();
        assert_eq!(met, [true, false, false, true].map(Some));
    }
}
