//! The metrics of all the pools that have one name and one recorder.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, Key, Label, Unit};

use super::series::{RecorderId, Series};
use crate::sync::Instant;
use crate::sync::Ordering::{AcqRel, Relaxed};
use crate::sync::unchecked::{AtomicI64, AtomicU64, Mutex, MutexGuard, lock};

/// How often a pool that is in use sets gauges that have not changed, which an exporter may have
/// evicted for that.
const REFRESH: Duration = Duration::from_millis(1);

/// In the order of `RejectReason`. A period of zero is the caller's mistake, and has no series.
const REASONS: [&str; 3] = ["saturated", "shut_down", "spawn_failed"];

type Identity = (RecorderId, Arc<str>);

fn in_use() -> MutexGuard<'static, BTreeMap<Identity, Weak<Meters>>> {
    static IN_USE: Mutex<BTreeMap<Identity, Weak<Meters>>> = Mutex::new(BTreeMap::new());
    lock(&IN_USE)
}

pub(super) struct Meters {
    identity: Identity,
    pub(super) threads: Total,
    pub(super) queued: Total,
    /// When both were last refreshed, in units of `REFRESH`.
    refreshed: AtomicU64,
    pub(super) discarded: Series<Counter>,
    pub(super) rejected: [Series<Counter>; 3],
    queue_wait: Series<Histogram>,
    run_time: Series<Histogram>,
}

impl Meters {
    pub(super) fn of(pool: &str) -> Arc<Self> {
        // Made before the lock is taken and dropped after it, since both call the recorder.
        let new = Arc::new(Self::register(pool.into()));
        let mut in_use = in_use();
        let entry = in_use.entry(new.identity.clone()).or_default();
        entry.upgrade().unwrap_or_else(|| {
            *entry = Arc::downgrade(&new);
            Arc::clone(&new)
        })
    }

    fn register(pool: Arc<str>) -> Self {
        let label = Label::new("pool", Arc::clone(&pool));
        let key = |name: &'static str| Key::from_shared_labels(name, [label.clone()].into());
        let gauge = |name, text| Total {
            value: AtomicI64::new(0),
            gauge: Series::new(key(name), Unit::Count, text),
        };
        let histogram = |name, text| Series::new(key(name), Unit::Seconds, text);
        let rejected = |reason| {
            let labels = [label.clone(), Label::new("reason", reason)];
            let key = Key::from_shared_labels("ctlpool_rejected_total", labels.into());
            Series::new(key, Unit::Count, "Tasks that the pool did not accept.")
        };
        Self {
            threads: gauge("ctlpool_threads", "The pool's workers."),
            queued: gauge("ctlpool_queued_tasks", "Tasks in the pool's queue."),
            refreshed: AtomicU64::new(u64::MAX),
            discarded: Series::new(
                key("ctlpool_discarded_total"),
                Unit::Count,
                "Tasks that the saturation policy dropped.",
            ),
            rejected: REASONS.map(rejected),
            queue_wait: histogram(
                "ctlpool_queue_wait_seconds",
                "The time from a task's submission, or from when it was due, to its start.",
            ),
            run_time: histogram(
                "ctlpool_run_seconds",
                "The time from a task's start to its end.",
            ),
            identity: (RecorderId::current(), pool),
        }
    }

    pub(super) fn count(&self, counter: &Series<Counter>) {
        counter.update(|counter| counter.increment(1));
        self.refresh_gauges(Instant::now());
    }

    fn refresh_gauges(&self, now: Instant) {
        let period = now.0 / REFRESH.as_nanos() as u64;
        if self.refreshed.load(Relaxed) != period {
            self.refreshed.store(period, Relaxed);
            self.threads.add(0);
            self.queued.add(0);
        }
    }

    /// Times a task that has waited since `ready`.
    pub(super) fn time<T>(&self, ready: Instant, task: impl FnOnce() -> T) -> T {
        self.refresh_gauges(Instant::now());
        drop(Stopwatch(ready, &self.queue_wait));
        let _running = Stopwatch(Instant::now(), &self.run_time);
        task()
    }
}

impl Drop for Meters {
    fn drop(&mut self) {
        let mut in_use = in_use();
        let entry = in_use.get(&self.identity);
        if entry.is_some_and(|meters| meters.strong_count() == 0) {
            in_use.remove(&self.identity);
        }
    }
}

/// A gauge that is set from a count kept here, so that it is right again after an eviction.
pub(super) struct Total {
    /// It is below zero for a moment if a worker reports a task before its submitter does.
    value: AtomicI64,
    gauge: Series<Gauge>,
}

impl Total {
    pub(super) fn add(&self, change: i64) {
        let mut value = self.value.fetch_add(change, AcqRel) + change;
        // Another thread's newer value may have been set first, so look again. The look is a write, so
        // that whoever changes the value after it also sets the gauge after this thread has.
        loop {
            self.gauge.update(|gauge| gauge.set(value.max(0) as f64));
            match self.value.fetch_add(0, AcqRel) {
                same if same == value => return,
                newer => value = newer,
            }
        }
    }
}

/// Records its time when it is dropped, so that a task that panics is timed too.
struct Stopwatch<'a>(Instant, &'a Series<Histogram>);

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        let time = Instant::now().since(self.0);
        self.1.update(|histogram| histogram.record(time));
    }
}
