//! Submitters that wait for room.
//!
//! Each place that comes free wakes one of them. The one woken may not use the place: it may time
//! out, be dropped, or start a worker instead. So when its call ends, it passes the wake-up on.
//! What concerns them all (a count given back, a resize, a shutdown) wakes them all.

use std::task::Waker;

use ctlpool_core::{Admit, Push};

use super::{Head, TaskQueue};
use crate::sys;
use crate::wait::{self, Deadline, Ticket, WaitList, waking};

fn submitters(head: &mut Head) -> &mut WaitList {
    &mut head.submitters
}

impl TaskQueue {
    /// Waits for room, or for `otherwise`. Whoever makes that true must then wake the submitters.
    pub(crate) fn wait_for_room(&self, deadline: Deadline, otherwise: impl Fn() -> bool) -> bool {
        // Without this, room that others always take first would keep the caller past its time.
        if deadline.has_passed() {
            return false;
        }
        // A long pause cost nothing if the workers have not run dry.
        if sys::linger(|| self.has_room(), |_| !self.looks_empty()) {
            return true;
        }
        wait::park_on(&self.head.lock, submitters, deadline, |_, _| {
            self.has_room() || otherwise()
        })
    }

    /// As [`wait_for_room`](Self::wait_for_room), for a future.
    pub(crate) fn poll_for_room(
        &self,
        ticket: &mut Option<Ticket>,
        waker: &Waker,
        otherwise: impl Fn() -> bool,
    ) -> bool {
        wait::poll_on(&self.head.lock, submitters, ticket, waker, |_| {
            self.has_room() || otherwise()
        })
    }

    /// Ends a call that has waited.
    pub(crate) fn pass_on_room(&self, ticket: Option<Ticket>) {
        if let Some(ticket) = ticket {
            wait::leave(&self.head.lock, submitters, ticket);
        }
        waking(|wakeups| {
            let mut head = self.head.lock.lock();
            if !head.submitters.is_empty() && self.has_room() {
                wakeups.add_oldest(&mut head.submitters);
            }
        });
    }

    pub(crate) fn wake_submitters(&self) {
        waking(|wakeups| wakeups.add_all(&mut self.head.lock.lock().submitters));
    }

    /// Spent tasks count as room, since a push that finds the queue full purges them.
    fn has_room(&self) -> bool {
        let mut tail = self.tail.lock.lock();
        tail.spent > 0 || self.occupancy(&mut tail).push(Admit::IfRoom) != Push::Full
    }
}
