//! Lets `ctlpool_model::kit` check a platform through the pool.

use ctlpool_model::kit::{Body, Kept, Subject, Task};

use crate::{Memory, Platform, Pool, Sizes};

impl<P: Platform, M: Memory> Subject for Pool<Task, P, M> {
    fn call(&self, task: Option<Task>, body: Body<'_>) -> Kept {
        let (submitted, drained) = self.with_host(task, body);
        let drained = drained.collect();
        Kept { submitted, drained }
    }

    fn store_sizes(&self, sizes: Sizes) {
        self.set_sizes(sizes);
    }
}
