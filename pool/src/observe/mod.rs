//! Reports to `tracing` and `metrics`. With both features off, all of this compiles to nothing.
//!
//! Subscribers and recorders are user code, so they are called outside the pool's locks, and their
//! panics are contained.

#![cfg_attr(
    not(all(feature = "tracing", feature = "metrics")),
    allow(unused_variables)
)]

#[cfg(feature = "metrics")]
mod meters;

use std::io;

use ctlpool_core::RunState;

#[cfg(any(feature = "tracing", feature = "metrics"))]
use crate::sync::unwind::contain;

pub(crate) struct Observer {
    #[cfg(feature = "tracing")]
    pool: String,
    #[cfg(feature = "metrics")]
    meters: meters::Meters,
}

impl Observer {
    pub(crate) fn new(pool: &str, is_named: bool) -> Self {
        Self {
            #[cfg(feature = "tracing")]
            pool: pool.to_owned(),
            #[cfg(feature = "metrics")]
            meters: meters::Meters::new(if is_named { pool } else { "unnamed" }),
        }
    }

    /// Makes `task` run in the submitter's span, and be timed.
    #[inline(always)]
    pub(crate) fn instrument<T, F: FnOnce() -> T + Send>(
        &self,
        task: F,
    ) -> impl FnOnce() -> T + Send + use<T, F> {
        #[cfg(feature = "tracing")]
        let task = {
            let span = tracing::Span::current();
            move || span.in_scope(task)
        };
        #[cfg(feature = "metrics")]
        let task = self.meters.time(task);
        task
    }

    #[inline(always)]
    pub(crate) fn enqueued(&self) {
        #[cfg(feature = "metrics")]
        contain(|| self.meters.queued.increment(1));
    }

    #[inline(always)]
    pub(crate) fn dequeued(&self, tasks: usize) {
        #[cfg(feature = "metrics")]
        contain(|| self.meters.queued.decrement(tasks as f64));
    }

    pub(crate) fn worker_added(&self) {
        #[cfg(feature = "metrics")]
        contain(|| self.meters.threads.increment(1));
    }

    pub(crate) fn worker_removed(&self) {
        #[cfg(feature = "metrics")]
        contain(|| self.meters.threads.decrement(1));
    }

    pub(crate) fn rejected(&self, reason: &'static str) {
        #[cfg(feature = "tracing")]
        contain(|| tracing::debug!(target: "ctlpool", pool = self.pool, reason, "task rejected"));
        #[cfg(feature = "metrics")]
        contain(|| self.meters.rejected(reason).increment(1));
    }

    pub(crate) fn discarded(&self) {
        #[cfg(feature = "tracing")]
        contain(|| tracing::debug!(target: "ctlpool", pool = self.pool, "task discarded"));
        #[cfg(feature = "metrics")]
        contain(|| self.meters.discarded.increment(1));
    }

    pub(crate) fn spawn_failed(&self, error: &io::Error) {
        #[cfg(feature = "tracing")]
        contain(|| tracing::warn!(target: "ctlpool", pool = self.pool, %error, "spawn failed"));
    }

    pub(crate) fn state_changed(&self, state: RunState) {
        #[cfg(feature = "tracing")]
        contain(|| tracing::debug!(target: "ctlpool", pool = self.pool, ?state, "state changed"));
    }
}
