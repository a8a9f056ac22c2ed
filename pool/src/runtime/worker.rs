//! A worker's life on its thread.

use ctlpool_core::{LetGo, Priority, Start};

use super::host::PoolHost;
use super::launch::{FirstTask, Worker};
use super::{Runtime, hot_path};
use crate::sync::note;
use crate::task::Task;
use crate::task::context::{self, Frame};

impl Worker {
    /// Runs tasks until the pool no longer needs this worker. If the spawner has reported a
    /// failure, it returns at once.
    pub fn run(self) {
        let Some(first_task) = self.claim() else {
            return;
        };
        let runtime = &*self.runtime;
        note::works(runtime.id);
        context::gain_permit(runtime.id);
        let life = || runtime.record_worker(self.name(), || work(runtime, first_task));
        if runtime.hooks.around_worker.is_none() {
            return life();
        }
        // The pool ends only once the wrapper has returned.
        runtime.queue.hold();
        runtime.in_wrapper(life);
        PoolHost::new(runtime).drive(LetGo::Hold);
    }
}

impl Runtime {
    /// Runs `life` in `around_worker`, or afterwards if that does not call it.
    pub(super) fn in_wrapper(&self, life: impl FnOnce()) {
        let mut life = Some(life);
        let mut live = || life.take().into_iter().for_each(|life| life());
        if let Some(wrapper) = &self.hooks.around_worker {
            self.call_out(|| wrapper(Box::new(&mut live)));
        }
        live();
    }
}

fn work(runtime: &Runtime, first_task: FirstTask) {
    context::within(Frame::Worker(runtime), || {
        runtime.run_hook(&runtime.hooks.on_thread_start);
        let start = if first_task.is_some() {
            Start::WithTask
        } else {
            Start::Idle
        };
        let first_task =
            first_task.map(|(task, priority)| trade_first_task(runtime, task, priority));
        hot_path::run_worker(start, &mut PoolHost::of_worker(runtime, start, first_task));
    });
}

/// Returns `task`, or a more urgent one whose place in the queue it has taken.
fn trade_first_task(runtime: &Runtime, mut task: Task, priority: Priority) -> Task {
    let (cell, class) = (task.cell().cloned(), task.class());
    if runtime.queue.trade(&mut task, priority) {
        runtime.observe_queue(|| class, 1);
        runtime.observe_queue(|| task.class(), -1);
        cell.inspect(|cell| cell.wake_joiners());
    }
    task
}
