//! Which workers count towards a gridlock, and which of them goes beyond the bound.
//!
//! [`Census::is_gridlocked`](crate::Census::is_gridlocked) says when no thread is left to make room.
//! Any blocked worker could then go on. The one that is awake costs no switch of threads, so it does,
//! but not without limit: the others would starve.

/// The order in which a gridlock admits its workers' tasks. A pool keeps one for its whole life.
///
/// ```
/// let mut gridlock = ctlpool_core::Gridlock::default();
/// while gridlock.admits(false) {}
/// // The worker that has waited longest is woken, and asks in its turn.
/// assert!(gridlock.admits(true));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gridlock {
    /// Admissions since the last one of the worker that had waited longest.
    in_a_row: u32,
}

impl Gridlock {
    /// How many tasks in a row may pass the worker that has waited longest.
    pub const ADMISSIONS_IN_A_ROW: u32 = 256;

    /// The value for [`Census::blocked`](crate::Census::blocked), in a host whose workers can join.
    ///
    /// Of the pool's `workers`, `waiting` wait for room, and `joining` are parked in a join of one of
    /// its tasks. If that is all of them, and every joined task is still running, then the joiners wait
    /// for those who wait for room, and count too. `joined_tasks_run` is called last, if at all.
    #[inline]
    pub fn blocked_workers(
        workers: usize,
        waiting: usize,
        joining: usize,
        joined_tasks_run: impl FnOnce() -> bool,
    ) -> usize {
        let parked = waiting.saturating_add(joining);
        if waiting > 0 && parked >= workers && joined_tasks_run() {
            parked
        } else {
            waiting
        }
    }

    /// Whether a worker that was answered [`Wait::Exceed`](crate::Wait::Exceed) may go on. If not, it
    /// waits, and the host must wake the blocked worker that has waited longest.
    #[must_use]
    pub const fn admits(&mut self, has_waited_longest: bool) -> bool {
        if has_waited_longest {
            self.in_a_row = 0;
        } else if self.in_a_row < Self::ADMISSIONS_IN_A_ROW {
            self.in_a_row += 1;
        } else {
            return false;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of a thousand tasks pass the worker that has waited longest.
    fn passing(gridlock: &mut Gridlock) -> usize {
        (0..1000).filter(|_| gridlock.admits(false)).count()
    }

    #[test]
    fn the_longest_waiter_is_passed_256_times_between_its_turns() {
        let mut gridlock = Gridlock::default();
        assert_eq!(passing(&mut gridlock), 256);
        assert!(gridlock.admits(true));
        assert!(gridlock.admits(false) && gridlock.admits(true));
        assert_eq!(passing(&mut gridlock), 256);
    }

    #[test]
    fn joiners_are_blocked_only_while_their_tasks_run() {
        assert_eq!(Gridlock::blocked_workers(3, 1, 2, || true), 3);
        assert_eq!(Gridlock::blocked_workers(3, 1, 2, || false), 1);
    }

    #[test]
    fn joiners_are_not_blocked_beside_a_free_worker_or_without_a_waiter() {
        let unasked = || unreachable!("the joined tasks decide nothing");
        assert_eq!(Gridlock::blocked_workers(4, 1, 2, unasked), 1);
        assert_eq!(Gridlock::blocked_workers(2, 0, 2, unasked), 0);
    }
}
