//! A thread pool with backpressure, scopes, futures, timers and priorities. It is Java's `ThreadPoolExecutor`,
//! rebuilt on a protocol that is proved for every size.
//!
//! ```
//! let pool = ctlpool::ThreadPool::fixed(4)?;
//!
//! // A task with a result. Its panic would come back as an error.
//! let answer = pool.submit(|| 6 * 7)?;
//! assert_eq!(answer.join()?, 42);
//!
//! // Parallel work on borrowed data.
//! let mut pixels = [1_u8; 1024];
//! pool.for_each(pixels.chunks_mut(64), |row| row.fill(2));
//!
//! // A stream of results, in order and in constant memory.
//! for square in pool.map(1_u64.., |n| n * n).take(3) {
//!     println!("{}", square?);
//! }
//! // Dropping the pool waits for its tasks and joins its threads.
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Make a pool | [`ThreadPool::fixed`], [`cached`](ThreadPool::cached), [`single`](ThreadPool::single), or a [`Builder`] |
//! | Run a task | [`execute`](Handle::execute), or [`submit`](Handle::submit) for its result |
//! | Run blocking work from async code | [`run`](Handle::run) |
//! | Split work that borrows | [`join`](Handle::join), [`for_each`](Handle::for_each), [`scope`](Handle::scope) |
//! | Take many results | [`map`](Handle::map), [`invoke_all`](Handle::invoke_all), [`TaskSet`] |
//! | Run a task later, or sooner | [`schedule`](Handle::schedule), [`with_priority`](Handle::with_priority) |
//! | Shed load, or slow a producer down | [`Queue`], [`Saturation`], [`try_execute`](Handle::try_execute) |
//! | Stop a task | [`TaskHandle::cancel`], [`TaskHandle::interrupt`] |
//! | See what the pool is doing | [`stats`](Handle::stats), [`dump`](Handle::dump), [`on_stall`](Builder::on_stall) |
//! | End it | Drop the [`ThreadPool`], or [`shutdown_timeout`](ThreadPool::shutdown_timeout) |
//!
//! Nothing that a pool accepts is lost, a panic never harms it, and its tasks may submit to it and wait for each
//! other. The manual, in the repository's `docs/`, has all the promises, a guide, recipes and troubleshooting.
//!
//! # Features
//!
//! All are off by default, and then cost nothing. `serde` adds `Config`, to load the settings from a file.
//! With either of the other two, a task may take an allocation. A panic in a subscriber or a recorder
//! harms no task.
//!
//! `tracing` runs each task in its submitter's span, and under its submitter's subscriber. A chain of tasks
//! that submit tasks is cut back to its first span after 32 generations, so that spans close. It emits
//! events with the target `ctlpool` and the field `pool`: `spawn failed` at WARN, and `task rejected`,
//! `task discarded` and `state changed` at DEBUG.
//!
//! `metrics` reports to the recorder that is set when the pool is built, with the label `pool`. That is
//! the name that you chose, or `unnamed`, and pools that share it add up. A series that the exporter
//! evicted returns with the pool's next activity.
//!
//! | Name | Kind | Meaning |
//! |---|---|---|
//! | `ctlpool_threads` | gauge | Workers. |
//! | `ctlpool_queued_tasks` | gauge | Tasks in the queue. |
//! | `ctlpool_rejected_total` | counter | By `reason`: `saturated`, `shut_down` or `spawn_failed`. |
//! | `ctlpool_discarded_total` | counter | Tasks that the policy dropped. |
//! | `ctlpool_queue_wait_seconds` | histogram | From the submitting call, or a timer's due time, to the task's start. |
//! | `ctlpool_run_seconds` | histogram | From the task's start to its end. |

// The layers, in the order of `docs/architecture.md`. Each imports only those above it.
mod sync;

mod control;

mod task;

mod observe;

mod queue;

mod runtime;

mod jobs;

mod api;

#[cfg(feature = "serde")]
pub use api::Config;
pub use api::{
    Builder, Handle, InvokeAnyError, Map, Periodic, Scope, ScopedTaskHandle, TaskSet, ThreadPool,
    Unfinished,
};
pub use control::{ConfigError, Queue};
pub use ctlpool_core::{Growth, Priority, RunState};
pub use runtime::{Dump, Rejected, Saturation, SaturationHandler, Stats, Worker, WorkerDump};
pub use task::{
    Interrupted, JoinError, Outcome, RejectReason, Task, TaskHandle, interrupted, sleep,
};
#[cfg(feature = "checker")]
#[doc(hidden)]
pub use {runtime::bare_host::BareHost, sync::checker};
