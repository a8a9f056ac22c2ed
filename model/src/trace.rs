//! A schedule that breaks an invariant, told so that a person can follow it.

use std::fmt::{self, Write};

use comfy_table::{Table, presets};
use ctlpool_core::{Ctl, shutdown::Mode};

use crate::calls::Call;
use crate::world::letters;
use crate::{Act, Move, Place, Role, Transition, Violation, World, machines};

mod wording;

/// A schedule that breaks an invariant. It displays as a Markdown table with a column for each
/// thread.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trace {
    /// What it breaks.
    pub violation: Violation,
    /// The names of the threads that step.
    pub threads: Vec<String>,
    /// The steps.
    pub rows: Vec<Row>,
    /// For a livelock, the index of the first row that repeats.
    pub loop_start: Option<usize>,
    /// Whether no schedule breaks an invariant in fewer steps. That is so for the trace of a search,
    /// unless it is a livelock, or a limit ended the look for a shorter one.
    pub is_shortest: bool,
}

/// One step of a [`Trace`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The index of its thread in [`Trace::threads`].
    pub thread: usize,
    /// The innermost machine that took it.
    pub machine: &'static str,
    /// The thread's state before it, unless it came before the thread's machine.
    pub place: Option<Place>,
    /// What happened, in a few words.
    pub action: String,
    /// How the call ended, if this step ended it.
    pub ending: Option<&'static str>,
    /// The word after it.
    pub ctl: Ctl,
    /// The names of the tasks that are queued after it.
    pub queue: Vec<String>,
}

impl Row {
    /// The action, and the ending if there is one.
    pub fn text(&self) -> String {
        match self.ending {
            Some(ending) => format!("{}; {ending}", self.action),
            None => self.action.clone(),
        }
    }

    /// The word as `RUNNING 2`.
    pub fn ctl_text(&self) -> String {
        wording::word(self.ctl)
    }
}

impl Trace {
    pub(crate) fn new(
        mut world: World<'_>,
        schedule: &[Move],
        violation: Violation,
        loop_start: Option<usize>,
    ) -> Self {
        let mut columns: Vec<usize> = schedule.iter().map(|step| step.thread).collect();
        columns.sort_unstable();
        columns.dedup();
        let rows = schedule.iter().map(|&step| {
            let before = world.clone();
            let act = world.apply(step).act;
            let (machine, place) = match act {
                Act::Effect { place, .. } => (machines::innermost(place), Some(place)),
                Act::Store(_)
                    if before.threads()[step.thread].role == Role::Closer(Mode::Finish) =>
                {
                    ("shutdown", None)
                }
                Act::Store(_) | Act::Bound(_) => ("resize", None),
                Act::Begin(Call::EndDeferral) => ("timer", None),
                Act::Begin(_) => ("task", None),
                Act::Remove => ("cancel", None),
            };
            Row {
                thread: columns.partition_point(|&column| column < step.thread),
                machine,
                place,
                action: wording::action(&before, step, act, &world),
                ending: wording::ending(&before, step, act),
                ctl: world.ctl(),
                queue: world.queue().iter().map(ToString::to_string).collect(),
            }
        });
        let rows = rows.collect();
        let threads = columns
            .iter()
            .map(|&index| thread_name(&world, index))
            .collect();
        Self {
            violation,
            threads,
            rows,
            loop_start,
            is_shortest: false,
        }
    }

    /// As `new`, with fewer switches of thread.
    pub(crate) fn of_search(
        start: World<'_>,
        mut schedule: Vec<Move>,
        violation: Violation,
        loop_start: Option<usize>,
        is_shortest: bool,
    ) -> Self {
        if loop_start.is_none() {
            untangle(&start, &mut schedule);
        }
        Self {
            is_shortest,
            ..Self::new(start, &schedule, violation, loop_start)
        }
    }

    /// The trace as a Mermaid sequence diagram.
    pub fn mermaid(&self) -> String {
        let mut out = String::from("sequenceDiagram\n");
        self.write_mermaid(&mut out)
            .expect("a string takes any text");
        out
    }

