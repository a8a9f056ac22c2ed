//! Each machine's state graph, generated from its step function.

use std::collections::BTreeSet;
use std::fmt::{self, Debug};

use ctlpool_core::ensure_worker::EnsureWorker;
use ctlpool_core::get_task::GetTask;
use ctlpool_core::{
    AddWorker, Defer, Effect, Event, Execute, Join, LetGo, Machine as _, Resize, RunWorker,
    Shutdown, Start, Step, TryTerminate,
};

use crate::calls::{self, Call};
use crate::jdk::{self, Machine as _};
use crate::{Action, Place, Protocol};

mod coverage;
mod draw;
mod guards;

pub use coverage::Coverage;

/// The next state, or the outcome's name.
type Onward = Step<Box<dyn Node>, String>;

/// A state of any machine.
trait Node: Debug {
    fn machine(&self) -> &'static str;
    fn action(&self) -> Action;
    fn follow(&self, event: Event) -> Option<Onward>;
    /// The state in the machine that this one is calling.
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

// Each machine's name, and the states in which it calls another.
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

fn node(place: Place) -> Box<dyn Node> {
    match place {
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
    }
}

/// The name of the machine that takes the step at `place`.
pub(crate) fn innermost(place: Place) -> &'static str {
    let mut node = node(place);
    while let Some(inner) = node.inner() {
        node = inner;
    }
    node.machine()
}

/// One machine's states and steps. It displays as a section of Markdown.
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
    let diagram = |machine: Surveyed| Diagram {
        name: machine.entries[0].machine(),
        mermaid: draw::draw(&machine.entries, &machine.states),
    };
    survey(protocol).into_iter().map(diagram).collect()
}

/// A machine's states, and those of them in which a call or another machine enters it.
#[derive(Default)]
struct Surveyed {
    entries: Vec<Box<dyn Node>>,
    states: Vec<Box<dyn Node>>,
}

/// Every machine that the protocol's calls and workers can come to.
fn survey(protocol: Protocol) -> Vec<Surveyed> {
    let calls = Call::all(protocol).filter_map(|call| call.first(protocol));
    let workers = [Start::WithTask, Start::Idle].map(|start| calls::worker(protocol, start));
    let mut survey = Survey::default();
    calls
        .chain(workers)
        .for_each(|first| survey.enter(&|| node(first)));
    survey.machines
}

#[derive(Default)]
struct Survey {
    machines: Vec<Surveyed>,
    /// Each machine's name with a state's, and whether as an entry.
    known: BTreeSet<(&'static str, String, bool)>,
}

impl Survey {
    fn enter(&mut self, entry: &dyn Fn() -> Box<dyn Node>) {
        if !self.is_new(&*entry(), true) {
            return;
        }
        let name = entry().machine();
        let known = self
            .machines
            .iter()
            .position(|each| each.entries[0].machine() == name);
        let index = known.unwrap_or_else(|| {
            self.machines.push(Surveyed::default());
            self.machines.len() - 1
        });
        self.machines[index].entries.push(entry());
        let mut waiting = std::collections::VecDeque::from([entry()]);
        while let Some(state) = waiting.pop_front() {
            if !self.is_new(&*state, false) {
                continue;
            }
            for &event in events(&*state) {
                let Some(Step::Next(next)) = state.follow(event) else {
                    continue;
                };
                let goes_on = state.inner().and_then(|inner| inner.follow(event)?.next());
                if goes_on.is_none() && next.inner().is_some() {
                    self.enter(&|| next.inner().expect("it has just had one"));
                }
                waiting.push_back(next);
            }
            self.machines[index].states.push(state);
        }
    }

    fn is_new(&mut self, state: &dyn Node, as_entry: bool) -> bool {
        self.known
            .insert((state.machine(), format!("{state:?}"), as_entry))
    }
}

/// Every answer that `node` can get.
fn events(node: &dyn Node) -> &'static [Event] {
    answers(node.action())
}

/// Every answer that `action` can get, also if it is a load.
pub(crate) fn answers(action: Action) -> &'static [Event] {
    match action {
        Action::Core(Effect::Load) => &guards::LOADS,
        action => action.events(),
    }
}

/// The name of a state's box.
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
