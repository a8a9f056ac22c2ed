//! A worker's life on its thread.

use ctlpool_core::{LetGo, Start};

use super::host::PoolHost;
use super::{Runtime, Worker, hot_path};
use crate::sync::tell;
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
        tell!(note(Note::Works(runtime.id)));
        context::gain_permit(runtime.id);
        let work = || context::within(Frame::Worker(runtime), || self.work(first_task));
        let life = || runtime.record_worker(self.name(), work);
        if runtime.settings.hooks.around_worker.is_none() {
            return life();
        }
        // The pool ends only once the wrapper has returned.
        runtime.queue.hold();
        runtime.in_wrapper(life);
        runtime.drive(LetGo::Hold);
    }

    fn work(&self, mut first_task: Option<Task>) {
        let runtime = &*self.runtime;
        runtime.run_hook(&runtime.settings.hooks.on_thread_start);
        let start = first_task.as_ref().map_or(Start::Idle, |_| Start::WithTask);
        first_task.iter_mut().for_each(|task| self.trade(task));
        hot_path::run_worker(start, &mut PoolHost::of_worker(runtime, start, first_task));
    }

    /// Replaces `task` with a more urgent one, whose place in the queue it takes.
    fn trade(&self, task: &mut Task) {
        let (cell, class) = (task.cell().cloned(), task.class());
        if self.runtime.queue.lock().trade(task, self.priority) {
            self.runtime.observe_queue(class, 1);
            self.runtime.observe_queue(task.class(), -1);
            cell.inspect(|cell| cell.wake_waiters());
        }
    }
}

impl Runtime {
    /// Runs `life` in `around_worker`, or afterwards if that does not call it.
    pub(super) fn in_wrapper(&self, life: impl FnOnce()) {
        let mut life = Some(life);
        let mut live = || life.take().into_iter().for_each(|life| life());
        if let Some(wrapper) = &self.settings.hooks.around_worker {
            self.call_out(|| wrapper(Box::new(&mut live)));
        }
        live();
    }
}
