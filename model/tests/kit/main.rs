//! Tests of the embedders' kit, and of the guide to it.

#[path = "../core_host/altered.rs"]
mod altered;
mod featured;
mod guide;
#[path = "../core_host/minimal.rs"]
mod minimal;
mod planted;
mod searches;
mod verdicts;

use ctlpool_sim::sync as sys;
