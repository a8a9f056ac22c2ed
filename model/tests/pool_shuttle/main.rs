//! The pool's shipped source under shuttle: seeded samples of the schedules of many threads.
//! See `docs/harnesses.md`.

#![allow(unexpected_cfgs, reason = "the features of the pool are off here")]

include!("../pool_harness/shipped.rs");

mod checker;
mod crowd;
#[path = "../pool_harness/mod.rs"]
mod harness;
mod replay;

use harness::sys;
