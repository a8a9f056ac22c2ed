//! A group in its pool's list, through which the stats and a shutdown reach its jobs.

#![allow(unsafe_code)]

use std::mem;
use std::sync::Arc;

use super::backlog::Entry;
use super::{Borrows, Group, Work};
use crate::runtime::OpenGroup;
use crate::sync::{Wake, Wakeups};
use crate::task::{Closure, Name, Task};

/// Jobs that a stopped pool has taken out of their group. Dropping them abandons them.
struct Stopped<W: Work>(Arc<Group<W>>, Vec<Entry<W>>);

// SAFETY: as for `Group`.
unsafe impl<W: Work> Send for Stopped<W> {}

impl<W: Work> Stopped<W> {
    fn run(mut self) {
        let is_wanted = !self.0.signal.is_raised() && !self.0.state.lock().is_closed;
        if let Some(job) = self.1.pop_if(|_| is_wanted) {
            self.0.run_one(job, false);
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
        state.backlog.recall_all();
        if !self.runtime.control.seen().is_running() {
            wakeups.add(state.submitters.values().cloned().map(Wake::Thread));
        }
        self.settle(&mut state, wakeups);
        let accepted = self.limit(&state).saturating_add(state.overflow);
        (state.backlog.len().min(accepted), state.submitters.len())
    }

    fn next_job(&self) -> Option<Name> {
        Some(self.work.name(&self.state.lock().backlog.jobs.front()?.1))
    }

    fn stop(&self, tasks: &mut Vec<Task>, wakeups: &mut Wakeups) -> usize {
        let mut state = self.state.lock();
        let jobs = state.backlog.drain().into_iter();
        // A submitter that still waits for room takes its job back.
        let (waiting, jobs): (Vec<_>, _) =
            jobs.partition(|job| state.submitters.contains_key(&job.0));
        waiting.into_iter().for_each(|job| state.backlog.add(job));
        let count = jobs.len();
        state.running += count;
        self.settle(&mut state, wakeups);
        if matches!(self.borrows, Borrows::Nothing) {
            tasks.extend(jobs.into_iter().map(|job| {
                let stopped = Stopped(self.to_arc(), vec![job]);
                // SAFETY: nothing in the group borrows.
                Task::plain(unsafe { Closure::borrowing::<W::Job, _>(|| stopped.run()) })
            }));
        } else if count > 0 {
            let stopped = Stopped(self.to_arc(), jobs);
            // SAFETY: it has only the group and its jobs. As a helper, it is dropped and not handed back.
            tasks.push(unsafe { self.new_helper(|| drop(stopped)) }.task());
        }
        count
    }
}
