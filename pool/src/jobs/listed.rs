//! A group in its pool's list, through which the stats and a shutdown reach its jobs.

#![allow(unsafe_code)]

use std::mem;
use std::sync::Arc;

use super::group::Group;
use super::work::Work;
use crate::runtime::OpenGroup;
use crate::sync::Ordering::Relaxed;
use crate::sync::wait::{Wake, Wakeups};
use crate::task::{AnyCell, Cell, Class, Closure, Name, Snapshot, Task};

impl<W: Work> Group<W> {
    #[cold]
    pub(super) fn enlist(self: &Arc<Self>) {
        let group: Arc<dyn OpenGroup + '_> = Arc::<Self>::clone(self);
        // SAFETY: this changes only a lifetime. `close` removes the group from the list. If the group is
        // leaked instead, its backlog is empty by the end of its borrows, and the pool then reads only counts.
        let key = self
            .runtime
            .groups
            .add(unsafe { mem::transmute::<Arc<dyn OpenGroup + '_>, Arc<dyn OpenGroup>>(group) });
        // Several threads may add the first job. The newest entry stays.
        let former = self.key.fetch_max(key, Relaxed);
        if former != 0 {
            self.runtime.groups.remove(former.min(key));
        }
    }
}

/// Jobs that a stopped pool has taken out of their group. Dropping them abandons them.
struct Stopped<W: Work>(Arc<Group<W>>, Vec<(u64, W::Job)>);

// SAFETY: as for `Group`.
unsafe impl<W: Work> Send for Stopped<W> {}

impl<W: Work> Stopped<W> {
    fn run(mut self) {
        if let Some(job) = self
            .1
            .pop_if(|_| !self.0.signal.is_raised() && !self.0.state.lock().is_closed)
        {
            self.0.run_handed_back(job);
        }
    }
}

impl<W: Work> Drop for Stopped<W> {
    fn drop(&mut self) {
        self.0.abandon(mem::take(&mut self.1), false);
    }
}

impl<W: Work> OpenGroup for Group<W> {
    fn report(&self, wakeups: &mut Wakeups) -> (usize, usize) {
        let mut state = self.state.lock();
        let waiting = state.backlog.collect() + state.backlog.len();
        if !self.runtime.seen().is_running() {
            (state.submitters.values())
                .for_each(|submitter| wakeups.add(Some(Wake::Thread(submitter.clone()))));
        }
        self.settle(&mut state, wakeups);
        (
            waiting.min(self.limit(&state).saturating_add(state.overflow)),
            state.submitters.len(),
        )
    }

    fn next_job(&self) -> Option<Name> {
        let state = self.state.lock();
        state
            .backlog
            .lists
            .jobs
            .front()
            .map(|(_, job)| self.work.name(job))
    }

    fn stop(self: Arc<Self>, tasks: &mut Vec<Task>, wakeups: &mut Wakeups) -> usize {
        let mut state = self.state.lock();
        let mut jobs = state.backlog.drain();
        // A submitter that still waits for room takes its job back.
        for (number, job) in jobs
            .extract_if(.., |(number, _)| state.submitters.contains_key(number))
            .collect::<Vec<_>>()
        {
            state.backlog.add(number, job);
        }
        let count = jobs.len();
        state.running += count;
        self.settle(&mut state, wakeups);
        if self.is_scoped && count > 0 {
            // As a helper, it is never handed back, and the scope waits for it.
            let stopped = Stopped(Arc::clone(&self), jobs);
            // SAFETY: it is listed, so by the contract of `open` the borrows outlast it.
            let cell: Arc<AnyCell> = unsafe {
                Cell::borrowing::<Self>(|| drop(stopped), Snapshot::new(Class::Helper).detached())
            };
            self.list_helper(&cell);
            tasks.push(Task::tracked(cell));
        } else {
            tasks.extend(jobs.into_iter().map(|job| {
                let stopped = Stopped(Arc::clone(&self), vec![job]);
                // SAFETY: the group is not scoped, so nothing in it borrows.
                Task::of_closure(unsafe { Closure::borrowing::<W::Job, _>(|| stopped.run()) })
            }));
        }
        count
    }
}
