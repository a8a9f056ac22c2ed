//! The wait of a group's owner, for outputs or for the end.

use std::mem;
use std::sync::Arc;

use super::group::{Group, State};
use super::work::Work;
use crate::sync::Ordering::Relaxed;
use crate::sync::wait::{Wake, Wakeups};
use crate::sync::{Instant, Parker};
use crate::task::{Awaited, LAST_RESORT_AFTER, Owner, context};

/// What a group's owner waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    /// Every job has ended.
    End,
    Output,
    /// An output, or room for another job.
    OutputOrRoom,
    /// The runners have taken all but this many jobs, so that a burst of outputs is ready. Not for a worker.
    Burst(usize),
}

/// Which jobs the owner runs meanwhile, if it is one of the pool's workers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runs {
    All,
    /// The one with this number.
    Only(u64),
    OneAsLastResort,
}

#[derive(Clone, Copy)]
pub(super) struct Wish {
    wanted: Wanted,
    /// Whether a job that has not started ends the wait.
    takes_jobs: bool,
    is_exact: bool,
}

impl Wish {
    /// Whether the owner must see every job or every output at once.
    pub(super) fn is_exact(self) -> bool {
        self.is_exact
    }
}

/// What a worker that waits does next.
enum Step<J> {
    Return,
    RunAll,
    Run(J),
    /// Until this time, and with a job that it could run as a last resort.
    Park(Instant, bool),
}

impl<W: Work> Group<W> {
    fn has_come(&self, wanted: Wanted, state: &State<W>) -> bool {
        let has_output = !state.backlog.lists.outputs.is_empty();
        match wanted {
            Wanted::End => state.backlog.slots() == 0 && state.running == 0,
            Wanted::Output => has_output,
            Wanted::OutputOrRoom => has_output || state.backlog.len() <= self.limit(state),
            Wanted::Burst(left) => state.backlog.len() <= left,
        }
    }

    #[inline]
    pub(super) fn wake_owner(&self, state: &mut State<W>, wakeups: &mut Wakeups) {
        if let Some((_, wish)) = state.owner
            && (self.has_come(wish.wanted, state) || wish.takes_jobs && state.backlog.len() > 0)
        {
            wakeups.add(state.owner.take().map(|(owner, _)| Wake::Thread(owner)));
        }
    }

    /// Waits until what is `wanted` has come, or `deadline` has passed.
    pub(crate) fn wait(self: &Arc<Self>, wanted: Wanted, runs: Runs, deadline: Instant) {
        let mut is_worker = context::is_inside(self.runtime.id);
        let mut is_gridlocked = false;
        loop {
            let parker = Parker::new();
            let plan = |runs| {
                self.change(|state| self.plan(state, (wanted, runs), is_gridlocked, &parker))
            };
            let mut step = Step::RunAll;
            // The spawner may run jobs only until its worker has begun.
            is_worker = is_worker
                && self.runtime.if_worker(|| match plan(Some(runs)) {
                    Step::RunAll => self.work_shift(None),
                    Step::Run(job) => self.run_one(job),
                    other @ (Step::Return | Step::Park(..)) => step = other,
                });
            is_gridlocked = match if is_worker { step } else { plan(None) } {
                Step::Return => return,
                Step::RunAll | Step::Run(_) => false,
                Step::Park(..)
                    if !matches!(wanted, Wanted::Burst(_)) && self.wait_briefly(&parker) =>
                {
                    false
                }
                Step::Park(until, can_go_on) => self.runtime.park(
                    &parker,
                    until.min(deadline),
                    if wanted == Wanted::End {
                        Awaited::AllJobs(self.id())
                    } else {
                        Awaited::AnyJob(self.id())
                    },
                    can_go_on,
                ),
            };
            if deadline.has_passed() {
                self.state.lock().owner = None;
                return;
            }
        }
    }

    /// A pool's only worker would wait in vain.
    pub(super) fn wait_briefly(&self, parker: &Parker) -> bool {
        !(self.runtime.has_one_worker_at_most() && context::holds_permit(self.runtime.id))
            && parker.wait_briefly()
    }

    fn plan(
        &self,
        state: &mut State<W>,
        (wanted, runs): (Wanted, Option<Runs>),
        is_gridlocked: bool,
        parker: &Parker,
    ) -> Step<(u64, W::Job)> {
        state.owner = None;
        let runs = runs.filter(|_| self.is_active());
        let is_exact = runs.is_some() || matches!(wanted, Wanted::Output | Wanted::OutputOrRoom);
        if is_exact {
            state.backlog.recall_all();
        }
        if self.has_come(wanted, state) {
            return Step::Return;
        }
        let (mut until, mut index) = (Instant::NEVER, None);
        match runs.filter(|_| state.backlog.len() > 0) {
            None => {}
            Some(Runs::All) => return Step::RunAll,
            Some(Runs::Only(number)) => index = state.backlog.find(number),
            Some(Runs::OneAsLastResort) => {
                until = state
                    .helped_at
                    .get_or_insert_with(Instant::now)
                    .plus(LAST_RESORT_AFTER);
                index = (is_gridlocked || until.has_passed()).then_some(0);
            }
        }
        if let Some(job) = index.and_then(|index| state.backlog.remove(index, true)) {
            state.running += 1;
            return Step::Run(job);
        }
        let takes_jobs = runs == Some(Runs::All);
        state.owner = Some((
            parker.unparker(),
            Wish {
                wanted,
                takes_jobs,
                is_exact,
            },
        ));
        Step::Park(until, until != Instant::NEVER)
    }

    /// Moves the outputs so far to the empty `outputs`. Unless it is `thorough`, those of quick jobs that have
    /// only just ended may stay in their shares.
    pub(crate) fn take_outputs(&self, outputs: &mut Vec<(u64, W::Output)>, thorough: bool) {
        self.change(|state| {
            if thorough {
                state.backlog.collect();
            }
            mem::swap(&mut state.backlog.lists.outputs, outputs);
            self.has_outputs.store(0, Relaxed);
        });
    }

    #[inline]
    pub(crate) fn has_outputs(&self) -> bool {
        self.has_outputs.load(Relaxed) > 0
    }
}
