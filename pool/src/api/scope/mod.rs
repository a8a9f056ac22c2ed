//! Tasks that borrow from their caller.

#![allow(unsafe_code)]

mod handle;
mod jobs;

use std::marker::PhantomData;
use std::panic::{Location, RefUnwindSafe};
use std::sync::{Arc, Weak};
use std::{fmt, mem, panic, process};

pub use self::handle::ScopedTaskHandle;
use self::jobs::ScopeJobs;
use super::Handle;
use crate::jobs::{Borrows, Group, Helpers, Runs, Wanted, Work, push_pruning};
use crate::sync::note::{self, Line};
use crate::sync::unwind::{self, Sink};
use crate::sync::{Instant, Mutex, OnDrop};
use crate::task::{Class, Closure, JoinError, RejectReason, Task, TaskHandle};

/// Submits tasks that may borrow for `'env`. See [`Handle::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    pool: &'scope Handle,
    group: Arc<Group<ScopeJobs>>,
    maps: Mutex<Maps<'scope>>,
    /// Both lifetimes are invariant, as in `std::thread::Scope`. If `'scope` could shrink, a task
    /// could borrow from a local that ends before the scope does.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// The scope's maps, each of which is a group of its own.
#[derive(Default)]
struct Maps<'scope> {
    helpers: Option<Arc<Helpers>>,
    groups: Vec<Weak<dyn MapGroup + 'scope>>,
}

trait MapGroup: Send + Sync {
    fn cancel(&self);
    fn close(&self);
}

impl<W: Work> MapGroup for Group<W> {
    fn cancel(&self) {
        Group::cancel(self);
    }

    fn close(&self) {
        Group::close(self);
    }
}

impl Handle {
    /// Runs `body` with a scope whose tasks may borrow from the caller, and waits for them all.
    ///
    /// As many of them may wait as tasks may in the pool's queue. Beyond that their submitter waits, whatever
    /// the pool's policy. With one worker they start in order, and otherwise in any order. A worker that waits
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
    #[inline]
    #[track_caller]
    pub fn try_scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> Result<R, JoinError> {
        self.run_scope(Some(Location::caller()), body)
    }

    /// `at` is the user's line, unless the caller has noted that.
    #[inline]
    pub(super) fn run_scope<'env, R>(
        &self,
        at: Option<Line>,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> Result<R, JoinError> {
        let (jobs, borrows) = (ScopeJobs::default(), Borrows::UntilDismissed);
        let scope = Scope {
            pool: self,
            // SAFETY: `end` closes the group and waits for its helpers, and nothing unwinds before that.
            group: unsafe { Group::open(jobs, self.pool(), Instant::NEVER, borrows) },
            maps: Mutex::default(),
            lifetimes: PhantomData,
        };
        let result = unwind::catch(|| body(&scope));
        let call = at.map(|at| note::call_at("scope", at));
        let failure = scope.end();
        drop(call);
        match (result, failure) {
            (Ok(result), failure) => failure.map_or(Ok(result), Err),
            (Err(payload), failure) => {
                let panics = failure.into_iter().flat_map(JoinError::try_into_panic);
                panics.for_each(|payload| self.runtime.sink()(payload));
                panic::resume_unwind(payload)
            }
        }
    }
}

impl<'scope> Scope<'scope, '_> {
    /// As [`Handle::execute`], but it waits for room whatever the policy. It fails only if the pool is
    /// shut down or cannot start a thread. The task is then dropped, since it must not leave the scope.
    #[inline]
    #[track_caller]
    pub fn execute<F: FnOnce() + Send + 'scope>(&'scope self, task: F) -> Result<(), RejectReason> {
        let _call = note::call("Scope::execute");
        self.spawn_plain::<F>(task)
    }

    #[inline]
    pub(super) fn spawn_plain<N>(
        &'scope self,
        task: impl FnOnce() + Send + 'scope,
    ) -> Result<(), RejectReason> {
        let task = self.pool.runtime.observer.instrument(task, Instant::ORIGIN);
        // SAFETY: `spawn` drops the closure or gives it to the group, which ends within `'scope`.
        self.spawn(Task::plain(unsafe { Closure::borrowing::<N, _>(task) }))
    }

    /// As [`execute`](Self::execute), with a handle for the result.
    #[inline]
    #[track_caller]
    pub fn submit<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> T + Send + 'scope,
    ) -> Result<ScopedTaskHandle<'scope, T>, RejectReason> {
        let _call = note::call("Scope::submit");
        self.submit_named(task)
    }

    #[inline]
    fn submit_named<T: Send + 'scope, F: FnOnce() -> T + Send + 'scope>(
        &'scope self,
        task: F,
    ) -> Result<ScopedTaskHandle<'scope, T>, RejectReason> {
        let task = self.pool.runtime.observer.instrument(task, Instant::ORIGIN);
        let holder = self.group.this.clone();
        // SAFETY: the scope does not end until the cell has finished: `spawn` drops its task or gives it to the
        // group, and whoever cancels or joins it does so through the handle, whose type confines it to `'scope`.
        let handle = unsafe { TaskHandle::borrowing::<F>(task, Class::Ordinary, holder) };
        self.spawn(handle.tracked().task())?;
        Ok(ScopedTaskHandle(handle, PhantomData))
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
        if self.group.cancel() {
            let maps = self.maps.lock().groups.clone();
            (maps.iter().filter_map(Weak::upgrade)).for_each(|map| map.cancel());
        }
    }

    #[inline(never)]
    fn spawn(&self, task: Task) -> Result<(), RejectReason> {
        (self.group.push(task)).map_err(|refused| self.pool.runtime.drop_refused(refused))
    }

    /// Opens the group of a map. `work` gets the sink for the panics that the map does not yield.
    pub(super) fn open_map<W>(&'scope self, work: impl FnOnce(Sink) -> W) -> Arc<Group<W>>
    where
        W: Work<Job: Send, Output: Send> + Send + Sync + 'scope,
    {
        let work = work(self.group.sink());
        let borrows =
            Borrows::UntilFinished(Arc::clone(self.maps.lock().helpers.get_or_insert_default()));
        // SAFETY: `end` waits for all those helpers, and by then nothing can reach the map to add a job.
        let group = unsafe { Group::open(work, self.pool.pool(), Instant::NEVER, borrows) };
        let is_open = |map: &Weak<_>| map.strong_count() > 0;
        push_pruning(&mut self.maps.lock().groups, group.this.clone(), is_open);
        if self.group.signal.is_raised() {
            group.cancel();
        }
        group
    }

    /// Waits for every task, and returns the failure that nobody has seen.
    fn end(&self) -> Option<JoinError> {
        // Nothing here unwinds. If it did, borrows would end under running tasks.
        let abort = OnDrop(|| process::abort());
        // A map that was dropped or leaked may have items left, which may add tasks. It has a helper until the
        // last of those items has ended. Only in a stopped pool does a leaked map keep items without a helper.
        loop {
            self.group.wait(Wanted::End, Runs::All, Instant::NEVER);
            let helpers = self.maps.lock().helpers.clone();
            if let Some(helper) = helpers.and_then(|helpers| helpers.lock().pop()) {
                helper.complete();
                continue;
            }
            let Some(map) = self.maps.lock().groups.pop() else {
                break;
            };
            map.upgrade().inspect(|map| map.close());
        }
        self.group.close();
        self.group.dismiss_helpers(true);
        mem::forget(abort);
        self.group.take_failure()
    }
}

// A panic cannot leave a scope half changed.
impl RefUnwindSafe for Scope<'_, '_> {}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Scope").field("pool", &self.pool.name())).finish_non_exhaustive()
    }
}
