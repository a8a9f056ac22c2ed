//! Replays the kit's whole pools against the proof's transition system.

use ctlpool_core::Sizes;
use ctlpool_sim::control;

use super::trial::Verdict;
use super::{clause::Clause, settings::Kit};
use crate::conformance::{Deed, Setup, record, report};

impl Kit {
    /// Checks [`Clause::Conformance`] too, on every whole pool that [`explore`](Self::explore) and
    /// [`fuzz`](Self::fuzz) run. The host must pass [`Host::trace`](ctlpool_core::Host::trace) on to
    /// [`conformance::trace`](crate::conformance::trace), for its workers as for its callers.
    ///
    /// This asks more than `wake-on-resize` does: a waiting worker must also notice a resize and its reversal.
    pub fn traced(mut self) -> Self {
        self.is_traced = true;
        self
    }

    pub(super) fn replaying(
        &self,
        sizes: Sizes,
        capacity: usize,
        life: impl FnOnce() -> Verdict,
    ) -> Verdict {
        if !self.is_traced {
            return life();
        }
        let mut setup = Setup::new(sizes, capacity);
        // The provided `wait_or_exceed` is that of an elastic queue.
        setup.is_elastic = true;
        let mut verdict = Ok(());
        let log = record(setup, || {
            verdict = life();
            control::settle();
            report(Deed::Quiet(None));
        });
        if log.steps().next().is_none() {
            return Err(
                Clause::Conformance.broken("the host passes no step on to `conformance::trace`")
            );
        }
        let replayed = log.replay();
        verdict.and(replayed.map_err(|mismatch| Clause::Conformance.broken(mismatch.to_string())))
    }
}
