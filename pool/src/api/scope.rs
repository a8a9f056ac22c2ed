//! Tasks that borrow from their caller.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, mem, panic};

use super::Handle;
use crate::runtime::{RejectReason, Runtime};
use crate::sync::Ordering::Relaxed;
use crate::sync::unwind::{self, Payload};
use crate::sync::wait::Wake;
use crate::sync::{Atomic, Instant, Mutex, note};
use crate::task::{
    AnyCell, Cell, Class, Closure, FirstOwner, JoinError, Latch, Output, Owner, Task, TaskHandle,
    Tracked, context,
};

/// A scope that opens behind a longer queue gives every task a cell. Without cells, its cancel has to
/// search the queue.
const SHORT_QUEUE: usize = 256;

/// Submits tasks that may borrow for `'env`. See [`Handle::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    pub(super) pool: &'scope Handle,
    /// Counts the tasks that have no handle, unless they need cells; see [`Scope::new`].
    latch: Option<Arc<Latch>>,
    pub(super) roster: Roster,
    /// Both lifetimes are invariant, as in `std::thread::Scope`. If `'scope` could shrink, a task
    /// could borrow from a local that ends before the scope does.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// A scope's tasks that have cells.
#[derive(Default)]
pub(super) struct Roster {
    /// 1 once it is cancelled. It is written under the lock of `tasks`.
    cancelled: Atomic<usize>,
    /// 1 once a task has been listed that `Tasks::waiter` must see to. It is written under that lock too.
    has_news: Atomic<usize>,
    /// The scope keeps its own list because a handle can be leaked.
    tasks: Mutex<Tasks>,
}

#[derive(Default)]
struct Tasks {
    /// Every task that is unfinished, or whose failure nobody has seen, oldest first.
    listed: VecDeque<Arc<AnyCell>>,
    /// Those that the scope's waiter has come to, and found with another thread.
    started: VecDeque<Arc<AnyCell>>,
    /// The one that it is running or waiting for.
    in_hand: Option<Arc<AnyCell>>,
    /// The scope's waiter, while it waits for that one and could run others.
    waiter: Option<Wake>,
}

/// The result to come of a task in a [`Scope`]. Its methods are those of [`TaskHandle`].
pub struct ScopedTaskHandle<'scope, T> {
    /// It has no owner of its own, so whatever needs the pool goes through `pool`.
    handle: TaskHandle<T>,
    pool: &'scope Handle,
}

impl Handle {
    /// Runs `body` with a scope whose tasks may borrow from the caller, and waits for them all.
    ///
    /// They wait for room whatever the pool's policy, and no policy discards them. A worker that waits
    /// for a scope of its own pool runs the scope's unstarted tasks.
    ///
    /// # Panics
    ///
    /// Once all tasks have ended: if `body` panicked; with a task's own payload, if it panicked and
    /// was not joined; or if [`shutdown_now`](Self::shutdown_now) cancelled a task and no handle
    /// reported that. [`try_scope`](Self::try_scope) returns the last two as an error.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::fixed(4)?;
    /// let mut pixels = [1_u8; 1024];
    /// pool.scope(|scope| {
    ///     pixels.chunks_mut(256).try_for_each(|row| scope.execute(|| row.fill(2)))
    /// })?;
    /// assert_eq!(pixels, [2; 1024]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> R {
        match self.try_scope(body).map_err(JoinError::try_into_panic) {
            Ok(result) => result,
            Err(Ok(payload)) => panic::resume_unwind(payload),
            Err(Err(_)) => panic!("the pool was stopped, and cancelled a task of the scope"),
        }
    }

    /// As [`scope`](Self::scope), with an error where that would panic for a task. If several failed,
    /// it is a panic rather than a cancel, and the other panics go to
    /// [`on_panic`](crate::Builder::on_panic). A panic of `body` still reaches the caller.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::fixed(2)?;
    /// let failed = pool.try_scope(|scope| scope.execute(|| panic!("no disk")));
    /// assert_eq!(failed.unwrap_err().to_string(), "task panicked: no disk");
    /// # Ok::<(), ctlpool::ConfigError>(())
    /// ```
    #[track_caller]
    pub fn try_scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> Result<R, JoinError> {
        let scope = Scope::new(self);
        let result = unwind::catch(|| body(&scope));
        let failure = {
            let _call = note::call("scope");
            // Nothing in the wait unwinds. If it did, borrows would end under running tasks.
            let abort = AbortOnUnwind;
            let failure = scope.wait_for_tasks(result.is_ok());
            mem::forget(abort);
            failure
        };
        match result {
            Err(payload) => panic::resume_unwind(payload),
            Ok(result) => failure.map_or(Ok(result), Err),
        }
    }
}

struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        std::process::abort();
    }
}

impl<'scope> Scope<'scope, '_> {
    /// A waiter that works for the pool must be able to find the scope's tasks in the queue, and run
    /// them. For that they need cells.
    fn new(pool: &'scope Handle) -> Self {
        let runtime = &pool.runtime;
        let needs_cells = context::is_inside(runtime.id) || runtime.queue.len_hint() > SHORT_QUEUE;
        Self {
            pool,
            latch: (!needs_cells).then(Arc::default),
            roster: Roster::default(),
            lifetimes: PhantomData,
        }
    }

    /// As [`Handle::execute`], but it waits for room whatever the policy. It fails only if the pool is
    /// shut down or cannot start a thread. The task is then dropped, since it must not leave the scope.
    #[track_caller]
    pub fn execute(&'scope self, task: impl FnOnce() + Send + 'scope) -> Result<(), RejectReason> {
        let _call = note::call("Scope::execute");
        let Some(latch) = &self.latch else {
            return self.spawn(task).map(drop);
        };
        let runtime = &self.pool.runtime;
        // SAFETY: `Handle::try_scope` does not end while the latch has a member.
        let task = unsafe { Closure::of_member(latch.member(), runtime.observer.instrument(task)) };
        let task = Task::of_member(task);
        if latch.is_cancelled() {
            task.withdraw();
            return Ok(());
        }
        if let Err(rejected) = self.pool.runtime.offer_scoped(task, self.pool.priority) {
            let reason = rejected.reason();
            rejected.into_task().withdraw();
            return Err(reason);
        }
        // The cancel may have come while this waited for room.
        if latch.is_cancelled() {
            runtime.cancel_members(latch);
        }
        Ok(())
    }

    /// As [`execute`](Self::execute), with a handle for the result.
    #[track_caller]
    pub fn submit<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> T + Send + 'scope,
    ) -> Result<ScopedTaskHandle<'scope, T>, RejectReason> {
        let _call = note::call("Scope::submit");
        Ok(ScopedTaskHandle {
            handle: self.spawn(task)?,
            pool: self.pool,
        })
    }

    /// Cancels the scope's unstarted tasks, and any that are submitted later, and
    /// [interrupts](crate::interrupted) the others. The scope still waits for those, and then returns
    /// normally.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::fixed(2)?;
    /// pool.scope(|scope| {
    ///     scope.execute(|| drop(ctlpool::sleep(std::time::Duration::MAX)))?;
    ///     scope.execute(|| scope.cancel())
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn cancel(&self) {
        let _call = note::call("Scope::cancel");
        let cells: Vec<Arc<AnyCell>> = {
            let tasks = self.roster.tasks.lock();
            // Many tasks may call it, and only the first has anything to do.
            if self.roster.is_cancelled() {
                return;
            }
            self.roster.cancelled.store(1, Relaxed);
            tasks
                .started
                .iter()
                .chain(&tasks.in_hand)
                .chain(&tasks.listed)
                .cloned()
                .collect()
        };
        // Cancel all first, from the newest: an interrupted task frees its worker to start another.
        cells
            .iter()
            .rev()
            .for_each(|cell| _ = self.pool.tracks(cell).cancel());
        if let Some(latch) = &self.latch {
            latch.cancel();
            if !latch.is_open() {
                self.pool.runtime.cancel_members(latch);
            }
        }
        cells.iter().for_each(|cell| cell.interrupt());
    }

    fn spawn<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> T + Send + 'scope,
    ) -> Result<TaskHandle<T>, RejectReason> {
        let (task, handle) = self.wrap(task, no_owner());
        let offer = |task| self.pool.runtime.offer_scoped(task, self.pool.priority);
        let enrolled = self.roster.enrol(self.pool, task, &handle, offer);
        enrolled
            .map(|()| handle)
            .map_err(|rejected| rejected.reason())
    }

    /// Makes a task that borrows. The caller must keep both ends from outliving `'scope`, unless they
    /// are leaked, and may give the task to the pool only through [`Roster::enrol`].
    pub(super) fn wrap<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> T + Send + 'scope,
        owner: Weak<dyn Owner>,
    ) -> (Task, TaskHandle<T>) {
        let task = self.pool.runtime.observer.instrument(task);
        let cell: Arc<Cell<dyn Output<T> + 'scope>> = Cell::new(task, Class::Scoped);
        // SAFETY: this changes only a lifetime. The cell may outlive `'scope`, but what borrows in
        // it, the closure and the result, is not touched afterwards:
        // - A task that the pool does not get is dropped within `'scope`, or leaked.
        // - `enrol` lists any other, with no unwinding on the way. Its thread is the scope's body or
        //   one of its tasks, or borrows from those, so the scope is still open then. And
        //   `Handle::try_scope` does not end until every listed cell is finished.
        // - A finished cell's closure has been consumed or dropped, and so has its result if the
        //   handle was gone.
        // - Otherwise the handle takes the result when it is joined or dropped, which its type
        //   confines to `'scope`. If it is leaked, so is the cell, and the result is never dropped.
        let cell: Arc<Cell<dyn Output<T>>> = unsafe { mem::transmute(cell) };
        TaskHandle::pair(cell, owner)
    }

    /// Returns the failure that nobody has seen, if there is one and it is `wanted`.
    fn wait_for_tasks(&self, wanted: bool) -> Option<JoinError> {
        let mut failed = Vec::new();
        self.wait_for_cells(&mut failed);
        // Tasks of either kind may submit the other. Once the latch has been open with no cell left
        // before or after, no task is left that could.
        while let Some(latch) = &self.latch {
            latch.wait(|| context::is_inside_any().then(|| self.pool.runtime.note_join(None)));
            if !self.wait_for_cells(&mut failed) {
                break;
            }
        }
        // Only now is it certain that no later task joins them.
        let members = self
            .latch
            .as_ref()
            .map(|latch| latch.take_failures())
            .unwrap_or_default();
        let panics = failed.iter().filter_map(|cell| cell.take_panic());
        let mut panic: Option<Payload> = None;
        for unjoined in members.first_panic.into_iter().chain(panics) {
            if wanted && panic.is_none() {
                panic = Some(unjoined.into_payload());
            }
        }
        let lost = members.lost
            || failed
                .iter()
                .any(|cell| cell.state().is_cancelled_unnoticed());
        let cancelled = (lost && !self.roster.is_cancelled()).then_some(JoinError::CANCELLED);
        panic.map(JoinError::panicked).or(cancelled)
    }

    /// Waits until no cell is listed, and says whether one was. Those that went wrong go to `failed`.
    fn wait_for_cells(&self, failed: &mut Vec<Arc<AnyCell>>) -> bool {
        let mut any = false;
        // A task that lists another does so before it finishes.
        while let Some((cell, is_new)) = self.next_task() {
            any = true;
            let task = self.pool.tracks(&cell);
            // Help them all before waiting for any: a running task may need a later one.
            if is_new {
                task.help(Instant::NEVER);
                if matters(&cell) {
                    self.roster.tasks.lock().started.push_back(cell);
                }
            } else if task.complete_unless(|| self.roster.has_news.load(Relaxed) > 0) {
                failed.extend(Some(cell).filter(|cell| matters(cell)));
            } else {
                self.roster.tasks.lock().started.push_front(cell);
            }
        }
        any
    }

    /// The task for the scope's waiter to see to, and whether it sees it for the first time.
    fn next_task(&self) -> Option<(Arc<AnyCell>, bool)> {
        let mut tasks = self.roster.tasks.lock();
        let new = tasks.listed.pop_front().map(|cell| (cell, true));
        let next = new.or_else(|| Some((tasks.started.pop_front()?, false)));
        tasks.in_hand = next.as_ref().map(|(cell, _)| Arc::clone(cell));
        let will_wait = matches!(next, Some((_, false)));
        tasks.waiter =
            (will_wait && context::is_inside(self.pool.runtime.id)).then(Wake::this_thread);
        if will_wait {
            self.roster.has_news.store(0, Relaxed);
        }
        next
    }
}

