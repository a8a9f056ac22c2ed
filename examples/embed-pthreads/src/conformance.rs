//! The host against the contract.

use ctlpool_core::Sizes;
use ctlpool_model::kit::{Body, Kept, Kit, Subject};

use crate::{Config, Pool, Task, host::Call};

impl Subject for Pool {
    fn call(&self, task: Option<Task>, body: Body<'_>) -> Kept {
        let mut call = Call::new(&self.0, task);
        body(&mut call);
        Kept {
            submitted: call.submitted,
            drained: call.drained,
        }
    }

    fn store_sizes(&self, sizes: Sizes) {
        self.0.state.lock().sizes = sizes;
    }
}

#[test]
fn the_host_keeps_the_contract() {
    Kit::new(|setup| {
        Pool::new(Config {
            sizes: setup.sizes,
            capacity: setup.capacity,
            keep_alive: setup.keep_alive,
            // No address space has room for the first, so `pthread_create` really fails.
            stack_size: if setup.spawns_fail {
                usize::MAX / 2
            } else {
                1 << 20
            },
        })
    })
    .panics_abort()
    .assert();
}
