//! A thread pool in the manner of Java's `ThreadPoolExecutor`: core and max sizes, a bounded queue,
//! saturation policies and two shutdowns, on a protocol that is model-checked.
//!
//! ```
//! use ctlpool::{Queue, Saturation, ThreadPool};
//!
//! let pool = ThreadPool::builder()
//!     .core_threads(3)
//!     .max_threads(5)
//!     .queue(Queue::Bounded(10))
//!     .on_saturation(Saturation::Block)
//!     .build()?;
//! let answer = pool.submit(|| 6 * 7)?;
//! assert_eq!(answer.join()?, 42);
//! // Dropping the pool waits for its tasks and joins its threads.
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Builder`] has the settings, [`ThreadPool`] the presets, and [`Handle`] the methods.
//!
//! # Promises
//!
//! 1. **Nothing accepted is lost.** After `Ok`, a task runs exactly once, unless it is cancelled,
//!    discarded by the policy, or handed back by `shutdown_now`. After `Err` it has not run. If the
//!    OS refuses a thread, the task queues for the workers there are; with none, the call returns
//!    [`RejectReason::SpawnFailed`]. As a last resort, where accepted tasks would be stranded, the call
//!    that met the refusal runs them until a thread starts.
//! 2. **Every handle resolves**, also for a task that was discarded, or drained and dropped. A scope
//!    returns normally only if each of its tasks ran, or you cancelled it or were told.
//! 3. **After shutdown, every policy returns [`RejectReason::ShutDown`]**, except that a running task
//!    can still complete a scope or a batch until `shutdown_now`.
//! 4. **No task waits beside an idle worker**, nor while a running or dropped pool is below core (below
//!    max under [`Growth::ThreadsFirst`]), unless the OS refused the thread. Raising that size starts
//!    the backlog and releases blocked submitters.
//! 5. **A panic** in a task, a hook or a destructor never shrinks the pool, wedges it or skips
//!    termination.
//! 6. **Tasks may use their own pool.** User code runs outside the pool's locks. A submitting call
//!    runs no task, but for one level of `CallerRuns` and the last resort above. A task or hook waits
//!    for room as long as others make room, and goes beyond the bound only where its wait would never
//!    end: at once if all workers of its pool, or of a ring of pools, wait for room, and after a
//!    patience if its own pool stands still. A worker that joins an unstarted task of its own pool runs
//!    it, and otherwise only tasks of the scopes inside it. From the pool's own tasks and hooks, drop
//!    does not wait, and `wait_idle` and `await_termination` return false.
//! 7. **Dropping the [`ThreadPool`] lets the work finish.** It refuses outsiders, lets the pool's own
//!    tasks submit until all are done, and waits for the threads that it spawned, thread-local
//!    destructors included. A pool is `Terminated` only once every hook has returned.
//! 8. **An idle pool costs nothing.** Nothing polls, and surplus threads time out even under a
//!    steady trickle of work.
//! 9. **An interrupt reaches only the task that it was meant for.** `shutdown_now` and a drop during a
//!    panic interrupt all tasks, and `shutdown` none.
//! 10. **Memory follows the tasks queued**, not the bound. An empty pool holds under 256 KiB of
//!     heap, plus 1 KiB a thread.
//! 11. **`join` comes last.** When it returns, `after_task` has run, `stats` counts the task, and
//!     the worker is free for a handoff.
//! 12. **Waiters are not missed.** `wait_idle` returns even if work arrives right after the idle
//!     instant, shutdown releases blocked submitters, and `Duration::MAX` is a valid timeout. No
//!     submitter depends on another's future being polled, and once 1,000 tasks have passed the first
//!     of them, a slot is held for it.
//! 13. **With max 1, one submitter's tasks of one priority start in order**, those run by a caller or a
//!     joiner aside.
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
pub use ctlpool_core::{Growth, Priority, RunState};
pub use runtime::{ConfigError, Queue, Rejected, Saturation, SaturationHandler, Stats, Worker};
pub use task::{
    Interrupted, JoinError, Outcome, RejectReason, Task, TaskHandle, interrupted, sleep,
};
#[cfg(feature = "checker")]
#[doc(hidden)]
pub use {runtime::bare_host::BareHost, sync::checker};
