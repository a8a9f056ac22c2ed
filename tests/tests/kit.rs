//! The real pool's host against the core's contract. The host is private, so this test compiles
//! the pool's modules as its own.

#![allow(dead_code, reason = "only the host is used")]
#![allow(unexpected_cfgs, reason = "the pool's features are off here")]

#[path = "../../pool/src/builder.rs"]
mod builder;
#[path = "../../pool/src/cell.rs"]
mod cell;
#[path = "../../pool/src/closure.rs"]
mod closure;
#[path = "../../pool/src/config.rs"]
mod config;
#[path = "../../pool/src/context.rs"]
mod context;
#[path = "../../pool/src/control.rs"]
mod control;
#[path = "../../pool/src/error.rs"]
mod error;
#[path = "../../pool/src/handle.rs"]
mod handle;
#[path = "../../pool/src/host.rs"]
mod host;
#[path = "../../pool/src/hot_path.rs"]
mod hot_path;
#[path = "../../pool/src/interrupt.rs"]
mod interrupt;
#[path = "../../pool/src/invoke/mod.rs"]
mod invoke;
#[path = "../../pool/src/lifecycle.rs"]
mod lifecycle;
#[path = "../../pool/src/observe/mod.rs"]
mod observe;
#[path = "../../pool/src/pool.rs"]
mod pool;
#[path = "../../pool/src/queue/mod.rs"]
mod queue;
#[path = "../../pool/src/run.rs"]
mod run;
#[path = "../../pool/src/scope.rs"]
mod scope;
#[path = "../../pool/src/shared.rs"]
mod shared;
#[path = "../../pool/src/stats.rs"]
mod stats;
#[path = "../../pool/src/submit.rs"]
mod submit;
#[path = "../../pool/src/sys/mod.rs"]
mod sys;
#[path = "../../pool/src/task.rs"]
mod task;
#[path = "../../pool/src/task_handle.rs"]
mod task_handle;
#[path = "../../pool/src/threads.rs"]
mod threads;
#[path = "../../pool/src/unwind.rs"]
mod unwind;
#[path = "../../pool/src/wait.rs"]
mod wait;
#[path = "../../pool/src/worker.rs"]
mod worker;

use std::{io, mem::ManuallyDrop, sync::Arc};

use ctlpool_core::Sizes;
use ctlpool_model::kit::{self, Body, Kept, Kit, Setup, Subject};

use builder::Builder;
use config::Queue;
use host::{PoolHost, Role};
use queue::Standing;
use shared::Shared;
use task::Task;

struct UnderTest(Arc<Shared>);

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
        // Dropping it would wait for counts that the kit set by hand.
        let pool = ManuallyDrop::new(builder.build().unwrap());
        Self(Arc::clone(&pool.handle.shared))
    }

    /// The kit stops a host where a machine would go on to give back its count. The queue counts
    /// on that step, so it is made up for here.
    fn end(&self, host: &mut PoolHost<'_>) {
        if host.seat.standing != Standing::Free {
            wait::waking(|wakeups| self.0.queue.leave(&mut host.seat, wakeups));
        }
    }
}

impl Subject for UnderTest {
    fn call(&self, task: Option<kit::Task>, body: Body<'_>) -> Kept {
        let mut host = PoolHost::new(&self.0);
        host.submitted = task.map(Task::plain);
        body(&mut host);
        self.end(&mut host);
        let for_kit = |task: Task| Box::new(|| task.run()) as kit::Task;
        Kept {
            submitted: host.submitted.take().map(for_kit),
            drained: host.drained.drain(..).map(for_kit).collect(),
        }
    }

    /// A worker that has just run a task, and so takes the next one as it announces.
    fn work(&self, body: Body<'_>) {
        let mut host = PoolHost::new(&self.0);
        host.role = Role::Worker;
        self.0.queue.stand_busy(&mut host.seat);
        body(&mut host);
        self.end(&mut host);
    }

    fn store_sizes(&self, sizes: Sizes) {
        let stored = self.0.control.change(|limits| {
            limits.core = sizes.core() as usize;
            limits.max = sizes.max() as usize;
            limits.core_timeout = sizes.core_timeout();
        });
        stored.unwrap();
    }
}

#[test]
fn the_pools_host_keeps_the_contract() {
    Kit::new(UnderTest::new).assert();
}
