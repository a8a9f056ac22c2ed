//! The thread that calls `on_stall`. It lives while the pool has workers, and sleeps while no task could stall.
//!
//! No worker reads the clock for it. It looks at the workers four times in each period, and counts a task's
//! time from the first look that saw it.

use std::collections::BTreeMap;
use std::mem;

use crate::runtime::Runtime;
use crate::sync::Ordering::SeqCst;
use crate::sync::unchecked::lock;
use crate::sync::{Atomic, Instant, Monitor, Parker, WaitsFor};

const LOOKS_IN_A_PERIOD: u32 = 4;

#[derive(Default)]
pub(super) struct Watcher {
    /// 1 if a task's start must wake the thread. Each side changes it after its own write and before its
    /// next look, so one of them sees the other.
    is_asleep: Atomic,
    /// Whether the thread exists.
    exists: Monitor<bool>,
}

impl Runtime {
    /// If the OS refuses the thread, the next worker tries again.
    pub(super) fn start_watcher(&self) {
        let exists = &self.records.watcher.exists;
        if self.settings.hooks.on_stall.is_some() && !exists.with(|it| mem::replace(it, true)) {
            let (name, runtime) = (format!("{}-watcher", self.name), self.to_arc());
            let spawned = self.threads.spawn(name, None, move || runtime.watch());
            spawned.unwrap_or_else(|_| exists.with(|exists| *exists = false));
        }
    }

    #[inline(always)]
    pub(super) fn wake_watcher(&self) {
        let is_asleep = &self.records.watcher.is_asleep;
        if self.settings.hooks.on_stall.is_some() && is_asleep.swap(0, SeqCst) == 1 {
            self.end_watchers_wait();
        }
    }

    #[cold]
    pub(super) fn end_watchers_wait(&self) {
        if self.settings.hooks.on_stall.is_some() {
            self.records.watcher.exists.change(|_| ());
        }
    }

    fn watch(&self) {
        let (period, hook) = self.settings.hooks.on_stall.as_ref().expect("it is set");
        let Watcher { is_asleep, exists } = &self.records.watcher;
        // When each running task will have stalled, by its worker and its number. `NEVER` once it is reported.
        let (mut tasks, mut polls, mut has_workers) = (BTreeMap::new(), false, true);
        while has_workers {
            is_asleep.swap(1, SeqCst);
            let (now, seen) = (Instant::now(), mem::take(&mut tasks));
            let workers = lock(&self.records.workers).clone();
            for worker in workers {
                let Some(task) = worker.task() else { continue };
                let key = (worker.thread.clone(), task.1);
                let mut stalls_at = seen.get(&key).copied().unwrap_or(now.plus(*period));
                if stalls_at <= now {
                    stalls_at = Instant::NEVER;
                    self.observer.stalled(&worker.thread, task.0, *period);
                    let dump = self.dump();
                    self.call_out(|| hook(&dump));
                }
                tasks.insert(key, stalls_at);
            }
            let mut until = tasks.values().copied().min().unwrap_or(Instant::NEVER);
            // Never two sleeps in a row, or each quick task would have to wake it.
            polls = until != Instant::NEVER || !polls;
            if polls {
                until = until.min(now.plus(*period / LOOKS_IN_A_PERIOD));
                is_asleep.swap(0, SeqCst);
            }
            let is_over = |exists: &mut bool| {
                has_workers = !lock(&self.records.workers).is_empty();
                *exists = has_workers;
                !has_workers || !polls && is_asleep.load(SeqCst) == 0
            };
            let park = |parker: &Parker| parker.park(until, WaitsFor::Alarm(self.id));
            exists.park_once(is_over, park);
        }
    }
}
