//! What a task shares with its handle: the closure, then the result, and who waits for it.
//!
//! [`state`](super::state) says who owns the closure and the result at each moment. Each access below
//! follows the transition that wins it.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};
use std::task::Waker;

use super::frames::{Frame, within};
use super::panic::{Panic, PanicSink};
use super::state::{Joined, Notify, Phase, ResultFate, Snapshot, State};
use super::{JoinError, Name, Outcome, Owner, Signal, name_of};
use crate::sync::wait::{self, Ticket, WaitList, Wake, Wakeups, waking};
use crate::sync::{Mutex, Parker, TaskId, Unsynchronised, note, unwind};

pub(crate) struct Cell<B: ?Sized> {
    state: State,
    /// Few tasks need it, and without it a cell with two words of captures fills one cache line.
    watch: Mutex<Option<Box<Watch>>>,
    body: B,
}

#[cfg(all(
    target_os = "linux",
    target_pointer_width = "64",
    not(feature = "checker")
))]
const _: () =
    assert!(size_of::<[usize; 2]>() + size_of::<Cell<Stages<(), [usize; 2], u64>>>() == 64);

/// A cell as the pool sees it.
pub(crate) type AnyCell = Cell<dyn Body>;

#[derive(Default)]
struct Watch {
    /// Woken when the task finishes, is interrupted, or reaches a queue late.
    waiters: WaitList,
    /// The pool to which the task has moved, if it has.
    new_owner: Option<Weak<dyn Owner>>,
}

fn waiters(watch: &mut Option<Box<Watch>>) -> &mut WaitList {
    &mut watch.get_or_insert_default().waiters
}

/// The closure or the result. Every unsafe method requires that the caller owns it.
pub(crate) trait Body: Send + Sync {
    fn name(&self) -> Name;

    /// Calls the closure, and leaves the result in its place.
    unsafe fn run(&self, on_panic: &dyn PanicSink) -> Outcome;

    /// Drops whichever is there.
    unsafe fn clear(&self);

    unsafe fn take_panic(&self) -> Option<Box<Panic>>;
}

pub(crate) trait Output<T>: Body {
    unsafe fn take_result(&self) -> Result<T, Box<Panic>>;
}

/// The task has the name of `N`.
pub(crate) struct Stages<N, F, T>(Unsynchronised<Stage<F, T>>, PhantomData<fn() -> N>);

enum Stage<F, T> {
    Closure(F),
    Value(T),
    Panic(Box<Panic>),
    Empty,
}

// SAFETY: the stage has one owner at a time, and only moves between threads.
unsafe impl<N, F: Send, T: Send> Sync for Stages<N, F, T> {}

impl<N, F, T> Stages<N, F, T> {
    /// # Safety
    ///
    /// The caller owns the stage.
    #[inline(always)]
    unsafe fn replace(&self, stage: Stage<F, T>) -> Stage<F, T> {
        // SAFETY: no other thread accesses it, and no reference to it is alive.
        unsafe { self.0.get().replace(stage) }
    }
}

impl<N, F: FnOnce() -> T + Send, T: Send> Body for Stages<N, F, T> {
    fn name(&self) -> Name {
        name_of::<N>()
    }

    unsafe fn run(&self, on_panic: &dyn PanicSink) -> Outcome {
        // SAFETY: the caller owns the stage.
        let Stage::Closure(closure) = (unsafe { self.replace(Stage::Empty) }) else {
            unreachable!("a task starts once");
        };
        let (result, outcome) = match unwind::catch(closure) {
            Ok(value) => (Stage::Value(value), Outcome::Completed),
            Err(payload) => (
                Stage::Panic(Panic::new(payload, on_panic)),
                Outcome::Panicked,
            ),
        };
        // SAFETY: it still does.
        unsafe { self.replace(result) };
        outcome
    }

    unsafe fn clear(&self) {
        // SAFETY: the caller owns the stage. The assignment completes even if the drop unwinds.
        unsafe { *self.0.get() = Stage::Empty };
    }

    unsafe fn take_panic(&self) -> Option<Box<Panic>> {
        // SAFETY: the caller owns the stage.
        unsafe { self.take_result() }.err()
    }
}

impl<N, F: FnOnce() -> T + Send, T: Send> Output<T> for Stages<N, F, T> {
    unsafe fn take_result(&self) -> Result<T, Box<Panic>> {
        // SAFETY: the caller owns the stage.
        match unsafe { self.replace(Stage::Empty) } {
            Stage::Value(value) => Ok(value),
            Stage::Panic(panic) => Err(panic),
            Stage::Closure(_) | Stage::Empty => unreachable!("the state says that it has a result"),
        }
    }
}

impl<N, F, T> Cell<Stages<N, F, T>> {
    #[inline]
    fn new(closure: F, first: Snapshot) -> Arc<Self> {
        Arc::new(Self {
            state: State::new(first),
            watch: Mutex::default(),
            body: Stages(Unsynchronised::new(Stage::Closure(closure)), PhantomData),
        })
    }
}

