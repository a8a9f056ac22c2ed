//! The wait of a group's owner, for outputs or for the end.

use std::mem;

use super::backlog::Entry;
use super::group::{Group, State};
use super::work::Work;
use crate::sync::{Instant, Parker, Wake};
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

/// The wait of an owner.
#[derive(Clone, Copy)]
pub(super) struct Wish {
    wanted: Wanted,
    /// `None` if it may run no job.
    runs: Option<Runs>,
}

impl Wish {
    /// Whether the owner must see every job or every output at once.
    pub(super) fn is_exact(self) -> bool {
        self.runs.is_some() || matches!(self.wanted, Wanted::Output | Wanted::OutputOrRoom)
    }
}

/// What an owner that waits does next.
enum Step<J> {
    Return,
    RunAll,
    Run(J),
    /// Until the time of its last resort, if it has one.
    Park(Instant),
}

impl<W: Work> Group<W> {
    fn has_come(&self, wanted: Wanted, state: &State<W>) -> bool {
        let has_output = !state.backlog.outputs.is_empty();
        match wanted {
            Wanted::End => state.backlog.slots() == 0 && state.running == 0,
            Wanted::Output => has_output,
            Wanted::OutputOrRoom => has_output || state.backlog.len() <= self.limit(state),
            Wanted::Burst(left) => state.backlog.len() <= left,
        }
    }

    #[inline]
    pub(super) fn take_owner_to_wake(&self, state: &mut State<W>) -> Option<Wake> {
        let Wish { wanted, runs } = state.owner.as_ref()?.1;
        let has_job = runs == Some(Runs::All) && state.backlog.len() > 0;
        let wakes = has_job || self.has_come(wanted, state);
        Some(Wake::Thread(state.owner.take_if(|_| wakes)?.0))
    }

    /// Waits until what is `wanted` has come, or `deadline` has passed.
    pub(crate) fn wait(&self, wanted: Wanted, runs: Runs, deadline: Instant) {
        let (runtime, mut is_gridlocked) = (&*self.runtime, false);
        while !deadline.has_passed() {
            let (parker, is_last_resort) = (Parker::new(), mem::take(&mut is_gridlocked));
            let wish = |runs| Wish { wanted, runs };
            let plan = |runs| self.change(|it| self.plan(it, wish(runs), is_last_resort, &parker));
            let mut step = Step::RunAll;
            // The spawner may run jobs only until its worker has begun.
            let is_worker = runtime.if_worker(|| match plan(Some(runs)) {
                Step::RunAll => self.work_shift(None),
                Step::Run(job) => self.run_one(job, true),
                other @ (Step::Return | Step::Park(_)) => step = other,
            });
            let until = match if is_worker { step } else { plan(None) } {
                Step::Return => return,
                Step::RunAll | Step::Run(_) => continue,
                Step::Park(until) => until,
            };
            let awaited = match wanted {
                Wanted::End => Awaited::AllJobs(self.id()),
                _ => Awaited::AnyJob(self.id()),
            };
            is_gridlocked = !self.wait_briefly(&parker)
                && runtime.park(
                    &parker,
                    until.min(deadline),
                    awaited,
                    until != Instant::NEVER,
                );
        }
        self.state.lock().owner = None;
    }

    /// A pool's only worker would wait in vain.
    pub(super) fn wait_briefly(&self, parker: &Parker) -> bool {
        let is_alone =
            self.runtime.has_one_worker_at_most() && context::holds_permit(self.runtime.id);
        !is_alone && parker.wait_briefly()
    }

    fn plan(
        &self,
        state: &mut State<W>,
        mut wish: Wish,
        is_gridlocked: bool,
        parker: &Parker,
    ) -> Step<Entry<W>> {
        (state.owner, wish.runs) = (None, wish.runs.filter(|_| self.is_active()));
        if wish.is_exact() {
            state.backlog.recall_all();
        }
        if self.has_come(wish.wanted, state) {
            return Step::Return;
        }
        let (mut until, mut index) = (Instant::NEVER, None);
        match wish.runs.filter(|_| state.backlog.len() > 0) {
            None => {}
            Some(Runs::All) => return Step::RunAll,
            Some(Runs::Only(number)) => index = state.backlog.find(number),
            Some(Runs::OneAsLastResort) => {
                until = (state.helped_at.get_or_insert_with(Instant::now)).plus(LAST_RESORT_AFTER);
                index = (is_gridlocked || until.has_passed()).then_some(0);
            }
        }
        if let Some(job) = index.and_then(|index| state.backlog.remove(index, true)) {
            state.running += 1;
            return Step::Run(job);
        }
        state.owner = Some((parker.unparker(), wish));
        Step::Park(until)
    }

    /// Takes the outputs so far. Unless it is `thorough`, those of quick jobs that have
    /// only just ended may stay in their shares.
    pub(crate) fn take_outputs(&self, thorough: bool) -> Vec<(u64, W::Output)> {
        self.change(|state| {
            if thorough {
                state.backlog.recall_all();
            }
            mem::take(&mut state.backlog.outputs)
        })
    }
}
