//! Adding a job to a group.
//!
//! As many jobs may wait as tasks may in the pool's queue. A job beyond that goes into the backlog too, but
//! does not count until there is room for it, and its submitter waits until then.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use ctlpool_core::Elastic;

use super::backlog::SPAWNED;
use super::group::{Group, State};
use super::work::Work;
use crate::runtime::Refusal;
use crate::sync::Ordering::Relaxed;
use crate::sync::wait::waking;
use crate::sync::{Instant, Parker, stand_back, unwind};
use crate::task::{Awaited, Owner, RejectReason, context};

/// An outsider that fills a backlog this long first sleeps for less time than that takes to drain. Otherwise it
/// would be woken for every job, and no runner would have room for a share.
const LONG_BACKLOG: usize = 16_384;
const DRAINING: Duration = Duration::from_micros(200);

type Refused<W> = (<W as Work>::Job, Refusal);

impl<W: Work> Group<W> {
    /// Adds a job, and waits for room if it must, until the group's deadline.
    #[inline]
    pub(crate) fn push(self: &Arc<Self>, job: W::Job) -> Result<(), Refused<W>> {
        self.push_ahead(job)?
            .map_or(Ok(()), |number| self.wait_for_room(number))
    }

    /// Adds a job, and returns its number if it is beyond the bound. The caller then adds no other until
    /// the group `has_room`. A cancelled group abandons the job at once.
    #[inline]
    pub(crate) fn push_ahead(self: &Arc<Self>, job: W::Job) -> Result<Option<u64>, Refused<W>> {
        if let Err((job, is_spawned)) = self.push_to_own_share(job) {
            return self.push_to_backlog(job, is_spawned);
        }
        self.observe_queue(1);
        self.call_helper_as_worker();
        Ok(None)
    }

    fn push_to_backlog(
        self: &Arc<Self>,
        job: W::Job,
        is_spawned: bool,
    ) -> Result<Option<u64>, Refused<W>> {
        if W::JOBS_ARE_TASKS && self.key.load(Relaxed) == 0 {
            self.enlist();
        }
        let mut state = self.state.lock();
        // Under the lock, so that a cancel or a stop that these tests miss finds the job.
        if W::JOBS_ARE_TASKS && !self.runtime.accepts_jobs() {
            return Err((job, (RejectReason::ShutDown, None)));
        }
        let number = state.backlog.next_number();
        if self.signal.is_raised() {
            state.running += 1;
            drop(state);
            self.abandon(vec![(number, job)], true);
            return Ok(None);
        }
        let goes_first = is_spawned && !self.runtime.has_one_worker_at_most();
        state
            .backlog
            .add(if goes_first { SPAWNED } else { number }, job);
        let limit = self.limit(&state).saturating_add(state.submitters.len());
        if state.backlog.slots() > limit {
            state.backlog.recall_all();
        }
        let (is_beyond, is_on_call) = (state.backlog.len() > limit, self.crew.is_on_call());
        state.helped_at.take_if(|_| !is_on_call);
        waking(move |wakeups| self.wake_owner(&mut state, wakeups));
        self.observe_queue(1);
        if !is_on_call && let Err(refusal) = self.call_helper() {
            // A worker's helper is refused only by a pool that has stopped, and then `stop` finds the job.
            match W::JOBS_ARE_TASKS
                .then(|| self.change(|state| self.take_back(state, number)))
                .flatten()
            {
                Some(job) => return Err(self.refuse(job, refusal)),
                None => unwind::discard(refusal),
            }
        }
        if is_beyond && self.runtime.control.bound().0 > 0 {
            self.runtime.grow();
        }
        Ok(is_beyond.then_some(number))
    }

    /// `None` means that another thread has taken the job, which is then accepted after all.
    fn take_back(&self, state: &mut State<W>, number: u64) -> Option<W::Job> {
        state.backlog.recall_all();
        let (_, job) = state.backlog.remove(state.backlog.find(number)?, false)?;
        state.backlog.return_number(number);
        Some(job)
    }

    fn refuse(&self, job: W::Job, refusal: Refusal) -> Refused<W> {
        self.observe_queue(-1);
        (job, refusal)
    }

    /// Gives the next number to an output that has no job.
    pub(crate) fn push_output(&self, output: W::Output) {
        self.change(|state| {
            let number = state.backlog.next_number();
            state.backlog.lists.add_output(number, output);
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
        if runtime.control.bound().0 >= LONG_BACKLOG && !context::holds_permit(runtime.id) {
            stand_back(DRAINING);
        }
        let (mut has_waited, mut is_gridlocked, mut stretch) = (false, false, None);
        loop {
            let parker = Parker::new();
            let ended = self.change(|state| {
                let has_room = mem::replace(&mut has_waited, true)
                    && state.submitters.remove(&number).is_none();
                if !runtime.accepts_jobs()
                    && (!has_room || !self.is_active())
                    && let Some(job) = self.take_back(state, number)
                {
                    return Some(Err(job));
                }
                if has_room || is_gridlocked || deadline.has_passed() {
                    state.overflow += usize::from(!has_room && is_gridlocked);
                    return Some(Ok(()));
                }
                // Another submitter may have stretched the group meanwhile.
                if stretch
                    .take_if(|(time, _): &mut (Instant, Elastic)| time.has_passed())
                    .is_some_and(|(_, was)| was == state.elastic)
                {
                    state.elastic.stretch();
                }
                stretch = runtime.control.bound().1.then(|| {
                    stretch.unwrap_or((Instant::after(state.elastic.next_wait()), state.elastic))
                });
                state.backlog.recall_all();
                state.submitters.insert(number, parker.unparker());
                None
            });
            if let Some(ended) = ended {
                return ended.map_err(|job| self.refuse(job, (RejectReason::ShutDown, None)));
            }
            let until = stretch.map_or(deadline, |(time, _)| time.min(deadline));
            is_gridlocked = !self.wait_briefly(&parker)
                && runtime.park(&parker, until, Awaited::RoomForJob, true);
        }
    }
}
