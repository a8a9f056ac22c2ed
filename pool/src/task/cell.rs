//! What a task shares with its handle: the closure, then the result, and who waits for it.
//!
//! [`state`](super::state) says who owns the closure and the result at each moment. Each access below
//! follows the transition that wins it.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem;
use std::sync::{Arc, Weak};
use std::task::Waker;

use super::frames::{Frame, within};
use super::panic::{OnPanic, Panic};
use super::state::*;
use super::{Holder, JoinError, Name, Outcome, Signal, name_of};
use crate::sync::unchecked::OnceLock;
use crate::sync::{Monitor, TaskId, Ticket, Unsynchronised, Wake, note, unwind};

/// Wakes its waiters when the task finishes, is interrupted, or reaches a queue late. Its state is the pool to
/// which the task has moved, if it has.
type Watch = Monitor<Option<Weak<dyn Holder>>>;

/// The state comes first, so that it mostly shares a cache line with the `Arc`'s counts.
#[repr(C)]
pub(crate) struct Cell<B: ?Sized = dyn Body> {
    pub(super) state: State,
    /// Few tasks need it, and without it a cell with two words of captures fills one cache line.
    watch: OnceLock<Box<Watch>>,
    body: B,
}

/// The closure or the result. Every unsafe method requires that the caller owns it.
pub(crate) trait Body: Send + Sync {
    fn name(&self) -> Name;

    /// Calls the closure, and leaves the result in its place.
    unsafe fn run(&self, on_panic: OnPanic<'_>) -> Outcome;

    /// Drops whichever is there.
    unsafe fn clear(&self);

    /// Moves the result to `place`, which is a `Result<T, JoinError>` for the closure's `T`.
    unsafe fn take_result(&self, place: *mut ());
}

/// The task has the name of `N`.
struct Stages<N, F, T>(Unsynchronised<Stage<F, T>>, PhantomData<fn() -> N>);

enum Stage<F, T> {
    Closure(F),
    Value(T),
    Panic(Box<Panic>),
    Empty,
}

// SAFETY: the stage has one owner at a time, and only moves between threads.
unsafe impl<N, F: Send, T: Send> Sync for Stages<N, F, T> {}

impl<N, F: FnOnce() -> T + Send, T: Send> Body for Stages<N, F, T> {
    fn name(&self) -> Name {
        name_of::<N>()
    }

    unsafe fn run(&self, on_panic: OnPanic<'_>) -> Outcome {
        // SAFETY: the caller owns the stage.
        let Stage::Closure(closure) = (unsafe { self.0.get().replace(Stage::Empty) }) else {
            unreachable!("a task starts once");
        };
        let (result, outcome) = match unwind::catch(closure) {
            Ok(value) => (Stage::Value(value), Outcome::Completed),
            Err(payload) => (
                Stage::Panic(Panic::new(payload, on_panic)),
                Outcome::Panicked,
            ),
        };
        // SAFETY: the caller still owns the stage, which is empty.
        unsafe { self.0.get().write(result) };
        outcome
    }

    unsafe fn clear(&self) {
        // SAFETY: the caller owns the stage. The assignment completes even if the drop unwinds.
        unsafe { *self.0.get() = Stage::Empty };
    }

    unsafe fn take_result(&self, place: *mut ()) {
        // SAFETY: the caller owns the stage, and answers for the type of `place`.
        unsafe {
            *place.cast::<Result<T, JoinError>>() = match self.0.get().replace(Stage::Empty) {
                Stage::Value(value) => Ok(value),
                Stage::Panic(panic) => Err(JoinError::panicked(panic.into_payload())),
                Stage::Closure(_) | Stage::Empty => unreachable!("the state has a result"),
            }
        }
    }
}

impl Cell {
    /// The task has the name of `N`.
    ///
    /// # Safety
    ///
    /// What `closure` and its result borrow lasts until the cell has finished and is detached, or else the
    /// cell is leaked. Rule 4 says that neither is touched afterwards.
    #[inline]
    pub(crate) unsafe fn new<N, T: Send>(
        closure: impl FnOnce() -> T + Send,
        class: Class,
    ) -> Arc<Self> {
        let cell: Arc<Cell<dyn Body + '_>> = Arc::new(Cell {
            state: State::new(class),
            watch: OnceLock::new(),
            body: Stages::<N, _, _>(Unsynchronised::new(Stage::Closure(closure)), PhantomData),
        });
        // SAFETY: this changes only a lifetime, for which the caller answers.
        unsafe { mem::transmute(cell) }
    }

    #[inline]
    pub(crate) fn name(&self) -> Name {
        self.body.name()
    }

    #[inline]
    pub(crate) fn state(&self) -> Snapshot {
        self.state.load()
    }

    pub(crate) fn id(&self) -> TaskId {
        TaskId((&raw const self.state).addr())
    }

    /// See [`State::schedule`]. The caller holds the lock of the timers.
    #[inline]
    pub(crate) fn set_scheduled(&self, entry: Option<usize>) -> bool {
        self.state.schedule(entry)
    }

    /// For a waiter, which reads the state under this monitor's lock. A later change finds the flag.
    pub(crate) fn watch(&self) -> &Watch {
        let watch = self.watch.get_or_init(Box::default);
        self.state.set(WATCHED);
        watch
    }

    /// Says whether the task is finished. If not, `waker` waits in place of `ticket`.
    pub(crate) fn poll(&self, ticket: &mut Option<Ticket>, waker: &Waker) -> bool {
        let is_finished = || self.state().is_finished();
        is_finished() || (self.watch()).look(ticket, Wake::Future(waker.clone()), |_| is_finished())
    }

    #[inline]
    pub(super) fn unwatch(&self, ticket: Option<Ticket>) {
        self.watch.get().inspect(|watch| watch.leave(ticket));
    }

    /// Follows a change of the state. After one to `Queued`, a worker that joins the task may have to run it.
    #[inline]
    pub(crate) fn wake_waiters(&self) {
        if self.state().has(WATCHED) {
            self.watch.get().inspect(|watch| watch.change(|_| ()));
        }
    }

    /// Tells the handle of a loose task whom to ask from now on.
    pub(crate) fn move_to(&self, holder: Weak<dyn Holder>) {
        // Stored before it is counted, so that the holder that goes with a count is never an older one.
        self.watch().with(|moved_to| *moved_to = Some(holder));
        self.state.change_holder();
    }

    pub(crate) fn interrupt(&self) {
        self.state.set(INTERRUPTED);
        self.wake_waiters();
    }

    /// Wins the closure in order to drop it, if the task is still where it was `seen`.
    pub(crate) fn begin_cancel(&self, seen: Snapshot) -> Option<Cancel<'_>> {
        let is_won = self.state.seize(seen, Phase::Cancelling);
        is_won.then(|| Cancel(self))
    }

    /// The result of a finished task.
    ///
    /// # Safety
    ///
    /// `T` is what the closure returns.
    #[inline]
    #[track_caller]
    pub(super) unsafe fn join<T>(&self) -> Result<T, JoinError> {
        let (before, mut result) = (self.state.set(DETACHED | KNOWN), Err(JoinError::CANCELLED));
        if !before.has(CANCELLED) {
            let has_result = before.has(HAS_RESULT) && !before.has(DETACHED);
            assert!(has_result, "the handle has given out its result already");
            // SAFETY: this thread has set the second flag (rule 3), and the caller answers for the type.
            unsafe { self.body.take_result((&raw mut result).cast()) };
        }
        result
    }

    /// Gives up the result. A panic then goes to its sink.
    #[inline]
    pub(crate) fn detach(&self) {
        let is_second = |before: Snapshot| before.has(HAS_RESULT) && !before.has(DETACHED);
        if !self.state().has(DETACHED) && is_second(self.state.set(DETACHED)) {
            // SAFETY: this thread has set the second flag (rule 3).
            unsafe { self.body.clear() };
        }
    }
}

