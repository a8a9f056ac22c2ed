//! A thread pool for C and C++: [`ctlpool_embed`] on the system's threads. cbindgen writes
//! `include/ctlpool.h` from this crate, so its doc comments speak C.

#![allow(unsafe_code, reason = "the whole crate is a foreign interface")]

mod job;
mod threads;
mod types;

use std::ffi::{c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{mem, ptr, sync::Arc, time::Duration};

use ctlpool_embed::{Executed, Sizes, Std};

use job::Job;
use threads::Threads;
pub use types::{CTLPOOL_FOREVER, Callback, Config, Policy, State, Stats, Status};

/// A pool, from `ctlpool_create`.
#[derive(Debug)]
pub struct Pool {
    executor: ctlpool_embed::Pool<Job, Std>,
    threads: Arc<Threads>,
}

/// The settings to start from: a thread for each processor, a queue of 1024 and `CTLPOOL_BLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn ctlpool_config_default() -> Config {
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    Config {
        core_threads: processors,
        max_threads: processors,
        queue_capacity: 1024,
        keep_alive_ms: 60_000,
        patience_ms: 0,
        stack_size: 0,
        policy: Policy::CTLPOOL_BLOCK as c_int,
        threads_first: false,
        core_timeout: false,
    }
}

/// Makes a pool and stores it in `*pool`, or stores null. Threads start on demand.
///
/// Errors: `CTLPOOL_INVALID_SIZES`, `CTLPOOL_INVALID_POLICY`.
///
/// # Safety
///
/// Each pointer is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctlpool_create(config: *const Config, pool: *mut *mut Pool) -> Status {
    guarded(|| {
        // SAFETY: the caller promises that both pointers are null or valid.
        let config = unsafe {
            store(pool, ptr::null_mut())?;
            config.as_ref().ok_or(Status::CTLPOOL_NULL_POINTER)?
        };
        let threads = Arc::new(Threads::new(config.stack_size));
        let spawner = Arc::clone(&threads);
        let platform = Std::with_spawner(move |worker| spawner.spawn(worker));
        let executor = ctlpool_embed::Pool::new(platform, config.try_into()?);
        let made = Arc::into_raw(Arc::new(Pool { executor, threads }));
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
/// Errors: `CTLPOOL_SATURATED`, `CTLPOOL_SHUT_DOWN`, `CTLPOOL_SPAWN_FAILED`.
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
    let execute = |pool: &Pool| {
        run.ok_or(Status::CTLPOOL_NULL_POINTER)?;
        // SAFETY: the caller promises what `Job::new` asks.
        let job = unsafe { Job::new(run, argument, discard) };
        pool.executor.execute(job).map_err(|rejected| {
            mem::forget(rejected.task);
            match rejected.reason {
                Executed::Saturated => Status::CTLPOOL_SATURATED,
                Executed::ShutDown => Status::CTLPOOL_SHUT_DOWN,
                Executed::SpawnFailed => Status::CTLPOOL_SPAWN_FAILED,
                Executed::Accepted => Status::CTLPOOL_INTERNAL_ERROR,
            }
        })
    };
    // SAFETY: the caller promises what `with` asks.
    unsafe { with(pool, execute) }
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
        let new: Sizes = types::sizes(core_threads, max_threads)?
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

/// Refuses new tasks. The queued ones still run. It does not wait.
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
    let timeout = types::timeout(timeout_ms);
    // SAFETY: the caller promises what `with` asks.
    unsafe { with(pool, |pool| pool.await_termination(timeout)) }
}

/// Shuts the pool down, waits for its tasks and for the end of its threads, and frees it.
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
        held.refuse_own_task()?;
        held.executor.shutdown();
        held.await_termination(None)?;
        held.threads.join();
        // SAFETY: this is the reference that `ctlpool_create` made, and no task is left to use it.
        unsafe { Arc::decrement_strong_count(pool.cast_const()) };
        Ok(())
    };
    // SAFETY: the caller promises what `with` asks.
    unsafe { with(pool, destroy) }
}

/// Describes a `ctlpool_status_t`, in a string that lasts for ever.
#[unsafe(no_mangle)]
pub extern "C" fn ctlpool_strerror(status: c_int) -> *const c_char {
    types::describe(status).as_ptr()
}

impl Pool {
    fn refuse_own_task(&self) -> Result<(), Status> {
        if self.executor.is_inside_task() {
            return Err(Status::CTLPOOL_INSIDE_TASK);
        }
        Ok(())
    }

    fn await_termination(&self, timeout: Option<Duration>) -> Result<(), Status> {
        self.refuse_own_task()?;
        let has_ended = self.executor.await_termination(timeout);
        has_ended.then_some(()).ok_or(Status::CTLPOOL_TIMED_OUT)
    }
}

/// Keeps a panic from crossing into C.
fn guarded(call: impl FnOnce() -> Result<(), Status>) -> Status {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => Status::CTLPOOL_OK,
        Ok(Err(status)) => status,
        Err(_) => Status::CTLPOOL_INTERNAL_ERROR,
    }
}

/// Makes `call` with a reference of its own to the pool. Another thread may see the call's effect,
/// and destroy the pool, before the call has returned.
///
/// # Safety
///
/// `pool` is null, or comes from `ctlpool_create` and is not yet destroyed.
unsafe fn with(pool: *const Pool, call: impl FnOnce(&Pool) -> Result<(), Status>) -> Status {
    if pool.is_null() {
        return Status::CTLPOOL_NULL_POINTER;
    }
    // SAFETY: the pointer comes from `Arc::into_raw`, and that reference still counts.
    let pool = unsafe {
        Arc::increment_strong_count(pool);
        Arc::from_raw(pool)
    };
    guarded(move || call(&pool))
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
fn a_panic_becomes_a_status() {
    let status = guarded(|| std::panic::resume_unwind(Box::new(())));
    assert_eq!(status, Status::CTLPOOL_INTERNAL_ERROR);
}
