//! What a checker may see and drive of a pool, besides its public surface.

use std::any::Any;
use std::sync::Arc;

use ctlpool_core::{BlockingHost, Ctl, Sizes, Start};

use super::Runtime;
use super::host::PoolHost;
use crate::control::Limits;
use crate::queue::WorkerState;
use crate::sync::checker::{self, Note, Probe};
use crate::task::{Class, Closure, Task, TaskHandle};

pub(super) fn introduce(runtime: &Arc<Runtime>) {
    let Some(checker) = checker::installed() else {
        return;
    };
    let weak = Arc::downgrade(runtime);
    let probe: &Probe = &(Arc::new(move || Some(weak.upgrade()?.queue.lock().census())) as _);
    let (pool, name) = (runtime.id, &runtime.name);
    checker.note(Note::Built { pool, name, probe });
}

/// The pool's own host of the core's effects, for the embedders' kit and for models of the queue.
#[allow(missing_debug_implementations, reason = "it is not stable API")]
pub struct BareHost<'a> {
    host: PoolHost<'a>,
    runtime: &'a Arc<Runtime>,
}

impl<'a> BareHost<'a> {
    pub(crate) fn new(runtime: &'a Arc<Runtime>, is_worker: bool) -> Self {
        let host = if is_worker {
            runtime.queue.count_busy(&mut WorkerState::default());
            PoolHost::of_worker(runtime, Start::WithTask, None)
        } else {
            PoolHost::new(runtime)
        };
        Self { host, runtime }
    }

    /// The effects.
    pub fn effects(&mut self) -> &mut dyn BlockingHost {
        &mut self.host
    }

    /// Makes `task` the submitted task.
    pub fn submit(&mut self, task: impl FnOnce() + Send + 'static) {
        self.host.submitted = Some(Task::plain(Closure::new::<Self>(task)));
    }

    /// Tries the usual push of the submitted task, and says whether that queued it.
    pub fn push_at_once(&mut self) -> bool {
        (self.runtime.queue).push_at_once(&mut self.host.submitted, self.host.priority)
    }

    /// Takes the task that a push or a spawn has left over.
    pub fn take_submitted(&mut self) -> Option<Task> {
        self.host.submitted.take()
    }

    /// Takes what a drain has removed.
    pub fn take_drained(&mut self) -> Vec<Task> {
        std::mem::take(&mut self.host.drained)
    }

    /// Uncounts this thread in the queue, as the return of its permit would. For a host that stops
    /// where a machine would go on.
    pub fn leave(&mut self) {
        self.host.return_permit(false, || true);
    }

    /// Whether an announcement or a take has given it a task to run.
    pub fn has_task(&self) -> bool {
        self.host.current.is_some()
    }

    /// Stores the word, and does nothing that would follow from the change.
    pub fn store_ctl(&self, new: Ctl) {
        let control = &self.runtime.control;
        while !control.compare_exchange(control.ctl(), new) {}
    }

    /// A task of this pool that nobody has submitted yet, and its handle.
    pub fn loose_task<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> (Task, TaskHandle<T>) {
        let handle = TaskHandle::new::<Task>(task, Class::Ordinary, self.runtime.this.clone());
        (handle.tracked().task(), handle)
    }

    /// Counts as many passes of the first waiter as it takes to have a slot reserved for it.
    pub fn make_first_waiter_due(&self) {
        self.runtime.queue.make_first_waiter_due();
    }

    /// Keeps a task's cell alive, as a scope does.
    pub fn cell_of<T>(handle: &TaskHandle<T>) -> Box<dyn Any> {
        Box::new(Arc::clone(&handle.tracked().cell))
    }
}

impl Runtime {
    /// Stores sizes without running the core's `Resize`.
    pub(crate) fn store_sizes(&self, sizes: Sizes) {
        let change = |limits: &mut Limits| {
            (limits.core, limits.max) = (sizes.core() as usize, sizes.max() as usize);
            (limits.core_timeout, limits.finishing) = (sizes.core_timeout(), sizes.is_finishing());
        };
        (self.control.change(change, drop)).expect("the pool's keep-alive suits the sizes");
    }
}
