//! This front end's part of a report: lines, objects, panics and pools.

use ctlpool::checker::{PoolId, TaskId, WaitsFor};
use ctlpool::{Growth, RunState};
use ctlpool_core::{Admit, Census, Push, Sizes};
use ctlpool_engine::{Describe, FailureKind, Site, count};

use crate::runtime::{Awaited, End, Noun, Object, Pool, Run, names};

const MOST_PANICS: usize = 5;

pub(crate) struct Words<'a>(pub &'a Run);

impl Describe for Words<'_> {
    fn site(&self, site: Site) -> String {
        let line = names::line(site);
        format!("{}:{}", line.file(), line.line())
    }

    fn step(&self, verb: &str, at: Site) -> String {
        match verb {
            // A destructor has no line of its own.
            "drop" => format!("`drop` of the pool built at {}", self.site(at)),
            verb => format!("`{verb}` at {}", self.site(at)),
        }
    }

    fn object(&self, object: Object) -> Option<String> {
        Some(match Noun::of(object)? {
            (Noun::Hidden, _) => return None,
            (Noun::Channel, _) => "channel".to_owned(),
            (noun, None) => format!("{noun:?}"),
            (noun, Some(made)) => format!("the {noun:?} made at {}", self.site(names::site(made))),
        })
    }

    fn value(&self, object: Object, value: u64) -> Option<String> {
        use Noun::*;
        Some(match Noun::of(object)?.0 {
            AtomicBool => (value != 0).to_string(),
            AtomicPtr => format!("{value:#x}"),
            AtomicU8 | AtomicU16 | AtomicU32 | AtomicU64 | AtomicUsize => value.to_string(),
            AtomicI8 | AtomicI16 | AtomicI32 | AtomicI64 | AtomicIsize => {
                (value as i64).to_string()
            }
            Once | OnceLock | LazyLock => ["unset", "set"][usize::from(value != 0)].to_owned(),
            Hidden | Mutex | RwLock | Condvar | Channel | Barrier => return None,
        })
    }

    fn headline(&self) -> Option<String> {
        let run = self.0;
        if let Some(panic) = run.fatal_panic {
            let abort = run
                .aborts
                .then_some("\nIt cannot unwind, which aborts the process.");
            return Some(format!(
                "panic: {}{}",
                self.panic(panic),
                abort.unwrap_or_default()
            ));
        }
        match run.end().and_then(End::failure)? {
            FailureKind::BlockedOutside => Some(format!(
                "blocked outside the simulation: {} has stopped taking steps.\nIt waits on \
                 something that is not simulated, such as a lock, channel or sleep from std, or it \
                 loops without end.\nUse `ctlpool_sim::sync` and `ctlpool_sim::thread` in place of \
                 std's.",
                run.name(run.running()),
            )),
            FailureKind::Deadlock if self.uses_a_foreign_pool() => Some(
                "deadlock: no thread can go on\nA pool that was built outside the closure cannot be \
                 used inside it."
                    .to_owned(),
            ),
            _ => None,
        }
    }

    fn panic_message(&self) -> Option<String> {
        Some(self.0.panics[self.0.fatal_panic?].message.clone())
    }

    fn shows_threads(&self) -> Option<bool> {
        Some(self.shows_waits())
    }

    fn state(&self, thread: usize) -> Option<String> {
        (self.0.extras[thread].unwinding > 0).then(|| "is unwinding".to_owned())
    }

    fn call(&self, thread: usize) -> Option<(&'static str, Site)> {
        let has_a_line = self.0.threads()[thread].step.at.is_some();
        self.0.extras[thread]
            .calls
            .last()
            .copied()
            .filter(|_| !has_a_line)
    }

    fn awaited(&self, thread: usize) -> Option<String> {
        let reason = match self.0.extras[thread].awaited {
            Awaited::Plain => return None,
            Awaited::Text(what) => return Some(what.to_owned()),
            Awaited::Pool(reason) => reason,
        };
        Some(match reason {
            WaitsFor::Work(_) | WaitsFor::Alarm(_) => return None,
            WaitsFor::Time => "time to pass".to_owned(),
            WaitsFor::Task(task) => self.task(thread, task),
            WaitsFor::AnyTask => "a task to end".to_owned(),
            WaitsFor::Room(pool) => format!("room in the queue of {}", self.pool_name(pool)),
            WaitsFor::Idleness(pool) => format!("{} to run out of tasks", self.pool_name(pool)),
            WaitsFor::Termination(pool) => format!("{} to terminate", self.pool_name(pool)),
            _ => "its pool".to_owned(),
        })
    }

    fn sections(&self) -> Vec<(String, Vec<String>)> {
        let run = self.0;
        let pools = run.pools.iter().filter(|_| self.shows_waits());
        let others = (0..run.panics.len()).filter(|&panic| Some(panic) != run.fatal_panic);
        let others = others
            .rev()
            .take(MOST_PANICS)
            .map(|panic| self.panic(panic));
        vec![
            (
                "pools".to_owned(),
                pools.filter_map(|pool| self.pool(pool)).collect(),
            ),
            ("other panics, latest first".to_owned(), others.collect()),
        ]
    }
}

