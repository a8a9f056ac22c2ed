//! When a worker may keep the tasks of a scope to itself.
//!
//! Tasks that spawn tasks would make every worker fight for the queue. So while all are busy, a worker
//! may *lease* some of the queue's slots, and fill and empty them alone, newest first. To the machines
//! nothing changes: a task in a leased slot is in the queue. The host takes the leases back, with their
//! tasks, before any action whose answer they could affect.

use core::time::Duration;

use crate::{Occupancy, Sizes};

/// Fewer slots would not pay for their lease, and a deep tree needs no more.
const SLOTS: core::ops::RangeInclusive<usize> = 8..=256;
/// Out of so many tasks, one comes from the shared queue, if that has any. It is prime so that it does
/// not fall in step with the work.
const SHARED_EVERY: u32 = 61;
/// Out of so many, one is the lease's oldest, and one follows a look at another worker's lease.
const OLDEST_EVERY: u32 = 4096;
/// Tasks this slow gain nothing from a lease, and would keep others waiting for long.
const SLOW_TASK: Duration = Duration::from_micros(500);

/// Where a worker that has a lease looks first for its next task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// The task that it spawned last, which keeps the tree of waiting tasks narrow.
    Newest,
    /// The oldest in its lease, which would otherwise wait for as long as tasks spawn tasks.
    Oldest,
    /// The shared queue, unless that is empty.
    Shared,
    /// The shared queue, after taking back a lease whose worker is stuck in one task.
    Review,
    /// The shared queue, after taking back every lease.
    Recall,
}

/// One worker's rhythm, by which no task starves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Leasing {
    taken: u32,
    /// When it last read the clock, and whether its tasks were quick up to then.
    checked: Duration,
    is_quick: bool,
}

impl Leasing {
    /// How many slots a busy worker may lease, given a queue whose capacity leaves out those that are
    /// leased already. There are none beside an idle worker, and none where tasks must start in order.
    #[inline]
    pub fn slots(queue: Occupancy, sizes: Sizes) -> usize {
        let slots = (queue.capacity.saturating_sub(queue.len) / 2).min(*SLOTS.end());
        let is_saturated = queue.takers == 0 && !queue.closed;
        if is_saturated && sizes.max() > 1 && SLOTS.contains(&slots) {
            slots
        } else {
            0
        }
    }

    /// Where the next task comes from. `now` is the time since any fixed instant. While tasks are quick,
    /// it is seldom called.
    #[inline]
    pub fn next_source(&mut self, now: impl FnOnce() -> Duration) -> Source {
        self.taken = self.taken.wrapping_add(1);
        if !self.is_quick || self.taken % SHARED_EVERY == 0 {
            let (now, tasks) = (now(), if self.is_quick { SHARED_EVERY } else { 1 });
            self.is_quick = now.saturating_sub(self.checked) < SLOW_TASK * tasks;
            self.checked = now;
            if !self.is_quick {
                return Source::Recall;
            }
        }
        match (self.taken % OLDEST_EVERY, self.taken % SHARED_EVERY) {
            (0, _) => Source::Oldest,
            (1024, _) => Source::Review,
            (_, 0) => Source::Shared,
            (_, _) => Source::Newest,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_takes_half_the_room_of_a_saturated_pool_at_most() {
        let open = Occupancy {
            len: 4,
            takers: 0,
            capacity: 100,
            closed: false,
        };
        let slots = |queue, max| Leasing::slots(queue, Sizes::new(1, max).unwrap());
        assert_eq!(slots(open, 2), 48);
        assert_eq!(
            slots(
                Occupancy {
                    capacity: usize::MAX,
                    ..open
                },
                2
            ),
            256
        );
        assert_eq!(
            slots(
                Occupancy {
                    capacity: 19,
                    ..open
                },
                2
            ),
            0
        );
        assert_eq!(slots(Occupancy { takers: 1, ..open }, 2), 0);
        assert_eq!(
            slots(
                Occupancy {
                    closed: true,
                    ..open
                },
                2
            ),
            0
        );
        assert_eq!(slots(open, 1), 0);
    }

    #[test]
    fn slow_tasks_start_in_the_order_of_the_shared_queue() {
        let (mut leasing, mut now) = (Leasing::default(), Duration::ZERO);
        let mut after = |micros| {
            now += Duration::from_micros(micros);
            leasing.next_source(|| now)
        };
        assert_eq!(
            [10_000, 10_000, 1].map(&mut after),
            [Source::Recall, Source::Recall, Source::Newest]
        );
        let slow = [10_000; 100].map(after);
        assert_eq!(slow[60..], [Source::Recall; 40]);
    }

    #[test]
    fn every_source_has_its_turn() {
        let mut leasing = Leasing::default();
        let sources = [(); 4096].map(|()| leasing.next_source(|| Duration::ZERO));
        let count = |source| sources.iter().filter(|&&other| other == source).count();
        assert_eq!(
            [Source::Oldest, Source::Review, Source::Shared].map(count),
            [1, 1, 67]
        );
    }
}
