//! The *patrol*: a timed look at the line, for the sake of futures, which keep no time and may never be polled again.
//!
//! It wakes more waiters while room goes unused, ends a reservation, and stretches an elastic queue. The timer
//! thread makes it, or idle workers if the OS refuses that thread.

use std::time::Duration;

use super::Waiter;
use super::line::WITHOUT_DEADLINE;
use crate::queue::Locked;
use crate::sync::{Instant, Wake};

/// How long room may go unused behind a future that has been woken.
pub(crate) const PATROL_INTERVAL: Duration = Duration::from_millis(10);

/// With no timer for a patrol, up to this many waiters are all woken instead. With more, the wake-ups
/// would grow with the square of their number.
const FEW_WAITERS: usize = 64;

impl Locked<'_> {
    pub(super) fn ask_for_patrol(&mut self) {
        let line = &mut self.tail.line;
        if !line.expects_patrol {
            (line.expects_patrol, line.batch, line.turned_away) = (true, 0, 0);
            self.wakeups.add([Wake::Future(self.queue.alarm.clone())]);
        }
    }

    /// Wakes submitters that wait although they could go on: twice as many each time, unless most of
    /// the last were turned away. Asks for the next patrol if one may be needed.
    pub(crate) fn patrol(&mut self) {
        let line = &mut self.tail.line;
        let has_paid = line.turned_away <= line.batch / 2;
        let batch = (2 * line.batch * usize::from(has_paid)).max(1);
        line.stretch.apply_if_due();
        let queue = self.bounded();
        let is_reserved = self.as_found_by(&Waiter::default(), queue) != queue;
        let wakes_one = |_: &usize| !is_reserved && self.offer_room() || self.offer_growth();
        let woken = (0..batch).take_while(wakes_one).count();
        let line = &mut self.tail.line;
        let awaits_stretch =
            line.oldest(WITHOUT_DEADLINE).is_some() && line.next_stretch() != Instant::NEVER;
        (line.expects_patrol, line.workers_patrol) = (false, Instant::NEVER);
        if line.parked() > 0 && (woken > 0 || is_reserved || awaits_stretch) {
            self.ask_for_patrol();
            self.tail.line.batch = woken;
        }
    }

    /// The patrol can have no timer. It is left to idle workers if the waiters are many. Otherwise they all
    /// get now what it would bring them later.
    pub(crate) fn patrol_without_timer(&mut self) {
        let line = &mut self.tail.line;
        if !line.is_elastic && line.parked() > FEW_WAITERS && self.queue.control.workers() > 0 {
            line.workers_patrol = Instant::after(PATROL_INTERVAL);
            return self.wake_takers();
        }
        if line.is_elastic {
            line.stretch.room.stretch();
        }
        if line.is_first_overdue() {
            line.pass_over_first();
        }
        line.expects_patrol = false;
        self.wake_submitters();
    }
}
