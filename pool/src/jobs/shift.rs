//! One thread's turn at a group's jobs: a helper's, or that of a worker that waits for the group.

#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use super::backlog::{Done, Entry, SHARE_LEN, SPAWNED, Share};
use super::group::State;
use super::{Borrows, Group, Work};
use crate::runtime::Inside;
use crate::sync::Ordering::Relaxed;
use crate::sync::{Instant, let_gather, per_thread};
use crate::task::context::{self, Frame};
use crate::task::{self, Held, Holder, Owner, Phase, Snapshot, Task};

/// A runner takes twice as many jobs into its share whenever its last took less than this together, and
/// otherwise none. So slow jobs start in order, and their outputs are seen at once.
const QUICK: Duration = Duration::from_micros(50);
/// This often a runner takes the oldest job, so that spawned jobs cannot starve it. It looks at the clock
/// after every `SHARE_LEN` jobs.
const FAIR_EVERY: Duration = Duration::from_millis(100);
/// A backlog that has grown beyond this is freed when its burst is over. If it were shrunk instead, the next burst
/// would pay for fresh pages.
const KEPT_LEN: usize = 1024;

per_thread! {
    /// The addresses of the group whose job this thread is running, and of its `Shift`.
    fn current: Cell<(usize, *const ())> = Cell::new((0, ptr::null()));
}

struct Shift<'a, W: Work> {
    group: &'a Group<W>,
    /// How many jobs a helper may run before it ends its turn for a queued task. `None` for the owner.
    allowance: Option<usize>,
    share: OnceCell<Share<W>>,
    /// Whether a job has spawned another since this thread's last visit to the backlog.
    has_spawned: Cell<bool>,
    /// Whether its last share was short because it has caught up with a producer of quick jobs.
    has_caught_up: Cell<bool>,
    visited_at: Cell<Option<Instant>>,
}

impl<W: Work> Group<W> {
    /// A helper's life. It was queued behind `allowance` tasks, and so may run as many jobs ahead of others.
    pub(super) fn help(&self, allowance: usize) {
        self.crew.go_off_call();
        self.work_shift(Some(allowance));
        // This helper may have called the next after the map was dropped, and the scope would wait for that one.
        if matches!(self.borrows, Borrows::UntilFinished(_)) && self.state.lock().is_closed {
            self.dismiss_helpers(false);
        }
    }

    /// Runs jobs until none is left, or a helper's turn is over.
    pub(super) fn work_shift(&self, allowance: Option<usize>) {
        let shift = Shift {
            group: self,
            allowance,
            share: OnceCell::new(),
            has_spawned: Cell::new(false),
            has_caught_up: Cell::new(false),
            visited_at: Cell::new(None),
        };
        // No user code unwinds through a shift.
        let outer = current(|current| current.replace((self.id(), (&raw const shift).cast())));
        self.inside(|| shift.run());
        current(|current| current.set(outer));
    }

    #[inline]
    fn inside<R>(&self, jobs: impl FnOnce() -> R) -> R {
        let _inside = Inside::new(self.id(), None);
        context::within(Frame::Task(None, Some(&self.signal)), jobs)
    }

    /// Puts a job that a job has spawned into its runner's share, if that has room. Otherwise it returns the job,
    /// and whether it goes first as such a one. With one worker, jobs keep their order instead.
    #[inline]
    pub(super) fn push_to_own_share(&self, mut job: W::Job) -> Result<(), (W::Job, bool)> {
        let (group, shift) = current(Cell::get);
        if group != self.id() || self.runtime.has_one_worker_at_most() {
            return Err((job, false));
        }
        // SAFETY: `work_shift` has set both addresses, is below this call on the stack, and keeps the shift
        // and its group alive. So no other group has this address.
        let shift = unsafe { &*shift.cast::<Shift<'_, W>>() };
        let may_share = W::with_handle(&mut job).is_none() && !self.runtime.signal.is_raised();
        shift.has_spawned.set(shift.has_spawned.get() || may_share);
        match shift.share.get().map(|share| share.lock()) {
            Some(mut share) if may_share && share.is_lent && share.jobs.len() < SHARE_LEN => {
                share.jobs.push_front((SPAWNED, job));
            }
            Some(_) | None => return Err((job, true)),
        }
        self.observe_queue(1);
        Ok(())
    }

    /// Returns what is left to record. The pool counts the job, and runs hooks for it, if it `is_counted`.
    #[inline(always)]
    fn run_job(&self, (number, mut job): Entry<W>, is_counted: bool) -> Option<Done<W>> {
        let (name, mut output, mut ran) = (self.work.name(&job), None, None);
        let id = W::with_handle(&mut job).map_or(0, |task| task.id());
        if is_counted {
            self.observe_queue(-1);
        }
        let outcome = self.runtime.run_as(name, id, is_counted, || {
            let (outcome, own) = W::run(self, job, &mut ran);
            output = Some(own);
            outcome
        });
        let done = output.map(|output| (number, output, is_counted.then_some(outcome)));
        let Some(ran) = ran else { return done };
        // The stats have the job before its handle resolves.
        self.change(|state| state.backlog.record(done));
        self.work.has_run(ran.cell());
        ran.publish();
        None
    }

    /// Runs one job that is counted as `running`, outside a shift.
    pub(super) fn run_one(&self, job: Entry<W>, is_counted: bool) {
        let done = self.inside(|| self.run_job(job, is_counted));
        self.change(|state| {
            state.running -= 1;
            state.backlog.record(done);
        });
    }
}

impl<W: Work> Shift<'_, W> {
    fn run(&self) {
        let (group, queue) = (self.group, &self.group.runtime.queue);
        // The parts of one task give way to no other task.
        let allowance = self.allowance.filter(|_| W::JOBS_ARE_TASKS);
        let (mut next, mut jobs) = (self.visit(None, true, false), 0);
        let mut fair_at = Instant::after(FAIR_EVERY);
        while let Some(job) = next {
            let mut done = group.run_job(job, W::JOBS_ARE_TASKS);
            jobs += 1;
            let is_fair = jobs % SHARE_LEN == 0 && fair_at.has_passed();
            if is_fair {
                fair_at = Instant::after(FAIR_EVERY);
            }
            let is_spent = allowance.is_some_and(|allowance| jobs >= allowance);
            let is_urgent = || queue.lock().above(group.crew.priority).is_some();
            let gives_way =
                allowance.is_some() && queue.tasks_hint() > 0 && (is_spent || is_urgent());
            let may_share = !gives_way && !is_fair && group.is_active();
            next = may_share.then(|| self.next_of_share(&mut done)).flatten();
            if next.is_none() {
                if self.has_caught_up.take() {
                    let_gather();
                }
                // Other groups' helpers get their turn here, so that a switch is not made for each tiny job.
                let others_wait =
                    is_spent && queue.len_hint() > usize::from(group.crew.is_on_call());
                next = self.visit(done, !gives_way && !others_wait, is_fair);
            }
        }
    }

