//! Where a pool keeps its tasks and its waiting threads.

#[cfg(feature = "alloc")]
use alloc::collections::VecDeque;

/// Where a pool keeps its tasks and its waiting threads: `Heap` or [`Fixed`].
pub trait Memory: 'static {
    #[doc(hidden)]
    type Tasks<T: Send>: Deque<T>;
    #[doc(hidden)]
    type Threads<T: Send>: Deque<T>;
}

/// Memory that grows on demand. It needs the feature `alloc`.
#[cfg(feature = "alloc")]
#[derive(Debug)]
pub enum Heap {}

#[cfg(feature = "alloc")]
impl Memory for Heap {
    type Tasks<T: Send> = VecDeque<T>;
    type Threads<T: Send> = VecDeque<T>;
}

/// Memory of a fixed size, all of it inside the pool's [`Storage`](crate::Storage).
///
/// `TASKS` is at least the capacity plus max, because the queue also holds a task for each worker
/// that is about to take one. `THREADS` is at least max. Up to `THREADS` callers can sleep until
/// there is room, and as many until termination; any more look again every millisecond.
#[derive(Debug)]
pub enum Fixed<const TASKS: usize, const THREADS: usize> {}

impl<const TASKS: usize, const THREADS: usize> Memory for Fixed<TASKS, THREADS> {
    type Tasks<T: Send> = Ring<T, TASKS>;
    type Threads<T: Send> = Ring<T, THREADS>;
}

/// A sequence of at most `LIMIT` items. Other crates cannot name it, which seals [`Memory`].
pub trait Deque<T>: Default + Send {
    const LIMIT: usize;

    fn count(&self) -> usize;

    fn item(&mut self, index: usize) -> Option<&mut T>;

    /// Adds `item` at the back, or returns it if there is no slot.
    fn push(&mut self, item: T) -> Result<(), T>;

    /// Removes an item, in a time that grows at most with `index`.
    fn remove(&mut self, index: usize) -> Option<T>;
}

#[cfg(feature = "alloc")]
impl<T: Send> Deque<T> for VecDeque<T> {
    const LIMIT: usize = usize::MAX;

    fn count(&self) -> usize {
        self.len()
    }

    fn item(&mut self, index: usize) -> Option<&mut T> {
        self.get_mut(index)
    }

    fn push(&mut self, item: T) -> Result<(), T> {
        self.push_back(item);
        Ok(())
    }

    fn remove(&mut self, index: usize) -> Option<T> {
        // Give back the memory of a burst. Halving at a quarter keeps the cost amortised constant.
        if self.capacity() > 1024 && self.len() < self.capacity() / 4 {
            self.shrink_to(self.capacity() / 2);
        }
        self.remove(index)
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

    fn count(&self) -> usize {
        self.len
    }

    fn item(&mut self, index: usize) -> Option<&mut T> {
        self.slot(index)?.as_mut()
    }

    fn push(&mut self, item: T) -> Result<(), T> {
        let Some(slot) = self.slot(self.len) else {
            return Err(item);
        };
        *slot = Some(item);
        self.len = self.len.saturating_add(1);
        Ok(())
    }

    fn remove(&mut self, index: usize) -> Option<T> {
        self.item(index)?;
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
