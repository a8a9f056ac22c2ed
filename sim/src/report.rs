//! Turns a failed execution into a bug report.

use std::collections::HashSet;
use std::fmt::{self, Write};
use std::time::Duration;

use ctlpool::checker::{PoolId, TaskId, WaitsFor};
use ctlpool::{Growth, RunState};
use ctlpool_core::{Admit, Census, Push, Sizes};

use crate::failure::{Failure, FailureKind};
use crate::runtime::{Access, Claim, End, Execution, Line, MAIN, Pool, Step, Thread, Wait};
use crate::search::Schedule;

const MOST_PANICS: usize = 5;

/// "1 task", or "2 tasks".
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn incomplete(executions: u64, report: String) -> Failure {
    Failure {
        kind: FailureKind::Incomplete,
        schedule: String::new(),
        report,
        panic_message: None,
        executions,
    }
}

pub(crate) fn out_of_budget(executions: u64, bound: Option<usize>) -> Failure {
    let report = match bound {
        Some(bound) => format!(
            "incomplete: {} passed, but the search reached its limit before it had run every \
             schedule within {}. Raise `time_limit` or `executions`, lower the bound, or shrink \
             the program.",
            count(executions, "execution"),
            count(bound as u64, "preemption"),
        ),
        None => "incomplete: no execution ended within `time_limit` and `executions`.".to_owned(),
    };
    incomplete(executions, report)
}

pub(crate) fn not_deterministic(executions: u64) -> Failure {
    let report = format!(
        "incomplete: after {}, the program took other steps under the same choices, so its \
         schedules cannot be enumerated. {NOT_DETERMINISTIC}",
        count(executions, "execution"),
    );
    incomplete(executions, report)
}

const NOT_DETERMINISTIC: &str = "Look for state that outlives an execution, real time, random \
    numbers or the order of a `HashMap`.";

pub(crate) fn failure(execution: &Execution, executions: u64, repeats: bool) -> Failure {
    let (kind, panic) = match execution.end {
        Some(End::Panic(panic)) => (FailureKind::Panic, Some(panic)),
        Some(End::Abort) => (FailureKind::Panic, Some(execution.panics.len() - 1)),
        Some(End::Deadlock) => (FailureKind::Deadlock, None),
        Some(End::Livelock) => (FailureKind::Livelock, None),
        Some(End::BlockedOutside) => (FailureKind::BlockedOutside, None),
        Some(End::Passed | End::Cut) | None => unreachable!("the execution has failed"),
    };
    let schedule = Schedule {
        rules: execution.rules,
        path: execution.path,
        turns: execution.turns.clone(),
    };
    let report = Report {
        execution,
        panic,
        executions,
        repeats,
        schedule: schedule.to_string(),
    };
    Failure {
        kind,
        report: report.to_string(),
        schedule: report.schedule,
        panic_message: panic.map(|panic| execution.panics[panic].message.clone()),
        executions,
    }
}

struct Report<'a> {
    execution: &'a Execution,
    panic: Option<usize>,
    executions: u64,
    repeats: bool,
    schedule: String,
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let execution = self.execution;
        writeln!(f, "{}", self.headline())?;
        let others = (0..execution.panics.len()).filter(|&panic| Some(panic) != self.panic);
        let others = others
            .rev()
            .take(MOST_PANICS)
            .map(|panic| self.panic(panic));
        section(f, "other panics, latest first", others)?;
        if self.shows_threads() {
            let threads = execution.live.iter();
            let threads = threads.map(|&t| format!("{} {}", self.name(t), self.doing(t)));
            section(f, "threads", threads)?;
            section(
                f,
                "pools",
                execution.pools.iter().filter_map(|p| self.pool(p)),
            )?;
        }
        let title = if execution.end == Some(End::Livelock) {
            "steps that repeat"
        } else if execution.traced > execution.trace.len() as u64 {
            "last steps"
        } else {
            "steps"
        };
        section(f, title, self.steps().into_iter())?;
        writeln!(f, "\n{}", self.circumstances())?;
        if !self.repeats {
            writeln!(
                f,
                "The same schedule did not fail again. {NOT_DETERMINISTIC}"
            )?;
        }
        write!(f, "Replay it with Sim::new().replay({:?})", self.schedule)
    }
}

