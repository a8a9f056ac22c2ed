//! One submitter's wait for room, on a thread or as a future.

use std::task::Waker;

use ctlpool_core::{Policy, Terms, Until, Wait};

use super::Runtime;
use crate::queue::{Request, Waiter};
use crate::sync::wait::Wake;
use crate::sync::{Instant, Parker, WaitsFor};
use crate::task::{Awaited, Owner, context};

/// How often a thread may see room, and lose it to another, before it joins the line.
const TRIES_OUTSIDE_LINE: u8 = 8;

pub(super) struct Waiting<'a> {
    runtime: &'a Runtime,
    pub(super) waiter: Waiter,
    tries_outside_line: u8,
    pub(super) deadline: Instant,
    /// Whether it waits only as long as the pool's policy is `Block`.
    pub(super) by_policy: bool,
    /// For a future, which gives up where a thread would park, and then sets `is_pending`.
    pub(super) waker: Option<&'a Waker>,
    pub(super) is_pending: bool,
}

impl<'a> Waiting<'a> {
    #[inline(always)]
    pub(super) fn new(runtime: &'a Runtime) -> Self {
        Self {
            runtime,
            waiter: Waiter::default(),
            tries_outside_line: 0,
            deadline: Instant::NEVER,
            by_policy: false,
            waker: None,
            is_pending: false,
        }
    }

    pub(super) fn wait(&mut self, terms: Terms, until: Until) -> Wait {
        let (runtime, deadline) = (self.runtime, self.deadline);
        let request = Request {
            terms,
            until,
            load: &runtime.loader(),
            thread: context::thread_key(),
            has_deadline: deadline != Instant::NEVER,
            gives_up: &|| {
                deadline.has_passed()
                    || self.by_policy && runtime.saturation.policy() != Policy::Block
            },
        };
        let mut look = |wake| (runtime.queue).look_for_room(&mut self.waiter, &request, wake);
        if let Some(waker) = self.waker {
            let answer = look(Wake::Future(waker.clone()));
            self.is_pending = answer.is_err();
            return answer.unwrap_or(Wait::GaveUp);
        }
        // A worker looks first, since it may be the one that has to end a gridlock.
        if !terms.hold_permit()
            && !deadline.has_passed()
            && self.tries_outside_line < TRIES_OUTSIDE_LINE
        {
            self.tries_outside_line += 1;
            if runtime.queue.wait_briefly_for_room() {
                return Wait::Retry;
            }
        }
        loop {
            let (parker, reason) = (Parker::new(), WaitsFor::Room(runtime.id));
            match look(Wake::from(&parker)) {
                Ok(answer) => return answer,
                // The queue counts a worker that has no deadline, and `Owner::park` any other.
                Err(_) if request.has_deadline => {
                    _ = runtime.park(&parker, deadline, Awaited::Room, false)
                }
                Err(_) if terms.hold_permit() && parker.wait_briefly() => {}
                Err(next_look) => {
                    runtime.record_wait(Awaited::Room, deadline, Some(&parker), || {
                        parker.park(next_look, reason)
                    })
                }
            }
        }
    }
}

impl Drop for Waiting<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.waiter.has_waited() {
            (self.runtime.queue).leave_line(&mut self.waiter, &self.runtime.loader());
        }
    }
}
