//! A thread pool for C and C++: [`ctlpool_embed`] on the system's threads. cbindgen writes
//! `include/ctlpool.h` from this crate, so its doc comments speak C.

#![allow(unsafe_code, reason = "the whole crate is a foreign interface")]

mod job;
mod pool;
#[cfg_attr(not(unix), path = "system_other.rs")]
mod system;
mod threads;
mod types;

use std::ffi::{c_char, c_int, c_void};
use std::{ptr, sync::Arc, thread, time::Duration};

use ctlpool_embed::{Rejected, RunState, Sizes};

use job::Job;
pub use pool::Pool;
use pool::{Executor, guarded, with};
use threads::Threads;
pub use types::*;

/// The `CTLPOOL_VERSION` that the library was built with.
#[unsafe(no_mangle)]
pub extern "C" fn ctlpool_version() -> u32 {
    CTLPOOL_VERSION
}

/// The settings to start from: a thread for each processor, `CTLPOOL_ELASTIC` and `CTLPOOL_BLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn ctlpool_config_default() -> Config {
    let processors =
        system::without_cancellation(thread::available_parallelism).map_or(1, usize::from);
    Config {
        core_threads: processors,
        max_threads: processors,
        queue_capacity: CTLPOOL_ELASTIC,
        keep_alive_ms: 60_000,
        stack_size: 0,
        policy: Policy::CTLPOOL_BLOCK as c_int,
        threads_first: false,
        core_timeout: false,
        thread_name: ptr::null(),
        on_thread_start: None,
        on_thread_stop: None,
        hook_argument: ptr::null_mut(),
        reserved: [0; 16],
    }
}

/// Makes a pool and stores it in `*pool`, or stores null. Threads start on demand.
///
/// Errors: `CTLPOOL_INVALID_SIZES`, `CTLPOOL_INVALID_POLICY`, `CTLPOOL_UNKNOWN_SETTING`.
///
/// # Safety
///
/// Each pointer is null or valid. The hooks may be called on several threads at once, and they return.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_create(config: *const Config, pool: *mut *mut Pool) -> Status {
    guarded(|| {
        // SAFETY: the caller promises that both pointers are null or valid.
        let config = unsafe {
            store(pool, ptr::null_mut())?;
            config.as_ref().ok_or(Status::CTLPOOL_NULL_POINTER)?
        };
        let settings = config.try_into()?;
        // SAFETY: the caller promises what `Threads::new` asks.
        let threads = unsafe { Threads::new(config) };
        let made = Arc::into_raw(Arc::new(Pool::new(settings, threads)));
        // SAFETY: as above.
        unsafe { store(pool, made.cast_mut()) }
    })
}

/// Has `run(argument)` called on a worker.
///
/// After `CTLPOOL_OK` the pool calls exactly one of `run` and `discard`, once: `discard` if
/// `ctlpool_shutdown_now` or `CTLPOOL_DISCARD_OLDEST` removes the task. `discard` and `argument` may
/// be null. After an error it calls neither, and `argument` is still yours.
///
/// Errors: `CTLPOOL_SATURATED`, `CTLPOOL_SHUT_DOWN`, `CTLPOOL_SPAWN_FAILED`, `CTLPOOL_OUT_OF_MEMORY`.
///
/// # Safety
///
/// `pool` is null or not yet destroyed. Both functions may be called with `argument` on any thread,
/// and they return: no exception, `longjmp` or `pthread_exit` leaves them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_execute(
    pool: *mut Pool,
    run: Callback,
    argument: *mut c_void,
    discard: Callback,
) -> Status {
    // SAFETY: the caller promises what `submit` asks.
    unsafe { submit(pool, run, argument, discard, Executor::execute) }
}

/// As `ctlpool_execute`, but never waits or discards: a full pool answers `CTLPOOL_SATURATED`.
///
/// # Safety
///
/// As for `ctlpool_execute`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_try_execute(
    pool: *mut Pool,
    run: Callback,
    argument: *mut c_void,
    discard: Callback,
) -> Status {
    let execute =
        |executor: &Executor, job| executor.execute_with(job, ctlpool_embed::Policy::Refuse);
    // SAFETY: the caller promises what `submit` asks.
    unsafe { submit(pool, run, argument, discard, execute) }
}

