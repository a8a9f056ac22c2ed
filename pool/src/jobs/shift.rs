//! One thread's turn at a group's jobs: a helper's, or that of a worker that waits for the group.

#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use super::backlog::{Lists, OwnShare, SHARE_LEN, SPAWNED, Share};
use super::crew::{Crew, Helped};
use super::group::{Group, State};
use super::work::Work;
use crate::runtime::Inside;
use crate::sync::Ordering::Relaxed;
use crate::sync::{Instant, Mutex, per_thread};
use crate::task::context::{self, Frame};
use crate::task::{AnyCell, Claim, Holder, Outcome, Owner, Phase, Ran, Snapshot, Task};

/// A runner takes twice as many jobs into its share whenever its last took less than this together, and
/// otherwise none. So slow jobs start in order, and their outputs are seen at once.
const QUICK: Duration = Duration::from_micros(50);
/// This often a runner takes the oldest job, so that spawned jobs cannot starve it. It looks at the clock
/// after every `SHARE_LEN` jobs.
const FAIR_EVERY: Duration = Duration::from_millis(100);

per_thread! {
    /// The addresses of the group whose job this thread is running, and of its `Shift`.
    fn current: Cell<(*const (), *const ())> = Cell::new((ptr::null(), ptr::null()));
}

struct Shift<'a, W: Work> {
    group: &'a Arc<Group<W>>,
    is_helper: bool,
    share: OnceCell<OwnShare<W>>,
    /// Whether a job has spawned another since this thread's last visit to the backlog.
    has_spawned: Cell<bool>,
    visited_at: Cell<Option<Instant>>,
}

/// A job that has run.
struct Done<W: Work> {
    number: u64,
    output: W::Output,
    outcome: Outcome,
}

impl<W: Work> Done<W> {
    #[inline]
    fn record(self, lists: &mut Lists<W>) {
        lists.add_output(self.number, self.output);
        if W::JOBS_ARE_TASKS {
            lists.tally.count(self.outcome == Outcome::Panicked);
        }
    }
}

impl<W: Work> Helped for Arc<Group<W>> {
    fn crew(&self) -> &Crew {
        &self.crew
    }

    fn help(&self, allowance: usize) {
        self.work_shift(Some(allowance));
        // This helper may have called the next after the map was dropped, and the scope would wait for that one.
        if self.scopes_helpers.is_some() && self.state.lock().is_closed {
            self.dismiss_helpers(false);
        }
    }
}

impl<W: Work> Group<W> {
    /// Runs jobs until none is left. A helper, which has an `allowance`, also ends its turn for queued tasks.
    pub(super) fn work_shift(self: &Arc<Self>, allowance: Option<usize>) {
        let shift = Shift {
            group: self,
            is_helper: allowance.is_some(),
            share: OnceCell::new(),
            has_spawned: Cell::new(false),
            visited_at: Cell::new(None),
        };
        let addresses = (Arc::as_ptr(self).cast(), (&raw const shift).cast());
        // No user code unwinds through a shift.
        let outer = current(|current| current.replace(addresses));
        let _inside = Inside::new(self.id());
        context::within(Frame::Task(None, Some(&self.signal)), || {
            shift.run(allowance)
        });
        current(|current| current.set(outer));
    }

