//! Tasks that borrow from their caller.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem, panic};

use crate::cell::{AnyCell, Cell, Output};
use crate::error::{JoinError, RejectReason};
use crate::handle::Handle;
use crate::submit::WhenFull;
use crate::sys::Mutex;
use crate::task_handle::TaskHandle;
use crate::wait::Deadline;
use crate::{run, unwind};

/// Submits tasks that may borrow for `'env`. See [`Handle::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    pool: Handle,
    /// Every task that is unfinished, or whose panic nobody has joined. The scope keeps its own
    /// list because a handle can be leaked.
    tasks: Mutex<VecDeque<Arc<AnyCell>>>,
    /// Both lifetimes are invariant, as in `std::thread::Scope`. If `'scope` could shrink, a task
    /// could borrow from a local that ends before the scope does.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// The result to come of a task in a [`Scope`]. Its methods are those of [`TaskHandle`].
pub struct ScopedTaskHandle<'scope, T> {
    handle: TaskHandle<T>,
    scope: PhantomData<&'scope ()>,
}

impl Handle {
    /// Runs `body` with a scope whose tasks may borrow from the caller, and waits for them all.
    ///
    /// The pool's policy applies to them. One that is discarded, or still queued at a
    /// [`shutdown_now`](Self::shutdown_now), is cancelled, which its handle reports. A worker that
    /// waits for a scope of its own pool runs the scope's unstarted tasks.
    ///
    /// # Panics
    ///
    /// Once all tasks have ended: if `body` panicked, or a task did and was not joined.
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
        let scope = Scope {
            pool: self.clone(),
            tasks: Mutex::default(),
            lifetimes: PhantomData,
        };
        let result = unwind::catch(|| body(&scope));
        let a_task_panicked = {
            // Nothing in the wait unwinds. If it did, borrows would end under running tasks.
            let abort = AbortOnUnwind;
            let panicked = scope.wait_for_tasks();
            mem::forget(abort);
            panicked
        };
        match result {
            Err(payload) => panic::resume_unwind(payload),
            Ok(_) if a_task_panicked => panic!("a scoped task panicked"),
            Ok(result) => result,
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
    /// As [`Handle::execute`]. A rejected task is dropped, since it must not leave the scope.
    pub fn execute(&'scope self, task: impl FnOnce() + Send + 'scope) -> Result<(), RejectReason> {
        self.submit(task).map(drop)
    }

    /// As [`Handle::submit`]. A rejected task is dropped, since it must not leave the scope.
    pub fn submit<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> T + Send + 'scope,
    ) -> Result<ScopedTaskHandle<'scope, T>, RejectReason> {
        let shared = &self.pool.shared;
        let cell: Arc<Cell<dyn Output<T> + 'scope>> =
            Cell::new(shared.observer.instrument(task), shared, true);
        // SAFETY: this changes only a lifetime. The cell may outlive `'scope`, but what borrows in
        // it, the closure and the result, is not touched afterwards:
        // - The cell is listed below before another thread can reach it, and `Handle::scope` does
        //   not end until every listed cell is finished.
        // - A finished cell's closure has been consumed or dropped, and so has its result if the
        //   handle was gone.
        // - Otherwise the handle takes the result when it is joined or dropped, which its type
        //   confines to `'scope`. If it is leaked, so is the cell, and the result is never dropped.
        let cell: Arc<Cell<dyn Output<T>>> = unsafe { mem::transmute(cell) };
        let (task, handle) = TaskHandle::pair(cell);
        self.list(handle.any_cell());
        match shared.offer(task, WhenFull::Policy) {
            Ok(()) => Ok(ScopedTaskHandle {
                handle,
                scope: PhantomData,
            }),
            Err(rejected) => Err(rejected.reason()),
        }
    }

    fn list(&self, cell: Arc<AnyCell>) {
        let mut tasks = self.tasks.lock();
        // Pruning before the list grows keeps it in proportion to the unfinished tasks. A finished
        // cell that this drops has no handle, so it holds nothing of the user's.
        if tasks.len() == tasks.capacity() {
            tasks.retain(|cell| !cell.looks_finished() || cell.has_unjoined_panic());
            let kept = tasks.len();
            tasks.reserve(kept);
        }
        tasks.push_back(cell);
    }

    /// Says whether one of them panicked and was not joined.
    fn wait_for_tasks(&self) -> bool {
        let (mut started, mut panicked) = (VecDeque::new(), Vec::new());
        // Only a listed task can list another, and it does so before it finishes.
        loop {
            // Help them all before waiting for any: a running task may need a later one.
            while let Some(cell) = self.unlist_oldest() {
                run::help(&cell);
                if !cell.looks_finished() || cell.has_unjoined_panic() {
                    started.push_back(cell);
                }
            }
            let Some(cell) = started.pop_front() else {
                break;
            };
            cell.wait(Deadline::NEVER);
            if cell.has_unjoined_panic() {
                panicked.push(cell);
            }
        }
        // A later task may have joined it since.
        panicked.iter().any(|cell| cell.has_unjoined_panic())
    }

    fn unlist_oldest(&self) -> Option<Arc<AnyCell>> {
        self.tasks.lock().pop_front()
    }
}

impl<T> ScopedTaskHandle<'_, T> {
    /// As [`TaskHandle::join`]. A panic that is joined does not make the scope panic.
    pub fn join(self) -> Result<T, JoinError> {
        self.handle.join()
    }

    /// As [`TaskHandle::wait_timeout`].
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.handle.wait_timeout(timeout)
    }

    /// As [`TaskHandle::is_finished`].
    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }

    /// As [`TaskHandle::cancel`].
    pub fn cancel(&self) -> bool {
        self.handle.cancel()
    }

    /// As [`TaskHandle::interrupt`].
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
