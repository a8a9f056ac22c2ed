//! A scope, a batch or a map: jobs that one owner waits for.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use ctlpool_core::{Elastic, Priority};

use super::backlog::Backlog;
use super::crew::{Crew, Helpers};
use super::waits::Wish;
use super::work::Work;
use crate::runtime::{Refusal, Runtime};
use crate::sync::Ordering::Relaxed;
use crate::sync::wait::{Wake, Wakeups};
use crate::sync::{Atomic, Instant, Mutex, Unparker};
use crate::task::{AnyCell, FirstHolder, Signal, Tracked};

pub(crate) struct Group<W: Work> {
    pub(crate) work: W,
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) signal: Arc<Signal>,
    pub(super) crew: Crew,
    helpers: Helpers,
    /// For a map in a scope, which must outlast these helpers too.
    pub(super) scopes_helpers: Option<Arc<Helpers>>,
    /// Whether the jobs may borrow, and so must not be handed back.
    pub(super) is_scoped: bool,
    /// The group's key in the pool's list, or 0.
    pub(super) key: Atomic<u64>,
    /// 1 if the backlog has outputs, the shares aside. Only a hint.
    pub(super) has_outputs: Atomic<usize>,
    pub(super) state: Mutex<State<W>>,
}

// SAFETY: `open` alone makes a group, and requires that the work is `Send + Sync` and that jobs and outputs
// are `Send`. Those are reached only under locks. The bounds are not here so that `Map` need not have them.
unsafe impl<W: Work> Send for Group<W> {}
// SAFETY: as for `Send`.
unsafe impl<W: Work> Sync for Group<W> {}

pub(super) struct State<W: Work> {
    pub(super) backlog: Backlog<W>,
    /// Jobs that have left the backlog and have not ended. A runner counts as one from job to job.
    pub(super) running: usize,
    /// Submitters whose jobs are in the backlog beyond the bound, by those jobs' numbers.
    pub(super) submitters: BTreeMap<u64, Unparker>,
    /// How many jobs a gridlock has let beyond the bound.
    pub(super) overflow: usize,
    pub(super) elastic: Elastic,
    /// The group's owner, while it waits.
    pub(super) owner: Option<(Unparker, Wish)>,
    /// How many jobs a runner takes into its share.
    pub(super) stride: usize,
    /// When a helper last took a job. `None` if one has been called since.
    pub(super) helped_at: Option<Instant>,
    pub(super) is_closed: bool,
}

impl<W: Work> Group<W> {
    /// A group inside the running task. From `deadline` on it counts as cancelled.
    ///
    /// # Safety
    ///
    /// Unless it `is_scoped`, `W` borrows nothing. Otherwise what it borrows lasts until the group is closed and
    /// `dismiss_helpers` has waited; or until every cell in `scopes_helpers` has finished and no job is added.
    pub(crate) unsafe fn open(
        work: W,
        (runtime, priority): (&Arc<Runtime>, Priority),
        deadline: Instant,
        is_scoped: bool,
        scopes_helpers: Option<Arc<Helpers>>,
    ) -> Arc<Self>
    where
        W: Work<Job: Send, Output: Send> + Send + Sync,
    {
        Arc::new(Self {
            work,
            runtime: Arc::clone(runtime),
            signal: Signal::new(&**runtime, deadline),
            crew: Crew::new(priority),
            helpers: Helpers::default(),
            scopes_helpers,
            is_scoped,
            key: Atomic::default(),
            has_outputs: Atomic::default(),
            state: Mutex::new(State {
                backlog: Backlog::default(),
                running: 0,
                submitters: BTreeMap::new(),
                overflow: 0,
                elastic: Elastic::NONE,
                owner: None,
                stride: 0,
                helped_at: None,
                is_closed: false,
            }),
        })
    }

    pub(super) fn call_helper(self: &Arc<Self>) -> Result<(), Refusal> {
        // SAFETY: the helper is listed, so by the contract of `open` the borrows outlast it.
        unsafe {
            self.crew.call(&self.runtime, Arc::clone(self), |cell| {
                self.list_helper(cell)
            })
        }
    }

    /// For a worker, whose call fails only if the pool has stopped.
    #[inline]
    pub(super) fn call_helper_as_worker(self: &Arc<Self>) {
        if !self.crew.is_on_call() {
            drop(self.call_helper());
        }
    }

    pub(super) fn list_helper(&self, cell: &Arc<AnyCell>) {
        self.helpers.add(cell);
        self.scopes_helpers
            .iter()
            .for_each(|helpers| helpers.add(cell));
    }