    /// Puts a job that a job has spawned into its runner's share, if that has room. Otherwise it returns the job,
    /// and whether it is such a one.
    #[inline]
    pub(super) fn push_to_own_share(
        self: &Arc<Self>,
        mut job: W::Job,
    ) -> Result<(), (W::Job, bool)> {
        let (group, shift) = current(Cell::get);
        if group != Arc::as_ptr(self).cast() {
            return Err((job, false));
        }
        // SAFETY: `work_shift` has set both addresses, is below this call on the stack, and keeps the shift
        // and its group alive. So no other group has this address.
        let shift = unsafe { &*shift.cast::<Shift<'_, W>>() };
        let is_plain = W::with_handle(&mut job).is_none();
        if !is_plain || self.runtime.is_interrupting() || self.runtime.has_one_worker_at_most() {
            return Err((job, true));
        }
        shift.has_spawned.set(true);
        match shift.share.get().map(|share| share.lock()) {
            Some(mut share) if share.is_lent && share.lists.jobs.len() < SHARE_LEN => {
                share.lists.jobs.push_front((SPAWNED, job));
                Ok(())
            }
            Some(_) | None => Err((job, true)),
        }
    }

    #[inline(always)]
    fn run_job(
        self: &Arc<Self>,
        (number, mut job): (u64, W::Job),
        has_hooks: bool,
    ) -> Option<Done<W>> {
        let (mut output, mut ran) = (None, Ran::default());
        let (name, id) = (
            self.work.name(&job),
            W::with_handle(&mut job).map_or(0, |task| task.id()),
        );
        let outcome = self.runtime.record_task(
            name,
            id,
            #[inline(always)]
            || {
                self.runtime.between_hooks_if(
                    has_hooks,
                    #[inline(always)]
                    || {
                        let (outcome, own) = W::run(self, job, &mut ran);
                        output = Some(own);
                        outcome
                    },
                )
            },
        );
        let done = Done {
            number,
            output: output?,
            outcome,
        };
        let Some(finish) = ran.0 else {
            return Some(done);
        };
        // The stats have the job before its handle resolves.
        self.change(|state| done.record(&mut state.backlog.lists));
        self.work.has_run(finish.cell());
        finish.complete();
        None
    }

    /// Runs one job that is counted as `running`, outside a shift.
    pub(super) fn run_one(self: &Arc<Self>, job: (u64, W::Job)) {
        self.observe_queue(-1);
        let _inside = Inside::new(self.id());
        let done = context::within(Frame::Task(None, Some(&self.signal)), || {
            self.run_job(job, true)
        });
        self.change(|state| {
            state.running -= 1;
            done.into_iter()
                .for_each(|done| done.record(&mut state.backlog.lists));
        });
    }

    /// As `run_one`, for a job that the user runs. The pool neither counts it nor runs hooks for it.
    pub(super) fn run_handed_back(self: &Arc<Self>, job: (u64, W::Job)) {
        let done = context::within(Frame::Task(None, Some(&self.signal)), || {
            self.run_job(job, false)
        });
        self.change(|state| {
            state.running -= 1;
            done.into_iter()
                .for_each(|done| state.backlog.lists.add_output(done.number, done.output));
        });
    }
}

impl<W: Work> Shift<'_, W> {
    fn run(&self, mut allowance: Option<usize>) {
        let (group, runtime) = (self.group, &*self.group.runtime);
        allowance.take_if(|_| !W::JOBS_ARE_TASKS);
        let (mut next, mut jobs) = (self.visit(None, true, false), 0);
        let mut fair_since = self.visited_at.get();
        while let Some(job) = next {
            group.observe_queue(-1);
            let mut done = group.run_job(job, W::JOBS_ARE_TASKS);
            jobs += 1;
            let is_fair = jobs % SHARE_LEN == 0
                && fair_since.is_some_and(|since| since.plus(FAIR_EVERY).has_passed());
            if is_fair {
                fair_since = Some(Instant::now());
            }
            let goes_on = !(allowance.as_mut())
                .is_some_and(|allowance| group.crew.gives_way(runtime, allowance));
            next = (goes_on && !is_fair && group.is_active())
                .then(|| self.next_of_share(&mut done))
                .flatten();
            if next.is_none() {
                // Other groups' helpers get their turn here, so that a switch is not made for each tiny job.
                let others_wait =
                    || runtime.queue.len_hint() > usize::from(group.crew.is_on_call());
                next = self.visit(
                    done,
                    goes_on && !(allowance == Some(0) && others_wait()),
                    is_fair,
                );
            }
        }
    }

