//! The pool's shipped source under loom: a systematic search within a bound, on weak memory.
//! See `docs/harnesses.md`.

mod checker;
#[path = "../pool_harness/mod.rs"]
mod harness;
mod traps;