    fn write_mermaid(&self, out: &mut String) -> fmt::Result {
        for (index, name) in self.threads.iter().enumerate() {
            writeln!(out, "    participant T{index} as {name}")?;
        }
        writeln!(out, "    participant P as pool")?;
        let mut shown = (Ctl::INITIAL, &[][..]);
        for (index, row) in self.rows.iter().enumerate() {
            if self.loop_start == Some(index) {
                writeln!(out, "    loop for ever")?;
            }
            writeln!(
                out,
                "    T{}->>P: {}: {}",
                row.thread, row.machine, row.action
            )?;
            if shown != (row.ctl, &row.queue) {
                shown = (row.ctl, &row.queue);
                let queue = row.queue.join(" ");
                writeln!(
                    out,
                    "    Note right of P: {}, queue [{queue}]",
                    row.ctl_text()
                )?;
            }
            if let Some(ending) = row.ending {
                writeln!(out, "    P-->>T{}: {ending}", row.thread)?;
            }
        }
        if self.loop_start.is_some() {
            writeln!(out, "    end")?;
        }
        writeln!(out, "    Note over T0,P: {}", self.violation)
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let threads = self.threads.iter().map(String::as_str);
        let mut table = Table::new();
        table.load_style(presets::ASCII_MARKDOWN);
        table.set_header(
            ["#", "in"]
                .into_iter()
                .chain(threads)
                .chain(["ctl", "queue"]),
        );
        for (index, row) in self.rows.iter().enumerate() {
            let mut cells = vec![(index + 1).to_string(), row.machine.to_owned()];
            cells.resize(2 + self.threads.len(), String::new());
            cells[2 + row.thread] = row.text();
            cells.extend([row.ctl_text(), row.queue.join(" ")]);
            table.add_row(cells);
        }
        write!(f, "{table}\n\n{}", self.violation)?;
        match self.loop_start {
            Some(start) => write!(f, ", from step {}", start + 1),
            None => Ok(()),
        }
    }
}

fn thread_name(world: &World<'_>, index: usize) -> String {
    let role = world.threads()[index].role;
    let alike = world.threads()[..=index]
        .iter()
        .filter(|thread| thread.role == role);
    match role {
        Role::Submitter { .. } => format!("submitter {}", letters(index).to_uppercase()),
        Role::Closer(Mode::Graceful) => "shutdown".to_owned(),
        Role::Closer(Mode::Now) => "shutdown_now".to_owned(),
        Role::Closer(Mode::Finish) => "drop".to_owned(),
        Role::Resizer(number) => format!("resizer {number}"),
        Role::QueueResizer(number) => format!("queue resizer {number}"),
        Role::Guest => format!("guest {}", alike.count()),
        Role::Scheduler => format!("scheduler {}", alike.count()),
        Role::Timer => format!("timer {}", alike.count()),
        Role::Scope => format!("scope {}", alike.count()),
        Role::Grower => format!("grower {}", alike.count()),
        Role::Prestarter => format!("prestarter {}", alike.count()),
        Role::Canceller => format!("canceller {}", alike.count()),
        Role::Worker => format!("worker {}", alike.count()),
    }
}

/// Lets each thread run on for as long as that leads to the same violation, so that the switches
/// that are left matter.
fn untangle(start: &World<'_>, schedule: &mut Vec<Move>) {
    let goal = violation_of(start, schedule);
    // Forwards it pulls a thread's next step sooner; backwards it puts its last step off.
    for backwards in [false, true] {
        let is_same = |steps: &[Move]| {
            let mut steps = steps.to_vec();
            if backwards {
                steps.reverse();
            }
            violation_of(start, &steps) == goal
        };
        for at in 1..schedule.len() {
            let thread = schedule[at - 1].thread;
            if let Some(ahead) = schedule[at..].iter().position(|step| step.thread == thread) {
                let mut joined = schedule.clone();
                joined[at..=at + ahead].rotate_right(1);
                if is_same(&joined) {
                    *schedule = joined;
                }
            }
        }
        schedule.reverse();
    }
}

/// The violation at the very end of `schedule`, if it can be run that far.
fn violation_of(start: &World<'_>, schedule: &[Move]) -> Option<Violation> {
    let (mut world, mut moves) = (start.clone(), Vec::new());
    let mut last: Option<Transition> = None;
    for step in schedule {
        world.moves(&mut moves);
        if !moves.contains(step) || last.is_some_and(|last| last.violation.is_some()) {
            return None;
        }
        last = Some(world.apply(*step));
    }
    world.moves(&mut moves);
    last?.violation.or_else(|| world.check_rest(&moves).err())
}