/// As `ctlpool_execute`, but waits for room whatever the policy, for at most `timeout_ms`, which may be
/// `CTLPOOL_FOREVER`. A pool that stays full answers `CTLPOOL_TIMED_OUT`.
///
/// # Safety
///
/// As for `ctlpool_execute`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_execute_timeout(
    pool: *mut Pool,
    run: Callback,
    argument: *mut c_void,
    discard: Callback,
    timeout_ms: u64,
) -> Status {
    let timeout = timeout(timeout_ms).unwrap_or(Duration::MAX);
    let execute = |executor: &Executor, job| executor.execute_timeout(job, timeout);
    // SAFETY: the caller promises what `submit` asks.
    match unsafe { submit(pool, run, argument, discard, execute) } {
        Status::CTLPOOL_SATURATED => Status::CTLPOOL_TIMED_OUT,
        status => status,
    }
}

/// Starts the core threads that have not started yet.
///
/// Errors: `CTLPOOL_SHUT_DOWN`, `CTLPOOL_SPAWN_FAILED`.
///
/// # Safety
///
/// `pool` is null or not yet destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_prestart(pool: *mut Pool) -> Status {
    let prestart = |pool: &Pool| {
        let refusals = pool.threads.refusals();
        // Not until it fails: core threads that time out could keep that going.
        let started_all = (0..pool.executor.sizes().core()).all(|_| pool.executor.prestart());
        if pool.executor.stats().state != RunState::Running {
            Err(Status::CTLPOOL_SHUT_DOWN)
        } else if !started_all && pool.threads.refusals() != refusals {
            Err(Status::CTLPOOL_SPAWN_FAILED)
        } else {
            Ok(())
        }
    };
    // SAFETY: the caller promises what `with` asks.
    unsafe { with(pool, prestart) }
}

/// Waits until no task is queued or running, for at most `timeout_ms`, which may be `CTLPOOL_FOREVER`.
///
/// Errors: `CTLPOOL_TIMED_OUT`, `CTLPOOL_INSIDE_TASK`.
///
/// # Safety
///
/// `pool` is null or not yet destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_wait_idle(pool: *mut Pool, timeout_ms: u64) -> Status {
    // SAFETY: the caller promises what `with` asks.
    unsafe { with(pool, |pool| wait(pool, Executor::wait_idle, timeout_ms)) }
}

/// Changes the numbers of threads. Surplus threads leave once they are idle.
///
/// Errors: `CTLPOOL_INVALID_SIZES`, which leaves the pool as it was.
///
/// # Safety
///
/// `pool` is null or not yet destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_resize(
    pool: *mut Pool,
    core_threads: usize,
    max_threads: usize,
) -> Status {
    let resize = |pool: &Pool| {
        let old = pool.executor.sizes();
        let new: Sizes = sizes(core_threads, max_threads)?
            .with_growth(old.growth())
            .with_core_timeout(old.core_timeout());
        let resized = pool.executor.resize(new);
        resized.map_err(|_| Status::CTLPOOL_INVALID_SIZES)
    };
    // SAFETY: the caller promises what `with` asks.
    unsafe { with(pool, resize) }
}

/// Stores the pool's numbers, all from one instant, in `*stats`.
///
/// # Safety
///
/// `pool` is null or not yet destroyed, and `stats` is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_stats(pool: *const Pool, stats: *mut Stats) -> Status {
    // SAFETY: the caller promises what `with` and `store` ask.
    unsafe { with(pool, |pool| store(stats, pool.executor.stats().into())) }
}

/// Refuses new tasks, also from the pool's own. The queued ones still run. It does not wait.
///
/// # Safety
///
/// `pool` is null or not yet destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_shutdown(pool: *mut Pool) -> Status {
    let shutdown = |pool: &Pool| {
        pool.executor.shutdown();
        Ok(())
    };
    // SAFETY: the caller promises what `with` asks.
    unsafe { with(pool, shutdown) }
}

