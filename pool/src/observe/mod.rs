//! Reports to `tracing` and `metrics`. With both features off, all of this compiles to nothing.
//!
//! Subscribers and recorders are user code, so they are called outside every lock, and their panics
//! are contained. The one lock here is that of the table through which pools share their meters.

#![cfg_attr(
    not(all(feature = "tracing", feature = "metrics")),
    allow(unused_variables)
)]

#[cfg(feature = "metrics")]
mod meters;
#[cfg(feature = "metrics")]
mod series;
#[cfg(feature = "tracing")]
mod spans;

use std::time::Duration;
use std::{fmt, io};

use ctlpool_core::RunState;

use crate::sync::Instant;
#[cfg(feature = "tracing")]
use crate::sync::unwind::contain;

pub(crate) struct Observer {
    #[cfg(feature = "tracing")]
    pool: String,
    #[cfg(feature = "metrics")]
    meters: std::sync::Arc<meters::Meters>,
}

/// A task, or a map's item, with what its submitter has left for the reports.
pub(crate) struct Observed<F> {
    #[cfg(feature = "tracing")]
    task: spans::Traced<F>,
    #[cfg(not(feature = "tracing"))]
    task: F,
    #[cfg(feature = "metrics")]
    ready: (std::sync::Arc<meters::Meters>, Instant),
}

impl<F> Observed<F> {
    #[inline(always)]
    pub(crate) fn run<T>(self, call: impl FnOnce(F) -> T) -> T {
        #[cfg(feature = "tracing")]
        let run = || self.task.run(call);
        #[cfg(not(feature = "tracing"))]
        let run = || call(self.task);
        #[cfg(feature = "metrics")]
        let run = || self.ready.0.time(self.ready.1, run);
        run()
    }
}

impl Observer {
    pub(crate) fn new(pool: &str, is_named: bool) -> Self {
        Self {
            #[cfg(feature = "tracing")]
            pool: pool.to_owned(),
            // A recorder keeps each series for good, so a generated name must not make new ones.
            #[cfg(feature = "metrics")]
            meters: meters::Meters::of(if is_named { pool } else { "unnamed" }),
        }
    }

    /// Makes `task` run in the submitter's span, and be timed.
    #[inline(always)]
    pub(crate) fn instrument<T, F: FnOnce() -> T + Send>(
        &self,
        task: F,
    ) -> impl FnOnce() -> T + Send + use<T, F> {
        self.instrument_due(task, Instant::ORIGIN)
    }

    /// As `instrument`, for a task whose time before `due` is no wait for a worker.
    #[inline(always)]
    pub(crate) fn instrument_due<T, F: FnOnce() -> T + Send>(
        &self,
        task: F,
        due: Instant,
    ) -> impl FnOnce() -> T + Send + use<T, F> {
        let observed = self.observe(task, due);
        move || observed.run(|task| task())
    }

    #[inline(always)]
    pub(crate) fn observe<F>(&self, task: F, due: Instant) -> Observed<F> {
        Observed {
            #[cfg(feature = "tracing")]
            task: spans::Traced::new(task),
            #[cfg(not(feature = "tracing"))]
            task,
            #[cfg(feature = "metrics")]
            ready: (self.meters.clone(), Instant::now().max(due)),
        }
    }

    #[inline(always)]
    pub(crate) fn queued(&self, change: isize) {
        #[cfg(feature = "metrics")]
        self.meters.queued.add(change as i64);
    }

    pub(crate) fn worker_added(&self) {
        #[cfg(feature = "metrics")]
        self.meters.threads.add(1);
    }

    pub(crate) fn worker_removed(&self) {
        #[cfg(feature = "metrics")]
        self.meters.threads.add(-1);
    }

    /// `label` is the reason as metrics spell it.
    pub(crate) fn rejected(&self, reason: &dyn fmt::Debug, label: &str) {
        #[cfg(feature = "tracing")]
        contain(|| tracing::debug!(target: "ctlpool", pool = self.pool, ?reason, "task rejected"));
        #[cfg(feature = "metrics")]
        self.meters.count_rejected(label);
    }

    pub(crate) fn discarded(&self) {
        #[cfg(feature = "tracing")]
        contain(|| tracing::debug!(target: "ctlpool", pool = self.pool, "task discarded"));
        #[cfg(feature = "metrics")]
        self.meters.count_discarded();
    }

    pub(crate) fn spawn_failed(&self, error: &io::Error) {
        #[cfg(feature = "tracing")]
        contain(|| tracing::warn!(target: "ctlpool", pool = self.pool, %error, "spawn failed"));
    }

    pub(crate) fn stalled(&self, worker: &str, task: &str, period: Duration) {
        #[cfg(feature = "tracing")]
        contain(
            || tracing::warn!(target: "ctlpool", pool = self.pool, worker, task, ?period, "task stalled"),
        );
    }

    pub(crate) fn state_changed(&self, state: RunState) {
        #[cfg(feature = "tracing")]
        contain(|| tracing::debug!(target: "ctlpool", pool = self.pool, ?state, "state changed"));
    }
}
