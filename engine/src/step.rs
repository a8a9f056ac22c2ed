//! What a thread tells the scheduler: its next step, and what that step waits for.

use std::time::Duration;

/// A place in the program. Only the front end can read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site(pub u64);

plain_data! {
    /// Something that threads share.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Object {
        /// Tells it from all others in one execution. The highest 2³³ values are the engine's.
        pub id: u64,
        /// Is the same in every execution that has this object. Others may have it too, which only
        /// makes the reduction weaker.
        pub family: u64,
    }

    /// How a step uses an object.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Touch {
        /// It only looks.
        Read,
        /// It may change the object.
        Write,
    }
}

impl Object {
    /// Every transition reads it, and one that cuts the other threads off writes it.
    pub(crate) const EVERYTHING: Self = Self::at(u64::MAX);
    /// Virtual time.
    pub const CLOCK: Self = Self::at(u64::MAX - 1);

    /// An object whose address is the same in every execution.
    pub const fn at(address: u64) -> Self {
        Self {
            id: address,
            family: address,
        }
    }

    /// Whether a thread has ended.
    pub const fn end_of(thread: usize) -> Self {
        Self::at(u64::MAX - 2 - 2 * thread as u64)
    }

    /// Is written when a thread is started or woken, and read when it then runs.
    pub(crate) const fn go_ahead(thread: usize) -> Self {
        Self::at(u64::MAX - 3 - 2 * thread as u64)
    }

    pub(crate) fn is_the_engines(self) -> bool {
        self.id > u64::MAX - (1 << 33)
    }
}

/// An operation, before which another thread may run.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// What a report calls it. It is not empty.
    pub verb: &'static str,
    /// What it does.
    pub kind: Kind,
    /// Reports leave out a step that has no site.
    pub at: Option<Site>,
    /// What it works on. The reduction takes steps on different objects to commute.
    pub object: Option<Object>,
    /// Whether it is far from the user's code. Half of the random executions do not preempt there.
    pub remote: bool,
}

impl Step {
    /// A step with no site and no object.
    pub const fn new(verb: &'static str, kind: Kind) -> Self {
        Self {
            verb,
            kind,
            at: None,
            object: None,
            remote: false,
        }
    }

    /// The same step on `object`.
    #[must_use]
    pub const fn on(mut self, object: Object) -> Self {
        self.object = Some(object);
        self
    }
}

/// What a step tells the scheduler: whether to try a preemption, and whether the thread is spinning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Changes something, unless [`saw`](crate::Execution::saw) says otherwise.
    Write,
    /// Only looks, unless [`wrote`](crate::Execution::wrote) says otherwise.
    Read,
    /// Looks whether a lock is held or a thread has ended.
    Probe,
    /// Reads the time.
    Clock,
    /// Offers others a turn.
    Yield,
    /// Locks or waits, which may be progress or polling.
    Sync,
    /// Unlocks or ends, which others notice early only if they probe.
    Release,
    /// Goes on to code that may touch memory which the front end cannot see.
    Return,
    /// Waits, with no preemption before it.
    Park,
}

/// How a lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A mutex.
    Mutex,
    /// A readers-writer lock, shared.
    Read,
    /// A readers-writer lock, exclusively.
    Write,
}

/// One way of holding one lock.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    /// The lock.
    pub object: Object,
    /// The way.
    pub access: Access,
}

/// What ends a wait, apart from its deadline.
#[derive(Clone, Copy, Debug)]
pub enum Until {
    /// The thread does not wait.
    Now,
    /// The lock is free. The thread holds it when it runs.
    Lock(Claim),
    /// Nobody holds the object.
    Free(Object),
    /// A [`wake`](crate::Execution::wake) of the object.
    Signal(Object),
    /// A wake of the object, which turns this into a wait for the lock with no deadline.
    SignalThenLock(Object, Claim),
    /// That thread has ended.
    End(usize),
    /// Only the deadline.
    Deadline,
    /// No other thread can run.
    Quiet,
}

/// What a step waits for.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    /// The event.
    pub until: Until,
    /// The virtual time at which the wait ends anyway.
    pub deadline: Option<Duration>,
    /// Whether the thread may stay blocked once the main thread has ended.
    pub idle: bool,
    /// Whether the deadline is what the thread wants, and not a timeout.
    pub sleeps: bool,
}

impl Wait {
    /// No wait.
    pub const NONE: Self = Self::until(Until::Now);

    /// A wait with no deadline.
    pub const fn until(until: Until) -> Self {
        Self {
            until,
            deadline: None,
            idle: false,
            sleeps: matches!(until, Until::Deadline),
        }
    }

    /// The same wait, with a deadline.
    #[must_use]
    pub const fn deadline(mut self, deadline: Option<Duration>) -> Self {
        self.deadline = deadline;
        self
    }

    /// The same wait, of a thread that has nothing to do.
    #[must_use]
    pub const fn idle(mut self) -> Self {
        self.idle = true;
        self
    }
}

impl Until {
    /// The object that a thread which waits for this must find free.
    pub(crate) fn gate(self) -> Option<Object> {
        match self {
            Self::Lock(Claim { object, .. }) | Self::Free(object) => Some(object),
            Self::End(thread) => Some(Object::end_of(thread)),
            _ => None,
        }
    }

    pub(crate) fn signal(self) -> Option<Object> {
        match self {
            Self::Signal(object) | Self::SignalThenLock(object, _) => Some(object),
            _ => None,
        }
    }
}
