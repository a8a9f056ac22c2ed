//! The Rust peers other than rayon.

use std::convert::Infallible;
use std::num::NonZero;
use std::thread;
use std::time::Duration;

use futures_lite::future::block_on;
use qubit_executor::service::{ExecutorService, SubmissionError};
use qubit_thread_pool::FixedThreadPool;
use scheduled_thread_pool::{JobHandle, ScheduledThreadPool};

use super::traits::{Awaits, Pool, Timers};
use crate::plan::Plan;
use crate::work::{Compute, Marker, Work};

const KEEP_ALIVE: Duration = Duration::from_secs(60);

/// A task and a handle to its result, for pools that have no handles.
pub fn with_reply<W: Work>(id: u64) -> (impl FnOnce() + Send, oneshot::Receiver<u64>) {
    let (reply, handle) = oneshot::channel();
    (move || _ = reply.send(W::run(id)), handle)
}

impl Pool for threadpool::ThreadPool {
    type Handle = oneshot::Receiver<u64>;

    fn build(plan: &Plan) -> Self {
        Self::new(plan.workers)
    }

    fn execute<W: Work>(&self, id: u64) {
        self.execute(W::detached(id));
    }

    fn submit<W: Work>(&self, id: u64) -> Self::Handle {
        let (task, handle) = with_reply::<W>(id);
        self.execute(task);
        handle
    }

    fn join(handle: Self::Handle) -> u64 {
        handle.recv().unwrap()
    }

    fn close(self) {
        self.join();
    }
}

impl Pool for tokio::runtime::Runtime {
    type Handle = tokio::task::JoinHandle<u64>;

    fn build(plan: &Plan) -> Self {
        tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(plan.workers)
            .thread_keep_alive(KEEP_ALIVE)
            .build()
            .unwrap()
    }

    fn execute<W: Work>(&self, id: u64) {
        drop(self.spawn_blocking(W::detached(id)));
    }

    fn submit<W: Work>(&self, id: u64) -> Self::Handle {
        self.spawn_blocking(W::task(id))
    }

    fn join(handle: Self::Handle) -> u64 {
        block_on(handle).unwrap()
    }

    fn close(self) {
        // Dropping the runtime waits for the tasks that have started, and may cancel the rest.
        self.call::<Marker>(0);
    }
}

impl Awaits for tokio::runtime::Runtime {
    async fn offload(&self, id: u64) -> u64 {
        self.spawn_blocking(Compute::task(id)).await.unwrap()
    }
}

pub struct Blocking;

impl Pool for Blocking {
    type Handle = blocking::Task<u64>;

    fn build(plan: &Plan) -> Self {
        blocking::set_max_blocking_threads(NonZero::new(plan.workers).unwrap());
        Self
    }

    fn execute<W: Work>(&self, id: u64) {
        blocking::unblock(W::detached(id)).detach();
    }

    fn submit<W: Work>(&self, id: u64) -> Self::Handle {
        blocking::unblock(W::task(id))
    }

    fn join(handle: Self::Handle) -> u64 {
        block_on(handle)
    }
}

impl Pool for rusty_pool::ThreadPool {
    type Handle = rusty_pool::JoinHandle<u64>;

    fn build(plan: &Plan) -> Self {
        let core = if plan.threads_first { 0 } else { plan.workers };
        Self::new(core, plan.workers, KEEP_ALIVE)
    }

    fn execute<W: Work>(&self, id: u64) {
        self.execute(W::detached(id));
    }

    fn submit<W: Work>(&self, id: u64) -> Self::Handle {
        self.evaluate(W::task(id))
    }

    fn join(handle: Self::Handle) -> u64 {
        handle.await_complete()
    }

    fn close(self) {
        self.shutdown_join();
    }
}

/// qubit's bounded queue refuses where ours blocks, and its guide leaves retrying to the caller.
fn retry_while_full<T>(submit: impl Fn() -> Result<T, SubmissionError>) -> T {
    loop {
        match submit() {
            Err(SubmissionError::Saturated) => thread::yield_now(),
            outcome => return outcome.unwrap(),
        }
    }
}

impl Pool for FixedThreadPool {
    type Handle = qubit_executor::TaskHandle<u64, Infallible>;

    fn build(plan: &Plan) -> Self {
        let mut builder = Self::builder().pool_size(plan.workers).unbounded_queue();
        if plan.needs_bound {
            builder = builder.queue_capacity(plan.capacity);
        }
        builder.build().unwrap()
    }

    fn execute<W: Work>(&self, id: u64) {
        let work = W::detached(id);
        let task = move || {
            work();
            Ok::<_, Infallible>(())
        };
        retry_while_full(|| ExecutorService::submit(self, task));
    }

    fn submit<W: Work>(&self, id: u64) -> Self::Handle {
        retry_while_full(|| self.submit_callable(move || Ok(W::run(id))))
    }

    fn join(handle: Self::Handle) -> u64 {
        handle.get().unwrap()
    }

    fn close(self) {
        self.shutdown();
        self.wait_termination();
    }
}

impl Timers for ScheduledThreadPool {
    type Timer = JobHandle;

    fn build(plan: &Plan) -> Self {
        Self::new(plan.workers)
    }

    fn after(&self, delay: Duration, id: u64) -> JobHandle {
        self.execute_after(delay, Compute::detached(id))
    }

    fn cancel(timer: JobHandle) {
        timer.cancel();
    }
}
