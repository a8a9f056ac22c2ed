//! Runs the ready executor and the C library beside threadpool, libuv and GLib, and prints the table of
//! `docs/embedding.md`. Each sample is a fresh process, and the pools take turns.

mod pools;
mod workloads;

use std::{env, error::Error, process::Command, time::Duration};

use clap::Parser;

use workloads::{WORKLOADS, Workload};

type Sample = fn(&Workload, Duration) -> [f64; 2];

const POOLS: [(&str, Sample); 5] = [
    ("Ready executor", Workload::sample::<pools::Ready>),
    ("C library", Workload::sample::<pools::C>),
    ("threadpool", Workload::sample::<threadpool::ThreadPool>),
    ("libuv", Workload::sample::<pools::Libuv>),
    ("GLib", Workload::sample::<pools::GLib>),
];

/// Prints the median nanoseconds a task: on the clock, and in brackets of CPU time.
#[derive(Parser)]
struct Options {
    /// Run only the workloads whose label contains this.
    #[arg(default_value = "")]
    filter: String,
    /// Samples of each pool in each workload.
    #[arg(short = 'n', long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    /// The length of a sample.
    #[arg(short, long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    milliseconds: u64,
    /// Take one sample in this process, of the pool and the workload with these indices.
    #[arg(long, hide = true, num_args = 2)]
    child: Vec<usize>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    if let [pool, workload] = options.child[..] {
        let time = Duration::from_millis(options.milliseconds);
        let [clock, cpu] = POOLS[pool].1(&WORKLOADS[workload], time);
        println!("{clock} {cpu}");
        return Ok(());
    }
    println!("| Workload | {} |", POOLS.map(|it| it.0).join(" | "));
    println!("|---|{}", "--:|".repeat(POOLS.len()));
    let chosen = |label: &str| {
        label
            .to_lowercase()
            .contains(&options.filter.to_lowercase())
    };
    for (index, workload) in WORKLOADS.iter().enumerate().filter(|it| chosen(it.1.label)) {
        let mut samples = POOLS.map(|_| Vec::new());
        for _ in 0..options.samples {
            for (pool, samples) in samples.iter_mut().enumerate() {
                samples.push(sample(pool, index, options.milliseconds)?);
            }
        }
        let cells = samples.map(|it| format!("{:.0} ({:.0})", median(&it, 0), median(&it, 1)));
        println!("| {} | {} |", workload.label, cells.join(" | "));
    }
    Ok(())
}

fn sample(pool: usize, workload: usize, milliseconds: u64) -> Result<[f64; 2], Box<dyn Error>> {
    let output = Command::new(env::current_exe()?)
        .args(["-m", &milliseconds.to_string()])
        .args(["--child", &pool.to_string(), &workload.to_string()])
        .output()?;
    let printed = String::from_utf8(output.stdout)?;
    let failure = || {
        format!(
            "{} failed: {}",
            POOLS[pool].0,
            String::from_utf8_lossy(&output.stderr)
        )
    };
    let (clock, cpu) = printed.trim().split_once(' ').ok_or_else(failure)?;
    Ok([clock.parse()?, cpu.parse()?])
}

fn median(samples: &[[f64; 2]], column: usize) -> f64 {
    let mut values = Vec::from_iter(samples.iter().map(|it| it[column]));
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