impl Roster {
    /// Has `offer` give a task of the scope to `pool`, unless the scope has been cancelled. After an
    /// error, the pool must not have the task.
    pub(super) fn enrol<T, E>(
        &self,
        pool: &Handle,
        task: Task,
        handle: &TaskHandle<T>,
        offer: impl FnOnce(Task) -> Result<(), E>,
    ) -> Result<(), E> {
        let abort = AbortOnUnwind;
        // Listed only once it is queued, so that the scope's waiter finds it where it can run it.
        let offered = match self.is_cancelled() {
            true => Ok(Some(task)),
            false => offer(task).map(|()| None),
        };
        let is_cancelled = offered.is_ok() && self.list(handle.any_cell());
        mem::forget(abort);
        if is_cancelled && !pool.tracks(&handle.any_cell()).cancel() {
            handle.any_cell().interrupt();
        }
        offered.map(drop)
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed) > 0
    }

    /// Says whether the scope has been cancelled.
    fn list(&self, cell: Arc<AnyCell>) -> bool {
        let mut tasks = self.tasks.lock();
        // Pruning before the list grows keeps it in proportion to the unfinished tasks. A finished
        // cell that this drops has no handle, so it holds nothing of the user's.
        if tasks.listed.len() == tasks.listed.capacity() {
            tasks.listed.retain(|cell| matters(cell));
            let kept = tasks.listed.len();
            tasks.listed.reserve(kept);
        }
        tasks.listed.push_back(cell);
        let is_cancelled = self.is_cancelled();
        if let Some(waiter) = tasks.waiter.take() {
            // The unpark orders this before the waiter's next look.
            self.has_news.store(1, Relaxed);
            drop(tasks);
            waiter.deliver();
        }
        is_cancelled
    }
}

