//! Tasks that borrow, tasks that spawn tasks, and parallel maps.

use anyhow::{Result, ensure};

use super::trial::{repeat, warmed};
use crate::plan::{Plan, Shape};
use crate::pools::Scopes;

/// The tasks in each scope of `Shape::SmallScopes`.
const SMALL_SCOPE: usize = 8;

pub fn measure<P: Scopes>(plan: &Plan, shape: Shape) -> Result<Vec<f64>> {
    warmed::<P>(plan, |trial, plan| {
        let (pool, ids) = (trial.pool, 1..plan.tasks + 1);
        let items: Vec<u64> = ids.clone().collect();
        let sum: u64 = items.iter().sum();
        let check = |result| {
            ensure!(result == sum, "the results add up to {result}, not {sum}");
            Ok(())
        };
        let round = repeat(plan.time, || {
            trial.given.expect(plan.tasks);
            match shape {
                Shape::Flat => pool.for_each(&items),
                Shape::SmallScopes => items.chunks(SMALL_SCOPE).for_each(|few| pool.for_each(few)),
                Shape::Tree => pool.tree(plan.tasks),
                Shape::ForkInScope => check(pool.fork_in_scope::<2>(ids.clone()))?,
                Shape::SkewedFork => check(pool.fork_in_scope::<8>(ids.clone()))?,
                Shape::ForkByScopedHandle => check(pool.fork_by_scoped_handle(ids.clone()))?,
                Shape::ForkBySubmit => check(pool.fork_by_submit(ids.clone()))?,
                Shape::MapUnordered => check(pool.map_unordered_and_sum(ids.clone()))?,
                Shape::Map => check(pool.map_and_sum(ids.clone()))?,
            }
            Ok(())
        })?;
        trial.given.settle()?;
        Ok(vec![round / plan.tasks as f64])
    })
}
