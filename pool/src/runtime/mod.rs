//! A running pool: `ctl` and the sizes, the host of the core's machines, workers, threads and timers.
//!
//! A task comes in through [`submit`], which runs the core's `Execute` on a [`host`]. That starts a
//! [`worker`] with the task, or pushes it into the queue. A worker runs the core's `RunWorker` on a
//! host of its own, which takes tasks and [`run`]s them between the hooks. The task's handle resolves
//! in the same action as the worker's next announcement. [`ending`] shuts the pool down.
//!
//! The limits, the threads, the timers, the ring of waits and the ending each have one lock, and none
//! is held while another is taken.

#[cfg(feature = "checker")]
pub(crate) mod bare_host;
mod control;
mod ending;
mod host;
mod hot_path;
mod leasing;
mod limits;
mod rejected;
mod ring;
mod run;
mod saturation;
mod stats;
mod submit;
mod threads;
mod timers;
mod waiting;
mod worker;

use std::sync::{Arc, Weak};
use std::task::Waker;

use crossbeam_utils::CachePadded;
use ctlpool_core::{AddWorker, Added, Ctl, Event, Resize, Seen, Sizes};

use self::control::Control;
use self::ending::Ending;
use self::host::PoolHost;
pub use self::limits::{ConfigError, Queue};
pub(crate) use self::limits::{Invalid, Limits};
pub use self::rejected::Rejected;
use self::ring::Waits;
pub(crate) use self::run::Hooks;
use self::saturation::LiveSaturation;
pub use self::saturation::{Saturation, SaturationHandler};
use self::stats::Counters;
pub use self::stats::Stats;
pub(crate) use self::submit::{Submission, WhenFull};
use self::threads::Threads;
use self::timers::Alarm;
pub(crate) use self::timers::Pin;
use self::timers::Timers;
pub(crate) use self::worker::Spawner;
pub use self::worker::Worker;
use crate::observe::Observer;
use crate::queue::TaskQueue;
use crate::sync::unchecked::AtomicU64;
use crate::sync::{Ordering, PoolId};
pub use crate::task::RejectReason;
use crate::task::Task;

/// The state that a pool's handles and workers share.
pub(crate) struct Runtime {
    pub(crate) id: PoolId,
    this: Weak<Self>,
    pub(crate) name: String,
    pub(crate) control: CachePadded<Control>,
    pub(crate) queue: TaskQueue<Task>,
    pub(crate) observer: Observer,
    saturation: LiveSaturation,
    hooks: Hooks,
    ending: CachePadded<Ending>,
    threads: CachePadded<Threads>,
    timers: CachePadded<Timers>,
    waits: CachePadded<Waits>,
    counters: CachePadded<Counters>,
}

/// What a pool is built from.
pub(crate) struct Settings {
    pub(crate) name: Option<String>,
    pub(crate) limits: Limits,
    pub(crate) queue: Queue,
    pub(crate) saturation: Saturation,
    pub(crate) stack_size: Option<usize>,
    pub(crate) cancel_delayed_on_shutdown: bool,
    pub(crate) hooks: Hooks,
}

impl Runtime {
    pub(crate) fn new(mut settings: Settings) -> Result<Arc<Self>, ConfigError> {
        static POOLS: AtomicU64 = AtomicU64::new(0);
        let control = Control::new(settings.limits)?;
        let capacity = settings.queue.capacity()?;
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
            name,
            control: CachePadded::new(control),
            queue: TaskQueue::new(id, capacity, Waker::from(waiting::patrol(runtime.clone()))),
            saturation: LiveSaturation::new(settings.saturation),
            hooks: settings.hooks,
            ending: CachePadded::default(),
            threads: CachePadded::new(Threads::new(settings.stack_size)),
            timers: CachePadded::new(Timers::new(settings.cancel_delayed_on_shutdown)),
            waits: CachePadded::default(),
            counters: CachePadded::default(),
        });
        #[cfg(feature = "checker")]
        bare_host::introduce(&runtime);
        Ok(runtime)
    }

    /// For a caller that has only a reference, which some `Arc` lends it.
    fn to_arc(&self) -> Arc<Self> {
        self.this.upgrade().expect("the pool is alive")
    }

    /// The answer to the core's `Load`, for a machine that is stepped without a host.
    #[inline(always)]
    fn look(&self) -> Event {
        let (ctl, sizes, _) = self.control.load();
        Event::Loaded(Seen::new(ctl, sizes))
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
        self: &Arc<Self>,
        change: impl FnOnce(&mut Limits),
    ) -> Result<(), ConfigError> {
        self.control.change(change)?;
        PoolHost::new(self).drive(Resize::START);
        Ok(())
    }

    pub(crate) fn set_queue(self: &Arc<Self>, queue: Queue) -> Result<(), ConfigError> {
        self.queue.set_capacity(queue.capacity()?);
        PoolHost::new(self).drive(Resize::START);
        Ok(())
    }

    pub(crate) fn set_saturation(&self, saturation: Saturation) {
        let _former = self.saturation.replace(saturation);
        self.queue.wake_submitters();
    }

    pub(crate) fn prestart(self: &Arc<Self>) -> usize {
        let mut host = PoolHost::new(self);
        // Bounded, because workers that time out as fast as they start would never reach core.
        (0..self.control.limits().core)
            .take_while(|_| host.drive(AddWorker::prestart()) == Added::Started)
            .count()
    }
}
