//! The pool's calls. Each runs one machine of the core.

#[cfg(feature = "alloc")]
use alloc::sync::Arc;
use core::{fmt, time::Duration};

use ctlpool_core::{
    AddWorker, Added, BlockingHost, Executed, Policy, Resize, RunState, Shutdown, Sizes, Terms,
    drive,
};

use crate::config::{Config, ConfigError};
use crate::host::{Call, Slots};
#[cfg(feature = "alloc")]
use crate::memory::Heap;
use crate::memory::Memory;
use crate::outcome::{Drained, Rejected, Stats};
use crate::platform::{Platform, Task};
use crate::shared::Shared;
use crate::state::{Awaits, State};
use crate::time::plus;
use crate::worker::{Launcher, Ref};

/// A pool of threads that run tasks of type `T`. Threads start on demand.
///
/// Share it through a `static` or an `Arc`. Dropping it is [`shutdown`](Self::shutdown): the queued
/// tasks still run, and the workers keep alive what they need.
pub struct Pool<
    T: Task,
    P: Platform,
    #[cfg(feature = "alloc")] M: Memory = Heap,
    #[cfg(not(feature = "alloc"))] M: Memory,
> {
    shared: Ref<Shared<T, P, M>>,
    launcher: Launcher,
}

/// Static memory for one pool; see [`Pool::new_in`].
pub struct Storage<T: Task, P: Platform, M: Memory> {
    shared: Option<Shared<T, P, M>>,
    tickets: M::Tickets,
}

impl<T: Task, P: Platform, M: Memory> Storage<T, P, M> {
    /// Memory that holds no pool yet.
    pub const fn new() -> Self {
        Self {
            shared: None,
            tickets: M::BLANK_TICKETS,
        }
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
            launcher: Launcher::new(shared),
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
        config.check::<M>(config.sizes)?;
        let shared: &'static _ = storage.shared.insert(Shared::new(platform, config));
        Ok(Self {
            shared: Ref::Static(shared),
            launcher: Launcher::new_in(shared, storage.tickets.as_mut()),
        })
    }

    /// Submits `task` under the pool's policy.
    ///
    /// A chosen capacity is exact, as a bounded channel's is, so do not wait for room under a lock that
    /// the tasks need. Only when every worker waits for room in its own pool does one go beyond it.
    ///
    /// If no thread will start and tasks are queued with no worker, the caller runs those tasks.
    ///
    /// # Errors
    ///
    /// Gives the task back if the pool is saturated, is shut down, is out of memory, or cannot start
    /// its first thread.
    #[inline]
    pub fn execute(&self, task: T) -> Result<(), Rejected<T>> {
        self.execute_with(task, self.shared.config.policy)
    }

    /// As [`execute`](Self::execute), under `policy`. A task that it displaces is dropped.
    #[inline]
    pub fn execute_with(&self, task: T, policy: Policy) -> Result<(), Rejected<T>> {
        self.submit(task, policy, None)
    }

    /// As [`execute`](Self::execute), but waits for room for at most `timeout`, whatever the policy,
    /// and never goes beyond the capacity.
    pub fn execute_timeout(&self, task: T, timeout: Duration) -> Result<(), Rejected<T>> {
        let deadline =
            (timeout != Duration::MAX).then(|| plus(self.shared.platform.now(), timeout));
        self.submit(task, Policy::Block, deadline)
    }

    fn submit(
        &self,
        task: T,
        policy: Policy,
        deadline: Option<Duration>,
    ) -> Result<(), Rejected<T>> {
        let terms = if self.is_inside_task() {
            Terms::Task(policy)
        } else if self.shared.config.is_elastic && policy == Policy::Block && deadline.is_none() {
            Terms::Guest
        } else {
            Terms::Outside(policy)
        };
        let mut slots = Slots::new(Some(task));
        slots.deadline = deadline;
        let reason = self.host(&mut slots).execute(terms);
        let Some(task) = slots.submitted.filter(|_| reason != Executed::Accepted) else {
            return Ok(());
        };
        Err(Rejected {
            task,
            reason,
            cause: slots.cause,
        })
    }

