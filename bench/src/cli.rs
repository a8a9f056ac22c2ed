//! The command line.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Parser, Subcommand, ValueEnum, value_parser};

use crate::plan::{Variation, cores};
use crate::pools::PoolName;
use crate::results::{Conditions, Results, RowResult};
use crate::runner::{Case, Runner};
use crate::workloads::{self, WORKLOADS};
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
    /// Processes for each pool and workload
    #[arg(short = 'n', long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    samples: u32,
    /// Multiplies the time that a sample measures. Below 1, rounds shrink too
    #[arg(short, long, global = true, default_value_t = 1.0, value_parser = scale)]
    scale: f64,
    /// Seconds after which a sample is ended, multiplied by a scale above 1
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    time_limit: u32,
    /// Directory for results.md, results.svg and results.json
    #[arg(short, long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/target/results"))]
    out: PathBuf,
    #[command(flatten)]
    variation: Variation,
}

#[derive(Subcommand)]
enum Command {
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
    fs::create_dir_all(&cli.out).with_context(|| format!("creating {}", cli.out.display()))?;

    let time_limit = Duration::from_secs(cli.time_limit.into()).mul_f64(cli.scale.max(1.0));
    let runner = Runner::prepare(&workloads, &pools, cli.scale, time_limit)?;
    let mut results = Results {
        conditions: Conditions {
            cores: cores(),
            samples: cli.samples,
            scale: cli.scale,
            changes: cli.variation.arguments(),
            java: runner.java_version(),
        },
        rows: Vec::new(),
    };
    for workload in workloads {
        eprintln!("running {}", workload.name);
        let case = Case {
            workload,
            variation: cli.variation,
        };
        results.rows.extend(runner.run(case, &pools, cli.samples)?);
    }

    let markdown = report::markdown(&results);
    print!("{markdown}");
    fs::write(cli.out.join("results.md"), markdown)?;
    fs::write(
        cli.out.join("results.json"),
        serde_json::to_string_pretty(&results)?,
    )?;
    chart::draw(&results, &cli.out.join("results.svg"))?;
    eprintln!(
        "wrote results.md, results.svg and results.json to {}",
        cli.out.display()
    );
    ensure!(
        !results.rows.iter().any(RowResult::has_failure),
        "a sample failed; see the notes under the table"
    );
    Ok(())
}
