//! No call takes longer on a longer queue. Each test makes as many calls as there are tasks queued, so
//! a call that read the queue would take it hundreds of times past the watchdog's limit.

use crate::prelude::*;

const BOUND: usize = 300_000;

/// The handles of the tasks with which it fills `pool`.
fn fill(pool: &Handle) -> Vec<TaskHandle<()>> {
    std::iter::from_fn(|| pool.try_submit(|| ()).ok()).collect()
}

#[apply(watched!)]
fn cancel_submit_stats_and_debug_on_a_full_queue() {
    let pool = sized(1, 1).queue(Queue::Bounded(BOUND)).build().unwrap();
    let _gate = occupy(&pool, 1);
    let (mut queued, mut rng) = (fill(&pool), fastrand::Rng::with_seed(1));
    for round in 0..BOUND {
        let timed_out = &mut queued[rng.usize(..BOUND)];
        assert!(timed_out.cancel() && pool.stats().queued == BOUND - 1);
        if round % 8 == 0 {
            assert!(format!("{pool:?}").contains("queued: 299999"));
        }
        *timed_out = pool.try_submit(|| ()).unwrap();
    }
    assert_eq!(pool.shutdown_now().len(), BOUND);
}

#[apply(watched!)]
fn a_workers_join_of_its_own_task_on_a_full_queue() {
    let pool = sized(1, 1).queue(Queue::Bounded(BOUND)).build().unwrap();
    let task = inside(&pool, |pool| {
        assert!(fill(&pool).pop().unwrap().cancel());
        (0..BOUND).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
        pool.shutdown_now().len()
    });
    assert_eq!(task.join().unwrap(), BOUND - 1);
}

#[apply(watched!)]
fn discard_oldest_behind_many_tasks_that_it_must_spare() {
    let builder = sized(1, 1).queue(Queue::Bounded(BOUND));
    let pool = builder.on_saturation(Saturation::DiscardOldest).build();
    let pool = pool.unwrap();
    let _gate = occupy(&pool, 1);
    let mut spared = Vec::from_iter((1..BOUND).map(|_| Box::pin(pool.run(|| ()))));
    assert!(
        spared
            .iter_mut()
            .all(|run| poll(run, Waker::noop()).is_pending())
    );
    (0..=BOUND).for_each(|_| pool.execute(|| ()).unwrap());
    assert_eq!(pool.stats().discarded, BOUND as u64);
}

#[apply(watched!)]
fn the_cancel_of_a_small_scope_on_a_long_queue() {
    let pool = sized(1, 1).queue(Queue::Unbounded).build().unwrap();
    let _gate = occupy(&pool, 1);
    (0..BOUND).for_each(|_| pool.execute(|| ()).unwrap());
    for _ in 0..BOUND {
        pool.scope(|scope| scope.execute(|| ()).map(|()| scope.cancel()).unwrap());
    }
    assert_eq!(pool.shutdown_now().len(), BOUND);
}

#[apply(watched!)]
fn waiters_come_and_go_in_a_long_line() {
    let (pool, _gate) = full(Saturation::Block);
    let wait = || {
        let mut future = Box::pin(pool.execute_async(|| ()));
        assert!(poll(&mut future, Waker::noop()).is_pending());
        future
    };
    let mut line = Vec::from_iter((0..BOUND / 2).map(|_| wait()));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..line.len() {
        line[rng.usize(..BOUND / 2)] = wait();
        assert_eq!(pool.stats().waiting_submitters, BOUND / 2);
    }
}
