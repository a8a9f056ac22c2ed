//! The command line.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Parser, Subcommand, ValueEnum, value_parser};

use crate::pools::PoolName;
use crate::results::Results;
use crate::runner::Runner;
use crate::workloads::{WORKLOADS, Workload};
use crate::{chart, report};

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
}

#[derive(Subcommand)]
enum Command {
    /// Takes one sample in this process, for a profiler, and prints a figure for each of its rows
    Sample {
        #[arg(ignore_case = true, value_parser = workload_names())]
        workload: String,
        #[arg(ignore_case = true)]
        pool: PoolName,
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
        Some(Command::Sample { workload, pool }) => {
            let workload = WORKLOADS.iter().find(|known| known.is_named(workload));
            let plan = workload.context("no such workload")?.plan(cli.scale);
            println!("{}", serde_json::to_string(&pool.sample(&plan)?)?);
            Ok(())
        }
        None => compare(&cli),
    }
}

fn compare(cli: &Cli) -> Result<()> {
    let is_chosen = |workload: &&Workload| {
        cli.workloads.is_empty() || cli.workloads.iter().any(|name| workload.is_named(name))
    };
    let workloads: Vec<_> = WORKLOADS.iter().filter(is_chosen).collect();
    let mut pools = PoolName::value_variants().to_vec();
    pools.retain(|pool| cli.pools.is_empty() || cli.pools.contains(pool));
    fs::create_dir_all(&cli.out).with_context(|| format!("creating {}", cli.out.display()))?;

    let time_limit = Duration::from_secs(cli.time_limit.into()).mul_f64(cli.scale.max(1.0));
    let runner = Runner::prepare(&workloads, &pools, cli.scale, time_limit)?;
    let mut results = Results::new(&pools, cli.samples, cli.scale, runner.java_version());
    for workload in workloads {
        eprintln!("running {}", workload.name);
        results.add(workload, &runner.run(workload, &pools, cli.samples)?);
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
        !results.has_failure(),
        "a sample failed; see the notes under the table"
    );
    Ok(())
}
