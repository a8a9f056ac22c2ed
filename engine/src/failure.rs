//! What a search reports when it does not pass.

use std::error::Error;
use std::fmt;

/// Why a search did not pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum FailureKind {
    /// The program panicked, or a task or thread did and nobody received the panic.
    Panic,
    /// Threads are blocked, and nothing can wake them.
    Deadlock,
    /// An execution reached the step limit.
    Livelock,
    /// A thread blocked on something that is not simulated, or computes without end.
    BlockedOutside,
    /// An exhaustive search could not be finished, or no execution could.
    Incomplete,
    /// The schedule to replay does not fit the program.
    StaleSchedule,
    /// The process died of a signal or an abort. Only `cargo ctlpool test` finds this.
    Crash,
    /// Two threads accessed the same memory with nothing to order them, and one of them wrote. Only
    /// `cargo ctlpool test` finds this.
    DataRace,
    /// Freed memory was used, or freed again. Only `cargo ctlpool test` finds this.
    UseAfterFree,
}

/// A search that did not pass. `Display` and `Debug` both print its report.
#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Failure {
    pub(crate) kind: FailureKind,
    pub(crate) schedule: String,
    pub(crate) report: String,
    pub(crate) panic_message: Option<String>,
    pub(crate) executions: u64,
    pub(crate) repeats: bool,
}

impl Failure {
    /// Why it did not pass.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// The string that replays it. It is empty if the search was incomplete.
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

    /// False if the same schedule was run again and did something else, so that a replay may not
    /// fail.
    pub fn repeats(&self) -> bool {
        self.repeats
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
