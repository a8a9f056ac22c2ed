//! The queue's contract.

use crate::arithmetic;

/// On what condition a push adds its task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Admit {
    /// A taker is free for it.
    IfIdle,
    /// A taker is free for it, or fewer than `capacity` tasks wait.
    IfRoom,
    /// As `IfRoom`; or else in exchange for the oldest waiting task, if there is one.
    Displacing,
    /// Whatever the bound.
    Beyond,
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

    /// The same queue, where `exempt` of its tasks do not count against the bound: due timers and helpers.
    /// Beside those, a take can make room.
    #[inline]
    #[must_use]
    pub fn exempting(self, exempt: usize) -> Self {
        let capacity = self.rules().exempting(exempt).capacity;
        Self { capacity, ..self }
    }

    /// The answer to a push.
    #[inline]
    pub fn push(self, admit: Admit) -> Push {
        self.rules().push(admit)
    }

    /// The answer to a take, or `None` if the taker must go on waiting. `expired` says whether the
    /// keep-alive time has run out.
    #[inline]
    pub fn take(self, patience: Patience, expired: bool) -> Option<Take> {
        self.rules().take(patience, expired)
    }

    /// The answer to a peek.
    #[inline]
    pub fn peek(self) -> Peek {
        self.rules().peek()
    }

    #[inline(always)]
    pub(crate) const fn rules(self) -> arithmetic::Occupancy<usize> {
        arithmetic::Occupancy {
            len: self.len,
            takers: self.takers,
            capacity: self.capacity,
            closed: self.closed,
        }
    }
}
