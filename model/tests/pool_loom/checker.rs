//! What the harness needs from a checker, on loom.

use std::cell::{Cell, OnceCell, RefCell};
use std::pin::Pin;
use std::sync::atomic::{self, Ordering, Ordering::*};
use std::sync::{self, Arc, OnceLock};
use std::task::{Context, Waker};
use std::{future, iter};

use loom::sync::atomic::AtomicU64;
use loom::sync::{Condvar, Mutex};

use crate::harness::model::{Model, halt_if_failed, is_deep};
use crate::harness::world::{self, MAX_STEPS};

/// Whether the search is systematic, so that it must reach every outcome.
pub const IS_SYSTEMATIC: bool = true;
/// Whether a load may return an old value.
pub const HAS_WEAK_MEMORY: bool = true;

/// Calls `execution` once for each schedule, and tells it whether to be noisy.
pub fn search(model: Model, execution: impl Fn(bool) + Copy + Send + Sync + 'static) -> String {
    let bound = model.preemptions[usize::from(is_deep())];
    let mut loom = loom::model::Builder::new();
    loom.preemption_bound = Some(bound);
    loom.expect_explicit_explore = true;
    loom.max_branches = 4 * MAX_STEPS;
    // The environment can set these, and loom passes silently when it reaches one.
    loom.max_duration = None;
    loom.max_permutations = None;
    loom.checkpoint_file = None;
    for noisy in [false, true] {
        if model.noisy || !noisy {
            loom.check(move || execution(noisy));
        }
    }
    format!("at most {bound} preemptions")
}

std::thread_local! {
    static EXPLORING: Cell<bool> = const { Cell::new(false) };
    static HELD: RefCell<Vec<(*const Lock, Guard)>> = const { RefCell::new(Vec::new()) };
}

/// Starts or stops trying other schedules, and returns the former setting.
pub fn set_exploring(exploring: bool) -> bool {
    let former = EXPLORING.replace(exploring);
    match (former, exploring) {
        (false, true) => loom::explore(),
        (true, false) => loom::stop_exploring(),
        (false, false) | (true, true) => {}
    }
    former
}

fn without_branching<R>(access: impl FnOnce() -> R) -> R {
    let exploring = set_exploring(false);
    let result = access();
    set_exploring(exploring);
    result
}

/// Whether to take a thread's `nth` chance of some noise. loom has no choice but of schedules.
pub fn takes_chance(nth: u32) -> bool {
    nth.is_multiple_of(2)
}

pub fn spawn(body: impl FnOnce() + Send + 'static) {
    loom::thread::spawn(body);
}

/// Blocks one thread until another rings. loom's `unpark` corrupts a thread that is blocked on
/// anything else, so the caller rings only for a thread that is in `wait`.
#[derive(Default)]
pub struct Bell(OnceCell<loom::thread::Thread>);

impl Bell {
    pub fn wait(&self) {
        self.0.get_or_init(loom::thread::current);
        loom::thread::park();
    }

    pub fn ring(&self) {
        self.0.get().expect("a thread waits").unpark();
    }
}

/// loom's lock, without a borrowed guard.
#[derive(Default)]
pub struct Lock(Arc<Mutex<()>>);

/// A suspended future can own both a lock and its guard, which a struct cannot.
type Guard = Pin<Box<dyn Future<Output = ()>>>;

impl Lock {
    pub fn acquire(&self) {
        let lock = Arc::clone(&self.0);
        let mut guard: Guard = Box::pin(async move {
            let _guard = lock.lock();
            future::pending().await
        });
        _ = guard.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        HELD.with_borrow_mut(|held| held.push((self, guard)));
    }

    pub fn release(&self) {
        drop(HELD.with_borrow_mut(|held| {
            let index = held.iter().position(|(lock, _)| std::ptr::eq(*lock, self));
            held.swap_remove(index.expect("the lock is held"))
        }));
    }
}

/// Unsynchronised data. An access that is not ordered with the last write fails the model.
pub struct Data<T>(sync::Mutex<loom::cell::Cell<T>>);

