//! Under `cargo ctlpool test`, which sets `cfg(ctlpool)`, the command's runtime runs the searches.
//!
//! It sees std's own types, so this crate's behave as they do outside a simulation.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use ctlpool::checker::{BYSTANDER, Bystander};
use ctlpool_engine::{Failure, Report, Settings};

type Start = extern "C" fn(*const c_void) -> *mut c_void;

unsafe extern "C" {
    fn ctlpool_search(
        request: *const u8,
        size: &mut usize,
        start: Start,
        program: *const c_void,
        stack_size: usize,
    ) -> *const u8;
    fn ctlpool_fail(message: *const u8, size: usize);
    fn ctlpool_note(text: *const u8, size: usize);
    pub(crate) safe fn ctlpool_is_simulated() -> bool;
    pub(crate) safe fn ctlpool_choose(count: usize) -> usize;
    pub(crate) safe fn ctlpool_settle();
    pub(crate) safe fn ctlpool_advance(nanoseconds: u64);
    pub(crate) safe fn ctlpool_preempt(after_steps: usize, nanoseconds: u64);
    pub(crate) safe fn ctlpool_stop() -> !;
    safe fn ctlpool_refuses_thread() -> bool;
    safe fn ctlpool_thread_begins();
    safe fn ctlpool_thread_panics();
}

/// Returns `None` if the command has built this program but does not run it.
pub(crate) fn search(
    settings: &Settings,
    stack_size: usize,
    program: &(dyn Fn() + Sync),
) -> Option<Result<Report, Failure>> {
    extern "C" fn start(program: *const c_void) -> *mut c_void {
        // SAFETY: it is the reference below, whose frame each execution's process keeps.
        let program = unsafe { *program.cast::<&(dyn Fn() + Sync)>() };
        if let Err(payload) = catch_unwind(AssertUnwindSafe(program)) {
            fail(&*payload);
        }
        std::ptr::null_mut()
    }
    BYSTANDER.get_or_init(|| Bystander {
        refuses_thread: || ctlpool_refuses_thread(),
        panic_lost: fail,
    });
    let request = postcard::to_stdvec(&(env!("CARGO_PKG_VERSION"), settings)).ok()?;
    let mut size = request.len();
    // SAFETY: the request has that size. Unless the answer is null, it has the new one.
    let answer = unsafe {
        let answer = ctlpool_search(
            request.as_ptr(),
            &mut size,
            start,
            (&raw const program).cast(),
            stack_size,
        );
        (!answer.is_null()).then(|| std::slice::from_raw_parts(answer, size))?
    };
    Some(postcard::from_bytes(answer).expect("cargo-ctlpool is of ctlpool-sim's version"))
}

fn fail(payload: &(dyn Any + Send)) {
    let message = crate::runtime::panics::message(payload);
    if ctlpool_is_simulated() {
        // SAFETY: the pointer and the size are a string's.
        unsafe { ctlpool_fail(message.as_ptr(), message.len()) };
    }
}

pub(crate) fn note(text: &str) {
    // SAFETY: the pointer and the size are a string's.
    unsafe { ctlpool_note(text.as_ptr(), text.len()) };
}

pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Holds a thread to the simulator's rules: it must end, and its panic must be received.
pub(crate) fn watched<T>(body: impl FnOnce() -> T) -> impl FnOnce() -> T {
    || {
        ctlpool_thread_begins();
        catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
            ctlpool_thread_panics();
            std::panic::resume_unwind(payload)
        })
    }
}
