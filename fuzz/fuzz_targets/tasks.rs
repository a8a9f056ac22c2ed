//! Bytes choose closures, scopes and their fates on a real pool, to reach its unsafe code.

#![no_main]

use std::panic;

use ctlpool_tests::fuzz;

libfuzzer_sys::fuzz_target!(
    init: {
        // libFuzzer's hook aborts, which is right for every panic but a scope's planned one.
        let abort = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if info.payload().downcast_ref() != Some(&fuzz::SCOPE_PANIC) {
                abort(info);
            }
        }));
    },
    |bytes: &[u8]| fuzz::run(bytes)
);
