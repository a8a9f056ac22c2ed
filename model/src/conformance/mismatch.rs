//! The report of a step that the system does not allow.

use std::fmt;

use ctlpool_core::{Comparison, Event, Seen};

use super::operations::{Answered, Operation, What};
use super::world::{World, numbers};
use crate::Action;
use crate::system::term::Var;

/// How many earlier operations a report lists.
const CONTEXT: usize = 24;

/// The variables that a report shows. The others are history.
const SHOWN: [Var; 16] = [
    Var::State,
    Var::Count,
    Var::Len,
    Var::Takers,
    Var::Closed,
    Var::Holds,
    Var::Deferred,
    Var::Joining,
    Var::Blocked,
    Var::Dormant,
    Var::Exempt,
    Var::Capacity,
    Var::Elastic,
    Var::Core,
    Var::Max,
    Var::Finishing,
];

/// A host did what the proof does not cover. It displays the steps before, and then both views of that one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    before: Vec<String>,
    what: String,
    /// A name, and what the host and the system have for it.
    rows: Vec<[String; 3]>,
}

impl Mismatch {
    /// The log is no sequence of whole calls.
    pub(super) fn of_calls(before: &[Operation], what: String) -> Self {
        let before = before[before.len().saturating_sub(CONTEXT)..].iter();
        Self {
            before: before.map(describe).collect(),
            what,
            rows: Vec::new(),
        }
    }

    /// No order of the operations gets past `stuck`. `world` is where the likeliest one comes to it.
    pub(super) fn of_step(before: &[Operation], stuck: &Operation, world: &World) -> Self {
        let mut report = Self::of_calls(before, describe(stuck));
        let (mut shown, mut taken) = (Vec::new(), String::new());
        match &stuck.what {
            What::Effect(step) => {
                report.add_answers(stuck.thread, step, world);
                taken.extend(step.starts.map(|number| format!("starts #{number}")));
            }
            What::Deed(_) => {}
            What::Quiet(census, blocked) => {
                report.what += &format!(
                    ", but {}",
                    world.objections(*census, blocked).join(", and ")
                );
                shown.extend(census.iter().copied().flat_map(numbers));
            }
        }
        for var in SHOWN {
            let host = shown.iter().find(|(it, _)| *it == var);
            let host = host.map(|(_, value)| value.to_string()).unwrap_or_default();
            report.add(var.name(), host, world.state.get(var));
        }
        let queued = world
            .queued()
            .map(|task| task.map_or("?".into(), |it| format!("#{it}")));
        report.add("queue", taken, Vec::from_iter(queued).join(" "));
        report
    }

    fn add_answers(&mut self, thread: usize, step: &Answered, world: &World) {
        match (world.answers(thread, step), step.event) {
            (None, _) => self.add("call", "begins", "cannot begin"),
            (Some(_), Event::Loaded(seen)) => self.add("load", loaded(seen), loaded(world.seen())),
            (Some(answers), event) => {
                let answers = Vec::from_iter(answers.into_iter().map(answer));
                self.add("answer", answer(event), answers.join(" or "));
            }
        }
    }

    fn add(&mut self, name: &str, host: impl ToString, system: impl ToString) {
        self.rows
            .push([name.into(), host.to_string(), system.to_string()]);
    }
}

fn describe(operation: &Operation) -> String {
    let what = match &operation.what {
        What::Effect(step) => {
            let effect = match step.at.action() {
                Action::Core(effect) => format!("{effect:?}"),
                Action::Jdk(effect) => format!("{effect:?}"),
            };
            let effect = effect
                .split_once("(Cas {")
                .map_or(&*effect, |(name, _)| name);
            let task = step.starts.or(step.submitted.map(|label| label.number));
            let task = task
                .map(|number| format!(" with #{number}"))
                .unwrap_or_default();
            format!("{effect} -> {}, at {:?}{task}", answer(step.event), step.at)
        }
        What::Deed(deed) => format!("{deed:?}"),
        What::Quiet(..) => "all other threads are blocked".into(),
    };
    format!("thread {}: {what}", operation.thread)
}

fn answer(event: Event) -> String {
    match event {
        Event::Loaded(seen) => loaded(seen),
        event => format!("{event:?}"),
    }
}

fn loaded(seen: Seen) -> String {
    let holding = Comparison::ALL.into_iter().filter(|&it| seen.count_is(it));
    let finishing = if seen.is_finishing() {
        " finishing"
    } else {
        ""
    };
    format!(
        "{:?}{finishing} {:?}",
        seen.run_state(),
        Vec::from_iter(holding)
    )
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "the proof's transition system does not allow this step:\n  {}",
            self.what
        )?;
        let head = ["", "host", "system"].map(String::from);
        let width = self
            .rows
            .iter()
            .chain([&head])
            .map(|row| row[1].len())
            .max()
            .unwrap_or(0);
        for [name, host, system] in [&head]
            .into_iter()
            .filter(|_| !self.rows.is_empty())
            .chain(&self.rows)
        {
            writeln!(f, "  {name:10} {host:width$}   {system}")?;
        }
        write!(f, "It came after:")?;
        self.before
            .iter()
            .try_for_each(|step| write!(f, "\n  {step}"))
    }
}

impl std::error::Error for Mismatch {}
