//! `ctlpool-check`: explores every schedule of the pool's protocol.

use std::error::Error;
use std::fs::File;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;
use ctlpool_model::{Protocol, Report, Scenario, Search, Verdict, machines};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::args::Args;

mod args;
mod output;
mod replay;

/// One scenario's search.
struct Checked {
    group: &'static str,
    scenario: Scenario,
    report: Report,
    time: Duration,
}

fn main() -> ExitCode {
    let printed = run(&Args::parse()).and_then(|(text, status)| {
        match writeln!(io::stdout(), "{}", text.trim_end()) {
            // A reader that has seen enough does not change the verdict.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(status),
        }
    });
    ExitCode::from(printed.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        2
    }))
}

/// Returns what to print, and the exit status.
fn run(args: &Args) -> Result<(String, u8), Box<dyn Error>> {
    if let Some(machine) = &args.graph {
        return Ok((graph(args.protocol, machine.as_deref())?, 0));
    }
    if let Some(folder) = &args.replay {
        return replay::run(folder);
    }
    let scenarios = args.scenarios()?;
    if args.list {
        let lines = scenarios
            .iter()
            .map(|(_, scenario)| format!("{scenario}\n"));
        return Ok((lines.collect(), 0));
    }
    // Before the search, so that a bad path costs no wait.
    let create = |path: &std::path::Path| {
        File::create(path).map_err(|why| format!("--junit {}: {why}", path.display()))
    };
    let junit = args.junit.as_deref().map(create).transpose()?;

    let results = check(args, scenarios)?;
    if let Some(file) = junit {
        output::junit(&results)
            .write_xml(file)
            .map_err(|why| format!("--junit: {why}"))?;
    }
    let text = match (args.is_one_scenario(), args.json) {
        (true, true) => output::json(&results[0]).to_string(),
        (true, false) => output::text(&results[0], args.mermaid),
        (false, true) => output::suite_json(&results).to_string(),
        (false, false) => output::suite_text(&results, args.mermaid),
    };
    let status = match worst(&results) {
        Verdict::Holds => 0,
        Verdict::Violated(_) => 1,
        Verdict::Incomplete(_) => 3,
    };
    Ok((text, status))
}

fn check(
    args: &Args,
    scenarios: Vec<(&'static str, Scenario)>,
) -> Result<Vec<Checked>, Box<dyn Error>> {
    let style = ProgressStyle::with_template("{elapsed} {bar:30} {pos}/{len} scenarios, {msg}")?;
    let progress = ProgressBar::new(scenarios.len() as u64).with_style(style);
    let jobs = args
        .jobs
        .map_or_else(thread::available_parallelism, Ok)?
        .get();
    // Searches side by side need no coordination, so the threads go to those first.
    let at_once = jobs.min(scenarios.len());
    let threads_each = NonZeroUsize::new(jobs / at_once).unwrap_or(NonZeroUsize::MIN);
    let check_one = |(index, (group, scenario))| {
        let start = Instant::now();
        let mut search = Search::new(&scenario)?
            .limits(args.limits())
            .threads(threads_each);
        if args.no_reduction {
            search = search.without_reduction();
        }
        let report = search.run_with_progress(|states| {
            progress.set_message(format!("{group}: {} states", HumanCount(states as u64)));
        });
        progress.inc(1);
        Ok((
            index,
            Checked {
                group,
                scenario,
                report,
                time: start.elapsed(),
            },
        ))
    };
    let threads = rayon::ThreadPoolBuilder::new()
        .num_threads(at_once)
        .build()?;
    let results: Result<Vec<(usize, Checked)>, ctlpool_model::Unsupported> =
        threads.install(|| {
            scenarios
                .into_iter()
                .enumerate()
                .par_bridge()
                .map(check_one)
                .collect()
        });
    progress.finish_and_clear();
    let mut results = results?;
    results.sort_by_key(|&(index, _)| index);
    Ok(results.into_iter().map(|(_, checked)| checked).collect())
}

/// A violation if there is one, else a search that was cut short, else `Holds`.
fn worst(results: &[Checked]) -> &Verdict {
    let verdicts = results.iter().map(|checked| &checked.report.verdict);
    let worst = verdicts.max_by_key(|verdict| match verdict {
        Verdict::Holds => 0,
        Verdict::Incomplete(_) => 1,
        Verdict::Violated(_) => 2,
    });
    worst.expect("there is at least one scenario")
}

/// One machine's diagram, or a Markdown page with all.
fn graph(protocol: Protocol, machine: Option<&str>) -> Result<String, String> {
    let diagrams = machines::diagrams(protocol);
    let Some(machine) = machine else {
        return Ok(diagrams
            .iter()
            .map(|diagram| format!("{diagram}\n"))
            .collect());
    };
    let found = diagrams
        .iter()
        .find(|diagram| args::same_word(diagram.name, machine));
    found.map(|diagram| diagram.mermaid.clone()).ok_or_else(|| {
        let names: Vec<&str> = diagrams.iter().map(|diagram| diagram.name).collect();
        format!("--graph {machine:?}: expected one of {}", names.join(", "))
    })
}
