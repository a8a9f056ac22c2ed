//! A pool's threads, kept so that none outlives `ctlpool_destroy`.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle, ThreadId};
use std::{io, mem, ptr};

use ctlpool_embed::Worker;

use crate::system;
use crate::types::{Callback, Config};

/// Rust's default, without its dependence on the environment.
const DEFAULT_STACK_SIZE: usize = 2 << 20;

thread_local! {
    /// The threads that this one belongs to. It has no destructor, so those of pthread keys can read it.
    static OWNER: Cell<*const Threads> = const { Cell::new(ptr::null()) };
}

#[derive(Debug)]
pub(crate) struct Threads {
    name: String,
    stack_size: usize,
    hooks: Hooks,
    refusals: AtomicUsize,
    handles: Mutex<Handles>,
}

#[derive(Debug)]
struct Hooks {
    on_start: Callback,
    on_stop: Callback,
    argument: *mut c_void,
}

// SAFETY: `Threads::new` requires that both hooks accept the argument on any thread, at any time.
unsafe impl Send for Hooks {}
// SAFETY: as above.
unsafe impl Sync for Hooks {}

impl Hooks {
    fn call(&self, hook: Callback) {
        if let Some(hook) = hook {
            // SAFETY: as above.
            unsafe { hook(self.argument) };
        }
    }
}

#[derive(Debug, Default)]
struct Handles {
    working: HashMap<ThreadId, JoinHandle<()>>,
    /// Threads that have left the pool, and that nobody is joining yet.
    left: Vec<JoinHandle<()>>,
}

impl Threads {
    /// # Safety
    ///
    /// The name is null or a C string. Both hooks may be called with their argument on any thread, and
    /// they return.
    pub unsafe fn new(config: &Config) -> Self {
        let name = match config.thread_name.is_null() {
            true => c"ctlpool",
            // SAFETY: the caller promises it.
            false => unsafe { CStr::from_ptr(config.thread_name) },
        };
        Self {
            name: name.to_string_lossy().into_owned(),
            stack_size: match config.stack_size {
                0 => DEFAULT_STACK_SIZE,
                // std rounds the size up to whole pages, which must not overflow.
                size => size.min(isize::MAX.unsigned_abs()),
            },
            hooks: Hooks {
                on_start: config.on_thread_start,
                on_stop: config.on_thread_stop,
                argument: config.hook_argument,
            },
            refusals: AtomicUsize::new(0),
            handles: Mutex::default(),
        }
    }

    pub fn spawn(self: &Arc<Self>, worker: Worker) -> io::Result<()> {
        let threads = Arc::clone(self);
        let main = move || {
            OWNER.set(Arc::as_ptr(&threads));
            threads.hooks.call(threads.hooks.on_start);
            worker.run();
            threads.hooks.call(threads.hooks.on_stop);
            threads.leave();
        };
        let builder = thread::Builder::new()
            .name(self.name.clone())
            .stack_size(self.stack_size);
        // The lock is held across the start, so the handle is there before the thread can leave.
        let mut handles = self.handles();
        let handle = system::without_signals(|| builder.spawn(main))
            .inspect_err(|_| _ = self.refusals.fetch_add(1, Relaxed))?;
        handles.working.insert(handle.thread().id(), handle);
        Ok(())
    }

    /// How many threads the system has refused.
    pub fn refusals(&self) -> usize {
        self.refusals.load(Relaxed)
    }

    /// Whether the calling thread is one of these: in a task, a hook or a key's destructor.
    pub fn has_current(&self) -> bool {
        ptr::eq(OWNER.get(), self)
    }

    /// Waits for the end of every thread. The pool must have terminated, so that none can start.
    pub fn join(&self) {
        let Handles { working, left } = mem::take(&mut *self.handles());
        working.into_values().chain(left).for_each(join);
    }

    /// Joins the threads that left earlier, so that handles do not pile up. It skips those that are still
    /// here: in a chain of joins threads end one at a time, more slowly than a busy pool can start them.
    fn leave(&self) {
        let mut handles = self.handles();
        let finished = Vec::from_iter(handles.left.extract_if(.., |it| it.is_finished()));
        let own = handles.working.remove(&thread::current().id());
        handles.left.extend(own);
        drop(handles);
        finished.into_iter().for_each(join);
    }

    fn handles(&self) -> MutexGuard<'_, Handles> {
        self.handles.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A thread that has panicked has ended too, and has printed why.
fn join(thread: JoinHandle<()>) {
    drop(thread.join());
}
