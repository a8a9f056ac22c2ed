//! The `metrics` feature.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{io, thread};

use ctlpool::{Builder, Queue, Saturation, ThreadPool};
use metrics::{
    Counter, CounterFn, Gauge, GaugeFn, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder,
    SharedString, Unit,
};

const LIMIT: Duration = Duration::from_secs(60);
const THREADS: &str = "ctlpool_threads pool=p";
const QUEUED: &str = "ctlpool_queued_tasks pool=p";

/// Every sample of a histogram, or every change of a counter or a gauge.
#[derive(Default)]
struct Series {
    samples: Mutex<Vec<f64>>,
    panics: bool,
}

impl HistogramFn for Series {
    fn record(&self, value: f64) {
        self.samples.lock().unwrap().push(value);
        assert!(!self.panics, "planned");
    }
}

impl CounterFn for Series {
    fn increment(&self, value: u64) {
        self.record(value as f64);
    }

    fn absolute(&self, value: u64) {
        self.set(value as f64);
    }
}

impl GaugeFn for Series {
    fn increment(&self, value: f64) {
        self.record(value);
    }

    fn decrement(&self, value: f64) {
        self.record(-value);
    }

    fn set(&self, value: f64) {
        *self.samples.lock().unwrap() = vec![value];
    }
}

#[derive(Default)]
struct Readings {
    by_key: Mutex<BTreeMap<String, Arc<Series>>>,
    panics: bool,
}

impl Readings {
    fn build(&self, builder: Builder) -> ThreadPool {
        metrics::with_local_recorder(self, || builder.name("p").build().unwrap())
    }

    fn register(&self, key: &Key) -> Arc<Series> {
        let labels = key
            .labels()
            .map(|label| format!(" {}={}", label.key(), label.value()));
        let name = key.name().to_owned() + &String::from_iter(labels);
        let series = Arc::new(Series {
            panics: self.panics,
            ..Series::default()
        });
        Arc::clone(self.by_key.lock().unwrap().entry(name).or_insert(series))
    }

    fn samples(&self, key: &str) -> Vec<f64> {
        self.by_key.lock().unwrap()[key]
            .samples
            .lock()
            .unwrap()
            .clone()
    }

    fn total(&self, key: &str) -> f64 {
        self.samples(key).iter().sum()
    }
}

impl Recorder for Readings {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.register(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.register(key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.register(key))
    }
}

/// Takes a task out of the queue in each way that there is.
fn gauges_follow_the_pool(readings: &Readings) {
    let builder = ThreadPool::builder()
        .max_threads(2)
        .queue(Queue::Bounded(4));
    let pool = readings.build(builder.on_saturation(Saturation::DiscardOldest));
    let gauges = || (readings.total(THREADS), readings.total(QUEUED));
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
    assert_eq!(readings.total("ctlpool_discarded_total pool=p"), 1.0);
}

#[test]
fn the_gauges_follow_threads_and_queued_tasks() {
    gauges_follow_the_pool(&Readings::default());
}

#[test]
fn a_recorder_that_panics_changes_nothing() {
    gauges_follow_the_pool(&Readings {
        panics: true,
        ..Readings::default()
    });
}

#[test]
fn rejections_are_counted_by_reason() {
    let readings = Readings::default();
    let refused = readings.build(ThreadPool::builder().spawner(|_| Err(io::Error::other("no"))));
    refused.execute(|| ()).unwrap_err();
    assert_eq!(readings.total(THREADS), 0.0);
    let pool = readings.build(ThreadPool::builder().max_threads(1).queue(Queue::Handoff));
    pool.execute(|| _ = ctlpool::sleep(LIMIT)).unwrap();
    (0..2).for_each(|_| drop(pool.execute(|| ())));
    drop(pool.shutdown_now());
    (0..3).for_each(|_| drop(pool.execute(|| ())));
    let rejected =
        |reason| readings.total(&format!("ctlpool_rejected_total pool=p reason={reason}"));
    assert_eq!(
        ["spawn_failed", "saturated", "shut_down"].map(rejected),
        [1.0, 2.0, 3.0]
    );
}

#[test]
fn each_task_that_starts_is_timed_even_if_it_panics() {
    const PAUSE: Duration = Duration::from_millis(20);
    let readings = Readings::default();
    let pool = readings.build(ThreadPool::builder().max_threads(1));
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
