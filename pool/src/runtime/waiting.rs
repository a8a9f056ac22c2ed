//! One submitter's wait for room, on a thread or as a future.

use std::task::Waker;

use ctlpool_core::{Policy, Terms, Until, Wait};

use super::Runtime;
use crate::queue::{Request, Waiter};
use crate::sync::{Instant, Parker, WaitsFor, Wake};
use crate::task::{Awaited, Owner};

/// How often a thread may see room, and lose it to another, before it joins the line.
const TRIES_OUTSIDE_LINE: u32 = 8;

/// What one call does when the pool is saturated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WhenFull {
    /// What the pool's policy says.
    Policy,
    Reject,
    /// Waits for room, and rejects at the deadline. With none, it is `Block`.
    Wait(Instant),
}

impl WhenFull {
    pub(crate) const BLOCK: Self = Self::Wait(Instant::NEVER);

    pub(super) fn deadline(self) -> Instant {
        match self {
            Self::Policy | Self::Reject => Instant::NEVER,
            Self::Wait(deadline) => deadline,
        }
    }
}

pub(super) struct Waiting<'a> {
    runtime: &'a Runtime,
    pub(super) waiter: Waiter,
    tries: u32,
    pub(super) when_full: WhenFull,
    /// For a future, which gives up where a thread would park.
    pub(super) waker: Option<&'a Waker>,
}

impl<'a> Waiting<'a> {
    #[inline(always)]
    pub(super) fn new(runtime: &'a Runtime) -> Self {
        Self {
            runtime,
            waiter: Waiter::default(),
            tries: 0,
            when_full: WhenFull::BLOCK,
            waker: None,
        }
    }

    pub(super) fn wait(&mut self, terms: Terms, until: Until) -> Wait {
        let (runtime, deadline) = (self.runtime, self.when_full.deadline());
        let has_deadline = deadline != Instant::NEVER;
        let by_policy = self.when_full == WhenFull::Policy;
        let is_unblocked = || by_policy && runtime.saturation.lock().policy() != Policy::Block;
        let request = Request {
            terms,
            until,
            has_deadline,
            gives_up: &|| deadline.has_passed() || is_unblocked(),
        };
        let mut look = |wake| (runtime.queue).look_for_room(&mut self.waiter, &request, wake);
        if let Some(waker) = self.waker {
            return look(Wake::Future(waker.clone())).unwrap_or(Wait::GaveUp);
        }
        self.tries = self.tries.saturating_add(1);
        // A worker looks first, since it may be the one that has to end a gridlock.
        let lingers = self.tries <= TRIES_OUTSIDE_LINE && !terms.hold_permit();
        if lingers && !deadline.has_passed() && runtime.queue.wait_briefly_for_room() {
            return Wait::Retry;
        }
        loop {
            let parker = Parker::new();
            match look(Wake::of(&parker)) {
                Ok(answer) => return answer,
                // The queue counts a worker that has no deadline, and `Owner::park` any other.
                Err(_) if has_deadline => _ = runtime.park(&parker, deadline, Awaited::Room, false),
                Err(_) if terms.hold_permit() && parker.wait_briefly() => {}
                Err(next_look) => {
                    let _wait = runtime.record_wait(Awaited::Room, deadline, Some(&parker));
                    parker.park(next_look, WaitsFor::Room(runtime.id));
                }
            }
        }
    }
}

impl Drop for Waiting<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.waiter.turn.is_some() {
            self.runtime.queue.leave_line(&mut self.waiter);
        }
    }
}
