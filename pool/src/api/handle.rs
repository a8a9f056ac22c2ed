//! A reference to a pool, and giving it work.

use std::any::Any;
use std::fmt;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use ctlpool_core::{Priority, RunState};

use crate::jobs::Pool;
use crate::runtime::{Rejected, Runtime, WhenFull};
use crate::sync::{Instant, note};
use crate::task::context::{self, Frame};
use crate::task::{Class, Closure, Task, TaskHandle};

/// A shared reference to a pool, from [`ThreadPool::handle`](crate::ThreadPool::handle).
///
/// It does not keep the pool running: once the `ThreadPool` is dropped, only the pool's own tasks may
/// submit through it. Every method may be called from the pool's own tasks and hooks.
#[derive(Clone)]
pub struct Handle {
    pub(super) runtime: Arc<Runtime>,
    pub(super) priority: Priority,
}

/// Giving the pool work.
///
/// After `Ok`, a task runs exactly once, unless it is cancelled, discarded by the policy or handed
/// back by [`shutdown_now`](Self::shutdown_now). After `Err` it has not run, and is in the error.
impl Handle {
    /// Runs `task` on a worker. If the pool is saturated, its [policy](crate::Saturation) applies.
    ///
    /// Captures of up to three words are stored without an allocation.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::fixed(2)?;
    /// let (results, inbox) = std::sync::mpsc::channel();
    /// pool.execute(move || results.send(6 * 7).unwrap())?;
    /// assert_eq!(inbox.recv()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        let _call = note::call("execute");
        self.offer(self.plain(task), WhenFull::Policy)
    }

    /// As [`execute`](Self::execute), with a handle for the result.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::fixed(2)?;
    /// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let _call = note::call("submit");
        self.submit_with(task, WhenFull::Policy)
    }

    /// As [`execute`](Self::execute), but a saturated pool rejects the task, whatever its policy.
    #[track_caller]
    pub fn try_execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        let _call = note::call("try_execute");
        self.offer(self.plain(task), WhenFull::Reject)
    }

    /// As [`try_execute`](Self::try_execute), with a handle for the result.
    #[track_caller]
    pub fn try_submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let _call = note::call("try_submit");
        self.submit_with(task, WhenFull::Reject)
    }

    /// As [`execute`](Self::execute), but waits up to `timeout` for room and then rejects the task,
    /// whatever the pool's policy. With `Duration::MAX` it is [`Block`](crate::Saturation::Block).
    #[track_caller]
    pub fn execute_timeout(
        &self,
        task: impl FnOnce() + Send + 'static,
        timeout: Duration,
    ) -> Result<(), Rejected> {
        let _call = note::call("execute_timeout");
        self.offer(self.plain(task), WhenFull::Wait(Instant::after(timeout)))
    }

    /// As [`execute_timeout`](Self::execute_timeout), with a handle for the result.
    #[track_caller]
    pub fn submit_timeout<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
        timeout: Duration,
    ) -> Result<TaskHandle<T>, Rejected> {
        let _call = note::call("submit_timeout");
        self.submit_with(task, WhenFull::Wait(Instant::after(timeout)))
    }

    /// As [`execute`](Self::execute), but waits for room without blocking the thread, whatever the
    /// pool's policy. It works on any runtime.
    ///
    /// It is cancel-safe: if the future is dropped before it is ready, the task has not been
    /// accepted and never runs.
    #[track_caller]
    pub fn execute_async(
        &self,
        task: impl FnOnce() + Send + 'static,
    ) -> impl Future<Output = Result<(), Rejected>> {
        let (call, priority) = (("execute_async", Location::caller()), self.priority);
        async move { (self.runtime.offer_async(self.plain(task), priority, call)).await }
    }

    /// As [`execute_async`](Self::execute_async), with a handle for the result.
    ///
    /// ```
    /// # futures_executor::block_on(async {
    /// let pool = ctlpool::ThreadPool::fixed(2)?;
    /// let accepted = pool.submit_async(|| 6 * 7).await?;
    /// assert_eq!(accepted.await?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// # }).unwrap();
    /// ```
    #[track_caller]
    pub fn submit_async<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> impl Future<Output = Result<TaskHandle<T>, Rejected>> {
        let call = ("submit_async", Location::caller());
        async move {
            let handle = self.tracked(task, Class::Ordinary, Instant::ORIGIN);
            let offered = (self.runtime).offer_async(handle.tracked().task(), self.priority, call);
            offered.await.map(|()| handle)
        }
    }

    /// As [`execute`](Self::execute), for a task that this or another pool rejected or drained. If
    /// it has a handle, that gets the result.
    ///
    /// ```
    /// let (old, new) = (ctlpool::ThreadPool::single(), ctlpool::ThreadPool::single());
    /// old.execute(|| drop(ctlpool::sleep(std::time::Duration::MAX)))?;
    /// let answer = old.submit(|| 42)?;
    /// for task in old.shutdown_now() {
    ///     new.execute_task(task)?;
    /// }
    /// assert_eq!(answer.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn execute_task(&self, task: Task) -> Result<(), Rejected> {
        let _call = note::call("execute_task");
        // A cancelled task must not wait for room, or take that of a live one.
        if !task.is_live() && !self.runtime.control.is_at_least(RunState::Shutdown) {
            return Ok(());
        }
        let cell = task.cell().cloned();
        (cell.iter()).for_each(|cell| cell.move_to(self.runtime.this.clone()));
        self.offer(task, WhenFull::Policy)?;
        cell.inspect(|cell| cell.wake_waiters());
        Ok(())
    }

    /// A handle through which every way of submitting has this priority, and so have its clones.
    ///
    /// Tasks of one level start in order. Between levels the order is strict, except that a level that
    /// has been passed over 31 times in a row gets the next start. All levels share the queue's bound.
    ///
    /// ```
    /// use ctlpool::Priority;
    ///
    /// let pool = ctlpool::ThreadPool::fixed(2)?;
    /// let background = pool.with_priority(Priority::Low);
    /// background.execute(|| println!("compacting"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn with_priority(&self, priority: Priority) -> Self {
        let runtime = Arc::clone(&self.runtime);
        Self { runtime, priority }
    }

    /// The pool whose task is running on this thread. It is `None` in a hook.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::builder().name("resize").build()?;
    /// let name = pool.submit(|| ctlpool::Handle::current().map(|pool| pool.name().to_owned()))?;
    /// assert_eq!(name.join()?.as_deref(), Some("resize"));
    /// assert!(ctlpool::Handle::current().is_none());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn current() -> Option<Self> {
        let runtime = context::find_frame(|frame| match frame {
            Frame::Worker(pool) | Frame::CallerRuns(pool) => {
                Some((pool as &dyn Any).downcast_ref().map(Runtime::to_arc))
            }
            Frame::Hook(_) | Frame::Spawner(..) => Some(None),
            Frame::Task(..) => None,
        });
        runtime?.map(Self::new)
    }

    /// The priority of the tasks that are submitted through this handle.
    pub fn priority(&self) -> Priority {
        self.priority
    }
}