impl Words<'_> {
    fn uses_a_foreign_pool(&self) -> bool {
        let waits_in_a_pool = |&thread: &usize| matches!(self.0.extras[thread].awaited, Awaited::Pool(reason) if reason != WaitsFor::Time);
        self.0.pools.is_empty() && self.0.live().iter().any(waits_in_a_pool)
    }

    /// Where the other threads stood says little about a panic, unless they kept it from unwinding.
    fn shows_waits(&self) -> bool {
        self.0.fatal_panic.is_none() || self.0.unwinding_thread().is_some()
    }

    fn panic(&self, panic: usize) -> String {
        let panic = &self.0.panics[panic];
        let at = panic.at.as_ref().map(|at| format!(" at {at}"));
        let (name, at) = (self.0.name(panic.thread), at.unwrap_or_default());
        format!("{name} panicked{at}:\n{}", panic.message)
    }

    fn task(&self, waiter: usize, task: TaskId) -> String {
        let mut threads = self.0.extras.iter();
        match threads.position(|thread| thread.tasks.contains(&Some(task))) {
            Some(runner) => format!("a task that {} is running", self.0.name_to(waiter, runner)),
            None => "a task that has not started".to_owned(),
        }
    }

    fn pool_name(&self, id: PoolId) -> String {
        let pools = &self.0.pools;
        let Some(position) = pools.iter().position(|pool| pool.id == id) else {
            return "a pool that was built outside this execution".to_owned();
        };
        let name = &pools[position].name;
        match pools.iter().filter(|pool| pool.name == *name).count() {
            1 => format!("pool {name:?}"),
            _ => format!("pool {name:?} (number {})", position + 1),
        }
    }

    fn pool(&self, pool: &Pool) -> Option<String> {
        let run = self.0;
        let (census, sizes) = pool.state?;
        let threads = run.live().iter().copied();
        let is_busy =
            |&t: &usize| run.extras[t].pool == Some(pool.id) && !run.extras[t].tasks.is_empty();
        let busy = threads.filter(is_busy);
        let (running, waiting): (Vec<_>, Vec<_>) = busy.partition(|&t| run.can_run(t));
        let workers = count(census.ctl.worker_count().into(), "worker");
        let mut facts = vec![
            match (waiting.len(), running.len()) {
                (0, 0) => format!("it has {workers}, no task is running"),
                (0, 1) => format!("1 of {workers} runs a task"),
                (0, running) => format!("{running} of {workers} run tasks"),
                (1, _) => format!("1 of {workers} waits inside a task"),
                (waiting, _) => format!("{waiting} of {workers} wait inside tasks"),
            },
            match census.queue.len {
                0 => "no task is queued".to_owned(),
                1 => "1 task is queued".to_owned(),
                tasks => format!("{tasks} tasks are queued"),
            },
        ];
        if census.deferred > 0 {
            facts.push(format!(
                "{} scheduled for later",
                count(census.deferred as u64, "task")
            ));
        }
        facts.extend(why_it_does_not_grow(census, sizes));
        let last = facts.pop()?;
        Some(format!(
            "{}: {}, and {last}",
            self.pool_name(pool.id),
            facts.join(", ")
        ))
    }
}

fn why_it_does_not_grow(census: Census, sizes: Sizes) -> Option<String> {
    let full = census.queue.push(Admit::IfRoom) == Push::Full;
    if census.ctl.run_state() == RunState::Terminated {
        Some("the pool has terminated".to_owned())
    } else if census.queue.len == 0 && !full {
        (census.ctl.run_state() != RunState::Running).then(|| "the pool is shut down".to_owned())
    } else if census.ctl.worker_count() >= sizes.max() {
        Some(format!(
            "the pool is at its maximum of {}",
            count(sizes.max().into(), "thread")
        ))
    } else if sizes.growth() == Growth::QueueFirst && !full {
        Some("the pool grows only when its queue is full".to_owned())
    } else {
        Some("the pool grows only when a task is submitted".to_owned())
    }
}
