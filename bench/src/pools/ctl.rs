//! ctlpool, through its public surface: a bounded queue and `Block`.

use ctlpool::{Growth, Handle, Queue, Saturation, TaskHandle, ThreadPool};

use super::Pool;
use crate::work::Work;
use crate::workloads::Plan;

impl Pool for ThreadPool {
    type Handle = TaskHandle<u64>;

    fn build(plan: &Plan) -> Self {
        let mut builder = Self::builder()
            .max_threads(plan.workers)
            .queue(Queue::Bounded(plan.capacity))
            .on_saturation(Saturation::Block);
        if plan.threads_first {
            builder = builder.core_threads(0).growth(Growth::ThreadsFirst);
        }
        builder.build().unwrap()
    }

    fn execute<W: Work>(&self, id: u64) {
        Handle::execute(self, move || _ = W::run(id)).unwrap();
    }

    fn submit<W: Work>(&self, id: u64) -> Self::Handle {
        Handle::submit(self, move || W::run(id)).unwrap()
    }

    fn join(handle: Self::Handle) -> u64 {
        handle.join().unwrap()
    }
}
