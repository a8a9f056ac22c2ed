//! The pool on this platform against the contract.

use ctlpool_embed::{Config, Sizes};
use ctlpool_model::kit::{Body, Kept, Kit, Subject};

use crate::{Pool, Pthreads, Task};

struct UnderTest(Pool);

impl Subject for UnderTest {
    fn call(&self, task: Option<Task>, body: Body<'_>) -> Kept {
        let (submitted, drained) = self.0.with_host(task, body);
        let drained = drained.collect();
        Kept { submitted, drained }
    }

    fn store_sizes(&self, sizes: Sizes) {
        self.0.store_sizes(sizes);
    }
}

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
        UnderTest(Pool::new(Pthreads { stack_size }, config))
    })
    .panics_abort()
    .assert();
}
