//! The command that `ci/conformance` runs.

use std::process::ExitCode;

use clap::Parser;
use ctlpool_conformance::{PROGRAM_BYTES, Steps, check};
use ctlpool_model::machines::Coverage;
use ctlpool_sim::Sim;
use rayon::prelude::*;

/// Replays random programs against the transition system of the proof.
#[derive(Parser)]
struct Arguments {
    /// The number of the first program. Each number always gives the same program and schedules
    #[arg(long, value_name = "N", default_value_t = 0)]
    first: u64,
    /// How many programs to run
    #[arg(long, value_name = "N", default_value_t = 2500)]
    programs: u64,
    /// Fail if a smaller share of the machines' transitions is reached
    #[arg(long, value_name = "PERCENT", default_value_t = 0)]
    at_least: usize,
}

fn check_program(number: u64) -> Result<Steps, String> {
    let mut bytes = [0; PROGRAM_BYTES];
    fastrand::Rng::with_seed(number).fill(&mut bytes);
    let checked = check(&bytes, || Sim::new().seed(number));
    checked.map_err(|report| {
        format!("{report}\nTo run this program alone: ci/conformance --first {number} --programs 1")
    })
}

fn main() -> ExitCode {
    let Arguments {
        first,
        programs,
        at_least,
    } = Arguments::parse();
    let checked = (first..first.saturating_add(programs))
        .into_par_iter()
        .map(check_program);
    let steps = match checked.try_reduce(Steps::new, |mut all, more| {
        all.extend(more);
        Ok(all)
    }) {
        Ok(steps) => steps,
        Err(report) => {
            println!("{report}");
            return ExitCode::FAILURE;
        }
    };
    let mut coverage = Coverage::default();
    steps
        .into_iter()
        .for_each(|(place, event)| coverage.add_step(place, event));
    let transitions = coverage.transitions();
    let missed = Vec::from_iter(transitions.iter().filter(|(_, is_taken)| !is_taken));
    let (all, reached) = (transitions.len(), transitions.len() - missed.len());
    println!("These transitions were not reached:");
    missed
        .iter()
        .for_each(|(transition, _)| println!("  {transition}"));
    let share = 100 * reached / all;
    println!(
        "{programs} programs conform. They reach {reached} of the machines' {all} transitions ({share}%)."
    );
    if share < at_least {
        println!("That is less than {at_least}%.");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
