//! The real pool's host against the core's contract.

use std::io;
use std::mem::ManuallyDrop;

use ctlpool::{Builder, Handle, Queue, Task};
use ctlpool_core::Sizes;
use ctlpool_model::kit::{self, Body, Clause, Kept, Kit, Setup, Subject};

struct UnderTest(Handle);

impl UnderTest {
    fn new(setup: Setup) -> Self {
        let mut builder = Builder::default()
            .core_threads(setup.sizes.core() as usize)
            .max_threads(setup.sizes.max() as usize)
            .allow_core_timeout(setup.sizes.core_timeout())
            .growth(setup.sizes.growth())
            .keep_alive(setup.keep_alive)
            .on_terminated(setup.on_terminated)
            .queue(match setup.capacity {
                0 => Queue::Handoff,
                usize::MAX => Queue::Unbounded,
                capacity => Queue::Bounded(capacity),
            });
        if setup.spawns_fail {
            builder = builder.spawner(|_| Err(io::Error::other("no more threads")));
        }
        // Dropping it would wait for permits that the kit set by hand.
        let pool = ManuallyDrop::new(builder.build().unwrap());
        Self(pool.handle())
    }
}

impl Subject for UnderTest {
    fn call(&self, task: Option<kit::Task>, body: Body<'_>) -> Kept {
        let mut host = self.0.bare_host(false);
        if let Some(task) = task {
            host.submit(task);
        }
        body(host.effects());
        host.leave();
        let for_kit = |task: Task| Box::new(|| task.run()) as kit::Task;
        Kept {
            submitted: host.take_submitted().map(for_kit),
            drained: host.take_drained().into_iter().map(for_kit).collect(),
        }
    }

    /// A worker that has just run a task, and so takes the next one as it announces.
    fn work(&self, body: Body<'_>) {
        let mut host = self.0.bare_host(true);
        body(host.effects());
        host.leave();
    }

    fn store_sizes(&self, sizes: Sizes) {
        self.0.store_sizes(sizes);
    }
}

#[test]
fn the_pools_host_keeps_the_contract() {
    // A join takes its task without the host's `claim`.
    let optional = Clause::OPTIONAL
        .iter()
        .filter(|&&it| it != Clause::ClaimOnce);
    optional
        .copied()
        .fold(Kit::new(UnderTest::new), Kit::require)
        .assert();
}
