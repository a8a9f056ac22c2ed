//! Times how long the queue stands still while tasks wait for room in it.
//!
//! The workers may be stuck on something that the pool cannot see: a lock that a waiting task holds,
//! or room in that task's own pool. So no task waits without limit in its own pool, or in a ring, while
//! nothing is taken from the queue. On the heap, the core's [`Standstill`] rations the extra room. Fixed memory
//! needs no ration, since its slots run out, and could not link those rules without a panic handler.

use core::{marker::PhantomData, time::Duration};

use ctlpool_core::{Occupancy, Standstill};

use crate::Memory;
use crate::memory::Deque;
use crate::time::minus;

/// The default for fixed memory. It is long, because a task may come back at its end.
const FIXED_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Watch<M> {
    patience: Duration,
    /// Those tasks.
    waiters: usize,
    /// From when the queue is known to have stood still. It outlasts a wait, so that a task which
    /// submits many under one lock needs its patience only once.
    still_since: Option<Duration>,
    standstill: Standstill,
    memory: PhantomData<fn() -> M>,
}

impl<M: Memory> Watch<M> {
    const GROWS: bool = M::Tasks::<()>::LIMIT == usize::MAX;

    pub fn new(patience: Option<Duration>) -> Self {
        let default = match Self::GROWS {
            true => Duration::ZERO,
            false => FIXED_PATIENCE,
        };
        Self {
            patience: patience.unwrap_or(default),
            waiters: 0,
            still_since: None,
            standstill: Standstill::new(),
            memory: PhantomData,
        }
    }

    pub fn begin_wait(&mut self, now: Duration) {
        if Self::GROWS && self.waiters == 0 {
            self.standstill.begin_watch(now);
        }
        self.waiters = self.waiters.saturating_add(1);
        self.still_since.get_or_insert(now);
    }

    pub fn end_wait(&mut self) {
        self.waiters = self.waiters.saturating_sub(1);
    }

    /// Lets one waiting task go beyond the bound, or says how long to sleep before asking again.
    pub fn ask(&mut self, now: Duration, queue: Occupancy) -> Result<(), Option<Duration>> {
        let still_for = minus(now, self.still_since.unwrap_or(now));
        if still_for < self.patience {
            Err((self.patience != Duration::MAX).then(|| minus(self.patience, still_for)))
        } else if Self::GROWS {
            let asked = self.standstill.ask(now, queue.len, queue.capacity);
            asked.map_err(|end| Some(minus(end, now)))
        } else {
            Ok(())
        }
    }

    /// A task has left the queue. The clock is read only if that concerns somebody.
    pub fn moved(&mut self, now: impl FnOnce() -> Duration) {
        let now = (self.waiters > 0 || self.standstill.awaits_move()).then(now);
        self.still_since = now.filter(|_| self.waiters > 0);
        if let Some(now) = now.filter(|_| Self::GROWS) {
            self.standstill.moved(now);
        }
    }

    /// A push has found room within the bound.
    pub fn found_room(&mut self) {
        self.standstill.lapse();
    }
}
