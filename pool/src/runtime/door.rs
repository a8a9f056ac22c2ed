//! What a checker may see and drive of a pool, besides its public surface.

use std::sync::Arc;

use ctlpool_core::{BlockingHost, Sizes, Start};

use super::Runtime;
use super::host::PoolHost;
use crate::queue::WorkerState;
use crate::sync::checker::{self, Note, Probe};
use crate::task::Task;

pub(super) fn introduce(runtime: &Arc<Runtime>) {
    let Some(checker) = checker::installed() else {
        return;
    };
    let weak = Arc::downgrade(runtime);
    let probe: Probe = Arc::new(move || {
        let runtime = weak.upgrade()?;
        let load = runtime.loader();
        Some((runtime.queue.census(&load), load().1))
    });
    checker.note(Note::Built {
        pool: runtime.id,
        name: &runtime.name,
        probe: &probe,
    });
}

/// The pool's own host of the core's effects, for the embedders' kit and for models of the queue.
pub struct BareHost<'a>(PoolHost<'a>);

impl<'a> BareHost<'a> {
    pub(crate) fn new(runtime: &'a Arc<Runtime>, is_worker: bool) -> Self {
        if !is_worker {
            return Self(PoolHost::new(runtime));
        }
        runtime.queue.count_busy(&mut WorkerState::default());
        Self(PoolHost::of_worker(runtime, Start::WithTask, None))
    }

    /// The effects.
    pub fn effects(&mut self) -> &mut dyn BlockingHost {
        &mut self.0
    }

    /// Makes `task` the submitted task.
    pub fn submit(&mut self, task: impl FnOnce() + Send + 'static) {
        self.0.submitted = Some(Task::plain(task));
    }

    /// Takes the task that a push or a spawn has left over.
    pub fn take_submitted(&mut self) -> Option<Task> {
        self.0.submitted.take()
    }

    /// Takes what a drain has removed.
    pub fn take_drained(&mut self) -> Vec<Task> {
        std::mem::take(&mut self.0.drained)
    }

    /// Uncounts this thread in the queue, as the return of its permit would. For a host that stops
    /// where a machine would go on.
    pub fn leave(&mut self) {
        self.0.return_permit(false, || true);
    }
}

impl Runtime {
    /// Stores sizes without running the core's `Resize`.
    pub(crate) fn store_sizes(&self, sizes: Sizes) {
        let stored = self.control.change(|limits| {
            (limits.core, limits.max) = (sizes.core() as usize, sizes.max() as usize);
            (limits.core_timeout, limits.finishing) = (sizes.core_timeout(), sizes.is_finishing());
        });
        stored.expect("the pool's keep-alive suits the sizes");
    }
}

impl std::fmt::Debug for BareHost<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("BareHost").finish_non_exhaustive()
    }
}
