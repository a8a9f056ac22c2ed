//! What a search reports when it does not pass.

use std::error::Error;
use std::fmt;

/// Why a search did not pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// The program panicked, or a task or thread did and nobody received the panic.
    Panic,
    /// Threads are blocked, and nothing can wake them.
    Deadlock,
    /// An execution reached the [step limit](crate::Sim::step_limit).
    Livelock,
    /// A thread blocked on something that is not simulated, or computes without end.
    BlockedOutside,
    /// An exhaustive search could not be finished, or no execution could.
    Incomplete,
    /// The schedule given to [`Sim::replay`](crate::Sim::replay) does not fit the program.
    StaleSchedule,
}

/// A search that did not pass. `Display` and `Debug` both print its report.
#[derive(Clone)]
pub struct Failure {
    pub(crate) kind: FailureKind,
    pub(crate) schedule: String,
    pub(crate) report: String,
    pub(crate) panic_message: Option<String>,
    pub(crate) executions: u64,
}

impl Failure {
    /// Why it did not pass.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// The string that [`Sim::replay`](crate::Sim::replay) takes. It is empty for
    /// [`FailureKind::Incomplete`].
    pub fn schedule(&self) -> &str {
        &self.schedule
    }

    /// For [`FailureKind::Panic`], the panic's message alone.
    pub fn panic_message(&self) -> Option<&str> {
        self.panic_message.as_deref()
    }

    /// How many executions the search ran, with the one that failed and without those that shrank
    /// its schedule.
    pub fn executions(&self) -> u64 {
        self.executions
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}\n{}", self.kind, self.report)
    }
}

impl Error for Failure {}
