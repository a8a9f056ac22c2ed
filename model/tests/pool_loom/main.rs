//! The pool's shipped source under loom: a systematic search within a bound, on weak memory.
//! See `docs/harnesses.md`.

#![allow(unexpected_cfgs, reason = "the features of the pool are off here")]

include!("../pool_harness/shipped.rs");

mod checker;
#[path = "../pool_harness/mod.rs"]
mod harness;
mod traps;

use harness::sys;