impl<T: Send> Cell<dyn Output<T>> {
    /// The task has the name of `N`.
    #[inline]
    pub(crate) fn named<N: 'static>(
        closure: impl FnOnce() -> T + Send + 'static,
        first: Snapshot,
    ) -> Arc<Self>
    where
        T: 'static,
    {
        Cell::<Stages<N, _, _>>::new(closure, first)
    }

    /// As `named`, for a closure that may borrow.
    ///
    /// # Safety
    ///
    /// What `closure` and its result borrow lasts until the cell has finished and its handle is gone, or
    /// else the cell is leaked. Rule 4 says that neither is touched afterwards.
    #[inline]
    pub(crate) unsafe fn borrowing<'a, N: 'a>(
        closure: impl FnOnce() -> T + Send + 'a,
        first: Snapshot,
    ) -> Arc<Self>
    where
        T: 'a,
    {
        let cell: Arc<Cell<dyn Output<T> + 'a>> = Cell::<Stages<N, _, _>>::new(closure, first);
        // SAFETY: this changes only a lifetime, for which the caller answers.
        unsafe { std::mem::transmute(cell) }
    }
}

/// The right to run a cell's closure. Only a transition to `Running` makes one.
pub(crate) struct Claim(Arc<AnyCell>);

impl Claim {
    /// For the holder of the `Task`, which is in the phase `from`.
    #[inline]
    pub(super) fn as_holder(cell: Arc<AnyCell>, from: Phase) -> Option<Self> {
        cell.state
            .move_on(from, Phase::Running)
            .then_some(Self(cell))
    }

    /// For a joiner, under the queue's lock. The task's entry there becomes a tombstone.
    pub(crate) fn as_joiner(cell: &Arc<AnyCell>, seen: Snapshot) -> Option<Self> {
        cell.state.claim(seen).then(|| Self(Arc::clone(cell)))
    }

    #[inline]
    pub(super) fn cell(&self) -> &Arc<AnyCell> {
        &self.0
    }

    /// Runs the closure, which is a job of `group` if there is one. The caller must then finish the cell.
    #[inline(always)]
    pub(crate) fn run(
        self,
        on_panic: &dyn PanicSink,
        group: Option<&Arc<Signal>>,
    ) -> (Finish, Outcome) {
        let cell = self.0;
        let _task = note::task_starts(Some(cell.id()));
        // SAFETY: the claim owns the closure (rule 1), and is used up.
        let run = || unsafe { cell.body.run(on_panic) };
        let outcome = within(Frame::Task(Some(&cell), group), run);
        match cell.state.produce(outcome == Outcome::Panicked) {
            ResultFate::Leave => {}
            // SAFETY: `HAS_RESULT` was not set, so the result is still the runner's (rule 2).
            ResultFate::Drop => _ = unwind::contain(|| unsafe { cell.body.clear() }),
        }
        (Finish(cell, None), outcome)
    }
}

/// The right to drop a cell's closure. Only a transition to `Cancelling` makes one.
#[must_use]
pub(crate) struct Cancel<'a>(&'a AnyCell);

impl Cancel<'_> {
    /// Drops the closure, and resolves the handle.
    pub(crate) fn complete(self) {
        // SAFETY: this owns the closure (rule 1), and is used up.
        unwind::contain(|| unsafe { self.0.body.clear() });
        let notify = self.0.state.finish();
        waking(|wakeups| self.0.collect(notify, wakeups));
    }
}

/// A cell whose closure has run, and whose handle does not know yet.
pub(crate) struct Finish(Arc<AnyCell>, Option<Notify>);

impl Finish {
    pub(crate) fn cell(&self) -> &Arc<AnyCell> {
        &self.0
    }

    /// Resolves the handle, and wakes its waiters.
    pub(crate) fn complete(mut self) {
        self.publish();
        waking(|wakeups| self.notify(wakeups));
    }

    /// Resolves the handle. It takes no lock, so it can be part of an action on the queue.
    #[inline]
    pub(crate) fn publish(&mut self) {
        self.1 = Some(self.0.state.finish());
    }

    #[inline]
    pub(crate) fn is_published(&self) -> bool {
        self.1.is_some()
    }

    /// Follows `publish`, outside the queue's locks.
    #[inline(always)]
    pub(crate) fn notify(&mut self, wakeups: &mut Wakeups) {
        let notify = self.1.take().unwrap_or(Notify::Nobody);
        self.0.collect(notify, wakeups);
    }
}

impl AnyCell {
    #[inline]
    pub(crate) fn name(&self) -> Name {
        self.body.name()
    }

    /// Wins the closure in order to drop it, if the task is still where it was `seen`.
    pub(crate) fn begin_cancel(&self, seen: Snapshot) -> Option<Cancel<'_>> {
        self.state.begin_cancel(seen).then_some(Cancel(self))
    }

    /// The panic that nobody has joined, if there is one.
    pub(crate) fn take_panic(&self) -> Option<Box<Panic>> {
        // SAFETY: the transition cleared `HAS_RESULT` (rule 3).
        (self.state.take_panic()).then(|| unsafe { self.body.take_panic() })?
    }
}

