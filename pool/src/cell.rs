//! What a task shares with its handle: the closure, then the result, and who waits for it.
//!
//! ```text
//! Pending --claim--> Running --publish--> Completed, or Panicked --join--> Joined
//!    `----cancel---> Cancelling --------> Cancelled
//! ```
//!
//! One CAS leaves `Pending`, so a task starts at most once and never after a cancel. A cell is
//! finished only when no thread is left in the user's closure or its destructor, and an unwanted
//! result has been dropped. Scopes rely on that.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::{mem, ptr, thread};

use crate::error::JoinError;
use crate::shared::Shared;
use crate::stats::Outcome;
use crate::sys::{self, AtomicBool, AtomicU8, Mutex};
use crate::unwind;
use crate::wait::{self, Deadline, Ticket, WaitList, Wake, Wakeups, waking};

const PENDING: u8 = 0;
const RUNNING: u8 = 1;
const CANCELLING: u8 = 2;
// The rest are finished.
const CANCELLED: u8 = 3;
const COMPLETED: u8 = 4;
const PANICKED: u8 = 5;
const JOINED: u8 = 6;

pub(crate) struct Cell<B: ?Sized> {
    state: AtomicU8,
    interrupted: AtomicBool,
    /// Whether a scope waits for this task.
    pub(crate) scoped: bool,
    watch: Mutex<Watch>,
    body: B,
}

/// A cell as the pool sees it.
pub(crate) type AnyCell = Cell<dyn Body>;

struct Watch {
    /// Woken when the task finishes, and when it is interrupted.
    waiters: WaitList,
    /// The pool that has the task, if one does.
    home: Weak<Shared>,
}

fn waiters(watch: &mut Watch) -> &mut WaitList {
    &mut watch.waiters
}

pub(crate) trait Body: Send + Sync {
    /// Calls the closure and keeps the result.
    fn run(&self) -> Outcome;

    /// Drops the closure.
    fn discard(&self);
}

pub(crate) trait Output<T>: Body {
    /// Takes the result, if it is there. One that comes later is dropped by the thread that made it.
    fn detach(&self) -> Option<thread::Result<T>>;
}

pub(crate) struct Stages<F, T>(Mutex<(Stage<F, T>, Wanted)>);

enum Stage<F, T> {
    Closure(F),
    Empty,
    Result(thread::Result<T>),
}

#[derive(PartialEq)]
enum Wanted {
    Yes,
    No,
}

impl<F, T> Stages<F, T> {
    fn take_closure(&self) -> F {
        match mem::replace(&mut self.0.lock().0, Stage::Empty) {
            Stage::Closure(closure) => closure,
            Stage::Empty | Stage::Result(_) => unreachable!("a task leaves `Pending` once"),
        }
    }
}

impl<F: FnOnce() -> T + Send, T: Send> Body for Stages<F, T> {
    fn run(&self) -> Outcome {
        let result = unwind::catch(self.take_closure());
        let outcome = match result {
            Ok(_) => Outcome::Completed,
            Err(_) => Outcome::Panicked,
        };
        let mut stages = self.0.lock();
        if stages.1 == Wanted::Yes {
            stages.0 = Stage::Result(result);
        } else {
            drop(stages);
            unwind::discard(result);
        }
        outcome
    }

    fn discard(&self) {
        unwind::discard(self.take_closure());
    }
}

impl<F: FnOnce() -> T + Send, T: Send> Output<T> for Stages<F, T> {
    fn detach(&self) -> Option<thread::Result<T>> {
        let mut stages = self.0.lock();
        stages.1 = Wanted::No;
        match mem::replace(&mut stages.0, Stage::Empty) {
            Stage::Result(result) => Some(result),
            stage @ (Stage::Closure(_) | Stage::Empty) => {
                stages.0 = stage;
                None
            }
        }
    }
}

impl<F, T> Cell<Stages<F, T>> {
    pub(crate) fn new(closure: F, home: &Arc<Shared>, scoped: bool) -> Arc<Self> {
        Arc::new(Self {
            state: AtomicU8::new(PENDING),
            interrupted: AtomicBool::new(false),
            scoped,
            watch: Mutex::new(Watch {
                waiters: WaitList::default(),
                home: Arc::downgrade(home),
            }),
            body: Stages(Mutex::new((Stage::Closure(closure), Wanted::Yes))),
        })
    }
}

impl<B: Body + ?Sized> Cell<B> {
    /// Pairs with the store in `finish`, so that a finished task's writes are visible.
    #[inline]
    fn state(&self) -> u8 {
        self.state.load(Acquire)
    }

    #[inline]
    pub(crate) fn is_pending(&self) -> bool {
        self.state() == PENDING
    }