    /// Starts one core worker ahead of its first task, and says whether it did.
    pub fn prestart(&self) -> bool {
        drive(AddWorker::prestart(), &mut self.host(&mut Slots::new(None))) == Added::Started
    }

    /// Changes the sizes. Surplus workers leave once they are idle.
    ///
    /// # Errors
    ///
    /// If the sizes do not fit fixed memory. The pool is then unchanged.
    pub fn resize(&self, sizes: Sizes) -> Result<(), ConfigError> {
        self.shared.config.check::<M>(sizes)?;
        let sizes = self.shared.config.adapt(sizes);
        self.update_sizes(|old| match old.is_finishing() {
            true => sizes.finishing(),
            false => sizes,
        });
        drive(Resize::START, &mut self.host(&mut Slots::new(None)));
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
        drive(Shutdown::GRACEFUL, &mut self.host(&mut Slots::new(None)));
    }

    /// Refuses new tasks from outside. The queued ones still run, and so do all that they submit. It
    /// does not wait.
    pub fn finish(&self) {
        self.update_sizes(Sizes::finishing);
        drive(Shutdown::FINISH, &mut self.host(&mut Slots::new(None)));
    }

    /// Refuses new tasks, and returns the queued ones. Running tasks go on to their ends.
    pub fn shutdown_now(&self) -> Drained<T, M> {
        self.with_host(None, |host| drive(Shutdown::NOW, host)).1
    }

    /// Waits until no task is queued or running, and says whether that came within `timeout`. Inside
    /// one of the pool's tasks it cannot come, so this returns at once.
    #[must_use]
    pub fn wait_idle(&self, timeout: Option<Duration>) -> bool {
        self.wait_until(Awaits::Idleness, timeout, State::is_idle)
    }

    /// Waits until the pool is shut down and its last task has ended, and says whether that came
    /// within `timeout`. Inside one of the pool's tasks it cannot come, so this returns at once.
    ///
    /// The workers' threads may still be on their way out.
    #[must_use]
    pub fn await_termination(&self, timeout: Option<Duration>) -> bool {
        self.wait_until(Awaits::Termination, timeout, |state| {
            state.ctl.run_state() == RunState::Terminated
        })
    }

    /// Whether the calling thread is running one of this pool's tasks.
    pub fn is_inside_task(&self) -> bool {
        self.shared.is_inside_task()
    }

    fn wait_until(
        &self,
        awaits: Awaits,
        timeout: Option<Duration>,
        condition: fn(&State<T, P::Thread, M>) -> bool,
    ) -> bool {
        !self.is_inside_task()
            && self.shared.wait(awaits, timeout, |state, expired| {
                condition(state)
                    .then_some(true)
                    .or(expired.then_some(false))
            })
    }

    /// Passes a host value to `body`, and returns the submitted and the drained tasks that it then
    /// holds.
    pub(crate) fn with_host(
        &self,
        submitted: Option<T>,
        body: impl FnOnce(&mut dyn BlockingHost),
    ) -> (Option<T>, Drained<T, M>) {
        let (mut slots, mut drained) = (Slots::new(submitted), Default::default());
        let mut host = self.host(&mut slots);
        host.drained = Some(&mut drained);
        body(&mut host);
        (slots.submitted, Drained(drained))
    }

    pub(crate) fn update_sizes(&self, update: impl FnOnce(Sizes) -> Sizes) {
        self.shared.lock(|state| {
            state.sizes = update(state.sizes);
            state.resizes = state.resizes.wrapping_add(1);
        });
    }

    fn host<'a>(&'a self, slots: &'a mut Slots<T>) -> Call<'a, T, P, M> {
        Call::new(&self.shared, Some(&self.launcher), slots)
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
