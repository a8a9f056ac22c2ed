//! A queue that keeps the contract.

#[cfg(feature = "alloc")]
use alloc::collections::VecDeque;
use core::marker::PhantomData;

use crate::{Admit, Census, Ctl, Occupancy, Patience, Push, Seen, Store, Take, Until};

/// A queue that keeps the contract, all but the waiting. Put it behind a lock and add wake-ups.
///
/// `Fifo<T>` is on the heap, and needs the feature `alloc`. Without that, give it a [`Store`].
///
/// ```
/// use ctlpool_core::{Admit, Fifo, Push};
///
/// let mut handoff = Fifo::new(0);
/// assert_eq!(handoff.push("a", Admit::IfRoom), (Push::Full, Some("a")));
/// handoff.announce();
/// assert_eq!(handoff.push("a", Admit::IfRoom), (Push::Queued, None));
/// assert_eq!(handoff.take(), Some("a"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fifo<T, #[cfg(feature = "alloc")] S = VecDeque<T>, #[cfg(not(feature = "alloc"))] S> {
    tasks: S,
    takers: usize,
    capacity: usize,
    closed: bool,
    task: PhantomData<T>,
}

#[cfg(feature = "alloc")]
impl<T> Fifo<T> {
    /// An open queue in which `capacity` tasks may wait: 0 for a handoff, `usize::MAX` for no bound.
    pub const fn new(capacity: usize) -> Self {
        Self::new_in(capacity, VecDeque::new())
    }

    /// The queued tasks, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.tasks.iter()
    }

    /// Removes the tasks that `keep` refuses. Run [`TryTerminate`](crate::TryTerminate) afterwards.
    pub fn retain(&mut self, keep: impl FnMut(&T) -> bool) {
        self.tasks.retain(keep);
    }
}

impl<T, S: Store<T>> Fifo<T, S> {
    /// An open queue in which `capacity` tasks may wait, and which keeps them in `store`.
    pub const fn new_in(capacity: usize, store: S) -> Self {
        Self {
            tasks: store,
            takers: 0,
            capacity,
            closed: false,
            task: PhantomData,
        }
    }

    /// The queue's numbers.
    #[inline]
    pub fn occupancy(&self) -> Occupancy {
        Occupancy {
            len: self.tasks.count(),
            takers: self.takers,
            capacity: self.capacity,
            closed: self.closed,
        }
    }

    /// Offers `task`. Also returns the task that is left over: this one if it was refused, or the
    /// one that it displaced.
    #[inline]
    pub fn push(&mut self, task: T, admit: Admit) -> (Push, Option<T>) {
        self.place(task, self.occupancy().push(admit))
    }

    /// As [`push`](Self::push), for [`Effect::PushOwed`](crate::Effect::PushOwed) in a pool whose
    /// word is `ctl`.
    pub fn push_owed(&mut self, task: T, admit: Admit, ctl: Ctl) -> (Push, Option<T>) {
        let queue = Census::new(ctl, self.occupancy()).queue_for_owed();
        self.place(task, queue.push(admit))
    }

    #[inline]
    fn place(&mut self, task: T, answer: Push) -> (Push, Option<T>) {
        let left_over = match answer {
            Push::Full | Push::Closed => return (answer, Some(task)),
            Push::Queued => None,
            Push::Displaced => self.tasks.remove(self.takers),
        };
        match self.tasks.push(task) {
            Ok(()) => (answer, left_over),
            // A displaced task has freed a slot, so none is lost here.
            Err(task) => (Push::Full, Some(task)),
        }
    }

    /// Changes how many tasks may wait, and drops none. Run [`Resize`](crate::Resize) afterwards.
    pub fn set_capacity(&mut self, capacity: usize) {
        self.capacity = capacity;
    }

    /// Adds a taker.
    pub fn announce(&mut self) {
        self.takers = self.takers.saturating_add(1);
    }

    /// Removes a taker.
    pub fn withdraw(&mut self) {
        self.takers = self.takers.saturating_sub(1);
    }

    /// Ends a take: removes a taker, and the oldest task if there is one.
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        self.withdraw();
        self.tasks.pop()
    }

    /// One look by a waiting taker: ends the take with its answer and task, or returns `None` if it
    /// must go on waiting. `expired` says whether the keep-alive time has run out.
    ///
    /// ```
    /// use ctlpool_core::{Admit, Fifo, Patience, Take};
    ///
    /// let mut queue = Fifo::new(1);
    /// queue.announce();
    /// assert_eq!(queue.try_take(Patience::KeepAlive, false), None);
    /// queue.push("a", Admit::IfRoom);
    /// assert_eq!(queue.try_take(Patience::KeepAlive, true), Some((Take::Task, Some("a"))));
    /// ```
    #[inline]
    pub fn try_take(&mut self, patience: Patience, expired: bool) -> Option<(Take, Option<T>)> {
        let answer = self.occupancy().take(patience, expired)?;
        Some((answer, self.take()))
    }

    /// Whether a submitter that waits for room must go on waiting, given `ctl` and the sizes.
    pub fn keeps_waiting(&self, until: Until, seen: Seen) -> bool {
        self.occupancy().push(Admit::IfRoom) == Push::Full && !until.is_met(seen)
    }

    /// Refuses every later push.
    pub fn close(&mut self) {
        self.closed = true;
    }

    /// Removes all tasks, oldest first.
    pub fn drain(&mut self) -> S {
        core::mem::take(&mut self.tasks)
    }
}
