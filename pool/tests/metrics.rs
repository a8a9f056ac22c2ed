//! The `metrics` feature.

mod readings;

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use ctlpool::{Builder, Queue, Saturation, ThreadPool};
use metrics::Unit;

use self::readings::Readings;

const LIMIT: Duration = Duration::from_secs(60);
const THREADS: &str = "ctlpool_threads pool=p";
const QUEUED: &str = "ctlpool_queued_tasks pool=p";

fn build(readings: &Readings, builder: Builder) -> ThreadPool {
    metrics::with_local_recorder(readings, || builder.name("p").build().unwrap())
}

/// Takes a task out of the queue in each way that there is.
fn gauges_follow_the_pool(readings: &Readings) {
    let builder = ThreadPool::builder()
        .max_threads(2)
        .queue(Queue::Bounded(4));
    let pool = build(readings, builder.on_saturation(Saturation::DiscardOldest));
    let gauges = || (readings.value(THREADS), readings.value(QUEUED));
    let nap = || _ = ctlpool::sleep(LIMIT);
    let naps = [(); 2].map(|()| pool.submit(nap).unwrap());
    let queued = [(); 5].map(|()| pool.submit(|| ()).unwrap());
    assert_eq!(gauges(), (2.0, 4.0));
    assert!(queued[1].cancel() && queued[2].cancel());
    assert_eq!(gauges(), (2.0, 2.0));
    let (started, start) = mpsc::channel();
    let next_nap = move || {
        started.send(()).unwrap();
        nap();
    };
    pool.execute(next_nap).unwrap();
    pool.execute(|| ()).unwrap();
    naps[0].interrupt();
    start.recv_timeout(LIMIT).unwrap();
    assert_eq!(gauges(), (2.0, 1.0));
    assert_eq!(pool.shutdown_now().len(), 1);
    assert!(pool.await_termination(LIMIT));
    assert_eq!(gauges(), (0.0, 0.0));
    assert_eq!(readings.value("ctlpool_discarded_total pool=p"), 1.0);
}

#[test]
fn the_gauges_follow_threads_and_queued_tasks() {
    gauges_follow_the_pool(&Readings::default());
}

#[test]
fn a_recorder_that_panics_changes_nothing() {
    gauges_follow_the_pool(&Readings::panicking());
}

#[test]
fn rejections_are_counted_by_reason() {
    let readings = Readings::default();
    let refused = build(
        &readings,
        ThreadPool::builder().spawner(|_| Err(io::Error::other("no"))),
    );
    refused.execute(|| ()).unwrap_err();
    assert_eq!(readings.value(THREADS), 0.0);
    let pool = build(
        &readings,
        ThreadPool::builder().max_threads(1).queue(Queue::Handoff),
    );
    pool.execute(|| _ = ctlpool::sleep(LIMIT)).unwrap();
    (0..2).for_each(|_| drop(pool.execute(|| ())));
    drop(pool.shutdown_now());
    (0..3).for_each(|_| drop(pool.execute(|| ())));
    let zero = Duration::ZERO;
    assert!(pool.schedule_at_fixed_rate(zero, zero, || ()).is_err());
    let rejected =
        |reason| readings.value(&format!("ctlpool_rejected_total pool=p reason={reason}"));
    assert_eq!(
        ["spawn_failed", "saturated", "shut_down"].map(rejected),
        [1.0, 2.0, 3.0]
    );
}

#[test]
fn each_task_that_starts_is_timed_even_if_it_panics() {
    const PAUSE: Duration = Duration::from_millis(20);
    let readings = Readings::default();
    let pool = build(&readings, ThreadPool::builder().max_threads(1));
    let (go, wait) = mpsc::channel::<()>();
    let slow = move || {
        wait.recv().unwrap_err();
        thread::sleep(PAUSE);
    };
    pool.execute(slow).unwrap();
    pool.submit(|| panic!("planned")).unwrap();
    assert!(pool.submit(|| ()).unwrap().cancel());
    drop(go);
    assert!(pool.wait_idle(LIMIT));
    let waits = readings.samples("ctlpool_queue_wait_seconds pool=p");
    let runs = readings.samples("ctlpool_run_seconds pool=p");
    assert_eq!((waits.len(), runs.len()), (2, 2));
    let seconds = PAUSE.as_secs_f64()..LIMIT.as_secs_f64();
    assert!(
        seconds.contains(&runs[0]) && seconds.contains(&waits[1]),
        "{runs:?}, {waits:?}"
    );
}

