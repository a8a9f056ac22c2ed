//! A running pool: the host of the core's machines, workers, threads and timers.
//!
//! A task comes in through [`submit`], which runs the core's `Execute` on a [`host`]. That starts a
//! [`worker`] with the task, or pushes it into the queue. A worker runs the core's `RunWorker` on a
//! host of its own, which takes tasks and [`run`]s them between the hooks. The task's handle resolves
//! in the same action as the worker's next announcement. [`ending`] shuts the pool down.
//!
//! The threads, the timers, the groups and the ending each have one lock. A group's own may be taken under
//! that of the groups, and the policy's under the queue's.

#[cfg(feature = "checker")]
pub(crate) mod bare_host;
mod dump;
mod ending;
mod groups;
mod hooks;
mod host;
mod hot_path;
mod launch;
mod owner;
mod rejected;
mod run;
mod saturation;
mod stats;
mod submit;
mod threads;
mod timers;
mod waiting;
mod worker;

use std::any::Any;
use std::mem;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;
use ctlpool_core::{AddWorker, Added, Machine, Resize};

pub(crate) use self::dump::Inside;
pub use self::dump::{Dump, WorkerDump};
pub(crate) use self::groups::OpenGroup;
pub(crate) use self::hooks::Hooks;
use self::host::PoolHost;
pub use self::launch::Worker;
pub(crate) use self::rejected::Refusal;
pub use self::rejected::Rejected;
pub use self::saturation::{Saturation, SaturationHandler};
pub use self::stats::Stats;
pub(crate) use self::timers::Pin;
pub(crate) use self::waiting::WhenFull;
use crate::control::{ConfigError, Control, Limits, Queue};
use crate::observe::Observer;
use crate::queue::TaskQueue;
use crate::sync::{Monitor, Mutex, PoolId};
use crate::task::Signal;

/// The state that a pool's handles and workers share.
pub(crate) struct Runtime {
    pub(crate) id: PoolId,
    pub(crate) this: Weak<Self>,
    pub(crate) name: String,
    pub(crate) settings: Settings,
    pub(crate) control: Arc<Control>,
    pub(crate) queue: TaskQueue,
    pub(crate) observer: Observer,
    pub(crate) groups: CachePadded<groups::Groups>,
    /// The halves of joins that are on offer, whose type the layer above defines.
    pub(crate) forks: Box<dyn Any + Send + Sync>,
    pub(crate) counters: CachePadded<stats::Counters>,
    /// Raised by `shutdown_now`, and by a drop during a panic.
    pub(crate) signal: Arc<Signal>,
    /// No other lock is taken under this one.
    saturation: CachePadded<Mutex<Saturation>>,
    /// Its waiters wait for `Terminated`.
    ending: CachePadded<Monitor<()>>,
    threads: Arc<threads::Threads>,
    timers: CachePadded<timers::Timers>,
    records: CachePadded<dump::Records>,
}

/// What a pool is built with, and keeps.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) name: Option<String>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) cancel_delayed_on_shutdown: bool,
    pub(crate) hooks: Hooks,
}

impl Runtime {
    pub(crate) fn new(
        settings: Settings,
        limits: Limits,
        saturation: Saturation,
        forks: Box<dyn Any + Send + Sync>,
    ) -> Result<Arc<Self>, ConfigError> {
        let (id, control) = (PoolId::next(), Arc::new(Control::new(limits)?));
        let name = settings.name.clone();
        let name = name.unwrap_or_else(|| format!("pool-{}", crate::sync::next_unnamed_pool()));
        if name.contains('\0') {
            let message = format!("name is {name:?}, but a thread's name cannot hold a NUL");
            return Err(ConfigError(message));
        }
        let runtime = Arc::new_cyclic(|this| Self {
            id,
            this: this.clone(),
            observer: Observer::new(&name, settings.name.is_some()),
            threads: threads::Threads::new(id, &name),
            name,
            settings,
            queue: TaskQueue::new(id, Arc::clone(&control), timers::alarm(this.clone())),
            signal: Signal::of_pool(&control),
            control,
            saturation: Mutex::new(saturation).into(),
            ending: CachePadded::default(),
            timers: CachePadded::default(),
            records: CachePadded::default(),
            groups: CachePadded::default(),
            forks,
            counters: CachePadded::default(),
        });
        runtime.queue.set_bound(limits);
        #[cfg(feature = "checker")]
        bare_host::introduce(&runtime);
        Ok(runtime)
    }

    /// For a caller that has only a reference, which some `Arc` lends it.
    pub(crate) fn to_arc(&self) -> Arc<Self> {
        self.this.upgrade().expect("the pool is alive")
    }

    #[inline(never)]
    fn drive<M: Machine>(&self, machine: M) -> M::Outcome {
        PoolHost::new(self).drive(machine)
    }

    #[inline]
    pub(crate) fn has_one_worker_at_most(&self) -> bool {
        self.control.sizes().max() == 1
    }

    /// How many workers are idle, or would start for a new task.
    pub(crate) fn spare_workers(&self) -> usize {
        let most = match self.control.bound() {
            (0, _) => self.control.sizes().max(),
            (1.., _) => self.control.sizes().target(),
        };
        (most as usize).saturating_sub(self.control.workers()) + self.queue.idle_workers()
    }

    pub(crate) fn change_limits(
        &self,
        change: impl FnOnce(&mut Limits),
    ) -> Result<(), ConfigError> {
        let set_bound = |limits| self.queue.set_bound(limits);
        self.control.change(change, set_bound)?;
        self.drive(Resize::START);
        Ok(())
    }

    pub(crate) fn set_queue(&self, queue: Queue) -> Result<(), ConfigError> {
        self.change_limits(|limits| limits.queue = queue)?;
        self.groups.report();
        Ok(())
    }

    pub(crate) fn set_saturation(&self, saturation: Saturation) {
        let _former = mem::replace(&mut *self.saturation.lock(), saturation);
        self.queue.lock().wake_submitters();
    }

    pub(crate) fn prestart(&self) -> usize {
        // Bounded, because workers that time out as fast as they start would never reach core.
        (0..self.control.limits().core)
            .take_while(|_| self.drive(AddWorker::prestart()) == Added::Started)
            .count()
    }

    /// A group has as many jobs as the queue may have tasks, so the pool grows as for a full queue.
    pub(crate) fn grow(&self) {
        self.drive(AddWorker::surplus());
    }
}
