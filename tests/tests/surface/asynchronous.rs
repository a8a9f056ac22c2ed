//! Handles as futures, and submitting without blocking the thread.

use futures_executor::block_on;
use tokio::runtime;

use crate::prelude::*;

fn tiny(queue: Queue) -> ThreadPool {
    sized(2, 2).queue(queue).build().unwrap()
}

async fn sum_of_squares(pool: Handle) -> u64 {
    let mut handles = Vec::new();
    for n in 1..=100_u64 {
        handles.push(pool.submit_async(move || n * n).await.unwrap());
    }
    let mut sum = 0;
    for handle in handles {
        sum += handle.await.unwrap();
    }
    sum
}

#[apply(watched!)]
fn it_works_under_futures_executor() {
    for queue in [Queue::Handoff, Queue::Bounded(1)] {
        let pool = tiny(queue);
        assert_eq!(block_on(sum_of_squares(pool.handle())), 338_350);
        assert!(
            block_on(pool.submit(explode).unwrap())
                .unwrap_err()
                .is_panic()
        );
    }
}

#[apply(watched!)]
fn it_works_from_many_tokio_tasks() {
    let tokio = runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .build()
        .unwrap();
    for queue in [Queue::Handoff, Queue::Bounded(1)] {
        let pool = tiny(queue);
        let sums = [(); 8].map(|()| tokio.spawn(sum_of_squares(pool.handle())));
        assert_eq!(sums.map(|sum| tokio.block_on(sum).unwrap()), [338_350; 8]);
        assert_eq!(pool.stats().rejected, 0);
    }
}

#[apply(watched!)]
fn it_leaves_a_runtimes_only_thread_free_whatever_the_policy() {
    let tokio = runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    for policy in every_policy() {
        still_alive(format!("{policy:?}"));
        let (pool, gate) = full(policy);
        let runs = Counter::new();
        tokio.block_on(async {
            let abandoned = tokio::time::timeout(BRIEF, pool.execute_async(runs.bump()));
            assert!(abandoned.await.is_err());
            // It runs only once this future is suspended.
            tokio::spawn(async move { gate.open() });
            assert_ne!(
                pool.submit_async(here).await.unwrap().await.unwrap(),
                here()
            );
        });
        assert_eq!((runs.get(), pool.stats().completed), (0, 3));
    }
}

#[apply(watched!)]
fn a_dropped_future_drops_its_task_and_its_waker() {
    let (pool, gate) = full(Saturation::Abort);
    let drops = Counter::new();
    drop(pool.execute_async(drops.bump_on_drop()));
    let mut polled = Box::pin(pool.submit_async(drops.bump_on_drop()));
    let held = OnDrop::new(drops.bump());
    assert!(poll(&mut polled, &waker(move || _ = &held)).is_pending());
    assert_eq!(drops.get(), 1);
    drop(polled);
    assert_eq!(drops.get(), 3);
    gate.open();
    assert!(pool.wait_idle(FOREVER));
    assert_eq!((pool.stats().completed, pool.stats().rejected), (2, 0));
}

#[apply(watched!)]
fn exactly_the_futures_that_were_ready_have_their_tasks_run() {
    let pool = tiny(Queue::Bounded(1));
    for mut rng in rounds(200) {
        let runs = Counter::new();
        let impatient = || {
            let accepted = (0..40).filter(|attempt| {
                let mut future = pin!(pool.execute_async(runs.bump()));
                (0..attempt % 4).any(|_| poll(&mut future, Waker::noop()).is_ready())
            });
            accepted.count()
        };
        let patient = || (0..10).for_each(|_| block_on(pool.execute_async(runs.bump())).unwrap());
        let (accepted, ()) = race(&mut rng, impatient, patient);
        assert!(pool.wait_idle(FOREVER));
        assert_eq!(runs.get(), accepted + 10);
    }
}

#[apply(watched!)]
fn only_the_latest_waker_is_woken() {
    let pool = sized(1, 1).queue(Queue::Handoff).build().unwrap();
    let gate = Gate::new();
    let mut handle = pool.submit(gate.then(|| 7)).unwrap();
    let mut submit = pin!(pool.execute_async(|| ()));
    let (stale, latest) = (Counter::new(), Counter::new());
    for wakes in [&stale, &latest] {
        assert!(poll(&mut handle, &waker(wakes.bump())).is_pending());
        assert!(poll(&mut submit, &waker(wakes.bump())).is_pending());
    }
    gate.open();
    until("both are woken", || latest.get() == 2);
    assert_eq!(stale.get(), 0);
    assert!(matches!(
        poll(&mut handle, Waker::noop()),
        Poll::Ready(Ok(7))
    ));
    assert!(matches!(
        poll(&mut submit, Waker::noop()),
        Poll::Ready(Ok(()))
    ));
}

#[apply(watched!)]
fn a_polled_handle_can_still_be_interrupted_and_joined() {
    let pool = ThreadPool::single();
    let mut handle = pool.submit(|| sleep(FOREVER)).unwrap();
    assert!(poll(&mut handle, Waker::noop()).is_pending());
    handle.interrupt();
    assert_eq!(handle.join().unwrap(), Err(Interrupted));
}

#[apply(watched!)]
fn a_future_holds_its_closure_once() {
    let (pool, bytes) = (ThreadPool::single(), [0_u8; 4096]);
    let task = move || _ = std::hint::black_box(bytes);
    let sizes = [
        size_of_val(&pool.run(task)),
        size_of_val(&pool.submit_async(task)),
        size_of_val(&pool.execute_async(task)),
    ];
    assert!(sizes.iter().all(|&size| size < 2 * 4096), "{sizes:?}");
}

#[apply(watched!)]
fn a_larger_pool_wakes_a_waiting_future() {
    let (pool, _gate) = full(Saturation::Abort);
    let submitter = blocked_on(&pool, |pool| block_on(pool.submit_async(|| 7)));
    pool.set_max_threads(2).unwrap();
    assert_eq!(submitter.join().unwrap().join().unwrap(), 7);
}

#[apply(watched!)]
#[allow(unsafe_code)]
fn a_waker_that_panics_as_it_is_cloned_leaves_its_thread_free_to_wait() {
    use std::task::RawWakerVTable;

    static VTABLE: RawWakerVTable = RawWakerVTable::new(|_| panic!("no clone"), drop, drop, drop);
    // SAFETY: no function of the table uses the pointer.
    let waker = unsafe { Waker::new(std::ptr::null(), &VTABLE) };
    let (pool, gate) = full(Saturation::Block);
    let polled = || poll(&mut Box::pin(pool.execute_async(|| ())), &waker).is_ready();
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(polled)).is_err());
    gate.open();
    pool.shutdown();
    assert!(pool.await_termination(FOREVER));
}
