//! Why an attempt at a proof could not be finished.

use std::ffi::OsString;
use std::io;

use ctlpool_core::Event;
use ctlpool_model::Place;

/// Why there is no verdict.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This program did not start, or is no SMT solver.
    #[error(
        "cannot run the solver {0:?}: {1}\n\
         Install z3 (`pip install z3-solver`; in a checkout, `export Z3=$(ci/solvers z3)`), \
         and put it on the PATH or name it in $Z3."
    )]
    NoSolver(OsString, io::Error),
    /// The solver stopped, or gave no answer.
    #[error("the solver failed: {0}")]
    Solver(#[from] io::Error),
    /// In this state a machine refuses an answer to its own effect.
    #[error("{0:?} refuses {1:?}, which answers its own effect")]
    WrongEvent(Place, Event),
    /// The core does not act as the proof takes it to.
    #[error("the core does not act as the proof takes it to: {0}")]
    Mismatch(String),
    /// One of the prover's checks on itself failed.
    #[error("the proof would mean nothing: {0}")]
    Unsound(&'static str),
}
