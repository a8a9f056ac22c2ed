//! Runs ctlpool beside other thread pools. `README.md` gives the method.

mod chart;
mod cli;
mod measure;
mod pools;
mod report;
mod results;
mod runner;
mod tally;
mod work;
mod workloads;

pub use cli::main;
