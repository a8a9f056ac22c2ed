//! Decides which executions run. A [`Strategy`] sees only choices, never the program.

mod exhaustive;
mod random;
mod schedule;
mod script;
mod shrink;

pub(crate) use exhaustive::Exhaustive;
pub(crate) use random::Random;
pub(crate) use schedule::{Path, Schedule, Turn};
pub(crate) use script::{Bytes, Script};
pub(crate) use shrink::shrink;

/// Makes the choices of a series of executions.
pub(crate) trait Strategy: Send {
    /// Prepares an execution, if there is another. `previous` is `None` before the first.
    fn prepare(&mut self, previous: Option<Summary>) -> Plan;

    /// Picks one of at least two options. Option 0 is the default.
    fn choose(&mut self, choice: &Choice<'_>) -> usize;

    /// Hears that `thread` had to give way, because it spins or starves another.
    fn demote(&mut self, _thread: usize) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Plan {
    Run,
    Done,
    /// The program answered the same choices with other steps.
    Diverged,
}

/// What a strategy learns from an execution that passed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Summary {
    /// Whether a thread asked if a lock is held or a thread has ended, without waiting for it.
    pub probed: bool,
}

pub(crate) struct Choice<'a> {
    /// The thread that has come to the choice.
    pub thread: usize,
    /// How many steps and choices that thread has made before.
    pub index: u64,
    pub options: Options<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Options<'a> {
    /// Which thread runs next. With `Some`, the first is the running thread, which could go on.
    Threads(&'a [usize], Option<Preemption>),
    /// A number below this one.
    Values(usize),
    /// Whether to inject a fault (1) or not (0).
    Fault,
}

/// When preempting a thread at its next step shows something that no other schedule does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preemption {
    Always,
    /// Only to a thread that probes, as [`Summary::probed`] says.
    IfProbed,
    /// Only through memory that is not simulated.
    Unsimulated,
}

impl Options<'_> {
    pub fn count(self) -> usize {
        match self {
            Self::Threads(threads, _) => threads.len(),
            Self::Values(count) => count,
            Self::Fault => 2,
        }
    }

    /// What a schedule calls an option. A thread keeps its name when other options come and go.
    pub fn name(self, option: usize) -> usize {
        match self {
            Self::Threads(threads, _) => threads[option],
            Self::Values(_) | Self::Fault => option,
        }
    }

    /// The option with that name.
    pub fn find(self, name: usize) -> Option<usize> {
        match self {
            Self::Threads(threads, _) => threads.iter().position(|&thread| thread == name),
            Self::Values(_) | Self::Fault => (name < self.count()).then_some(name),
        }
    }
}
