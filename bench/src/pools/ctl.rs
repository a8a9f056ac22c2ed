//! ctlpool, through its public surface: a bounded queue and `Block`.

use std::ops::Range;
use std::time::Duration;

use ctlpool::{Growth, Handle, Priority, Queue, Saturation, Scope, TaskHandle, ThreadPool};

use super::traits::{Awaits, Pool, Scopes, Timers, children, split};
use crate::plan::Plan;
use crate::work::{Compute, Work};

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
        Handle::execute(self, W::detached(id)).unwrap();
    }

    fn execute_mixed(&self, ids: Range<u64>) {
        let levels = Priority::ALL.map(|level| self.with_priority(level));
        for (id, level) in ids.zip(levels.iter().cycle()) {
            level.execute(Compute::detached(id)).unwrap();
        }
    }

    fn submit<W: Work>(&self, id: u64) -> Self::Handle {
        Handle::submit(self, W::task(id)).unwrap()
    }

    fn join(handle: Self::Handle) -> u64 {
        handle.join().unwrap()
    }
}

impl Scopes for ThreadPool {
    fn spawn_each(&self, ids: &[u64]) {
        self.scope(|scope| {
            for id in ids {
                scope.execute(move || _ = Compute::run(*id)).unwrap();
            }
        });
    }

    fn tree(&self, last: u64) {
        fn spawn<'scope>(scope: &'scope Scope<'scope, '_>, id: u64, last: u64) {
            let task = move || {
                children(id, last).for_each(|child| spawn(scope, child, last));
                Compute::run(id);
            };
            scope.execute(task).unwrap();
        }
        self.scope(|scope| spawn(scope, 1, last));
    }

    fn on_worker<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.scope(|scope| scope.submit(work).unwrap().join().unwrap())
    }

    fn both<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        Handle::join(self, a, b)
    }

    fn fork_in_scope(&self, ids: Range<u64>) -> u64 {
        fn sum(pool: &Handle, ids: Range<u64>) -> u64 {
            split::<2>(ids, |low, high| {
                let mut forked = 0;
                let own = pool.scope(|scope| {
                    scope.execute(|| forked = sum(pool, high)).unwrap();
                    sum(pool, low)
                });
                own + forked
            })
        }
        self.on_worker(|| sum(self, ids))
    }

    fn fork_by_scoped_handle(&self, ids: Range<u64>) -> u64 {
        fn sum(pool: &Handle, ids: Range<u64>) -> u64 {
            split::<2>(ids, |low, high| {
                pool.scope(|scope| {
                    let forked = scope.submit(|| sum(pool, high)).unwrap();
                    sum(pool, low) + forked.join().unwrap()
                })
            })
        }
        self.on_worker(|| sum(self, ids))
    }

    fn fork_by_submit(&'static self, ids: Range<u64>) -> u64 {
        fn sum(pool: &'static Handle, ids: Range<u64>) -> u64 {
            split::<2>(ids, |low, high| {
                let forked = pool.submit(move || sum(pool, high)).unwrap();
                sum(pool, low) + forked.join().unwrap()
            })
        }
        Self::join(Handle::submit(self, move || sum(self, ids)).unwrap())
    }

    fn map_and_sum(&self, ids: Range<u64>) -> u64 {
        self.map(ids, Compute::run).map(Result::unwrap).sum()
    }

    fn map_unordered_and_sum(&self, ids: Range<u64>) -> u64 {
        self.map_unordered(ids, Compute::run)
            .map(Result::unwrap)
            .sum()
    }

    fn for_each(&self, ids: Range<u64>) {
        Handle::for_each(self, ids, |id| _ = Compute::run(id));
    }

    fn collect(&self, ids: Range<u64>) -> impl Iterator<Item = u64> {
        let results = self.invoke_all(ids.map(Compute::task)).unwrap();
        results.into_iter().map(Result::unwrap)
    }
}

impl Awaits for ThreadPool {
    async fn offload(&self, id: u64) -> u64 {
        self.run(Compute::task(id)).await.unwrap()
    }
}

impl Timers for ThreadPool {
    type Timer = TaskHandle<()>;

    fn build(plan: &Plan) -> Self {
        Pool::build(plan)
    }

    fn after(&self, delay: Duration, id: u64) -> Self::Timer {
        self.schedule(delay, Compute::detached(id)).unwrap()
    }

    fn cancel(timer: Self::Timer) {
        timer.cancel();
    }
}
