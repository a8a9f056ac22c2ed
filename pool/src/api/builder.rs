//! Setting up a pool.

use std::any::Any;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use ctlpool_core::Growth;

use super::{Handle, ThreadPool};
use crate::control::{ConfigError, Limits, Queue};
use crate::jobs::Offers;
use crate::runtime::{Dump, Runtime, Saturation, Settings, Worker};
use crate::sync::thread;
use crate::task::Outcome;

/// The settings of a new [`ThreadPool`].
///
/// Hooks run outside the pool's locks and may call into it. A panic in one is reported by std's
/// panic hook, and changes nothing else.
///
/// ```
/// use std::time::Duration;
/// use ctlpool::{Queue, Saturation, ThreadPool};
///
/// let pool = ThreadPool::builder()
///     .name("resize")
///     .core_threads(3)
///     .max_threads(5)
///     .keep_alive(Duration::from_secs(10))
///     .queue(Queue::Bounded(10))
///     .on_saturation(Saturation::CallerRuns)
///     .build()?;
/// let name = pool.submit(|| std::thread::current().name().map(String::from))?.join()?;
/// assert_eq!(name.as_deref(), Some("resize-thread-1"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    /// The defaults of these three depend on other settings.
    core: Option<usize>,
    max: Option<usize>,
    saturation: Option<Saturation>,
    limits: Limits,
    settings: Settings,
}

impl Builder {
    /// How many workers stay when idle. They start on demand. The default is `max_threads` if that
    /// is set, and else [`available_parallelism`](std::thread::available_parallelism).
    pub fn core_threads(mut self, core: usize) -> Self {
        self.core = Some(core);
        self
    }

    /// How many workers there may be. The default is `core_threads`, but at least 1.
    pub fn max_threads(mut self, max: usize) -> Self {
        self.max = Some(max);
        self
    }

