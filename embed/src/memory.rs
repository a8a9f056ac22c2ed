//! Where a pool keeps its tasks and its waiting threads.

#[cfg(feature = "alloc")]
use alloc::collections::VecDeque;

use ctlpool_core::Store;

use crate::worker::Ticket;

/// Where a pool keeps its tasks and its waiting threads: `Heap` or [`Fixed`].
pub trait Memory: 'static {
    #[doc(hidden)]
    type Tasks<T: Send>: Deque<T>;
    #[doc(hidden)]
    type Threads<T: Send>: Deque<T>;
    #[doc(hidden)]
    type Tickets: AsMut<[Option<Ticket>]> + Send + Sync;
    #[doc(hidden)]
    const BLANK_TICKETS: Self::Tickets;
}

/// Memory that grows on demand. It needs the feature `alloc`.
#[cfg(feature = "alloc")]
#[derive(Debug)]
pub enum Heap {}

#[cfg(feature = "alloc")]
impl Memory for Heap {
    type Tasks<T: Send> = Growing<T>;
    type Threads<T: Send> = Growing<T>;
    type Tickets = [Option<Ticket>; 0];
    const BLANK_TICKETS: Self::Tickets = [];
}

/// Memory of a fixed size, all of it inside the pool's [`Storage`](crate::Storage).
///
/// `TASKS` is at least the capacity plus max, because the queue also holds a task for each worker
/// that is about to take one. `THREADS` is at least max. Up to `THREADS` callers can sleep for each
/// of room, idleness and termination; any more look again every millisecond.
#[derive(Debug)]
pub enum Fixed<const TASKS: usize, const THREADS: usize> {}

impl<const TASKS: usize, const THREADS: usize> Memory for Fixed<TASKS, THREADS> {
    type Tasks<T: Send> = Ring<T, TASKS>;
    type Threads<T: Send> = Ring<T, THREADS>;
    type Tickets = [Option<Ticket>; THREADS];
    const BLANK_TICKETS: Self::Tickets = [const { None }; THREADS];
}

/// A sequence of at most `LIMIT` items. Other crates cannot name it, which seals [`Memory`].
pub trait Deque<T>: Store<T> + Send {
    const LIMIT: usize;

    fn item(&mut self, index: usize) -> Option<&mut T>;
}

/// A queue on the heap that gives back the memory of a burst.
#[cfg(feature = "alloc")]
#[derive(Debug)]
pub struct Growing<T>(VecDeque<T>);

#[cfg(feature = "alloc")]
impl<T> Default for Growing<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

#[cfg(feature = "alloc")]
impl<T: Send> Deque<T> for Growing<T> {
    const LIMIT: usize = usize::MAX;

    fn item(&mut self, index: usize) -> Option<&mut T> {
        self.0.get_mut(index)
    }
}

#[cfg(feature = "alloc")]
impl<T> Store<T> for Growing<T> {
    fn count(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn push(&mut self, item: T) -> Result<(), T> {
        if self.0.len() == self.0.capacity() && self.0.try_reserve(1).is_err() {
            return Err(item);
        }
        self.0.push_back(item);
        Ok(())
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        // Halving at a quarter keeps the cost amortised constant.
        if self.0.capacity() > 1024 && self.0.len() < self.0.capacity() / 4 {
            self.0.shrink_to(self.0.capacity() / 2);
        }
        self.0.pop_front()
    }

    fn remove(&mut self, index: usize) -> Option<T> {
        self.0.remove(index)
    }
}

/// A queue of fixed capacity.
#[derive(Debug)]
pub struct Ring<T, const N: usize> {
    slots: [Option<T>; N],
    front: usize,
    len: usize,
}

impl<T, const N: usize> Ring<T, N> {
    fn position(&self, index: usize) -> Option<usize> {
        self.front.checked_add(index)?.checked_rem(N)
    }

    fn slot(&mut self, index: usize) -> Option<&mut Option<T>> {
        let position = self.position(index).filter(|_| index < N)?;
        self.slots.get_mut(position)
    }
}

impl<T, const N: usize> Default for Ring<T, N> {
    fn default() -> Self {
        Self {
            slots: [const { None }; N],
            front: 0,
            len: 0,
        }
    }
}

impl<T: Send, const N: usize> Deque<T> for Ring<T, N> {
    const LIMIT: usize = N;

    fn item(&mut self, index: usize) -> Option<&mut T> {
        self.slot(index)?.as_mut()
    }
}

impl<T, const N: usize> Store<T> for Ring<T, N> {
    fn count(&self) -> usize {
        self.len
    }

    fn push(&mut self, item: T) -> Result<(), T> {
        let Some(slot) = self.slot(self.len) else {
            return Err(item);
        };
        *slot = Some(item);
        self.len = self.len.saturating_add(1);
        Ok(())
    }

    fn pop(&mut self) -> Option<T> {
        self.remove(0)
    }

    fn remove(&mut self, index: usize) -> Option<T> {
        self.slot(index)?.as_ref()?;
        // Each item in front of the removed one moves back by a slot.
        let mut carried = None;
        for index in 0..=index {
            carried = core::mem::replace(self.slot(index)?, carried);
        }
        self.front = self.position(1)?;
        self.len = self.len.saturating_sub(1);
        carried
    }
}
