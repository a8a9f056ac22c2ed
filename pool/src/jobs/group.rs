//! A scope, a batch or a map: jobs that one owner waits for.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;
use ctlpool_core::{Elastic, Priority};

use super::backlog::{Backlog, Entry};
use super::crew::{self, Crew};
use super::waits::Wish;
use super::{Work, push_pruning};
use crate::queue::Stretch;
use crate::runtime::{OpenGroup, Refusal, Runtime};
use crate::sync::Ordering::Relaxed;
use crate::sync::{Instant, Mutex, Unparker, Wake, Wakeups};
use crate::task::{Signal, Tracked};

/// A group's pool, and the priority of its jobs.
pub(crate) type Pool<'a> = (&'a Arc<Runtime>, Priority);

/// The helpers that have not ended, with some that have.
pub(crate) type Helpers = Mutex<Vec<Tracked>>;

/// What a group's work may borrow.
pub(crate) enum Borrows {
    Nothing,
    /// What lasts until the group is closed, and `dismiss_helpers` has waited.
    UntilDismissed,
    /// For a map in a scope: what lasts until all these helpers have finished, and no job is added.
    UntilFinished(Arc<Helpers>),
}

pub(crate) struct Group<W: Work> {
    pub(crate) work: W,
    pub(crate) this: Weak<Self>,
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) signal: Arc<Signal>,
    pub(super) crew: Crew,
    helpers: Helpers,
    pub(super) borrows: Borrows,
    /// Apart from the other fields, which runners read for each job while a submitter writes this.
    pub(super) state: CachePadded<Mutex<State<W>>>,
}

// SAFETY: `open` alone makes a group, and requires that the work is `Send + Sync` and that jobs and outputs
// are `Send`. Those are reached only under locks. The bounds are not here so that `Map` need not have them.
unsafe impl<W: Work> Send for Group<W> {}
// SAFETY: as for `Send`.
unsafe impl<W: Work> Sync for Group<W> {}

pub(super) type State<W> = Books<Backlog<W>>;

/// Generic over the backlog, so that it has a default whatever the work is.
#[derive(Default)]
pub(super) struct Books<B> {
    pub(super) backlog: B,
    /// The number of the newest job, the spawned ones aside.
    pub(super) last_number: u64,
    /// Jobs that have left the backlog and have not ended. A runner counts as one from job to job.
    pub(super) running: usize,
    /// Submitters whose jobs are in the backlog beyond the bound, by those jobs' numbers.
    pub(super) submitters: BTreeMap<u64, Unparker>,
    /// How many jobs a gridlock has let beyond the bound.
    pub(super) overflow: usize,
    pub(super) stretch: Stretch,
    /// The group's owner, while it waits.
    pub(super) owner: Option<(Unparker, Wish)>,
    /// How many jobs a runner takes into its share.
    pub(super) stride: usize,
    /// When a helper last took a job. `None` if one has been called since.
    pub(super) helped_at: Option<Instant>,
    /// The group's key in the pool's list.
    key: Option<u64>,
    pub(super) is_closed: bool,
}

impl<W: Work> Group<W> {
    /// A group inside the running task. From `deadline` on it counts as cancelled. Its pool keeps it until `close`.
    ///
    /// # Safety
    ///
    /// `borrows` is true of the work, its jobs and their outputs.
    pub(crate) unsafe fn open(
        work: W,
        pool: Pool<'_>,
        deadline: Instant,
        borrows: Borrows,
    ) -> Arc<Self>
    where
        W: Work<Job: Send, Output: Send> + Send + Sync,
    {
        let group = Arc::new_cyclic(|this| Self {
            work,
            this: this.clone(),
            runtime: Arc::clone(pool.0),
            signal: Signal::inside_task(&pool.0.signal, deadline),
            crew: Crew::new(pool.1),
            helpers: Helpers::default(),
            borrows,
            state: CachePadded::default(),
        });
        if W::JOBS_ARE_TASKS {
            let listed: Arc<dyn OpenGroup + '_> = Arc::<Self>::clone(&group);
            // SAFETY: this changes only a lifetime. `close` removes the group from the list. If the group is
            // leaked instead, its backlog is empty by the end of its borrows, and the pool then reads only counts.
            let listed: Arc<dyn OpenGroup> = unsafe { mem::transmute(listed) };
            let key = pool.0.groups.add(listed);
            group.state.lock().key = Some(key);
        }
        group
    }

