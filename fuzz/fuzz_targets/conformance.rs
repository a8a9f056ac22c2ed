//! Bytes choose a program on the pool or the ready executor, and its schedule. Each execution must be a run
//! of the proof's transition system.

#![no_main]

use ctlpool_conformance::{PROGRAM_BYTES, check};
use ctlpool_sim::Sim;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (program, schedule) = bytes.split_at(bytes.len().min(PROGRAM_BYTES));
    if let Err(report) = check(program, || Sim::new().bytes(schedule)) {
        panic!("{report}");
    }
});