    pub(super) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// How many jobs may wait: as many as tasks may in the pool's queue.
    #[inline]
    pub(super) fn limit(&self, state: &State<W>) -> usize {
        match self.runtime.control.bound() {
            _ if !W::JOBS_ARE_TASKS => usize::MAX,
            (brake, true) => state.elastic.limit(brake),
            (bound, false) => bound,
        }
    }

    #[inline]
    pub(super) fn observe_queue(&self, change: isize) {
        if W::JOBS_ARE_TASKS {
            self.runtime.observer.queued(change);
        }
    }

    /// Whether jobs may start.
    #[inline]
    pub(super) fn is_active(&self) -> bool {
        !(self.signal.is_raised() || W::JOBS_ARE_TASKS && self.runtime.has_stopped())
    }

    /// Changes the state, and then does all that follows from the change.
    #[inline]
    pub(super) fn change<R>(&self, change: impl FnOnce(&mut State<W>) -> R) -> R {
        let mut wakeups = Wakeups::default();
        let mut state = self.state.lock();
        let result = change(&mut state);
        self.settle(&mut state, &mut wakeups);
        let unwanted = state
            .is_closed
            .then(|| mem::take(&mut state.backlog.lists.outputs));
        drop(state);
        wakeups.deliver();
        unwanted
            .into_iter()
            .flatten()
            .for_each(|(_, output)| self.work.lose(output));
        result
    }

    pub(super) fn settle(&self, state: &mut State<W>, wakeups: &mut Wakeups) {
        let (tally, counters) = (
            mem::take(&mut state.backlog.lists.tally),
            &self.runtime.counters,
        );
        for (count, counter) in [
            (tally.completed, &counters.completed),
            (tally.panicked, &counters.panicked),
        ] {
            if count > 0 {
                counter.fetch_add(count, Relaxed);
            }
        }
        if !state.backlog.lists.outputs.is_empty() {
            self.has_outputs.store(1, Relaxed);
        }
        let (waiting, limit) = (state.backlog.slots(), self.limit(state));
        while !state.submitters.is_empty() && waiting < limit.saturating_add(state.submitters.len())
        {
            wakeups.add(
                state
                    .submitters
                    .pop_first()
                    .map(|(_, submitter)| Wake::Thread(submitter)),
            );
        }
        state.overflow = state.overflow.min(waiting.saturating_sub(limit));
        if waiting == 0 {
            state.elastic = Elastic::NONE;
        }
        self.wake_owner(state, wakeups);
    }

    /// Abandons the jobs that have not started, and those that come later, and interrupts the others. Says
    /// whether this call was the first.
    pub(crate) fn cancel(&self) -> bool {
        let is_first = self.signal.raise();
        if is_first {
            self.abandon_backlog();
        }
        is_first
    }

    pub(crate) fn abandon_backlog(&self) {
        let jobs = self.change(|state| {
            let jobs = state.backlog.drain();
            state.running += jobs.len();
            jobs
        });
        if !jobs.is_empty() {
            self.observe_queue(-(jobs.len() as isize));
            self.abandon(jobs, true);
        }
    }

    /// For jobs that are counted as `running`.
    pub(super) fn abandon(&self, jobs: Vec<(u64, W::Job)>, is_counted: bool) {
        let count = jobs.len();
        if W::JOBS_ARE_TASKS && is_counted {
            self.runtime
                .counters
                .cancelled
                .fetch_add(count as u64, Relaxed);
        }
        let outputs = Vec::from_iter(
            jobs.into_iter()
                .map(|(number, job)| (number, self.work.abandon(job))),
        );
        self.change(|state| {
            state.running -= count;
            (outputs.into_iter())
                .for_each(|(number, output)| state.backlog.lists.add_output(number, output));
        });
    }

    /// Ends the owner's use of the group. Jobs that have not started are abandoned, and outputs are lost.
    /// Says whether no job is running.
    pub(crate) fn close(&self) -> bool {
        let mut state = self.state.lock();
        state.is_closed = true;
        let has_ended = state.running == 0;
        drop(state);
        self.abandon_backlog();
        let key = self.key.load(Relaxed);
        if key != 0 {
            self.runtime.groups.remove(key);
        }
        has_ended
    }

    /// Follows `close`. Takes the helper that is on call out of the queue, and waits for the others if it `waits`.
    /// Their workers are then free.
    pub(crate) fn dismiss_helpers(&self, waits: bool) {
        while let Some(cell) = &self.helpers.pop() {
            let helper = Tracked {
                cell,
                first: FirstHolder::Borrowed(&*self.runtime),
            };
            if !cell.state().is_finished() {
                helper.cancel();
            }
            if waits {
                helper.wait_until(Instant::NEVER);
            }
        }
    }
}
