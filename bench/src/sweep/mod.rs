//! The sweep: ctlpool's ratio to its peers while one thing about a workload varies.

mod plot;
mod report;
mod series;

pub use plot::draw;
pub use report::markdown;
pub use series::{SERIES, Sweep};
