//! The pools, each with its default queue and a fixed number of threads. A task is a function and a
//! pointer, as in C, which the Rust pools box.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::{env, ptr};

use ctlpool_capi as capi;
use ctlpool_embed::{Config, Sizes, Std};

pub type Function = extern "C" fn(*mut c_void);

pub trait Pool: Sync {
    fn new(workers: u32) -> Self;

    fn execute(&self, function: Function, argument: usize);

    /// Waits for every task. False if the pool has no such call.
    fn wait_idle(&self) -> bool;

    /// What a submitter owes the pool after a round of tasks.
    fn settle(&self) {}
}

pub type Ready = ctlpool_embed::Pool<Box<dyn FnOnce() + Send>, Std>;

impl Pool for Ready {
    fn new(workers: u32) -> Self {
        Self::new(
            Std::new(),
            Config::elastic(Sizes::new(workers, workers).unwrap()),
        )
    }

    fn execute(&self, function: Function, argument: usize) {
        self.execute(Box::new(move || function(argument as _)))
            .unwrap();
    }

    fn wait_idle(&self) -> bool {
        self.wait_idle(None)
    }
}

impl Pool for threadpool::ThreadPool {
    fn new(workers: u32) -> Self {
        Self::new(workers as usize)
    }

    fn execute(&self, function: Function, argument: usize) {
        self.execute(move || function(argument as _));
    }

    fn wait_idle(&self) -> bool {
        self.join();
        true
    }
}

pub struct C(usize);

impl Pool for C {
    fn new(workers: u32) -> Self {
        let (mut config, mut pool) = (capi::ctlpool_config_default(), ptr::null_mut());
        (config.core_threads, config.max_threads) = (workers as usize, workers as usize);
        // SAFETY: both pointers are valid.
        let status = unsafe { capi::ctlpool_create(&config, &mut pool) };
        assert_eq!(status, capi::Status::CTLPOOL_OK);
        Self(pool as usize)
    }

    fn execute(&self, function: Function, argument: usize) {
        // SAFETY: the pool is never destroyed.
        let status =
            unsafe { capi::ctlpool_execute(self.0 as _, Some(function), argument as _, None) };
        assert_eq!(status, capi::Status::CTLPOOL_OK);
    }

    fn wait_idle(&self) -> bool {
        // SAFETY: the pool is never destroyed.
        unsafe {
            capi::ctlpool_wait_idle(self.0 as _, capi::CTLPOOL_FOREVER) == capi::Status::CTLPOOL_OK
        }
    }
}

#[link(name = "glib-2.0")]
unsafe extern "C" {
    fn g_thread_pool_new(
        run: extern "C" fn(*mut c_void, *mut c_void),
        data: *mut c_void,
        threads: c_int,
        exclusive: c_int,
        error: *mut c_void,
    ) -> *mut c_void;
    fn g_thread_pool_push(pool: *mut c_void, task: *mut c_void, error: *mut c_void) -> c_int;
}

/// GLib queues one pointer, so a task's two words are boxed.
pub struct GLib(usize);

impl Pool for GLib {
    fn new(workers: u32) -> Self {
        extern "C" fn run(task: *mut c_void, _: *mut c_void) {
            // SAFETY: `execute` passed this box.
            let (function, argument) = *unsafe { Box::<(Function, usize)>::from_raw(task.cast()) };
            function(argument as _);
        }
        let null = ptr::null_mut();
        // SAFETY: both pointers may be null.
        Self(unsafe { g_thread_pool_new(run, null, workers as c_int, 1, null) } as usize)
    }

    fn execute(&self, function: Function, argument: usize) {
        let task = Box::into_raw(Box::new((function, argument)));
        // SAFETY: the pool is never freed.
        assert!(unsafe { g_thread_pool_push(self.0 as _, task.cast(), ptr::null_mut()) } != 0);
    }

    fn wait_idle(&self) -> bool {
        false
    }
}

#[link(name = "uv")]
unsafe extern "C" {
    safe fn uv_loop_new() -> *mut c_void;
    safe fn uv_req_size(kind: c_int) -> usize;
    fn uv_queue_work(
        event_loop: *mut c_void,
        request: *mut Request,
        work: extern "C" fn(*mut Request),
        after: *const c_void,
    ) -> c_int;
    fn uv_run(event_loop: *mut c_void, mode: c_int) -> c_int;
}

#[repr(C)]
struct Request {
    uv_work_t: [usize; 16],
    function: Function,
    argument: usize,
}

thread_local! {
    static EVENT_LOOP: *mut c_void = uv_loop_new();
    /// Reused from round to round, so libuv pays for no allocation. It never grows, so none moves.
    static REQUESTS: RefCell<Vec<Request>> = RefCell::new(Vec::with_capacity(1 << 18));
}

/// One pool for the process, and an event loop for each submitter.
pub struct Libuv;

impl Pool for Libuv {
    fn new(workers: u32) -> Self {
        const UV_WORK: c_int = 7;
        assert!(uv_req_size(UV_WORK) <= size_of::<[usize; 16]>());
        // SAFETY: the process has one thread so far.
        unsafe { env::set_var("UV_THREADPOOL_SIZE", workers.to_string()) };
        Self
    }

    fn execute(&self, function: Function, argument: usize) {
        extern "C" fn work(request: *mut Request) {
            // SAFETY: the request lasts until `settle`, and libuv leaves these two fields alone.
            unsafe { ((*request).function)((*request).argument as _) };
        }
        REQUESTS.with_borrow_mut(|requests| {
            let index = requests.len();
            assert!(index < requests.capacity());
            requests.push(Request {
                uv_work_t: [0; 16],
                function,
                argument,
            });
            let request = requests.as_mut_ptr().wrapping_add(index);
            // SAFETY: the loop is this thread's, and the request stays in place until `settle`.
            let status =
                EVENT_LOOP.with(|&it| unsafe { uv_queue_work(it, request, work, ptr::null()) });
            assert_eq!(status, 0);
        });
    }

    fn settle(&self) {
        // SAFETY: the loop is this thread's. Mode 0 returns once no request is left.
        EVENT_LOOP.with(|&it| unsafe { uv_run(it, 0) });
        REQUESTS.with_borrow_mut(Vec::clear);
    }

    fn wait_idle(&self) -> bool {
        self.settle();
        true
    }
}
