//! A running pool: `ctl` and the sizes, the host of the core's machines, workers, threads and timers.
//!
//! A task comes in through [`submit`], which runs the core's `Execute` on a [`host`]. That starts a
//! [`worker`] with the task, or pushes it into the queue. A worker runs the core's `RunWorker` on a
//! host of its own, which takes tasks and [`run`]s them between the hooks. The task's handle resolves
//! in the same action as the worker's next announcement. [`ending`] shuts the pool down.
//!
//! The limits, the threads, the timers, the groups and the ending each have one lock. The queue's locks may
//! be taken under that of the limits, and a group's under that of the groups.

#[cfg(feature = "checker")]
pub(crate) mod bare_host;
mod control;
mod dump;
mod ending;
mod groups;
mod hooks;
mod host;
mod hot_path;
mod launch;
mod limits;
mod owner;
mod patrol;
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
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;
use ctlpool_core::{AddWorker, Added, Ctl, Event, Resize, Seen, Sizes};

use self::control::Control;
pub(crate) use self::dump::Inside;
pub use self::dump::{Dump, WorkerDump};
use self::dump::{Records, Watcher};
use self::ending::Ending;
use self::groups::Groups;
pub(crate) use self::groups::OpenGroup;
pub(crate) use self::hooks::Hooks;
use self::host::PoolHost;
pub use self::launch::Worker;
pub(crate) use self::limits::{BRAKE, Invalid, Limits};
pub use self::limits::{ConfigError, Queue};
use self::patrol::WorkersPatrol;
pub use self::rejected::Rejected;
use self::saturation::LiveSaturation;
pub use self::saturation::{Saturation, SaturationHandler};
use self::stats::Counters;
pub use self::stats::Stats;
pub(crate) use self::submit::{Refusal, WhenFull};
use self::threads::Threads;
pub(crate) use self::timers::Pin;
use self::timers::Timers;
use crate::observe::Observer;
use crate::queue::TaskQueue;
use crate::sync::unchecked::AtomicU64;
use crate::sync::{Ordering, PoolId};
use crate::task::Task;

/// The state that a pool's handles and workers share.
pub(crate) struct Runtime {
    pub(crate) id: PoolId,
    this: Weak<Self>,
    pub(crate) name: String,
    pub(crate) control: CachePadded<Control>,
    pub(crate) queue: TaskQueue<Task>,
    pub(crate) observer: Observer,
    pub(crate) hooks: Hooks,
    pub(crate) groups: CachePadded<Groups>,
    /// The halves of joins that are on offer, whose type the layer above defines.
    pub(crate) forks: Box<dyn Any + Send + Sync>,
    pub(crate) counters: CachePadded<Counters>,
    saturation: LiveSaturation,
    stack_size: Option<usize>,
    ending: CachePadded<Ending>,
    threads: Arc<Threads>,
    timers: CachePadded<Timers>,
    workers_patrol: WorkersPatrol,
    records: Records,
    watcher: CachePadded<Watcher>,
}

/// What a pool is built from.
pub(crate) struct Settings {
    pub(crate) name: Option<String>,
    pub(crate) limits: Limits,
    pub(crate) forks: Box<dyn Any + Send + Sync>,
    pub(crate) saturation: Saturation,
    pub(crate) stack_size: Option<usize>,
    pub(crate) cancel_delayed_on_shutdown: bool,
    pub(crate) hooks: Hooks,
}

impl Runtime {
    pub(crate) fn new(mut settings: Settings) -> Result<Arc<Self>, ConfigError> {
        static POOLS: AtomicU64 = AtomicU64::new(0);
        let control = Control::new(settings.limits)?;
        let name = match &settings.name {
            Some(name) if name.contains('\0') => {
                return Err(Invalid::NulInName(name.clone()).into());
            }
            Some(name) => name.clone(),
            None => format!("pool-{}", crate::sync::next_unnamed_pool()),
        };
        let id = PoolId(POOLS.fetch_add(1, Ordering::Relaxed));
        if let Some((pool, _)) = &mut settings.hooks.on_panic.0 {
            *pool = id;
        }
        let runtime = Arc::new_cyclic(|runtime| Self {
            id,
            this: runtime.clone(),
            observer: Observer::new(&name, settings.name.is_some()),
            threads: Threads::new(id, &name),
            name,
            control: CachePadded::new(control),
            queue: TaskQueue::new(id, patrol::alarm(runtime.clone())),
            saturation: LiveSaturation::new(settings.saturation),
            hooks: settings.hooks,
            ending: CachePadded::default(),
            stack_size: settings.stack_size,
            timers: CachePadded::new(Timers::new(settings.cancel_delayed_on_shutdown)),
            workers_patrol: WorkersPatrol::new(),
            records: Records::default(),
            watcher: CachePadded::default(),
            groups: CachePadded::default(),
            forks: settings.forks,
            counters: CachePadded::default(),
        });
        runtime.follow_queue(settings.limits);
        #[cfg(feature = "checker")]
        bare_host::introduce(&runtime);
        Ok(runtime)
    }

    /// For a caller that has only a reference, which some `Arc` lends it.
    pub(crate) fn to_arc(&self) -> Arc<Self> {
        self.this.upgrade().expect("the pool is alive")
    }

    /// The answer to the core's `Load`, for a machine that is stepped without a host.
    #[inline(always)]
    fn look(&self) -> Event {
        Event::Loaded(self.seen())
    }

    #[inline(always)]
    pub(crate) fn seen(&self) -> Seen {
        let (ctl, sizes, _) = self.control.load();
        Seen::new(ctl, sizes)
    }

    pub(crate) fn has_one_worker_at_most(&self) -> bool {
        self.control.load().1.max() == 1
    }

    /// How many workers are idle, or would start for a new task.
    pub(crate) fn spare_workers(&self) -> usize {
        let (ctl, sizes, _) = self.control.load();
        let most = if self.control.bound().0 == 0 {
            sizes.max()
        } else {
            sizes.target()
        };
        most.saturating_sub(ctl.worker_count()) as usize + self.queue.idle_workers()
    }

    /// The word and the sizes, in the form that the queue takes.
    #[inline]
    fn loader(&self) -> impl Fn() -> (Ctl, Sizes) {
        || {
            let (ctl, sizes, _) = self.control.load();
            (ctl, sizes)
        }
    }

    pub(crate) fn change_limits(
        &self,
        change: impl FnOnce(&mut Limits),
    ) -> Result<(), ConfigError> {
        self.control
            .change(change, |limits| self.follow_queue(limits))?;
        PoolHost::new(self).drive(Resize::START);
        Ok(())
    }

    fn follow_queue(&self, limits: Limits) {
        self.queue
            .set_bound(limits.capacity(), limits.queue == Queue::Elastic);
    }

    pub(crate) fn set_queue(&self, queue: Queue) -> Result<(), ConfigError> {
        self.change_limits(|limits| limits.queue = queue)?;
        self.groups.report();
        Ok(())
    }

    pub(crate) fn set_saturation(&self, saturation: Saturation) {
        let _former = self.saturation.replace(saturation);
        self.queue.wake_submitters();
    }

    pub(crate) fn prestart(&self) -> usize {
        let mut host = PoolHost::new(self);
        // Bounded, because workers that time out as fast as they start would never reach core.
        (0..self.control.limits().core)
            .take_while(|_| host.drive(AddWorker::prestart()) == Added::Started)
            .count()
    }
}
