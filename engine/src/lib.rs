//! The scheduler, searches and reports behind `ctlpool-sim` and `cargo ctlpool test`. It is not
//! stable API.
//!
//! All of it is plain data. A front end runs the program's threads one at a time, and asks an
//! [`Execution`] which is next. A [`Search`] makes a [`Plan`] for each execution and learns from its
//! [`Record`], so the two may live in different processes.
//!
//! ```
//! use ctlpool_engine::{Describe, Execution, Kind, Search, Settings, Site, Step, Wait};
//!
//! struct Lines;
//! impl Describe for Lines {
//!     fn site(&self, site: Site) -> String {
//!         format!("line {}", site.0)
//!     }
//! }
//!
//! let mut search = Search::new(Settings::default());
//! while let Some(plan) = search.next_plan() {
//!     let mut execution = Execution::new(plan);
//!     assert_eq!(execution.schedule(Step::new("yield", Kind::Yield), Wait::NONE), Some(0));
//!     assert_eq!(execution.exit(), None);
//!     search.learn(execution.record(&Lines));
//! }
//! assert!(search.verdict(&|schedule| format!("Replay {schedule}")).is_ok());
//! ```

/// Declares types that cross a process boundary under the feature `serde`.
macro_rules! plain_data {
    ($($item:item)*) => {$(
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        $item
    )*};
}

mod execution;
mod failure;
mod pass;
mod report;
mod schedule;
mod search;
mod settings;
mod step;

pub use execution::{End, Execution, Fault, Hold, Thread};
pub use failure::{Failure, FailureKind};
pub use pass::Report;
pub use report::{Describe, count};
pub use search::{Plan, Record, Search};
pub use settings::{Budget, Mode, Rules, Settings};
pub use step::{Access, Claim, Kind, Object, Site, Step, Touch, Until, Wait};
