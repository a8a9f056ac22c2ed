//! Medians, ratios and verdicts. This is also the shape of `results.json`.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::pools::PoolName;
use crate::workloads::{Peer, Row, Target, Unit, Workload};

/// For each sample a measurement for each row, or why there are none.
pub type Samples = Result<Vec<Vec<f64>>, Absence>;

/// Why a pool has no measurement in a row.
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

    /// One median over the other, with the range of the ratios of samples from the same pass.
    fn over(&self, other: &Self) -> Self {
        let passes = self.samples.iter().zip(&other.samples);
        Self {
            median: self.median / other.median,
            ..Self::of(passes.map(|(this, other)| this / other).collect())
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Cell {
    Measured(Summary),
    Absent(Absence),
}

/// ctlpool beside one peer.
#[derive(Serialize)]
pub struct Comparison {
    pub peer: PoolName,
    /// The peer's measurement over ctlpool's: above 1, ctlpool is ahead.
    pub ratio: Summary,
}

#[derive(Serialize)]
pub struct Verdict {
    pub target: Target,
    pub comparison: Option<Comparison>,
    /// `None` when there is no target, or a measurement that it needs is missing.
    pub met: Option<bool>,
}

#[derive(Serialize)]
pub struct RowResult {
    pub workload: &'static str,
    pub label: &'static str,
    pub unit: Unit,
    pub pools: BTreeMap<PoolName, Cell>,
    pub verdicts: Vec<Verdict>,
}

impl RowResult {
    fn new(workload: &'static str, row: &Row, pools: BTreeMap<PoolName, Cell>) -> Self {
        let mut result = Self {
            workload,
            label: row.label,
            unit: row.unit,
            pools,
            verdicts: Vec::new(),
        };
        result.verdicts = row.targets.iter().map(|&t| result.judge(t)).collect();
        result
    }

    /// The rows of a workload.
    pub fn all(workload: &Workload, samples: &BTreeMap<PoolName, Samples>) -> Vec<Self> {
        let result = |(index, row)| {
            let column = |sample: &Vec<f64>| sample[index];
            let cell = |samples: &Samples| match samples {
                Ok(taken) => Cell::Measured(Summary::of(taken.iter().map(column).collect())),
                Err(absence) => Cell::Absent(absence.clone()),
            };
            let pools = samples.iter().map(|(&pool, samples)| (pool, cell(samples)));
            Self::new(workload.name, row, pools.collect())
        };
        workload.rows.iter().enumerate().map(result).collect()
    }

    pub fn summary(&self, pool: PoolName) -> Option<&Summary> {
        match self.pools.get(&pool)? {
            Cell::Measured(summary) => Some(summary),
            Cell::Absent(_) => None,
        }
    }

    pub fn compare(&self, peer: Peer) -> Option<Comparison> {
        let candidates = self.pools.keys().filter(|&&pool| match peer {
            Peer::Best => pool.is_rust_peer(),
            Peer::Named(name) => pool == name,
        });
        let (peer, theirs) = candidates
            .filter_map(|&pool| Some((pool, self.summary(pool)?)))
            .min_by(|a, b| a.1.median.total_cmp(&b.1.median))?;
        let ratio = theirs.over(self.summary(PoolName::Ctlpool)?);
        // A ratio to almost no allocations would say nothing.
        (self.unit != Unit::Allocations).then_some(Comparison { peer, ratio })
    }

    fn judge(&self, target: Target) -> Verdict {
        let comparison = self.compare(match target {
            Target::Ratio(peer, _) | Target::EveryRun(peer, _) => peer,
            Target::AtMost(_) | Target::None => Peer::Best,
        });
        let ratio = comparison.as_ref().map(|comparison| &comparison.ratio);
        let met = match target {
            Target::Ratio(_, least) => ratio.map(|ratio| ratio.median >= least),
            Target::EveryRun(_, least) => ratio.map(|ratio| ratio.min >= least),
            Target::AtMost(most) => (self.summary(PoolName::Ctlpool)).map(|own| own.median <= most),
            Target::None => None,
        };
        Verdict {
            target,
            comparison,
            met,
        }
    }

    /// A slow peer is a result. A crash, a lost task or a hang in ctlpool is a failure.
    pub fn has_failure(&self) -> bool {
        self.pools.iter().any(|(&pool, cell)| match cell {
            Cell::Measured(_) | Cell::Absent(Absence::SatOut(_)) => false,
            Cell::Absent(Absence::TimedOut(_)) => pool == PoolName::Ctlpool,
            Cell::Absent(Absence::Failed(_)) => true,
        })
    }
}

/// What a run's measurements depend on, besides the machine.
#[derive(Serialize)]
pub struct Conditions {
    pub cores: usize,
    pub samples: u32,
    pub scale: f64,
    /// The arguments that changed the workloads' plans.
    pub changes: Vec<String>,
    pub java: Option<String>,
}

#[derive(Serialize)]
pub struct Results {
    #[serde(flatten)]
    pub conditions: Conditions,
    pub rows: Vec<RowResult>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts(targets: &'static [Target], pools: &[(PoolName, &[f64])]) -> Vec<Option<bool>> {
        let row = Row {
            label: "",
            unit: Unit::Nanoseconds,
            targets,
        };
        let cell =
            |&(pool, samples): &(_, &[f64])| (pool, Cell::Measured(Summary::of(samples.into())));
        let result = RowResult::new("", &row, pools.iter().map(cell).collect());
        result.verdicts.iter().map(|verdict| verdict.met).collect()
    }

    #[test]
    fn a_summary_has_the_median_and_the_range() {
        let odd = Summary::of(vec![9.0, 1.0, 2.0]);
        assert_eq!((odd.min, odd.median, odd.max), (1.0, 2.0, 9.0));
        assert_eq!(Summary::of(vec![9.0, 1.0, 2.0, 4.0]).median, 3.0);
    }

    #[test]
    fn a_target_is_judged_against_its_own_peer() {
        let targets = &[
            Target::Ratio(Peer::Best, 3.0),
            Target::Ratio(Peer::Best, 3.1),
            Target::Ratio(Peer::Named(PoolName::Rayon), 5.0),
            Target::Ratio(Peer::Named(PoolName::Java), 1.0),
            Target::Ratio(Peer::Named(PoolName::Qubit), 1.0),
            Target::AtMost(10.0),
        ];
        let pools: [(_, &[f64]); 5] = [
            (PoolName::Ctlpool, &[10.0]),
            (PoolName::Rayon, &[50.0]),
            (PoolName::Tokio, &[30.0]),
            (PoolName::Java, &[9.0]),
            (PoolName::Ring, &[5.0]),
        ];
        let (yes, no) = (Some(true), Some(false));
        assert_eq!(verdicts(targets, &pools), [yes, no, yes, no, None, yes]);
    }

    #[test]
    fn one_bad_run_misses_a_target_for_every_run() {
        let targets = &[
            Target::Ratio(Peer::Best, 3.0),
            Target::EveryRun(Peer::Best, 3.0),
            Target::EveryRun(Peer::Best, 1.5),
        ];
        let pools: [(_, &[f64]); 2] = [
            (PoolName::Ctlpool, &[10.0, 20.0, 10.0]),
            (PoolName::Rayon, &[30.0, 30.0, 40.0]),
        ];
        assert_eq!(verdicts(targets, &pools), [true, false, true].map(Some));
    }
}
