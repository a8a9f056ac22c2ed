//! The pool's shipped source under shuttle: seeded samples of the schedules of many threads.
//! See `docs/harnesses.md`.

mod checker;
mod crowd;
#[path = "../pool_harness/mod.rs"]
mod harness;
mod replay;
