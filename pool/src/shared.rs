//! The state that a pool's handles and workers share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use ctlpool_core::TryTerminate;

use crate::config::Saturation;
use crate::context::{self, Frame};
use crate::control::Control;
use crate::host::PoolHost;
use crate::lifecycle::Lifecycle;
use crate::observe::Observer;
use crate::queue::TaskQueue;
use crate::stats::{Outcome, Stats};
use crate::sys::{AtomicU64, AtomicUsize};
use crate::threads::Threads;
use crate::unwind;

/// Unique in the process. An address would not do, as a later pool may reuse it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PoolId(pub(crate) u64);

pub(crate) struct Shared {
    pub(crate) id: PoolId,
    pub(crate) name: String,
    pub(crate) control: CachePadded<Control>,
    pub(crate) queue: TaskQueue,
    pub(crate) saturation: Saturation,
    pub(crate) hooks: Hooks,
    pub(crate) lifecycle: CachePadded<Lifecycle>,
    pub(crate) threads: CachePadded<Threads>,
    pub(crate) counters: CachePadded<Counters>,
    pub(crate) observer: Observer,
}

pub(crate) type Hook = Option<Arc<dyn Fn() + Send + Sync>>;

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) on_thread_start: Hook,
    pub(crate) on_thread_stop: Hook,
    pub(crate) before_task: Hook,
    pub(crate) after_task: Option<Arc<dyn Fn(Outcome) + Send + Sync>>,
    pub(crate) on_shutdown: Hook,
    pub(crate) on_terminated: Hook,
}

/// Figures that nothing depends on, so all accesses are relaxed.
#[derive(Default)]
pub(crate) struct Counters {
    pub(crate) largest: AtomicUsize,
    pub(crate) rejected: AtomicU64,
    pub(crate) discarded: AtomicU64,
}

impl Shared {
    #[inline(always)]
    pub(crate) fn run_hook(&self, hook: &Hook) {
        if let Some(hook) = hook {
            self.call_out(&**hook);
        }
    }

    /// Runs user code that is not a task. Returns `None` if it panicked.
    #[inline(never)]
    pub(crate) fn call_out<T>(&self, user_code: impl FnOnce() -> T) -> Option<T> {
        context::within(Frame::Hook(self.id), || unwind::contain(user_code))
    }

    /// Follows the cancelling of one of this pool's tasks, or its claim by a joiner.
    pub(crate) fn note_spent(self: &Arc<Self>) {
        if self.queue.note_spent() {
            self.purge();
        }
    }

    /// Removes spent tasks from the queue.
    pub(crate) fn purge(self: &Arc<Self>) {
        let removed = self.queue.purge();
        if !removed.is_empty() {
            self.observer.dequeued(removed.len());
            PoolHost::new(self).drive(TryTerminate::START);
        }
    }

    pub(crate) fn stats(self: &Arc<Self>) -> Stats {
        self.purge();
        let (ctl, sizes, _) = self.control.load();
        let figures = self.queue.figures();
        let threads = ctl.worker_count() as usize;
        Stats {
            run_state: ctl.run_state(),
            core_threads: sizes.core() as usize,
            max_threads: sizes.max() as usize,
            threads,
            // These are read at other instants than `ctl`, and must not contradict it.
            active: figures.active.min(threads),
            largest: self.counters.largest.load(Relaxed).max(threads),
            queued: figures.queued,
            completed: figures.tally.completed,
            panicked: figures.tally.panicked,
            rejected: self.counters.rejected.load(Relaxed),
            discarded: self.counters.discarded.load(Relaxed),
        }
    }
}
