//! The pool on this platform against the contract.

use ctlpool_embed::Config;
use ctlpool_model::kit::Kit;

use crate::{Pool, Pthreads};

#[test]
fn the_platform_keeps_the_contract() {
    Kit::new(|setup| {
        // No address space has room for the first, so `pthread_create` really fails.
        let stack_size = if setup.spawns_fail {
            usize::MAX / 2
        } else {
            1 << 20
        };
        let config = Config::new(setup.sizes, setup.capacity).with_keep_alive(setup.keep_alive);
        Pool::new(Pthreads { stack_size }, config)
    })
    .panics_abort()
    .assert();
}
