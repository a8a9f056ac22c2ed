//! Where a [`Fifo`](crate::Fifo) keeps its tasks.

#[cfg(feature = "alloc")]
use alloc::collections::VecDeque;

/// A sequence of tasks, oldest first, which is empty by default.
///
/// A store of fixed size needs a slot for each task that may wait, and one for each taker. A push
/// beyond the bound that finds no slot then answers [`Push::Full`](crate::Push::Full), and its
/// submitter ends with [`Executed::Saturated`](crate::Executed::Saturated).
pub trait Store<T>: Default {
    /// How many tasks it holds.
    fn count(&self) -> usize;

    /// Adds `task` as the newest.
    ///
    /// # Errors
    ///
    /// Gives the task back if there is no slot for it.
    fn push(&mut self, task: T) -> Result<(), T>;

    /// Removes the oldest task.
    fn pop(&mut self) -> Option<T>;

    /// Removes the task that has `index` older ones before it.
    fn remove(&mut self, index: usize) -> Option<T>;
}

#[cfg(feature = "alloc")]
impl<T> Store<T> for VecDeque<T> {
    fn count(&self) -> usize {
        self.len()
    }

    fn push(&mut self, task: T) -> Result<(), T> {
        self.push_back(task);
        Ok(())
    }

    fn pop(&mut self) -> Option<T> {
        self.pop_front()
    }

    fn remove(&mut self, index: usize) -> Option<T> {
        VecDeque::remove(self, index)
    }
}
