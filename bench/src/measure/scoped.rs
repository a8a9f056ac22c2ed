//! Tasks that borrow, tasks that spawn tasks, and parallel maps.

use anyhow::{Result, ensure};

use super::trial::{repeat, warmed};
use crate::plan::{Plan, Shape};
use crate::pools::Scopes;

/// The tasks in each scope of `Shape::SmallScopes`.
const SMALL_SCOPE: usize = 8;
/// A quicksort forks down to this many keys.
const SORTED_AT_ONCE: usize = 32;

pub fn measure<P: Scopes>(plan: &Plan, shape: Shape) -> Result<Vec<f64>> {
    warmed::<P>(plan, |trial, plan| {
        let (pool, ids) = (trial.pool, 1..plan.tasks + 1);
        let items: Vec<u64> = ids.clone().collect();
        let mut shuffled = items.clone();
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        let sum: u64 = items.iter().sum();
        let check = |result| {
            ensure!(result == sum, "the results add up to {result}, not {sum}");
            Ok(())
        };
        let round = repeat(plan.time, || {
            if shape != Shape::Quicksort {
                trial.given.expect(plan.tasks);
            }
            match shape {
                Shape::Flat => pool.spawn_each(&items),
                Shape::SmallScopes => items
                    .chunks(SMALL_SCOPE)
                    .for_each(|few| pool.spawn_each(few)),
                Shape::Tree => pool.tree(plan.tasks),
                Shape::ForkInScope => check(pool.fork_in_scope(ids.clone()))?,
                Shape::Join => check(pool.join_and_sum::<2>(ids.clone()))?,
                Shape::SkewedJoin => check(pool.join_and_sum::<8>(ids.clone()))?,
                Shape::Quicksort => {
                    let mut keys = shuffled.clone();
                    pool.on_worker(|| quicksort(pool, &mut keys));
                    ensure!(keys == items, "the keys are not sorted");
                }
                Shape::ForEach => pool.for_each(ids.clone()),
                Shape::InvokeAll => check(pool.collect(ids.clone()).sum())?,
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

fn quicksort(pool: &impl Scopes, keys: &mut [u64]) {
    if keys.len() <= SORTED_AT_ONCE {
        return keys.sort_unstable();
    }
    let (last, mut lower) = (keys.len() - 1, 0);
    for index in 0..last {
        if keys[index] < keys[last] {
            keys.swap(lower, index);
            lower += 1;
        }
    }
    keys.swap(lower, last);
    let (low, high) = keys.split_at_mut(lower);
    pool.both(|| quicksort(pool, low), || quicksort(pool, &mut high[1..]));
}