// loom cannot see std's lock, so that orders nothing. It only makes the cell `Sync`.
impl<T: Copy> Data<T> {
    pub fn new(value: T) -> Self {
        Self(sync::Mutex::new(loom::cell::Cell::new(value)))
    }

    pub fn get(&self) -> T {
        self.cell().get()
    }

    pub fn set(&self, value: T) {
        self.cell().set(value);
    }

    fn cell(&self) -> sync::MutexGuard<'_, loom::cell::Cell<T>> {
        // A second panic, from a destructor, would abort the process before the report.
        halt_if_failed();
        self.0.lock().unwrap()
    }
}

/// Tells loom which accesses conflict, and orders nothing.
///
/// loom tries a write before only the *last* access, which after a load-then-CAS is the writer's
/// own. So each reader leaves a mark of its own, and a write conflicts with them all. A mark is a
/// condition variable without waiters: notifying it is an access that synchronises nothing.
#[derive(Default)]
pub struct Marks([OnceLock<Condvar>; loom::MAX_THREADS]);

impl Marks {
    pub fn touch(&self, reader: usize) {
        self.0[reader].get_or_init(Condvar::new).notify_one();
    }

    /// Adds marks to the access just before. loom then switches threads only before that access,
    /// which spares it many schedules that do not differ.
    pub fn attach(&self, readers: impl Iterator<Item = usize>) {
        without_branching(|| readers.for_each(|reader| self.touch(reader)));
    }
}

/// An atomic word, with two of loom's gaps closed.
///
/// One needs [`Marks`]. The other is that loom lets a `SeqCst` load return the initial value for
/// ever, though not an outdated `SeqCst` store. So the initial value is stored again.
pub struct Word {
    value: AtomicU64,
    /// The newest value, where loom cannot see it.
    newest: atomic::AtomicU64,
    marks: Marks,
    /// One bit for each thread that has read since the last write.
    readers: atomic::AtomicU8,
    /// Whether a write was weaker than `SeqCst`.
    is_weak: atomic::AtomicBool,
}

impl Word {
    pub fn new(initial: u64) -> Self {
        let value = AtomicU64::new(initial);
        without_branching(|| value.store(initial, SeqCst));
        Self {
            value,
            newest: initial.into(),
            marks: Marks::default(),
            readers: 0.into(),
            is_weak: false.into(),
        }
    }

    pub fn load(&self, order: Ordering) -> u64 {
        let reader = world::this_thread();
        let value = if order == SeqCst && !self.is_weak.load(Relaxed) {
            // It has one value to return, and a switch at the mark is as good as one at the load.
            self.marks.touch(reader);
            without_branching(|| self.value.load(order))
        } else {
            let value = self.value.load(order);
            self.marks.attach(iter::once(reader));
            value
        };
        self.readers.fetch_or(1 << reader, Relaxed);
        value
    }

    pub fn store(&self, value: u64, order: Ordering) {
        let writer = world::this_thread();
        self.value.store(value, order);
        self.wrote(writer, value, order);
    }

    pub fn compare_exchange(
        &self,
        old: u64,
        new: u64,
        won: Ordering,
        lost: Ordering,
    ) -> Result<u64, u64> {
        let writer = world::this_thread();
        let swapped = self.value.compare_exchange(old, new, won, lost);
        swapped.inspect(|_| self.wrote(writer, new, won))
    }

    /// loom has no general read-modify-write. So this is a CAS, and if another thread came between,
    /// a second one that follows at once.
    pub fn update(&self, order: Ordering, change: &dyn Fn(u64) -> u64) -> u64 {
        let attempt = || {
            let old = self.newest.load(Relaxed);
            world::switching(|| self.compare_exchange(old, change(old), order, Relaxed))
        };
        let updated = attempt().or_else(|_| without_branching(attempt));
        updated.expect("a read-modify-write was split")
    }

    fn wrote(&self, writer: usize, value: u64, order: Ordering) {
        self.newest.store(value, Relaxed);
        self.is_weak.fetch_or(order != SeqCst, Relaxed);
        let others = self.readers.swap(0, Relaxed) & !(1 << writer);
        (self.marks).attach((0..loom::MAX_THREADS).filter(|reader| others & 1 << reader != 0));
    }
}
