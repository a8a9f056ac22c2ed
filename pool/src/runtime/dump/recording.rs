//! Where the pool tells its dumps what its threads do.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::activity::{self, Activity, Wait};
use crate::runtime::Runtime;
use crate::sync::note::{self, Call};
use crate::sync::unchecked::{self, Mutex};
use crate::sync::{Instant, Parker, thread};
use crate::task::{Awaited, Name, context};

#[derive(Default)]
pub(in crate::runtime) struct Records {
    /// In the order in which they started.
    workers: Mutex<Vec<Arc<Activity>>>,
    /// The threads that wait for room, by their keys.
    submitters: Mutex<BTreeMap<usize, (String, Option<Call>)>>,
}

impl Records {
    pub(super) fn workers(&self) -> Vec<Arc<Activity>> {
        unchecked::lock(&self.workers).clone()
    }

    pub(super) fn submitters(&self, most: usize) -> Vec<(String, Option<Call>)> {
        unchecked::lock(&self.submitters)
            .values()
            .take(most)
            .cloned()
            .collect()
    }
}

impl Runtime {
    /// Lists this thread as a worker during `work`.
    pub(in crate::runtime) fn record_worker(&self, name: &str, work: impl FnOnce()) {
        let activity = Activity::new(name.to_owned());
        unchecked::lock(&self.records.workers).push(Arc::clone(&activity));
        self.start_watcher();
        activity.record(work);
        unchecked::lock(&self.records.workers).retain(|other| !Arc::ptr_eq(other, &activity));
        if self.hooks.on_stall.is_some() {
            self.end_watchers_wait();
        }
    }

    /// See [`activity::running`].
    #[inline(always)]
    pub(crate) fn record_task<R>(&self, name: Name, id: usize, body: impl FnOnce() -> R) -> R {
        activity::running(name, id, || self.wake_watcher(), body)
    }

    /// Records that this thread waits for this pool during `block`.
    pub(crate) fn record_wait<R>(
        &self,
        awaited: Awaited,
        deadline: Instant,
        parker: Option<&Parker>,
        block: impl FnOnce() -> R,
    ) -> R {
        let submitter =
            matches!(awaited, Awaited::Room | Awaited::RoomForJob).then(context::thread_key);
        submitter.map(|key| {
            unchecked::lock(&self.records.submitters)
                .insert(key, (thread::name(), note::last_call()))
        });
        let wait = || Wait {
            call: note::last_call(),
            pool: self.this.clone(),
            awaited,
            is_endless: deadline == Instant::NEVER,
            unparker: parker.map(Parker::unparker),
        };
        let result = activity::waiting(wait, block);
        submitter.map(|key| unchecked::lock(&self.records.submitters).remove(&key));
        result
    }
}
