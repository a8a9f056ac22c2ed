//! The protocol of Java's `ThreadPoolExecutor` as pure state machines.
//!
//! This crate has no threads, atomics, locks or clocks. Each call into a pool is a [`Machine`]: a
//! small value that names one [`Effect`], one action on shared state. A *host* performs the effect
//! and reports an [`Event`], which picks the machine's next state. The `ctlpool` executor, the
//! exhaustive checker and the prover all run these same step functions.
//!
//! | To | Run |
//! |---|---|
//! | submit a task | [`Execute`] |
//! | accept a task for later, and be done with it | [`Defer`], [`LetGo::DEFERRAL`] |
//! | join a task from a worker | [`Join`] |
//! | be a worker | [`RunWorker`] |
//! | start an idle worker | [`AddWorker::prestart`], [`AddWorker::surplus`] |
//! | shut down | [`Shutdown`] |
//! | follow a change of [`Sizes`] | [`Resize`] |
//! | follow the removal of queued tasks | [`TryTerminate`] |
//!
//! To build an executor, implement [`Host`] and either [`BlockingHost`] or [`AsyncHost`], and pass
//! the machines to [`drive`] or [`drive_async`]. [`Fifo`] is a queue that keeps the contract.
//!
//! The `ctl` word counts *permits*. A worker holds one, and so does a caller that is starting a
//! worker. A *taker* is a worker that has announced that it will take a task from the queue.
//!
//! ```
//! use ctlpool_core::*;
//!
//! // Three core workers, and all three have started: a task goes to the queue.
//! let sizes = Sizes::new(3, 5)?;
//! let ctl = Ctl::new(RunState::Running, 3).unwrap();
//!
//! let execute = Execute::new(Policy::Refuse);
//! assert_eq!(execute.effect(), Effect::Load);
//! let execute = execute.step(Event::Loaded(Seen::new(ctl, sizes)))?.next().unwrap();
//! assert_eq!(execute.effect(), Effect::Push(Admit::IfRoom));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # What is stable
//!
//! A machine's first states, its outcome and the contract of each effect are stable API. Its inner
//! states, and the order of its effects, are not: they may change in any release. They are public
//! only for the checkers and for [`Driver`], and are hidden from these docs, as is all else that a
//! host does not need.

#![no_std]
#![forbid(unsafe_code)]
#![allow(
    clippy::manual_non_exhaustive,
    reason = "the machines hide their inner states, which the checkers match in full"
)]

#[cfg(feature = "alloc")]
extern crate alloc;

pub mod add_worker;
#[doc(hidden)]
pub mod arithmetic;
pub mod defer;
#[doc(hidden)]
pub mod ensure_worker;
pub mod execute;
#[doc(hidden)]
pub mod get_task;
pub mod join;
pub mod let_go;
pub mod resize;
pub mod run_worker;
pub mod shutdown;
pub mod try_terminate;

mod census;
mod ctl;
mod driver;
mod effect;
mod elastic;
mod fifo;
mod host;
mod machine;
mod priority;
mod queue;
mod seen;
mod sizes;
mod store;
mod terms;
mod wake;

pub use add_worker::{AddWorker, Added};
pub use census::Census;
pub use ctl::{Ctl, RunState};
pub use defer::Defer;
pub use driver::{Driver, drive, drive_async};
pub use effect::{Cas, Change, Effect, Event, Run, Spawn, Start, Swap, Until, Wait, WrongEvent};
pub use elastic::Elastic;
pub use execute::{Execute, Executed, Policy};
pub use fifo::Fifo;
pub use host::{AsyncHost, BlockingHost, Host};
pub use join::Join;
pub use let_go::LetGo;
pub use machine::{Machine, Step, Stepped};
pub use priority::{Levels, Priority};
pub use queue::{Admit, Occupancy, Patience, Peek, Push, Take};
pub use resize::Resize;
pub use run_worker::RunWorker;
pub use seen::{Comparison, Seen};
pub use shutdown::Shutdown;
pub use sizes::{Growth, SizeError, Sizes};
pub use store::Store;
pub use terms::Terms;
pub use try_terminate::TryTerminate;
pub use wake::Sleepers;
