//! A task from C.

use std::ffi::c_void;

use ctlpool_embed::Task;

use crate::types::Callback;

/// Calls `run` if it is run, and `discard` if it is dropped.
pub(crate) struct Job {
    run: Callback,
    argument: *mut c_void,
    discard: Callback,
}

// SAFETY: `new` requires that both functions accept the argument on any thread.
unsafe impl Send for Job {}

impl Job {
    /// # Safety
    ///
    /// Either function may be called once with `argument`, on any thread, and it returns.
    pub unsafe fn new(run: Callback, argument: *mut c_void, discard: Callback) -> Self {
        Self {
            run,
            argument,
            discard,
        }
    }

    fn call(&self, callback: Callback) {
        if let Some(callback) = callback {
            // SAFETY: `new` allows one call, and `run` and `drop` make one between them.
            unsafe { callback(self.argument) };
        }
    }
}

impl Task for Job {
    fn run(mut self) {
        self.discard = None;
        self.call(self.run);
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.call(self.discard);
    }
}
