//! The host against the contract.

use ctlpool_core::Sizes;
use ctlpool_model::kit::{Awaited, Body, Kept, Kit, Subject, Task};
use pollster::block_on;
use tokio::runtime::Runtime;

use crate::{Config, Job, Pool, host::Call};

impl Subject for Pool {
    fn call(&self, task: Option<Task>, body: Body<'_>) -> Kept {
        let to_job = |task: Task| Box::pin(async { task() }) as Job;
        let to_task = |job: Job| Box::new(|| block_on(job)) as Task;
        let _timers = self.0.runtime.enter();
        let mut call = Call::new(&self.0, task.map(to_job));
        body(&mut Awaited(&mut call));
        Kept {
            submitted: call.submitted.map(to_task),
            drained: call.drained.into_iter().map(to_task).collect(),
        }
    }

    fn store_sizes(&self, sizes: Sizes) {
        self.0.lock().sizes = sizes;
    }
}

#[test]
fn the_host_keeps_the_contract() {
    // Never dropped, which would wait for ever for a worker that is stuck in a broken host.
    let runtime = Box::leak(Box::new(Runtime::new().unwrap()));
    let handle = runtime.handle().clone();
    Kit::new(move |setup| {
        let config = Config {
            sizes: setup.sizes,
            capacity: setup.capacity,
            keep_alive: setup.keep_alive,
        };
        Pool::new(config, handle.clone())
    })
    // A running tokio runtime never refuses a task.
    .spawns_never_fail()
    .assert();
}
