//! Tasks that borrow from their caller.

#![allow(unsafe_code)]

mod handle;
mod roster;

use std::marker::PhantomData;
use std::panic::{Location, RefUnwindSafe};
use std::sync::Arc;
use std::{fmt, mem, panic};

pub use self::handle::ScopedTaskHandle;
pub(super) use self::roster::Roster;
use super::Handle;
use crate::runtime::RejectReason;
use crate::sync::note;
use crate::sync::unwind::{self, Payload};
use crate::task::{
    AnyCell, Cell, Class, Closure, FirstOwner, JoinError, Latch, Output, Owner, Snapshot, Task,
    Tracked, context, with_root,
};

/// A scope that opens behind a longer queue gives every task a cell. Without cells, its cancel has to
/// search the queue.
const SHORT_QUEUE: usize = 256;

/// Submits tasks that may borrow for `'env`. See [`Handle::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    pub(super) pool: &'scope Handle,
    /// Counts the tasks that have no handle, unless they need cells; see [`Scope::new`].
    latch: Option<Arc<Latch>>,
    pub(super) roster: Roster<'scope>,
    /// Both lifetimes are invariant, as in `std::thread::Scope`. If `'scope` could shrink, a task
    /// could borrow from a local that ends before the scope does.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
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
    #[inline]
    #[track_caller]
    pub fn scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> R {
        let failure = match self.try_scope(body) {
            Ok(result) => return result,
            Err(failure) => failure,
        };
        match failure.try_into_panic() {
            Ok(payload) => panic::resume_unwind(payload),
            Err(_) => panic!("the pool was stopped, and cancelled a task of the scope"),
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
    #[inline]
    #[track_caller]
    pub fn try_scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> Result<R, JoinError> {
        let at = Location::caller();
        with_root(
            &*self.runtime,
            #[inline(always)]
            |root| {
                let scope = Scope::new(self, root);
                let result = unwind::catch(|| body(&scope));
                let mut failed = Vec::new();
                let failure = {
                    let _call = note::call_at("scope", at);
                    // Nothing in the wait unwinds. If it did, borrows would end under running tasks.
                    let abort = AbortOnUnwind;
                    scope.wait_for_tasks(&mut failed);
                    let may_have_failed = !failed.is_empty() || scope.latch.is_some();
                    let failure =
                        may_have_failed.then(|| scope.unseen_failure(&failed, result.is_ok()));
                    mem::forget(abort);
                    failure
                };
                match (result, failure) {
                    (Err(payload), _) => panic::resume_unwind(payload),
                    (Ok(_), Some(Some(failure))) => Err(failure),
                    (Ok(result), _) => Ok(result),
                }
            },
        )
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
    #[inline(always)]
    fn new(pool: &'scope Handle, root: Option<&'scope AnyCell>) -> Self {
        let runtime = &pool.runtime;
        let needs_cells = root.is_some()
            || context::is_inside(runtime.id)
            || runtime.queue.len_hint() > SHORT_QUEUE;
        Self {
            pool,
            latch: (!needs_cells).then(Arc::default),
            roster: Roster::new(pool, root),
            lifetimes: PhantomData,
        }
    }

    /// As [`Handle::execute`], but it waits for room whatever the policy. It fails only if the pool is
    /// shut down or cannot start a thread. The task is then dropped, since it must not leave the scope.
    #[inline]
    #[track_caller]
    pub fn execute(&'scope self, task: impl FnOnce() + Send + 'scope) -> Result<(), RejectReason> {
        let _call = note::call("Scope::execute");
        let Some(latch) = &self.latch else {
            return self.spawn(self.wrap(task, Snapshot::new(Class::Scoped).detached()));
        };
        let runtime = &self.pool.runtime;
        // SAFETY: `Handle::try_scope` does not end while the latch has a member.
        let task = unsafe { Closure::of_member(latch.member(), runtime.observer.instrument(task)) };
        let mut slot = Some(Task::of_member(task));
        let offered = match latch.is_cancelled() {
            true => Ok(()),
            false => runtime.offer_scoped(&mut slot, self.pool.priority),
        };
        if slot.is_some() {
            slot.into_iter().for_each(Task::withdraw);
            return offered;
        }
        // It is empty, and its drop would show in the cost of every task.
        mem::forget(slot);
        // The cancel may have come while this waited for room.
        if latch.is_cancelled() {
            runtime.cancel_members(latch);
        }
        Ok(())
    }

    /// As [`execute`](Self::execute), with a handle for the result.
    #[inline]
    #[track_caller]
    pub fn submit<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> T + Send + 'scope,
    ) -> Result<ScopedTaskHandle<'scope, T>, RejectReason> {
        let _call = note::call("Scope::submit");
        let cell = self.wrap(task, Snapshot::new(Class::Scoped));
        let task = Arc::clone(&cell);
        let handle = ScopedTaskHandle::new(cell, self.pool);
        self.spawn(task)?;
        Ok(handle)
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
        // Many tasks may call it, and only the first has anything to do.
        let Some(cells) = self.roster.cancel() else {
            return;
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

    /// Gives the pool the task of a new cell.
    fn spawn(&self, cell: Arc<AnyCell>) -> Result<(), RejectReason> {
        let mut slot = Some(Task::tracked(Arc::clone(&cell)));
        let offer = || (self.pool.runtime).offer_scoped(&mut slot, self.pool.priority);
        self.roster.enrol(cell, offer)
    }

    /// Makes the cell of a task that borrows. The caller must keep its `Task` and its handle from
    /// outliving `'scope`, unless they are leaked, and may give the task to the pool only through
    /// [`Roster::enrol`].
    #[inline]
    pub(super) fn wrap<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> T + Send + 'scope,
        state: Snapshot,
    ) -> Arc<Cell<dyn Output<T>>> {
        let task = self.pool.runtime.observer.instrument(task);
        let cell: Arc<Cell<dyn Output<T> + 'scope>> = Cell::new(task, state);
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
        unsafe { mem::transmute(cell) }
    }

    /// The cells of the tasks that went wrong go to `failed`.
    #[inline]
    fn wait_for_tasks(&self, failed: &mut Vec<Arc<AnyCell>>) {
        self.roster.help_fork();
        self.roster.wait(failed);
        // Tasks of either kind may submit the other. Once the latch has been open with no cell left
        // before or after, no task is left that could.
        while let Some(latch) = &self.latch {
            latch.wait(|| context::is_inside_any().then(|| self.pool.runtime.note_join(None)));
            if !self.roster.wait(failed) {
                break;
            }
        }
    }

    /// The failure that nobody has seen, if there is one and it is `wanted`. Only after the wait is it
    /// certain that no later task joins the one that failed.
    fn unseen_failure(&self, failed: &[Arc<AnyCell>], wanted: bool) -> Option<JoinError> {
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
}

impl Handle {
    #[inline]
    fn tracks<'a>(&'a self, cell: &'a Arc<AnyCell>) -> Tracked<'a> {
        Tracked {
            cell,
            first_owner: FirstOwner::Borrowed(&*self.runtime),
        }
    }
}

// A panic cannot leave a scope half changed.
impl RefUnwindSafe for Scope<'_, '_> {}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Scope").field("pool", &self.pool.name())).finish_non_exhaustive()
    }
}