fn section(f: &mut impl Write, title: &str, lines: impl Iterator<Item = String>) -> fmt::Result {
    for (number, line) in lines.enumerate() {
        if number == 0 {
            writeln!(f, "\n{title}:")?;
        }
        writeln!(f, "  {}", line.replace('\n', "\n    "))?;
    }
    Ok(())
}

fn line(at: Line) -> String {
    format!("{}:{}", at.file(), at.line())
}

/// "`lock` at src/bank.rs:7".
fn call(step: Step) -> Option<String> {
    let at = line(step.at?);
    Some(match step.verb {
        // A destructor has no line of its own.
        "drop" => format!("`drop` of the pool built at {at}"),
        verb => format!("`{verb}` at {at}"),
    })
}

impl Report<'_> {
    fn headline(&self) -> String {
        let execution = self.execution;
        match (execution.end, self.panic) {
            (Some(End::Abort), Some(panic)) => format!(
                "panic: {}\nIt cannot unwind, which aborts the process.",
                self.panic(panic),
            ),
            (_, Some(panic)) => format!("panic: {}", self.panic(panic)),
            (Some(End::Livelock), None) => format!(
                "livelock: the program has not ended after {}. If it needs more, raise \
                 `step_limit`.",
                count(execution.rules.step_limit(), "step"),
            ),
            (Some(End::BlockedOutside), None) => format!(
                "blocked outside the simulation: {} has stopped taking steps.\nIt waits on \
                 something that is not simulated, such as a lock, channel or sleep from std, or it \
                 loops without end.\nUse `ctlpool_sim::sync` and `ctlpool_sim::thread` in place of \
                 std's.",
                self.name(execution.running),
            ),
            (_, None) if self.uses_a_foreign_pool() => {
                "deadlock: no thread can go on\nA pool that \
                was built outside the closure cannot be used inside it."
                    .to_owned()
            }
            (_, None) => "deadlock: no thread can go on".to_owned(),
        }
    }

    fn uses_a_foreign_pool(&self) -> bool {
        let waits_in_a_pool =
            |thread: &Thread| matches!(thread.wait, Wait::Pool(reason) if reason != WaitsFor::Time);
        self.execution.pools.is_empty() && self.execution.threads.iter().any(waits_in_a_pool)
    }

    /// Where the other threads stood says little about a panic, unless they kept it from unwinding.
    fn shows_threads(&self) -> bool {
        let mut threads = self.execution.live.iter();
        self.panic.is_none() || threads.any(|&t| self.execution.threads[t].unwinding > 0)
    }

    fn circumstances(&self) -> String {
        let execution = self.execution;
        let mut text = format!(
            "Found in execution {}. This schedule has {}",
            self.executions,
            count(execution.preemptions as u64, "preemption"),
        );
        let faults = [
            (execution.refused_threads, "refused thread"),
            (execution.spurious_wakeups, "spurious wake-up"),
        ];
        for (number, fault) in faults.into_iter().filter(|fault| fault.0 > 0) {
            text += &format!(", {}", count(number, fault));
        }
        if execution.clock.now() > Duration::ZERO && execution.end != Some(End::Livelock) {
            text += &format!(", and takes {:?} of virtual time", execution.clock.now());
        }
        text + "."
    }

    fn panic(&self, panic: usize) -> String {
        let panic = &self.execution.panics[panic];
        let at = panic.at.as_ref().map(|at| format!(" at {at}"));
        let (name, at) = (self.name(panic.thread), at.unwrap_or_default());
        format!("{name} panicked{at}:\n{}", panic.message)
    }

    fn name(&self, number: usize) -> String {
        let threads = &self.execution.threads;
        let Some(name) = &threads[number].name else {
            return format!("thread {number}");
        };
        let namesakes = threads.iter().filter(|t| t.name.as_ref() == Some(name));
        match number != MAIN && namesakes.count() > 1 {
            true => format!("{name} (thread {number})"),
            false => name.to_string(),
        }
    }

    fn steps(&self) -> Vec<String> {
        let trace = self.execution.trace.iter();
        let mut steps: Vec<_> = trace
            .filter_map(|&(thread, step)| Some((self.name(thread), call(step)?)))
            .collect();
        if self.execution.end == Some(End::Livelock) {
            let mut shown = HashSet::new();
            steps.retain(|step| shown.insert(step.clone()));
        }
        let width = steps.iter().map(|step| step.0.len()).max().unwrap_or(0);
        let runs = steps.chunk_by(|a, b| a == b);
        runs.map(|run| {
            let (name, call) = &run[0];
            match run.len() {
                1 => format!("{name:width$}  {call}"),
                times => format!("{name:width$}  {call}, {times} times"),
            }
        })
        .collect()
    }

    fn doing(&self, number: usize) -> String {
        let execution = self.execution;
        let thread = &execution.threads[number];
        let stuck = execution.end == Some(End::BlockedOutside) && number == execution.running;
        let mut text = String::new();
        if let (None, Some(at)) = (&thread.name, thread.spawned_at) {
            text += &format!("(spawned at {}) ", line(at));
        }
        if thread.unwinding > 0 {
            text += "is unwinding, and ";
        }
        if stuck || execution.can_run(thread) {
            text += if stuck { "is stuck" } else { "can run" };
            let last = thread.seen.and_then(call);
            return text
                + &last
                    .map(|last| format!(", after {last}"))
                    .unwrap_or_default();
        }
        if thread.is_idle() {
            return text + "is idle";
        }
        text += "waits";
        let inside = call(thread.step).or_else(|| call(*thread.calls.last()?));
        if let Some(inside) = inside {
            text += &format!(" in {inside}");
        }
        format!("{text} for {}", self.awaited(number))
    }

    fn awaited(&self, number: usize) -> String {
        match self.execution.threads[number].wait {
            Wait::Lock(claim) => self.lock(number, claim),
            Wait::Condvar { made, .. } => {
                format!("a notification of the Condvar made at {}", line(made))
            }
            Wait::Change { what, .. } => what.to_owned(),
            Wait::Unpark => "an `unpark`".to_owned(),
            Wait::Thread(other) => format!("the end of {}", self.name(other)),
            Wait::Scope(_) => "the end of the scope's threads".to_owned(),
            Wait::Time | Wait::Pool(WaitsFor::Time) => "time to pass".to_owned(),
            Wait::Nothing | Wait::Quiet => "the other threads to block".to_owned(),
            Wait::Pool(WaitsFor::Task(task)) => self.task(number, task),
            Wait::Pool(WaitsFor::AnyTask) => "a task to end".to_owned(),
            Wait::Pool(WaitsFor::Room(pool)) => {
                format!("room in the queue of {}", self.pool_name(pool))
            }
            Wait::Pool(WaitsFor::Idleness(pool)) => {
                format!("{} to run out of tasks", self.pool_name(pool))
            }
            Wait::Pool(WaitsFor::Termination(pool)) | Wait::PoolThread(pool, _) => {
                format!("{} to terminate", self.pool_name(pool))
            }
            Wait::Pool(_) => "its pool".to_owned(),
        }
    }

    fn name_to(&self, waiter: usize, other: usize) -> String {
        match waiter == other {
            true => "this same thread".to_owned(),
            false => self.name(other),
        }
    }

    fn lock(&self, waiter: usize, claim: Claim) -> String {
        let execution = self.execution;
        let kind = match claim.access {
            Access::Mutex => "Mutex",
            Access::Read | Access::Write => "RwLock",
        };
        let holders = execution.holders(claim.key).map(|hold| {
            let since = hold.at.map(|at| format!(" since {}", line(at)));
            self.name_to(waiter, hold.thread) + &since.unwrap_or_default()
        });
        let holders = holders.collect::<Vec<_>>().join(" and by ");
        let mut text = format!("the {kind} made at {}, held by {holders}", line(claim.made));
        if let (Access::Read, Some(writer)) = (claim.access, execution.waiting_writer(claim.key)) {
            text += &format!("; {} waits to write, and goes first", self.name(writer));
        }
        text
    }

    fn task(&self, waiter: usize, task: TaskId) -> String {
        let mut threads = self.execution.threads.iter();
        match threads.position(|thread| thread.tasks.contains(&Some(task))) {
            Some(runner) => format!("a task that {} is running", self.name_to(waiter, runner)),
            None => "a task that has not started".to_owned(),
        }
    }

    fn pool_name(&self, id: PoolId) -> String {
        let pools = &self.execution.pools;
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
        let execution = self.execution;
        let (census, sizes) = pool.state?;
        let threads = execution.live.iter().map(|&t| &execution.threads[t]);
        let busy = threads.filter(|t| t.pool == Some(pool.id) && !t.tasks.is_empty());
        let (running, waiting): (Vec<_>, Vec<_>) = busy.partition(|t| execution.can_run(t));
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
