//! The core's effects, performed on real threads. Nothing here decides what comes next.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::{io, mem};

use ctlpool_core::{
    Admit, AsyncHost, BlockingHost, Ctl, Driver, Host, Machine, Patience, Peek, Push, Run,
    RunState, Seen, Sizes, Spawn, Start, Take, Until, Wait,
};

use crate::context;
use crate::control::Epoch;
use crate::queue::{Seat, Standing};
use crate::run::{Unpublished, publish_after};
use crate::shared::Shared;
use crate::stats::Outcome;
use crate::task::Task;
use crate::wait::{Deadline, Ticket};
use crate::worker;

/// The host of one call into a pool, or of one worker.
pub(crate) struct PoolHost<'a> {
    shared: &'a Arc<Shared>,
    /// The task to place. After a displacing push, the task that it displaced.
    pub(crate) submitted: Option<Task>,
    pub(crate) current: Option<Task>,
    /// Its handle resolves once this thread has announced or given back its count, so that a
    /// joiner finds the worker free.
    ran: Option<Unpublished>,
    pub(crate) seat: Seat,
    /// Of the last load.
    epoch: Epoch,
    /// The count that this thread's last CAS made.
    count: u32,
    pub(crate) role: Role,
    pub(crate) room: RoomWait,
    pub(crate) drained: Vec<Task>,
    pub(crate) spawn_error: Option<io::Error>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Caller,
    /// A caller that holds the count of a worker that did not start, and runs a task in its stead.
    StandIn,
    Worker,
}

/// How a submitter waits for room.
pub(crate) struct RoomWait {
    pub(crate) deadline: Deadline,
    /// Whether to give up at once if this thread works for the pool.
    pub(crate) unless_inside: bool,
    waited: bool,
    ticket: Option<Ticket>,
}

impl<'a> PoolHost<'a> {
    #[inline(always)]
    pub(crate) fn new(shared: &'a Arc<Shared>) -> Self {
        Self {
            shared,
            submitted: None,
            current: None,
            ran: None,
            seat: Seat::default(),
            epoch: Epoch::default(),
            count: 0,
            role: Role::Caller,
            room: RoomWait {
                deadline: Deadline::NEVER,
                unless_inside: true,
                waited: false,
                ticket: None,
            },
            drained: Vec::new(),
            spawn_error: None,
        }
    }

    pub(crate) fn drive<M: Machine>(&mut self, machine: M) -> M::Outcome {
        self.finish(Driver::new(), machine)
    }

    #[inline(never)]
    pub(crate) fn finish<M: Machine>(&mut self, driver: Driver, place: M) -> M::Outcome {
        context::mid_call(self.shared.id, || driver.finish(place, self))
    }

    /// Whether the caller should run its task rather than wait for room that it may have to make.
    pub(crate) fn must_not_wait(&self) -> bool {
        self.room.unless_inside && context::is_inside(self.shared)
    }

    /// Whether dropping the host of a submission that has ended would do nothing.
    #[inline(always)]
    pub(crate) fn is_bare(&self) -> bool {
        debug_assert!(self.current.is_none() && self.ran.is_none() && self.drained.is_empty());
        self.submitted.is_none() && !self.room.waited && self.spawn_error.is_none()
    }

    fn count_taken(&mut self, count: u32) {
        self.count = count;
        self.shared.observer.worker_added();
        if self.role == Role::Worker {
            self.record_largest();
        }
    }

    fn record_largest(&self) {
        let largest = &self.shared.counters.largest;
        largest.fetch_max(self.count as usize, Relaxed);
    }

    fn count_returned(&mut self) {
        let shared = self.shared;
        publish_after(&mut self.ran, |wakeups| {
            shared.queue.leave(&mut self.seat, wakeups)
        });
        shared.observer.worker_removed();
        if self.role == Role::StandIn {
            self.role = Role::Caller;
            shared.lifecycle.depart();
        }
    }

    fn state_advanced(&self, from: RunState, to: RunState) {
        let shared = self.shared;
        shared.observer.state_changed(to);
        match to {
            RunState::Running | RunState::Shutdown | RunState::Tidying => {}
            RunState::Stop => shared.lifecycle.stop(),
            RunState::Terminated => shared.lifecycle.terminate(),
        }
        if from == RunState::Running {
            shared.queue.wake_submitters();
            shared.run_hook(&shared.hooks.on_shutdown);
            self.run_last_hook_if_ready();
        }
    }

    fn run_last_hook_if_ready(&self) {
        if self.shared.lifecycle.is_ready_for_last_hook() {
            self.shared.run_hook(&self.shared.hooks.on_terminated);
        }
    }

    #[cold]
    fn wait_for_task(&mut self, patience: Patience) -> Take {
        let Shared { queue, control, .. } = &**self.shared;
        let outdated = || control.epoch() != self.epoch;
        match queue.take(&mut self.seat, patience, control.keep_alive(), outdated) {
            Ok(task) => {
                self.current = Some(task);
                self.shared.observer.dequeued(1);
                Take::Task
            }
            Err(answer) => answer,
        }
    }

