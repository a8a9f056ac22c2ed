//! A dump, and how it reads.

use std::fmt;
use std::time::Duration;

use ctlpool_core::RunState;

use crate::runtime::stats::Stats;

/// What a pool is doing, from [`Handle::dump`](crate::Handle::dump). Print it.
///
/// A task's name is the type name of its function or closure.
#[derive(Clone, Debug)]
pub struct Dump {
    pub(super) name: String,
    pub(super) stats: Stats,
    pub(super) workers: Vec<WorkerDump>,
    pub(super) queued: Vec<&'static str>,
    pub(super) timers: Vec<(&'static str, Duration)>,
    pub(super) submitters: Vec<String>,
    pub(super) deadlock: Option<String>,
}

/// One worker in a [`Dump`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerDump {
    /// The name that the pool gave its thread.
    pub name: String,
    /// The outermost task that it runs, and about how long that has been running. Just after a burst of
    /// quick tasks, the time may include some of the tasks before it.
    pub task: Option<(&'static str, Duration)>,
    /// The innermost task that it has joined and so runs itself, as a sentence.
    pub inner: Option<String>,
    /// What it waits for, as a sentence, if it waits in a call to any pool.
    pub wait: Option<String>,
}

impl Dump {
    /// Whether one of the pool's workers can never go on, unless a cancel, a shutdown or a new setting frees it.
    ///
    /// Only waits in calls to pools show. A deadlock on a lock, a channel or an `.await` does not.
    pub fn is_deadlocked(&self) -> bool {
        self.deadlock.is_some()
    }

    /// The pool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The pool's stats.
    pub fn stats(&self) -> Stats {
        self.stats
    }

    /// The workers, in the order in which they started.
    pub fn workers(&self) -> &[WorkerDump] {
        &self.workers
    }

    /// The first few queued tasks, followed by the next job of the oldest scopes, batches and maps.
    pub fn queued(&self) -> &[&'static str] {
        &self.queued
    }

    /// The next few timers, each with the time until it is due.
    pub fn timers(&self) -> &[(&'static str, Duration)] {
        &self.timers
    }

    /// A few of the threads that wait for room, each as a sentence. The stats also count futures.
    pub fn submitters(&self) -> &[String] {
        &self.submitters
    }
}

/// Writes a list, of which `lines` are the first of `total`.
fn section(f: &mut fmt::Formatter<'_>, title: &str, total: usize, lines: &[String]) -> fmt::Result {
    let more = total.saturating_sub(lines.len());
    if lines.len() + more > 0 {
        write!(f, "\n\n{title}:")?;
    }
    let rest = (more > 0).then(|| format!("{more} not shown"));
    (lines.iter().chain(&rest)).try_for_each(|line| write!(f, "\n  {line}"))
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stats = &self.stats;
        let workers = Vec::from_iter(self.workers.iter().map(WorkerDump::to_string));
        let queued = Vec::from_iter(self.queued.iter().map(|task| format!("`{task}`")));
        let timers = Vec::from_iter(self.timers.iter().map(|&(task, left)| match left {
            Duration::MAX => format!("`{task}` is never due"),
            _ => format!("`{task}` is due in {left:.1?}"),
        }));
        write!(f, "pool {:?}: {stats}", self.name)?;
        (self.deadlock.iter()).try_for_each(|cycle| write!(f, "\n\ndeadlock: {cycle}"))?;
        section(f, "workers", 0, &workers)?;
        section(f, "queued", stats.queued, &queued)?;
        section(f, "timers", stats.scheduled, &timers)?;
        section(
            f,
            "waiting for room",
            stats.waiting_submitters,
            &self.submitters,
        )?;
        if matches!(stats.run_state, RunState::Running | RunState::Terminated) {
            return Ok(());
        }
        let running = self.workers.iter().flat_map(|worker| worker.task).count();
        let counts = [
            (running, "running task"),
            (stats.queued, "queued task"),
            (stats.scheduled, "timer"),
        ];
        let left = counts.into_iter().filter(|&(count, _)| count > 0);
        let words = |(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let left = Vec::from_iter(left.map(words)).join(", ");
        let left = if left.is_empty() { "its hooks" } else { &left };
        write!(f, "\n\nthe pool is ending, and waits for {left}")
    }
}

impl fmt::Display for WorkerDump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.task {
            Some((task, time)) => write!(f, "{} has run `{task}` for {time:.1?}", self.name)?,
            None => write!(f, "{} runs no task", self.name)?,
        }
        (self.inner.iter().chain(&self.wait)).try_for_each(|part| write!(f, ", and {part}"))
    }
}
