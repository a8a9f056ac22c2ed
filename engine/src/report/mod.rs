//! Turns a failed execution into a bug report.

mod trace;
pub(crate) mod verdicts;

use std::time::Duration;

use crate::execution::MAIN;
use crate::{Access, End, Execution, FailureKind, Object, Site, Until};
use trace::{Entry, Line, Taken};
pub(crate) use trace::{Trace, Values};

/// What only the front end can say in a report.
pub trait Describe {
    /// Such as "src/bank.rs:7".
    fn site(&self, site: Site) -> String;

    /// Such as "`lock` at src/bank.rs:7".
    fn step(&self, verb: &str, at: Site) -> String {
        format!("`{verb}` at {}", self.site(at))
    }

    /// Such as "the Mutex made at src/bank.rs:3". Objects that get the same words are numbered.
    fn object(&self, _object: Object) -> Option<String> {
        None
    }

    /// A value of `object`, or `None` if it means nothing to a reader.
    fn value(&self, _object: Object, value: u64) -> Option<String> {
        Some(value.to_string())
    }

    /// The report's first paragraph, in place of the engine's.
    fn headline(&self) -> Option<String> {
        None
    }

    /// For a panic, its message alone.
    fn panic_message(&self) -> Option<String> {
        None
    }

    /// Whether to list the threads. By default they are listed unless the failure is a panic.
    fn shows_threads(&self) -> Option<bool> {
        None
    }

    /// Words before what the thread is doing, such as "is unwinding".
    fn state(&self, _thread: usize) -> Option<String> {
        None
    }

    /// The call that a blocked thread is in, if its step has no site or is not the one to name.
    fn call(&self, _thread: usize) -> Option<(&'static str, Site)> {
        None
    }

    /// What a blocked thread waits for, in place of the engine's words.
    fn awaited(&self, _thread: usize) -> Option<String> {
        None
    }

    /// More sections, each with its title and lines. They come after the threads.
    fn sections(&self) -> Vec<(String, Vec<String>)> {
        Vec::new()
    }
}

plain_data! {
    /// The parts of a report that come from the execution.
    #[derive(Clone, Debug)]
    pub(crate) struct Story {
        pub body: String,
        pub circumstances: String,
        pub panic_message: Option<String>,
    }
}

/// "1 task", or "2 tasks".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn tell_briefly(execution: &Execution) -> Story {
    Story {
        body: headline(execution) + "\n",
        circumstances: circumstances(execution),
        panic_message: None,
    }
}

pub(crate) fn tell(execution: &Execution, describe: &dyn Describe) -> Story {
    let mut teller = Teller {
        execution,
        describe,
        named: Vec::new(),
    };
    let mut body = describe.headline().unwrap_or_else(|| headline(execution)) + "\n";
    let kind = execution.end().and_then(End::failure);
    let mut sections = describe.sections();
    if describe
        .shows_threads()
        .unwrap_or(kind != Some(FailureKind::Panic))
    {
        let threads = execution.live().iter().map(|&thread| teller.thread(thread));
        sections.insert(0, ("threads".to_owned(), threads.collect()));
    }
    sections.push(teller.steps());
    for (title, lines) in sections.into_iter().filter(|section| !section.1.is_empty()) {
        body += &format!("\n{title}:\n");
        for line in lines {
            body += &format!("  {}\n", line.replace('\n', "\n    "));
        }
    }
    Story {
        body,
        circumstances: circumstances(execution),
        panic_message: describe.panic_message(),
    }
}

fn headline(execution: &Execution) -> String {
    let could_go_on = |&thread: &usize| {
        execution.can_run(thread) || execution.threads()[thread].wait.deadline.is_some()
    };
    match execution.end().and_then(End::failure) {
        Some(FailureKind::Deadlock) if execution.live().iter().any(could_go_on) => {
            let cycle = execution
                .live()
                .iter()
                .filter(|&&t| execution.is_in_a_cycle(t));
            match &cycle
                .map(|&thread| execution.name(thread))
                .collect::<Vec<_>>()[..]
            {
                [others @ .., last] if !others.is_empty() => {
                    format!(
                        "deadlock: {} and {last} wait for each other",
                        others.join(", ")
                    )
                }
                alone => format!("deadlock: {} waits for itself", alone.concat()),
            }
        }
        Some(FailureKind::Deadlock) => "deadlock: no thread can go on".to_owned(),
        Some(FailureKind::Livelock) => format!(
            "livelock: the program has not ended after {}. If it needs more, raise `step_limit`.",
            count(execution.rules().step_limit, "step"),
        ),
        kind => kind.map(|kind| format!("{kind:?}")).unwrap_or_default(),
    }
}

