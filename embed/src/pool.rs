//! The pool's calls. Each runs one machine of the core.

#[cfg(feature = "alloc")]
use alloc::sync::Arc;
use core::{fmt, time::Duration};

use ctlpool_core::{
    AddWorker, Added, BlockingHost, Execute, Executed, Policy, Resize, RunState, Shutdown, Sizes,
    drive,
};

use crate::host::Call;
use crate::platform::Work;
use crate::shared::{Ref, Shared};
use crate::state::Awaits;
use crate::{Config, ConfigError, Drained, Memory, Platform, Rejected, Stats, Task};

/// A pool of threads that run tasks of type `T`. Threads start on demand.
///
/// Share it through a `static` or an `Arc`. Dropping it is [`shutdown`](Self::shutdown): the queued
/// tasks still run, and the workers keep alive what they need.
pub struct Pool<
    T: Task,
    P: Platform,
    #[cfg(feature = "alloc")] M: Memory = crate::Heap,
    #[cfg(not(feature = "alloc"))] M: Memory,
> {
    shared: Ref<Shared<T, P, M>>,
    for_workers: Ref<dyn Work>,
}

/// Static memory for one pool; see [`Pool::new_in`].
pub struct Storage<T: Task, P: Platform, M: Memory>(Option<Shared<T, P, M>>);

impl<T: Task, P: Platform, M: Memory> Storage<T, P, M> {
    /// Memory that holds no pool yet.
    pub const fn new() -> Self {
        Self(None)
    }
}

impl<T: Task, P: Platform, M: Memory> Default for Storage<T, P, M> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(feature = "alloc")]
impl<T: Task, P: Platform> Pool<T, P> {
    /// A running pool on the heap.
    pub fn new(platform: P, config: Config) -> Self {
        let shared = Arc::new(Shared::new(platform, config));
        Self {
            shared: Ref::Counted(Arc::clone(&shared)),
            for_workers: Ref::Counted(shared),
        }
    }
}

impl<T: Task, P: Platform, M: Memory> Pool<T, P, M> {
    /// A running pool in `storage`. With [`Fixed`](crate::Fixed) memory it never allocates.
    ///
    /// # Errors
    ///
    /// If the sizes and the capacity do not fit the memory.
    pub fn new_in(
        storage: &'static mut Storage<T, P, M>,
        platform: P,
        config: Config,
    ) -> Result<Self, ConfigError> {
        ConfigError::check::<M>(config.sizes, config.capacity)?;
        let shared: &'static _ = storage.0.insert(Shared::new(platform, config));
        Ok(Self {
            shared: Ref::Static(shared),
            for_workers: Ref::Static(shared),
        })
    }

    /// Submits `task` under the pool's policy.
    ///
    /// Under `Block`, a task of this pool, or of a ring of pools with it, queues its task beyond the
    /// capacity if every worker waits for room, or nothing leaves the queue for the pool's
    /// [patience](Config::with_patience). If fixed memory has no slot for that, the task comes back as
    /// `Saturated`. Any other caller keeps the bound, so it must hold no lock that this pool's tasks need.
    ///
    /// If no thread will start and tasks are queued with no worker, the caller runs those tasks.
    ///
    /// # Errors
    ///
    /// Gives the task back if the pool is saturated, is shut down, or cannot start its first thread.
    pub fn execute(&self, task: T) -> Result<(), Rejected<T>> {
        self.execute_with(task, self.shared.config.policy)
    }

    /// As [`execute`](Self::execute), under `policy`. A task that it displaces is dropped.
    pub fn execute_with(&self, task: T, policy: Policy) -> Result<(), Rejected<T>> {
        let mut host = self.host();
        host.submitted = Some(task);
        let reason = drive(Execute::on(self.shared.terms(policy)), &mut host);
        match host.submitted.filter(|_| reason != Executed::Accepted) {
            Some(task) => Err(Rejected { task, reason }),
            None => Ok(()),
        }
    }

    /// Starts one core worker ahead of its first task, and says whether it did.
    pub fn prestart(&self) -> bool {
        drive(AddWorker::prestart(), &mut self.host()) == Added::Started
    }

    /// Changes the sizes. Surplus workers leave once they are idle.
    ///
    /// # Errors
    ///
    /// If the sizes do not fit fixed memory. The pool is then unchanged.
    pub fn resize(&self, sizes: Sizes) -> Result<(), ConfigError> {
        ConfigError::check::<M>(sizes, self.shared.config.capacity)?;
        self.set_sizes(sizes);
        drive(Resize::START, &mut self.host());
        Ok(())
    }

    /// The current sizes.
    pub fn sizes(&self) -> Sizes {
        self.shared.lock(|state| state.sizes)
    }

    /// The pool's numbers, all from one instant.
    pub fn stats(&self) -> Stats {
        self.shared.lock(|state| state.stats())
    }

    /// Refuses new tasks, also from the pool's own. The queued ones still run. It does not wait.
    pub fn shutdown(&self) {
        drive(Shutdown::GRACEFUL, &mut self.host());
    }

    /// Refuses new tasks, and returns the queued ones. Running tasks go on to their ends.
    pub fn shutdown_now(&self) -> Drained<T, M> {
        self.with_host(None, |host| drive(Shutdown::NOW, host)).1
    }

    /// Waits until the pool is shut down and its last task has ended, and says whether that came
    /// within `timeout`. Inside one of the pool's tasks it cannot come, so this returns at once.
    ///
    /// The workers' threads may still be on their way out.
    #[must_use]
    pub fn await_termination(&self, timeout: Option<Duration>) -> bool {
        let shared = &self.shared;
        !self.is_inside_task()
            && shared.wait(Awaits::Termination, timeout, |state, expired| {
                let is_terminated = state.ctl.run_state() == RunState::Terminated;
                (is_terminated || expired)
                    .then_some(is_terminated)
                    .ok_or(None)
            })
    }

    /// Whether the calling thread is running one of this pool's tasks.
    pub fn is_inside_task(&self) -> bool {
        self.shared.terms(Policy::Refuse).hold_permit()
    }

    /// Passes a host value to `body`, and returns the submitted and the drained tasks that it then
    /// holds.
    pub(crate) fn with_host(
        &self,
        submitted: Option<T>,
        body: impl FnOnce(&mut dyn BlockingHost),
    ) -> (Option<T>, Drained<T, M>) {
        let mut drained = Default::default();
        let mut host = self.host();
        host.submitted = submitted;
        host.drained = Some(&mut drained);
        body(&mut host);
        (host.submitted, Drained(drained))
    }

    pub(crate) fn set_sizes(&self, sizes: Sizes) {
        self.shared.lock(|state| state.sizes = sizes);
    }

    fn host(&self) -> Call<'_, T, P, M> {
        Call::new(&self.shared, &self.for_workers)
    }
}

impl<T: Task, P: Platform, M: Memory> Drop for Pool<T, P, M> {
    fn drop(&mut self) {
        self.shutdown();
    }
}

impl<T: Task, P: Platform, M: Memory> fmt::Debug for Pool<T, P, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.stats()).finish()
    }
}

impl<T: Task, P: Platform, M: Memory> fmt::Debug for Storage<T, P, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}
