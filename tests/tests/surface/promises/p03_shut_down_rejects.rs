//! After shutdown, every policy and every way to submit returns `ShutDown`. The scopes and batches of
//! running tasks are the exception, until `shutdown_now`.

use futures_executor::block_on;

use crate::prelude::*;

fn rejects_single_tasks(pool: &Handle) {
    let (runs, before) = (Counter::new(), pool.stats());
    let task = pool.execute(runs.bump()).unwrap_err().into_task();
    let reasons = [
        reason(pool.execute_task(task)),
        reason(pool.submit(runs.bump())),
        reason(pool.try_execute(runs.bump())),
        reason(pool.try_submit(runs.bump())),
        reason(pool.execute_timeout(runs.bump(), FOREVER)),
        reason(pool.submit_timeout(runs.bump(), Duration::ZERO)),
        reason(block_on(pool.execute_async(runs.bump()))),
        reason(block_on(pool.submit_async(runs.bump()))),
    ];
    assert_eq!(reasons, [Some(RejectReason::ShutDown); 8]);
    let after = pool.stats();
    assert_eq!((runs.get(), after.rejected - before.rejected), (0, 9));
    assert_eq!((after.queued, after.discarded), (before.queued, 0));
}

fn rejects_everything(pool: &Handle) {
    rejects_single_tasks(pool);
    let (runs, before) = (Counter::new(), pool.stats().rejected);
    let any = match pool.invoke_any([runs.bump()].map(|task| {
        move || {
            task();
            Ok::<_, ()>(())
        }
    })) {
        Err(InvokeAnyError::Rejected(rejected)) => Some(rejected.reason()),
        Ok(()) | Err(InvokeAnyError::AllFailed { .. } | InvokeAnyError::TimedOut) => None,
    };
    let reasons = [
        reason(pool.invoke_all([runs.bump()])),
        any,
        pool.scope(|scope| scope.execute(runs.bump()).err()),
    ];
    assert_eq!(reasons, [Some(RejectReason::ShutDown); 3]);
    assert_eq!((runs.get(), pool.stats().rejected - before), (0, 3));
}

#[apply(watched!)]
fn in_every_later_state() {
    for policy in every_policy() {
        still_alive(format!("{policy:?}"));
        let (pool, gate) = full(policy);
        pool.shutdown();
        rejects_everything(&pool);
        drop(pool.shutdown_now());
        rejects_everything(&pool);
        let handle = pool.handle();
        drop((gate, pool));
        rejects_everything(&handle);
    }
}

#[apply(watched!)]
fn from_the_pools_own_task() {
    for policy in every_policy() {
        let pool = sized(1, 2).on_saturation(policy).build().unwrap();
        let task = inside(&pool, |pool| {
            pool.shutdown();
            rejects_single_tasks(&pool);
            drop(pool.shutdown_now());
            rejects_everything(&pool);
        });
        task.join().unwrap();
    }
}

#[apply(watched!)]
fn a_custom_handler_is_not_asked() {
    let (pool, _gate) = full(Saturation::custom(|_, _| Ok(())));
    pool.shutdown();
    rejects_everything(&pool);
}

#[apply(watched!)]
fn as_soon_as_is_shutdown_says_so() {
    let gate = Gate::new();
    let (pool, gate) = (sized(1, 1).on_shutdown(gate.stop()).build().unwrap(), gate);
    pool.prestart_core_threads();
    let shutdown = blocked_on(&pool, |pool| pool.shutdown());
    gate.await_arrivals(1);
    assert!(pool.is_shutdown());
    rejects_everything(&pool);
    gate.open();
    shutdown.join();
}
