//! The thread that calls `on_stall`. It lives while the pool has workers, and sleeps while no task could stall.
//!
//! No worker reads the clock for it. It looks at the workers four times in each period, and counts a task's
//! time from the first look that saw it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::runtime::Runtime;
use crate::sync::Ordering::SeqCst;
use crate::sync::wait::{self, WaitList, waking};
use crate::sync::{Atomic, Instant, Mutex, WaitsFor};

const LOOKS_IN_A_PERIOD: u32 = 4;

#[derive(Default)]
pub(in crate::runtime) struct Watcher {
    /// 1 if a task's start must wake the thread. Each side changes it after its own write and before its
    /// next look, so one of them sees the other.
    is_asleep: Atomic<usize>,
    /// Whether the thread exists, and the list that it parks on.
    state: Mutex<(bool, WaitList)>,
}

impl Runtime {
    /// If the OS refuses the thread, the next worker tries again.
    pub(super) fn start_watcher(&self) {
        if self.hooks.on_stall.is_some()
            && !std::mem::replace(&mut self.watcher.state.lock().0, true)
        {
            let runtime = self.to_arc();
            if (self
                .threads
                .spawn(format!("{}-watcher", self.name), None, move || {
                    runtime.watch()
                }))
            .is_err()
            {
                self.watcher.state.lock().0 = false;
            }
        }
    }

    #[inline(always)]
    pub(super) fn wake_watcher(&self) {
        if self.hooks.on_stall.is_some() && self.watcher.is_asleep.swap(0, SeqCst) == 1 {
            self.end_watchers_wait();
        }
    }

    #[cold]
    pub(super) fn end_watchers_wait(&self) {
        waking(|wakeups| wakeups.add_all(&mut self.watcher.state.lock().1));
    }

    fn watch(&self) {
        let (period, hook) = self.hooks.on_stall.as_ref().expect("the pool has the hook");
        // When each running task will have stalled, by its worker and its number. `NEVER` once it is reported.
        let (mut tasks, mut polls) = (BTreeMap::new(), false);
        loop {
            self.watcher.is_asleep.swap(1, SeqCst);
            let (now, workers) = (Instant::now(), self.records.workers());
            let running = workers
                .iter()
                .filter_map(|worker| Some((Arc::clone(worker), worker.task()?)));
            let seen = std::mem::take(&mut tasks);
            for (worker, (task, number, _)) in running {
                let key = (worker.thread.clone(), number);
                let mut stalls_at = seen.get(&key).copied().unwrap_or(now.plus(*period));
                if stalls_at <= now {
                    stalls_at = Instant::NEVER;
                    self.observer.stalled(&worker.thread, task, *period);
                    let dump = self.dump();
                    self.call_out(|| hook(&dump));
                }
                tasks.insert(key, stalls_at);
            }
            let next_stall = tasks.values().copied().min().unwrap_or(Instant::NEVER);
            // Never two sleeps in a row, or each quick task would have to wake it.
            polls = next_stall != Instant::NEVER || !polls;
            let until = if polls {
                next_stall.min(now.plus(*period / LOOKS_IN_A_PERIOD))
            } else {
                next_stall
            };
            if polls {
                self.watcher.is_asleep.swap(0, SeqCst);
            }
            let mut has_workers = true;
            let is_over = |(exists, _): &mut (bool, WaitList)| {
                has_workers = !self.records.workers().is_empty();
                *exists = has_workers;
                !has_workers || !polls && self.watcher.is_asleep.load(SeqCst) == 0
            };
            wait::park_once(
                &self.watcher.state,
                |state| &mut state.1,
                is_over,
                |parker| parker.park(until, WaitsFor::Alarm(self.id)),
            );
            if !has_workers {
                return;
            }
        }
    }
}
