//! Tests of the embedders' kit, and of the guide to it.

#[path = "../core_host/altered.rs"]
mod altered;
mod documents;
mod guide;
#[path = "../core_host/minimal.rs"]
mod minimal;
mod verdicts;

use std::sync as sys;
