//! Checks an executor's host against the contract of [`ctlpool_core::Host`].
//!
//! The machines are checked once, for every executor. What an embedder can still get wrong is the
//! host: its word, its queue, its wake-ups and its spawns. Implement [`Subject`] for your pool, and
//! run the kit from a test. `docs/kit.md` has a whole example.
//!
//! | Call | Runs the host on | Races are |
//! |---|---|---|
//! | [`Kit::check`] | real threads | provoked, so a narrow one can escape |
//! | [`Kit::explore`] | simulated threads | run under every schedule within a bound |
//! | [`Kit::fuzz`] | simulated threads | chosen by a fuzzer, with their schedule |
//!
//! The last two need a host whose locks, threads and clock come from [`ctlpool_sim`].

mod awaited;
mod case;
mod cases;
mod check;
mod clause;
mod conformance;
mod features;
mod fuzz;
mod history;
mod life;
mod lifecycle;
mod queue;
mod race;
mod races;
mod real_time;
mod rig;
mod search;
mod settings;
mod subject;
mod trial;
mod waits;
mod word;
mod workers;

pub use awaited::Awaited;
pub use clause::{Clause, Violation};
pub use search::Explored;
pub use settings::Kit;
pub use subject::{Body, Kept, Setup, Subject, Task};
