//! What a library owes to a POSIX process: its signals, cancellation, `fork` and `dlclose`.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{mem::MaybeUninit, ptr};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// How many forks lie between the process that made the first pool and this one. Unlike `getpid`, this
/// is no system call.
pub(crate) fn forks() -> u32 {
    FORKS.load(Relaxed)
}

/// Call it before making a pool.
pub(crate) fn prepare() {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: `in_child` is async-signal-safe, and stays loaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        stay_loaded(in_child as *const c_void);
    });
}

/// Keeps `dlclose` from unmapping the object that holds `code`, which may be a plugin that links this
/// library statically. Rust's std leaves a key destructor with each thread that has waited in a call.
fn stay_loaded(code: *const c_void) {
    let mut object = MaybeUninit::uninit();
    // SAFETY: a `dladdr` that succeeds has filled `object`, whose name lasts while it is loaded.
    unsafe {
        if libc::dladdr(code, object.as_mut_ptr()) != 0 {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            if libc::dlopen(object.assume_init().dli_fname, flags).is_null() {
                // The object is the program itself. The caller must not find this error.
                libc::dlerror();
            }
        }
    }
}

/// Calls `body` with no cancellation point in it. A cancellation would unwind through Rust's frames.
#[inline]
pub(crate) fn without_cancellation<R>(body: impl FnOnce() -> R) -> R {
    unsafe extern "C" {
        fn pthread_setcancelstate(state: c_int, old_state: *mut c_int) -> c_int;
    }
    const DISABLE: c_int = if cfg!(target_vendor = "apple") { 0 } else { 1 };
    let mut state = DISABLE;
    // SAFETY: the pointer is valid.
    unsafe { pthread_setcancelstate(DISABLE, &raw mut state) };
    let result = body();
    // SAFETY: the pointer is valid.
    unsafe { pthread_setcancelstate(state, &raw mut state) };
    result
}

/// Calls `spawn` with asynchronous signals blocked, so that a new thread has them blocked from its
/// first instruction. Signals that a thread raises by its own action stay as they are.
pub(crate) fn without_signals<R>(spawn: impl FnOnce() -> R) -> R {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPIPE, SIGSEGV, SIGSYS, SIGTRAP, SIGXFSZ};
    let (mut blocked, mut old) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises `blocked`, and `pthread_sigmask` initialises `old`.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for signal in [
            SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPIPE, SIGSEGV, SIGSYS, SIGTRAP, SIGXFSZ,
        ] {
            libc::sigdelset(blocked.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), old.as_mut_ptr());
    }
    let result = spawn();
    // SAFETY: `old` is initialised.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, old.as_ptr(), ptr::null_mut()) };
    result
}
