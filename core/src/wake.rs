//! Which taker to wake, for a host that does not wake them all.
//!
//! A taker that waits in `take` either *searches*, which means that it will look at the queue again
//! before it sleeps or leaves, or it *sleeps*. No task waits beside a sleeper, because
//!
//! ```text
//! a task is queued and a taker sleeps  =>  a taker searches
//! ```
//!
//! A taker goes to sleep only where [`Occupancy::take`](crate::Occupancy::take) has no answer, so
//! on an empty queue. That leaves two actions that could break the rule, a push and the end of a
//! search, and each asks [`Sleepers`] in the same action. A taker that is woken searches from that
//! instant. So a stream of pushes costs one wake-up, not one each.

use crate::arithmetic;

/// The takers that wait in `take`, as they are after a push or a take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sleepers {
    /// Takers that will not look at the queue until they are woken or time out.
    pub asleep: usize,
    /// Takers that will look at the queue again by themselves.
    pub searching: usize,
}

impl Sleepers {
    /// So many takers sleep, and so many search.
    #[inline]
    pub const fn new(asleep: usize, searching: usize) -> Self {
        Self { asleep, searching }
    }

    /// Whether a push that has queued its task wakes a sleeper.
    #[inline]
    pub fn wake_after_push(self) -> bool {
        self.rules().wake_after_push()
    }

    /// Whether a searcher that has ended its take, and left `queued` tasks behind, wakes a sleeper.
    #[inline]
    pub fn wake_after_take(self, queued: usize) -> bool {
        self.rules().wake_after_take(queued)
    }

    #[inline(always)]
    const fn rules(self) -> arithmetic::Sleepers<usize> {
        arithmetic::Sleepers {
            asleep: self.asleep,
            searching: self.searching,
        }
    }
}
