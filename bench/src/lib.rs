//! Runs ctlpool beside other thread pools. `README.md` gives the method.
//!
//! Each group of modules imports only from the groups above it.

// What a sample is asked to do, and the check that its tasks ran.
mod plan;
mod tally;

// What tasks do.
mod work;

// The pools, behind common traits.
mod pools;

// One sample, in this process.
mod measure;

// The rows and their targets.
mod workloads;

// Ratios and verdicts.
mod results;

// Many samples, each in a fresh process, and their presentation.
mod chart;
mod report;
mod runner;

// The same workloads at other task lengths, sizes and depths.
mod sweep;

// The command line.
mod cli;

pub use cli::main;
