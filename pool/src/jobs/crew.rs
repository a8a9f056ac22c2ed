//! Keeping one helper in the pool's queue while there is work for it.
//!
//! Whoever adds work does so under a lock, and then calls a helper unless one is on call. A helper goes off
//! call before it looks for work under that lock. So it finds the work, or the adder finds nobody on call.

#![allow(unsafe_code)]

use std::sync::Arc;

use ctlpool_core::Priority;

use crate::runtime::{Refusal, Runtime};
use crate::sync::Ordering::Relaxed;
use crate::sync::{Atomic, Mutex};
use crate::task::{AnyCell, Cell, Cells, Class, Snapshot, Task, push_pruning};

/// Work that helpers run.
pub(super) trait Helped: Send {
    fn crew(&self) -> &Crew;

    /// `allowance` is how many tasks were queued ahead of the helper.
    fn help(&self, allowance: usize);
}

pub(super) struct Crew {
    pub(super) priority: Priority,
    /// Helpers that the pool has accepted, less those that have started or been dropped. It is below 0 for a
    /// moment if a helper starts before its caller has counted it.
    on_call: Atomic<usize>,
}

/// The cells of the helpers that have not ended, with some that have.
#[derive(Default)]
pub(crate) struct Helpers(Mutex<Cells>);

impl Helpers {
    pub(super) fn add(&self, cell: &Arc<AnyCell>) {
        // A finished helper's cell is empty, so its drop runs no user code.
        push_pruning(&mut self.0.lock(), Arc::clone(cell), |cell| {
            !cell.state().is_finished()
        });
    }

    /// The newest.
    pub(crate) fn pop(&self) -> Option<Arc<AnyCell>> {
        self.0.lock().pop_back()
    }
}

/// A helper's closure. It goes off call when it starts or is dropped.
struct Call<H: Helped>(Option<H>);

impl<H: Helped> Call<H> {
    fn answer(&mut self) -> Option<H> {
        (self.0.take()).inspect(|work| _ = work.crew().on_call.fetch_sub(1, Relaxed))
    }
}

impl<H: Helped> Drop for Call<H> {
    fn drop(&mut self) {
        self.answer();
    }
}

impl Crew {
    pub(super) fn new(priority: Priority) -> Self {
        Self {
            priority,
            on_call: Atomic::default(),
        }
    }

    #[inline]
    pub(super) fn is_on_call(&self) -> bool {
        self.on_call.load(Relaxed).cast_signed() > 0
    }

    /// Queues a helper for `work`, whose crew this is. `list` gets its cell first.
    ///
    /// # Safety
    ///
    /// What `work` borrows lasts until that cell has finished.
    pub(super) unsafe fn call(
        &self,
        runtime: &Runtime,
        work: impl Helped,
        list: impl FnOnce(&Arc<AnyCell>),
    ) -> Result<(), Refusal> {
        let (mut call, allowance) = (Call(Some(work)), runtime.queue.tasks_hint());
        let help = move || {
            call.answer()
                .into_iter()
                .for_each(|work| work.help(allowance))
        };
        // SAFETY: the caller answers for the borrows, and the cell has no handle.
        let cell: Arc<AnyCell> =
            unsafe { Cell::borrowing::<Self>(help, Snapshot::new(Class::Helper).detached()) };
        list(&cell);
        let offered = runtime.offer_helper(Task::tracked(Arc::clone(&cell)), self.priority);
        // Only now, so that nobody relies on a helper that the pool then refuses.
        self.on_call.fetch_add(1, Relaxed);
        cell.wake_joiners();
        offered
    }

    /// Whether a helper ends its turn, between two jobs, for the tasks in the queue. One that has waited
    /// behind many tasks may first run as many jobs, unless a task is more urgent.
    #[inline]
    pub(super) fn gives_way(&self, runtime: &Runtime, allowance: &mut usize) -> bool {
        *allowance = allowance.saturating_sub(1);
        let queue = &runtime.queue;
        queue.tasks_hint() > 0 && (*allowance == 0 || queue.has_above(self.priority))
    }
}
