//! The queue's contract, and a queue that keeps it.

use alloc::collections::VecDeque;

use crate::{Seen, Until};

/// On what condition a push adds its task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Admit {
    /// A taker is free for it.
    IfIdle,
    /// A taker is free for it, or fewer than `capacity` tasks wait.
    IfRoom,
    /// As `IfRoom`; or else in exchange for the oldest waiting task, if there is one.
    Displacing,
}

/// How a push ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Push {
    /// The task is in the queue, for good.
    Queued,
    /// So it is, and the oldest waiting task is out, for the host to discard.
    Displaced,
    /// The condition did not hold. The host keeps the task.
    Full,
    /// The queue is closed. The host keeps the task.
    Closed,
}

/// How long a take may wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Patience {
    /// Not at all.
    Poll,
    /// For the keep-alive time.
    KeepAlive,
    /// Without limit.
    Forever,
}

/// How a take ended. Every answer but `Task` means that the queue was empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Take {
    /// The oldest task is now the host's current task.
    Task,
    /// The queue is open, and the take was a poll, or was woken, perhaps for no reason.
    Empty,
    /// The queue is open, and [`Patience::KeepAlive`] ran out.
    TimedOut,
    /// The queue is closed.
    Closed,
}

/// What a look at the queue found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Peek {
    /// No task, and closed.
    Drained,
    /// No task, and open.
    Empty,
    /// Some tasks, and a taker for each.
    Covered,
    /// More tasks than takers.
    Backlog,
}

/// The numbers that decide every answer of a queue.
///
/// A *taker* is a worker that has announced that it will take, and has not yet done so. It cannot
/// leave while a task is queued, so the first `takers` tasks are as good as running, and only the
/// others *wait*. Capacity bounds the waiting tasks, which makes capacity 0 a direct handoff.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// Tasks in the queue.
    pub len: usize,
    /// Open announcements.
    pub takers: usize,
    /// How many tasks may wait; `usize::MAX` for no bound.
    pub capacity: usize,
    /// Whether the queue has been closed.
    pub closed: bool,
}

impl Occupancy {
    /// Tasks that no taker is free for.
    #[inline]
    pub const fn waiting(self) -> usize {
        self.len.saturating_sub(self.takers)
    }

    /// The answer to a push.
    #[inline]
    pub fn push(self, admit: Admit) -> Push {
        let capacity = match admit {
            Admit::IfIdle => 0,
            Admit::IfRoom | Admit::Displacing => self.capacity,
        };
        if self.closed {
            Push::Closed
        } else if self.len < capacity.saturating_add(self.takers) {
            Push::Queued
        } else if admit == Admit::Displacing && self.waiting() > 0 {
            Push::Displaced
        } else {
            Push::Full
        }
    }

    /// The answer to a peek.
    #[inline]
    pub const fn peek(self) -> Peek {
        match (self.len, self.waiting(), self.closed) {
            (0, _, true) => Peek::Drained,
            (0, _, false) => Peek::Empty,
            (1.., 0, _) => Peek::Covered,
            (1.., 1.., _) => Peek::Backlog,
        }
    }
}

/// A queue that keeps the contract, all but the waiting. Put it behind a lock and add wake-ups.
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
pub struct Fifo<T> {
    tasks: VecDeque<T>,
    takers: usize,
    capacity: usize,
    closed: bool,
}

impl<T> Fifo<T> {
    /// An open queue in which `capacity` tasks may wait: 0 for a handoff, `usize::MAX` for no bound.
    pub const fn new(capacity: usize) -> Self {
        Self {
            tasks: VecDeque::new(),
            takers: 0,
            capacity,
            closed: false,
        }
    }

    /// The queue's numbers.
    pub fn occupancy(&self) -> Occupancy {
        Occupancy {
            len: self.tasks.len(),
            takers: self.takers,
            capacity: self.capacity,
            closed: self.closed,
        }
    }

    /// The queued tasks, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.tasks.iter()
    }

    /// Offers `task`. Also returns the task that is left over: this one if it was refused, or the
    /// one that it displaced.
    pub fn push(&mut self, task: T, admit: Admit) -> (Push, Option<T>) {
        let answer = self.occupancy().push(admit);
        let left_over = match answer {
            Push::Full | Push::Closed => return (answer, Some(task)),
            Push::Queued => None,
            Push::Displaced => self.tasks.remove(self.takers),
        };
        self.tasks.push_back(task);
        (answer, left_over)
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
    pub fn take(&mut self) -> Option<T> {
        self.withdraw();
        self.tasks.pop_front()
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
    pub fn try_take(&mut self, patience: Patience, expired: bool) -> Option<(Take, Option<T>)> {
        let answer = match (self.occupancy().peek(), patience) {
            (Peek::Covered | Peek::Backlog, _) => Take::Task,
            (Peek::Drained, _) => Take::Closed,
            (Peek::Empty, Patience::Poll) => Take::Empty,
            (Peek::Empty, Patience::KeepAlive) if expired => Take::TimedOut,
            (Peek::Empty, Patience::KeepAlive | Patience::Forever) => return None,
        };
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
    pub fn drain(&mut self) -> VecDeque<T> {
        core::mem::take(&mut self.tasks)
    }

    /// Removes the tasks that `keep` refuses. Run [`TryTerminate`](crate::TryTerminate) afterwards.
    pub fn retain(&mut self, keep: impl FnMut(&T) -> bool) {
        self.tasks.retain(keep);
    }
}
