//! A simulated thread's state: what it does next, and what it waits for.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use ctlpool::checker::{PoolId, TaskId, WaitsFor};

use super::Claim;

/// The thread that runs the program's closure.
pub(crate) const MAIN: usize = 0;

/// A line of the program.
pub(crate) type Line = &'static Location<'static>;

/// The address of an object. Threads borrow what they wait on or hold, so it cannot move meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key(usize);

impl Key {
    pub fn of<T: ?Sized>(object: &T) -> Self {
        Self(std::ptr::from_ref(object).addr())
    }
}

/// An operation, before which another thread may run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub verb: &'static str,
    pub kind: Kind,
    /// Reports leave out a step that has no line.
    pub at: Option<Line>,
}

impl Step {
    #[inline]
    #[track_caller]
    pub fn new(verb: &'static str, kind: Kind) -> Self {
        let at = Some(Location::caller());
        Self { verb, kind, at }
    }

    pub fn unseen(verb: &'static str, kind: Kind) -> Self {
        Self {
            verb,
            kind,
            at: None,
        }
    }
}

/// What a step tells the scheduler: whether to try a preemption, and whether the thread is spinning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Changes something.
    Write,
    /// Only looks.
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
    /// Returns to the program's code, which may touch memory that is not simulated.
    Return,
    /// Parks inside a pool.
    PoolPark,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Wait {
    Nothing,
    Lock(Claim),
    /// A notification, which turns this into a wait for the lock.
    Condvar {
        key: Key,
        made: Line,
        lock: Claim,
    },
    /// A change to a channel, a barrier or a waker.
    Change {
        key: Key,
        what: &'static str,
    },
    Unpark,
    Pool(WaitsFor),
    /// The end of one of a pool's threads, which the pool joins.
    PoolThread(PoolId, usize),
    Thread(usize),
    Scope(Key),
    /// Only the deadline.
    Time,
    /// An instant at which no other thread can run.
    Quiet,
}

#[derive(Clone, Debug)]
pub(crate) struct Thread {
    pub name: Option<Arc<str>>,
    pub spawned_at: Option<Line>,
    pub scope: Option<Key>,
    /// The step that it takes when it next runs, or is taking.
    pub step: Step,
    /// Its latest step that has a line.
    pub seen: Option<Step>,
    pub wait: Wait,
    pub deadline: Option<Duration>,
    pub ended: bool,
    /// Its steps and choices so far.
    pub index: u64,
    /// The execution's step at which it last ran, or waited for anything but a lock.
    pub ready_since: u64,
    /// The tokens of `thread::park` and of the pools' parking.
    pub unparked: bool,
    pub unparked_by_pool: bool,
    /// The panics that it is unwinding from.
    pub unwinding: usize,
    /// A panic that it has caught, and resumes once its scope has ended.
    pub held_panic: Option<usize>,
    /// The panic that ended it, until it is joined.
    pub unjoined_panic: Option<usize>,
    pub detached: bool,
    /// The pool whose worker it is.
    pub pool: Option<PoolId>,
    /// The calls to pools and the tasks that it is inside, innermost last.
    pub calls: Vec<Step>,
    pub tasks: Vec<Option<TaskId>>,
}

impl Thread {
    pub fn new(name: Option<Arc<str>>, spawned_at: Option<Line>) -> Self {
        Self {
            name,
            spawned_at,
            scope: None,
            step: Step::unseen("start", Kind::Write),
            seen: None,
            wait: Wait::Nothing,
            deadline: None,
            ended: false,
            index: 0,
            ready_since: 0,
            unparked: false,
            unparked_by_pool: false,
            unwinding: 0,
            held_panic: None,
            unjoined_panic: None,
            detached: false,
            pool: None,
            calls: Vec::new(),
            tasks: Vec::new(),
        }
    }

    /// Whether it waits for time itself, and not for something else with a timeout.
    pub fn is_asleep(&self) -> bool {
        let for_time = matches!(
            self.wait,
            Wait::Time | Wait::Pool(WaitsFor::Time | WaitsFor::Alarm(_))
        );
        for_time && self.deadline.is_some()
    }

    /// Whether it is a pool's thread with nothing to do.
    pub fn is_idle(&self) -> bool {
        matches!(
            self.wait,
            Wait::Pool(WaitsFor::Work(_) | WaitsFor::Alarm(_))
        )
    }
}