    #[inline]
    fn next_of_share(&self, done: &mut Option<Done<W>>) -> Option<(u64, W::Job)> {
        let mut share = self.share.get()?.lock();
        let next = share.lists.jobs.pop_front()?;
        done.take()
            .into_iter()
            .for_each(|done| done.record(&mut share.lists));
        Some(next)
    }

    /// Reports the last job and returns the share. Then takes the next job, if this thread `goes_on`.
    #[inline(never)]
    fn visit(
        &self,
        done: Option<Done<W>>,
        goes_on: bool,
        takes_oldest: bool,
    ) -> Option<(u64, W::Job)> {
        let (group, now) = (self.group, Instant::now());
        let (next, has_more) = group.change(|state| {
            self.share
                .get()
                .inspect(|share| state.backlog.recall(share));
            done.into_iter()
                .for_each(|done| done.record(&mut state.backlog.lists));
            if let Some(last) = self.visited_at.replace(Some(now)) {
                state.running -= 1;
                state.stride = if now.since(last) < QUICK {
                    (2 * state.stride + 1).min(SHARE_LEN)
                } else {
                    0
                };
            }
            let next = (goes_on && group.is_active())
                .then(|| self.take(state, takes_oldest))
                .flatten();
            state.running += usize::from(next.is_some());
            if state.running == 0 {
                state.backlog.shrink();
            }
            if self.is_helper && next.is_some() {
                state.helped_at = Some(now);
            }
            (next, state.backlog.slots() > 0)
        });
        if next.is_some() && has_more {
            group.call_helper_as_worker();
        }
        next
    }

    fn take(&self, state: &mut State<W>, takes_oldest: bool) -> Option<(u64, W::Job)> {
        let backlog = &mut state.backlog;
        let oldest = takes_oldest.then(|| {
            backlog.recall_all();
            let last = backlog.lists.jobs.len().checked_sub(1)?;
            backlog.remove(backlog.position(SPAWNED + 1).min(last), true)
        });
        let next = oldest.flatten().or_else(|| backlog.claim_next())?;
        let jobs = state.stride.min(state.backlog.len() / 2);
        // A thread that waits for this group would not see what happens in a share.
        let is_watched = !state.submitters.is_empty()
            || state
                .owner
                .as_ref()
                .is_some_and(|(_, wish)| wish.is_exact());
        let has_room = state.backlog.slots() - jobs + SHARE_LEN <= self.group.limit(state);
        if (self.has_spawned.take() || jobs > 0) && has_room && !is_watched {
            let new = || {
                Arc::new(Mutex::new(Share {
                    is_lent: false,
                    lists: Lists::default(),
                }))
            };
            state.backlog.lend(self.share.get_or_init(new), jobs);
        }
        Some(next)
    }
}

/// A scope, as the handles of its jobs see it.
impl<W: Work<Job = Task>> Holder for Arc<Group<W>> {
    fn pool(&self) -> &dyn Owner {
        &*self.runtime
    }

    fn cancel(&self, cell: &AnyCell, seen: Snapshot) -> bool {
        let is_queued = seen.phase() == Phase::Queued;
        let begin = |state: &mut State<W>| {
            let cancel = cell.begin_cancel(seen)?;
            is_queued.then(|| state.backlog.count_tombstone());
            Some(cancel)
        };
        let Some(cancel) = self.change(begin) else {
            return false;
        };
        self.observe_queue(-isize::from(is_queued));
        // A loose job is one that the group is abandoning, and has counted.
        (self.runtime.counters.cancelled).fetch_add(is_queued.into(), Relaxed);
        cancel.complete();
        true
    }

    fn run_here(&self, cell: &Arc<AnyCell>, seen: Snapshot) {
        self.runtime.if_worker(|| {
            let claim = self.change(|state| {
                let claim = self.is_active().then(|| Claim::as_joiner(cell, seen))??;
                state.backlog.count_tombstone();
                state.running += 1;
                Some(claim)
            });
            claim
                .into_iter()
                .for_each(|claim| self.run_one((SPAWNED, claim.into())));
        });
    }
}
