//! Bytes choose a large scenario and one schedule of the core's steps.

#![no_main]

use ctlpool_model::{Shipped, fuzz};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(trace) = fuzz::run(bytes, &Shipped) {
        panic!("{}\n\n{trace}", fuzz::scenario(bytes));
    }
});
