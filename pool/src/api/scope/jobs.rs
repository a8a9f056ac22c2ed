//! A scope's jobs, and what has gone wrong with them.

use std::mem;
use std::sync::Arc;

use crate::jobs::{Group, Work, push_pruning};
use crate::sync::Mutex;
use crate::sync::unwind::{self, Payload, Sink};
use crate::task::{Cell, JoinError, Name, Outcome, Ran, Task};

#[derive(Default)]
pub(super) struct ScopeJobs {
    /// The first panic that no handle has received. Later ones go to the pool's hook at once.
    panic: Mutex<Option<Payload>>,
    /// The jobs whose handles have yet to report a failure, and whether one without a handle was abandoned.
    failed: Mutex<(Vec<Arc<Cell>>, bool)>,
}

fn has_unseen_failure(cell: &Arc<Cell>) -> bool {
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
    fn run(group: &Group<Self>, job: Task, ran: &mut Option<Ran>) -> (Outcome, ()) {
        let (sink, signal) = (|| group.sink(), Some(&group.signal));
        (Task::run_from(&mut Some(job), &sink, signal, ran), ())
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
        job.cell().is_some().then_some(job)
    }

    fn has_run(&self, cell: &Arc<Cell>) {
        // A cell that this prunes holds no result, so its drop runs no user code.
        if has_unseen_failure(cell) {
            let cells = &mut self.failed.lock().0;
            push_pruning(cells, Arc::clone(cell), has_unseen_failure);
        }
    }
}

impl Group<ScopeJobs> {
    /// Where the panics go that no handle or map receives.
    pub(super) fn sink(&self) -> Sink {
        let scope = self.to_arc();
        Arc::new(move |panic| unwind::keep_first(&scope.work.panic, panic, || scope.runtime.sink()))
    }

    /// The failure that nobody has seen. Only at the scope's end is it certain that no job joins the one that
    /// failed.
    pub(super) fn take_failure(&self) -> Option<JoinError> {
        let (cells, mut is_one_lost) = mem::take(&mut *self.work.failed.lock());
        for cell in cells {
            // The handle of such a job was leaked. The panic now goes to the sink.
            if cell.state().has_unjoined_panic() {
                cell.detach();
            }
            is_one_lost |= cell.state().is_cancelled_unnoticed();
        }
        let cancelled = (is_one_lost && !self.signal.is_raised()).then_some(JoinError::CANCELLED);
        let panic = self.work.panic.lock().take();
        panic.map(JoinError::panicked).or(cancelled)
    }
}
