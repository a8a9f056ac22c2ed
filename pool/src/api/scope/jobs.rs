//! A scope's jobs, and what has gone wrong with them.

use std::mem;
use std::sync::Arc;

use crate::jobs::{Group, Work};
use crate::sync::Mutex;
use crate::sync::unwind::{self, Payload};
use crate::task::{AnyCell, Cells, JoinError, Name, Outcome, PanicSink, Ran, Task, push_pruning};

#[derive(Default)]
pub(super) struct ScopeJobs {
    /// The first panic that no handle has received. Later ones go to the pool's hook at once.
    panic: Mutex<Option<Payload>>,
    /// The jobs whose handles have yet to report a failure, and whether one without a handle was abandoned.
    failed: Mutex<(Cells, bool)>,
}

fn has_unseen_failure(cell: &AnyCell) -> bool {
    cell.state().has_unjoined_panic() || cell.state().is_cancelled_unnoticed()
}

impl Work for ScopeJobs {
    type Job = Task;
    type Output = ();

    #[inline]
    fn name(&self, job: &Task) -> Name {
        job.name()
    }

    #[inline]
    fn run(group: &Arc<Group<Self>>, job: Task, ran: &mut Ran) -> (Outcome, ()) {
        (
            Task::run_from(&mut Some(job), group, Some(&group.signal), ran),
            (),
        )
    }

    fn abandon(&self, job: Task) {
        let cell = job.cell().cloned();
        unwind::discard(job);
        match cell {
            Some(cell) => self.has_run(&cell),
            None => self.failed.lock().1 = true,
        }
    }

    #[inline]
    fn with_handle(job: &mut Task) -> Option<&mut Task> {
        (job.id() != 0).then_some(job)
    }

    fn has_run(&self, cell: &Arc<AnyCell>) {
        // A cell that this prunes holds no result, so its drop runs no user code.
        if has_unseen_failure(cell) {
            push_pruning(
                &mut self.failed.lock().0,
                Arc::clone(cell),
                has_unseen_failure,
            );
        }
    }
}

impl PanicSink for Arc<Group<ScopeJobs>> {
    fn receive(&self, payload: Payload) {
        unwind::keep_first(&self.work.panic, payload, |later| {
            self.runtime.hooks.on_panic.receive(later)
        });
    }

    fn keep(&self) -> Box<dyn PanicSink> {
        Box::new(Arc::clone(self))
    }
}

impl Group<ScopeJobs> {
    /// The failure that nobody has seen. Only at the scope's end is it certain that no job joins the one that
    /// failed.
    pub(super) fn take_failure(&self) -> Option<JoinError> {
        let (cells, is_one_lost) = mem::take(&mut *self.work.failed.lock());
        // The handles of these were leaked. Each panic's drop gives it to `receive`.
        cells.iter().for_each(|cell| drop(cell.take_panic()));
        let is_one_lost = is_one_lost
            || cells
                .iter()
                .any(|cell| cell.state().is_cancelled_unnoticed());
        let cancelled = (is_one_lost && !self.signal.is_raised()).then_some(JoinError::CANCELLED);
        self.work
            .panic
            .lock()
            .take()
            .map(JoinError::panicked)
            .or(cancelled)
    }
}
