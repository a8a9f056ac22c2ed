//! A running pool's settings and stats.

use std::time::Duration;

use super::Handle;
use crate::control::{ConfigError, Queue};
use crate::runtime::{Dump, Saturation, Stats};
use crate::sync::note;

/// Settings and stats.
///
/// A change that [`build`](crate::Builder::build) would refuse is refused, and changes nothing.
impl Handle {
    /// Sets how many workers stay when idle. It may not exceed max; see [`resize`](Self::resize).
    #[track_caller]
    pub fn set_core_threads(&self, core: usize) -> Result<(), ConfigError> {
        let _call = note::call("set_core_threads");
        self.runtime.change_limits(|limits| limits.core = core)
    }

    /// Sets how many workers there may be. It may not be below core; see [`resize`](Self::resize).
    #[track_caller]
    pub fn set_max_threads(&self, max: usize) -> Result<(), ConfigError> {
        let _call = note::call("set_max_threads");
        self.runtime.change_limits(|limits| limits.max = max)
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
    #[track_caller]
    pub fn resize(&self, core: usize, max: usize) -> Result<(), ConfigError> {
        let _call = note::call("resize");
        self.runtime
            .change_limits(|limits| (limits.core, limits.max) = (core, max))
    }

    /// Sets the idle time after which a surplus worker ends, also for those that are idle now.
    #[track_caller]
    pub fn set_keep_alive(&self, keep_alive: Duration) -> Result<(), ConfigError> {
        let _call = note::call("set_keep_alive");
        self.runtime
            .change_limits(|limits| limits.keep_alive = keep_alive)
    }

    /// Sets whether core workers time out too.
    #[track_caller]
    pub fn set_allow_core_timeout(&self, allow: bool) -> Result<(), ConfigError> {
        let _call = note::call("set_allow_core_timeout");
        self.runtime
            .change_limits(|limits| limits.core_timeout = allow)
    }

    /// Sets where tasks wait. A larger bound releases waiting submitters, and a smaller one drops
    /// nothing: new tasks find no room until the queue is back under it.
    #[track_caller]
    pub fn set_queue(&self, queue: Queue) -> Result<(), ConfigError> {
        let _call = note::call("set_queue");
        self.runtime.set_queue(queue)
    }

    /// Sets what becomes of a task that finds no room. Submitters that wait under `Block` are
    /// answered by the new policy.
    #[track_caller]
    pub fn set_saturation(&self, saturation: Saturation) {
        let _call = note::call("set_saturation");
        self.runtime.set_saturation(saturation);
    }

    /// Starts the core workers that are missing, and returns how many it started.
    #[track_caller]
    pub fn prestart_core_threads(&self) -> usize {
        let _call = note::call("prestart_core_threads");
        self.runtime.prestart()
    }

    /// The idle time after which a surplus worker ends.
    #[track_caller]
    pub fn keep_alive(&self) -> Duration {
        let _call = note::call("keep_alive");
        self.runtime.control.limits().keep_alive
    }

    /// Whether core workers time out too.
    #[track_caller]
    pub fn allows_core_timeout(&self) -> bool {
        let _call = note::call("allows_core_timeout");
        self.runtime.control.limits().core_timeout
    }

    /// The pool's name, with which its threads' names begin.
    pub fn name(&self) -> &str {
        &self.runtime.name
    }

    /// What the pool is doing: each worker's task and what it waits for, the next tasks and timers, and a deadlock
    /// among its waits. It stops no worker, and its time does not grow with the queue.
    ///
    /// ```
    /// fn reindex() {}
    ///
    /// let pool = ctlpool::ThreadPool::single();
    /// let _timer = pool.schedule(std::time::Duration::from_secs(60), reindex)?.cancel_on_drop();
    /// let dump = pool.dump();
    /// assert!(dump.to_string().contains("reindex` is due in") && !dump.is_deadlocked());
    /// # Ok::<(), ctlpool::Rejected>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn dump(&self) -> Dump {
        let _call = note::call("dump");
        self.runtime.dump()
    }

    /// The pool's stats. It only reads them, in a time that does not grow with the queue.
    #[must_use]
    #[track_caller]
    pub fn stats(&self) -> Stats {
        let _call = note::call("stats");
        self.runtime.stats()
    }
}
