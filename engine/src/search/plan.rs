//! What passes between a search and an execution.

use super::prefix::Prefix;
use super::random::{Lengths, Sampler};
use super::script::{Bytes, Script};
use crate::execution::log::Log;
use crate::report::Story;
use crate::schedule::Schedule;
use crate::{End, Rules, Thread};

plain_data! {
    /// How one execution makes its choices.
    #[derive(Clone, Debug)]
    pub struct Plan {
        pub(crate) rules: Rules,
        pub(crate) guide: Guide,
        pub(crate) wants_report: bool,
        pub(crate) is_replay: bool,
        /// The execution is cut once it has taken more steps than this.
        pub(crate) step_cap: u64,
    }

    /// What a search learns from one execution.
    #[derive(Clone, Debug)]
    pub struct Record {
        pub(crate) end: End,
        pub(crate) schedule: Schedule,
        /// Its preemptions, and the other choices that cost as much.
        pub(crate) cost: u64,
        pub(crate) work: u64,
        pub(crate) had_choices: bool,
        pub(crate) lengths: Lengths,
        pub(crate) log: Log,
        /// Of an execution that failed.
        pub(crate) story: Option<Story>,
    }

    /// Makes the choices of one execution.
    #[derive(Clone, Debug)]
    pub(crate) enum Guide {
        Sampler(Sampler),
        Prefix(Prefix),
        Script(Script),
        Bytes(Bytes),
    }
}

impl Plan {
    pub(super) fn new(rules: Rules, guide: Guide) -> Self {
        Self {
            rules,
            guide,
            wants_report: false,
            is_replay: false,
            step_cap: u64::MAX,
        }
    }

    /// Whether the user asked for this very execution by its schedule.
    pub fn is_replay(&self) -> bool {
        self.is_replay
    }

    /// Whether a failure of this execution may be the one that the verdict shows.
    pub fn wants_report(&self) -> bool {
        self.wants_report
    }
}

impl Record {
    /// How the execution ended.
    pub fn end(&self) -> End {
        self.end
    }

    /// Adds a paragraph to the report, if the execution failed.
    pub fn append(&mut self, text: &str) {
        if let Some(story) = &mut self.story {
            story.body += &format!("\n{}\n", text.trim_end());
        }
    }

    /// Counts `steps` against the budgets of the search and of shrinking, in place of its own.
    pub fn set_work(&mut self, steps: u64) {
        self.work = steps;
    }

    /// Whether another execution could differ: it made a choice, or started a thread.
    pub fn has_choices(&self) -> bool {
        self.had_choices || self.lengths.threads.len() > 1
    }

    /// Whether both took the same steps, to the same end.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.end, self.schedule.path) == (other.end, other.schedule.path)
    }
}

pub(crate) struct Choice<'a> {
    /// The thread that has come to the choice.
    pub thread: usize,
    /// How many steps and choices that thread has made before.
    pub index: u64,
    pub options: Options<'a>,
    pub threads: &'a [Thread],
    /// Whether that thread may go on only because fairness is waived.
    pub is_unfair: bool,
}

/// Option 0 is the default.
#[derive(Clone, Copy)]
pub(crate) enum Options<'a> {
    /// Which thread runs next. With `true`, the first is the running thread, which could go on.
    Threads(&'a [usize], bool),
    /// A number below this one.
    Values(usize),
    /// The same, where any but 0 costs as much as a preemption.
    Rare(usize),
    /// Whether to inject a fault (1) or not (0).
    Fault,
}

/// When preempting a thread at its next step shows something that no other schedule does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preemption {
    Always,
    /// Only to a thread that probes, as [`Log::probed`] says.
    IfProbed,
    /// Only through memory that is not simulated.
    Unsimulated,
}

impl Options<'_> {
    pub fn count(self) -> usize {
        match self {
            Self::Threads(threads, _) => threads.len(),
            Self::Values(count) | Self::Rare(count) => count,
            Self::Fault => 2,
        }
    }

    /// What a schedule calls an option. A thread keeps its name when other options come and go.
    pub fn name(self, option: usize) -> usize {
        match self {
            Self::Threads(threads, _) => threads[option],
            Self::Values(_) | Self::Rare(_) | Self::Fault => option,
        }
    }

    /// The option with that name.
    pub fn find(self, name: usize) -> Option<usize> {
        match self {
            Self::Threads(threads, _) => threads.iter().position(|&thread| thread == name),
            Self::Values(_) | Self::Rare(_) | Self::Fault => (name < self.count()).then_some(name),
        }
    }
}

impl Guide {
    /// Picks one of at least two options.
    pub fn choose(&mut self, choice: &Choice<'_>, log: &mut Log) -> usize {
        match self {
            Self::Sampler(sampler) => sampler.choose(choice),
            Self::Prefix(prefix) => prefix.choose(choice, log),
            Self::Script(script) => script.choose(choice),
            Self::Bytes(bytes) => bytes.choose(choice),
        }
    }

    /// Whether it ever preempts at such a step.
    pub fn considers(&self, preemption: Preemption) -> bool {
        match self {
            Self::Prefix(prefix) => prefix.considers(preemption),
            Self::Sampler(_) | Self::Script(_) | Self::Bytes(_) => true,
        }
    }

    /// Whether it needs the execution's transitions.
    pub fn reduces(&self) -> bool {
        matches!(self, Self::Prefix(prefix) if prefix.reduces())
    }

    /// Hears that `thread` had to give way.
    pub fn demote(&mut self, thread: usize) {
        if let Self::Sampler(sampler) = self {
            sampler.demote(thread);
        }
    }

    pub fn begin_transition(&mut self, thread: usize) {
        if let Self::Prefix(prefix) = self {
            prefix.begin_transition(thread);
        }
    }

    pub fn end_transition(&mut self, log: &Log, threads: &[Thread]) {
        if let Self::Prefix(prefix) = self {
            prefix.end_transition(log, threads);
        }
    }
}
