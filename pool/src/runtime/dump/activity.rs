//! What one worker is doing, where a dump can read it.
//!
//! None of this takes part in the protocol, so it uses std's atomics and locks even under a checker.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::runtime::Runtime;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::note::{self, Call};
use crate::sync::unchecked::{self, AtomicPtr, AtomicU64, AtomicUsize, Mutex};
use crate::sync::{Instant, Unparker, per_thread};
use crate::task::{Awaited, Name};

/// A worker reads the clock before its first task after a wait. While that many tasks take under `QUICK`
/// together, it then skips twice as many each time, up to this.
const MOST_SKIPPED: u64 = 64;
const QUICK: Duration = Duration::from_millis(1);

per_thread! {
    /// Null, or the activity that `Activity::record` keeps alive below on the stack.
    fn own: Cell<*const Activity> = Cell::new(ptr::null());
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
    /// The last reading of the clock, the count at that time, and the count at the next reading.
    read_at: AtomicU64,
    last_read: AtomicU64,
    next_read: AtomicU64,
    inner: Mutex<Vec<Inner>>,
    wait: Mutex<Option<Arc<Wait>>>,
}

/// A task, group or half that a worker runs inside its outermost task.
struct Inner {
    id: usize,
    /// A task's name, and the user's call that runs it.
    task: Option<(Name, Call)>,
}

/// A thread's wait in a call to a pool.
pub(super) struct Wait {
    pub(super) call: Option<Call>,
    pub(super) pool: Weak<Runtime>,
    pub(super) awaited: Awaited,
    /// Whether it has no deadline.
    pub(super) is_endless: bool,
    pub(super) unparker: Option<Unparker>,
}

#[inline(always)]
fn with_own<R>(act: impl FnOnce(Option<&Activity>) -> R) -> R {
    // SAFETY: `record` has set the pointer, and keeps the activity alive until it resets that.
    act(unsafe { own(Cell::get).as_ref() })
}

impl Activity {
    pub(super) fn new(thread: String) -> Arc<Self> {
        Arc::new(Self {
            thread,
            ..Self::default()
        })
    }

    /// Records here what this thread does in `work`, which does not unwind.
    pub(super) fn record(&self, work: impl FnOnce()) {
        let outer = own(|own| own.replace(self));
        work();
        own(|own| own.set(outer));
    }

    /// The outermost task's name and number, and about when it began.
    pub(super) fn task(&self) -> Option<(&'static str, u64, Instant)> {
        // SAFETY: it is null or comes from a `Name`, which is `'static`.
        let name = unsafe { self.name.load(Acquire).as_ref() }?;
        Some((
            name(),
            self.started.load(Relaxed),
            Instant::from_nanos(self.read_at.load(Relaxed)),
        ))
    }

    pub(super) fn runs(&self, id: usize) -> bool {
        self.task().is_some() && self.id.load(Relaxed) == id
            || unchecked::lock(&self.inner)
                .iter()
                .any(|inner| inner.id == id)
    }

    pub(super) fn innermost_task(&self) -> Option<(Name, Call)> {
        unchecked::lock(&self.inner)
            .iter()
            .rev()
            .find_map(|inner| inner.task)
    }

    pub(super) fn wait(&self) -> Option<Arc<Wait>> {
        unchecked::lock(&self.wait).clone()
    }

    #[cold]
    fn read_clock(&self, started: u64) {
        let (now, before) = (
            Instant::now(),
            Instant::from_nanos(self.read_at.load(Relaxed)),
        );
        let skipped = if now.since(before) < QUICK {
            2 * (started - self.last_read.load(Relaxed))
        } else {
            1
        };
        self.read_at.store(now.to_nanos(), Relaxed);
        self.last_read.store(started, Relaxed);
        self.next_read
            .store(started + skipped.min(MOST_SKIPPED), Relaxed);
    }
}

/// This thread runs a task in `body`, which does not unwind. `id` is 0 if nobody can wait for that task.
/// `on_start` follows the start of an outermost task.
#[inline(always)]
pub(super) fn running<R>(
    name: Name,
    id: usize,
    on_start: impl FnOnce(),
    body: impl FnOnce() -> R,
) -> R {
    with_own(
        #[inline(always)]
        |activity| {
            let outermost = activity.filter(|activity| activity.name.load(Relaxed).is_null());
            if let Some(activity) = outermost {
                let started = activity.started.load(Relaxed) + 1;
                if started >= activity.next_read.load(Relaxed) {
                    activity.read_clock(started);
                }
                activity.started.store(started, Relaxed);
                activity.id.store(id, Relaxed);
                activity.name.store(ptr::from_ref(name).cast_mut(), Release);
                on_start();
            }
            let inner = (outermost.is_none() && id != 0).then(|| Inside::named(id, Some(name)));
            let result = body();
            drop(inner);
            outermost.inspect(|activity| activity.name.store(ptr::null_mut(), Relaxed));
            result
        },
    )
}

/// While it exists, this thread runs something inside its task. Afterwards the user's call is the same again.
pub(crate) struct Inside(Option<Call>);

impl Inside {
    pub(crate) fn new(id: usize) -> Self {
        Self::named(id, None)
    }

    #[inline(never)]
    fn named(id: usize, name: Option<Name>) -> Self {
        let call = note::last_call();
        let inner = Inner {
            id,
            task: name.zip(call),
        };
        with_own(|activity| activity.map(|activity| unchecked::lock(&activity.inner).push(inner)));
        Self(call)
    }
}

impl Drop for Inside {
    #[inline(never)]
    fn drop(&mut self) {
        with_own(|activity| activity.map(|activity| unchecked::lock(&activity.inner).pop()));
        note::set_last_call(self.0);
    }
}

/// This thread has waited for a task, so its last reading of the clock is old.
pub(in crate::runtime) fn has_idled() {
    with_own(|activity| activity.map(|activity| activity.next_read.store(0, Relaxed)));
}

/// Records the wait that `block` makes, if this thread is a worker.
pub(super) fn waiting<R>(wait: impl FnOnce() -> Wait, block: impl FnOnce() -> R) -> R {
    with_own(|activity| {
        activity.inspect(|activity| *unchecked::lock(&activity.wait) = Some(Arc::new(wait())));
        let result = block();
        activity.map(|activity| unchecked::lock(&activity.wait).take());
        result
    })
}