/// Refuses new tasks, and discards the queued ones on this thread, oldest first. It stores their
/// number in `*discarded`, unless that is null. Running tasks go on, and it does not wait for them.
///
/// # Safety
///
/// `pool` is null or not yet destroyed, and `discarded` is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_shutdown_now(pool: *mut Pool, discarded: *mut usize) -> Status {
    // SAFETY: the caller promises what `with` and `store` ask.
    unsafe {
        with(pool, |pool| {
            let count = pool.executor.shutdown_now().count();
            store(discarded, count).or(Ok(()))
        })
    }
}

/// Waits until the pool is shut down and its last task has ended, for at most `timeout_ms`, which
/// may be `CTLPOOL_FOREVER`.
///
/// Errors: `CTLPOOL_TIMED_OUT`, `CTLPOOL_INSIDE_TASK`.
///
/// # Safety
///
/// `pool` is null or not yet destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_await_termination(pool: *mut Pool, timeout_ms: u64) -> Status {
    // SAFETY: the caller promises what `with` asks.
    unsafe {
        with(pool, |pool| {
            wait(pool, Executor::await_termination, timeout_ms)
        })
    }
}

/// Runs the queued tasks and all that they submit, waits for the end of the threads, and frees the pool.
/// In the child of a `fork` it only gives the pool up.
///
/// Errors: `CTLPOOL_INSIDE_TASK`, which leaves the pool as it was.
///
/// # Safety
///
/// `pool` is null or not yet destroyed. From now on only its own tasks begin calls on it. A call
/// that another thread is known to be inside, such as the shutdown that was awaited, may go on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_destroy(pool: *mut Pool) -> Status {
    let destroy = |held: &Pool| {
        held.refuse_own_thread()?;
        held.executor.finish();
        wait(held, Executor::await_termination, CTLPOOL_FOREVER)?;
        held.threads.join();
        // SAFETY: this is the reference that `ctlpool_create` made, and no task is left to use it.
        unsafe { Arc::decrement_strong_count(pool.cast_const()) };
        Ok(())
    };
    // SAFETY: the caller promises what `with` asks.
    match unsafe { with(pool, destroy) } {
        // A thread of the parent may have held a lock, so nothing can be freed.
        Status::CTLPOOL_FORKED => Status::CTLPOOL_OK,
        status => status,
    }
}

/// Describes a `ctlpool_status_t`, in a string that lasts for ever.
#[unsafe(no_mangle)]
pub extern "C" fn ctlpool_strerror(status: c_int) -> *const c_char {
    describe(status).as_ptr()
}

/// # Safety
///
/// As for [`ctlpool_execute`].
#[inline]
unsafe fn submit(
    pool: *const Pool,
    run: Callback,
    argument: *mut c_void,
    discard: Callback,
    execute: impl FnOnce(&Executor, Job) -> Result<(), Rejected<Job>>,
) -> Status {
    let submit = |pool: &Pool| {
        run.ok_or(Status::CTLPOOL_NULL_POINTER)?;
        // SAFETY: the caller promises what `Job::new` asks.
        let job = unsafe { Job::new(run, argument, discard) };
        execute(&pool.executor, job).map_err(refusal)
    };
    // SAFETY: the caller promises what `with` asks.
    unsafe { with(pool, submit) }
}

fn wait(
    pool: &Pool,
    until: fn(&Executor, Option<Duration>) -> bool,
    timeout_ms: u64,
) -> Result<(), Status> {
    pool.refuse_own_thread()?;
    let is_in_time = until(&pool.executor, timeout(timeout_ms));
    is_in_time.then_some(()).ok_or(Status::CTLPOOL_TIMED_OUT)
}

/// # Safety
///
/// `target` is null or valid for a write. It need not be initialised.
unsafe fn store<T>(target: *mut T, value: T) -> Result<(), Status> {
    let target = ptr::NonNull::new(target).ok_or(Status::CTLPOOL_NULL_POINTER)?;
    // SAFETY: it is not null, so the caller promises that it is valid.
    unsafe { target.write(value) };
    Ok(())
}

#[test]
fn the_version_is_the_packages() {
    let version =
        format!("{CTLPOOL_VERSION_MAJOR}.{CTLPOOL_VERSION_MINOR}.{CTLPOOL_VERSION_PATCH}");
    assert_eq!(version, env!("CARGO_PKG_VERSION"));
}
