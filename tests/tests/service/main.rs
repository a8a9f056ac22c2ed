//! What a service needs of a pool: timers, priorities, streams of results and live settings.
//!
//! Whatever depends on time or on the schedule is in `simulated`. The rest runs on real threads.
//! `memory.rs` is a program of its own, because it measures the whole heap.

mod config;
#[cfg(feature = "checker")]
mod simulated;
mod threads;
