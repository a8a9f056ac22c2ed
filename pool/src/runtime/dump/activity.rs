//! What the pool's threads are doing, where a dump can read it.
//!
//! None of this takes part in the protocol, so it uses std's atomics and locks even under a checker.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::watcher::Watcher;
use crate::runtime::Runtime;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::note::{Call, last_call};
use crate::sync::unchecked::{AtomicPtr, AtomicU64, AtomicUsize, Mutex, lock};
use crate::sync::{Instant, OnDrop, Parker, Unparker, per_thread, thread};
use crate::task::{Awaited, Name, context};

/// A worker reads the clock before its first task after a wait. While that many tasks take under `QUICK`
/// together, it then skips twice as many each time, up to this.
const MOST_SKIPPED: u64 = 64;
const QUICK: Duration = Duration::from_millis(1);

per_thread! {
    /// Null, or the activity that `record_worker` keeps alive below on the stack.
    fn own: Cell<*const Activity> = Cell::new(ptr::null());
}

#[derive(Default)]
pub(in crate::runtime) struct Records {
    /// In the order in which they started.
    pub(super) workers: Mutex<Vec<Arc<Activity>>>,
    /// The threads that wait for room, by their keys.
    pub(super) submitters: Mutex<BTreeMap<usize, (String, Option<Call>)>>,
    pub(super) watcher: Watcher,
}

/// Only the worker writes it, for each task, so it shares no cache line.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Activity {
    pub(super) thread: String,
    /// The outermost task: null or its `Name`, and its identity or 0.
    name: AtomicPtr<fn() -> &'static str>,
    id: AtomicUsize,
    /// Counts the outermost tasks.
    started: AtomicU64,
    /// The last reading of the clock, and after how many tasks the next follows.
    read_at: AtomicU64,
    skipped: AtomicU64,
    /// The tasks, groups and halves that it runs inside its outermost task.
    pub(super) inner: Mutex<Vec<Inner>>,
    pub(super) wait: Mutex<Option<Arc<Wait>>>,
}

/// Its identity, and for a task its name and the user's call that runs it.
type Inner = (usize, Option<(Name, Call)>);

/// A thread's wait in a call to a pool.
pub(super) struct Wait {
    pub(super) call: Option<Call>,
    pub(super) pool: Weak<Runtime>,
    pub(super) awaited: Awaited,
    pub(super) deadline: Instant,
    pub(super) unparker: Option<Unparker>,
}

#[inline(always)]
fn if_worker<R>(act: impl FnOnce(&Activity) -> R) -> Option<R> {
    // SAFETY: `record_worker` has set the pointer, and keeps the activity alive until it resets that.
    unsafe { own(Cell::get).as_ref() }.map(act)
}

impl Activity {
    /// The outermost task's name and number, and about when it began.
    pub(super) fn task(&self) -> Option<(&'static str, u64, Instant)> {
        // SAFETY: it is null or comes from a `Name`, which is `'static`.
        let name = unsafe { self.name.load(Acquire).as_ref() }?;
        let since = Instant(self.read_at.load(Relaxed));
        Some((name(), self.started.load(Relaxed), since))
    }

    pub(super) fn runs(&self, id: usize) -> bool {
        self.task().is_some() && self.id.load(Relaxed) == id
            || lock(&self.inner).iter().any(|inner| inner.0 == id)
    }

    /// Records a task and says so, unless it is inside another.
    #[inline(always)]
    fn start(&self, name: Name, id: usize) -> bool {
        let is_outermost = self.name.load(Relaxed).is_null();
        if is_outermost {
            let started = self.started.load(Relaxed) + 1;
            // `skipped` is a power of two, or 0 after a wait.
            if started & self.skipped.load(Relaxed).saturating_sub(1) == 0 {
                self.read_clock();
            }
            self.started.store(started, Relaxed);
            self.id.store(id, Relaxed);
            self.name.store(ptr::from_ref(name).cast_mut(), Release);
        }
        is_outermost
    }

    #[cold]
    fn read_clock(&self) {
        let now = Instant::now();
        let before = Instant(self.read_at.swap(now.0, Relaxed));
        let skipped = 2 * self.skipped.load(Relaxed) * u64::from(now.since(before) < QUICK);
        self.skipped.store(skipped.clamp(1, MOST_SKIPPED), Relaxed);
    }
}

/// While it exists, this thread runs something inside its task. Afterwards the user's call is the same again.
pub(crate) struct Inside(Option<Call>);

impl Inside {
    /// Only a task has a `name`.
    #[inline(never)]
    pub(crate) fn new(id: usize, name: Option<Name>) -> Self {
        let call = last_call(Cell::get);
        if_worker(|activity| lock(&activity.inner).push((id, name.zip(call))));
        Self(call)
    }
}

impl Drop for Inside {
    #[inline(never)]
    fn drop(&mut self) {
        if_worker(|activity| lock(&activity.inner).pop());
        last_call(|last| last.set(self.0));
    }
}

/// This thread has waited for a task, so its last reading of the clock is old.
pub(in crate::runtime) fn has_idled() {
    if_worker(|activity| activity.skipped.store(0, Relaxed));
}

impl Runtime {
    /// Lists this thread as a worker, and has it watched for stalls, during `work`, which does not unwind.
    pub(in crate::runtime) fn record_worker(&self, name: &str, work: impl FnOnce()) {
        let activity = Arc::new(Activity {
            thread: name.to_owned(),
            ..Activity::default()
        });
        lock(&self.records.workers).push(Arc::clone(&activity));
        self.start_watcher();
        let outer = own(|own| own.replace(&*activity));
        work();
        own(|own| own.set(outer));
        lock(&self.records.workers).retain(|other| !Arc::ptr_eq(other, &activity));
        self.end_watchers_wait();
    }

    /// This thread runs a task until the result is dropped. `id` is 0 if nobody can wait for that task.
    #[inline(always)]
    pub(crate) fn record_task(&self, name: Name, id: usize) -> impl Sized + use<> {
        let is_outermost = if_worker(|activity| activity.start(name, id)) == Some(true);
        if is_outermost {
            self.wake_watcher();
        }
        let end = || _ = if_worker(|activity| activity.name.store(ptr::null_mut(), Relaxed));
        let inner = (!is_outermost && id != 0).then(|| Inside::new(id, Some(name)));
        (is_outermost.then(|| OnDrop(end)), inner)
    }

    /// This thread waits for this pool until the result is dropped.
    pub(crate) fn record_wait(
        &self,
        awaited: Awaited,
        deadline: Instant,
        parker: Option<&Parker>,
    ) -> impl Sized {
        let (submitters, call) = (&self.records.submitters, last_call(Cell::get));
        let key = matches!(awaited, Awaited::Room | Awaited::RoomForJob).then(context::thread_key);
        key.map(|key| lock(submitters).insert(key, (thread::name(), call)));
        if_worker(|activity| {
            *lock(&activity.wait) = Some(Arc::new(Wait {
                call,
                pool: self.this.clone(),
                awaited,
                deadline,
                unparker: parker.map(Parker::unparker),
            }));
        });
        OnDrop(move || {
            if_worker(|activity| lock(&activity.wait).take());
            key.map(|key| lock(submitters).remove(&key));
        })
    }
}
