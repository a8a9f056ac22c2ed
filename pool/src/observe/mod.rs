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

use std::io;
use std::time::Duration;

use ctlpool_core::RunState;

use crate::sync::Instant;
use crate::task::RejectReason;

/// Emits an event of `tracing`, with the pool's name.
macro_rules! event {
    ($level:ident, $observer:ident, $($fields:tt)*) => {
        #[cfg(feature = "tracing")]
        crate::sync::unwind::contain(|| tracing::$level!(target: "ctlpool", pool = $observer.pool, $($fields)*));
    };
}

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

    /// Makes `task` run in the submitter's span, and be timed. Its time before `due` is no wait for a worker.
    #[inline(always)]
    pub(crate) fn instrument<T, F: FnOnce() -> T + Send>(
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

    pub(crate) fn workers(&self, change: i64) {
        #[cfg(feature = "metrics")]
        self.meters.threads.add(change);
    }

    pub(crate) fn rejected(&self, reason: RejectReason) {
        event!(debug, self, ?reason, "task rejected");
        #[cfg(feature = "metrics")]
        (self.meters.rejected.get(reason as usize)).inspect(|series| self.meters.count(series));
    }

    pub(crate) fn discarded(&self) {
        event!(debug, self, "task discarded");
        #[cfg(feature = "metrics")]
        self.meters.count(&self.meters.discarded);
    }

    pub(crate) fn spawn_failed(&self, error: &io::Error) {
        event!(warn, self, %error, "spawn failed");
    }

    pub(crate) fn stalled(&self, worker: &str, task: &str, period: Duration) {
        event!(warn, self, worker, task, ?period, "task stalled");
    }

    pub(crate) fn state_changed(&self, state: RunState) {
        event!(debug, self, ?state, "state changed");
    }
}
