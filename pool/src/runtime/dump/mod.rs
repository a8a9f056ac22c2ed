//! A live pool's account of itself.
//!
//! Each worker keeps an [`activity`] up to date. A dump reads those, also of the pools that they wait for,
//! and looks for a [`deadlock`] among them. The [`watcher`] takes a dump when a task stalls.

mod activity;
mod deadlock;
mod recording;
mod report;
mod watcher;

use std::time::Duration;

pub(crate) use self::activity::Inside;
pub(super) use self::activity::has_idled;
use self::deadlock::Node;
pub(super) use self::recording::Records;
pub use self::report::{Dump, WorkerDump};
pub(super) use self::watcher::Watcher;
use super::Runtime;
use crate::sync::Instant;
use crate::sync::note::Call;
use crate::task::{Awaited, Phase};

/// How many tasks, timers and submitters a dump names.
const SHOWN: usize = 5;

impl Runtime {
    pub(crate) fn dump(&self) -> Dump {
        let (nodes, now) = (deadlock::analyse(self.to_arc()), Instant::now());
        let own = || nodes.iter().take_while(|node| node.pool.id == self.id);
        let worker = |node: &Node| WorkerDump {
            name: node.activity.thread.clone(),
            task: (node.activity.task()).map(|(name, _, since)| (name, now.since(since))),
            inner: (node.activity.innermost_task())
                .map(|(name, call)| format!("runs `{}` {}", name(), within(call))),
            wait: describe_wait(node, &nodes),
        };
        let mut queued = self.queue.first_tasks(SHOWN, |task| task.name()());
        queued.extend(self.groups.next_jobs(SHOWN).into_iter().map(|name| name()));
        let left = |due: Instant| {
            if due == Instant::NEVER {
                Duration::MAX
            } else {
                due.since(now)
            }
        };
        let submitter = |(thread, call): (String, _)| format!("{thread} {}", waits_in(call));
        Dump {
            name: self.name.clone(),
            stats: self.stats(),
            workers: own().map(worker).collect(),
            queued,
            timers: (self.timers.first(SHOWN).into_iter())
                .map(|(due, name)| (name(), left(due)))
                .collect(),
            submitters: self
                .records
                .submitters(SHOWN)
                .into_iter()
                .map(submitter)
                .collect(),
            deadlock: own()
                .position(|node| node.stuck_on.is_some())
                .map(|first| describe_cycle(first, &nodes)),
        }
    }
}

fn within((name, at): Call) -> String {
    format!("in `{name}` at {}:{}", at.file(), at.line())
}

fn waits_in(call: Option<Call>) -> String {
    call.map_or_else(|| "waits".into(), |call| format!("waits {}", within(call)))
}

fn describe_wait(node: &Node, nodes: &[Node]) -> Option<String> {
    let (wait, pool) = (node.wait.as_ref()?, &node.awaited_pool.as_ref()?.name);
    let runners = Vec::from_iter(
        node.runners
            .iter()
            .map(|&runner| &*nodes[runner].activity.thread),
    );
    let running = format!(
        "{} {} running",
        runners.join(" and "),
        if runners.len() == 1 { "is" } else { "are" }
    );
    let what = match &wait.awaited {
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
        Awaited::AllJobs(_) | Awaited::AnyJob(_) if !runners.is_empty() => {
            format!("work that {running}")
        }
        Awaited::AllJobs(_) | Awaited::AnyJob(_) | Awaited::Other => {
            format!("tasks of pool {pool:?}")
        }
        Awaited::Room | Awaited::RoomForJob => format!("room in pool {pool:?}"),
        Awaited::Idleness => format!("pool {pool:?} to be idle"),
        Awaited::Termination => format!("the end of pool {pool:?}"),
    };
    Some(format!("{} for {what}", waits_in(wait.call)))
}

/// Follows the waits from a worker that is stuck, until one comes again.
fn describe_cycle(first: usize, nodes: &[Node]) -> String {
    let mut path = vec![first];
    while let Some(next) = nodes[path[path.len() - 1]].stuck_on {
        let comes_again = path.contains(&next);
        path.push(next);
        if comes_again {
            break;
        }
    }
    let names = Vec::from_iter(path.iter().map(|&index| &*nodes[index].activity.thread));
    format!(
        "{} waits for {}",
        names[0],
        names[1..].join(", which waits for ")
    )
}
