//! The command line.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use serde::Serialize;

use crate::plan::Variation;
use crate::pools::PoolName;
use crate::results::{Results, RowResult};
use crate::runner::{Case, Runner};
use crate::sweep::{self, SERIES, Sweep};
use crate::workloads::{self, WORKLOADS, Workload};
use crate::{chart, measure, report};

/// Runs ctlpool beside other thread pools, and reports a table, a chart and JSON.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Workloads to run, separated by commas [default: all]
    #[arg(short, long, value_delimiter = ',', ignore_case = true, value_parser = workload_names())]
    workloads: Vec<String>,
    /// Pools to run, separated by commas [default: all]
    #[arg(short, long, value_delimiter = ',', ignore_case = true)]
    pools: Vec<PoolName>,
    /// Multiplies the time that a sample measures. Below 1, rounds shrink too
    #[arg(short, long, global = true, default_value_t = 1.0, value_parser = scale)]
    scale: f64,
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    variation: Variation,
}

/// What the table and the sweep have in common.
#[derive(Args)]
struct Run {
    /// Processes for each pool and workload
    #[arg(short = 'n', long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    samples: u32,
    /// Seconds after which a sample is ended, multiplied by a scale above 1
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    time_limit: u32,
    /// Directory for the table, the chart and the JSON
    #[arg(short, long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/target/results"))]
    out: PathBuf,
}

#[derive(Subcommand)]
enum Command {
    /// Varies task length, captures, depth and workers, and plots the ratio to the peers
    Sweep {
        /// Workloads to sweep, separated by commas [default: all]
        #[arg(short, long, value_delimiter = ',', ignore_case = true, value_parser = swept_names())]
        workloads: Vec<String>,
        #[command(flatten)]
        run: Run,
    },
    /// Takes one sample in this process, for a profiler, and prints a measurement for each of its rows
    Sample {
        #[arg(ignore_case = true, value_parser = workload_names())]
        workload: String,
        #[arg(ignore_case = true)]
        pool: PoolName,
        #[command(flatten)]
        variation: Variation,
    },
}

fn workload_names() -> PossibleValuesParser {
    PossibleValuesParser::new(
        WORKLOADS
            .iter()
            .map(|workload| PossibleValue::new(workload.name).help(workload.rows[0].label)),
    )
}

fn swept_names() -> PossibleValuesParser {
    let names: BTreeSet<_> = SERIES.iter().map(|(subject, _)| subject.workload).collect();
    PossibleValuesParser::new(names)
}

fn scale(text: &str) -> Result<f64> {
    let scale = text.parse()?;
    ensure!(
        (0.001..=1000.0).contains(&scale),
        "must be from 0.001 to 1000"
    );
    Ok(scale)
}

/// Parses the arguments and runs. A missed target is a result; a failed sample is an error.
pub fn main() -> Result<()> {
    let cli = Cli::parse();
    match &cli.command {
        Some(Command::Sample {
            workload,
            pool,
            variation,
        }) => {
            let plan = workloads::named(workload)?
                .plan
                .varied(cli.scale, *variation);
            println!(
                "{}",
                serde_json::to_string(&measure::sample(*pool, &plan)?)?
            );
            Ok(())
        }
        Some(Command::Sweep { workloads, run }) => run_sweep(workloads, run, cli.scale),
        None => compare(&cli),
    }
}

fn compare(cli: &Cli) -> Result<()> {
    let workloads: Vec<_> = match &cli.workloads[..] {
        [] => WORKLOADS.iter().collect(),
        names => names
            .iter()
            .map(|name| workloads::named(name))
            .collect::<Result<_>>()?,
    };
    let mut pools = PoolName::value_variants().to_vec();
    pools.retain(|pool| cli.pools.is_empty() || cli.pools.contains(pool));

    let runner = cli.run.prepare(&workloads, &pools, cli.scale)?;
    let variation = cli.variation;
    let mut results = Results {
        conditions: runner.conditions(variation),
        rows: Vec::new(),
    };
    for workload in workloads {
        eprintln!("running {}", workload.name);
        results.rows.extend(runner.run(
            Case {
                workload,
                variation,
            },
            &pools,
        )?);
    }
    chart::draw(&results, &cli.run.out.join("results.svg"))?;
    cli.run
        .write("results", &report::markdown(&results), &results)?;
    ensure_no_failure(results.rows.iter())
}

fn run_sweep(names: &[String], run: &Run, scale: f64) -> Result<()> {
    let mut series = SERIES.to_vec();
    series.retain(|(subject, _)| {
        names.is_empty()
            || names
                .iter()
                .any(|name| name.eq_ignore_ascii_case(subject.workload))
    });
    // The sweep needs neither Java nor the counting allocator.
    let results = Sweep::run(&run.prepare(&[], &[], scale)?, &series)?;
    sweep::draw(&results, &run.out.join("sweep.svg"))?;
    run.write("sweep", &sweep::markdown(&results), &results)?;
    ensure_no_failure(results.rows())
}

impl Run {
    fn prepare(&self, workloads: &[&Workload], pools: &[PoolName], scale: f64) -> Result<Runner> {
        fs::create_dir_all(&self.out)
            .with_context(|| format!("creating {}", self.out.display()))?;
        let time_limit = Duration::from_secs(self.time_limit.into()).mul_f64(scale.max(1.0));
        Runner::prepare(workloads, pools, self.samples, scale, time_limit)
    }

    fn write(&self, name: &str, markdown: &str, results: &impl Serialize) -> Result<()> {
        print!("{markdown}");
        let path = self.out.join(name);
        fs::write(path.with_extension("md"), markdown)?;
        fs::write(
            path.with_extension("json"),
            serde_json::to_string_pretty(results)?,
        )?;
        eprintln!("wrote {}.md, .svg and .json", path.display());
        Ok(())
    }
}

fn ensure_no_failure<'a>(mut rows: impl Iterator<Item = &'a RowResult>) -> Result<()> {
    ensure!(
        !rows.any(RowResult::has_failure),
        "a sample failed; see the notes under the table"
    );
    Ok(())
}