    /// May lag behind the pool's figures; see [`is_finished`](Self::is_finished).
    #[inline]
    pub(crate) fn looks_finished(&self) -> bool {
        self.state() >= CANCELLED
    }

    /// Whoever has seen the pool idle must find its tasks finished. The worker turns idle inside
    /// `publish`, so this waits for that to end.
    pub(crate) fn is_finished(&self) -> bool {
        self.looks_finished() || {
            let _watch = self.watch.lock();
            self.looks_finished()
        }
    }

    pub(crate) fn has_unjoined_panic(&self) -> bool {
        self.state() == PANICKED
    }

    fn leave_pending(&self, state: u8) -> Result<u8, u8> {
        self.state.compare_exchange(PENDING, state, AcqRel, Acquire)
    }

    /// Wins the right to [`run`](Self::run) and the duty to [`publish`](Self::publish).
    pub(crate) fn claim(&self) -> bool {
        self.leave_pending(RUNNING).is_ok()
    }

    /// As `claim`, unless `pool` has handed the task to someone else.
    pub(crate) fn claim_from(&self, pool: &Shared) -> bool {
        let watch = self.watch.lock();
        ptr::eq(watch.home.as_ptr(), pool) && self.claim()
    }

    pub(crate) fn run(&self) -> Outcome {
        self.body.run()
    }

    /// Finishes a task that ran. To whoever looks at the cell, `first` is part of the same action.
    #[inline]
    pub(crate) fn publish<R>(
        &self,
        outcome: Outcome,
        wakeups: &mut Wakeups,
        first: impl FnOnce(&mut Wakeups) -> R,
    ) -> R {
        let state = match outcome {
            Outcome::Completed => COMPLETED,
            Outcome::Panicked => PANICKED,
        };
        self.finish(state, wakeups, first)
    }

    #[inline]
    fn finish<R>(
        &self,
        state: u8,
        wakeups: &mut Wakeups,
        first: impl FnOnce(&mut Wakeups) -> R,
    ) -> R {
        let mut watch = self.watch.lock();
        let result = first(wakeups);
        self.state.store(state, Release);
        wakeups.add_all(&mut watch.waiters);
        result
    }

    /// Drops the closure unless it has started, and says whether it will never start.
    pub(crate) fn cancel(&self) -> bool {
        if let Err(state) = self.leave_pending(CANCELLING) {
            return matches!(state, CANCELLING | CANCELLED);
        }
        self.body.discard();
        let home = self.home();
        waking(|wakeups| self.finish(CANCELLED, wakeups, |_| ()));
        if let Some(home) = home {
            home.note_spent();
        }
        true
    }

    pub(crate) fn home(&self) -> Option<Arc<Shared>> {
        self.watch.lock().home.upgrade()
    }

    pub(crate) fn set_home(&self, home: Weak<Shared>) {
        self.watch.lock().home = home;
    }

    pub(crate) fn interrupt(&self) {
        // Pairs with `is_interrupted`, so that the task sees what its interrupter wrote.
        self.interrupted.store(true, Release);
        waking(|wakeups| wakeups.add_all(&mut self.watch.lock().waiters));
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupted.load(Acquire)
    }

    /// Waits until the task is finished, or `deadline` passes.
    pub(crate) fn wait(&self, deadline: Deadline) -> bool {
        sys::linger(|| self.looks_finished() || deadline.has_passed(), |_| false);
        self.looks_finished()
            || wait::park_on(&self.watch, waiters, deadline, |_, _| self.looks_finished())
    }

    pub(crate) fn poll(&self, ticket: &mut Option<Ticket>, waker: &Waker) -> bool {
        self.looks_finished()
            || wait::poll_on(&self.watch, waiters, ticket, waker, |_| {
                self.looks_finished()
            })
    }

    /// Has this thread unparked when the task is interrupted.
    pub(crate) fn watch(&self) -> Ticket {
        self.watch.lock().waiters.add(Wake::this_thread())
    }

    pub(crate) fn unwatch(&self, ticket: Ticket) {
        wait::leave(&self.watch, waiters, ticket);
    }
}

impl<T> Cell<dyn Output<T>> {
    /// The result of a finished task.
    #[track_caller]
    pub(crate) fn join(&self) -> Result<T, JoinError> {
        if self.state() == CANCELLED {
            return Err(JoinError::CANCELLED);
        }
        let result = self.body.detach();
        // A scope may read this in place of the store in `finish`, so it passes that on.
        self.state.store(JOINED, Release);
        let result = result.expect("the handle has given out its result already");
        result.map_err(JoinError::panicked)
    }

    /// Gives up the result.
    pub(crate) fn detach(&self) {
        if self.state() != JOINED {
            drop(self.body.detach());
        }
    }
}