    pub(crate) fn to_arc(&self) -> Arc<Self> {
        self.this.upgrade().expect("the group is alive")
    }

    pub(super) fn id(&self) -> usize {
        self.this.as_ptr().addr()
    }

    /// # Safety
    ///
    /// `help` borrows no more than the group does.
    pub(super) unsafe fn new_helper(&self, help: impl FnOnce() + Send) -> Tracked {
        // SAFETY: the helper is listed below, so by the contract of `open` the borrows outlast it.
        let helper = unsafe { crew::helper(&self.runtime, help) };
        // A finished helper's cell is empty, so its drop runs no user code.
        let list =
            |list: &Helpers| push_pruning(&mut list.lock(), helper.clone(), |it| !it.is_finished());
        list(&self.helpers);
        if let Borrows::UntilFinished(helpers) = &self.borrows {
            list(helpers);
        }
        helper
    }

    /// A worker's call fails only if the pool has stopped.
    pub(super) fn call_helper(&self) -> Result<(), Refusal> {
        let (group, allowance) = (self.to_arc(), self.runtime.queue.tasks_hint());
        // SAFETY: it has only the group.
        let helper = unsafe { self.new_helper(move || group.help(allowance)) };
        self.crew.call(&self.runtime, &helper)
    }

    /// How many jobs may wait: as many as tasks may in the pool's queue.
    #[inline]
    pub(super) fn limit(&self, state: &State<W>) -> usize {
        match self.runtime.control.bound() {
            _ if !W::JOBS_ARE_TASKS => usize::MAX,
            (brake, true) => state.stretch.room.limit(brake),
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
        let unwanted = (state.is_closed).then(|| mem::take(&mut state.backlog.outputs));
        drop((state, wakeups));
        (unwanted.into_iter().flatten()).for_each(|(_, output)| self.work.lose(output));
        result
    }

    pub(super) fn settle(&self, state: &mut State<W>, wakeups: &mut Wakeups) {
        let tally = mem::take(&mut state.backlog.tally);
        self.runtime.counters.add(tally);
        let (waiting, limit) = (state.backlog.slots(), self.limit(state));
        while waiting < limit.saturating_add(state.submitters.len())
            && let Some((_, submitter)) = state.submitters.pop_first()
        {
            wakeups.add([Wake::Thread(submitter)]);
            state.stretch.due = None;
        }
        state.overflow = state.overflow.min(waiting.saturating_sub(limit));
        if waiting == 0 {
            state.stretch.room = Elastic::NONE;
        }
        state.stretch.due.take_if(|_| state.submitters.is_empty());
        wakeups.add(self.take_owner_to_wake(state));
    }

    /// Abandons the jobs that have not started, and those that come later, and interrupts the others. Says
    /// whether this call was the first.
    pub(crate) fn cancel(&self) -> bool {
        (self.signal.raise().then(|| self.abandon_backlog())).is_some()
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
    pub(super) fn abandon(&self, jobs: Vec<Entry<W>>, is_counted: bool) {
        if W::JOBS_ARE_TASKS && is_counted {
            (self.runtime.counters.cancelled).fetch_add(jobs.len() as u64, Relaxed);
        }
        let abandon = |(number, job)| (number, self.work.abandon(job), None);
        let done = Vec::from_iter(jobs.into_iter().map(abandon));
        self.change(|state| {
            state.running -= done.len();
            state.backlog.record(done);
        });
    }

    /// Ends the owner's use of the group. Jobs that have not started are abandoned, and outputs are lost.
    /// Says whether no job is running.
    pub(crate) fn close(&self) -> bool {
        let mut state = self.state.lock();
        state.is_closed = true;
        let (has_ended, key) = (state.running == 0, state.key.take());
        drop(state);
        self.abandon_backlog();
        key.inspect(|&key| self.runtime.groups.remove(key));
        has_ended
    }

    /// Follows `close`. Takes the helper that is on call out of the queue, and waits for the others if it `waits`.
    /// Their workers are then free.
    pub(crate) fn dismiss_helpers(&self, waits: bool) {
        let newest = || self.helpers.lock().pop();
        while let Some(helper) = newest() {
            if !helper.is_finished() {
                helper.cancel();
            }
            if waits {
                helper.wait_until(Instant::NEVER);
            }
        }
    }
}