/// The right to drop a cell's closure. Dropping this does so, and resolves the handle.
pub(crate) struct Cancel<'a>(&'a Cell);

impl Drop for Cancel<'_> {
    fn drop(&mut self) {
        // SAFETY: only the transition to `Cancelling` makes a `Cancel`, which so owns the closure (rule 1).
        unwind::contain(|| unsafe { self.0.body.clear() });
        self.0.state.set(FINISHED);
        self.0.wake_waiters();
    }
}

/// The pool's end of a cell. Dropping it cancels a task that has not started, so every handle resolves.
pub(crate) struct Held {
    cell: Arc<Cell>,
    /// Whether this has moved the phase to `Running`, and so owns the closure.
    is_claimed: bool,
}

impl Held {
    #[inline]
    pub(crate) fn new(cell: &Arc<Cell>) -> Self {
        let (cell, is_claimed) = (Arc::clone(cell), false);
        Self { cell, is_claimed }
    }

    /// For a joiner, under the queue's lock. The task's entry there becomes a tombstone.
    pub(crate) fn seize(cell: &Arc<Cell>, seen: Snapshot) -> Option<Self> {
        let (is_claimed, cell) = (cell.state.seize(seen, Phase::Running), Arc::clone(cell));
        is_claimed.then(|| Self { cell, is_claimed })
    }

    pub(crate) fn cell(&self) -> &Arc<Cell> {
        &self.cell
    }

    /// Wins the closure of a task that is in the phase `from`, unless it was cancelled or run by its joiner.
    #[inline]
    pub(super) fn claim(&mut self, from: Phase) -> bool {
        self.is_claimed = self.cell.state.move_on(from, Phase::Running);
        self.is_claimed
    }

    /// Runs the closure, which is a job of `group` if there is one.
    #[inline(always)]
    pub(super) fn run(self, on_panic: OnPanic<'_>, group: Option<&Arc<Signal>>) -> (Ran, Outcome) {
        assert!(self.is_claimed, "a task is claimed before it runs");
        let cell = &self.cell;
        let _task = note::task_starts(Some(cell.id()));
        // SAFETY: the claim owns the closure (rule 1), and only a `Ran` keeps it, which runs nothing.
        let run = || unsafe { cell.body.run(on_panic) };
        let outcome = within(Frame::Task(Some(cell), group), run);
        let panicked = u64::from(outcome == Outcome::Panicked) * PANICKED;
        if cell.state.set(HAS_RESULT | panicked).has(DETACHED) {
            // SAFETY: this thread has set the second flag (rule 3).
            unwind::contain(|| unsafe { cell.body.clear() });
        }
        (Ran(self), outcome)
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        self.cell.begin_cancel(self.cell.state());
    }
}

/// A task that has run. Its handle resolves at `publish`, and its drop then wakes the handle's waiters.
pub(crate) struct Ran(Held);

impl Ran {
    pub(crate) fn cell(&self) -> &Arc<Cell> {
        &self.0.cell
    }

    /// It takes no lock, so it can be part of an action on the queue.
    #[inline]
    pub(crate) fn publish(&self) {
        self.0.cell.state.set(FINISHED);
    }
}

impl Drop for Ran {
    #[inline]
    fn drop(&mut self) {
        self.0.cell.wake_waiters();
    }
}
