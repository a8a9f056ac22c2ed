//! What the measurements ask of a pool.

use std::ops::Range;
use std::time::Duration;

use crate::plan::Plan;
use crate::work::{Compute, Work};

/// A pool as the workloads use it. A refused or failed task panics, which fails the sample.
pub trait Pool: Sync + Sized + 'static {
    type Handle;

    fn build(plan: &Plan) -> Self;

    /// Starts a task whose result nobody wants.
    fn execute<W: Work>(&self, id: u64);

    /// Starts a task for each id, with each priority in turn if the pool has priorities.
    fn execute_mixed(&self, ids: Range<u64>) {
        ids.for_each(|id| self.execute::<Compute>(id));
    }

    fn submit<W: Work>(&self, id: u64) -> Self::Handle;

    fn join(handle: Self::Handle) -> u64;

    /// Runs one task and waits for its result.
    fn call<W: Work>(&self, id: u64) -> u64 {
        Self::join(self.submit::<W>(id))
    }

    /// Waits for the tasks and ends the pool.
    fn close(self) {}
}

/// A pool whose tasks can borrow, and wait for tasks of their own. All calls come from outside the
/// pool, and return when their tasks have run.
pub trait Scopes: Pool {
    /// Opens a scope, and spawns a task that borrows each id.
    fn spawn_each(&self, ids: &[u64]);

    /// Opens a scope with task 1. Each task spawns its [`children`] in that scope.
    fn tree(&self, last: u64);

    /// Runs `work`, which may fork, on a worker.
    fn on_worker<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T;

    /// The pool's `join`, for a worker.
    fn both<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B);

    /// Adds up the ids by [`split`] and `join`.
    fn join_and_sum<const PARTS: u64>(&self, ids: Range<u64>) -> u64 {
        fn sum<const PARTS: u64>(pool: &impl Scopes, ids: Range<u64>) -> u64 {
            split::<PARTS>(ids, |low, high| {
                let (low, high) =
                    pool.both(|| sum::<PARTS>(pool, low), || sum::<PARTS>(pool, high));
                low + high
            })
        }
        self.on_worker(|| sum::<PARTS>(self, ids))
    }

    /// The same in halves, with a scope for each fork, if that is a usual way to fork on the pool.
    fn fork_in_scope(&self, ids: Range<u64>) -> u64 {
        self.join_and_sum::<2>(ids)
    }

    /// The same, with a fork that has a handle too, if the pool has handles.
    fn fork_by_scoped_handle(&self, ids: Range<u64>) -> u64 {
        self.fork_in_scope(ids)
    }

    /// The same with no scope.
    fn fork_by_submit(&'static self, ids: Range<u64>) -> u64 {
        self.fork_in_scope(ids)
    }

    /// Runs a task for each id, reading them as a plain iterator, and adds up the results.
    fn map_and_sum(&self, ids: Range<u64>) -> u64;

    /// The same, in any order, if the pool has a choice.
    fn map_unordered_and_sum(&self, ids: Range<u64>) -> u64 {
        self.map_and_sum(ids)
    }

    /// The same, with no results.
    fn for_each(&self, ids: Range<u64>);

    /// Runs a task for each id, and returns the results in order.
    fn collect(&self, ids: Range<u64>) -> impl Iterator<Item = u64>;
}

/// The children of `id` in a binary tree of the ids `1..=last`.
pub fn children(id: u64, last: u64) -> Range<u64> {
    2 * id..(2 * id + 2).min(last + 1)
}

/// Runs a single id as a leaf. Otherwise returns what `fork` makes of the first of so many parts of
/// the range, and the rest.
#[inline]
pub fn split<const PARTS: u64>(
    ids: Range<u64>,
    fork: impl FnOnce(Range<u64>, Range<u64>) -> u64,
) -> u64 {
    let middle = ids.start + (ids.end - ids.start).div_ceil(PARTS);
    if middle == ids.end {
        Compute::run(ids.start)
    } else {
        fork(ids.start..middle, middle..ids.end)
    }
}

/// A pool that async code can wait for.
pub trait Awaits: Pool {
    fn offload(&self, id: u64) -> impl Future<Output = u64> + Send;
}

/// A pool that runs tasks after a delay.
pub trait Timers {
    /// Dropping it leaves the timer pending.
    type Timer;

    fn build(plan: &Plan) -> Self;

    fn after(&self, delay: Duration, id: u64) -> Self::Timer;

    fn cancel(timer: Self::Timer);
}
