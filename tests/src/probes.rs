//! Values that record, or misbehave, where the pool calls user code.

use std::cell::RefCell;
use std::panic;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

/// A shared count.
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one, and returns the count before.
    pub fn next(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    /// A task or a hook that adds one.
    pub fn bump(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let counter = self.clone();
        move || _ = counter.next()
    }

    /// A task that adds one when it is dropped, whether or not it ran.
    pub fn bump_on_drop(&self) -> impl FnOnce() + Send + use<> {
        OnDrop::new(self.bump()).into_task()
    }

    /// The count.
    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// A shared list of what happened.
#[derive(Debug)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Log<T> {
    /// An empty log.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends `entry`.
    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    /// A task or a hook that appends `entry`.
    pub fn note(&self, entry: T) -> impl Fn() + Clone + use<T>
    where
        T: Clone,
    {
        let log = self.clone();
        move || log.push(entry.clone())
    }

    /// A task or a hook that appends what `look` returns.
    pub fn record<F: Fn() -> T>(&self, look: F) -> impl Fn() + use<T, F> {
        let log = self.clone();
        move || log.push(look())
    }

    /// Removes and returns the entries so far.
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Calls a closure from its destructor.
#[derive(Debug)]
pub struct OnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> OnDrop<F> {
    /// Keeps `action` until then.
    pub fn new(action: F) -> Self {
        Self(Some(action))
    }

    /// A task that captures this value, and does nothing else.
    pub fn into_task(self) -> impl FnOnce() + use<F> {
        move || drop(self)
    }
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().expect("dropped twice")();
    }
}

/// Panics without std's report, which is slow and would bury the test's own.
pub fn explode() {
    panic::resume_unwind(Box::new("planned"));
}

/// Its destructor panics with a `Bomb` one smaller, and that of `Bomb(0)` with a plain payload.
#[derive(Debug)]
pub struct Bomb(pub u32);

impl Bomb {
    /// Panics with this as the payload.
    pub fn throw(self) {
        panic::resume_unwind(Box::new(self));
    }
}

impl Drop for Bomb {
    fn drop(&mut self) {
        match self.0 {
            0 => explode(),
            depth => Self(depth - 1).throw(),
        }
    }
}

/// Has a thread-local's destructor call `action` when this thread ends.
pub fn at_thread_exit(action: impl FnOnce() + 'static) {
    type Action = OnDrop<Box<dyn FnOnce()>>;
    thread_local!(static ACTIONS: RefCell<Vec<Action>> = const { RefCell::new(Vec::new()) });
    ACTIONS.with_borrow_mut(|actions| actions.push(OnDrop::new(Box::new(action))));
}

/// A waker that calls `on_wake`.
pub fn waker(on_wake: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Calls<F>(F);
    impl<F: Fn()> Wake for Calls<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }
    Waker::from(Arc::new(Calls(on_wake)))
}
