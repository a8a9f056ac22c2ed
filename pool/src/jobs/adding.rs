//! Adding a job to a group.
//!
//! As many jobs may wait as tasks may in the pool's queue. A job beyond that goes into the backlog too, but
//! does not count until there is room for it, and its submitter waits until then.

use std::time::Duration;

use super::backlog::SPAWNED;
use super::group::{Group, State};
use super::work::Work;
use crate::runtime::Refusal;
use crate::sync::{Parker, Wake, stand_back, unwind};
use crate::task::{Awaited, Owner, RejectReason, context};

/// An outsider that fills a backlog this long first sleeps. Otherwise it would be woken for every job, and no
/// runner would have room for a share.
const LONG_BACKLOG: usize = 16_384;
/// It sleeps this long for each job, up to 2 ms in all. Adding a job takes about as long, and a backlog fills only
/// if it drains more slowly than that, so as a rule jobs are left when the sleep ends.
const SLEEP_PER_JOB: Duration = Duration::from_nanos(30);

const SHUT_DOWN: Refusal = (RejectReason::ShutDown, None);

type Refused<W> = (<W as Work>::Job, Refusal);

#[derive(Default)]
pub(crate) struct Added {
    /// The job's number, if it is beyond the bound. The caller then adds no other until the group `has_room`.
    pub(crate) beyond: Option<u64>,
    /// Whether the backlog has outputs, the shares aside.
    pub(crate) has_outputs: bool,
}

impl<W: Work> Group<W> {
    /// Adds a job, and waits for room if it must, until the group's deadline.
    #[inline]
    pub(crate) fn push(&self, job: W::Job) -> Result<(), Refused<W>> {
        let beyond = self.push_ahead(job)?.beyond;
        beyond.map_or(Ok(()), |number| self.wait_for_room(number))
    }

    /// Adds a job, and does not wait. A cancelled group abandons the job at once.
    #[inline]
    pub(crate) fn push_ahead(&self, job: W::Job) -> Result<Added, Refused<W>> {
        // No helper need be called for a share, since one is on call for as long as a share is lent.
        match self.push_to_own_share(job) {
            Ok(()) => Ok(Added::default()),
            Err((job, is_spawned)) => self.push_to_backlog(job, is_spawned),
        }
    }

    fn push_to_backlog(&self, job: W::Job, is_spawned: bool) -> Result<Added, Refused<W>> {
        let mut state = self.state.lock();
        // Under the lock, so that a cancel or a stop that these tests miss finds the job.
        if W::JOBS_ARE_TASKS && !self.runtime.accepts_jobs() {
            return Err((job, SHUT_DOWN));
        }
        state.last_number += 1;
        let (number, mut added) = (state.last_number, Added::default());
        added.has_outputs = !state.backlog.outputs.is_empty();
        if self.signal.is_raised() {
            (state.running, added.has_outputs) = (state.running + 1, true);
            drop(state);
            self.abandon(vec![(number, job)], true);
            return Ok(added);
        }
        let entry = (if is_spawned { SPAWNED } else { number }, job);
        state.backlog.add(entry);
        let limit = self.limit(&state).saturating_add(state.submitters.len());
        if state.backlog.slots() > limit {
            state.backlog.recall_all();
            added.beyond = (state.backlog.len() > limit).then_some(number);
        }
        let (is_on_call, owner) = (self.crew.is_on_call(), self.take_owner_to_wake(&mut state));
        state.helped_at.take_if(|_| !is_on_call);
        drop(state);
        owner.into_iter().for_each(Wake::deliver);
        self.observe_queue(1);
        // A worker's helper is refused only by a pool that has stopped, and then `stop` finds the job.
        if !is_on_call && let Err(refusal) = self.call_helper() {
            match self.change(|state| self.take_back(state, number)) {
                Some(job) => return self.refuse(job, refusal),
                None => unwind::discard(refusal),
            }
        }
        if added.beyond.is_some() && self.runtime.control.capacity() > 0 {
            self.runtime.grow();
        }
        Ok(added)
    }

    /// `None` means that the job is accepted after all: another thread has taken it, or the owner will run it.
    fn take_back(&self, state: &mut State<W>, number: u64) -> Option<W::Job> {
        state.backlog.recall_all();
        let index = state.backlog.find(number).filter(|_| W::JOBS_ARE_TASKS)?;
        let (_, job) = state.backlog.remove(index, false)?;
        // So a group with one submitter has no gaps in its numbers.
        state.last_number -= u64::from(number == state.last_number);
        Some(job)
    }

    fn refuse<T>(&self, job: W::Job, refusal: Refusal) -> Result<T, Refused<W>> {
        self.observe_queue(-1);
        Err((job, refusal))
    }

    /// Gives the next number to an output that has no job.
    pub(crate) fn push_output(&self, output: W::Output) {
        self.change(|state| {
            state.last_number += 1;
            state.backlog.record([(state.last_number, output, None)]);
        });
    }

    pub(crate) fn has_room(&self) -> bool {
        let state = self.state.lock();
        state.backlog.len() <= self.limit(&state)
    }

    /// Waits as a submitter does for room in the pool's queue. `settle` takes it off the list when there is room.
    #[cold]
    fn wait_for_room(&self, number: u64) -> Result<(), Refused<W>> {
        let (runtime, deadline) = (&*self.runtime, self.signal.deadline);
        let bound = runtime.control.capacity();
        if bound >= LONG_BACKLOG && !context::holds_permit(runtime.id) {
            stand_back(SLEEP_PER_JOB * bound.min(4 * LONG_BACKLOG) as u32);
        }
        let (mut has_waited, mut is_gridlocked) = (false, false);
        loop {
            let (parker, mut until) = (Parker::new(), deadline);
            let ended = self.change(|state| {
                let has_room = has_waited && state.submitters.remove(&number).is_none();
                let is_refused = !runtime.accepts_jobs() && (!has_room || !self.is_active());
                let refused = is_refused.then(|| self.take_back(state, number)).flatten();
                if refused.is_some() || has_room || is_gridlocked || deadline.has_passed() {
                    state.overflow += usize::from(!has_room && is_gridlocked);
                    return Some(refused);
                }
                state.stretch.apply_if_due();
                if let (_, true) = runtime.control.bound() {
                    until = deadline.min(state.stretch.next());
                }
                state.backlog.recall_all();
                state.submitters.insert(number, parker.unparker());
                None
            });
            if let Some(refused) = ended {
                return refused.map_or(Ok(()), |job| self.refuse(job, SHUT_DOWN));
            }
            has_waited = true;
            is_gridlocked = !self.wait_briefly(&parker)
                && runtime.park(&parker, until, Awaited::RoomForJob, true);
        }
    }
}