    /// The idle time after which a surplus worker ends: 60 s by default, `Duration::MAX` for never.
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.limits.keep_alive = keep_alive;
        self
    }

    /// Whether core workers time out too. By default they do not.
    pub fn allow_core_timeout(mut self, allow: bool) -> Self {
        self.limits.core_timeout = allow;
        self
    }

    /// Where tasks wait. The default is [`Queue::Elastic`].
    pub fn queue(mut self, queue: Queue) -> Self {
        self.limits.queue = queue;
        self
    }

    /// The length at which an elastic queue slows submitters down, so that a check can reach it.
    #[cfg(feature = "checker")]
    #[doc(hidden)]
    pub fn brake(mut self, brake: usize) -> Self {
        self.limits.brake = brake;
        self
    }

    /// When the pool grows past core. By default, before it queues a task; or as in Java only once the queue
    /// is full, if you have chosen a [`queue`](Self::queue).
    pub fn growth(mut self, growth: Growth) -> Self {
        self.limits.growth = Some(growth);
        self
    }

    /// What becomes of a task that finds no room. The default is [`Block`](Saturation::Block), or
    /// [`Abort`](Saturation::Abort) as in Java if you have chosen a [`queue`](Self::queue).
    pub fn on_saturation(mut self, saturation: Saturation) -> Self {
        self.saturation = Some(saturation);
        self
    }

    /// The pool's name, by default `pool-N`. Its threads are `NAME-thread-M`. Both count from 1.
    /// Linux shows only 15 bytes of a name, so there a longer one appears as `NAME-M`, with `NAME` cut.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.settings.name = Some(name.into());
        self
    }

    /// The stack that each worker has for its tasks, in bytes. The default, or 0, is std's. A
    /// [`spawner`](Self::spawner) chooses its own.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.settings.stack_size = (bytes > 0).then_some(bytes);
        self
    }

    /// Starts the workers, in place of `std::thread`.
    ///
    /// `Ok` promises that [`Worker::run`] will be called: the pool cannot terminate until it has
    /// been. `Err`, a panic, or dropping the worker before returning is a failed start. Dropping the
    /// pool waits for its workers, but cannot join their threads. The worker counts from the start of
    /// this call, so a spawner that first gives work to a full pool with a chosen queue may wait for ever.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::builder()
    ///     .spawner(|worker| {
    ///         let thread = std::thread::Builder::new().name(worker.name().to_uppercase());
    ///         thread.spawn(|| worker.run()).map(drop)
    ///     })
    ///     .build()?;
    /// assert_eq!(pool.submit(|| 42)?.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn spawner(
        mut self,
        spawner: impl Fn(Worker) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.settings.hooks.spawner = Some(Arc::new(spawner));
        self
    }

    /// Runs on each worker's thread, before its first task.
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.settings.hooks.on_thread_start = Some(Arc::new(hook));
        self
    }

    /// Runs on each worker's thread, once it has left the pool.
    pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.settings.hooks.on_thread_stop = Some(Arc::new(hook));
        self
    }

    /// Runs before each task that the pool runs, on the same thread.
    pub fn before_task(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.settings.hooks.before_task = Some(Arc::new(hook));
        self
    }

    /// Runs after each task that the pool runs, on the same thread, before its handle resolves.
    pub fn after_task(mut self, hook: impl Fn(Outcome) + Send + Sync + 'static) -> Self {
        self.settings.hooks.after_task = Some(Arc::new(hook));
        self
    }

    /// Gets each task's panic that no handle or scope receives: that of a task from `execute`, of a
    /// periodic task, or of one whose handle is dropped without a join. It runs on the worker, or on
    /// the thread that drops the handle.
    ///
    /// ```
    /// let (report, reports) = std::sync::mpsc::channel();
    /// let pool = ctlpool::ThreadPool::builder()
    ///     .on_panic(move |payload| drop(report.send(payload)))
    ///     .build()?;
    /// pool.execute(|| panic!("no disk"))?;
    /// assert_eq!(reports.recv()?.downcast_ref(), Some(&"no disk"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_panic(mut self, hook: impl Fn(Box<dyn Any + Send>) + Send + Sync + 'static) -> Self {
        self.settings.hooks.on_panic = Some(Arc::new(hook));
        self
    }

    /// Gets a [dump](Handle::dump) once for each task that has run for `period`, up to a quarter of that late.
    /// It runs on a thread of its own, `NAME-watcher`, so it works while every worker is stuck. With the
    /// feature `tracing`, a stall is also a warning.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::builder()
    ///     .on_stall(std::time::Duration::from_secs(30), |dump| eprintln!("{dump}"))
    ///     .build()?;
    /// # Ok::<(), ctlpool::ConfigError>(())
    /// ```
    pub fn on_stall(
        mut self,
        period: Duration,
        hook: impl Fn(&Dump) + Send + Sync + 'static,
    ) -> Self {
        self.settings.hooks.on_stall = Some((period, Arc::new(hook)));
        self
    }

    /// Wraps each worker's whole life on its thread, for instance to enter a tokio runtime. The
    /// wrapper calls its argument. If it panics first or does not, the worker runs all the same.
    ///
    /// ```
    /// let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    /// let tokio = runtime.handle().clone();
    /// let pool = ctlpool::ThreadPool::builder()
    ///     .around_worker(move |work| {
    ///         let _entered = tokio.enter();
    ///         work();
    ///     })
    ///     .build()?;
    /// let spawned = pool.submit(|| tokio::spawn(async { 42 }))?.join()?;
    /// assert_eq!(runtime.block_on(spawned)?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn around_worker(
        mut self,
        wrapper: impl Fn(Box<dyn FnOnce() + '_>) + Send + Sync + 'static,
    ) -> Self {
        self.settings.hooks.around_worker = Some(Arc::new(wrapper));
        self
    }

    /// Whether a shutdown or a drop cancels the tasks of [`schedule`](Handle::schedule) that are not
    /// yet due. By default they are accepted work, which the pool waits for, as in Java.
    pub fn cancel_delayed_on_shutdown(mut self, cancel: bool) -> Self {
        self.settings.cancel_delayed_on_shutdown = cancel;
        self
    }

    /// Runs once, in the first shutdown or in the drop.
    pub fn on_shutdown(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.settings.hooks.on_shutdown = Some(Arc::new(hook));
        self
    }

    /// Runs once, when the pool is shut down and has no task or worker left. It follows
    /// `on_shutdown` and every `on_thread_stop`.
    pub fn on_terminated(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.settings.hooks.on_terminated = Some(Arc::new(hook));
        self
    }

    /// Makes the pool. It has no threads until it gets tasks.
    ///
    /// # Errors
    ///
    /// If max is 0, below core or above 2<sup>29</sup> − 1, the queue is `Bounded(0)`, core workers
    /// time out with a keep-alive of zero, or the name holds a NUL.
    #[track_caller]
    pub fn build(self) -> Result<ThreadPool, ConfigError> {
        let (mut limits, saturation) = (self.limits, self.saturation());
        limits.core = (self.core.or(self.max)).unwrap_or_else(thread::available_parallelism);
        limits.max = self.max.unwrap_or(limits.core.max(1));
        let runtime = Runtime::new(self.settings, limits, saturation, Offers::new())?;
        Ok(ThreadPool {
            handle: Handle::new(runtime),
            drop_waits: true,
            built_at: Location::caller(),
        })
    }

    fn saturation(&self) -> Saturation {
        match (&self.saturation, self.limits.queue) {
            (Some(chosen), _) => chosen.clone(),
            (None, Queue::Elastic) => Saturation::Block,
            (None, Queue::Bounded(_) | Queue::Unbounded | Queue::Handoff) => Saturation::Abort,
        }
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("name", &self.settings.name)
            .field("core_threads", &self.core)
            .field("max_threads", &self.max)
            .field("keep_alive", &self.limits.keep_alive)
            .field("allow_core_timeout", &self.limits.core_timeout)
            .field("queue", &self.limits.queue)
            .field("growth", &self.limits.growth)
            .field("on_saturation", &self.saturation())
            .finish_non_exhaustive()
    }
}