#[test]
fn the_delay_of_a_scheduled_task_is_no_wait_in_the_queue() {
    const DELAY: Duration = Duration::from_millis(50);
    let readings = Readings::default();
    let (pool, start) = (build(&readings, ThreadPool::builder()), Instant::now());
    let started = pool.schedule(DELAY, Instant::now).unwrap().join().unwrap();
    let waited = readings.value("ctlpool_queue_wait_seconds pool=p");
    assert!(
        waited <= (started - start - DELAY).as_secs_f64(),
        "{waited}"
    );
}

#[test]
fn the_queue_never_reads_negative_and_ends_at_zero() {
    let readings = Readings::default();
    let pool = build(&readings, ThreadPool::builder().max_threads(3));
    thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(|| (0..20_000).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap()));
        }
    });
    assert!(readings.samples(QUEUED).iter().all(|&queued| queued >= 0.0));
    assert_eq!(readings.value(QUEUED), 0.0);
}

#[test]
fn evicted_series_come_back_with_the_right_values() {
    let readings = readings::global();
    let builder = ThreadPool::builder().name("quiet").max_threads(2);
    let pool = builder.queue(Queue::Bounded(3)).build().unwrap();
    let value = |name, reason| readings.value(&format!("ctlpool_{name} pool=quiet{reason}"));
    let a_quiet_hour = || {
        readings.evict("pool=quiet");
        // An exporter waits far longer than this before it evicts.
        thread::sleep(Duration::from_millis(2));
    };
    let naps = [(); 2].map(|()| pool.submit(|| ctlpool::sleep(LIMIT)).unwrap());
    (0..3).for_each(|_| pool.execute(|| ()).unwrap());
    a_quiet_hour();
    pool.execute(|| ()).unwrap_err();
    assert_eq!(value("rejected_total", " reason=saturated"), 1.0);
    assert_eq!(
        (value("threads", ""), value("queued_tasks", "")),
        (2.0, 3.0)
    );

    naps.iter().for_each(|nap| nap.interrupt());
    assert!(pool.wait_idle(LIMIT));
    a_quiet_hour();
    pool.submit(|| ()).unwrap().join().unwrap();
    assert_eq!(
        (value("threads", ""), value("queued_tasks", "")),
        (2.0, 0.0)
    );
    for time in ["queue_wait", "run"] {
        let samples = readings.samples(&format!("ctlpool_{time}_seconds pool=quiet"));
        assert_eq!(samples.len(), 1);
    }
}

#[test]
fn only_a_chosen_name_adds_series_and_pools_of_one_name_add_up() {
    let readings = Readings::default();
    let unnamed = || metrics::with_local_recorder(&readings, || ThreadPool::fixed(2).unwrap());
    let pools = [(); 3].map(|()| unnamed());
    let series = readings.names();
    (0..100).for_each(|_| unnamed().execute(|| ()).unwrap());
    assert_eq!((series.len(), readings.names()), (8, series));
    pools
        .iter()
        .for_each(|pool| _ = pool.prestart_core_threads());
    let threads = || readings.value("ctlpool_threads pool=unnamed");
    assert_eq!(threads(), 6.0);
    let [_kept, dropped @ ..] = pools;
    drop(dropped);
    assert_eq!(threads(), 2.0);
}

#[test]
fn a_pool_reports_only_to_the_recorder_that_it_was_built_under() {
    let (own, other) = (Readings::default(), Readings::default());
    let pool = build(&own, ThreadPool::builder());
    pool.shutdown();
    metrics::with_local_recorder(&other, || pool.execute(|| ()).unwrap_err());
    assert_eq!(
        own.value("ctlpool_rejected_total pool=p reason=shut_down"),
        1.0
    );
    assert!(other.names().is_empty());
}

#[test]
fn each_metric_has_a_description_and_a_unit() {
    let readings = Readings::default();
    drop(build(&readings, ThreadPool::builder()));
    let descriptions = readings.descriptions.lock().unwrap();
    assert_eq!(descriptions.len(), 6);
    for series in readings.names() {
        let (name, _labels) = series.split_once(' ').unwrap();
        let (unit, text) = &descriptions[name];
        let expected = match name.ends_with("_seconds") {
            true => Unit::Seconds,
            false => Unit::Count,
        };
        assert!(*unit == Some(expected) && !text.is_empty(), "{name}");
    }
}
