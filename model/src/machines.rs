//! Each machine's state graph, generated from its step function.

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Write};

use ctlpool_core::add_worker::Goal;
use ctlpool_core::ensure_worker::{EnsureWorker, Role};
use ctlpool_core::get_task::GetTask;
use ctlpool_core::{
    AddWorker, Defer, Effect, Event, Execute, Join, LetGo, Machine as _, Policy, Resize, RunWorker,
    Shutdown, Start, Step, TryTerminate,
};

use crate::jdk::{self, Machine as _};
use crate::{Action, Place, Protocol};

mod guards;

/// The next place, or the outcome's name.
type Onward = Step<Box<dyn Node>, String>;

/// A place of any machine.
trait Node: Debug {
    fn machine(&self) -> &'static str;
    fn action(&self) -> Action;
    fn follow(&self, event: Event) -> Option<Onward>;
    /// The place in the machine that this one is calling.
    fn inner(&self) -> Option<Box<dyn Node>>;
}

macro_rules! nodes {
    ($($name:literal: $machine:ty { $($calls:pat => $inner:ident),* })*) => {$(
        impl Node for $machine {
            fn machine(&self) -> &'static str {
                $name
            }

            fn action(&self) -> Action {
                self.effect().into()
            }

            fn follow(&self, event: Event) -> Option<Onward> {
                let step = self.step(event).ok()?;
                Some(step.nest(boxed, |outcome| Step::Done(format!("{outcome:?}"))))
            }

            fn inner(&self) -> Option<Box<dyn Node>> {
                $(if let $calls = *self {
                    return Some(boxed($inner));
                })*
                None
            }
        }
    )*};
}

// Each machine's name, and the places at which it calls another.
nodes! {
    "execute": Execute {
        Self::Grow(_, m) | Self::Overflow(_, m) => m,
        Self::GiveWay(_, m) | Self::Ensure(m) => m
    }
    "add_worker": AddWorker { Self::Recover(m) => m }
    "ensure_worker": EnsureWorker { Self::Terminate(m) => m }
    "run_worker": RunWorker { Self::GetTask(m) => m, Self::Retired(m) => m, Self::Exit(m) => m }
    "get_task": GetTask {}
    "shutdown": Shutdown { Self::Exit(m) => m }
    "join": Join {}
    "defer": Defer {}
    "let_go": LetGo { Self::Terminate(m) => m }
    "resize": Resize { Self::TopUp(m) => m }
    "try_terminate": TryTerminate {}

    "execute": jdk::Execute {
        Self::Grow(_, m) | Self::Overflow(_, m) | Self::Ensure(m) => m,
        Self::Terminate(_, m) => m
    }
    "addWorker": jdk::AddWorker { Self::FailedTerminate(m) => m }
    "runWorker": jdk::RunWorker {
        Self::GetTask(m) => m,
        Self::Terminate(_, m) => m,
        Self::Replace(m) => m
    }
    "getTask": jdk::GetTask {}
    "shutdown": jdk::Shutdown { Self::Terminate(m) => m }
    "tryTerminate": jdk::TryTerminate {}
}

fn boxed(node: impl Node + 'static) -> Box<dyn Node> {
    Box::new(node)
}

/// The name of the machine that takes the step at `place`.
pub(crate) fn innermost(place: Place) -> &'static str {
    let mut node = match place {
        Place::Execute(machine) => boxed(machine),
        Place::Worker(machine) => boxed(machine),
        Place::Prestart(machine) => boxed(machine),
        Place::Shutdown(machine) => boxed(machine),
        Place::Resize(machine) => boxed(machine),
        Place::Cancel(machine) => boxed(machine),
        Place::Join(machine) => boxed(machine),
        Place::Defer(machine) => boxed(machine),
        Place::LetGo(machine) => boxed(machine),
        Place::JdkExecute(machine) => boxed(machine),
        Place::JdkWorker(machine) => boxed(machine),
        Place::JdkPrestart(machine) => boxed(machine),
        Place::JdkShutdown(machine) => boxed(machine),
        Place::JdkCancel(machine) => boxed(machine),
    };
    while let Some(inner) = node.inner() {
        node = inner;
    }
    node.machine()
}

/// One machine's places and steps. It displays as a section of Markdown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagram {
    /// The machine's name.
    pub name: &'static str,
    /// A Mermaid state diagram. A call of another machine is one box, left by that machine's
    /// outcomes.
    pub mermaid: String,
}

impl fmt::Display for Diagram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "### {}\n\n```mermaid\n{}```", self.name, self.mermaid)
    }
}

