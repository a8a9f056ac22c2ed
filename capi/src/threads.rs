//! A pool's threads, kept so that none outlives `ctlpool_destroy`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle, ThreadId};
use std::{io, mem};

use ctlpool_embed::Worker;

/// Rust's default, without its dependence on the environment.
const DEFAULT_STACK_SIZE: usize = 2 << 20;

#[derive(Debug)]
pub(crate) struct Threads {
    stack_size: usize,
    handles: Mutex<Handles>,
}

#[derive(Debug, Default)]
struct Handles {
    working: HashMap<ThreadId, JoinHandle<()>>,
    /// Each thread that leaves joins the one that left before it, so handles do not pile up.
    left_last: Option<JoinHandle<()>>,
}

impl Threads {
    pub fn new(stack_size: usize) -> Self {
        Self {
            stack_size: match stack_size {
                0 => DEFAULT_STACK_SIZE,
                // std rounds the size up to whole pages, which must not overflow.
                1.. => stack_size.min(isize::MAX.unsigned_abs()),
            },
            handles: Mutex::default(),
        }
    }

    pub fn spawn(self: &Arc<Self>, worker: Worker) -> io::Result<()> {
        let threads = Arc::clone(self);
        // The lock is held across the start, so the handle is there before the thread can leave.
        let mut handles = self.handles();
        let handle = thread::Builder::new()
            .name("ctlpool".into())
            .stack_size(self.stack_size)
            .spawn(move || {
                worker.run();
                threads.leave();
            })?;
        handles.working.insert(handle.thread().id(), handle);
        Ok(())
    }

    /// Waits for the end of every thread. The pool must have terminated, so that none can start.
    pub fn join(&self) {
        let Handles { working, left_last } = mem::take(&mut *self.handles());
        working.into_values().chain(left_last).for_each(join);
    }

    fn leave(&self) {
        let mut handles = self.handles();
        let own = handles.working.remove(&thread::current().id());
        let earlier = mem::replace(&mut handles.left_last, own);
        drop(handles);
        earlier.into_iter().for_each(join);
    }

    fn handles(&self) -> MutexGuard<'_, Handles> {
        self.handles.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A thread that has panicked has ended too, and has printed why.
fn join(thread: JoinHandle<()>) {
    drop(thread.join());
}