impl Handle {
    pub(super) fn new(runtime: Arc<Runtime>) -> Self {
        let priority = Priority::Normal;
        Self { runtime, priority }
    }

    pub(super) fn pool(&self) -> Pool<'_> {
        (&self.runtime, self.priority)
    }

    #[inline]
    fn offer(&self, task: Task, when_full: WhenFull) -> Result<(), Rejected> {
        self.runtime
            .offer(&mut Some(task), when_full, self.priority)
    }

    #[inline]
    fn plain<F: FnOnce() + Send + 'static>(&self, task: F) -> Task {
        Task::plain(Closure::new::<F>(
            self.runtime.observer.instrument(task, Instant::ORIGIN),
        ))
    }

    /// The handle of a new task, whose wait for a worker begins no earlier than `due`.
    #[inline]
    pub(super) fn tracked<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        task: F,
        class: Class,
        due: Instant,
    ) -> TaskHandle<T> {
        let task = self.runtime.observer.instrument(task, due);
        TaskHandle::new::<F>(task, class, self.runtime.this.clone())
    }

    #[inline]
    fn submit_with<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
        when_full: WhenFull,
    ) -> Result<TaskHandle<T>, Rejected> {
        let handle = self.tracked(task, Class::Ordinary, Instant::ORIGIN);
        (self.offer(handle.tracked().task(), when_full)).map(|()| handle)
    }
}

// A panic cannot leave a pool half changed.
impl UnwindSafe for Handle {}
impl RefUnwindSafe for Handle {}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("name", &self.name())
            .field("stats", &self.runtime.stats())
            .finish()
    }
}

#[cfg(feature = "checker")]
#[doc(hidden)]
impl Handle {
    /// A host such as a caller has, or a worker that has just run a task.
    pub fn bare_host(&self, is_worker: bool) -> crate::runtime::bare_host::BareHost<'_> {
        crate::runtime::bare_host::BareHost::new(&self.runtime, is_worker)
    }

    /// Stores sizes without running the core's `Resize`.
    pub fn store_sizes(&self, sizes: ctlpool_core::Sizes) {
        self.runtime.store_sizes(sizes);
    }
}