/// The diagram of each of a protocol's machines.
pub fn diagrams(protocol: Protocol) -> Vec<Diagram> {
    fn each<N: Node + 'static>(firsts: impl IntoIterator<Item = N>) -> Diagram {
        draw(firsts.into_iter().map(boxed).collect())
    }
    let starts = [Start::WithTask, Start::Idle];
    match protocol {
        Protocol::Ctlpool => vec![
            each([Policy::Refuse, Policy::Block, Policy::DiscardOldest].map(Execute::new)),
            each([Goal::Task, Goal::Overflow, Goal::Prestart].map(AddWorker::Load)),
            each([Role::Submitter, Role::Resizer, Role::Retiree].map(EnsureWorker::Load)),
            each(starts.map(RunWorker::new)),
            each([GetTask::START]),
            each([Shutdown::GRACEFUL, Shutdown::NOW]),
            each([Resize::START]),
            each([TryTerminate::START]),
        ],
        Protocol::Jdk => {
            use jdk::Goal::{Core, Overflow, Prestart, Replace};
            use jdk::MainLock::{Held, NotHeld};
            vec![
                each([jdk::Handler::Refuse, jdk::Handler::DiscardOldest].map(jdk::Execute::new)),
                each([Core, Overflow, Prestart, Replace].map(jdk::AddWorker::Load)),
                each(starts.map(jdk::RunWorker::new)),
                each([jdk::GetTask::START]),
                each([jdk::Shutdown::GRACEFUL, jdk::Shutdown::NOW]),
                each([NotHeld, Held].map(jdk::TryTerminate::Load)),
            ]
        }
    }
}

/// The name of a place's box.
fn title(node: &dyn Node) -> String {
    let place = format!("{node:?}");
    let title = match node.inner() {
        Some(inner) => place.replace(&format!("{inner:?})"), &format!("{})", inner.machine())),
        None => place,
    };
    // Braces and colons are Mermaid's own.
    title
        .replace(" { ", "(")
        .replace(" }", ")")
        .replace(": ", " = ")
}

/// Where the steps from `node` lead, each with its label. A step inside an inner machine has none.
fn steps(node: &dyn Node) -> Vec<(Onward, Option<String>)> {
    let is_load = node.action() == Action::Core(Effect::Load);
    let events = if is_load {
        guards::loads()
    } else {
        node.action().events().to_vec()
    };
    let target = |event| {
        let step = node.follow(event)?;
        Some(step.nest(|next| title(&*next), Step::Done))
    };
    let mut guards = BTreeMap::new();
    let mut label = |event| match (node.inner(), event) {
        (Some(inner), _) => match inner.follow(event)? {
            Step::Next(_) => None,
            Step::Done(outcome) => Some(outcome.replace("()", "")),
        },
        (None, Event::Done) => Some(String::new()),
        (None, Event::Loaded(_)) => {
            let to = target(event);
            let describe = || guards::describe(|other| target(other) == to);
            Some(guards.entry(to.clone()).or_insert_with(describe).clone())
        }
        (None, _) => format!("{event:?}")
            .split(['(', ')'])
            .nth(1)
            .map(str::to_owned),
    };
    events
        .into_iter()
        .filter_map(|event| Some((node.follow(event)?, label(event))))
        .collect()
}

fn draw(mut places: Vec<Box<dyn Node>>) -> Diagram {
    let mut boxes: Vec<String> = Vec::new();
    let mut id = |title: String| {
        let known = boxes.iter().position(|other| *other == title);
        let index = known.unwrap_or_else(|| {
            boxes.push(title);
            boxes.len() - 1
        });
        format!("s{index}")
    };
    let firsts = places
        .iter()
        .map(|first| ("[*]".to_owned(), id(title(&**first)), Vec::new()));
    let mut arrows: Vec<(String, String, Vec<String>)> = firsts.collect();
    let mut done = 0;
    while let Some(place) = places.get(done) {
        let from = id(title(&**place));
        for (step, label) in steps(&**place) {
            let to = match &step {
                Step::Next(next) => id(title(&**next)),
                Step::Done(outcome) if outcome == "()" => "[*]".to_owned(),
                Step::Done(outcome) => id(format!("return {outcome}")),
            };
            if let Step::Next(next) = step
                && places
                    .iter()
                    .all(|known| format!("{known:?}") != format!("{next:?}"))
            {
                places.push(next);
            }
            let Some(label) = label else { continue };
            match arrows
                .iter_mut()
                .find(|arrow| arrow.0 == from && arrow.1 == to)
            {
                Some((.., labels)) if labels.contains(&label) => {}
                Some((.., labels)) => labels.push(label),
                None => arrows.push((from.clone(), to, vec![label])),
            }
        }
        done += 1;
    }
    let mut mermaid = String::from("stateDiagram-v2\n");
    for (index, title) in boxes.iter().enumerate() {
        let _ = writeln!(mermaid, "    state \"{title}\" as s{index}");
    }
    for (from, to, labels) in arrows {
        let line = format!("    {from} --> {to}: {}", labels.join(", "));
        let _ = writeln!(mermaid, "{}", line.trim_end_matches([':', ' ']));
    }
    Diagram {
        name: places[0].machine(),
        mermaid,
    }
}