    #[cold]
    fn run_as_stand_in(&mut self, task: Task) -> Option<Outcome> {
        self.role = Role::StandIn;
        let shared = self.shared;
        shared.lifecycle.arrive();
        shared.as_worker(|| shared.run(task, &mut self.ran))
    }
}

fn is_met(until: Until, shared: &Shared) -> bool {
    let (ctl, sizes, _) = shared.control.load();
    until.is_met(Seen::new(ctl, sizes))
}

impl Host for PoolHost<'_> {
    #[inline(always)]
    fn load(&mut self) -> (Ctl, Sizes) {
        let (ctl, sizes, epoch) = self.shared.control.load();
        self.epoch = epoch;
        (ctl, sizes)
    }

    #[inline(never)]
    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        if !self.shared.control.compare_exchange(current, new) {
            return false;
        }
        if new.worker_count() > current.worker_count() {
            self.count_taken(new.worker_count());
        } else if new.worker_count() < current.worker_count() {
            self.count_returned();
        }
        if new.run_state() > current.run_state() {
            self.state_advanced(current.run_state(), new.run_state());
        }
        true
    }

    #[inline(always)]
    fn push(&mut self, admit: Admit) -> Push {
        let shared = self.shared;
        loop {
            let Some(answer) = shared.queue.push(&mut self.submitted, admit) else {
                shared.purge();
                continue;
            };
            if answer == Push::Queued {
                shared.observer.enqueued();
            }
            return answer;
        }
    }

    #[inline(always)]
    fn announce(&mut self) {
        let shared = self.shared;
        let (seat, current) = (&mut self.seat, &mut self.current);
        publish_after(
            &mut self.ran,
            #[inline(always)]
            |wakeups| shared.queue.announce(seat, current, wakeups),
        );
    }

    fn withdraw(&mut self) {
        self.shared.queue.withdraw();
    }

    fn peek(&mut self) -> Peek {
        self.shared.queue.peek()
    }

    fn close(&mut self) {
        self.shared.queue.close();
    }

    fn drain(&mut self) {
        self.drained = self.shared.queue.drain();
        self.shared.observer.dequeued(self.drained.len());
    }

    fn wake(&mut self) {
        self.shared.queue.wake_everyone();
    }

    #[inline(never)]
    fn spawn(&mut self, start: Start) -> Spawn {
        let first_task = match start {
            Start::WithTask => {
                self.shared.queue.stand_busy(&mut self.seat);
                self.submitted.take()
            }
            Start::Idle => None,
        };
        match worker::start(self.shared, first_task) {
            Ok(()) => {
                // The worker has inherited it.
                self.seat.standing = Standing::Free;
                self.record_largest();
                Spawn::Started
            }
            Err((error, first_task)) => {
                self.shared.observer.spawn_failed(&error);
                self.submitted = self.submitted.take().or(first_task);
                self.spawn_error = Some(error);
                Spawn::Refused
            }
        }
    }

    fn on_terminated(&mut self) {
        self.run_last_hook_if_ready();
    }
}

impl BlockingHost for PoolHost<'_> {
    #[inline(always)]
    fn take(&mut self, patience: Patience) -> Take {
        // `announce` may have taken it already.
        if self.current.is_none() {
            return self.wait_for_task(patience);
        }
        self.shared.observer.dequeued(1);
        Take::Task
    }

    #[cold]
    fn wait_for_room(&mut self, until: Until) -> Wait {
        if self.must_not_wait() {
            return Wait::GaveUp;
        }
        self.room.waited = true;
        let shared = self.shared;
        match (shared.queue).wait_for_room(self.room.deadline, || is_met(until, shared)) {
            true => Wait::Retry,
            false => Wait::GaveUp,
        }
    }

    #[inline(always)]
    fn run_task(&mut self) -> Run {
        let task = self.current.take().expect("a run follows a take");
        let outcome = match self.role {
            Role::Worker => self.shared.run(task, &mut self.ran),
            Role::Caller | Role::StandIn => self.run_as_stand_in(task),
        };
        self.seat.tally.count(outcome);
        match outcome {
            Some(Outcome::Completed) | None => Run::Completed,
            Some(Outcome::Panicked) => Run::Panicked,
        }
    }
}

/// For submitters, whose only take is a poll.
impl AsyncHost for PoolHost<'_> {
    async fn take(&mut self, patience: Patience) -> Take {
        BlockingHost::take(self, patience)
    }

    async fn wait_for_room(&mut self, until: Until) -> Wait {
        self.room.waited = true;
        let shared = self.shared;
        poll_fn(|context| {
            if self.must_not_wait() {
                return Poll::Ready(Wait::GaveUp);
            }
            let (ticket, waker) = (&mut self.room.ticket, context.waker());
            match shared
                .queue
                .poll_for_room(ticket, waker, || is_met(until, shared))
            {
                true => Poll::Ready(Wait::Retry),
                false => Poll::Pending,
            }
        })
        .await
    }

    async fn run_task(&mut self) -> Run {
        BlockingHost::run_task(self)
    }
}

impl Drop for PoolHost<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if mem::take(&mut self.room.waited) {
            self.shared.queue.pass_on_room(self.room.ticket);
        }
    }
}
