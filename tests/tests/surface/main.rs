//! The public surface on real threads: a module for each topic, and one for each promise.

mod asynchronous;
mod building;
mod cancel;
mod closures;
mod fuzz_seeds;
mod hooks;
mod invoke;
mod policies;
mod promises;
// It asks `/proc` when the pool has come to rest.
#[cfg(target_os = "linux")]
mod reference;
mod resizing;
mod scope;
mod soak;
mod spawner;
mod submitting;

use ctlpool_tests::prelude;
