//! A live pool's account of itself.
//!
//! Each worker keeps an [`activity`] up to date. A dump reads those, also of the pools that they wait for,
//! and looks for a [`deadlock`] among them. The [`watcher`] takes a dump when a task stalls.

mod activity;
mod deadlock;
mod report;
mod watcher;

use std::time::Duration;

pub(crate) use self::activity::Inside;
pub(super) use self::activity::{Records, has_idled};
use self::deadlock::{Graph, Node};
pub use self::report::{Dump, WorkerDump};
use super::Runtime;
use crate::sync::Instant;
use crate::sync::note::Call;
use crate::sync::unchecked::lock;
use crate::task::{Awaited, Name, Phase};

/// How many tasks, timers and submitters a dump names.
const SHOWN: usize = 5;

impl Runtime {
    pub(crate) fn dump(&self) -> Dump {
        let (graph, now) = (Graph::of(self.to_arc()), Instant::now());
        let own = graph.0.iter().take_while(|node| node.pool == self.id);
        let workers = Vec::from_iter(own.map(|node| graph.describe(node, now)));
        let mut queued = self.queue.lock().first_tasks(SHOWN);
        queued.extend(self.groups.next_jobs(SHOWN));
        let timer = |(due, name): (Instant, Name)| match due {
            Instant::NEVER => (name(), Duration::MAX),
            _ => (name(), due.since(now)),
        };
        let waits = |(thread, call): &(String, _)| format!("{thread} {}", doing("waits", *call));
        let waiting = &self.records.submitters;
        let submitters = Vec::from_iter(lock(waiting).values().take(SHOWN).map(waits));
        Dump {
            name: self.name.clone(),
            deadlock: graph.describe_cycle(workers.len()),
            stats: self.stats(),
            workers,
            queued: queued.into_iter().map(|name| name()).collect(),
            timers: self.timers.first(SHOWN).into_iter().map(timer).collect(),
            submitters,
        }
    }
}

/// Such as "waits in `join` at main.rs:7".
fn doing(what: &str, call: Option<Call>) -> String {
    match call {
        Some((name, at)) => format!("{what} in `{name}` at {}:{}", at.file(), at.line()),
        None => what.into(),
    }
}

impl Graph {
    fn names(&self, workers: &[usize]) -> Vec<&str> {
        Vec::from_iter(workers.iter().map(|&index| &*self.0[index].activity.thread))
    }

    fn describe(&self, Node { activity, wait, .. }: &Node, now: Instant) -> WorkerDump {
        let inner = lock(&activity.inner).iter().rev().find_map(|inner| inner.1);
        WorkerDump {
            name: activity.thread.clone(),
            task: (activity.task()).map(|(name, _, since)| (name, now.since(since))),
            inner: inner.map(|(name, call)| doing(&format!("runs `{}`", name()), Some(call))),
            wait: wait.as_ref().map(|(wait, pool)| {
                let what = self.describe_awaited(&wait.awaited, &pool.name);
                format!("{} for {what}", doing("waits", wait.call))
            }),
        }
    }

    fn describe_awaited(&self, awaited: &Awaited, pool: &str) -> String {
        let runners = self.names(&self.runners(awaited));
        let verb = if runners.len() == 1 { "is" } else { "are" };
        let running = format!("{} {verb} running", runners.join(" and "));
        match awaited {
            Awaited::Task(cell) => {
                let place = match cell.state().phase() {
                    _ if !runners.is_empty() => running,
                    Phase::Queued => format!("is queued in pool {pool:?}"),
                    Phase::Scheduled => "is not yet due".into(),
                    Phase::Loose => "no pool has".into(),
                    Phase::Running | Phase::Cancelling | Phase::Finished => "has started".into(),
                };
                format!("`{}`, which {place}", cell.name()())
            }
            _ if !runners.is_empty() => format!("work that {running}"),
            Awaited::Room | Awaited::RoomForJob => format!("room in pool {pool:?}"),
            Awaited::Idleness => format!("pool {pool:?} to be idle"),
            Awaited::Termination => format!("the end of pool {pool:?}"),
            _ => format!("tasks of pool {pool:?}"),
        }
    }

    /// Follows the waits from the first of the `own` workers that is stuck, until a worker comes again.
    fn describe_cycle(&self, own: usize) -> Option<String> {
        let stuck_on = self.stuck_on();
        let mut last = stuck_on[..own].iter().position(Option::is_some)?;
        let mut path = Vec::new();
        while !path.contains(&last) {
            path.push(last);
            last = stuck_on[last]?;
        }
        path.push(last);
        let names = self.names(&path);
        let others = names[1..].join(", which waits for ");
        Some(format!("{} waits for {others}", names[0]))
    }
}
