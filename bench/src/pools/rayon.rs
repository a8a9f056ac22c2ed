//! rayon, on a pool of its own.

use std::ops::Range;
use std::thread::{self, JoinHandle};

use rayon::iter::{IntoParallelIterator, ParallelBridge, ParallelIterator};

use super::peers::with_reply;
use super::traits::{Pool, Scopes, children};
use crate::plan::Plan;
use crate::work::{Compute, Work};

pub struct Rayon {
    pool: rayon::ThreadPool,
    /// Dropping the pool waits for nothing, but its threads end only after the last task.
    threads: Vec<JoinHandle<()>>,
}

impl Pool for Rayon {
    type Handle = oneshot::Receiver<u64>;

    fn build(plan: &Plan) -> Self {
        let mut threads = Vec::new();
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(plan.workers)
            .spawn_handler(|worker| {
                threads.push(thread::Builder::new().spawn(|| worker.run())?);
                Ok(())
            })
            .build()
            .unwrap();
        Self { pool, threads }
    }

    fn execute<W: Work>(&self, id: u64) {
        self.pool.spawn(W::detached(id));
    }

    fn submit<W: Work>(&self, id: u64) -> Self::Handle {
        let (task, handle) = with_reply::<W>(id);
        self.pool.spawn(task);
        handle
    }

    fn join(handle: Self::Handle) -> u64 {
        handle.recv().unwrap()
    }

    fn call<W: Work>(&self, id: u64) -> u64 {
        self.pool.install(W::task(id))
    }

    fn close(self) {
        drop(self.pool);
        for thread in self.threads {
            thread.join().unwrap();
        }
    }
}

impl Scopes for Rayon {
    fn spawn_each(&self, ids: &[u64]) {
        self.pool.scope(|scope| {
            for id in ids {
                scope.spawn(move |_| _ = Compute::run(*id));
            }
        });
    }

    fn tree(&self, last: u64) {
        fn spawn(scope: &rayon::Scope<'_>, id: u64, last: u64) {
            scope.spawn(move |scope| {
                children(id, last).for_each(|child| spawn(scope, child, last));
                Compute::run(id);
            });
        }
        self.pool.scope(|scope| spawn(scope, 1, last));
    }

    fn on_worker<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.pool.install(work)
    }

    fn both<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        rayon::join(a, b)
    }

    fn map_and_sum(&self, ids: Range<u64>) -> u64 {
        self.pool
            .install(|| ids.par_bridge().map(Compute::run).sum())
    }

    fn for_each(&self, ids: Range<u64>) {
        self.on_worker(|| ids.par_bridge().for_each(|id| _ = Compute::run(id)));
    }

    fn collect(&self, ids: Range<u64>) -> impl Iterator<Item = u64> {
        let results: Vec<u64> = self.on_worker(|| ids.into_par_iter().map(Compute::run).collect());
        results.into_iter()
    }
}