impl Handle {
    fn tracks<'a>(&'a self, cell: &'a Arc<AnyCell>) -> Tracked<'a> {
        Tracked {
            cell,
            first_owner: FirstOwner::Borrowed(&*self.runtime),
        }
    }
}

fn no_owner() -> Weak<dyn Owner> {
    Weak::<Runtime>::new()
}

/// Whether the scope must still wait for this task, or report it.
fn matters(cell: &AnyCell) -> bool {
    let state = cell.state();
    !state.is_finished() || state.has_unjoined_panic() || state.is_cancelled_unnoticed()
}

impl<T> ScopedTaskHandle<'_, T> {
    /// As [`TaskHandle::join`]. A panic that is joined does not make the scope panic.
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        let _call = note::call("join");
        let mut handle = self.handle;
        self.pool.tracks(&handle.any_cell()).complete();
        handle.take_result()
    }

    /// As [`TaskHandle::wait_timeout`].
    #[track_caller]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.handle.wait_timeout(timeout)
    }

    /// As [`TaskHandle::is_finished`].
    #[must_use]
    #[track_caller]
    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }

    /// As [`TaskHandle::cancel`].
    #[track_caller]
    pub fn cancel(&self) -> bool {
        let _call = note::call("cancel");
        self.pool.tracks(&self.handle.any_cell()).cancel()
    }

    /// As [`TaskHandle::interrupt`].
    #[track_caller]
    pub fn interrupt(&self) {
        self.handle.interrupt();
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Scope").field("pool", &self.pool.name())).finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for ScopedTaskHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ScopedTaskHandle")
            .field(&self.handle)
            .finish()
    }
}