    #[inline]
    fn next_of_share(&self, done: &mut Option<Done<W>>) -> Option<Entry<W>> {
        let mut share = self.share.get()?.lock();
        let next = share.jobs.pop_front()?;
        share.record(done.take());
        Some(next)
    }

    /// Reports the last job and returns the share. Then takes the next job, if this thread `goes_on`.
    #[inline(never)]
    fn visit(&self, done: Option<Done<W>>, goes_on: bool, takes_oldest: bool) -> Option<Entry<W>> {
        let (group, now) = (self.group, Instant::now());
        let (next, has_more) = group.change(|state| {
            if let Some(own) = self.share.get() {
                state.backlog.recall(|share| Arc::ptr_eq(share, own));
            }
            state.backlog.record(done);
            if let Some(last) = self.visited_at.replace(Some(now)) {
                let longer = (2 * state.stride + 1).min(SHARE_LEN);
                state.stride = if now.since(last) < QUICK { longer } else { 0 };
                state.running -= 1;
            }
            let next = (goes_on && group.is_active()).then(|| self.take(state, takes_oldest));
            let next = next.flatten().inspect(|_| state.running += 1);
            let jobs = &mut state.backlog.jobs;
            if state.running == 0 && jobs.is_empty() && jobs.capacity() > KEPT_LEN {
                *jobs = VecDeque::new();
            } else if self.allowance.is_some() && next.is_some() {
                state.helped_at = Some(now);
            }
            (next, state.backlog.slots() > 0)
        });
        if next.is_some() && has_more && !group.crew.is_on_call() {
            drop(group.call_helper());
        }
        next
    }

    fn take(&self, state: &mut State<W>, takes_oldest: bool) -> Option<Entry<W>> {
        let backlog = &mut state.backlog;
        let oldest = takes_oldest.then(|| {
            backlog.recall_all();
            let last = backlog.jobs.len().checked_sub(1)?;
            backlog.remove(backlog.position(SPAWNED + 1).min(last), true)
        });
        let next = oldest.flatten().or_else(|| backlog.claim_next())?;
        let jobs = state.stride.min(state.backlog.len() / 2);
        // A thread that waits for this group would not see what happens in a share.
        let is_exact = state.owner.as_ref().is_some_and(|(_, it)| it.is_exact());
        let is_watched = is_exact || !state.submitters.is_empty();
        let has_room = state.backlog.slots() - jobs + SHARE_LEN <= self.group.limit(state);
        let has_spawned = self.has_spawned.take();
        if (has_spawned || jobs > 0) && has_room && !is_watched {
            let lent = (state.backlog).lend(self.share.get_or_init(Share::default), jobs);
            // A pause would hold up an owner that is this thread, or that waits for the end or for outputs.
            let is_awaited =
                self.allowance.is_none() || state.owner.is_some() || size_of::<W::Output>() > 0;
            let is_stream = state.stride == SHARE_LEN && !is_awaited && !has_spawned;
            (self.has_caught_up).set(is_stream && (1..SHARE_LEN).contains(&lent));
        }
        Some(next)
    }
}

/// A scope, as the handles of its jobs see it.
impl<W: Work<Job = Task>> Holder for Group<W> {
    fn pool(&self) -> &dyn Owner {
        &*self.runtime
    }

    fn cancel(&self, cell: &task::Cell, seen: Snapshot) -> bool {
        // A loose job is one that the group is abandoning, and has counted.
        let is_queued = seen.phase() == Phase::Queued;
        let cancel = self.change(|state| {
            let cancel = cell.begin_cancel(seen)?;
            if is_queued {
                state.backlog.count_tombstone();
            }
            Some(cancel)
        });
        if cancel.is_some() && is_queued {
            self.observe_queue(-1);
            self.runtime.counters.cancelled.fetch_add(1, Relaxed);
        }
        cancel.is_some()
    }

    fn run_here(&self, cell: &Arc<task::Cell>, seen: Snapshot) {
        let seize = |state: &mut State<W>| {
            let held = self.is_active().then(|| Held::seize(cell, seen))??;
            state.backlog.count_tombstone();
            state.running += 1;
            Some((SPAWNED, Task::held(held)))
        };
        (self.runtime).if_worker(|| _ = self.change(seize).map(|job| self.run_one(job, true)));
    }
}
