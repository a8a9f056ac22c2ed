//! Setting up a pool.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{fmt, io, thread};

use crossbeam_utils::CachePadded;
use ctlpool_core::Growth;

use crate::config::{Limits, Queue, Saturation};
use crate::control::Control;
use crate::error::{ConfigError, Invalid};
use crate::handle::Handle;
use crate::observe::Observer;
use crate::pool::ThreadPool;
use crate::queue::TaskQueue;
use crate::shared::{Hooks, PoolId, Shared};
use crate::stats::Outcome;
use crate::threads::{Spawner, Threads};
use crate::worker::Worker;

// These only hand out numbers and order nothing, so they are std's under the harnesses too.
static POOLS: AtomicU64 = AtomicU64::new(0);
static UNNAMED_POOLS: AtomicU64 = AtomicU64::new(0);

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
#[derive(Clone)]
#[must_use]
pub struct Builder {
    core: Option<usize>,
    max: Option<usize>,
    keep_alive: Duration,
    core_timeout: bool,
    queue: Queue,
    growth: Growth,
    saturation: Saturation,
    name: Option<String>,
    stack_size: Option<usize>,
    spawner: Option<Spawner>,
    hooks: Hooks,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            core: None,
            max: None,
            keep_alive: Duration::from_secs(60),
            core_timeout: false,
            queue: Queue::default(),
            growth: Growth::default(),
            saturation: Saturation::default(),
            name: None,
            stack_size: None,
            spawner: None,
            hooks: Hooks::default(),
        }
    }
}

impl Builder {
    /// How many workers stay when idle. They start on demand. The default is `max_threads` if that
    /// is set, and else [`available_parallelism`](thread::available_parallelism).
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
        self.keep_alive = keep_alive;
        self
    }

    /// Whether core workers time out too. By default they do not.
    pub fn allow_core_timeout(mut self, allow: bool) -> Self {
        self.core_timeout = allow;
        self
    }

    /// Where tasks wait. The default is `Queue::Bounded(65_536)`.
    pub fn queue(mut self, queue: Queue) -> Self {
        self.queue = queue;
        self
    }

    /// When the pool grows past core. By default, only once the queue is full.
    pub fn growth(mut self, growth: Growth) -> Self {
        self.growth = growth;
        self
    }

    /// What becomes of a task that finds no place. By default it is rejected.
    pub fn on_saturation(mut self, saturation: Saturation) -> Self {
        self.saturation = saturation;
        self
    }

    /// The pool's name, by default `pool-N`. Its threads are `NAME-thread-M`. Both count from 1.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Each thread's stack, in bytes. The default is std's. A [`spawner`](Self::spawner) chooses
    /// its own.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = Some(bytes);
        self
    }

    /// Starts the workers, in place of `std::thread`.
    ///
    /// `Ok` promises that [`Worker::run`] will be called: the pool cannot terminate until it has
    /// been. `Err`, a panic, or dropping the worker before returning is a failed start. Dropping the
    /// pool waits for its workers, but cannot join their threads.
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
        self.spawner = Some(Arc::new(spawner));
        self
    }

    /// Runs on each worker's thread, before its first task.
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.on_thread_start = Some(Arc::new(hook));
        self
    }

    /// Runs on each worker's thread, once it has left the pool.
    pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.on_thread_stop = Some(Arc::new(hook));
        self
    }

    /// Runs before each task that the pool runs, on the same thread.
    pub fn before_task(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.before_task = Some(Arc::new(hook));
        self
    }

    /// Runs after each task that the pool runs, on the same thread, before its handle resolves.
    pub fn after_task(mut self, hook: impl Fn(Outcome) + Send + Sync + 'static) -> Self {
        self.hooks.after_task = Some(Arc::new(hook));
        self
    }

    /// Runs once, in the first call of either shutdown.
    pub fn on_shutdown(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.on_shutdown = Some(Arc::new(hook));
        self
    }

    /// Runs once, when the pool is shut down and has no task or worker left. It follows
    /// `on_shutdown`, but the last workers may still be in `on_thread_stop`.
    pub fn on_terminated(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.on_terminated = Some(Arc::new(hook));
        self
    }

    /// Makes the pool. It has no threads until it gets tasks.
    ///
    /// # Errors
    ///
    /// If max is 0, below core or above 2<sup>29</sup> − 1, the queue is `Bounded(0)`, core workers
    /// time out with a keep-alive of zero, or the name holds a NUL.
    pub fn build(self) -> Result<ThreadPool, ConfigError> {
        let parallelism = || thread::available_parallelism().map_or(1, NonZero::get);
        let core = self.core.or(self.max).unwrap_or_else(parallelism);
        let control = Control::new(Limits {
            core,
            max: self.max.unwrap_or(core.max(1)),
            keep_alive: self.keep_alive,
            core_timeout: self.core_timeout,
            growth: self.growth,
        })?;
        let capacity = self.queue.capacity()?;
        let name = match self.name {
            Some(name) if name.contains('\0') => return Err(Invalid::NulInName(name).into()),
            Some(name) => name,
            None => format!("pool-{}", UNNAMED_POOLS.fetch_add(1, Relaxed) + 1),
        };
        let shared = Arc::new(Shared {
            id: PoolId(POOLS.fetch_add(1, Relaxed)),
            observer: Observer::new(&name),
            name,
            control: CachePadded::new(control),
            queue: TaskQueue::new(capacity),
            saturation: self.saturation,
            hooks: self.hooks,
            lifecycle: CachePadded::default(),
            threads: CachePadded::new(Threads::new(self.spawner, self.stack_size)),
            counters: CachePadded::default(),
        });
        Ok(ThreadPool {
            handle: Handle { shared },
        })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("name", &self.name)
            .field("core_threads", &self.core)
            .field("max_threads", &self.max)
            .field("keep_alive", &self.keep_alive)
            .field("allow_core_timeout", &self.core_timeout)
            .field("queue", &self.queue)
            .field("growth", &self.growth)
            .field("on_saturation", &self.saturation)
            .finish_non_exhaustive()
    }
}