fn circumstances(execution: &Execution) -> String {
    let deviations = execution.deviations;
    let mut text = format!(
        "This schedule has {}",
        count(deviations.preemptions, "preemption")
    );
    let others = [
        (deviations.stalls, "stall"),
        (deviations.refused_threads, "refused thread"),
        (deviations.spurious_wakeups, "spurious wake-up"),
    ];
    for (number, what) in others.into_iter().filter(|other| other.0 > 0) {
        text += &format!(", {}", count(number, what));
    }
    if execution.elapsed() > Duration::ZERO && execution.end() != Some(End::Livelock) {
        text += &format!(", and takes {:?} of virtual time", execution.elapsed());
    }
    text + "."
}

impl Execution {
    /// What a report calls a thread.
    pub fn name(&self, thread: usize) -> String {
        let Some(name) = &self.threads()[thread].name else {
            return format!("thread {thread}");
        };
        let namesakes = self
            .threads()
            .iter()
            .filter(|t| t.name.as_ref() == Some(name));
        match thread != MAIN && namesakes.count() > 1 {
            true => format!("{name} (thread {thread})"),
            false => name.to_string(),
        }
    }

    /// What a report calls `other` in a line about `thread`.
    pub fn name_to(&self, thread: usize, other: usize) -> String {
        match thread == other {
            true => "this same thread".to_owned(),
            false => self.name(other),
        }
    }
}

struct Teller<'a> {
    execution: &'a Execution,
    describe: &'a dyn Describe,
    /// The objects in the steps that are shown, in order, with the front end's words.
    named: Vec<(u64, String)>,
}

