//! The values that cross the boundary. What C passes in is a plain integer, never an enum, because
//! an enum that is out of range would be undefined behaviour.

#![allow(non_camel_case_types, reason = "these are the names in C")]

use std::ffi::{CStr, c_int, c_void};
use std::time::Duration;

use ctlpool_embed::{self as embed, Growth, RunState, Sizes};

/// A timeout that never runs out.
pub const CTLPOOL_FOREVER: u64 = u64::MAX;

/// A task, or what releases the argument of a task that will never run.
pub type Callback = Option<unsafe extern "C" fn(argument: *mut c_void)>;

/// How a call ended. `ctlpool_strerror` describes it.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It succeeded.
    CTLPOOL_OK = 0,
    /// A pointer that it needs is null.
    CTLPOOL_NULL_POINTER = 1,
    /// `max_threads` is 0, below `core_threads`, or above 536870911.
    CTLPOOL_INVALID_SIZES = 2,
    /// `policy` is not a `ctlpool_policy_t`.
    CTLPOOL_INVALID_POLICY = 3,
    /// The queue is full, and the pool cannot grow.
    CTLPOOL_SATURATED = 4,
    /// The pool is shut down.
    CTLPOOL_SHUT_DOWN = 5,
    /// The pool has no thread, and the system would not start one.
    CTLPOOL_SPAWN_FAILED = 6,
    /// The pool did not end in time.
    CTLPOOL_TIMED_OUT = 7,
    /// A task would wait for the end of its own pool.
    CTLPOOL_INSIDE_TASK = 8,
    /// A bug in the library, which has printed a message.
    CTLPOOL_INTERNAL_ERROR = 9,
}

pub(crate) fn describe(status: c_int) -> &'static CStr {
    use Status::*;
    let descriptions = [
        (CTLPOOL_OK, c"success"),
        (CTLPOOL_NULL_POINTER, c"a required pointer is null"),
        (
            CTLPOOL_INVALID_SIZES,
            c"max_threads must be from 1 to 536870911, and at least core_threads",
        ),
        (CTLPOOL_INVALID_POLICY, c"policy is not a ctlpool_policy_t"),
        (
            CTLPOOL_SATURATED,
            c"the queue is full and the pool cannot grow",
        ),
        (CTLPOOL_SHUT_DOWN, c"the pool is shut down"),
        (CTLPOOL_SPAWN_FAILED, c"no thread would start"),
        (CTLPOOL_TIMED_OUT, c"the pool did not end in time"),
        (
            CTLPOOL_INSIDE_TASK,
            c"a task cannot wait for the end of its own pool",
        ),
        (CTLPOOL_INTERNAL_ERROR, c"a bug in ctlpool"),
    ];
    let known = descriptions.iter().find(|it| it.0 as c_int == status);
    known.map_or(c"not a ctlpool_status_t", |it| it.1)
}

/// What `ctlpool_execute` does when the queue is full and the pool cannot grow.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// It waits for room. A task exceeds the capacity of its own pool, or of a ring of pools, where room
    /// may never come; see `patience_ms`.
    CTLPOOL_BLOCK = 0,
    /// It returns `CTLPOOL_SATURATED`.
    CTLPOOL_REFUSE = 1,
    /// It discards the oldest waiting task; with none, as `CTLPOOL_REFUSE`.
    CTLPOOL_DISCARD_OLDEST = 2,
}

/// How a pool behaves. Start from `ctlpool_config_default()`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// How many threads stay when idle.
    pub core_threads: usize,
    /// How many threads there may be.
    pub max_threads: usize,
    /// How many tasks may wait: 0 for a direct handoff, `SIZE_MAX` for no bound.
    pub queue_capacity: usize,
    /// How long a surplus thread stays idle.
    pub keep_alive_ms: u64,
    /// How long, at least, the queue must stand still before a task that waits for room exceeds the
    /// capacity. With 0 the pool learns that time, and with `CTLPOOL_FOREVER` it exceeds the capacity
    /// only if all its workers wait for room, in it or in a ring of pools.
    pub patience_ms: u64,
    /// The bytes of stack for each thread, or 0 for 2 MiB.
    pub stack_size: usize,
    /// A `ctlpool_policy_t`.
    pub policy: c_int,
    /// Whether the pool grows to `max_threads` before it queues, rather than once the queue is full.
    pub threads_first: bool,
    /// Whether idle core threads leave too.
    pub core_timeout: bool,
}

impl TryFrom<&Config> for embed::Config {
    type Error = Status;

    fn try_from(config: &Config) -> Result<Self, Status> {
        let policies = [
            (Policy::CTLPOOL_BLOCK, embed::Policy::Block),
            (Policy::CTLPOOL_REFUSE, embed::Policy::Refuse),
            (Policy::CTLPOOL_DISCARD_OLDEST, embed::Policy::DiscardOldest),
        ];
        let policy = policies.iter().find(|it| it.0 as c_int == config.policy);
        let growth = if config.threads_first {
            Growth::ThreadsFirst
        } else {
            Growth::QueueFirst
        };
        let sizes = sizes(config.core_threads, config.max_threads)?
            .with_growth(growth)
            .with_core_timeout(config.core_timeout);
        Ok(Self::new(sizes, config.queue_capacity)
            .with_keep_alive(Duration::from_millis(config.keep_alive_ms))
            .with_patience(timeout(config.patience_ms).unwrap_or(Duration::MAX))
            .with_policy(policy.ok_or(Status::CTLPOOL_INVALID_POLICY)?.1))
    }
}

pub(crate) fn timeout(ms: u64) -> Option<Duration> {
    (ms != CTLPOOL_FOREVER).then(|| Duration::from_millis(ms))
}

pub(crate) fn sizes(core: usize, max: usize) -> Result<Sizes, Status> {
    let narrow = |threads| u32::try_from(threads).unwrap_or(u32::MAX);
    Sizes::new(narrow(core), narrow(max)).map_err(|_| Status::CTLPOOL_INVALID_SIZES)
}

/// Where a pool is in its life. It only moves forward.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It accepts tasks.
    CTLPOOL_RUNNING = 0,
    /// It refuses tasks, and runs those that are queued.
    CTLPOOL_SHUTTING_DOWN = 1,
    /// It refuses tasks, and only those that are running go on.
    CTLPOOL_STOPPING = 2,
    /// Its last task has ended.
    CTLPOOL_TERMINATED = 3,
}

/// A pool at one instant.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Stats {
    /// Threads, with those that are starting.
    pub threads: usize,
    /// Threads for which there is no task.
    pub idle: usize,
    /// Tasks for which there is no thread.
    pub queued: usize,
    /// Tasks that have run.
    pub completed: u64,
    /// Where the pool is in its life.
    pub state: State,
}

impl From<embed::Stats> for Stats {
    fn from(stats: embed::Stats) -> Self {
        Self {
            threads: stats.workers,
            idle: stats.idle,
            queued: stats.queued,
            completed: stats.completed,
            state: match stats.state {
                RunState::Running => State::CTLPOOL_RUNNING,
                RunState::Shutdown => State::CTLPOOL_SHUTTING_DOWN,
                RunState::Stop | RunState::Tidying => State::CTLPOOL_STOPPING,
                RunState::Terminated => State::CTLPOOL_TERMINATED,
            },
        }
    }
}
