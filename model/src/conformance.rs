//! Replays what a real host did against the transition system that `ctlpool-prove` proves correct.
//!
//! A host passes [`Host::trace`](ctlpool_core::Host::trace) on to [`trace`], which logs the beginning and the
//! end of each effect with its answer. [`Log::replay`] then looks for an instant between the two, for every
//! effect, at which the system has a rule for it. If there are such instants, the execution is a run of the
//! system, and has every property that is proved of its states and steps.
//!
//! The threads must be those of [`ctlpool_sim`]. [`Kit::traced`](crate::kit::Kit::traced) does all of this for an
//! embedder.
//!
//! ```
//! use ctlpool_core::*;
//! use ctlpool_model::conformance::{Setup, record, trace};
//!
//! ctlpool_sim::check(|| {
//!     let sizes = Sizes::new(1, 1).unwrap();
//!     let log = record(Setup::new(sizes, 8), || {
//!         // This host claims that a new pool has a worker.
//!         let seen = Seen::new(Ctl::new(RunState::Running, 1).unwrap(), sizes);
//!         trace(&AddWorker::prestart(), None);
//!         trace(&AddWorker::prestart(), Some(Event::Loaded(seen)));
//!     });
//!     assert!(log.replay().unwrap_err().to_string().contains("count"));
//! });
//! ```

mod log;
mod mismatch;
mod operations;
mod search;
mod world;

pub use log::{Deed, Features, Label, Log, Setup, expect, recall, record, report, trace};
pub use mismatch::Mismatch;

use ctlpool_core::Event;

use crate::Place;
use log::Entry;

impl Log {
    /// Looks for a run of the system that explains the log.
    ///
    /// # Errors
    ///
    /// If there is none. The error shows the first step that no run reaches, as the host and the system see it.
    pub fn replay(&self) -> Result<(), Mismatch> {
        search::explain(self.setup, &operations::of(self)?)
    }

    /// The steps of the machines, each as its state and the answer.
    pub fn steps(&self) -> impl Iterator<Item = (Place, Event)> {
        self.entries.iter().filter_map(|&(_, entry)| match entry {
            Entry::Ends(place, event) => Some((place, event)),
            _ => None,
        })
    }
}
