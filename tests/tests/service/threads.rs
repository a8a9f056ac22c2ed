//! What needs real threads, a real clock or a real runtime.

use std::time::{Duration, Instant};

use ctlpool::*;
use ctlpool_tests::*;

#[apply(watched!)]
fn no_timer_starts_early_by_the_real_clock() {
    let pool = ThreadPool::fixed(2).unwrap();
    let timers = (0..2000).map(|n| {
        let (delay, start) = (Duration::from_micros(n * 37 % 20_000), Instant::now());
        pool.schedule(delay, move || start.elapsed() >= delay)
            .unwrap()
    });
    let mut timers = TaskSet::from_iter(timers);
    let in_time = std::iter::from_fn(|| timers.join_next()).filter(|ran| matches!(ran, Ok(true)));
    assert_eq!(in_time.count(), 2000);
}

#[cfg(target_os = "linux")]
#[apply(watched!)]
fn the_timer_thread_sleeps_until_it_is_needed_and_ends_after_the_last_timer() {
    let builder = sized(0, 1).name("naps").keep_alive(Duration::from_nanos(1));
    let pool = builder.build().unwrap();
    let timer = pool.schedule(Duration::from_secs(3600), || ()).unwrap();
    let threads = || os::OsThread::named("naps-");
    until("one thread sleeps undisturbed", || {
        let [keeper] = &threads()[..] else {
            return false;
        };
        let before = keeper.context_switches();
        std::thread::sleep(5 * BRIEF);
        keeper.is_at_rest() && keeper.context_switches() == before
    });
    timer.cancel();
    until("it has ended", || threads().is_empty());
}

#[apply(watched!)]
fn a_long_map_keeps_its_order_from_outside_and_from_a_worker() {
    for (queue, growth) in every_shape() {
        let pool = sized(1, 3).queue(queue).growth(growth).build().unwrap();
        let handle = pool.handle();
        let is_in_order = move || handle.map(0..5000, |n| n).flatten().eq(0..5000);
        assert!(is_in_order());
        assert!(
            pool.submit_timeout(is_in_order, LIMIT)
                .unwrap()
                .join()
                .unwrap()
        );
        still_alive(format!("{queue:?}, {growth:?}"));
    }
}

#[apply(watched!)]
fn a_scoped_map_may_change_what_it_borrows() {
    let (pool, mut pixels) = (ThreadPool::fixed(3).unwrap(), vec![1_u8; 10_000]);
    let rows = pool.scope(|scope| {
        let map = scope.map_unordered(pixels.chunks_mut(10), |row| row.fill(2));
        assert_eq!(map.len(), 1000);
        map.flatten().count()
    });
    assert_eq!((rows, pixels), (1000, vec![2; 10_000]));
}

fn tokio() -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).enable_time().build().unwrap()
}

#[apply(watched!)]
fn the_work_of_requests_that_time_out_ends() {
    let (runtime, pool) = (
        tokio(),
        sized(2, 2).queue(Queue::Bounded(4)).build().unwrap(),
    );
    let requests = Vec::from_iter((0..50).map(|_| {
        let work = pool.run(|| sleep(Duration::MAX));
        runtime.spawn(async { tokio::time::timeout(BRIEF, work).await })
    }));
    for request in requests {
        assert!(runtime.block_on(request).unwrap().is_err());
    }
    assert!(pool.wait_idle(LIMIT));
    assert_eq!(pool.stats().waiting_submitters, 0);
}

#[apply(watched!)]
fn with_around_worker_a_task_can_call_tokio_spawn() {
    let runtime = tokio();
    let context = runtime.handle().clone();
    let builder = sized(1, 1).around_worker(move |work| {
        let _entered = context.enter();
        work();
    });
    let pool = builder.build().unwrap();
    let mut set = TaskSet::from_iter(pool.submit(|| tokio::spawn(async { 42 })));
    let answer = runtime.spawn(async move { set.join_next_async().await?.ok()?.await.ok() });
    assert_eq!(runtime.block_on(answer).unwrap(), Some(42));
}

#[apply(watched!)]
fn a_worker_runs_although_its_wrapper_panics() {
    let pool = sized(1, 1).around_worker(|_| explode()).build().unwrap();
    assert_eq!(pool.submit(|| 42).unwrap().join().unwrap(), 42);
}

#[apply(watched!)]
fn shutdown_now_does_not_wait_for_a_task_that_the_timer_thread_runs_as_a_last_resort() {
    let refuse = |_| Err(std::io::Error::other("no threads today"));
    let pool = sized(1, 1).spawner(refuse).build().unwrap();
    let (started, starts) = std::sync::mpsc::channel();
    let schedule_held = || {
        let (release, gate) = std::sync::mpsc::channel::<()>();
        let started = started.clone();
        let held = move || {
            started.send(()).unwrap();
            _ = gate.recv();
        };
        (release, pool.schedule(Duration::ZERO, held).unwrap())
    };
    // While the first holds the timer thread, the others come due, so that it takes them together.
    let (release_first, _) = schedule_held();
    starts.recv().unwrap();
    let (release_second, second) = schedule_held();
    let later = [1, 2, 3].map(|n| pool.schedule(Duration::ZERO, move || n).unwrap());
    drop(release_first);
    starts.recv().unwrap();

    let unstarted = pool.shutdown_now();
    assert_eq!(unstarted.len(), 3);
    for (task, handle) in unstarted.into_iter().zip(later) {
        assert!(!handle.is_finished());
        task.run();
        assert!(handle.is_finished());
    }
    drop(release_second);
    second.join().unwrap();
}
