//! Everything that can be asked of a pool.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Weak};
use std::time::Duration;

use ctlpool_core::{AddWorker, Added, Resize, RunState, Shutdown};

use crate::cell::Cell;
use crate::config::Limits;
use crate::context;
use crate::error::{ConfigError, Rejected};
use crate::host::PoolHost;
use crate::shared::Shared;
use crate::stats::Stats;
use crate::submit::WhenFull;
use crate::task::Task;
use crate::task_handle::TaskHandle;
use crate::wait::Deadline;

/// A shared reference to a pool, from [`ThreadPool::handle`](crate::ThreadPool::handle).
///
/// It does not keep the pool running: once the `ThreadPool` is dropped, it rejects every task.
/// Every method may be called from the pool's own tasks and hooks.
#[derive(Clone)]
pub struct Handle {
    pub(crate) shared: Arc<Shared>,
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
    pub fn execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        self.shared.offer(self.plain(task), WhenFull::Policy)
    }

    /// As [`execute`](Self::execute), with a handle for the result.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::fixed(2)?;
    /// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        self.submit_with(task, WhenFull::Policy)
    }

    /// As [`execute`](Self::execute), but a saturated pool rejects the task, whatever its policy.
    pub fn try_execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        self.shared.offer(self.plain(task), WhenFull::Reject)
    }

    /// As [`try_execute`](Self::try_execute), with a handle for the result.
    pub fn try_submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        self.submit_with(task, WhenFull::Reject)
    }

    /// As [`execute`](Self::execute), but waits up to `timeout` for room and then rejects the task,
    /// whatever the pool's policy. With `Duration::MAX` it is [`Block`](crate::Saturation::Block).
    pub fn execute_timeout(
        &self,
        task: impl FnOnce() + Send + 'static,
        timeout: Duration,
    ) -> Result<(), Rejected> {
        self.shared.offer(self.plain(task), wait_for(timeout))
    }

    /// As [`execute_timeout`](Self::execute_timeout), with a handle for the result.
    pub fn submit_timeout<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
        timeout: Duration,
    ) -> Result<TaskHandle<T>, Rejected> {
        self.submit_with(task, wait_for(timeout))
    }

    /// As [`execute`](Self::execute), but waits for room without blocking the thread, whatever the
    /// pool's policy. It works on any runtime.
    ///
    /// It is cancel-safe: if the future is dropped before it is ready, the task has not been
    /// accepted and never runs.
    pub async fn execute_async(
        &self,
        task: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected> {
        self.shared.offer_async(self.plain(task)).await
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
    pub async fn submit_async<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let (task, handle) = self.tracked(task);
        self.shared.offer_async(task).await.map(|()| handle)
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
    pub fn execute_task(&self, task: Task) -> Result<(), Rejected> {
        // A cancelled task must not wait for room, or take that of a live one.
        if !task.is_live() && !self.is_shutdown() {
            return Ok(());
        }
        let cell = task.cell().cloned();
        task.set_home(Arc::downgrade(&self.shared));
        self.shared.offer(task, WhenFull::Policy)?;
        // Its handle is out already, so it may have been spent before the queue could note that.
        if cell.is_some_and(|cell| !cell.is_pending()) {
            self.shared.note_spent();
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn submit_with<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
        when_full: WhenFull,
    ) -> Result<TaskHandle<T>, Rejected> {
        let (task, handle) = self.tracked(task);
        self.shared.offer(task, when_full).map(|()| handle)
    }

    #[inline]
    fn plain(&self, task: impl FnOnce() + Send + 'static) -> Task {
        Task::plain(self.shared.observer.instrument(task))
    }

    #[inline]
    fn tracked<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> (Task, TaskHandle<T>) {
        let task = self.shared.observer.instrument(task);
        TaskHandle::pair(Cell::new(task, &self.shared, false))
    }
}

fn wait_for(timeout: Duration) -> WhenFull {
    match Deadline::after(timeout) {
        never if never.is_never() => WhenFull::WaitOrRun(never),
        deadline => WhenFull::Wait(deadline),
    }
}

/// Ending the pool, and waiting for it.
impl Handle {
    /// Rejects all later tasks, and lets the accepted ones run. It does not wait for them.
    pub fn shutdown(&self) {
        self.shut_down(Shutdown::GRACEFUL);
    }

    /// Rejects all later tasks, [interrupts](crate::interrupted) the running ones, and returns the
    /// queued ones in order. It does not wait.
    ///
    /// Run or drop them before you wait for the pool: a running task may be joining one.
    ///
    /// Cancelled tasks are left out. Queued tasks of a [scope](Self::scope) are cancelled, as the
    /// scope could not end while they were kept.
    pub fn shutdown_now(&self) -> Vec<Task> {
        let mut tasks = self.shut_down(Shutdown::NOW);
        tasks.retain(|task| {
            // From here on no joiner can claim it.
            task.set_home(Weak::new());
            task.is_live() && !task.cell().is_some_and(|cell| cell.scoped)
        });
        tasks
    }

    fn shut_down(&self, machine: Shutdown) -> Vec<Task> {
        // This call may run `on_shutdown`, and a second one must not end the pool meanwhile.
        let may_be_first = !self.is_shutdown();
        if may_be_first {
            self.shared.lifecycle.arrive();
        }
        let mut host = PoolHost::new(&self.shared);
        host.drive(machine);
        if may_be_first {
            self.shared.lifecycle.depart();
        }
        std::mem::take(&mut host.drained)
    }

    /// Waits until the pool [is terminated](Self::is_terminated), and returns false if `timeout`
    /// passes first. From the pool's own tasks and hooks it returns false at once.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        let lifecycle = &self.shared.lifecycle;
        !context::is_awaited_by(&self.shared) && lifecycle.wait_for_end(Deadline::after(timeout))
    }

    /// Waits for an instant at which no task is queued or running, and returns false if `timeout`
    /// passes first. From the pool's own tasks and hooks it returns false at once.
    pub fn wait_idle(&self, timeout: Duration) -> bool {
        !context::is_inside(&self.shared) && self.shared.queue.wait_idle(Deadline::after(timeout))
    }

    /// Whether either shutdown has begun.
    pub fn is_shutdown(&self) -> bool {
        self.shared.control.is_at_least(RunState::Shutdown)
    }

    /// Whether the pool is shut down, its tasks have ended, and all its hooks have returned.
    pub fn is_terminated(&self) -> bool {
        self.shared.lifecycle.has_ended()
    }
}

/// Settings and figures.
///
/// A change that [`build`](crate::Builder::build) would refuse is refused, and changes nothing.
impl Handle {
    /// Sets how many workers stay when idle. It may not exceed max; see [`resize`](Self::resize).
    pub fn set_core_threads(&self, core: usize) -> Result<(), ConfigError> {
        self.change(|limits| limits.core = core)
    }

    /// Sets how many workers there may be. It may not be below core; see [`resize`](Self::resize).
    pub fn set_max_threads(&self, max: usize) -> Result<(), ConfigError> {
        self.change(|limits| limits.max = max)
    }

    /// Sets both sizes at once. A larger pool starts workers for the backlog. In a smaller one,
    /// workers above max end after their task, and those above core after the keep-alive time.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::fixed(2)?;
    /// assert!(pool.set_core_threads(8).is_err());
    /// pool.resize(8, 8)?;
    /// assert_eq!(pool.stats().core_threads, 8);
    /// # Ok::<(), ctlpool::ConfigError>(())
    /// ```
    pub fn resize(&self, core: usize, max: usize) -> Result<(), ConfigError> {
        self.change(|limits| (limits.core, limits.max) = (core, max))
    }

    /// Sets the idle time after which a surplus worker ends, also for those that are idle now.
    pub fn set_keep_alive(&self, keep_alive: Duration) -> Result<(), ConfigError> {
        self.change(|limits| limits.keep_alive = keep_alive)
    }

    /// Sets whether core workers time out too.
    pub fn set_allow_core_timeout(&self, allow: bool) -> Result<(), ConfigError> {
        self.change(|limits| limits.core_timeout = allow)
    }

    fn change(&self, change: impl FnOnce(&mut Limits)) -> Result<(), ConfigError> {
        self.shared.control.change(change)?;
        PoolHost::new(&self.shared).drive(Resize::START);
        Ok(())
    }

    /// Starts the core workers that are missing, and returns how many it started.
    pub fn prestart_core_threads(&self) -> usize {
        let mut host = PoolHost::new(&self.shared);
        // Bounded, because workers that time out as fast as they start would never reach core.
        (0..self.shared.control.limits().core)
            .take_while(|_| host.drive(AddWorker::prestart()) == Added::Started)
            .count()
    }

    /// The idle time after which a surplus worker ends.
    pub fn keep_alive(&self) -> Duration {
        self.shared.control.limits().keep_alive
    }

    /// Whether core workers time out too.
    pub fn allows_core_timeout(&self) -> bool {
        self.shared.control.limits().core_timeout
    }

    /// The pool's name, with which its threads' names begin.
    pub fn name(&self) -> &str {
        &self.shared.name
    }

    /// The pool's figures. Their cost does not grow with the number of threads.
    pub fn stats(&self) -> Stats {
        self.shared.stats()
    }
}

// A panic cannot leave a pool half changed.
impl UnwindSafe for Handle {}
impl RefUnwindSafe for Handle {}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("name", &self.name())
            .field("stats", &self.stats())
            .finish()
    }
}
