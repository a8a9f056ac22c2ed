//! The clauses of the contract, and the report of a broken one.

use std::{error::Error, fmt};

macro_rules! clauses {
    ($($clause:ident = $name:literal: $promise:literal,)*) => {
        /// A clause of the contract of [`ctlpool_core::Host`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Clause {
            $(#[doc = $promise] $clause,)*
        }

        impl Clause {
            /// Every clause, in the contract's order.
            pub const ALL: &[Self] = &[$(Self::$clause),*];

            /// Its name in the contract.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$clause => $name,)* }
            }

            /// Its wording in the contract.
            pub const fn promise(self) -> &'static str {
                match self { $(Self::$clause => $promise,)* }
            }
        }
    };
}

clauses! {
    OneInstant = "one-instant":
        "`load` returns the word and the sizes as they both were at one instant.",
    AtomicCas = "atomic-cas":
        "`compare_exchange` compares and stores in one action, says whether it stored, and does not fail for ever.",
    ExactAnswers = "exact-answers":
        "`push` and `peek` answer as `Occupancy` does.",
    OldestFirst = "oldest-first":
        "Tasks are taken, displaced and drained in the order of their pushes.",
    StickyClose = "sticky-close":
        "After `close`, every `push` and every take from an empty queue answers `Closed`. Only `push_owed` gets past.",
    NoLostTask = "no-lost-task":
        "A task is in exactly one place until it is run, displaced or handed back.",
    TaskWins = "task-wins":
        "`take` returns a queued task in preference to every other answer.",
    Patience = "patience":
        "A poll never waits, and only `KeepAlive` times out, once the keep-alive time has passed.",
    WakeTakers = "wake-takers":
        "No taker goes on waiting while the queue has a task or is closed.",
    WakeSubmitters = "wake-submitters":
        "No submitter goes on waiting while a push would not be full or its `Until` is met.",
    WakeOnResize = "wake-on-resize":
        "After `wake`, no taker waits whose last load returned other sizes.",
    WorkerRuns = "worker-runs":
        "After `Spawn::Started`, a worker runs `RunWorker` to its end.",
    CountReturned = "count-returned":
        "A failed start answers `Spawn::Refused` and changes nothing, so the core gives the count back.",
    OutsideLocks = "outside-locks":
        "A task may call into its pool.",
    PanicContained = "panic-contained":
        "`run_task` and `on_terminated` return even if the user's code panics.",
    NoGridlock = "no-gridlock":
        "No thread goes on waiting in `wait_or_exceed` while `Census::wait_for_room` answers `Exceed`.",
    ClaimOnce = "claim-once":
        "`claim` takes the joined task, and no other, if it is queued, in one action.",
    CloseIfIdle = "close-if-idle":
        "`close_if_idle` closes the queue exactly if `Census::has_finished`, in one action.",
    OwedTasks = "owed-tasks":
        "`push_owed` answers as `Census::queue_for_owed` does, and a queued task holds back `Change::Tidy`.",
    Deferrals = "deferrals":
        "`defer` counts a task unless the queue is closed, which holds back `Change::Tidy` until `end_deferral`.",
    Holds = "holds":
        "Each `hold`, and each worker that starts, holds back `Change::Tidy` until its `end_hold`.",
    RealTime = "real-time":
        "A caller that is preempted while it holds no lock keeps no other caller's task from an idle worker.",
    Conformance = "conformance":
        "What `trace` is told is a run of the transition system that `ctlpool-prove` proves correct.",
}

impl Clause {
    /// The clauses of features that a host need not have; see [`Kit::require`](super::Kit::require).
    pub const OPTIONAL: &[Self] = &[
        Self::ClaimOnce,
        Self::CloseIfIdle,
        Self::OwedTasks,
        Self::Deferrals,
        Self::Holds,
    ];

    pub(super) fn broken(self, evidence: impl Into<String>) -> Violation {
        Violation {
            clause: self,
            evidence: evidence.into(),
            schedule: None,
            is_conclusive: true,
        }
    }

    /// Requires that `what`, which was `found`, is `expected`.
    pub(super) fn requires<T: fmt::Debug + PartialEq>(
        self,
        what: impl fmt::Display,
        found: T,
        expected: T,
    ) -> Result<(), Violation> {
        if found == expected {
            Ok(())
        } else {
            Err(self.broken(format!("{what}: expected {expected:?}, found {found:?}")))
        }
    }
}

/// A broken clause, or a check that could not be finished. `Debug` prints what `Display` does.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// Which one.
    pub clause: Clause,
    /// What the kit did, and what the host answered.
    pub evidence: String,
    /// From [`Kit::explore`](super::Kit::explore) and [`Kit::fuzz`](super::Kit::fuzz), the string
    /// that [`Kit::replay`](super::Kit::replay) takes.
    pub schedule: Option<String>,
    /// False if the simulator could not run the host, or a schedule no longer fits it. That is no
    /// pass, but `clause` is then only what was being checked.
    pub is_conclusive: bool,
}

impl Violation {
    /// As text, which can leave an execution that is a process. Unless it `is_found`, it is only
    /// what the kit was waiting for.
    pub(super) fn to_note(&self, is_found: bool) -> String {
        format!("{is_found} {} {}", self.clause.name(), self.evidence)
    }

    pub(super) fn from_note(note: &str) -> Option<(Self, bool)> {
        let mut words = note.splitn(3, ' ');
        let (is_found, name) = (words.next()?.parse().ok()?, words.next()?);
        let clause = Clause::ALL.iter().find(|clause| clause.name() == name)?;
        Some((clause.broken(words.next()?), is_found))
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, promise) = (self.clause.name(), self.clause.promise());
        if self.is_conclusive {
            writeln!(f, "the host breaks `{name}`: {promise}")?;
        } else {
            writeln!(f, "the kit could not finish its check of `{name}`")?;
        }
        f.write_str(&self.evidence)?;
        match &self.schedule {
            Some(schedule) => write!(f, "\nto run this schedule again: kit.replay({schedule:?})"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.clause)
    }
}

impl Error for Violation {}
