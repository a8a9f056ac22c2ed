//! The rule of an elastic queue, which slows its submitters down but never stops them.
//!
//! The tasks in a full queue may be waiting for a submitter, say for a lock that it holds. So a
//! submitter that waits without a deadline gets extra room, in proportion to the longest that the first
//! in line has waited, until the queue is empty.

use core::time::Duration;

/// The extra room of an elastic queue. Replace it with [`NONE`](Self::NONE) when the queue is empty.
///
/// ```
/// use core::time::Duration;
/// use ctlpool_core::Elastic;
///
/// let mut elastic = Elastic::NONE;
/// assert_eq!(elastic.limit(65_536), 65_536);
/// // The first in line has waited this long, and no room has come.
/// assert_eq!(elastic.next_wait(), Duration::from_millis(1));
/// elastic.stretch();
/// assert_eq!(elastic.limit(65_536), 65_536 + 512);
/// assert_eq!(elastic.next_wait(), Duration::from_millis(2));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Elastic {
    /// The longest wait that has run out, in milliseconds: zero or a power of two.
    waited: u32,
}

impl Elastic {
    /// No extra room.
    pub const NONE: Self = Self { waited: 0 };

    /// A wait of this many milliseconds doubles the room.
    const DOUBLING_WAIT: usize = 128;

    /// How many tasks may wait before a submitter without a deadline must, in a queue that begins to
    /// slow submitters at `brake`.
    #[inline]
    pub const fn limit(self, brake: usize) -> usize {
        brake.saturating_add(self.extra(brake))
    }

    /// How far the [`limit`](Self::limit) is above `brake`: the value for [`Census::extra`](crate::Census::extra).
    #[inline]
    pub const fn extra(self, brake: usize) -> usize {
        let each_millisecond = match brake / Self::DOUBLING_WAIT {
            0 => 1,
            slots => slots,
        };
        each_millisecond.saturating_mul(self.waited as usize)
    }

    /// How long the first in line waits for room before it calls [`stretch`](Self::stretch).
    #[inline]
    pub const fn next_wait(self) -> Duration {
        Duration::from_millis(self.next() as u64)
    }

    /// Doubles the extra room.
    #[inline]
    pub const fn stretch(&mut self) {
        self.waited = self.next();
    }

    const fn next(self) -> u32 {
        if self.waited == 0 {
            1
        } else {
            self.waited.saturating_mul(2)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_tasks_wait_four_seconds_in_all() {
        let (mut elastic, mut waited) = (Elastic::NONE, Duration::ZERO);
        while elastic.limit(65_536) < 1_000_000 {
            waited += elastic.next_wait();
            elastic.stretch();
        }
        assert_eq!(waited, Duration::from_millis(4095));
    }

    #[test]
    fn every_stretch_gives_room_however_small_the_brake() {
        let mut elastic = Elastic::NONE;
        let limits = [(); 4].map(|()| {
            elastic.stretch();
            elastic.limit(2)
        });
        assert_eq!(limits, [3, 4, 6, 10]);
    }
}