impl<B: ?Sized> Cell<B> {
    #[inline]
    pub(crate) fn state(&self) -> Snapshot {
        self.state.load()
    }

    pub(crate) fn id(&self) -> TaskId {
        TaskId((&raw const self.state).addr())
    }

    /// Moves between `Loose` and `Queued`, under the queue's lock.
    #[inline]
    pub(super) fn set_queued(&self, queued: bool) -> bool {
        match queued {
            true => self.state.move_on(Phase::Loose, Phase::Queued),
            false => self.state.move_on(Phase::Queued, Phase::Loose),
        }
    }

    /// Moves between `Loose` and `Scheduled`, under the timers' lock.
    #[inline]
    pub(crate) fn set_scheduled(&self, entry: Option<usize>) -> bool {
        match entry {
            Some(entry) => self.state.schedule(entry),
            None => self.state.unschedule(),
        }
    }

    pub(super) fn expect_cancel(&self) -> Snapshot {
        self.state.expect_cancel()
    }

    pub(super) fn new_owner(&self) -> Option<Weak<dyn Owner>> {
        self.watch.lock().as_ref()?.new_owner.clone()
    }

    /// For the holder of a loose task.
    pub(super) fn move_to(&self, owner: Weak<dyn Owner>) {
        // Stored before it is counted, so that the owner that goes with a count is never an older one.
        self.watch.lock().get_or_insert_default().new_owner = Some(owner);
        self.state.change_owner();
    }

    pub(crate) fn interrupt(&self) {
        let notify = self.state.interrupt();
        waking(|wakeups| self.collect(notify, wakeups));
    }

    /// The task has reached a queue after its handle was given out. A worker that joins it may have
    /// to run it.
    pub(crate) fn wake_joiners(&self) {
        // A joiner that sets its flag after the change to `Queued` sees that change.
        waking(|wakeups| self.collect(self.state().notify(), wakeups));
    }

    #[inline(always)]
    fn collect(&self, notify: Notify, wakeups: &mut Wakeups) {
        match notify {
            Notify::Nobody => {}
            Notify::Waiters => self.collect_waiters(wakeups),
        }
    }

    fn collect_waiters(&self, wakeups: &mut Wakeups) {
        if let Some(watch) = &mut *self.watch.lock() {
            wakeups.add_all(&mut watch.waiters);
        }
    }

    /// Calls `park` unless the state is `ready`. A later change of the state unparks it.
    pub(super) fn park_once<R>(
        &self,
        ready: impl FnOnce(Snapshot) -> bool,
        park: impl FnOnce(&Parker) -> R,
    ) -> Option<R> {
        wait::park_once(&self.watch, waiters, |_| ready(self.state.watch()), park)
    }

    pub(crate) fn poll(&self, ticket: &mut Option<Ticket>, waker: &Waker) -> bool {
        let is_finished = |_: &mut _| self.state.watch().is_finished();
        self.state().is_finished()
            || wait::poll_on(&self.watch, waiters, ticket, waker, is_finished)
    }

    /// Has `parker` woken when the task is interrupted.
    pub(super) fn watch(&self, parker: &Parker) -> Ticket {
        let mut watch = self.watch.lock();
        self.state.watch();
        waiters(&mut watch).add(Wake::from(parker))
    }

    pub(super) fn unwatch(&self, ticket: Ticket) {
        wait::leave(&self.watch, waiters, ticket);
    }
}

impl<T> Cell<dyn Output<T>> {
    /// Lends it as the pool sees it, without a change of its count.
    #[inline(always)]
    pub(crate) fn as_any<R>(self: &Arc<Self>, act: impl FnOnce(&Arc<AnyCell>) -> R) -> R {
        // SAFETY: the copy is never dropped, and is lent only while `self` keeps the cell alive.
        let copy = unsafe { std::ptr::read(self) } as Arc<AnyCell>;
        act(&ManuallyDrop::new(copy))
    }

    /// The result of a finished task.
    #[inline]
    #[track_caller]
    pub(crate) fn join(&self) -> Result<T, JoinError> {
        match self.state.join() {
            Joined::TakeResult => {
                // SAFETY: the transition cleared `HAS_RESULT` (rule 3).
                let result = unsafe { self.body.take_result() };
                result.map_err(|panic| JoinError::panicked(panic.into_payload()))
            }
            Joined::Cancelled => Err(JoinError::CANCELLED),
            Joined::NothingLeft => panic!("the handle has given out its result already"),
        }
    }

    /// Gives up the result.
    #[inline]
    pub(crate) fn detach(&self) {
        match self.state.detach() {
            ResultFate::Leave => {}
            // SAFETY: the transition cleared `HAS_RESULT` (rule 3).
            ResultFate::Drop => unsafe { self.body.clear() },
        }
    }
}