impl Teller<'_> {
    fn thread(&self, number: usize) -> String {
        let (execution, describe) = (self.execution, self.describe);
        let thread = &execution.threads()[number];
        let mut text = execution.name(number) + " ";
        if let (None, Some(at)) = (&thread.name, thread.spawned_at) {
            text += &format!("(spawned at {}) ", describe.site(at));
        }
        if let Some(state) = describe.state(number) {
            text += &format!("{state}, and ");
        }
        if execution.can_run(number) {
            let kind = execution.end().and_then(End::failure);
            let is_stuck =
                kind == Some(FailureKind::BlockedOutside) && number == execution.running();
            text += if is_stuck { "is stuck" } else { "can run" };
            if let Some(last) = execution.trace.latest(number) {
                text += &format!(", after {}", describe.step(last.verb, last.at));
            }
            return text;
        }
        let awaited = describe.awaited(number);
        if thread.wait.idle && awaited.is_none() && !execution.is_in_a_cycle(number) {
            return text + "is idle";
        }
        text += "waits";
        let own = thread.step.at.map(|at| (thread.step.verb, at));
        if let Some((verb, at)) = describe.call(number).or(own) {
            text += &format!(" in {}", describe.step(verb, at));
        }
        format!(
            "{text} for {}",
            awaited.unwrap_or_else(|| self.awaited(number))
        )
    }

    fn awaited(&self, waiter: usize) -> String {
        let execution = self.execution;
        match execution.threads()[waiter].wait.until {
            Until::Lock(claim) => {
                let mut text = self.lock(waiter, claim.object);
                if let (Access::Read, Some(writer)) =
                    (claim.access, execution.waiting_writer(claim.object))
                {
                    text += &format!(
                        "; {} waits to write, and goes first",
                        execution.name(writer)
                    );
                }
                text
            }
            Until::Free(object) | Until::Signal(object)
                if !execution.holders(object).is_empty() =>
            {
                self.lock(waiter, object)
            }
            Until::Free(object) | Until::Signal(object) | Until::SignalThenLock(object, _) => {
                let of = self
                    .describe
                    .object(object)
                    .map(|name| format!(" of {name}"));
                format!("a notification{}", of.unwrap_or_default())
            }
            Until::End(other) => format!("the end of {}", execution.name_to(waiter, other)),
            Until::Deadline => "time to pass".to_owned(),
            Until::Now | Until::Quiet => "the other threads to block".to_owned(),
        }
    }

    fn lock(&self, waiter: usize, lock: Object) -> String {
        let holders = self.execution.holders(lock).iter().map(|hold| {
            let since = hold
                .at
                .map(|at| format!(" since {}", self.describe.site(at)));
            self.execution.name_to(waiter, hold.thread) + &since.unwrap_or_default()
        });
        let holders = holders.collect::<Vec<_>>().join(" and by ");
        let name = self.describe.object(lock);
        format!("{}, held by {holders}", name.as_deref().unwrap_or("a lock"))
    }

    fn steps(&mut self) -> (String, Vec<String>) {
        let trace = &self.execution.trace;
        let (title, lines) = match self.execution.end() {
            Some(End::Livelock) => ("steps that repeat", trace.cycle()),
            _ => ("steps", trace.lines()),
        };
        let is_panic = self.execution.end().and_then(End::failure) == Some(FailureKind::Panic);
        let shown = trace::that_matter(&lines, is_panic);
        shown.iter().for_each(|&at| self.name_object(lines[at].0));
        let mut rows = Vec::new();
        let mut next = 0;
        for at in shown {
            let skipped = lines[next..at]
                .iter()
                .filter(|line| matches!(line.0, Entry::Step(..)));
            match skipped.map(|line| line.1 as u64).sum() {
                0 => {}
                steps => rows.push((String::new(), format!("({})", count(steps, "more step")))),
            }
            rows.push(self.row(lines[at]));
            next = at + 1;
        }
        let width = rows
            .iter()
            .map(|row| row.0.chars().count())
            .max()
            .unwrap_or(0);
        let rows = rows
            .iter()
            .map(|(name, text)| format!("{name:width$}  {text}"));
        (title.to_owned(), rows.collect())
    }

    fn name_object(&mut self, entry: &Entry) {
        if let Entry::Step(
            _,
            Taken {
                object: Some(object),
                ..
            },
        ) = *entry
            && !object.is_the_engines()
            && self.named.iter().all(|named| named.0 != object.id)
        {
            self.named
                .extend(self.describe.object(object).map(|name| (object.id, name)));
        }
    }

    fn object(&self, object: Object) -> Option<String> {
        let name = &self.named.iter().find(|named| named.0 == object.id)?.1;
        let namesakes = || self.named.iter().filter(|named| named.1 == *name);
        let number = 1 + namesakes().position(|named| named.0 == object.id)?;
        Some(match namesakes().count() {
            1 => name.clone(),
            _ => format!("{name} #{number}"),
        })
    }

    fn row(&self, (entry, times): Line<'_>) -> (String, String) {
        let (thread, text) = match entry {
            Entry::Step(thread, taken) => (Some(*thread), self.step(taken)),
            Entry::Mark(thread, text) => (*thread, text.clone()),
            Entry::Preemption(thread) => (Some(*thread), "is preempted".to_owned()),
        };
        let name = thread.map(|thread| self.execution.name(thread));
        let text = if times > 1 {
            format!("{text}, {times} times")
        } else {
            text
        };
        (name.unwrap_or_default(), text)
    }

    fn step(&self, taken: &Taken) -> String {
        let mut text = self.describe.step(taken.verb, taken.at);
        if let Some(name) = taken.object.and_then(|object| self.object(object)) {
            text += &format!(" on {name}");
        }
        let object = taken.object.filter(|object| !object.is_the_engines());
        let value = |value: u64| self.describe.value(object?, value);
        let values = match taken.values {
            Values::Unknown => None,
            Values::Saw(seen) => value(seen).map(|seen| format!(": reads {seen}")),
            Values::Wrote(old, new) => value(old)
                .zip(value(new))
                .map(|(old, new)| format!(": {old} -> {new}")),
            Values::TimedOut => Some(": times out".to_owned()),
        };
        text + &values.unwrap_or_default()
    }
}
