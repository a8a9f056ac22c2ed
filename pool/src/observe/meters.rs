//! A pool's metrics. They are registered once, with the recorder that is set when it is built.

use metrics::{Counter, Gauge, Histogram, counter, gauge, histogram};

use crate::sync::Instant;
use crate::sync::unwind::contain;

pub(super) struct Meters {
    pub(super) threads: Gauge,
    pub(super) queued: Gauge,
    pub(super) discarded: Counter,
    saturated: Counter,
    shut_down: Counter,
    spawn_failed: Counter,
    queue_wait: Histogram,
    run_time: Histogram,
}

impl Meters {
    pub(super) fn new(pool: &str) -> Self {
        let labels = [("pool", pool.to_owned())];
        let rejected = |reason: &'static str| counter!("ctlpool_rejected_total", "pool" => pool.to_owned(), "reason" => reason);
        Self {
            threads: gauge!("ctlpool_threads", &labels),
            queued: gauge!("ctlpool_queued_tasks", &labels),
            discarded: counter!("ctlpool_discarded_total", &labels),
            saturated: rejected("saturated"),
            shut_down: rejected("shut_down"),
            spawn_failed: rejected("spawn_failed"),
            queue_wait: histogram!("ctlpool_queue_wait_seconds", &labels),
            run_time: histogram!("ctlpool_run_seconds", &labels),
        }
    }

    pub(super) fn rejected(&self, reason: &str) -> &Counter {
        match reason {
            "saturated" => &self.saturated,
            "shut_down" => &self.shut_down,
            _ => &self.spawn_failed,
        }
    }

    pub(super) fn time<T, F: FnOnce() -> T + Send>(
        &self,
        task: F,
    ) -> impl FnOnce() -> T + Send + use<T, F> {
        let (queue_wait, run_time) = (self.queue_wait.clone(), self.run_time.clone());
        let submitted = Instant::now();
        move || {
            drop(Stopwatch(submitted, queue_wait));
            let _running = Stopwatch(Instant::now(), run_time);
            task()
        }
    }
}

/// Records its time when it is dropped, so that a task that panics is timed too.
struct Stopwatch(Instant, Histogram);

impl Drop for Stopwatch {
    fn drop(&mut self) {
        contain(|| self.1.record(Instant::now().since(self.0)));
    }
}
