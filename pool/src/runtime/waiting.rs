//! One submitter's wait for room, on a thread or as a future.

use std::sync::{Arc, Weak};
use std::task::{self, Waker};

use ctlpool_core::{Policy, Terms, Until, Wait};

use super::Runtime;
use super::ring::{Edges, Ring};
use crate::queue::{PATROL_INTERVAL, Request, Waiter};
use crate::sync::wait::Wake;
use crate::sync::{Instant, WaitsFor, thread};
use crate::task::{AnyCell, Phase, context};

/// How often a thread may see room, and lose it to another, before it joins the line.
const TRIES_OUTSIDE_LINE: u8 = 8;

/// What outlasts one poll of a future.
#[derive(Default)]
pub(super) struct Progress {
    waiter: Waiter,
    /// The waits of other pools on this one that this wait stands for.
    edges: Edges,
}

impl Progress {
    pub(super) fn has_waited(&self) -> bool {
        self.waiter.has_waited()
    }

    /// Ends the call.
    #[inline(always)]
    pub(super) fn end(&mut self, runtime: &Runtime) {
        if self.waiter.has_waited() {
            self.leave_line(runtime);
        }
    }

    #[cold]
    fn leave_line(&mut self, runtime: &Runtime) {
        self.edges = Edges::default();
        runtime
            .queue
            .leave_line(&mut self.waiter, &runtime.loader());
    }
}

pub(super) struct Waiting<'a> {
    runtime: &'a Arc<Runtime>,
    pub(super) progress: Progress,
    tries_outside_line: u8,
    pub(super) deadline: Instant,
    /// Whether the task may go beyond the bound. It need not if the caller has set a time limit.
    pub(super) may_exceed: bool,
    /// Whether it waits only as long as the pool's policy is `Block`.
    pub(super) by_policy: bool,
    /// For a future, which gives up where a thread would park.
    pub(super) waker: Option<&'a Waker>,
    /// Whether that future cannot be woken at the end of its patience, and so has none.
    pub(super) has_no_timer: bool,
    /// Set if it did give up so. Besides when it is woken, it must be polled at this time.
    pub(super) pending: Option<Instant>,
}

impl<'a> Waiting<'a> {
    #[inline(always)]
    pub(super) fn new(runtime: &'a Arc<Runtime>) -> Self {
        Self {
            runtime,
            progress: Progress::default(),
            tries_outside_line: 0,
            deadline: Instant::NEVER,
            may_exceed: true,
            by_policy: false,
            waker: None,
            has_no_timer: false,
            pending: None,
        }
    }

    #[inline(always)]
    pub(super) fn waiter(&self) -> &Waiter {
        &self.progress.waiter
    }

    /// `inside` has the terms of the core's `WaitOrExceed`, and is `None` for its `WaitForRoom`.
    pub(super) fn wait(&mut self, inside: Option<Terms>, until: Until) -> Wait {
        let queue = &self.runtime.queue;
        let is_insider = inside.is_some() && self.may_exceed;
        let mut may_wait_briefly = self.waker.is_none() && !self.deadline.has_passed();
        // An insider looks first, since room may never come.
        if !is_insider && may_wait_briefly && self.tries_outside_line < TRIES_OUTSIDE_LINE {
            self.tries_outside_line += 1;
            if queue.wait_briefly_for_room() {
                return Wait::Retry;
            }
            may_wait_briefly = false;
        }
        loop {
            let wake = self
                .waker
                .map_or_else(Wake::this_thread, |waker| Wake::Future(waker.clone()));
            let next_look = match self.look(
                inside.unwrap_or(Terms::Outside(Policy::Block)),
                until,
                is_insider,
                wake,
            ) {
                Ok(answer) => {
                    self.progress.edges = Edges::default();
                    return answer;
                }
                Err(next_look) => next_look.min(self.deadline),
            };
            if self.waker.is_some() {
                self.pending = Some(next_look);
                return Wait::GaveUp;
            }
            if !(std::mem::take(&mut may_wait_briefly) && queue.wait_briefly_for_room()) {
                thread::park(next_look, WaitsFor::Room(self.runtime.id));
            }
        }
    }

    fn look(
        &mut self,
        terms: Terms,
        until: Until,
        is_insider: bool,
        wake: Wake,
    ) -> Result<Wait, Instant> {
        let runtime = self.runtime;
        // The new edges are in place before the old ones go, so no other pool sees a gap.
        self.progress.edges = if is_insider {
            runtime.await_room()
        } else {
            Edges::default()
        };
        let is_own =
            context::is_inside(runtime.id) || context::is_caller_run(|pool| pool == runtime.id);
        let mut request = Request {
            terms,
            until,
            load: &runtime.loader(),
            insider: is_insider.then(context::thread_key),
            minds_standstill: is_insider && is_own,
            must_not_wait: is_insider && self.has_no_timer,
            gives_up: &|| {
                self.deadline.has_passed()
                    || self.by_policy && runtime.saturation.policy() != Policy::Block
            },
        };
        let waiter = &mut self.progress.waiter;
        let again = wake.clone();
        let answer = runtime.queue.look_for_room(waiter, &request, wake);
        if answer.is_ok() || !is_insider {
            return answer;
        }
        // Only now does the queue count this wait, which may be the one that closes a ring.
        match runtime.ring() {
            Ring::None => return answer,
            Ring::Possible if request.minds_standstill => return answer,
            Ring::Possible => request.minds_standstill = true,
            Ring::Gridlocked => request.must_not_wait = true,
        }
        runtime.queue.look_for_room(waiter, &request, again)
    }
}

impl Drop for Waiting<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.progress.end(self.runtime);
    }
}

/// A worker that is parked in a join makes no room. Without this, the task that it joins would get room
/// only at each standstill.
pub(super) struct Joining(Arc<Runtime>);

impl Joining {
    pub(super) fn begin(runtime: Arc<Runtime>, cell: Arc<AnyCell>) -> Self {
        let is_running = Box::new(move || cell.state().phase() == Phase::Running);
        runtime
            .queue
            .set_joiner(context::thread_key(), Some(is_running), &runtime.loader());
        Self(runtime)
    }
}

impl Drop for Joining {
    fn drop(&mut self) {
        self.0
            .queue
            .set_joiner(context::thread_key(), None, &self.0.loader());
    }
}

/// The waker by which the queue asks for a patrol.
pub(super) fn patrol(runtime: Weak<Runtime>) -> Arc<impl task::Wake> {
    Arc::new(Patrol {
        runtime,
        is_due: false,
    })
}

struct Patrol {
    runtime: Weak<Runtime>,
    is_due: bool,
}

impl task::Wake for Patrol {
    fn wake(self: Arc<Self>) {
        let Some(runtime) = self.runtime.upgrade() else {
            return;
        };
        if self.is_due {
            return runtime.queue.patrol(&runtime.loader());
        }
        let due = Waker::from(Arc::new(Self {
            runtime: Arc::downgrade(&runtime),
            is_due: true,
        }));
        match runtime.set_alarm(Instant::after(PATROL_INTERVAL), due) {
            Some(alarm) => alarm.detach(),
            None => runtime.queue.give_up_patrol(&runtime.loader()),
        }
    }
}
