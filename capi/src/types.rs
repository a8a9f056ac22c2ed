//! The values that cross the boundary. What C passes in is a plain integer, never an enum, because
//! an enum that is out of range would be undefined behaviour.

#![allow(non_camel_case_types, reason = "these are the names in C")]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{mem, time::Duration};

use ctlpool_embed::{self as embed, Cause, Executed, Growth, Rejected, RunState, Sizes};

/// The version of this header. `ctlpool_version` gives that of the library.
pub const CTLPOOL_VERSION_MAJOR: u32 = 0;
/// See `CTLPOOL_VERSION_MAJOR`.
pub const CTLPOOL_VERSION_MINOR: u32 = 1;
/// See `CTLPOOL_VERSION_MAJOR`.
pub const CTLPOOL_VERSION_PATCH: u32 = 0;
/// The same as one number, which grows with each release.
pub const CTLPOOL_VERSION: u32 =
    CTLPOOL_VERSION_MAJOR * 1_000_000 + CTLPOOL_VERSION_MINOR * 1000 + CTLPOOL_VERSION_PATCH;

/// The header defines it, since cbindgen cannot write `SIZE_MAX`.
pub(crate) const CTLPOOL_ELASTIC: usize = usize::MAX - 1;

/// A timeout that never runs out.
pub const CTLPOOL_FOREVER: u64 = u64::MAX;

/// A task, a hook, or what releases the argument of a task that will never run.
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
    /// The time ran out.
    CTLPOOL_TIMED_OUT = 7,
    /// A task or a thread of the pool would wait for itself.
    CTLPOOL_INSIDE_TASK = 8,
    /// A bug in the library, which has printed a message.
    CTLPOOL_INTERNAL_ERROR = 9,
    /// There is no memory to queue the task.
    CTLPOOL_OUT_OF_MEMORY = 10,
    /// The pool was in use before a `fork`, and this is the child.
    CTLPOOL_FORKED = 11,
    /// `reserved` is not zero: the settings are of a later version, or were not initialised.
    CTLPOOL_UNKNOWN_SETTING = 12,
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
        (CTLPOOL_TIMED_OUT, c"the time ran out"),
        (
            CTLPOOL_INSIDE_TASK,
            c"a task or a thread of a pool cannot wait for that pool",
        ),
        (CTLPOOL_INTERNAL_ERROR, c"a bug in ctlpool"),
        (CTLPOOL_OUT_OF_MEMORY, c"out of memory"),
        (CTLPOOL_FORKED, c"the pool belongs to the parent process"),
        (
            CTLPOOL_UNKNOWN_SETTING,
            c"the settings are of a later version, or do not come from ctlpool_config_default",
        ),
    ];
    let known = descriptions.iter().find(|it| it.0 as c_int == status);
    known.map_or(c"not a ctlpool_status_t", |it| it.1)
}

/// What `ctlpool_execute` does when the queue is full and the pool cannot grow.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// It waits for room.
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
    /// How many tasks may wait: 0 for a direct handoff, `SIZE_MAX` for no bound, or `CTLPOOL_ELASTIC`.
    pub queue_capacity: usize,
    /// How long a surplus thread stays idle.
    pub keep_alive_ms: u64,
    /// The bytes of stack for each thread, or 0 for 2 MiB.
    pub stack_size: usize,
    /// A `ctlpool_policy_t`.
    pub policy: c_int,
    /// Whether the pool grows to `max_threads` before it queues, rather than once the queue is full.
    /// An elastic pool always does.
    pub threads_first: bool,
    /// Whether idle core threads leave too.
    pub core_timeout: bool,
    /// The name of each thread, or null for "ctlpool". It is copied. Linux shows its first 15 bytes.
    pub thread_name: *const c_char,
    /// Called on each new thread before its first task, unless it is null.
    pub on_thread_start: Callback,
    /// Called on each thread after its last task, unless it is null.
    pub on_thread_stop: Callback,
    /// The argument of both hooks.
    pub hook_argument: *mut c_void,
    /// Zero. Later settings take this space, so that the struct keeps its size.
    pub reserved: [u64; 16],
}

impl TryFrom<&Config> for embed::Config {
    type Error = Status;

    fn try_from(config: &Config) -> Result<Self, Status> {
        if config.reserved != [0; 16] {
            return Err(Status::CTLPOOL_UNKNOWN_SETTING);
        }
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
        let with_queue = match config.queue_capacity {
            CTLPOOL_ELASTIC => Self::elastic(sizes),
            capacity => Self::new(sizes, capacity),
        };
        Ok(with_queue
            .with_keep_alive(Duration::from_millis(config.keep_alive_ms))
            .with_policy(policy.ok_or(Status::CTLPOOL_INVALID_POLICY)?.1))
    }
}

/// A task that the pool refused still belongs to the caller, so its `discard` is not called.
pub(crate) fn refusal<T>(rejected: Rejected<T>) -> Status {
    mem::forget(rejected.task);
    match (rejected.reason, rejected.cause) {
        (Executed::ShutDown, _) => Status::CTLPOOL_SHUT_DOWN,
        (_, Some(Cause::OutOfMemory)) => Status::CTLPOOL_OUT_OF_MEMORY,
        (Executed::Saturated, _) => Status::CTLPOOL_SATURATED,
        (Executed::SpawnFailed, _) => Status::CTLPOOL_SPAWN_FAILED,
        (Executed::Accepted, _) => Status::CTLPOOL_INTERNAL_ERROR,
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
    /// It refuses tasks from outside, and runs those that are queued.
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
