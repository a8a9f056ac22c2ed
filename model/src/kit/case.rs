//! One check of a host, and the schedules under which it runs.

use std::sync::Arc;

use super::clause::Clause;
use super::trial::{Trial, Verdict};

/// Which schedules of a case [`Kit::explore`](super::Kit::explore) runs.
#[derive(Clone, Copy, Debug)]
pub(super) enum Schedules {
    /// So many random ones, for a fixed sequence of calls.
    Sample(u64),
    /// All within the kit's bound.
    Race,
    /// All within one preemption less.
    WholePool,
}

#[derive(Clone)]
pub(super) struct Case {
    pub run: Arc<dyn Fn(&Trial) -> Verdict + Send + Sync>,
    pub schedules: Schedules,
    /// The case is left out if one of these is waived, because it would hang or abort.
    pub needs: Vec<Clause>,
}

impl Case {
    pub fn new(
        schedules: Schedules,
        run: impl Fn(&Trial) -> Verdict + Send + Sync + 'static,
    ) -> Self {
        Self {
            run: Arc::new(run),
            schedules,
            needs: Vec::new(),
        }
    }

    pub fn needing(mut self, clause: Clause) -> Self {
        self.needs.push(clause);
        self
    }
}
