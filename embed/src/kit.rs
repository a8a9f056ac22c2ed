//! Lets `ctlpool_model::kit` check a platform through the pool.

use ctlpool_core::Sizes;
use ctlpool_model::kit::{Body, Kept, Subject, Task};

use crate::memory::Memory;
use crate::platform::Platform;
use crate::pool::Pool;

impl<P: Platform, M: Memory> Subject for Pool<Task, P, M> {
    fn call(&self, task: Option<Task>, body: Body<'_>) -> Kept {
        let (submitted, drained) = self.with_host(task, body);
        let drained = drained.collect();
        Kept { submitted, drained }
    }

    fn store_sizes(&self, sizes: Sizes) {
        self.update_sizes(|_| sizes);
    }
}
